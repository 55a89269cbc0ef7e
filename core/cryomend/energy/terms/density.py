"""The density term: the two sums that `likelihood` describes."""

import numpy as np

from cryomend.compiled import kernel, routine
from cryomend.energy.likelihood import DensityScore
from cryomend.energy.overlap import KERNEL_BINS, read_overlap
from cryomend.energy.spline import read_slices
from cryomend.energy.vectors import at, blend, dot, minus, push, squared_distance


@routine
def density_energy(
    score: DensityScore,
    scattering: np.ndarray,
    level: np.ndarray,
    moving: np.ndarray,
    pair_start: np.ndarray,
    partners: np.ndarray,
    share: np.ndarray,
    weight: float,
    xyz: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The `n`th of `moving` overlaps partners[pair_start[n]:pair_start[n + 1]]."""
    total, per_bin, table = 0.0, KERNEL_BINS / score.reach**2, score.overlap
    for n in range(len(moving)):
        atom = moving[n]
        here, own_level, strength = at(xyz, atom), level[atom], 2 * weight * scattering[atom]
        value, slope = read_slices(score.grid, here, score.mixes, own_level)
        crowding, force = 0.0, (0.0, 0.0, 0.0)
        for pair in range(pair_start[n], pair_start[n + 1]):
            other = partners[np.uintp(pair)]
            apart = minus(here, at(xyz, other))
            position = min(dot(apart, apart) * per_bin, KERNEL_BINS - 1e-4)
            overlap, rise = read_overlap(table, own_level + level[other], position)
            crowding += share[other] * scattering[other] * overlap
            rise *= 2 * per_bin * scattering[other]
            force = blend(force, 1.0, apart, rise)
            push(gradient, other, apart, -strength * rise)
        total += strength * (crowding - value)
        push(gradient, atom, minus(force, slope), strength)
    return total


@kernel
def observed_and_expected(
    score: DensityScore, scattering: np.ndarray, level: np.ndarray, atoms: np.ndarray, xyz: np.ndarray, out: np.ndarray
) -> None:
    """Fill the rows `atoms` of `out` with the filtered map there, and with what the model puts there."""
    per_bin = KERNEL_BINS / score.reach**2
    for atom in atoms:
        here, expected = at(xyz, atom), 0.0
        for other in range(len(level)):
            position = squared_distance(here, at(xyz, other)) * per_bin
            if position < KERNEL_BINS - 1e-4:
                expected += scattering[other] * read_overlap(score.overlap, level[atom] + level[other], position)[0]
        out[atom, 0], out[atom, 1] = read_slices(score.grid, here, score.mixes, level[atom])[0], expected
