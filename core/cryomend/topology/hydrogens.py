"""Riding hydrogens, at the electron-cloud positions that MolProbity's `reduce` gives them."""

import math

import numpy as np

from cryomend.topology.residue_graph import STRAIGHT, TETRAHEDRAL, ResidueGraph

# Lengths, angles and radii were measured on the output of reduce 4.15 and probe 2.21.
_ALIPHATIC, _AROMATIC, _AMIDE, _AMMONIUM = 0.97, 0.93, 0.86, 0.89
_ALIPHATIC_RADIUS, POLAR_RADIUS = 1.22, 1.05
_AMIDE_LEAN = math.radians(4.75)  # from the bisector, towards Cα
_METHYLENE_HALF_ANGLE = math.radians(54.0)

Hydrogen = tuple[tuple[int, int, int], np.ndarray, float]


def riding_hydrogens(molecule: ResidueGraph, skipped: set[int]) -> list[Hydrogen]:
    """(P, A, B), offsets and radius of each hydrogen whose place the heavy atoms fix."""
    placers = {(1, 2): _terminal, (1, 3): _terminal, (2, 1): _between, (2, 2): _between, (3, 1): _opposite}
    found = []
    for parent, count in sorted(molecule.hydrogen_count.items()):
        element = molecule.elements[parent]
        if parent in skipped or molecule.absent_neighbours[parent] or element not in ("C", "N"):
            continue
        bonded = molecule.neighbours[parent]
        flat = len(bonded) + count == 3
        length = (_AROMATIC if flat else _ALIPHATIC) if element == "C" else (_AMIDE if flat else _AMMONIUM)
        radius = POLAR_RADIUS if flat or element == "N" else _ALIPHATIC_RADIUS
        place = placers.get((len(bonded), count))
        for first, second, a, b, direction in place(molecule, parent, count) if place else ():
            found.append(((parent, first, second), _offsets(a, b, length * direction), radius))
    return found


def amide_offsets(to_alpha: float, to_carbonyl: float, angle: float) -> np.ndarray:
    """The offsets of a peptide's hydrogen, with A the Cα and B the previous carbonyl carbon."""
    direction = _in_plane(math.pi + angle / 2 + _AMIDE_LEAN)
    return _offsets(to_alpha * _in_plane(0), to_carbonyl * _in_plane(angle), _AMIDE * direction)


# Each gives atoms A and B, their ideal positions with the parent at the origin, and a hydrogen's direction.
Direction = tuple[int, int, np.ndarray, np.ndarray, np.ndarray]


def _terminal(molecule: ResidueGraph, parent: int, count: int) -> list[Direction]:
    """The hydrogens of an atom with one heavy neighbour: three staggered, or two in the plane."""
    first = molecule.neighbours[parent][0]
    beyond = [atom for atom in molecule.neighbours[first] if atom != parent]
    if not beyond or molecule.angle(parent, first, beyond[0]) > STRAIGHT:
        return []
    a = molecule.length(parent, first) * _in_plane(0)
    b = a + molecule.length(first, beyond[0]) * _in_plane(math.pi - molecule.angle(parent, first, beyond[0]))
    angle = TETRAHEDRAL if count == 3 else math.radians(120)
    turns = math.pi + 2 * math.pi * np.arange(count) / count
    along, across = math.cos(angle), math.sin(angle)
    return [(first, beyond[0], a, b, np.array([along, across * math.cos(t), across * math.sin(t)])) for t in turns]


def _between(molecule: ResidueGraph, parent: int, count: int) -> list[Direction]:
    """The hydrogens of an atom with two heavy neighbours."""
    first, second = molecule.neighbours[parent]
    angle = molecule.angle(first, parent, second)
    if angle > STRAIGHT:
        return []
    a, b = _arms(molecule, parent, first, second)
    tilts = (_METHYLENE_HALF_ANGLE, -_METHYLENE_HALF_ANGLE) if count == 2 else (0.0,)
    away = _in_plane(math.pi + angle / 2)
    return [(first, second, a, b, math.cos(tilt) * away + [0, 0, math.sin(tilt)]) for tilt in tilts]


def _opposite(molecule: ResidueGraph, parent: int, _: int) -> list[Direction]:
    """The one hydrogen of an atom with three heavy neighbours."""
    for (centre, first, second, third), term in molecule.terms["chirality"]:
        if centre == parent and term.value:
            a, b = _arms(molecule, parent, first, second)
            between, from_first, from_second = (
                molecule.angle(i, parent, j) for i, j in ((first, second), (first, third), (second, third))
            )
            x = math.cos(from_first)
            y = (math.cos(from_second) - x * math.cos(between)) / math.sin(between)
            c = np.array([x, y, term.value * math.sqrt(max(1 - x * x - y * y, 0.01))])
            away = -(_in_plane(0) + _in_plane(between) + c)
            return [(first, second, a, b, away / np.linalg.norm(away))]
    return []


def _arms(molecule: ResidueGraph, parent: int, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
    return (
        molecule.length(parent, first) * _in_plane(0),
        molecule.length(parent, second) * _in_plane(molecule.angle(first, parent, second)),
    )


def _in_plane(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle), 0.0])


def _offsets(a: np.ndarray, b: np.ndarray, hydrogen: np.ndarray) -> np.ndarray:
    """For `a` along x and `b` in the xy plane."""
    v = hydrogen[1] / b[1]
    return np.array([(hydrogen[0] - v * b[0]) / a[0], v, hydrogen[2] / (a[0] * b[1])])
