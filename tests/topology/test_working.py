from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from chemistry import component, deviations, prepared, residue, rms
from cryomend.errors import InputError
from cryomend.library.amino_acids import restypes_of
from cryomend.library.side_chains import build_side_chains
from cryomend.model.chains import joined_to_next
from cryomend.model.formats.io import read_model
from cryomend.model.model import ATOM_FIELDS, concatenate
from cryomend.topology.working import WorkingModel

LYSINE, VALINE = 10, 3


def reordered(model, order, **changes):
    return replace(model, **{name: getattr(model, name)[order] for name in ATOM_FIELDS}, **changes)


def with_side_chain(model, index, chi):
    """The positions of `model` with one residue's χ set."""
    start, end = model.residue_start[index : index + 2]
    xyz = model.xyz.copy()
    built = build_side_chains(restypes_of(model.residue_name[[index]]), xyz[None, start : start + 4], np.array([chi]))
    xyz[start + 5 : end] = built[0, 5 : end - start]
    return xyz


def with_second_conformer(protein, occupancy):
    start, end = protein.residue_start[LYSINE : LYSINE + 2]
    order = np.r_[:end, start + 5 : end, end : protein.atom_count]
    model = reordered(protein, order, residue_start=protein.residue_start + 4 * (np.arange(53) > LYSINE))
    xyz, altloc, occupancies = model.xyz.copy(), model.altloc.copy(), model.occupancy.copy()
    xyz[end : end + 4] = with_side_chain(protein, LYSINE, [1.1, 3.1, 3.1, 3.1])[start + 5 : end]
    altloc[start + 5 : end + 4] = list("AAAABBBB")
    occupancies[start + 5 : end + 4] = np.repeat([1 - occupancy, occupancy], 4)
    return replace(model, xyz=xyz, altloc=altloc, occupancy=occupancies)


@pytest.fixture(scope="module")
def hydrogenated():
    return read_model(Path(__file__).parents[1] / "data" / "small_with_hydrogens.pdb")


@given(st.integers(0, 1000))
def test_atoms_in_any_order_give_one_working_model_and_come_back_as_they_were(protein, hydrogenated, seed):
    order = np.lexsort((np.random.default_rng(seed).random(hydrogenated.atom_count), hydrogenated.residue_of_atom))
    shuffled = reordered(hydrogenated, order)
    working = WorkingModel.of(shuffled)
    np.testing.assert_array_equal(working.model.xyz, protein.xyz)
    for name in ATOM_FIELDS:
        np.testing.assert_array_equal(getattr(working.restore(protein.xyz), name), getattr(shuffled, name))


def test_hydrogens_ride_on_their_parents(protein, hydrogenated):
    turn = Rotation.from_rotvec([1, 2, 0.5])
    working = WorkingModel.of(hydrogenated)
    np.testing.assert_allclose(
        working.restore(turn.apply(protein.xyz.copy())).xyz, turn.apply(hydrogenated.xyz.copy()), atol=1e-4
    )
    moved = working.restore(with_side_chain(protein, LYSINE, [1.1, -1.1, 3.1, 1.1]))
    hydrogens = moved.element == "H"
    lysine = moved.residue_of_atom == LYSINE
    lengths = KDTree(moved.xyz[lysine & ~hydrogens]).query(moved.xyz[lysine & hydrogens], 2)[0]
    assert lengths[:, 0].max() < 1 and lengths[:, 1].min() > 1.85


@pytest.mark.parametrize(("occupancy", "refined"), [(0.3, "A"), (0.5, "A"), (0.7, "B")])
def test_the_main_conformer_is_refined_and_the_other_keeps_its_place(protein, occupancy, refined):
    model = with_second_conformer(protein, occupancy)
    working = WorkingModel.of(model)
    np.testing.assert_array_equal(working.model.xyz, model.xyz[np.isin(model.altloc, ["", refined])])
    moved = working.restore(with_side_chain(working.model, LYSINE, [3.1, 1.1, 3.1, 3.1]) + 2)
    other = ~np.isin(model.altloc, ["", refined])
    np.testing.assert_allclose(moved.xyz[other], model.xyz[other] + 2, atol=1e-4)
    assert moved.altloc.tolist() == model.altloc.tolist() and moved.occupancy.tolist() == model.occupancy.tolist()


def test_conformers_of_different_types_and_rival_ligands_are_not_refined_together(protein):
    def conformer(model, label, occupancy):
        return replace(model, altloc=np.full(model.atom_count, label), occupancy=np.full(model.atom_count, occupancy))

    lysine = protein.take_residues(np.array([LYSINE]))
    alanine = replace(lysine.keep_atoms(np.arange(9) < 5), residue_name=np.array(["ALA"]))
    parts = [protein.take_residues(np.arange(LYSINE)), conformer(alanine, "A", 0.4), conformer(lysine, "B", 0.6)]
    parts += [protein.take_residues(np.arange(LYSINE + 1, 52)), conformer(component("GOL", (40, 0, 0)), "A", 0.7)]
    model = concatenate([*parts, conformer(component("SO4", (40, 0, 0), number=102), "B", 0.3)])
    working = WorkingModel.of(model)
    assert working.model.residue_name.tolist() == [*protein.residue_name, "GOL"]
    assert joined_to_next(working.model).sum() == 51
    assert working.source_residue.tolist() == [*range(LYSINE), *range(LYSINE + 1, 54)]
    np.testing.assert_allclose(working.restore(working.model.xyz + 3).xyz, model.xyz + 3, atol=1e-4)


