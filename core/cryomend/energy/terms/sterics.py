"""Repulsion between atoms that overlap, and the riding hydrogens that the fine version of it needs."""

import math

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.vectors import at, blend, cross, dot, minus, push, put
from cryomend.topology.topology import ACCEPTOR, DONOR, METAL

POLAR_HYDROGEN = 8
# In Å: a short hydrogen bond between heavy atoms, and a short bond to a metal.
_HYDROGEN_BOND, _METAL_CONTACT = 2.7, 2.0
_ALLOWED_OVERLAP_IN_HYDROGEN_BOND = 0.75
# Past this overlap the force stops growing, so that a tangle cannot tear bonds.
_STEEPEST = 1.0


@inline
def contact_distance(radii: float, first: int, second: int) -> float:
    """How near two atoms may come, from the sum of their radii and their polarities."""
    if first & ACCEPTOR:
        first, second = second, first
    if second & ACCEPTOR:
        if first & METAL:
            return _METAL_CONTACT
        if first & POLAR_HYDROGEN:
            return radii - _ALLOWED_OVERLAP_IN_HYDROGEN_BOND
        if first & DONOR or (first & ACCEPTOR and second & DONOR):
            return min(radii, _HYDROGEN_BOND)
    return radii


@inline
def repulsion(overlap: float) -> tuple[float, float]:
    """The energy of a positive overlap, and its slope."""
    capped = min(overlap, _STEEPEST)
    return capped * (2 * overlap - capped), 2 * capped


@routine
def steric_energy(
    pairs: np.ndarray, contact: np.ndarray, share: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    total = 0.0
    for row in range(len(pairs)):
        apart = minus(at(xyz, pairs[row, 0]), at(xyz, pairs[row, 1]))
        squared = dot(apart, apart)
        if squared < contact[row] ** 2:
            distance = math.sqrt(squared + 1e-12)
            value, slope = repulsion(contact[row] - distance)
            total += share[pairs[row, 1]] * value
            push(gradient, pairs[row, 0], apart, -weight * slope / distance)
            push(gradient, pairs[row, 1], apart, weight * slope / distance)
    return weight * total


@routine
def place_hydrogens(parents: np.ndarray, offsets: np.ndarray, rows: np.ndarray, xyz: np.ndarray) -> None:
    """Hydrogens fill the last rows of `xyz`."""
    first = len(xyz) - len(parents)
    for row in rows:
        parent = at(xyz, parents[row, 0])
        a, b = minus(at(xyz, parents[row, 1]), parent), minus(at(xyz, parents[row, 2]), parent)
        in_plane = blend(a, offsets[row, 0], b, offsets[row, 1])
        put(xyz, first + row, blend(blend(in_plane, 1.0, cross(a, b), offsets[row, 2]), 1.0, parent, 1.0))


@routine
def pass_hydrogen_forces(
    parents: np.ndarray, offsets: np.ndarray, rows: np.ndarray, xyz: np.ndarray, gradient: np.ndarray
) -> None:
    """Move the gradient at each hydrogen to the three atoms that place it."""
    first = len(xyz) - len(parents)
    for row in rows:
        force = at(gradient, first + row)
        if dot(force, force) > 0:
            parent = at(xyz, parents[row, 0])
            a, b = minus(at(xyz, parents[row, 1]), parent), minus(at(xyz, parents[row, 2]), parent)
            at_a = blend(force, offsets[row, 0], cross(b, force), offsets[row, 2])
            at_b = blend(force, offsets[row, 1], cross(force, a), offsets[row, 2])
            push(gradient, parents[row, 0], minus(minus(force, at_a), at_b), 1.0)
            push(gradient, parents[row, 1], at_a, 1.0)
            push(gradient, parents[row, 2], at_b, 1.0)
