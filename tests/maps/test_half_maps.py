from dataclasses import replace

import numpy as np
import pytest

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox, resolution_at
from cryomend.maps.half_maps import half_map_fsc, weighted_full_map
from cryomend.maps.masks import distance_to_atoms, soft_mask
from cryomend.maps.model_density import structure_factors
from cryomend.maps.simulate import simulate_map


@pytest.fixture(scope="module")
def truth(protein):
    """Density that fades into the noise near 4.1 Å, on a grid that could show 2 Å."""
    box = FourierBox(DensityMap(np.zeros((1, 1, 1)), np.ones(3), np.zeros(3)).around(protein.xyz, 12), 2.0)
    return box.to_map(structure_factors(replace(protein, b=protein.b * 0 + 200), box))


@pytest.fixture(scope="module")
def halves(truth):
    noise = np.random.default_rng(0).normal(0, 0.04, (2, *truth.values.shape)).astype(np.float32)
    return [replace(truth, values=truth.values + one) for one in noise]


@pytest.mark.parametrize("with_model", [True, False])
def test_resolution_is_where_the_signal_sinks_into_the_noise(halves, truth, protein, with_model):
    box, mask = FourierBox(truth, 2.0), soft_mask(truth, protein.xyz)
    signal, noise = (box.power(box.transform(v)) for v in (truth.values, (halves[0].values - truth.values) * mask))
    expected = resolution_at(box.frequency, signal / (signal + noise), 0.143)
    shifted = [replace(half, values=half.values + 0.3) for half in halves]
    assert half_map_fsc(*shifted, protein if with_model else None).resolution == pytest.approx(expected, abs=0.25)


def test_halves_that_were_masked_tightly_claim_no_resolution(halves, protein):
    tight = distance_to_atoms(halves[0], protein.xyz, 4.0) < 3.0
    curve = half_map_fsc(*(replace(half, values=(half.values + 0.3) * tight) for half in halves), protein)
    assert np.isfinite(curve.fsc).all()
    assert curve.resolution is None


def test_one_map_twice_has_no_resolution(halves, protein):
    assert half_map_fsc(halves[0], halves[0], protein).resolution is None


def test_weighting_brings_the_full_map_nearer_the_truth(halves, truth, protein):
    full = replace(truth, values=(halves[0].values + halves[1].values) / 2)
    weighted = weighted_full_map(full, half_map_fsc(*halves, protein))
    assert np.std(weighted.values - truth.values) < 0.45 * np.std(full.values - truth.values)


def test_simulated_noise_gives_the_stated_fsc(protein, density):
    clean = simulate_map(protein, 3.5, grid=density)
    box, mask = FourierBox(density, 3.2), soft_mask(density, protein.xyz)
    noisy = (simulate_map(protein, 3.5, noise=3**0.5, seed=seed, grid=density) for seed in range(6))
    fsc = np.mean([box.fsc(box.transform(one.values * mask), box.transform(clean.values)) for one in noisy], 0)
    assert np.interp(1 / 3.5, box.frequency, fsc) == pytest.approx(0.5, abs=0.08)
