"""Metal sites: which atoms bind a metal, how far from it, and at what angles."""

import itertools
import math

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.amino_acids import restypes_of
from cryomend.model.geometry import bond_angles
from cryomend.model.model import Model
from cryomend.topology.elements import covalent_radius, metal_atoms
from cryomend.topology.tables import bonded_to, tables
from cryomend.topology.topology import Topology

# To O, N and S: typical lengths in protein structures at atomic resolution, to about 0.05 Å.
_LENGTHS = {
    "NA": (2.41, 2.45, 2.9),
    "MG": (2.08, 2.19, 2.6),
    "K": (2.81, 2.85, 3.3),
    "CA": (2.38, 2.45, 2.9),
    "MN": (2.17, 2.21, 2.35),
    "FE": (2.06, 2.10, 2.30),
    "CO": (2.08, 2.14, 2.25),
    "NI": (2.08, 2.08, 2.24),
    "CU": (2.05, 2.02, 2.20),
    "ZN": (2.04, 2.04, 2.32),
    "CD": (2.30, 2.30, 2.53),
}
_DONORS = ("O", "N", "S")
_HARD = ("LI", "NA", "MG", "K", "CA", "RB", "SR", "CS", "BA")
"""Ions that prefer oxygen to nitrogen and sulfur."""
_LOOSE = ("NA", "K", "CA", "RB", "SR", "CS", "BA")
"""Ions with no preferred polyhedron, which both oxygens of a carboxylate may bind."""
_SIDE_CHAIN_DONORS = ("SG", "SD", "ND1", "NE2", "OD1", "OD2", "OE1", "OE2", "OG", "OG1", "OH", "OXT")
# The rest are set by judgement.
_SLACK = 0.55  # Å from the usual length, within which a donor counts as bound
_REACH = 3.5  # Å: no donor is sought further away
_LENGTH_SIGMA, _SPAN_SIGMA = 0.04, 0.2
_AT_SULFUR = (105, 7)  # the angle metal-S-C and its σ, in degrees
_RING_SIGMA, _RING_PLANE_SIGMA = 6, 10  # degrees: of a metal from a ring nitrogen's bisector, and from its plane


def metal_bond_length(metal: str, donor: str) -> float:
    if metal in _LENGTHS and donor in _DONORS:
        return _LENGTHS[metal][_DONORS.index(donor)]
    return covalent_radius(metal) + covalent_radius(donor)


def coordinating_atoms(model: Model) -> list[tuple[int, int]]:
    """(metal, donor) for each atom of another residue that can bind a metal and is about the right distance from it."""
    metals = np.flatnonzero(metal_atoms(model.element))
    if not len(metals):
        return []
    donors = np.flatnonzero(np.isin(model.element, _DONORS))
    standard = restypes_of(model.residue_name) >= 0
    found = []
    nearby = KDTree(model.xyz[donors]).query_ball_point(model.xyz[metals], _REACH)
    for metal, near in zip(metals, nearby, strict=True):
        element = str(model.element[metal])
        lengths = np.linalg.norm(model.xyz[donors[near]] - model.xyz[metal], axis=1)
        chosen: list[int] = []
        for length, atom in sorted(zip(lengths, donors[near].tolist(), strict=True)):
            residue = model.residue_of_atom[atom]
            fits = abs(length - metal_bond_length(element, model.element[atom])) < _SLACK
            # Two donors closer than this share a neighbour, as in a carboxylate or an imidazole.
            crowded = any(np.linalg.norm(model.xyz[atom] - model.xyz[other]) < 2.35 for other in chosen)
            able = not standard[residue] or _can_bind(element, model.residue_name[residue], model.atom_name[atom])
            if fits and able and residue != model.residue_of_atom[metal] and (element in _LOOSE or not crowded):
                chosen.append(atom)
        found += [(int(metal), atom) for atom in chosen]
    return found


def metal_restraints(model: Model, pairs: list[tuple[int, int]], others: Topology) -> Topology:
    """For the (metal, donor) `pairs`, given the topology's other bonds."""
    neighbours = bonded_to(others, pairs)
    sites: dict[int, dict[int, float]] = {}
    angles: dict[tuple[int, int, int], tuple[float, float]] = {}
    planes = []
    for metal, donor in pairs:
        length = metal_bond_length(model.element[metal], model.element[donor])
        observed = float(np.linalg.norm(model.xyz[metal] - model.xyz[donor]))
        # Methionine on copper, and the outer donors of a large ion, often lie far beyond the usual length.
        if (model.atom_name[donor] == "SD" and model.element[metal] != "FE") or model.element[metal] in _LOOSE:
            length = observed if observed > length + _SLACK - 0.1 else length
        sites.setdefault(metal, {})[donor] = length
        beyond = list(neighbours.get(donor, {}))
        if model.element[donor] == "S" and len(beyond) == 1:
            angles[metal, donor, beyond[0]] = _AT_SULFUR
        elif model.element[donor] == "N" and len(beyond) == 2:
            ring = math.degrees(bond_angles(*model.xyz[[beyond[0], donor, beyond[1]]]))
            angles |= {(metal, donor, other): (180 - ring / 2, _RING_SIGMA) for other in beyond}
            planes.append((beyond[0], beyond[1], donor, metal))
    spans: dict[tuple[int, int], float] = {}
    for metal, site in sites.items():
        spans |= _spans(model, metal, site, neighbours.get(metal, {}))
    return tables(
        bonds=[(metal, donor) for metal, site in sites.items() for donor in site],
        bond_targets=[(length, _LENGTH_SIGMA) for site in sites.values() for length in site.values()],
        distances=list(spans),
        distance_targets=[(span, _SPAN_SIGMA) for span in spans.values()],
        angles=list(angles),
        angle_targets=np.radians(list(angles.values())),
        torsions=planes,
        torsion_targets=[(math.pi, math.radians(_RING_PLANE_SIGMA), 1)] * len(planes),
    )


def _can_bind(metal: str, residue_name: str, atom_name: str) -> bool:
    if metal in _HARD:
        return atom_name.startswith("O") or (metal == "MG" and residue_name == "HIS" and atom_name in ("ND1", "NE2"))
    return atom_name in _SIDE_CHAIN_DONORS and (residue_name, atom_name) != ("GLN", "NE2")


def _spans(model: Model, metal: int, site: dict[int, float], own: dict[int, float]) -> dict[tuple[int, int], float]:
    """Distances between a metal's donors, which do not repel one another. An angle would be singular at 180°."""
    lengths = own | site
    pairs = [pair for pair in itertools.combinations(lengths, 2) if pair[0] in site or pair[1] in site]
    if not pairs:
        return {}
    ends = np.array(pairs)
    angles = np.degrees(bond_angles(model.xyz[ends[:, 0]], model.xyz[metal], model.xyz[ends[:, 1]]))
    if model.element[metal] not in _LOOSE:
        square = np.where(angles > 135, 180.0, 90.0)
        tetrahedral = len(lengths) <= 4 and model.element[metal] != "MG"
        ideal = square if not tetrahedral or np.std(angles) > 25 else np.full(len(angles), 109.5)
        angles = np.where(np.abs(angles - ideal) < 30, ideal, angles)
    return {
        (a, b): math.sqrt(lengths[a] ** 2 + lengths[b] ** 2 - 2 * lengths[a] * lengths[b] * math.cos(angle))
        for (a, b), angle in zip(pairs, np.radians(angles), strict=True)
    }
