"""The energy of one atom at each point near a stretch of chain that has been taken out.

It is the map less what the rest of the model explains, plus that model's bulk. New conformations are sought in it.
"""

from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.likelihood import LEVELS
from cryomend.energy.minimiser.minimise import Fields
from cryomend.energy.overlap import add_profiles, profile_points
from cryomend.energy.spline import SLICES, Grid
from cryomend.energy.vectors import Vector

# The grid holds spline coefficients, which are sharper than the values by about this many levels of B.
_SPLINE_SHARPENING = 3
# In Å: within this of another atom, a new one pays for its bulk as well as for its density.
_BULK_RADIUS = 2.4
_DEGREE = 7
_TO_POLYNOMIAL = np.linalg.pinv(np.vander(profile_points(), _DEGREE) * (1 - profile_points()[:, None]))
_LANES, CROWD_ROOM = 16, 512


class OmitMap(NamedTuple):
    grid: Grid
    overlap: tuple[np.float32, ...]
    """The energy of two atoms in the omit map is (1 - x) times this polynomial in x = r² / reach², up to x = 1."""
    reach: float

    def depth_at(self, squared_distances: np.ndarray) -> np.ndarray:
        """The value that the omit map has where the map holds atoms at these distances, along the last axis."""
        x = np.fmin(squared_distances / self.reach**2, 1)
        return -((1 - x) * np.polyval(self.overlap, x)).sum(-1)


def new_crowd() -> np.ndarray:
    """Room for x, y, z and scattering of the atoms that have been put into an omit map so far."""
    return np.zeros((4, CROWD_ROOM + _LANES), np.float32)


@inline
def join_crowd(crowd: np.ndarray, count: int, point: Vector, scattering: float) -> int:
    crowd[0, count], crowd[1, count], crowd[2, count], crowd[3, count] = point[0], point[1], point[2], scattering
    return min(count + 1, CROWD_ROOM)


@routine
def crowding(omit_map: OmitMap, crowd: np.ndarray, count: int, point: Vector) -> np.float32:
    """The overlap of one atom with the first `count` of the crowd, which vector instructions sum many at a time."""
    x, y, z, total = np.float32(point[0]), np.float32(point[1]), np.float32(point[2]), np.float32(0)
    scale, one, (a, b, c, d, e, f, g) = np.float32(1 / omit_map.reach**2), np.float32(1), omit_map.overlap
    xs, ys, zs, weights = crowd[0], crowd[1], crowd[2], crowd[3]
    for n in range((count + _LANES - 1) // _LANES * _LANES):
        t = ((xs[n] - x) ** 2 + (ys[n] - y) ** 2 + (zs[n] - z) ** 2) * scale
        value = weights[n] * (one - t) * (g + t * (f + t * (e + t * (d + t * (c + t * (b + t * a))))))
        total += value if (t < one) & (n < count) else np.float32(0)
    return total


def make_omit_map(
    fields: Fields,
    xyz: np.ndarray,
    presence: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    level: int,
    weight: float,
    bulk_energy: float = 8.0,
) -> OmitMap:
    """From corner `low` to `high`, for an atom of B `level`. Each other atom counts by its `presence`, from 0 to 1."""
    score, whole = fields.score, fields.score.grid
    origin, per_angstrom = np.array(whole.origin), np.array(whole.per_angstrom)
    first = np.clip(((low - origin) * per_angstrom).astype(int) - 1, 0, whole.values.shape[:3])
    end = np.clip(((high - origin) * per_angstrom).astype(int) + 3, first, whole.values.shape[:3])
    slices = np.ascontiguousarray(whole.values[tuple(map(slice, first, end))])
    values = (slices.reshape(-1, SLICES) @ (np.float32(-2 * weight) * score.mixes[level, :SLICES])).reshape(end - first)
    bulk = bulk_energy * np.maximum(1 - profile_points() * (score.reach / _BULK_RADIUS) ** 2, 0)
    overlap = score.profiles[np.maximum(np.arange(LEVELS) + level - _SPLINE_SHARPENING, 0)]
    grid = Grid(values[..., None], tuple((origin + first / per_angstrom).tolist()), whole.per_angstrom)
    profiles, strength = (2 * weight * overlap + bulk).astype(np.float32), presence * fields.scattering
    add_profiles(values, grid.origin, grid.per_angstrom, xyz, strength, fields.level, profiles, score.reach)
    polynomial = (2 * weight * _TO_POLYNOMIAL @ score.profiles[2 * level]).astype(np.float32)
    return OmitMap(grid, tuple(polynomial), score.reach)
