"""What a model is fitted to and judged by. It needs no model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.maps.resample import on_grid

_KEPT_VOXELS = 200**3  # in all the boxes together, so that the cache stays small beside a job's own memory
_KEPT_BOXES = 6


@dataclass(frozen=True, eq=False)
class Target:
    density: DensityMap
    """The map to refine against."""
    resolution: float
    test_map: DensityMap | None = None
    """It scores results, and steers nothing."""
    operators: np.ndarray = field(default_factory=lambda: np.eye(4)[None])
    """(copies, 4, 4), the identity first: where symmetry puts a model. Each one's inverse is among them."""
    halves: bool = False
    """Whether the two maps are the halves of one reconstruction."""
    given_full_map: DensityMap | None = None
    boxes: dict[tuple, FourierBox] = field(default_factory=dict, repr=False)
    """The latest of `box`, which the targets that `replace` makes share."""

    @property
    def name(self) -> str:
        return self.density.name or "the map"

    @property
    def symmetric(self) -> bool:
        return len(self.operators) > 1

    @cached_property
    def full_map(self) -> DensityMap:
        """With half maps, the full map that was given, or else their mean."""
        if self.given_full_map or not self.halves or self.test_map is None:
            return self.given_full_map or self.density
        values = np.add(self.density.values, self.test_map.values, dtype=np.float32)
        values /= 2
        return replace(self.density, values=values, name="the mean of the half maps")

    def mirrored(self) -> "Target":
        """Every map in the other hand, with no symmetry."""
        test, full = (each and on_grid(each, self.density).mirrored() for each in (self.test_map, self.given_full_map))
        return Target(self.density.mirrored(), self.resolution, test, halves=self.halves, given_full_map=full)

    def box(self, xyz: np.ndarray, margin: float) -> FourierBox:
        """The map round `xyz` with its transform. Local edits seldom change the box, so the latest are kept."""
        first, shape = self.density.bounds(xyz, margin)
        key = (self.density, self.resolution, *first, *shape)
        box = self.boxes.pop(key, None) or FourierBox(self.density.box(first, shape), self.resolution)
        self.boxes[key] = box
        while (
            len(self.boxes) > _KEPT_BOXES or sum(kept.grid.values.size for kept in self.boxes.values()) > _KEPT_VOXELS
        ):
            del self.boxes[next(iter(self.boxes))]
        return box
