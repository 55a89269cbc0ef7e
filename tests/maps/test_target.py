from dataclasses import replace

import numpy as np

from cryomend.maps.target import Target


def test_a_box_is_kept_only_for_the_same_map_resolution_and_place(density, half_maps):
    target, corners = Target(density, 3.5), density.origin + np.array([[10.0] * 3, [25.0] * 3])
    box = target.box(corners, 4)
    assert np.array_equal(box.grid.values, density.around(corners, 4).values)
    assert replace(target, test_map=half_maps[0]).box(corners, 4) is box
    assert target.box(corners + 5, 4) is not box
    assert replace(target, resolution=5.0).box(corners, 4).resolution == 5
    assert not np.array_equal(replace(target, density=half_maps[0]).box(corners, 4).observed, box.observed)


def test_only_a_few_boxes_are_kept(density):
    target = Target(density, 3.5)
    for margin in range(4, 30, 2):
        target.box(density.origin[None], margin)
    assert len(target.boxes) == 6
