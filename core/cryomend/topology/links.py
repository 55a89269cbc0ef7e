"""Bonds between residues other than a chain's own: which there are, from the file and from the coordinates."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.monomers import monomer_library
from cryomend.model.chains import CHAIN_BONDS, atom_address, is_polymer, joined_to_next, phosphate_to_next
from cryomend.model.formats.declared_links import linked_atoms
from cryomend.model.geometry import bond_angles
from cryomend.model.model import Link, Model
from cryomend.model.names import STANDARD_RESIDUES, WATERS
from cryomend.topology.elements import covalent_radius, metal_atoms
from cryomend.topology.metals import coordinating_atoms

ALTERED = "*"
"""Follows the name of a working model's amino acid that a link has made other than standard."""

_REACTIVE_ATOMS = ("SG", "OG", "OG1", "OH", "NZ", "ND1", "NE2", "ND2", "OD1", "OD2", "OE1", "OE2")
_NUCLEOPHILES = ("NZ", "OG", "OG1", "OH", "SG", "SD", "ND1", "NE2")
_CROSSLINKED_CARBONS = ("CE1", "CE2", "CD2", "CH2", "CE3")
CARBONYLS = {"CG": ("ASN", "ASP"), "CD": ("GLN", "GLU")}
_BOND_ANGLES = (90, 145)
_CONJUGATION, _AROMATIC_SLACK = 0.05, 0.1  # Å: such bonds are a little short of the covalent radii
# Lengths in Å, set by judgement to allow for rough models: S-S is 2.05, and a bond from a metal to sulfur about 2.3.
_LONGEST_COVALENT, _LONGEST_DISULFIDE, _METAL_SITE = 2.2, 2.6, 3.3
_LISTED_SLACK, _UNLISTED_SLACK = 0.5, 0.25  # from the sum of the covalent radii, by whether the library has the link
# Past these lengths a declared bond belongs to another copy of the molecule, as in a crystal.
_LONGEST_DECLARED = {"covalent": 6.0, "disulfide": 8.0, "metal": 4.0}


class Bond(NamedTuple):
    first: int
    second: int
    kind: str


def declared_bonds(model: Model) -> list[Bond]:
    """The header's links whose atoms are here, each once. A metal comes first in its bond."""
    metal, found = metal_atoms(model.element), {}
    for *atoms, link in linked_atoms(model):
        first, second = sorted(atoms, key=lambda atom: (not metal[atom], atom))
        if link.kind in _LONGEST_DECLARED and not link.across and np.ptp(model.residue_of_atom[atoms]):
            kind = "metal" if metal[first] else "covalent" if link.kind == "metal" else link.kind
            if model.distance(first, second) < _LONGEST_DECLARED[kind]:
                found[first, second] = Bond(first, second, kind)
    return list(found.values())


def undeclared_bonds(model: Model, declared: list[Bond]) -> list[Bond]:
    """Metal bonds, disulfides and covalent links that one conformer's coordinates show but the header does not."""
    taken = {atom for bond in declared for atom in bond[:2]}
    found = [Bond(metal, atom, "metal") for metal, atom in coordinating_atoms(model)]
    known = {frozenset(bond[:2]) for bond in declared}
    found = [bond for bond in found if frozenset(bond[:2]) not in known]
    taken |= {bond.second for bond in found}
    for bond in sorted(
        _disulfides(model) + _covalent_links(model) + _crosslinks(model), key=lambda bond: model.distance(*bond[:2])
    ):
        if taken.isdisjoint(bond[:2]):
            found.append(bond)
            taken.update(bond[:2])
    return found


def as_links(model: Model, bonds: list[Bond]) -> tuple[Link, ...]:
    return tuple(Link(atom_address(model, first), atom_address(model, second), kind) for first, second, kind in bonds)


def _disulfides(model: Model) -> list[Bond]:
    sulfurs = np.flatnonzero((model.atom_name == "SG") & (model.element == "S"))
    # Cysteines round a metal, in a model that has them a little wrong, are not disulfides.
    from_metal = KDTree(model.xyz[metal_atoms(model.element)]).query(model.xyz[sulfurs])[0]
    sulfurs = sulfurs[from_metal > _METAL_SITE]
    pairs = sulfurs[KDTree(model.xyz[sulfurs]).query_pairs(_LONGEST_DISULFIDE, output_type="ndarray")]
    return [Bond(first, second, "disulfide") for first, second in sorted(pairs.tolist())]


