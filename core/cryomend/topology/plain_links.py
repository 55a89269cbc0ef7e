"""Covalent links that no dictionary describes: a single bond, at the angles that its atoms' other bonds suggest."""

import math

import numpy as np

from cryomend.model.model import Model
from cryomend.topology.elements import LONGEST_CARBONYL, covalent_radius
from cryomend.topology.tables import bonded_to, tables
from cryomend.topology.templates import PLANE_SIGMA
from cryomend.topology.topology import Topology

# Typical angles, in degrees. The σ are set by judgement, looser than a dictionary's.
_BENT = {"S": 102.0, "SE": 98.0, "O": 117.0, "N": 120.0}
_TETRAHEDRAL, _TRIGONAL, _ANGLE_SIGMA = 110.0, 120.0, 5.0
_LENGTH_SIGMA = 0.05  # Å


def plain_link_restraints(model: Model, pairs: list[tuple[int, int]], others: Topology) -> Topology:
    """For the linked `pairs` of atoms, given the topology's other bonds."""
    neighbours = bonded_to(others, pairs)
    angles, degrees, planes = [], [], []
    for end, partner in (*pairs, *(pair[::-1] for pair in pairs)):
        near, element = neighbours.get(end, {}), model.element[end]
        carbonyl = any(model.element[atom] == "O" and length < LONGEST_CARBONYL for atom, length in near.items())
        angle = _BENT.get(element, _TETRAHEDRAL) if len(near) == 1 else _TETRAHEDRAL
        if len(near) == 2 and (element == "N" or (element == "C" and carbonyl)):
            angle = _TRIGONAL
            planes += [(*near, end, partner)] if element == "C" else []
        angles += [(atom, end, partner) for atom in near]
        degrees += [(angle, _ANGLE_SIGMA)] * len(near)
    return tables(
        bonds=pairs,
        bond_targets=[(sum(covalent_radius(model.element[atom]) for atom in pair), _LENGTH_SIGMA) for pair in pairs],
        angles=angles,
        angle_targets=np.radians(degrees),
        torsions=planes,
        torsion_targets=[(math.pi, 2 * PLANE_SIGMA, 1)] * len(planes),
    )
