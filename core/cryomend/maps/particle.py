"""Where in its box a map shows anything."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned, values_at

# In Å: the voxel, the σ that bound the band in which protein stands out from ice, and the σ of the local mean.
_VOXEL, _FINEST, _COARSEST, _WIDTH = 2.0, 1.0, 3.0, 3.0
_FAINTEST = 0.15
"""Of the way from the solvent's contrast to the particle's. Weakly ordered domains have about 0.3."""
_MARGIN = 4.0  # Å


def particle_points(density: DensityMap) -> np.ndarray:
    """Points about 2 Å apart at which the map varies more than it does in the solvent. A flat map has none."""
    coarse = binned(density, min(round(_VOXEL / density.voxel.max()), min(density.values.shape)))
    values = coarse.box(np.zeros(3, int), np.array(coarse.values.shape)).values
    values /= np.abs(values).max() or 1
    band = np.subtract(*(ndimage.gaussian_filter(values, sigma / coarse.voxel) for sigma in (_FINEST, _COARSEST)))
    contrast = np.sqrt(ndimage.gaussian_filter(band**2, _WIDTH / coarse.voxel))
    solvent, particle = np.quantile(contrast, [0.1, 0.9995])
    return coarse.origin + coarse.voxel * np.argwhere(contrast > solvent + _FAINTEST * (particle - solvent) + 1e-6)


def backbone_level(density: DensityMap, particle: np.ndarray) -> DensityMap:
    """The map round the `particle` points, a little blurred: 0 in the solvent, and about 0.7 at an ordered Cα."""
    near, stride = cut_out(density, particle), 1 + max(density.values.shape) // 64
    solvent = np.float32(np.median(density.values[::stride, ::stride, ::stride]))
    level = replace(near, values=ndimage.gaussian_filter(near.values - solvent, _FINEST / near.voxel))
    top = np.quantile(values_at(level, particle[:: 1 + len(particle) // 100_000]), 0.99)
    return replace(level, values=level.values / np.float32(max(top, 1e-30)))


def cut_out(density: DensityMap, particle: np.ndarray) -> DensityMap:
    """The box round the `particle` points. It stays within the map, whose solvent need not be at 0."""
    first, shape = density.bounds(particle, _MARGIN)
    first, end = np.maximum(first, 0), np.minimum(first + shape, density.values.shape)
    return density.box(first, end - first)
