from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from biotite.structure import connect_via_residue_names
from biotite.structure.io.pdb import PDBFile
from scipy.spatial import KDTree

from chemistry import between_residues, component, deviations, magnesium_site, prepared, residue, rms
from cryomend.library.amino_acids import NAMES
from cryomend.model.chains import joined_to_next
from cryomend.model.formats.io import read_model
from cryomend.model.model import AtomAddress, Header, Link, concatenate
from cryomend.topology.build import build_topology
from cryomend.topology.topology import ACCEPTOR, DONOR, METAL
from cryomend.topology.working import WorkingModel

DATA = Path(__file__).parents[1] / "data"


def public(public_files, name, declared=True):
    model = read_model(public_files / name)
    return prepared(model if declared else replace(model, header=Header()))


def test_a_protein_has_the_bonds_that_biotite_finds_and_fits_them(protein):
    model, topology, notes = prepared(protein)
    expected = connect_via_residue_names(PDBFile.read(DATA / "small.pdb").get_structure(1)).as_array()[:, :2]
    assert sorted(np.sort(topology.bonds).tolist()) == sorted(np.sort(expected).tolist())
    neighbours = np.bincount(topology.bonds.ravel())
    assert len(topology.angles) == (neighbours * (neighbours - 1) // 2).sum()
    found = deviations(model.xyz, topology)
    assert rms(found["bonds"]) < 0.02 and rms(found["angles"]) < 2.5 and rms(found["torsions"]) < 4
    assert not notes
    assert all(table.flags.c_contiguous and table.dtype in (np.int32, np.float64) for table in topology)


def test_hydrogens_land_where_reduce_puts_them(protein):
    model, topology, _ = prepared(protein)
    reduced = read_model(DATA / "small_with_hydrogens.pdb")
    parent, a, b = model.xyz[topology.hydrogens.T]
    u, v, w = topology.hydrogen_offsets.T[..., None]
    placed = parent + u * (a - parent) + v * (b - parent) + w * np.cross(a - parent, b - parent)
    theirs = np.flatnonzero(reduced.element == "H")
    # Reduce turns hydroxyls, thiols and amines, and chooses each histidine's tautomer.
    parents = reduced.atom_name[reduced.element != "H"][KDTree(protein.xyz).query(reduced.xyz[theirs])[1]]
    fixed = ~np.isin(parents, ["OG", "OG1", "OH", "SG", "NZ", "ND1", "NE2"]) & (reduced.residue_of_atom[theirs] > 0)
    errors = KDTree(placed).query(reduced.xyz[theirs[fixed]])[0]
    assert len(errors) > 340 and np.median(errors) < 0.03 and errors.max() < 0.15
    assert not np.isin(model.element[topology.hydrogens[:, 0]], ["O", "S"]).any()
    assert (np.diff(topology.hydrogens[:, 0]) >= 0).all()


@pytest.mark.parametrize(
    ("name", "atom", "radius", "polarity"),
    [
        ("ASN", "CG", 1.65, 0),
        ("TYR", "CZ", 1.75, 0),
        ("ARG", "CZ", 1.70, 0),
        ("TYR", "OH", 1.40, DONOR | ACCEPTOR),
        ("HIS", "ND1", 1.55, DONOR | ACCEPTOR),
        ("VAL", "N", 1.55, DONOR),
        ("PRO", "N", 1.55, 0),
        ("MET", "SD", 1.80, ACCEPTOR),
    ],
)
def test_radii_are_probe_s(protein, name, atom, radius, polarity):
    model, topology, _ = prepared(protein)
    index = model.atoms_named(atom)[model.residue_name == name][0]
    assert (topology.radius[index], topology.polarity[index]) == (radius, polarity)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"GLY"}))
def test_a_mirrored_amino_acid_breaks_a_restraint(name):
    model, topology, _ = prepared(component(name))
    assert deviations(model.xyz, topology)["torsions"].max() < 8
    assert deviations(-model.xyz, topology)["torsions"].max() > 100


def test_no_bond_crosses_a_gap_unless_told(protein):
    model, topology, _ = prepared(replace(protein.keep_residues(protein.number != 30), number=np.arange(51)))
    assert len(between_residues(model, topology.bonds)) == 49
    assert len(between_residues(model, build_topology(model, (), np.arange(51) < 50)[0].bonds)) == 50


def test_a_modified_residue_is_bonded_and_has_its_peptides_held_flat(protein):
    selenium = (protein.atom_name == "SD") & (protein.element == "S")
    changed = replace(
        protein,
        residue_name=np.where(protein.residue_name == "MET", "MSE", protein.residue_name),
        atom_name=np.where(selenium, "SE", protein.atom_name),
        element=np.where(selenium, "SE", protein.element),
    )
    model, topology, notes = prepared(changed)
    assert not notes and joined_to_next(model).sum() == 51 and len(topology.bonds) == len(prepared(protein)[1].bonds)
    assert model.atom_name[topology.torsions].tolist().count(["CA", "C", "N", "CA"]) == 2


def test_ligands_with_no_dictionary_keep_their_shape_with_one_note():
    known = component("ATP")
    misnamed = component("GLC", (0, 40, 0), called="BGC", number=3)
    misnamed = replace(misnamed, atom_name=misnamed.atom_name[::-1])
    ligands = [replace(known, residue_name=np.array(["A1ABC"])), component("ATP", (30, 0, 0), "A1ABC", number=2)]
    model, topology, notes = prepared(concatenate([*ligands, misnamed]))
    assert len(notes) == 1 and "A1ABC, BGC" in notes[0]
    assert len(topology.bonds) == 2 * len(prepared(known)[1].bonds) + 12
    assert max(values.max() for values in deviations(model.xyz, topology).values()) < 1e-4
    assert deviations(-model.xyz, topology)["torsions"].max() > 100