def test_a_water_goes_with_its_surroundings_and_makes_way(protein):
    tip = protein.atoms_named("NZ")[LYSINE]
    place = protein.xyz[tip] + 1.9 * (protein.xyz[tip] - protein.xyz[tip - 1])
    working = WorkingModel.of(concatenate([protein, residue("HOH", ["O"], ["O"], [place])]))
    assert working.model.atom_count == protein.atom_count
    swung = with_side_chain(protein, LYSINE, [1.1, -1.1, 3.1, 1.1])
    assert np.linalg.norm(swung[tip] - protein.xyz[tip]) > 3
    np.testing.assert_allclose(working.restore(swung + 1).xyz[-1], place + 1, atol=1e-6)
    swung[tip] = place + 0.3
    room = min(2.5, np.linalg.norm(protein.xyz - place, axis=1).min())
    assert np.linalg.norm(working.restore(swung).xyz[-1] - swung[tip]) > room - 0.05 > 2


@pytest.mark.parametrize(("kept", "error"), [("CA", 0.65), ("N CA C", 0.1), ("N CA C O CB CG", 0.0)])
def test_missing_atoms_are_built_as_l_amino_acids(protein, kept, error):
    partial = protein.keep_atoms(np.isin(protein.atom_name, kept.split()))
    model, topology, _ = prepared(partial)
    assert model.atom_name.tolist() == protein.atom_name.tolist()
    np.testing.assert_array_equal(model.xyz[np.isin(model.atom_name, kept.split())], partial.xyz)
    backbone = np.isin(model.atom_name, ["N", "C", "O", "CB"]) & (model.residue_of_atom < 51)
    assert rms(np.linalg.norm(model.xyz - protein.xyz, axis=1)[backbone]) <= error
    assert deviations(model.xyz, topology)["torsions"][topology.torsion_targets[:, 2] == 1].max() < 30
    working = WorkingModel.of(partial)
    assert working.restore(model.xyz).atom_name.tolist() == protein.atom_name.tolist()


@given(st.integers(0, 1000))
def test_side_chains_that_lack_any_atoms_come_out_whole(protein, seed):
    lost = ~np.isin(protein.atom_name, ["N", "CA", "C"]) & (np.random.default_rng(seed).random(408) < 0.25)
    model, topology, _ = prepared(protein.keep_atoms(~lost))
    assert model.atom_count == 408 and deviations(model.xyz, topology)["bonds"].max() < 0.5


@pytest.mark.parametrize("count", [1, 2, 3])
def test_even_the_shortest_trace_of_unknown_residues_gets_a_backbone(protein, count):
    trace = protein.keep_atoms(protein.atom_name == "CA").take_residues(np.arange(count))
    model, topology, notes = prepared(replace(trace, residue_name=np.full(count, "UNK")))
    assert model.atom_name.tolist() == ["N", "CA", "C", "O"] * count and not notes
    assert deviations(model.xyz, topology)["bonds"].max() < 0.1


def test_old_names_swapped_branches_and_inverted_centres_are_put_right(protein):
    names, xyz = protein.atom_name.copy(), protein.xyz.copy()
    names[protein.atoms_named("CD1")[1]], names[protein.atoms_named("O")[51]] = "CD", "OT1"
    branches = protein.residue_start[VALINE] + np.array([5, 6])
    names[branches] = names[branches[::-1]]
    n, alpha, c, _, beta = protein.residue_start[2] + np.arange(5)
    normal = np.cross(xyz[n] - xyz[alpha], xyz[c] - xyz[alpha])
    xyz[beta] -= 2 * normal * (normal @ (xyz[beta] - xyz[alpha])) / (normal @ normal)
    model = WorkingModel.of(replace(protein, atom_name=names, xyz=xyz)).model
    assert model.atom_name.tolist() == protein.atom_name.tolist()
    np.testing.assert_allclose(model.xyz, protein.xyz, atol=0.15)


@pytest.mark.parametrize("name", ["5MU", "6MZ"])
def test_a_modified_nucleotide_keeps_the_names_that_its_dictionary_has(name):
    nucleotide = component(name)
    assert {"C5M", "O1P"} & set(nucleotide.atom_name.tolist())
    model, _, notes = prepared(nucleotide)
    assert model.atom_name.tolist() == nucleotide.atom_name.tolist() and not notes


@pytest.mark.parametrize("name", ["G", "OMC"])
def test_outdated_names_of_a_nucleotide_are_put_right(name):
    nucleotide = component(name)
    old = np.char.replace(np.char.replace(nucleotide.atom_name, "'", "*"), "OP1", "O1P")
    assert WorkingModel.of(replace(nucleotide, atom_name=old)).model.atom_name.tolist() == nucleotide.atom_name.tolist()


def test_sorbose_is_refined_though_gromacs_gives_its_code_to_water():
    four_site_water = residue("SOL", ["OW", "MW"], ["O", "X"], [(9, 9, 9), (9.15, 9, 9)], 102)
    assert WorkingModel.of(concatenate([component("SOL"), four_site_water])).source_residue.tolist() == [0]


def test_a_residue_with_no_alpha_carbon_is_kept_but_not_refined(protein):
    model = protein.keep_atoms((protein.residue_of_atom < 51) | (protein.atom_name == "N"))
    working = WorkingModel.of(model)
    assert working.model.residue_count == 51
    np.testing.assert_allclose(working.restore(working.model.xyz + 1).xyz, model.xyz + 1)


def test_water_alone_is_refused():
    with pytest.raises(InputError, match="no residue or ligand"):
        WorkingModel.of(residue("HOH", ["O"], ["O"], [(0, 0, 0)]))
