"""Coarser copies of a map, which are quick to contour or to count."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cryomend.maps.density_map import DensityMap

OVERVIEW_VOXELS = 204**3
"""A box of 400 voxels a side, and a little over, is binned only twofold."""


def for_overview(density: DensityMap) -> DensityMap:
    return binned(density, int(np.ceil((density.values.size / OVERVIEW_VOXELS) ** (1 / 3))))


def binned(density: DensityMap, factor: int) -> DensityMap:
    """The means of cubes of `factor` voxels a side, made a slice at a time: the map may be larger than memory."""
    if factor <= 1:
        return density
    order = np.argsort(np.abs(density.values.strides))[::-1]
    stored = density.values.transpose(order)
    shape = np.array(stored.shape) // factor
    means = np.empty(shape, np.float32)
    for index in range(shape[0]):
        slab = stored[index * factor : (index + 1) * factor, : shape[1] * factor, : shape[2] * factor]
        plane = slab.sum(axis=0, dtype=np.float32)
        rows = np.add.reduce([plane[offset::factor] for offset in range(factor)])
        means[index] = np.add.reduce([rows[:, offset::factor] for offset in range(factor)]) / factor**3
    origin = density.origin + density.voxel * (factor - 1) / 2
    return replace(density, values=means.transpose(np.argsort(order)), voxel=density.voxel * factor, origin=origin)


def matching_level(density: DensityMap, level: float, coarse: DensityMap) -> float:
    """The level of a binned copy that encloses as much as `level` does in `density`: binning lowers the peaks."""
    if coarse is density or not 0 < (below := (sampled_values(density) <= level).mean()) < 1:
        return level
    return float(np.quantile(sampled_values(coarse), below))


def sampled_values(density: DensityMap) -> np.ndarray:
    """About a million evenly spread values."""
    step = max(1, round((density.values.size / 1e6) ** (1 / 3)))
    return density.values[::step, ::step, ::step].astype(np.float32).ravel(order="K")
