"""An orthographic camera that turns about the point of interest."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class Camera:
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Rows: right, up, and towards the viewer."""
    zoom: float = 50.0
    """Ångströms from the centre to the nearer edge of the view."""
    slab: float = 50.0
    """Ångströms from the centre to the front clipping plane."""

    @property
    def depth_behind(self) -> float:
        """The back plane lies further off than the front one, so that things fade before they are cut."""
        return 1.5 * self.slab

    def turned(self, right: float, down: float, roll: float = 0.0) -> Camera:
        """After a drag, in radians."""
        return replace(self, axes=Rotation.from_rotvec([down, right, roll]).as_matrix() @ self.axes)

    def zoomed(self, factor: float) -> Camera:
        return replace(self, zoom=float(np.clip(self.zoom * factor, 2, 3000)))

    def clipped(self, factor: float) -> Camera:
        return replace(self, slab=float(np.clip(self.slab * factor, 1.5, 3000)))

    def towards(self, other: Camera, share: float) -> Camera:
        turn = Rotation.from_matrix(other.axes @ self.axes.T).as_rotvec()
        return Camera(
            self.centre + share * (other.centre - self.centre),
            Rotation.from_rotvec(share * turn).as_matrix() @ self.axes,
            self.zoom * (other.zoom / self.zoom) ** share,
            self.slab * (other.slab / self.slab) ** share,
        )

    def facing(self, xyz: np.ndarray) -> Camera:
        """Turned so that `xyz` lies flat across the view, by the smallest turn that does so."""
        if len(xyz) < 4:
            return self
        axes = np.linalg.eigh(np.cov(xyz.T))[1].T[::-1]
        axes[:2] *= np.where(np.einsum("ij,ij->i", axes[:2], self.axes[:2]) < 0, -1, 1)[:, None]
        return replace(self, axes=np.array([axes[0], axes[1], np.cross(axes[0], axes[1])]))

    def from_direction(self, direction: np.ndarray) -> Camera:
        """Turned, by as little as will do, to look back along `direction`."""
        turn = Rotation.align_vectors(direction[None], self.axes[2:])[0]
        return replace(self, axes=turn.apply(self.axes))

    def pixels_per_angstrom(self, size: tuple[int, int]) -> float:
        return min(size) / (2 * self.zoom)

    def project(self, xyz: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Columns: pixels from the left, pixels from the top, and ångströms towards the viewer."""
        scale = self.pixels_per_angstrom(size)
        return (xyz - self.centre) @ self.axes.T * (scale, -scale, 1) + (size[0] / 2, size[1] / 2, 0)

    def displacement(self, right: float, down: float, size: tuple[int, int]) -> np.ndarray:
        """How far a drag of so many pixels moves a point in space."""
        return (right * self.axes[0] - down * self.axes[1]) / self.pixels_per_angstrom(size)
