from dataclasses import replace

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.maps.density_map import DensityMap
from cryomend.maps.flattening import FINEST_RESOLUTION, flattened
from cryomend.maps.fourier import FourierBox
from cryomend.maps.resample import values_at
from cryomend.maps.simulate import simulate_map


def near_atoms(density, resolution, protein):
    points = protein.xyz + np.random.default_rng(0).normal(0, 1.5, protein.xyz.shape)
    return values_at(flattened(density, resolution).density, points)


def noise(shape=(60, 48, 40)):
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return DensityMap(values, np.array([1.2, 1.0, 1.1]), np.array([5.0, -20.0, 0.0]))


@pytest.mark.parametrize(("scale", "level"), [(1e-20, 0), (1e20, 0), (3, 50)])
def test_scale_and_level_do_not_matter(protein, density, resolution, scale, level):
    other = replace(density, values=density.values * scale + level)
    assert near_atoms(other, resolution, protein) == pytest.approx(near_atoms(density, resolution, protein), abs=0.01)


@pytest.mark.parametrize("change", [{"sharpen": -100}, {"sharpen": 150}, {"voxel": 0.7}, {"voxel": 1.5}])
def test_sharpening_and_sampling_matter_little(protein, resolution, change):
    plain, other = (near_atoms(simulate_map(protein, resolution, **how), resolution, protein) for how in ({}, change))
    assert np.std(other - plain) < 0.15 * np.std(plain)


def test_the_spectrum_is_flat_and_ends_at_the_resolution(density, resolution):
    box = FourierBox(flattened(density, resolution).density, resolution / 1.5)
    amplitude, share = np.sqrt(box.power(box.observed)), box.frequency * resolution
    inside = amplitude[(share > 0.35) & (share < 0.85)]
    assert inside.max() < 1.3 * inside.min()
    assert amplitude[share > 1.2].max() < 0.05 * inside.min()


def test_a_weak_part_gets_the_spread_of_a_strong_one_and_a_masked_part_stays_empty():
    uneven = noise((180, 48, 40))
    uneven.values[60:120] *= 0.5
    uneven.values[120:] = 0
    values = flattened(uneven, 4.0).density.values[:, 8:-8, 8:-8]
    strong, weak, masked = np.array_split(values, 9)[1::3]
    assert (strong.std(), weak.std()) == pytest.approx((1, 1), abs=0.2)
    assert abs(strong.mean()) < 0.02 and masked.std() < 0.1


def test_the_grid_covers_the_same_box_finely(density, resolution):
    flat = flattened(density, resolution).density
    assert flat.values.dtype == np.float32 and flat.voxel.max() <= resolution / 3.5
    assert flat.origin == pytest.approx(density.origin)
    assert flat.voxel * flat.values.shape == pytest.approx(density.voxel * density.values.shape)


def test_the_resolution_is_no_finer_than_the_network_or_the_voxels_allow():
    assert flattened(noise(), 1.2).resolution == FINEST_RESOLUTION
    assert flattened(replace(noise(), voxel=np.full(3, 2.0)), 3.0).resolution == 4.0


@pytest.mark.parametrize("values", [np.zeros((20, 20, 20)), np.full((20, 20, 20), 7, np.int8), np.ones((1, 2, 1))])
def test_a_map_of_nothing_gives_zeros(values):
    assert not flattened(replace(noise(), values=values), 4.0).density.values.any()


def test_values_that_are_not_numbers_are_refused():
    damaged = noise()
    damaged.values[3, 4, 5] = np.nan
    with pytest.raises(InputError, match="not numbers"):
        flattened(damaged, 4.0)
