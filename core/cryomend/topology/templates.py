"""The topology of one residue or link, made once from its dictionary and then copied."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cryomend.library.amino_acids import ATOM_NAMES, NAMES
from cryomend.library.monomers import MonomerLibrary
from cryomend.library.restraint_cif import Term, modified
from cryomend.topology.elements import AROMATIC_RADIUS, CARBONYL_RADIUS, LONGEST_CARBONYL, contact_radius, is_metal
from cryomend.topology.hydrogens import POLAR_RADIUS, amide_offsets, riding_hydrogens
from cryomend.topology.residue_graph import STRAIGHT, ResidueGraph
from cryomend.topology.tables import tables
from cryomend.topology.topology import ACCEPTOR, DONOR, METAL, Topology

# An atom 0.02 Å out of its plane, the library's usual σ, turns a dihedral by 2 to 3°.
PLANE_SIGMA, CHIRAL_SIGMA = math.radians(2.5), math.radians(3.0)
# Floors in Å and degrees, by judgement: some dictionaries give a σ of 0, or one too tight to minimise.
_LEAST_BOND_SIGMA, _LEAST_ANGLE_SIGMA, _LEAST_TORSION_SIGMA, _LEAST_STAGGER_SIGMA = 0.01, 1.5, 3.0, 15.0
_N_TO_CA = 1.453  # Å, in a peptide
# The library describes free amino acids; these are N-CA-C in a chain (Engh and Huber 2001).
_CHAIN_TAU, _TAU_SIGMA = defaultdict(lambda: 111.0, GLY=113.1, PRO=112.1), 2.5
# The library lets these branches swap names, which would put χ 120° out.
_BRANCHES = {"VAL": ("CB", "CA", "CG1", "CG2"), "LEU": ("CG", "CB", "CD1", "CD2")}
_NUCLEIC_BACKBONE = {"P", "O5'", "C5'", "O3'"}

Torsion = tuple[tuple[int, ...], float, float, int]


@lru_cache(maxsize=4096)
def residue_template(
    library: MonomerLibrary,
    name: str,
    atom_names: tuple[str, ...],
    modifications: tuple[str, ...],
    linked: tuple[str, ...],
    pucker: str,
) -> Topology | None:
    """None where no dictionary describes these atoms. `linked` names the atoms that are bonded to other residues."""
    monomer = library.monomer(name)
    if monomer is None or len(set(atom_names)) < len(atom_names):
        return None
    terms = monomer.terms
    for modification in modifications:
        # An atom that a link should have replaced, but that the model still has, stays bonded.
        changes = library.modifications.get(modification, ())
        if not any(c.kind == "atom" and c.action == "delete" and c.atoms[0] in atom_names for c in changes):
            terms = modified(terms, changes)
    if name in NAMES:
        terms = _as_amino_acid_in_chain(name, terms)
    elif monomer.group == "dna/rna":
        terms = tuple(term for term in terms if term.kind != "torsion" or _suits_nucleotide(term, pucker))
    molecule = ResidueGraph(terms, atom_names)
    if name not in _BRANCHES:
        molecule.forget_hands_of_twins()
    if not all(molecule.elements) or (len(atom_names) > 1 and not molecule.lengths):
        return None
    bound = {atom_names.index(atom) for atom in linked}
    # Terminal amines rotate, a peptide's hydrogen belongs to its link, and histidine is taken as the ε tautomer.
    unplaced = {"N"} if "peptide" in monomer.group else set()
    unplaced |= {"ND1"} if name == "HIS" else set()
    hydrogens = riding_hydrogens(molecule, bound | {i for i, atom in enumerate(atom_names) if atom in unplaced})
    polarity = [_polarity(molecule, atom, atom in bound) for atom in range(len(atom_names))]
    for atom, atom_name in enumerate(atom_names):
        if name == "HIS" and atom_name in ("ND1", "NE2"):
            polarity[atom] = DONOR | ACCEPTOR
    return tables(
        **_restraints(molecule),
        hydrogens=[atoms for atoms, _, _ in hydrogens],
        hydrogen_offsets=[offsets for _, offsets, _ in hydrogens],
        hydrogen_radius=[radius for _, _, radius in hydrogens],
        radius=[_radius(molecule, atom) for atom in range(len(atom_names))],
        polarity=polarity,
    )


@lru_cache(maxsize=1024)
def link_template(library: MonomerLibrary, name: str, torsions: tuple[str, ...] | None) -> tuple[list[str], Topology]:
    """The link's atoms, as "1:C", and its topology, with only the named torsions if any are named."""
    terms = [t for t in library.links[name].terms if t.kind != "torsion" or torsions is None or t.label in torsions]
    terms = [term._replace(period=2) if term.label == "omega" else term for term in terms]  # cis stays cis
    names = sorted({atom for term in terms for atom in term.atoms if not atom[2:].startswith("H")})
    molecule = ResidueGraph(terms, names)
    found = _restraints(molecule)
    if name == "TRANS":
        nitrogen, alpha, carbonyl = map(names.index, ("2:N", "2:CA", "1:C"))
        offsets = amide_offsets(
            _N_TO_CA, molecule.length(nitrogen, carbonyl), molecule.angle(alpha, nitrogen, carbonyl)
        )
        found |= {"hydrogens": [nitrogen, alpha, carbonyl], "hydrogen_offsets": offsets}
        found |= {"hydrogen_radius": [POLAR_RADIUS]}
    return names, tables(**found)


