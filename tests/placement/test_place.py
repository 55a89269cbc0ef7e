from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cryomend.errors import PlacementError
from cryomend.library.demo import demo_files
from cryomend.maps.masks import soft_mask
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.chains import joined_to_next, with_joins
from cryomend.model.formats.io import read_model
from cryomend.model.geometry import dihedrals
from cryomend.model.model import concatenate
from cryomend.model.selection import select_residues
from cryomend.placement.place import place_model


def errors(model, truth):
    return np.linalg.norm(model.xyz - truth.xyz, axis=1)[model.atom_name == "CA"]


def turned(model, selection, degrees, shift=0):
    """With a part swung about its first atom."""
    atoms = select_residues(model, selection)[model.residue_of_atom]
    xyz, pivot = model.xyz.copy(), model.xyz[atoms][0]
    xyz[atoms] = Rotation.from_rotvec(degrees, degrees=True).apply(xyz[atoms] - pivot) + pivot + shift
    return with_joins(replace(model, xyz=xyz), joined_to_next(model))


def omegas(model):
    before, atoms = np.flatnonzero(joined_to_next(model)), (("CA", 0), ("C", 0), ("N", 1), ("CA", 1))
    return dihedrals(*(model.xyz[model.atoms_named(name)[before + step]] for name, step in atoms))


def assert_sound_peptides(model, like):
    assert np.array_equal(joined_to_next(model), joined_to_next(like))
    before = np.flatnonzero(joined_to_next(like))
    ca, c, o = (model.xyz[model.atoms_named(name)[before]] for name in ("CA", "C", "O"))
    n = model.xyz[model.atoms_named("N")[before + 1]]
    assert np.abs(np.linalg.norm(n - c, axis=1) - 1.33).max() < 0.3
    assert np.cos(omegas(model) - omegas(like)).min() > np.cos(np.radians(35))
    assert (np.cos(dihedrals(n, ca, c, o)) < -0.9).all()


def test_a_right_model_is_not_touched(deposited, experimental_map):
    placed = place_model(deposited, Target(experimental_map, 3.2))
    assert np.array_equal(placed.model.xyz, deposited.xyz)
    assert not placed.docked and not placed.notes


def test_at_6_angstroms_only_a_right_models_most_disordered_residues_move(deposited):
    placed = place_model(deposited, Target(simulate_map(deposited, 6.0, noise=1.7), 6.0))
    assert (deposited.residue_mean(deposited.b)[placed.model.displacement > 0.7] > 2 * np.median(deposited.b)).all()
    assert np.mean(placed.model.displacement < 1) > 0.97


def test_a_rough_start_comes_nearer_and_its_well_placed_haems_stay(deposited, experimental_map):
    start = read_model(demo_files().model)
    placed = place_model(start, Target(experimental_map, 3.2))
    assert np.mean(errors(placed.model, deposited) < 1) > np.mean(errors(start, deposited) < 1) + 0.1
    assert placed.model.displacement[start.residue_name == "HEM"].max() < 0.3
    assert_sound_peptides(placed.model, start)


def test_an_unplaced_model_is_docked_and_says_so(deposited, experimental_map):
    placed = place_model(turned(deposited, "A,B", [100, 20, -70], 200), Target(experimental_map, 3.2))
    assert placed.docked and "docked" in placed.notes[0]
    assert np.abs(placed.model.xyz - deposited.xyz).max() < 0.5


def test_a_stray_chain_is_brought_back_with_its_haem(deposited, experimental_map):
    placed = place_model(turned(deposited, "B", [0, 150, 40], 150), Target(experimental_map, 3.2))
    assert not placed.docked
    assert np.linalg.norm(placed.model.xyz - deposited.xyz, axis=1).max() < 1


@pytest.mark.parametrize("degrees", [[25, 0, 0], [0, -70, 30], [60, 60, 60]])
def test_a_hinge_is_closed(deposited, experimental_map, degrees):
    start = turned(deposited, "B:78-146", degrees)
    placed = place_model(start, Target(experimental_map, 3.2))
    assert np.mean(errors(start, deposited) > 3) > 0.15
    assert np.mean(errors(placed.model, deposited) < 1) > 0.95
    assert_sound_peptides(placed.model, start)


@pytest.mark.parametrize("atoms", [["CA"], ["N", "CA", "C", "O"]])
def test_a_trace_or_a_backbone_is_enough(deposited, experimental_map, atoms):
    bare = deposited.keep_atoms(np.isin(deposited.atom_name, atoms))
    placed = place_model(turned(bare, "B:78-146", [0, -50, 0]), Target(experimental_map, 3.2))
    assert np.mean(errors(placed.model, bare) < 1.5) > 0.9


def test_frozen_residues_do_not_move_and_the_rest_still_does(deposited, experimental_map):
    start, movable = turned(deposited, "B:78-146", [0, -50, 0]), select_residues(deposited, "B:74-146")
    placed = place_model(replace(start, movable=movable), Target(experimental_map, 3.2))
    frozen = ~movable[start.residue_of_atom]
    assert np.array_equal(placed.model.xyz[frozen], start.xyz[frozen])
    assert np.mean(errors(placed.model, deposited) < 1) > 0.95
    with pytest.raises(PlacementError, match="frozen"):
        place_model(replace(start, xyz=start.xyz + 200, movable=movable), Target(experimental_map, 3.2))


def test_a_part_with_no_density_is_not_pushed_into_other_density(deposited, experimental_map):
    absent = select_residues(deposited, "B:80-146")
    hole = soft_mask(experimental_map, deposited.xyz[absent[deposited.residue_of_atom]], 2.0, 1.0)
    placed = place_model(deposited, Target(replace(experimental_map, values=experimental_map.values * (1 - hole)), 3.2))
    assert placed.model.displacement[absent].mean() < 1


def test_a_chain_keeps_out_of_density_that_a_symmetry_copy_explains(alpha_chain):
    unit = replace(alpha_chain, xyz=alpha_chain.xyz - alpha_chain.xyz.mean(0) + [19, 0, 0])
    density = simulate_map(concatenate([unit, replace(unit, xyz=unit.xyz * [-1, -1, 1])]), 4.0, noise=1)
    model = concatenate([unit, replace(unit, xyz=unit.xyz + [0, 60, 0], chain=np.full(unit.residue_count, "B"))])
    operators = np.array([np.eye(4), np.diag([-1.0, -1, 1, 1])])
    assert place_model(model, Target(density, 4.0)).model.displacement[-2] > 30
    assert place_model(model, Target(density, 4.0, operators=operators)).model.displacement.max() < 1
