"""The energy of one atom at each point near a stretch of chain that has been taken out.

It is the map less what the rest of the model explains, plus that model's bulk. New conformations are sought in it.
"""

import numpy as np

from cryomend.energy.likelihood import LEVELS
from cryomend.energy.minimise import Fields
from cryomend.energy.overlap import add_profiles, profile_points
from cryomend.energy.spline import SLICES, Grid

# The grid holds spline coefficients, which are sharper than the values by about this many levels of B.
_SPLINE_SHARPENING = 3
_BULK_RADIUS, _BULK_ENERGY = 3.0, 8.0


def make_clearing(
    fields: Fields, xyz: np.ndarray, presence: np.ndarray, low: np.ndarray, high: np.ndarray, level: int, weight: float
) -> Grid:
    """From corner `low` to `high`, for an atom of B `level`. Each other atom counts by its `presence`, from 0 to 1."""
    score, whole = fields.score, fields.score.grid
    origin, per_angstrom = np.array(whole.origin), np.array(whole.per_angstrom)
    first = np.clip(((low - origin) * per_angstrom).astype(int) - 1, 0, whole.values.shape[:3])
    end = np.clip(((high - origin) * per_angstrom).astype(int) + 3, first, whole.values.shape[:3])
    slices = np.ascontiguousarray(whole.values[tuple(map(slice, first, end))])
    values = (slices.reshape(-1, SLICES) @ (np.float32(-2 * weight) * score.mixes[level, :SLICES])).reshape(end - first)
    bulk = _BULK_ENERGY * np.maximum(1 - profile_points() * (score.reach / _BULK_RADIUS) ** 2, 0)
    overlap = score.profiles[np.maximum(np.arange(LEVELS) + level - _SPLINE_SHARPENING, 0)]
    grid = Grid(values[..., None], tuple((origin + first / per_angstrom).tolist()), whole.per_angstrom)
    profiles, strength = (2 * weight * overlap + bulk).astype(np.float32), presence * fields.scattering
    add_profiles(values, grid.origin, grid.per_angstrom, xyz, strength, fields.level, profiles, score.reach)
    return grid
