"""The Ramachandran term: a periodic cubic spline through the library's tables."""

import math

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.vectors import at, dihedral, push_dihedral


@inline
def _spline(a: float, b: float, c: float, d: float, t: float) -> tuple[float, float]:
    linear, square, cube = (c - a) / 2, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2
    return (a + 4 * b + c) / 6 + t * (linear + t * (square + t * cube)), linear + t * (2 * square + 3 * t * cube)


def padded(tables: np.ndarray) -> np.ndarray:
    """The tables wrapped round at their edges, as `read_ramachandran` takes them."""
    return np.pad(tables, ((0, 0), (1, 3), (1, 3)), mode="wrap")


@inline
def _along_psi(tables: np.ndarray, which: int, i: int, j: int, t: float) -> tuple[float, float]:
    return _spline(tables[which, i, j], tables[which, i, j + 1], tables[which, i, j + 2], tables[which, i, j + 3], t)


@routine
def read_ramachandran(tables: np.ndarray, which: int, phi: float, psi: float) -> tuple[float, float, float]:
    """The energy and its slopes by φ and ψ."""
    size = tables.shape[1] - 4
    x, y = phi / (2 * math.pi) + 0.5, psi / (2 * math.pi) + 0.5
    x, y = (x - math.floor(x)) * size, (y - math.floor(y)) * size
    i, j = min(max(int(x), 0), size), min(max(int(y), 0), size)
    a, slope_a = _along_psi(tables, which, i, j, y - j)
    b, slope_b = _along_psi(tables, which, i + 1, j, y - j)
    c, slope_c = _along_psi(tables, which, i + 2, j, y - j)
    d, slope_d = _along_psi(tables, which, i + 3, j, y - j)
    value, by_phi = _spline(a, b, c, d, x - i)
    by_psi, _ = _spline(slope_a, slope_b, slope_c, slope_d, x - i)
    return value, by_phi * size / (2 * math.pi), by_psi * size / (2 * math.pi)


@routine
def ramachandran_term(
    atoms: np.ndarray,
    which: np.ndarray,
    tables: np.ndarray,
    rows: np.ndarray,
    weight: float,
    flatness: float,
    xyz: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """`atoms` holds the previous C, N, CA, C and the next N of each residue, and `which` its table.

    The density p becomes p / (1 + `flatness` p), which levels its peaks and leaves its tails.
    """
    total = 0.0
    for row in rows:
        before, n, ca, c, after = atoms[row, 0], atoms[row, 1], atoms[row, 2], atoms[row, 3], atoms[row, 4]
        phi = dihedral(at(xyz, before), at(xyz, n), at(xyz, ca), at(xyz, c))
        psi = dihedral(at(xyz, n), at(xyz, ca), at(xyz, c), at(xyz, after))
        value, by_phi, by_psi = read_ramachandran(
            tables, which[row], math.atan2(phi[1], phi[0]), math.atan2(psi[1], psi[0])
        )
        levelling = 1 + flatness * math.exp(-value) if flatness else 1.0
        total += value + math.log(levelling) if flatness else value
        push_dihedral(gradient, before, n, ca, c, phi[2], phi[3], phi[4], weight * by_phi / levelling)
        push_dihedral(gradient, n, ca, c, after, psi[2], psi[3], psi[4], weight * by_psi / levelling)
    return weight * total
