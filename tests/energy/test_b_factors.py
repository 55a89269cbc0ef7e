from dataclasses import replace

import numpy as np
import pytest

from cryomend.energy.b_factors import BFit, BLikelihood, fit_b_factors
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.model import concatenate


@pytest.fixture(scope="module")
def truth(protein):
    return replace(protein, b=80 + 40 * np.sin(protein.residue_of_atom / 4))


@pytest.fixture(scope="module")
def density(truth, resolution):
    return simulate_map(truth, resolution, noise=1.0)


@pytest.fixture(scope="module")
def fitted(protein, density, resolution):
    return fit_b_factors(protein, Target(density, resolution))


@pytest.fixture(scope="module")
def twofold(protein):
    """An axis along z that puts a copy in contact with the protein."""
    turn = np.diag([-1.0, -1, 1, 1])
    turn[:2, 3] = 2 * (protein.xyz[protein.xyz[:, 0].argmax(), :2] + [0.5, 0])
    return np.array([np.eye(4), turn])


def r_squared(model, truth):
    return np.corrcoef(model.residue_mean(model.b), truth.residue_mean(truth.b))[0, 1] ** 2


def test_recovers_the_simulations_b(fitted, truth):
    assert r_squared(fitted, truth) > 0.85
    assert fitted.b.mean() == pytest.approx(truth.b.mean(), abs=12)
    assert np.array_equal(fitted.xyz, truth.xyz)


def test_the_inputs_b_column_is_not_read(fitted, protein, density, resolution):
    plddt = replace(protein, b=np.random.default_rng(0).random(protein.atom_count))
    assert np.array_equal(fit_b_factors(plddt, Target(density, resolution)).b, fitted.b)


@pytest.mark.parametrize("factor", [1e-6, 1e5])
def test_the_maps_scale_does_not_matter(fitted, protein, density, resolution, factor):
    rescaled = replace(density, values=(density.values + 2) * factor)
    assert fit_b_factors(protein, Target(rescaled, resolution)).b == pytest.approx(fitted.b, abs=1)


@pytest.mark.parametrize("sharpen", [-80, 100])
def test_sharpening_moves_every_b_alike(fitted, truth, resolution, sharpen):
    shift = (
        fit_b_factors(truth, Target(simulate_map(truth, resolution, noise=1.0, sharpen=sharpen), resolution)).b
        - fitted.b
    )
    assert shift.std() < 0.1 * fitted.b.std()
    assert shift.mean() * sharpen < 0


def test_frozen_residues_keep_their_b(fitted, protein, density, resolution):
    movable = np.arange(protein.residue_count) < 20
    result = fit_b_factors(replace(protein, movable=movable), Target(density, resolution))
    moved = movable[protein.residue_of_atom]
    assert np.array_equal(result.b[~moved], protein.b[~moved])
    assert np.corrcoef(result.b[moved], fitted.b[moved])[0, 1] > 0.95


def test_a_unit_with_operators_gets_the_b_of_the_whole(truth, twofold, resolution):
    copy = replace(
        truth, xyz=truth.xyz @ twofold[1, :3, :3].T + twofold[1, :3, 3], chain=np.full(truth.residue_count, "B")
    )
    dimer = concatenate([truth, copy])
    density = simulate_map(dimer, resolution, noise=0.2)
    whole = fit_b_factors(dimer, Target(density, resolution)).b[: truth.atom_count]
    with_mate, alone = (
        fit_b_factors(truth, Target(density, resolution, operators=each)).b for each in (twofold, twofold[:1])
    )
    assert np.std(with_mate - whole) < 0.8 * np.std(alone - whole)


def test_hydrogens_follow_their_atoms(protein, density, resolution):
    element, xyz = protein.element.copy(), protein.xyz.copy()
    element[4], xyz[4] = "H", xyz[1] + [0.6, 0.6, 0.3]
    b = fit_b_factors(replace(protein, element=element, xyz=xyz), Target(density, resolution)).b
    assert b[4] == b[1]


def test_gradient_matches_finite_differences(truth, density, resolution, twofold):
    b = np.random.default_rng(0).uniform(60, 140, truth.atom_count)
    likelihood = BLikelihood(BFit(truth, Target(density, resolution, operators=twofold)), b)
    gradient = likelihood.gradient()
    for step in (np.sign(gradient), np.sign(gradient) * (truth.residue_of_atom == 9)):
        assert (likelihood.value(b + step) - likelihood.value(b - step)) / 2 == pytest.approx(gradient @ step, rel=0.02)