def _crosslinks(model: Model) -> list[Bond]:
    """Between standard residues: rings, isopeptides, esters and crosslinks to aromatic rings.

    A clash can have any length, so one end must lack a partner, and both must have a bond's angles.
    """
    residue, standard, name = model.residue_of_atom, np.isin(model.residue_name, STANDARD_RESIDUES), model.atom_name
    has = {each: model.atoms_named(each) >= 0 for each in ("OXT", "OP3", "OD1", "OD2", "ND2", "OE1", "OE2", "NE2")}
    joined, linked = joined_to_next(model), phosphate_to_next(model)
    open_ends = {
        "C": ~joined & ~has["OXT"],
        "P": ~np.roll(linked, 1) & ~has["OP3"],
        "CG": np.isin(model.residue_name, CARBONYLS["CG"]) & (1 * has["OD1"] + has["OD2"] + has["ND2"] == 1),
        "CD": np.isin(model.residue_name, CARBONYLS["CD"]) & (1 * has["OE1"] + has["OE2"] + has["NE2"] == 1),
    }
    acyl = np.logical_or.reduce([(name == each) & mask[residue] for each, mask in open_ends.items()])
    aromatic = np.isin(name, _CROSSLINKED_CARBONS) & np.isin(model.residue_name, ("TYR", "TRP", "HIS"))[residue]
    free = (
        (name == "N") & ~np.roll(joined, 1)[residue] | (name == "O3'") & ~linked[residue] | np.isin(name, _NUCLEOPHILES)
    )
    ends, partners = (np.flatnonzero(mask & standard[residue]) for mask in (acyl | aromatic, free))
    close = KDTree(model.xyz[ends]).sparse_distance_matrix(
        KDTree(model.xyz[partners]), _LONGEST_COVALENT, output_type="ndarray"
    )
    found = []
    for end, partner in zip(ends[close["i"]].tolist(), partners[close["j"]].tolist(), strict=True):
        if residue[end] != residue[partner] and (name[end] == "P") == (name[partner] == "O3'"):
            excess = model.distance(end, partner) - sum(map(covalent_radius, model.element[[end, partner]]))
            fits = abs(excess + _CONJUGATION) < (_UNLISTED_SLACK if acyl[end] else _AROMATIC_SLACK)
            fits = fits and _has_bond_angles(model, end, partner) and _has_bond_angles(model, partner, end)
            if fits or name[end] == "P":  # the two free ends of strands do not meet by chance
                found.append(Bond(end, partner, "covalent"))
    return found


def bonded_within(model: Model, atom: int) -> np.ndarray:
    """The atoms of its own residue and conformer that lie a bond's length from `atom`."""
    others = np.arange(*model.residue_start[model.residue_of_atom[atom] + np.arange(2)])
    others = others[
        (others != atom) & (np.isin(model.altloc[others], ["", model.altloc[atom]]) | (not model.altloc[atom]))
    ]
    reach = covalent_radius(model.element[atom]) + np.array([covalent_radius(each) for each in model.element[others]])
    return others[np.linalg.norm(model.xyz[others] - model.xyz[atom], axis=1) < reach + _UNLISTED_SLACK]


def _has_bond_angles(model: Model, atom: int, partner: int) -> bool:
    angles = np.degrees(bond_angles(model.xyz[bonded_within(model, atom)], model.xyz[atom], model.xyz[partner]))
    return bool(((angles > _BOND_ANGLES[0]) & (angles < _BOND_ANGLES[1])).all())


def _covalent_links(model: Model) -> list[Bond]:
    """Rough models clash, so a close pair counts only if the library knows the link or nothing else is as close."""
    residue_of = model.residue_of_atom
    unusual = ~np.isin(model.residue_name, STANDARD_RESIDUES + WATERS)
    if not unusual.any():
        return []
    atoms = np.flatnonzero(unusual[residue_of])
    close = KDTree(model.xyz[atoms]).sparse_distance_matrix(KDTree(model.xyz), _LONGEST_COVALENT, output_type="ndarray")
    contacts: dict[tuple[int, int], list[tuple[int, int, float]]] = {}
    metal = metal_atoms(model.element)
    for first, second, length in sorted(zip(atoms[close["i"]].tolist(), close["j"].tolist(), close["v"], strict=True)):
        here, there = residue_of[first], residue_of[second]
        if here != there and not (unusual[there] and there < here) and not (metal[first] or metal[second]):
            contacts.setdefault((here, there), []).append((first, second, length))
    library, polymer = monomer_library(), is_polymer(model)
    found = []
    for (here, there), pairs in contacts.items():
        for first, second, length in pairs:
            ends = [(str(model.residue_name[residue_of[a]]), str(model.atom_name[a])) for a in (first, second)]
            like_a_chain = {ends[0][1], ends[1][1]} in CHAIN_BONDS
            if polymer[here] and polymer[there] and abs(here - there) == 1 and like_a_chain:
                continue
            elements = {model.element[first], model.element[second]}
            excess = length - covalent_radius(model.element[first]) - covalent_radius(model.element[second])
            listed = library.links_between(*ends[0], *ends[1]) or library.links_between(*ends[1], *ends[0])
            reactive = unusual[there] or ends[1][1] in _REACTIVE_ATOMS or like_a_chain
            alone = len(pairs) == 1 and reactive and not elements <= {"N", "O"}
            if (listed and abs(excess) < _LISTED_SLACK) or (alone and abs(excess) < _UNLISTED_SLACK):
                found.append(Bond(first, second, "covalent"))
    return found
