"""Coarser copies of a map, which are quick to contour or to count."""

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned

OVERVIEW_VOXELS = 204**3
"""A box of 400 voxels a side, and a little over, is binned only twofold."""


def for_overview(density: DensityMap) -> DensityMap:
    return binned(density, int(np.ceil((density.values.size / OVERVIEW_VOXELS) ** (1 / 3))))


def matching_level(density: DensityMap, level: float, coarse: DensityMap) -> float:
    """The level of a binned copy that encloses as much as `level` does in `density`: binning lowers the peaks."""
    if coarse is density or not 0 < (below := (sampled_values(density) <= level).mean()) < 1:
        return level
    return float(np.quantile(sampled_values(coarse), below))


def sampled_values(density: DensityMap) -> np.ndarray:
    """About a million evenly spread values."""
    step = max(1, round((density.values.size / 1e6) ** (1 / 3)))
    return density.values[::step, ::step, ::step].astype(np.float32).ravel(order="K")
