from dataclasses import replace

import numpy as np
import pytest

from cryomend.jobs.diagnosis import check_fit
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target


@pytest.mark.parametrize("b", [0, 0.9, 90])
def test_a_rough_model_in_its_density_passes_whatever_its_b(protein, density, b):
    xyz = protein.xyz + np.random.default_rng(0).normal(0, 0.8, protein.xyz.shape)
    assert check_fit(replace(protein, xyz=xyz, b=protein.b * 0 + b), Target(density, 3.5)) is None


@pytest.mark.parametrize(("true", "header"), [(1.8, 1.0), (0.83, 1.0), (1.1, 1.25)])
@pytest.mark.parametrize("centre", [25, 150])
def test_a_wrong_voxel_size_is_named_with_the_right_one(protein, true, header, centre):
    model = replace(protein, xyz=protein.xyz - protein.xyz.mean(0) + centre)
    misfit = check_fit(model, Target(simulate_map(model, 4.0, voxel=true, noise=1).with_voxel_size(header), 4.0))
    assert misfit.fatal and "--voxel-size" in misfit.message
    assert misfit.voxel_size == pytest.approx(true, rel=0.01)


def test_a_model_elsewhere_is_not_blamed_on_the_voxel(protein, density):
    misfit = check_fit(replace(protein, xyz=protein.xyz + (200, 0, 0)), Target(density, 3.5))
    assert misfit.fatal and misfit.voxel_size is None
    assert "lies outside" in misfit.message


def test_a_mirrored_map_is_suspected(protein, density):
    misfit = check_fit(protein, Target(replace(density, values=density.values[::-1]), 3.5))
    assert misfit.voxel_size is None and "mirrored" in misfit.message
