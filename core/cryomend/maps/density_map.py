"""A density map in the one frame that all code uses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len


@dataclass(frozen=True, eq=False)
class DensityMap:
    """Voxel [i, j, k] lies at origin + (i, j, k) * voxel, along x, y and z, in ångströms."""

    values: np.ndarray
    voxel: np.ndarray
    origin: np.ndarray
    name: str = ""

    def box(self, first: np.ndarray, shape: np.ndarray) -> DensityMap:
        """A float32 copy of `shape` voxels from index `first`, with zeros where the map does not reach."""
        values = np.zeros(tuple(shape), np.float32)
        low, high = np.maximum(first, 0), np.minimum(first + shape, self.values.shape)
        if (high > low).all():
            values[tuple(map(slice, low - first, high - first))] = self.values[tuple(map(slice, low, high))]
        return DensityMap(values, self.voxel, self.origin + first * self.voxel, self.name)

    def around(self, xyz: np.ndarray, margin: float) -> DensityMap:
        """The box that holds `xyz` with `margin` to spare, in a shape that is quick to Fourier transform."""

        first = np.floor((xyz.min(0) - margin - self.origin) / self.voxel).astype(int)
        last = np.ceil((xyz.max(0) + margin - self.origin) / self.voxel).astype(int)
        return self.box(first, np.array([next_fast_len(int(size), real=True) for size in last - first + 1]))
