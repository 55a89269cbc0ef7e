"""Masks round atoms."""

import gemmi
import numpy as np
import scipy

from cryomend.compiled import inline, kernel
from cryomend.maps.density_map import DensityMap

# cctbx's van der Waals radii, where they differ from gemmi's, and its probe and shrink radii.
_MASK_RADII = {"C": 1.775, "N": 1.5, "O": 1.45, "P": 1.9}
PROBE_RADIUS, SHRINK_RADIUS = 1.1, 0.9
# In Å, by judgement: a mask that holds all of an atom's density, with an edge about one resolution wide.
SOFT_RADIUS, SOFT_EDGE = 3.0, 4.0
_BURIAL_SIGMA, _BURIAL_VOXEL = 6.0, 3.0  # Å, by judgement: about one residue's reach, sampled twice
_HEAVY_ATOMS_PER_CUBIC_ANGSTROM = 0.058  # a protein of 1.35 g/cm³ and 14 Da a heavy atom


def distance_to_atoms(grid: DensityMap, xyz: np.ndarray, limit: float) -> np.ndarray:
    """Each voxel's distance from the nearest atom, or `limit` where that is further."""
    squared = np.full(grid.values.shape, limit**2, np.float32)
    scratch = np.empty(grid.values.shape[2], np.float32)
    _lower_to_squared_distance(squared, grid.voxel.astype(float), xyz - grid.origin, float(limit), scratch)
    return np.sqrt(squared, out=squared)


def soft_mask(grid: DensityMap, xyz: np.ndarray, radius: float = SOFT_RADIUS, edge: float = SOFT_EDGE) -> np.ndarray:
    """1 within `radius` of an atom, falling as a cosine to 0 over `edge`."""
    beyond = np.maximum(distance_to_atoms(grid, xyz, radius + edge) - np.float32(radius), 0)
    return 0.5 + 0.5 * np.cos(beyond * np.float32(np.pi / edge))


def apply_mask(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`values` less their level at the soft edge of `mask`, times the mask, so that an offset leaves no imprint."""
    edge = mask * (1 - mask)
    return (values - np.float32(np.sum(values * edge, dtype=float) / max(edge.sum(), 1e-9))) * mask


def molecular_mask(grid: DensityMap, xyz: np.ndarray, element: np.ndarray) -> np.ndarray:
    """True where bulk solvent cannot be (Jiang and Brünger 1994)."""
    reached = np.zeros(grid.values.shape, bool)
    for symbol in np.unique(element):
        radius = _MASK_RADII.get(symbol, gemmi.Element(symbol).vdw_r) + PROBE_RADIUS
        reached |= distance_to_atoms(grid, xyz[element == symbol], radius + 0.01) < radius
    reach = (SHRINK_RADIUS / grid.voxel).astype(int)
    steps = np.indices(tuple(2 * reach + 1)).reshape(3, -1).T - reach
    mask = reached.copy()
    for step in steps[np.linalg.norm(steps * grid.voxel, axis=1) <= SHRINK_RADIUS]:
        mask &= np.roll(reached, step, (0, 1, 2))
    return mask


def burial(xyz: np.ndarray) -> np.ndarray:
    """The Gaussian-weighted density of heavy atoms round each, over a protein's: 0 in empty space, about 1 inside."""
    index = (xyz - xyz.min(0)) / _BURIAL_VOXEL + 1
    counts = np.zeros(index.max(0).astype(int) + 3, np.float32)
    np.add.at(counts, tuple(np.rint(index).astype(int).T), 1)
    smooth = scipy.ndimage.gaussian_filter(counts, _BURIAL_SIGMA / _BURIAL_VOXEL, mode="constant", truncate=3)
    in_protein = _BURIAL_VOXEL**3 * _HEAVY_ATOMS_PER_CUBIC_ANGSTROM
    return scipy.ndimage.map_coordinates(smooth, index.T, order=1) / in_protein


def taper(support: np.ndarray, voxel: np.ndarray) -> np.ndarray:
    """0 outside `support`, rising as a cosine to 1 over `SOFT_EDGE` inside it."""
    if support.all():
        return np.ones(support.shape, np.float32)
    depth = np.minimum(scipy.ndimage.distance_transform_edt(support, voxel) / SOFT_EDGE, 1).astype(np.float32)
    return 0.5 - 0.5 * np.cos(np.float32(np.pi) * depth)


def inside_map(grid: DensityMap, density: DensityMap) -> np.ndarray:
    """True for the voxels of a box cut from `density` that it really covers."""
    first = np.rint((grid.origin - density.origin) / grid.voxel).astype(int)
    inside = np.zeros(grid.values.shape, bool)
    inside[tuple(map(slice, np.maximum(-first, 0), np.maximum(density.values.shape - first, 0)))] = True
    return inside


@inline
def voxels_within(centre: float, radius: float, spacing: float, size: int) -> range:
    return range(
        max(int(np.ceil((centre - radius) / spacing)), 0), min(int(np.floor((centre + radius) / spacing)) + 1, size)
    )


@kernel
def _lower_to_squared_distance(
    squared: np.ndarray, voxel: np.ndarray, xyz: np.ndarray, limit: float, along_z: np.ndarray
) -> None:
    for atom in range(len(xyz)):
        depths = voxels_within(xyz[atom, 2], limit, voxel[2], squared.shape[2])
        for k in depths:
            along_z[k] = (k * voxel[2] - xyz[atom, 2]) ** 2
        for i in voxels_within(xyz[atom, 0], limit, voxel[0], squared.shape[0]):
            for j in voxels_within(xyz[atom, 1], limit, voxel[1], squared.shape[1]):
                across = np.float32((i * voxel[0] - xyz[atom, 0]) ** 2 + (j * voxel[1] - xyz[atom, 1]) ** 2)
                if across < limit * limit:
                    for k in depths:
                        squared[i, j, np.uintp(k)] = min(squared[i, j, np.uintp(k)], across + along_z[np.uintp(k)])