def test_magnesium_keeps_its_six_waters_in_an_octahedron():
    site = concatenate([*magnesium_site(np.zeros(3), 2.4), residue("HOH", ["O"], ["O"], [(3, 3, 0)], 300)])
    model, topology, notes = prepared(site)
    assert model.atom_count == 7 and not notes and topology.polarity[0] == METAL
    np.testing.assert_allclose(topology.bond_targets[:, 0], [2.08] * 6)
    np.testing.assert_allclose(np.sort(topology.distance_targets[:, 0]), [2.08 * 2**0.5] * 12 + [4.16] * 3)


def test_a_covalent_ligand_is_found_but_a_clash_is_no_link(protein):
    sulfur, beta = (protein.xyz[protein.atoms_named(name)[7]] for name in ("SG", "CB"))
    cysteine = protein.take_residues(np.array([7]))
    outward = (sulfur - beta) / np.linalg.norm(sulfur - beta)
    for first, links in ((1.8, [(("CYS", "SG"), ("LIG", "C1"))]), (0.6, [])):
        ligand = residue("LIG", ["C1", "C2"], ["C", "C"], sulfur + np.outer([first, first + 1.5], outward))
        model, topology, _ = prepared(concatenate([cysteine, ligand]))
        assert between_residues(model, topology.bonds) == links


def test_an_ester_with_no_dictionary_is_flat_whatever_shape_it_came_in(protein):
    serine = protein.take_residues(np.array([4]))
    acetyl = component("ACE", serine.xyz[-1] + (0, 0, 3))
    link = Link(AtomAddress("A", 6, "", "OG"), AtomAddress("A", 101, "", "C"), "covalent")
    model, topology, _ = prepared(replace(concatenate([serine, acetyl]), header=Header(links=(link,))))
    at_carbonyl = topology.angles[:, 1] == model.atoms_named("C")[1]
    assert np.degrees(topology.angle_targets[at_carbonyl, 0]).sum() == pytest.approx(360, abs=6)
    assert ["O", "CH3", "C", "OG"] in model.atom_name[topology.torsions].tolist()


def test_the_atom_that_an_isopeptide_replaces_is_not_built(protein):
    asparagine, lysine = 12, 10
    lost = protein.atoms_named("ND2")[asparagine]
    xyz = protein.xyz.copy()
    xyz[protein.atoms_named("NZ")[lysine]] = xyz[lost]
    link = Link(AtomAddress("A", 12, "", "NZ"), AtomAddress("A", 14, "", "CG"), "covalent")
    linked = replace(protein, xyz=xyz, header=Header(links=(link,))).keep_atoms(np.arange(408) != lost)
    model, topology, notes = prepared(linked)
    assert len(topology.bonds) == len(prepared(protein)[1].bonds) and model.atom_count == 407 and not notes
    assert WorkingModel.of(linked).restore(model.xyz).residue_name.tolist() == protein.residue_name.tolist()


def test_a_link_to_a_crystal_mate_or_a_missing_atom_is_ignored(protein):
    ends = [AtomAddress("A", 9, "", "SG"), AtomAddress("A", 33, "", "ND2"), AtomAddress("B", 9, "", "SG")]
    header = Header(links=tuple(Link(ends[0], end, "covalent") for end in ends))
    assert len(prepared(replace(protein, header=header))[1].bonds) == len(prepared(protein)[1].bonds)


@pytest.mark.parametrize("name", ["1A8O.cif", "3pqr.pdb", "2d0f.pdb", "1GBT.cif"])
def test_links_that_files_declare_are_also_found_without_them(public_files, name):
    found = []
    for declared in (True, False):
        model, topology, _ = public(public_files, f"formats/models/{name}", declared)
        covalent = topology.bonds[(topology.polarity[topology.bonds] != METAL).all(1)]
        found.append(Counter(between_residues(model, covalent)))
        off = deviations(model.xyz, topology)
        assert rms(off["bonds"]) < 0.03 and off["torsions"][topology.torsion_targets[:, 2] == 1].max() < 45
    assert found[0] == found[1]
    assert any({first[1], second[1]} != {"C", "N"} for first, second in found[0])


def assert_paired_and_stacked(model, topology, least_paired):
    held = Counter(between_residues(model, topology.distances[topology.distance_targets[:, 1] == 0.1]))
    pairs = held[("A", "N1"), ("U", "N3")] + held[("C", "N3"), ("G", "N1")]
    nucleotides = np.isin(model.residue_name, list("ACGU")).sum()
    assert least_paired * nucleotides < 2 * pairs <= nucleotides
    assert (topology.distance_targets[:, 1] == 0.3).sum() > 3 * 0.7 * nucleotides
    assert rms(deviations(model.xyz, topology)["distances"]) < 0.25


def test_a_hairpin_is_linked_paired_and_stacked(hairpin):
    model, topology, notes = prepared(hairpin)
    assert len(between_residues(model, topology.bonds)) == 16 and not notes
    assert_paired_and_stacked(model, topology, 0.55)
    paired = model.number[model.residue_of_atom[topology.distances[topology.distance_targets[:, 1] == 0.1]]]
    assert set(map(frozenset, paired.tolist())) == {frozenset((45 + n, 61 - n)) for n in range(5)}


def test_a_duplex_gets_its_pairs_and_stacks_and_zinc_its_four_ligands(public_files):
    model, topology, notes = public(public_files, "bench/data/polymerase/reference.pdb")
    assert_paired_and_stacked(model, topology, 0.8)
    assert np.isin(topology.bonds, np.flatnonzero(model.element == "ZN")).sum() == 8 and not notes
