"""How well a map agrees with itself under an operator."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned
from cryomend.model.poses import moved

# Set by judgement.
_MOST_VOXELS = 160**3  # a larger map is binned
_POINTS = 4000
_FEWEST_INSIDE = 0.2  # the share of the points that an operator must leave in the map


class Probe:
    """A map's detail at one scale, and points in the molecule at which to compare it.

    Coarser features are filtered out: any ring or tube matches itself in outline, whatever its symmetry.
    """

    def __init__(self, density: DensityMap, scale: float, around: np.ndarray | None) -> None:
        least = np.ceil((density.values.size / _MOST_VOXELS) ** (1 / 3))
        factor = int(max(least, scale / 3 // density.voxel.max()))
        grid = binned(density, min(factor, min(density.values.shape) // 4))
        self.grid = replace(grid, values=np.ascontiguousarray(grid.values, np.float32))
        self.scale = max(scale, 2.5 * float(self.grid.voxel.max()))
        self._smooth = ndimage.gaussian_filter(self.grid.values, self.scale / 5 / self.grid.voxel, mode="nearest")
        self._detail = self._smooth - ndimage.gaussian_filter(
            self._smooth, self.scale / 2.5 / self.grid.voxel, mode="nearest"
        )
        random = np.random.default_rng(0)
        if around is None:
            around = self.body[0]
        self.points = random.choice(around, _POINTS) + random.normal(0, self.scale / 3, (_POINTS, 3))
        self._values = self._at(self.points)

    @cached_property
    def body(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the voxels that stand out, and by how much."""
        floor = np.median(self._smooth)
        excess = self._smooth - floor - 0.3 * (np.quantile(self._smooth, 0.9995) - floor)
        inside = np.argwhere(excess >= 0)
        return self.grid.origin + inside * self.grid.voxel, excess[tuple(inside.T)].astype(float) + 1e-30

    def agreement(self, operators: np.ndarray, count: int = _POINTS) -> np.ndarray:
        """For each operator, 2 Σab / (Σa² + Σb²) of the detail at `count` points and at their images, less its means.

        It is NaN for an operator that takes nearly all of the points out of the map.
        """
        there = self._at(moved(self.points[:count], operators))
        inside = np.isfinite(there + self._values[:count])
        sizes = np.maximum(inside.sum(1, keepdims=True), 1)
        first, second = (np.where(inside, values, 0.0) for values in (self._values[:count], there))
        first, second = ((values - values.sum(1, keepdims=True) / sizes) * inside for values in (first, second))
        powers = (first**2).sum(1), (second**2).sum(1)
        # The mean power, not the geometric mean, so that a faint echo of the density does not count as a copy.
        correlation = 2 * (first * second).sum(1) / np.maximum(powers[0] + powers[1], 1e-300)
        return np.where(sizes[:, 0] > _FEWEST_INSIDE * count, correlation, np.nan)

    def _at(self, xyz: np.ndarray) -> np.ndarray:
        index = np.moveaxis((xyz - self.grid.origin) / self.grid.voxel, -1, 0)
        return ndimage.map_coordinates(self._detail, index, np.float64, order=1, cval=np.nan)
