"""The bundled restraints against the PDB's component dictionary, as biotite ships it."""

import zipfile
from collections import defaultdict
from types import SimpleNamespace

import gemmi
import numpy as np
import pytest
from biotite.structure import BondType, info

from cryomend.library.monomers import monomer_library
from cryomend.library.tables import resource_path
from cryomend.model.geometry import bond_angles

pytestmark = pytest.mark.filterwarnings("ignore:The coordinates are missing")
with zipfile.ZipFile(resource_path("monomers.zip")) as archive:
    NAMES = sorted({name[9:-5] for name in archive.namelist() if name.startswith("monomers/")} - {"UNX"})
# Where the PDB's coordinates are at fault, or show another charge: the length to expect instead.
CORRECTED = {
    ("ARG", "CZ", "NE"): 1.33,
    ("CSO", "OD", "SG"): 1.66,
    ("AGS", "PG", "S1G"): 1.96,
    ("GSP", "PG", "S1G"): 1.96,
    **{(name, oxygen, "PG"): 1.52 for name in ("AGS", "GSP") for oxygen in ("O2G", "O3G")},
    ("5BU", "C4", "C5"): 1.43,
    ("TYS", "OH", "S"): 1.62,
    ("LDA", "N1", "O1"): 1.39,
    ("OXY", "O1", "O2"): 1.21,
    ("SCN", "C", "S"): 1.63,
}
# Its coordinates are those of the haem bound to a protein, and contradict its own bond orders.
BOUND = "HEC"


@pytest.fixture(scope="module")
def components():
    """Each monomer's terms between heavy atoms, with the PDB's coordinates, elements and bond orders."""
    found = []
    for name in NAMES:
        atoms = info.residue(name)
        atoms = atoms[atoms.element != "H"]
        names, orders, terms = atoms.atom_name.tolist(), defaultdict(dict), defaultdict(list)
        for first, second, order in atoms.bonds.as_array().tolist():
            orders[names[first]][names[second]] = orders[names[second]][names[first]] = order
        for term in monomer_library().monomer(name).terms:
            if set(term.atoms) <= set(names):
                terms[term.kind].append(term)
        xyz, element = (dict(zip(names, column, strict=True)) for column in (atoms.coord, atoms.element.tolist()))
        found.append(SimpleNamespace(name=name, xyz=xyz, element=element, orders=orders, terms=terms))
    return found


def is_metal(component, *atoms):
    return any(gemmi.Element(component.element[atom]).is_metal for atom in atoms)


def lengths_like(component, centre, end):
    """The PDB's lengths of a bond and of its equals. It draws acids neutral, and in water their oxygens are alike."""
    free = [
        atom for atom in component.orders[centre] if len(component.orders[atom]) == 1 or is_metal(component, centre)
    ]
    ends = [atom for atom in free if component.element[atom] == component.element[end]] if end in free else [end]
    return [float(np.linalg.norm(component.xyz[centre] - component.xyz[atom])) for atom in ends]


def test_the_same_atoms_are_bonded(components):
    assert len(components) > 300
    for each in components:
        theirs = {frozenset((atom, other)) for atom, others in each.orders.items() for other in others}
        assert {frozenset(term.atoms) for term in each.terms["bond"]} == theirs, each.name


def test_every_bond_has_the_pdb_s_length(components):
    wrong = []
    for each in components:
        for bond in each.terms["bond"]:
            lengths = lengths_like(each, *bond.atoms) + lengths_like(each, *bond.atoms[::-1])
            if (key := (each.name, *sorted(bond.atoms))) in CORRECTED:
                lengths = [CORRECTED[key]]
            # The PDB's coordinates are roughest round a metal, and fix a haem's double bonds in place.
            margin = 0.2 if is_metal(each, *bond.atoms) or each.name == BOUND else 0.12 if each.name == "HEM" else 0.085
            if not min(lengths) - margin < bond.value < max(lengths) + margin:
                wrong.append((*key, bond.value, round(lengths[0], 2)))
    assert wrong == []


def test_a_carbon_s_angles_and_plane_go_with_its_bond_orders(components):
    wrong = []
    for each in components:
        planes = defaultdict(set)
        for term in each.terms["plane"]:
            planes[term.label].update(term.atoms)
        for carbon, orders in each.orders.items():
            if each.element[carbon] != "C" or each.name == BOUND:
                continue
            angles = [term for term in each.terms["angle"] if term.atoms[1] == carbon]
            theirs = [np.degrees(bond_angles(*(each.xyz[atom] for atom in term.atoms))) for term in angles]
            right = len(angles) == len(orders) * (len(orders) - 1) // 2
            right &= np.allclose([term.value for term in angles], theirs, atol=12)
            if len(orders) == 3:
                trigonal = set(orders.values()) != {BondType.SINGLE}
                right &= trigonal == (sum(term.value for term in angles) > 355)
                right &= trigonal == any(plane >= {carbon, *orders} for plane in planes.values())
            if not right:
                wrong.append((each.name, carbon))
    assert wrong == []


@pytest.mark.parametrize(
    ("name", "ester"), [("POV", ("C22", "C21", "O21", "C2")), ("CDL", ("C11", "CA5", "OA6", "CA4"))]
)
def test_a_lipid_s_ester_is_short_and_flat(name, ester):
    terms = monomer_library().monomer(name).terms
    bond, torsion = (
        next(term for term in terms if term.kind == kind and set(term.atoms[place]) == set(ester[1:3]))
        for kind, place in (("bond", slice(2)), ("torsion", slice(1, 3)))
    )
    assert (bond.value, torsion.value % 180) == (pytest.approx(1.34, abs=0.02), 0)
