"""A density map in the one frame that all code uses."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from cryomend.errors import InputError

RESOLUTION_RANGE = (0.5, 30.0)  # Å: wide enough for any map that a model could be fitted to
VOXEL_RANGE = (0.01, 1000.0)  # Å: wide enough for any real map, so that only a damaged or unset header fails


@dataclass(frozen=True, eq=False)
class DensityMap:
    """Voxel [i, j, k] lies at origin + (i, j, k) * voxel, along x, y and z, in ångströms."""

    values: np.ndarray
    """Read-only float32. For a large file, a strided view of it in its own type: work on `box` or `around`."""
    voxel: np.ndarray
    origin: np.ndarray
    name: str = ""
    other_origin: np.ndarray | None = None
    """Where the file's start indices put the map, if they contradict its ORIGIN record."""

    def with_voxel_size(self, size: float) -> DensityMap:
        """The same voxels at another spacing. Coordinate zero keeps its place among them."""
        check_voxel_size(size)
        scale = size / self.voxel
        other = None if self.other_origin is None else self.other_origin * scale
        return replace(self, voxel=np.full(3, float(size)), origin=self.origin * scale, other_origin=other)

    def mirrored(self) -> DensityMap:
        """The other hand, in the same box: flipped along z."""
        return replace(self, values=self.values[:, :, ::-1])

    def covers(self, xyz: np.ndarray) -> np.ndarray:
        """Whether each point lies within the map."""
        index = (xyz - self.origin) / self.voxel
        return ((index >= 0) & (index <= np.array(self.values.shape) - 1)).all(1)

    def box(self, first: np.ndarray, shape: np.ndarray) -> DensityMap:
        """A float32 copy of `shape` voxels from index `first`, with zeros where the map does not reach."""
        values = np.zeros(tuple(shape), np.float32)
        low, high = np.maximum(first, 0), np.minimum(first + shape, self.values.shape)
        if (high > low).all():
            values[tuple(map(slice, low - first, high - first))] = self.values[tuple(map(slice, low, high))]
        check_finite(values, self.name)
        return DensityMap(values, self.voxel, self.origin + first * self.voxel, self.name)

    def around(self, xyz: np.ndarray, margin: float) -> DensityMap:
        """The box that holds `xyz` with `margin` to spare, in a shape that is quick to Fourier transform."""
        return self.box(*self.bounds(xyz, margin))

    def bounds(self, xyz: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """The first voxel and the shape of `around`."""
        first = np.floor((xyz.min(0) - margin - self.origin) / self.voxel).astype(int)
        last = np.ceil((xyz.max(0) + margin - self.origin) / self.voxel).astype(int)
        return first, np.array([scipy.fft.next_fast_len(int(size), real=True) for size in last - first + 1])


def check_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            f"{name or 'The map'} holds values that are not numbers (NaN or infinity), so the program that made it "
            "failed. Make the map again, or set those voxels to zero."
        )


def check_voxel_size(size: float) -> None:
    if not VOXEL_RANGE[0] <= size <= VOXEL_RANGE[1]:
        raise InputError(f"A voxel size of {size} Å is not possible. Give ångströms per voxel, such as 1.06.")
