"""Whole refinements of what is more than one protein chain: symmetric assemblies, RNA, ligands and metals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import cryomend
from assemblies import CENTRE, assembly_map, bent, closest_contact, packed_unit
from chemistry import component, deviations, lengths, magnesium_site, prepared, rms
from cryomend.maps.simulate import simulate_map
from cryomend.model.geometry import dihedrals
from cryomend.model.model import Header, concatenate
from cryomend.model.poses import moved
from cryomend.topology.topology import METAL


def errors(model, truth):
    return np.linalg.norm(model.xyz - truth.xyz, axis=1)


def around(model, name, reach):
    """The residues called `name`, and those within `reach` of them."""
    centre = model.xyz[np.isin(model.residue_name, name)[model.residue_of_atom]]
    near = KDTree(centre).query(model.xyz)[0] < reach
    return model.keep_residues(np.bincount(model.residue_of_atom[near], minlength=model.residue_count) > 0)


def assert_good_geometry(start, refined):
    """Of all but the protein, against the restraints that the start gives."""
    _, topology, _ = prepared(start)
    model = prepared(refined)[0]
    other = (model.atoms_named("CA") < 0)[model.residue_of_atom]
    off = {
        kind: values[other[getattr(topology, kind)].any(1)] for kind, values in deviations(model.xyz, topology).items()
    }
    on_metal = (topology.polarity[topology.bonds] == METAL).any(1)[other[topology.bonds].any(1)]
    stiff = (topology.torsion_targets[:, 1] < 0.055)[other[topology.torsions].any(1)]
    assert rms(off["bonds"][~on_metal]) < 0.015 and off["bonds"][on_metal].max(initial=0) < 0.15
    assert rms(off["angles"]) < 2.5
    assert rms(off["torsions"][stiff]) < 3 and off["torsions"][stiff].max() < 15
    return model, topology


@pytest.mark.parametrize("name", ["C24", "I", "helical:-47.3,4.9"])
def test_an_assembly_refines_from_one_perturbed_unit(protein, name):
    unit, operators = packed_unit(protein, name)
    density = assembly_map(unit, operators, 4.0, height=70 if name.startswith("helical") else None)
    mates = moved(unit.xyz, operators[1:]).reshape(-1, 3)
    gaps, nearest = KDTree(unit.xyz).query(mates, distance_upper_bound=8)
    touching, toward = unit.xyz[nearest[gaps.argmin()]], mates[gaps.argmin()] - unit.xyz[nearest[gaps.argmin()]]
    bulge = np.exp(-((unit.xyz - touching) ** 2).sum(1, keepdims=True) / 60)
    start = replace(unit, xyz=unit.xyz + (1 - bulge) * (bent(unit, 2.0).xyz - unit.xyz) + 0.8 * bulge * toward)
    assert closest_contact(start, operators) < 2.5
    result = cryomend.refine(start, density, 4.0, symmetry=name, effort="quick")
    assert rms(errors(result.unit, unit)[unit.atom_name == "CA"]) < 0.6
    assert closest_contact(result.unit, operators) > 2.6
    copies = result.model.xyz.reshape(-1, unit.atom_count, 3)
    np.testing.assert_allclose(copies, moved(result.unit.xyz, operators[: len(copies)]), atol=1e-6)
    assert len(set(result.model.chain)) == len(copies) >= min(len(operators), 13)


def test_a_side_chain_on_an_axis_is_pushed_off_it_by_its_own_copy(protein):
    unit, operators = packed_unit(protein, "C2")
    density = assembly_map(unit, operators, 4.0)
    side_chain = ~np.isin(unit.atom_name, ["N", "CA", "C", "O", "CB"])
    nearest = np.where(side_chain, np.linalg.norm((unit.xyz - CENTRE)[:, :2], axis=1), np.inf).argmin()
    pushed = side_chain & (unit.residue_of_atom == unit.residue_of_atom[nearest])
    start = replace(unit, xyz=unit.xyz + np.outer(pushed, (CENTRE - unit.xyz[nearest]) * (1, 1, 0)))
    assert closest_contact(start, operators) < 1e-6
    result = cryomend.refine(start, density, 4.0, symmetry="C2", effort="quick")
    assert closest_contact(result.unit, operators) > 2.7


def test_ligands_and_a_hydrated_ion_regain_their_geometry(protein):
    corner = protein.xyz[protein.xyz[:, 0].argmax()]
    truth = concatenate([protein, component("FMN", corner + (10, 0, 0)), *magnesium_site(corner + (2, 12, 8))])
    start = replace(truth, xyz=truth.xyz + np.random.default_rng(0).normal(0, 0.12, truth.xyz.shape) + 0.5)
    refined = cryomend.refine(start, simulate_map(truth, 3.5, noise=0.5), 3.5, effort="quick").model
    assert_good_geometry(truth, refined)
    np.testing.assert_allclose(np.linalg.norm(refined.xyz[-6:] - refined.xyz[-7], axis=1), 2.08, atol=0.1)
    assert rms(errors(refined, truth)[protein.atom_count :]) < 0.6


@pytest.mark.parametrize("suffix", ["pdb", "cif"])
def test_glycans_and_covalent_ligands_stay_linked(public_files, tmp_path, suffix):
    whole = cryomend.read_model(public_files / "formats/models/3pqr.pdb")
    truth = replace(around(whole, ["NAG", "MAN", "BMA", "RET"], 2.0), header=Header())
    cryomend.refine(
        bent(truth, 0.7), simulate_map(truth, 3.5, noise=0.5), 3.5, effort="quick", out=tmp_path / f"a.{suffix}"
    )
    refined = cryomend.read_model(tmp_path / f"a.{suffix}")
    assert_good_geometry(truth, refined)
    assert len(refined.header.links) == len(prepared(truth)[0].header.links) >= 5


def assert_good_rna(start, refined, hydrogen_bonds):
    model, topology = assert_good_geometry(start, refined)
    paired = topology.distance_targets[:, 1] == 0.1
    assert paired.sum() > hydrogen_bonds and np.abs(lengths(model.xyz, topology.distances[paired]) - 2.9).max() < 0.4
    ribose = np.column_stack([model.atoms_named(name) for name in ("C1'", "C2'", "C3'", "C4'")])
    before = prepared(start)[0]
    was, now = (np.degrees(dihedrals(*each.xyz[ribose[ribose[:, 0] >= 0].T])) for each in (before, model))
    assert (now * np.sign(was)).min() > 25 and rms(errors(model, before)) < 0.8


def test_a_bent_rna_comes_back_with_its_pairs_and_puckers(hairpin):
    start = bent(hairpin, 1.0)
    refined = cryomend.refine(start, simulate_map(hairpin, 3.5, noise=0.5), 3.5, effort="quick").model
    assert_good_rna(hairpin, refined, 12)
    assert rms(errors(refined, hairpin)) < 0.5


def test_rna_and_zinc_keep_their_geometry_in_an_experimental_map(public_files):
    folder = public_files / "bench/data/polymerase"
    whole = cryomend.read_model(folder / "start_right.pdb")
    chosen = np.isin(whole.residue_name, list("ACGU")) & np.isin(whole.chain, ["P", "T"])
    chosen |= (whole.chain == "A") & (whole.number >= 290) & (whole.number <= 315) | (whole.residue_name == "ZN")
    refined = cryomend.refine(whole, folder / "map.mrc", 2.9, effort="quick", select=chosen).model
    start, refined = whole.keep_residues(chosen), refined.keep_residues(chosen)
    assert_good_rna(start, refined, 20)


def test_a_haem_keeps_its_geometry_in_an_experimental_map(public_files):
    folder = public_files / "bench/data/hemoglobin"
    whole = cryomend.read_model(folder / "start_right.pdb")
    start = whole.keep_residues(whole.chain == "A")
    refined = cryomend.refine(start, folder / "map.mrc", 3.2, effort="quick", select=start.number > 80).model
    model, _ = assert_good_geometry(start, refined)
    haem = model.keep_residues(model.residue_name == "HEM")
    ring = haem.xyz[np.isin(haem.atom_name, [f"C{place}{pyrrole}" for place in "1234H" for pyrrole in "ABCD"])]
    assert len(ring) == 20 and np.linalg.svd(ring - ring.mean(0))[1][2] / 20**0.5 < 0.15
