"""A map on another grid: another map's, or a coarser one."""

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


def values_at(density: DensityMap, xyz: np.ndarray) -> np.ndarray:
    """By linear interpolation, and 0 outside the map."""
    return scipy.ndimage.map_coordinates(density.values, ((xyz - density.origin) / density.voxel).T, order=1)
