"""One map read on another's grid, by position."""

from dataclasses import replace

import numpy as np
import scipy

from cryomend.maps.density_map import DensityMap

_SAME_POSITION = 0.01  # voxels
_SPLINE_MARGIN = 4  # voxels


def on_grid(density: DensityMap, grid: DensityMap) -> DensityMap:
    """`density` at the voxels of `grid`, with zeros where it does not reach. Cubic splines bridge unlike grids."""
    shape = np.array(grid.values.shape)
    first, step = (grid.origin - density.origin) / density.voxel, grid.voxel / density.voxel
    if np.abs([first - np.rint(first), (step - 1) * shape]).max() < _SAME_POSITION:
        return density.box(np.rint(first).astype(int), shape)
    corner = np.floor(first).astype(int) - _SPLINE_MARGIN
    near = density.box(corner, np.ceil(shape * step).astype(int) + 2 * _SPLINE_MARGIN)
    values = scipy.ndimage.affine_transform(near.values, np.diag(step), first - corner, tuple(shape))
    return replace(grid, values=values, name=density.name)
