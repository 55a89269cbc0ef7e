from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cryomend.errors import Cancelled, PlacementError
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.model import concatenate
from cryomend.model.poses import moved
from cryomend.placement.docking import dock_model
from cryomend.progress import Progress


def thrown(model, seed, distance=200):
    return replace(model, xyz=Rotation.random(rng=seed).apply(model.xyz - model.xyz.mean(0)) + distance)


def test_a_chain_is_found_in_an_experimental_map_and_not_on_its_paralog(alpha_chain, experimental_map):
    away = thrown(alpha_chain, 1)
    (pose,) = dock_model(away, Target(experimental_map, 3.2))
    assert np.abs(moved(away.xyz, pose.transform) - alpha_chain.xyz).max() < 0.5


def test_each_copy_is_found_once_and_no_more_are_invented(alpha_chain):
    copies = [thrown(alpha_chain, 2, 0), thrown(alpha_chain, 3, 26)]
    density = simulate_map(concatenate(copies), 5.0, noise=1.0)
    poses = dock_model(alpha_chain, Target(density, 5.0), copies=3)
    errors = [[np.abs(moved(alpha_chain.xyz, pose.transform) - copy.xyz).max() for pose in poses] for copy in copies]
    assert len(poses) == 2
    assert np.min(errors, axis=1).max() < 0.7


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda values: values[::-1], "hand of haemoglobin.mrc seems wrong"),
        (np.zeros_like, "empty"),
        (lambda values: np.random.default_rng(0).standard_normal(values.shape, np.float32), "fits nowhere"),
    ],
)
def test_a_map_that_cannot_hold_the_model_is_diagnosed(alpha_chain, experimental_map, spoil, cause):
    with pytest.raises(PlacementError, match=cause):
        dock_model(alpha_chain, Target(replace(experimental_map, values=spoil(experimental_map.values)), 3.2))


def test_a_wrong_voxel_size_is_named_as_a_cause(alpha_chain, experimental_map):
    with pytest.raises(PlacementError, match="voxel size"):
        dock_model(alpha_chain, Target(replace(experimental_map, voxel=experimental_map.voxel / 1.4), 3.2))


def test_a_search_can_be_stopped(alpha_chain, experimental_map):
    progress = Progress(lambda update: progress.stop.set())
    with pytest.raises(Cancelled):
        dock_model(alpha_chain, Target(experimental_map, 3.2), progress=progress)
