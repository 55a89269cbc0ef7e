from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from cryomend.maps.fingerprint import having_seen
from cryomend.maps.model_density import Scatterers
from cryomend.maps.scaling import ScaledMap
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.model import concatenate
from cryomend.validation.fit import assess_fit
from cryomend.validation.result import Validation

NO_SYMMETRY = np.eye(4)[None]


@pytest.fixture(scope="module")
def halves(protein, resolution):
    return [simulate_map(protein, resolution, noise=2.0, seed=seed) for seed in (1, 2)]


def unrestrained(model, density, resolution):
    """Every atom moved freely to fit the map, noise and all."""
    scaled = ScaledMap(Target(density, resolution), model.xyz, model.xyz)
    atoms = Scatterers(scaled.box, model.element)
    scale = scaled.compare(atoms.structure_factors(model.xyz, model.b))[0]
    target = scaled.masked(scaled.observed) * (scaled.box.s2 > 8.0**-2)

    def misfit(flat):
        xyz = flat.reshape(-1, 3)
        residual = (scale * atoms.structure_factors(xyz, model.b) - target) * (scaled.box.s2 > 8.0**-2)
        gradient = atoms.gradient(xyz, model.b, 2 * scale * residual)[:, :3]
        return np.sum(scaled.box.multiplicity * np.abs(residual) ** 2, dtype=float), gradient.ravel()

    fitted = minimize(misfit, model.xyz.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 25})
    return replace(model, xyz=fitted.x.reshape(-1, 3))


def verdict(model, work, test, resolution):
    return assess_fit(model, Target(work, resolution, test)).verdict


def test_verdicts(protein, halves, resolution):
    overfitted = unrestrained(protein, halves[0], resolution)
    full = replace(halves[0], values=halves[0].values + halves[1].values)
    noise = replace(full, values=np.random.default_rng(0).normal(size=full.values.shape))
    assert verdict(protein, *halves, resolution).kind == "unverified"
    assert verdict(having_seen(protein, halves[0]), *halves, resolution).kind == "sound"
    assert verdict(overfitted, *halves, resolution).kind == "overfitted"
    assert verdict(overfitted, *halves[::-1], resolution).kind == "not_independent"
    assert verdict(unrestrained(protein, full, resolution), *halves, resolution).kind == "not_independent"
    assert verdict(protein, halves[0], noise, resolution).kind == "unrelated"
    assert not verdict(protein, halves[0], None, resolution).cross_validated


def test_free_scores_fall_as_the_model_gets_worse(protein, halves, resolution):
    shake = np.random.default_rng(0).normal(size=protein.xyz.shape)
    models = (replace(protein, xyz=protein.xyz + size * shake) for size in (0, 0.4, 0.8))
    records = [Validation.of(assess_fit(model, Target(halves[0], resolution, halves[1]))).as_json() for model in models]
    for key, sign in (("integrated_fsc_free", -1), ("cc_mask_free", -1), ("phase_error", 1)):
        assert (sign * np.diff([record[key] for record in records]) > 0).all()


def test_a_true_model_reaches_the_root_of_the_half_map_fsc(protein, halves, resolution):
    curves = assess_fit(protein, Target(halves[0], resolution, halves[1])).curves
    assert curves.average(curves.free) == pytest.approx(
        curves.average(np.sqrt(curves.half.at(curves.frequency))), abs=0.03
    )


def test_correlation_with_the_test_map_finds_a_displaced_segment(protein, halves, resolution):
    displaced = (protein.residue_of_atom >= 20) & (protein.residue_of_atom < 26)
    model = replace(protein, xyz=protein.xyz + 2.0 * displaced[:, None])
    assert 20 <= assess_fit(model, Target(halves[0], resolution, halves[1])).cc_free.argmin() < 26


def test_a_test_map_on_another_grid_and_scale_gives_the_same(protein, density, resolution):
    fine = simulate_map(protein, resolution, voxel=0.8)
    tests = simulate_map(protein, resolution, grid=density), replace(fine, values=fine.values * 50 + 7)
    same, other = (assess_fit(protein, Target(density, resolution, test)).fsc_average_free for test in tests)
    assert other == pytest.approx(same, abs=0.002)


def test_symmetry_mates_explain_the_density_beside_a_unit(protein, resolution):
    turn = np.diag([-1.0, -1, 1, 1])
    turn[:2, 3] = 2 * protein.xyz[protein.xyz[:, 0].argmax(), :2] - [3, 0]
    dimer = concatenate([protein, replace(protein, xyz=protein.xyz @ turn[:3, :3].T + turn[:3, 3])])
    density = simulate_map(dimer, resolution)
    alone, with_mate = (
        assess_fit(protein, Target(density, resolution, None, o)) for o in (NO_SYMMETRY, np.array([np.eye(4), turn]))
    )
    assert with_mate.fsc_average > 0.995 > alone.fsc_average


def test_fit_agrees_with_cctbx_2025_11_and_servalcat(protein, density, resolution):
    """Their results, from benchmarks/agreement.py."""
    result = assess_fit(protein, Target(density, resolution))
    assert result.cc_mask == pytest.approx(0.9770, abs=0.002)
    assert result.fsc_average == pytest.approx(0.9563, abs=0.01)
