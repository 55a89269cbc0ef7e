"""Q-scores (Pintilie et al. 2020): how much the map round each atom looks like a resolved atom."""

from functools import cache

import numpy as np
import scipy

from cryomend.compiled import inline, kernel
from cryomend.maps.density_map import DensityMap
from cryomend.model.geometry import golden_spiral

SIGMA = 0.4
"""The width of the reference Gaussian that EMDB uses, in ångströms."""
_SHELLS, _SHELL_STEP, _POINTS, _NEARER = 21, 0.1, 8, 0.9  # the definition's: see `q_scores`
Q_SCORE_REACH = (_SHELLS - 1) * _SHELL_STEP * (1 + _NEARER)
"""Atoms further apart than this, in ångströms, do not affect each other's scores."""
_DIRECTIONS = 64  # to take each shell's points from: by judgement, enough to find 8 between bonded neighbours


def q_scores(xyz: np.ndarray, density: DensityMap, count: int | None = None, sigma: float = SIGMA) -> np.ndarray:
    """For the first `count` heavy atoms, the correlation between the map and a Gaussian of width `sigma`.

    It is taken over 8 points on each shell of 0-2 Å in steps of 0.1 Å, none within 0.9 r of another atom of `xyz`.
    """
    scores = np.zeros(len(xyz) if count is None else count)
    radii = np.arange(_SHELLS) * _SHELL_STEP
    grid = density.around(xyz[: len(scores)], radii[-1] + 2 * density.voxel.max())
    pairs = scipy.spatial.KDTree(xyz).query_pairs(Q_SCORE_REACH, output_type="ndarray")
    reach = np.full((len(xyz), _DIRECTIONS), np.inf, np.float32)
    _shorten_rays(xyz.astype(float), pairs, _directions(), reach)
    index, steps = (xyz - grid.origin) / grid.voxel, _directions().T / grid.voxel
    _correlate(grid.values, index, np.ascontiguousarray(steps), reach, np.exp(-0.5 * (radii / sigma) ** 2), scores)
    return scores


@cache
def _directions() -> np.ndarray:
    """(3, n) unit vectors in an order such that the first few of any large subset are evenly spread."""
    sphere = golden_spiral(1 - (2 * np.arange(1000) + 1) / 1000)
    chosen = [np.array(corner) * 2 - 1 for corner in np.ndindex(2, 2, 2)] / np.sqrt(3)
    while len(chosen) < _DIRECTIONS:
        furthest = sphere[(sphere @ chosen.T).max(1).argmin()]
        chosen = np.vstack([chosen, furthest, -furthest])
    return np.ascontiguousarray(chosen.T, np.float32)


@kernel
def _shorten_rays(xyz: np.ndarray, pairs: np.ndarray, directions: np.ndarray, reach: np.ndarray) -> None:
    """Lower `reach` to the r at which a ray u first comes within 0.9 r of a neighbour d: |r u - d| = 0.9 r."""
    for pair in range(len(pairs)):
        for side in range(2):
            atom, other = pairs[pair, side], pairs[pair, 1 - side]
            x = np.float32(xyz[other, 0] - xyz[atom, 0])
            y = np.float32(xyz[other, 1] - xyz[atom, 1])
            z = np.float32(xyz[other, 2] - xyz[atom, 2])
            squared = x * x + y * y + z * z
            for ray in range(_DIRECTIONS):
                along = x * directions[0, ray] + y * directions[1, ray] + z * directions[2, ray]
                discriminant = along * along - np.float32(1 - _NEARER**2) * squared
                root = squared / (along + np.sqrt(abs(discriminant)))
                if (along > 0) & (discriminant > 0):
                    reach[atom, ray] = min(reach[atom, ray], root)


@inline
def _trilinear(values: np.ndarray, x: float, y: float, z: float) -> float:
    i, j, k = np.uintp(x), np.uintp(y), np.uintp(z)
    u, v, w, one = x - i, y - j, z - k, np.uintp(1)
    low = (1 - v) * ((1 - w) * values[i, j, k] + w * values[i, j, k + one])
    low += v * ((1 - w) * values[i, j + one, k] + w * values[i, j + one, k + one])
    high = (1 - v) * ((1 - w) * values[i + one, j, k] + w * values[i + one, j, k + one])
    high += v * ((1 - w) * values[i + one, j + one, k] + w * values[i + one, j + one, k + one])
    return (1 - u) * low + u * high


@kernel
def _correlate(
    values: np.ndarray, index: np.ndarray, steps: np.ndarray, reach: np.ndarray, profile: np.ndarray, scores: np.ndarray
) -> None:
    for atom in range(len(scores)):
        x, y, z = index[atom, 0], index[atom, 1], index[atom, 2]
        centre = _trilinear(values, x, y, z)
        count, b, bb = float(_POINTS), _POINTS * profile[0], _POINTS * profile[0] ** 2
        a = aa = ab = 0.0
        for shell in range(1, _SHELLS):
            radius, found = shell * _SHELL_STEP, 0
            for ray in range(_DIRECTIONS):
                if reach[atom, ray] < radius:
                    continue
                point = x + radius * steps[ray, 0], y + radius * steps[ray, 1], z + radius * steps[ray, 2]
                value = _trilinear(values, point[0], point[1], point[2]) - centre
                a, aa, ab = a + value, aa + value * value, ab + value * profile[shell]
                found += 1
                if found == _POINTS:
                    break
            count, b, bb = count + found, b + found * profile[shell], bb + found * profile[shell] ** 2
        spread = (count * aa - a * a) * (count * bb - b * b)
        scores[atom] = (count * ab - a * b) / np.sqrt(spread) if aa > 1e-20 * centre * centre and spread > 0 else 0.0
