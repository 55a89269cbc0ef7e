from dataclasses import replace

import numpy as np
import pytest

from cryomend.maps.simulate import simulate_map
from cryomend.model.poses import moved, poses_about
from cryomend.placement.fit_map import fit_maps
from cryomend.placement.points import Points
from cryomend.placement.search import fit_of, search_nearby, spread_rotations


def test_the_fit_depends_on_neither_scale_nor_sharpening_nor_sampling(alpha_chain):
    points, plain = Points.of(alpha_chain), simulate_map(alpha_chain, 4.0)
    expected = fit_of(fit_maps(plain, 4.0).fine, points)
    assert expected > 1
    finely_sampled = simulate_map(alpha_chain, 4.0, voxel=0.6)
    for other in (
        replace(plain, values=plain.values * 1e-9),
        simulate_map(alpha_chain, 4.0, sharpen=80),
        finely_sampled,
    ):
        maps = fit_maps(other, 4.0)
        assert fit_of(maps.fine, points) == pytest.approx(expected, rel=0.05)
        assert np.abs(moved(points.centre[None], search_nearby(maps, points, 1, 1)[0][0]) - points.centre).max() < 0.1


def test_random_poses_have_z_scores_of_about_unit_spread(alpha_chain, experimental_map):
    points, fine = Points.of(alpha_chain), fit_maps(experimental_map, 3.2).fine
    poses = poses_about(points.centre, spread_rotations(200), points.centre + 2)
    z = [points.z_score(fit_of(fine, points.at(xyz))) for xyz in moved(points.xyz, poses)]
    assert abs(np.mean(z)) < 1
    assert 0.6 < np.std(z) < 1.2
