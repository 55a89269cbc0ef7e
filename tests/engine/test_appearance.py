from dataclasses import replace

import numpy as np

from conformations import conformation_of, slipped, with_loop_pushed_out
from cryomend.engine import appearance
from cryomend.maps.simulate import simulate_map


def costs_of(models, density, resolution):
    c = conformation_of(models[0], density, resolution)
    return appearance.costs(c, [conformation_of(model, density, resolution).snapshot() for model in models], c.own)


def test_a_slip_and_a_stray_loop_look_worse_than_the_truth(protein, density, resolution):
    for wrong in (slipped(protein, 7, 18, 1), with_loop_pushed_out(protein, 29, 35)):
        assert np.diff(costs_of([protein, wrong], density, resolution))[0] > 30


def test_only_what_has_moved_counts(protein, density, resolution):
    assert not costs_of([protein, replace(protein, xyz=protein.xyz + 0.1)], density, resolution).any()


def test_it_has_no_say_in_a_map_that_is_coarser_than_it_knows(protein):
    assert not costs_of([protein, slipped(protein, 7, 18, 1)], simulate_map(protein, 8.0), 8.0).any()
