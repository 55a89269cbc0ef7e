from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from assemblies import CENTRE, assembly_map, bent, packed_unit
from chemistry import component, residue
from cryomend.errors import InputError
from cryomend.maps.mrc import read_map
from cryomend.maps.target import Target
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import concatenate, rename_chains
from cryomend.model.poses import moved
from cryomend.symmetry.apply import with_symmetry
from cryomend.symmetry.assembly import assembly_of
from cryomend.symmetry.detection import find_symmetry
from cryomend.symmetry.groups import conventional_axes
from cryomend.topology.working import WorkingModel

TILTED = Rotation.random(rng=1).as_matrix()


def misplacement(unit, operators, truth):
    """How far any copy's atom is from where a true copy has it."""
    found, true = (moved(unit.xyz[::40], each) for each in (operators, truth))
    return np.abs(found[:, None] - true).max((2, 3)).min(1).max()


@pytest.fixture(scope="module")
def ring(protein):
    unit, operators = packed_unit(protein, "C4")
    return unit, operators, assembly_map(unit, operators, 4.0)


@pytest.mark.parametrize("name", ["C3", "D3", "T", "helical:22,14,C3"])
def test_conventional_axes_are_kept_exactly(protein, name):
    unit, truth = packed_unit(protein, name, conventional_axes(name[0].upper())[-1], steps=4)
    found, operators, _ = with_symmetry(bent(unit, 1), Target(assembly_map(unit, truth, 4.0), 4.0), name)
    assert misplacement(unit, operators, truth) < 1e-6 and found.residue_count == 52


@pytest.mark.parametrize("name", ["C2", "D5", "O", "helical:-47.3,4.9"])
def test_axes_are_found_anywhere_from_the_map_or_the_copies(protein, name):
    unit, truth = packed_unit(protein, name, TILTED)
    density = assembly_map(unit, truth, 4.0, offset=(3, -5, 2))
    for model, text in ((bent(unit, 1), name), (assembly_of(unit, truth), "model")):
        found, operators, notes = with_symmetry(model, Target(density, 4.0), text)
        assert name in notes[0] and found.residue_count == 52
        assert misplacement(unit, operators, truth) < 0.2
    assert len(operators) == len(truth)


def test_the_point_group_is_found_with_no_model(protein, density):
    unit, truth = packed_unit(protein, "D2", TILTED)
    found = find_symmetry(Target(assembly_map(unit, truth, 4.0, offset=(3, -5, 2)), 4.0))
    assert found.name == "D2" and misplacement(unit, found.placed.operators(), truth) < 0.2
    assert find_symmetry(Target(density, 3.5)).name == "C1"


def test_a_symmetry_that_the_map_lacks_is_refused_with_the_one_it_has(ring):
    with pytest.raises(InputError, match=r"test.mrc does not have D4 .* correlates .* to 0.9.* It has C4"):
        with_symmetry(ring[0], Target(ring[2], 4.0), "D4")


def test_a_helix_of_the_wrong_hand_is_refused(protein):
    unit, truth = packed_unit(protein, "helical:-47.3,4.9")
    with pytest.raises(InputError, match="It has helical:-47.3,4.9"):
        with_symmetry(unit, Target(assembly_map(unit, truth, 4.0, height=60), 4.0), "helical:47.3,4.9")


def test_a_pseudo_symmetry_is_refused(public_files):
    folder = public_files / "bench/data/hemoglobin"
    with pytest.raises(InputError, match="It has C2"):
        with_symmetry(read_model(folder / "reference.pdb"), Target(read_map(folder / "map.mrc"), 3.2), "D2")


@pytest.mark.parametrize("suffix", ["pdb", "cif"])
def test_one_unit_and_its_operators_come_back_from_a_file(tmp_path, ring, suffix):
    unit, truth, density = ring
    write_model(unit, tmp_path / f"unit.{suffix}", operators=truth)
    assert (
        misplacement(
            unit, with_symmetry(read_model(tmp_path / f"unit.{suffix}"), Target(density, 4), "model")[1], truth
        )
        < 1e-6
    )
    with pytest.raises(InputError, match="Neither the records nor the chains"):
        with_symmetry(unit, Target(density, 4.0), "model")


def test_an_assembly_is_reduced_and_made_again_with_its_names_and_its_axial_ion(ring):
    unit, truth, density = ring
    ligand = component("SO4", unit.xyz[unit.xyz[:, 2].argmax()] + (0, 0, 5))
    copies = rename_chains(assembly_of(concatenate([unit, ligand]), truth), {"B": "zz", "C": "Q", "D": "7"})
    whole = concatenate([copies, residue("K", ["K"], ["K"], [CENTRE + (0, 0, 25)], chain="X")])
    found, operators, _ = with_symmetry(replace(whole, movable=whole.chain == "Q"), Target(density, 4.0), "C4")
    assert set(found.chain) == {"Q", "X"} and found.residue_name[-2:].tolist() == ["SO4", "K"]
    assert found.occupancy[-1] == 0.25
    working = WorkingModel.of(found)
    assert "K" not in working.model.residue_name
    np.testing.assert_array_equal(working.restore(working.model.xyz + 1).xyz[-1], whole.xyz[-1])
    again = assembly_of(found, operators, like=whole)
    assert again.atom_count == whole.atom_count and (again.occupancy == 1).all()
    for chain in set(whole.chain):
        here, there = (model.keep_residues(model.chain == chain).xyz for model in (again, whole))
        np.testing.assert_allclose(here, there, atol=1e-6)


def test_a_chain_that_holds_its_own_copies_is_refused(ring):
    unit, truth, density = ring
    whole = replace(assembly_of(unit, truth), chain=np.full(208, "A"), number=np.arange(208))
    with pytest.raises(InputError, match="Chain A lies on its own symmetry copy"):
        with_symmetry(whole, Target(density, 4.0), "C4")


def test_chain_names_are_unique_letters_and_digits(protein):
    unit, operators = packed_unit(protein, "I")
    whole = assembly_of(replace(unit, chain=np.repeat(["A-1", "B"], 26)), operators)
    assert len(set(whole.chain)) == 120 and all(name.isalnum() for name in whole.chain)
    assert whole.chain[26] == "B"
