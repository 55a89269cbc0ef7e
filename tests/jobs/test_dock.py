from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import cryomend
from cryomend.maps.simulate import simulate_map
from cryomend.model.model import concatenate


def test_copies_are_found_named_apart_and_counted(protein):
    turned = replace(protein, xyz=Rotation.from_rotvec([1, 2, 0]).apply(protein.xyz - protein.xyz.mean(0)))
    truths = [protein, replace(turned, xyz=turned.xyz + protein.xyz.mean(0) + (33, 0, 0))]
    density = simulate_map(concatenate(truths), 4.0, noise=0.5)
    result = cryomend.dock(replace(turned, xyz=turned.xyz + 200), density, 4.0, copies=3, threads=2)
    assert result.model.chain.tolist() == ["A"] * 52 + ["B"] * 52
    errors = [[np.abs(copy - truth.xyz).max() for copy in np.split(result.model.xyz, 2)] for truth in truths]
    assert np.min(errors, 1).max() < 1
    np.testing.assert_array_equal(result.model.b, np.tile(protein.b, 2))
    assert "only 2 of the 3 copies" in result.summary()


def test_the_pose_is_the_same_on_any_number_of_threads(protein, density):
    away = replace(protein, xyz=protein.xyz + 200)
    one, three = (cryomend.dock(away, density, 3.5, threads=threads).model.xyz for threads in (1, 3))
    np.testing.assert_array_equal(one, three)
    with pytest.raises(cryomend.InputError, match="0 threads"):
        cryomend.dock(away, density, 3.5, threads=0)
