"""Real-space correlation between a map and a model's density on the same grid."""

import numpy as np

from cryomend.compiled import kernel
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import ratio
from cryomend.maps.masks import molecular_mask, voxels_within
from cryomend.maps.model_density import map_and_model
from cryomend.model.model import Model

LOCAL_RADIUS = 2.5  # Å, by judgement: enough to take in a residue's own density, and little of the next chain's


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's correlation, and 0 where either side is empty or flat."""
    if not first.size:
        return 0.0
    first, second = first - first.mean(dtype=float), second - second.mean(dtype=float)
    return float(ratio(first @ second, np.sqrt((first @ first) * (second @ second))))


def cc_mask(model: Model, density: DensityMap, resolution: float, calculated: DensityMap | None = None) -> float:
    """Pearson's correlation with the model's density cut at `resolution`, in the molecular mask (Afonine et al. 2018).

    `calculated` is that density on the grid of `density`, for a caller that has it already.
    """
    if calculated is None:
        density, calculated = map_and_model(model, density, resolution)
    mask = molecular_mask(density, model.xyz, model.element)
    return pearson(density.values[mask], calculated.values[mask])


def residue_correlation(model: Model, density: DensityMap, resolution: float) -> np.ndarray:
    """For each residue, the same correlation over the voxels within `LOCAL_RADIUS` of its atoms."""
    return correlation_of(local_moments(*map_and_model(model, density, resolution), model.xyz, model.residue_start))


def local_moments(
    first: DensityMap, second: DensityMap, xyz: np.ndarray, group_start: np.ndarray, radius: float = LOCAL_RADIUS
) -> np.ndarray:
    """(groups, 6): Σ1, Σa, Σb, Σa², Σb², Σab over the voxels near each run of atoms. Rows may be added."""
    moments = np.zeros((len(group_start) - 1, 6))
    a, b = (np.ascontiguousarray(density.values, np.float32) for density in (first, second))
    seen = np.full(a.shape, -1, np.int32)
    offsets = xyz - first.origin
    _sum_moments(a, b, seen, first.voxel.astype(float), offsets, group_start.astype(np.intp), float(radius), moments)
    return moments


def correlation_of(moments: np.ndarray) -> np.ndarray:
    """Pearson's correlation from each row of `local_moments`."""
    count, a, b, aa, bb, ab = moments.T
    spread = np.maximum(count * aa - a * a, 0) * np.maximum(count * bb - b * b, 0)
    return np.clip(ratio(count * ab - a * b, np.sqrt(spread)), -1, 1)


@kernel
def _sum_moments(
    first: np.ndarray,
    second: np.ndarray,
    seen: np.ndarray,
    voxel: np.ndarray,
    xyz: np.ndarray,
    group_start: np.ndarray,
    radius: float,
    moments: np.ndarray,
) -> None:
    for group in range(len(moments)):
        for atom in range(group_start[group], group_start[group + 1]):
            for i in voxels_within(xyz[atom, 0], radius, voxel[0], first.shape[0]):
                for j in voxels_within(xyz[atom, 1], radius, voxel[1], first.shape[1]):
                    left = radius * radius - (i * voxel[0] - xyz[atom, 0]) ** 2 - (j * voxel[1] - xyz[atom, 1]) ** 2
                    if left < 0:
                        continue
                    for k in voxels_within(xyz[atom, 2], np.sqrt(left), voxel[2], first.shape[2]):
                        if seen[i, j, k] != group:
                            seen[i, j, k] = group
                            a, b = np.float64(first[i, j, k]), np.float64(second[i, j, k])
                            for column, term in enumerate((1.0, a, b, a * a, b * b, a * b)):
                                moments[group, column] += term
