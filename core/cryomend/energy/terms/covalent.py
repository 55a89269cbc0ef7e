"""Bond lengths, angles and torsions. Each term adds its gradient for the `rows` given, and returns its value in kT."""

import math

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.vectors import DEGENERATE, Vector, at, blend, dihedral, dot, minus, push, push_dihedral, scaled


def length_table(targets: np.ndarray) -> np.ndarray:
    return np.column_stack([targets[:, 0], targets[:, 1] ** -2.0])


def angle_table(targets: np.ndarray) -> np.ndarray:
    """Angles are held by their cosines, which needs no arc cosine."""
    angle, sigma = targets.T
    return np.column_stack([np.cos(angle), (sigma * np.maximum(np.sin(angle), 2 * sigma)) ** -2.0])


def torsion_table(targets: np.ndarray) -> np.ndarray:
    angle, sigma, period = targets.T
    period = np.maximum(period, 1)
    return np.column_stack([np.cos(angle), np.sin(angle), sigma**-2.0, period])


@inline
def stretch(a: Vector, b: Vector) -> tuple[float, Vector]:
    """The distance, and its gradient at a."""
    apart = minus(a, b)
    length = math.sqrt(dot(apart, apart) + 1e-12)
    return length, scaled(apart, 1 / length)


@inline
def bend(a: Vector, vertex: Vector, c: Vector) -> tuple[float, Vector, Vector]:
    """The angle's cosine, and its gradient at a and c. That at the vertex makes the sum zero."""
    u, v = minus(a, vertex), minus(c, vertex)
    uu, vv = dot(u, u) + DEGENERATE, dot(v, v) + DEGENERATE
    scale = 1 / math.sqrt(uu * vv)
    cosine = dot(u, v) * scale
    return cosine, blend(v, scale, u, -cosine * vv * scale**2), blend(u, scale, v, -cosine * uu * scale**2)


@routine
def length_energy(
    atoms: np.ndarray, table: np.ndarray, rows: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    total = 0.0
    for row in rows:
        length, along = stretch(at(xyz, atoms[row, 0]), at(xyz, atoms[row, 1]))
        slope = weight * table[row, 1] * (length - table[row, 0])
        total += 0.5 * slope * (length - table[row, 0])
        push(gradient, atoms[row, 0], along, slope)
        push(gradient, atoms[row, 1], along, -slope)
    return total


@routine
def angle_energy(
    atoms: np.ndarray, table: np.ndarray, rows: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    total = 0.0
    for row in rows:
        cosine, at_a, at_c = bend(at(xyz, atoms[row, 0]), at(xyz, atoms[row, 1]), at(xyz, atoms[row, 2]))
        slope = weight * table[row, 1] * (cosine - table[row, 0])
        total += 0.5 * slope * (cosine - table[row, 0])
        push(gradient, atoms[row, 0], at_a, slope)
        push(gradient, atoms[row, 2], at_c, slope)
        push(gradient, atoms[row, 1], blend(at_a, 1.0, at_c, 1.0), -slope)
    return total


@inline
def torsion_restraint(cosine: float, sine: float, table: np.ndarray, row: int) -> tuple[float, float]:
    """(1 - cos nΔ) / (nσ)², which is Δ² / 2σ² near each of its n minima, and its slope."""
    real, imaginary = cosine * table[row, 0] + sine * table[row, 1], sine * table[row, 0] - cosine * table[row, 1]
    c, s, period = real, imaginary, table[row, 3]
    for _ in range(1, int(period)):
        c, s = c * real - s * imaginary, s * real + c * imaginary
    stiffness = table[row, 2] / period
    return stiffness * (1 - c) / period, stiffness * s


@routine
def torsion_energy(
    atoms: np.ndarray, table: np.ndarray, rows: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    total = 0.0
    for row in rows:
        a, b, c, d = atoms[row, 0], atoms[row, 1], atoms[row, 2], atoms[row, 3]
        cosine, sine, at_a, at_b, at_d = dihedral(at(xyz, a), at(xyz, b), at(xyz, c), at(xyz, d))
        value, slope = torsion_restraint(cosine, sine, table, row)
        total += value
        push_dihedral(gradient, a, b, c, d, at_a, at_b, at_d, weight * slope)
    return weight * total