def _as_amino_acid_in_chain(name: str, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    changes = [Term("angle", ("N", "CA", "C"), _CHAIN_TAU[name], _TAU_SIGMA, action="change")]
    if name in _BRANCHES:
        changes.append(Term("chirality", _BRANCHES[name], -1.0, action="add"))
    if name == "ARG":
        changes.append(Term("torsion", ("CD", "NE", "CZ", "NH1"), 0.0, 5.0, 2, action="add"))
    heavy = {*ATOM_NAMES[NAMES.index(name)], "OXT"}
    # χ has terms of its own.
    kept = tuple(t for t in terms if t.kind != "torsion" and (t.kind != "plane" or t.atoms[0] in heavy))
    return modified(kept, tuple(changes))


def _suits_nucleotide(torsion: Term, pucker: str) -> bool:
    """A ribose keeps one pucker. Its other torsions, and the backbone's, are left to `nucleic`."""
    if torsion.label.startswith(("C2e", "C3e")):
        return torsion.label.startswith(f"{pucker}-nyu")
    return torsion.period != 3 or _NUCLEIC_BACKBONE.isdisjoint(torsion.atoms[1:3])


def _restraints(molecule: ResidueGraph) -> dict[str, Sequence | np.ndarray]:
    bonds, angles = molecule.terms["bond"], molecule.terms["angle"]
    torsions = [*_chiral_centres(molecule), *_flat_centres(molecule), *_bond_torsions(molecule)]
    return {
        "bonds": [atoms for atoms, _ in bonds],
        "bond_targets": [(term.value, max(term.sigma, _LEAST_BOND_SIGMA)) for _, term in bonds],
        "angles": [atoms for atoms, _ in angles],
        "angle_targets": np.radians([(term.value, max(term.sigma, _LEAST_ANGLE_SIGMA)) for _, term in angles]),
        "torsions": [torsion[0] for torsion in torsions],
        "torsion_targets": [torsion[1:] for torsion in torsions],
    }


def _planes(molecule: ResidueGraph) -> list[set[int]]:
    planes = defaultdict(set)
    for (atom,), term in molecule.terms["plane"]:
        planes[term.label].add(atom)
    return list(planes.values())


def _chiral_centres(molecule: ResidueGraph) -> list[Torsion]:
    found: list[Torsion] = []
    for (centre, first, second, third), term in molecule.terms["chirality"]:
        if term.value and _is_defined(molecule, (first, second, centre, third)):
            angle = molecule.improper(centre, first, second, third, term.value)
            found.append(((first, second, centre, third), angle, CHIRAL_SIGMA, 1))
    return found


def _flat_centres(molecule: ResidueGraph) -> list[Torsion]:
    planes = _planes(molecule)
    found: list[Torsion] = []
    for centre, bonded in list(molecule.neighbours.items()):
        if len(bonded) == 3 and any(plane >= {centre, *bonded} for plane in planes):
            on_metal = any(is_metal(molecule.elements[atom]) for atom in bonded)  # a haem's iron leaves the plane
            atoms = (bonded[0], bonded[1], centre, bonded[2])
            if _is_defined(molecule, atoms):
                found.append((atoms, math.pi, PLANE_SIGMA * (3 if on_metal else 1), 1))
    return found


def _bond_torsions(molecule: ResidueGraph) -> list[Torsion]:
    """At most one about each bond: a plane's, else the dictionary's first."""
    by_bond: dict[frozenset[int], Torsion] = {}
    for plane in _planes(molecule):
        plane = {atom for atom in plane if not is_metal(molecule.elements[atom])}
        for b in sorted(plane):
            for c in plane.intersection(molecule.neighbours[b]):
                before = [a for a in molecule.neighbours[b] if a != c and a in plane]
                after = [d for d in molecule.neighbours[c] if d != b and d in plane and d not in before[:1]]
                if before and after and _is_defined(molecule, atoms := (before[0], b, c, after[0])):
                    by_bond.setdefault(frozenset((b, c)), (atoms, 0.0, PLANE_SIGMA, 2))
    for quartet, term in molecule.terms["torsion"]:
        period, sigma = max(term.period, 1), max(term.sigma, _LEAST_TORSION_SIGMA)
        if term.sigma == 0 and abs(math.sin(math.radians(term.value))) > 0.2:
            continue  # older dictionaries give fixed torsions a σ of 0, and only the flat ones can be trusted
        if term.sigma == 0:
            period, sigma = 2, 5.0
        if period <= 3 and _is_defined(molecule, quartet):
            sigma = max(sigma, _LEAST_STAGGER_SIGMA) if period == 3 else sigma
            target = (quartet, math.radians(term.value), math.radians(sigma), period)
            by_bond.setdefault(frozenset(quartet[1:3]), target)
    return list(by_bond.values())


def _is_defined(molecule: ResidueGraph, atoms: tuple[int, ...]) -> bool:
    """A dihedral is not, about a straight angle or a metal."""
    bent = all(molecule.angle(*atoms[start : start + 3]) < STRAIGHT for start in (0, 1))
    return bent and len(set(atoms)) == 4 and not any(is_metal(molecule.elements[atom]) for atom in atoms[1:3])


def _radius(molecule: ResidueGraph, atom: int) -> float:
    if molecule.elements[atom] == "C" and not molecule.hydrogen_count[atom]:
        for other in molecule.neighbours[atom]:
            if molecule.elements[other] == "O" and molecule.length(atom, other) < LONGEST_CARBONYL:
                return CARBONYL_RADIUS
    three_bonds = len(molecule.neighbours[atom]) + molecule.hydrogen_count[atom] == 3
    if molecule.elements[atom] == "C" and three_bonds and molecule.in_small_ring(atom):
        return AROMATIC_RADIUS
    return contact_radius(molecule.elements[atom])


def _polarity(molecule: ResidueGraph, atom: int, linked: bool) -> int:
    element, hydrogens = molecule.elements[atom], molecule.hydrogen_count[atom]
    if is_metal(element):
        return METAL
    if element in ("O", "S", "SE"):
        return ACCEPTOR | (DONOR if hydrogens else 0)
    if element == "N":
        return DONOR if hydrogens else ACCEPTOR if len(molecule.neighbours[atom]) + linked < 3 else 0
    return ACCEPTOR if element in ("F", "CL", "BR", "I") else 0
