"""Restraints to where the model was. They let go (Geman-McClure) of atoms that the map pulls further than `width`."""

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.terms.covalent import stretch
from cryomend.energy.vectors import at, dot, minus, push


@inline
def letting_go(squared: float, width: float) -> tuple[float, float]:
    """½ d² / (1 + d² / width²), and twice its slope by d²."""
    hold = 1 / (1 + squared / width**2)
    return 0.5 * squared * hold, hold * hold


@routine
def position_energy(anchors: np.ndarray, moving: np.ndarray, xyz: np.ndarray, gradient: np.ndarray) -> float:
    """`anchors` holds x, y, z, stiffness and width for each atom."""
    total = 0.0
    for atom in moving:
        if anchors[atom, 3] > 0:
            away = minus(at(xyz, atom), at(anchors, atom))
            value, slope = letting_go(dot(away, away), anchors[atom, 4])
            total += anchors[atom, 3] * value
            push(gradient, atom, away, anchors[atom, 3] * slope)
    return total


@routine
def spring_energy(
    atoms: np.ndarray, table: np.ndarray, rows: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    """`table` holds length, stiffness and width for each pair of `atoms`."""
    total = 0.0
    for row in rows:
        length, along = stretch(at(xyz, atoms[row, 0]), at(xyz, atoms[row, 1]))
        excess = length - table[row, 0]
        value, hold = letting_go(excess * excess, table[row, 2])
        total += table[row, 1] * value
        push(gradient, atoms[row, 0], along, weight * table[row, 1] * excess * hold)
        push(gradient, atoms[row, 1], along, -weight * table[row, 1] * excess * hold)
    return weight * total
