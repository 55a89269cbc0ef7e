"""Restraints that keep a residue with no dictionary in the shape that it came in."""

import itertools
import math

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.geometry import bond_angles, dihedrals
from cryomend.topology.elements import contact_radius, covalent_radius, is_metal
from cryomend.topology.tables import tables, targets
from cryomend.topology.templates import CHIRAL_SIGMA
from cryomend.topology.topology import ACCEPTOR, DONOR, METAL, Topology

# By judgement, in Å. Bonds and angles are held about as firmly as a dictionary holds them.
_BOND_SLACK = 0.4  # over the sum of the covalent radii
_COINCIDENT, _REACH = 0.5, 8.0  # the range of the distances that are held
_BOND_SIGMA, _DISTANCE_SIGMA, _ANGLE_SIGMA = 0.02, 0.1, math.radians(2)


def shape_template(xyz: np.ndarray, elements: list[str], free: list[int]) -> Topology:
    """`free` atoms, such as a peptide's oxygen, keep only their bonds and angles."""
    pairs = KDTree(xyz).query_pairs(_REACH, output_type="ndarray")
    pairs = pairs[np.lexsort(pairs.T)]
    lengths = np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)
    radii = np.array([covalent_radius(element) for element in elements])
    metal = np.array([is_metal(element) for element in elements])
    bonded = (lengths < radii[pairs].sum(1) + _BOND_SLACK) & (lengths > _COINCIDENT) & ~metal[pairs].all(1)
    held = ~bonded & ~np.isin(pairs, free).any(1) & (lengths > _COINCIDENT)
    neighbours: list[list[int]] = [[] for _ in elements]
    for first, second in pairs[bonded].tolist():
        neighbours[first].append(second)
        neighbours[second].append(first)
    triples = [(a, vertex, b) for vertex, near in enumerate(neighbours) for a, b in itertools.combinations(near, 2)]
    angles = np.array(triples, int).reshape(-1, 3)
    centres = [(near[0], near[1], i, near[2]) for i, near in enumerate(neighbours) if len(near) > 2 and not metal[i]]
    impropers = np.array(centres, int).reshape(-1, 4)
    return tables(
        bonds=pairs[bonded],
        bond_targets=targets(lengths[bonded], _BOND_SIGMA),
        distances=pairs[held],
        distance_targets=targets(lengths[held], _DISTANCE_SIGMA),
        angles=angles,
        angle_targets=targets(bond_angles(*xyz[angles.T]), _ANGLE_SIGMA),
        torsions=impropers,
        torsion_targets=targets(dihedrals(*xyz[impropers.T]), CHIRAL_SIGMA, 1),
        radius=[contact_radius(element) for element in elements],
        polarity=[METAL if is_metal(e) else DONOR | ACCEPTOR if e in ("N", "O") else 0 for e in elements],
    )
