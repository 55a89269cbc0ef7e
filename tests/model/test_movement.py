from dataclasses import replace

import numpy as np

import cryomend
from conformations import alpha_errors, with_loop_pushed_out
from cryomend.model.chains import joined_to_next
from cryomend.model.movement import moved_stretches
from cryomend.model.selection import select_residues


def pushed(model, distances):
    push = np.zeros(model.residue_count)
    push[list(distances)] = list(distances.values())
    return replace(model, xyz=model.xyz + push[model.residue_of_atom, None] * [1, 0, 0])


def test_stretches_come_furthest_first_and_can_be_put_back(protein):
    model = pushed(protein, {3: 2.5, 10: 2, 11: 4, 12: 2, 30: 9})
    far, near = moved_stretches(model, protein)
    assert (far.selection, near.selection) == (protein.label(30), protein.range_label(10, 12))
    assert np.allclose([far.distance, near.distance], [9, 4])
    back = near.put_back(model)
    assert np.allclose(back.xyz, pushed(protein, {3: 2.5, 30: 9}).xyz)
    assert (joined_to_next(back) == joined_to_next(model)).all()
    assert [each.selection for each in moved_stretches(model, protein.keep_residues(np.arange(52) != 30))] == [
        near.selection
    ]


def test_a_refinement_names_what_it_moved_far_and_not_a_move_of_the_whole(protein, density, resolution):
    start = with_loop_pushed_out(protein, 29, 35)
    result = cryomend.refine(replace(start, xyz=start.xyz + 2.5), density, resolution, effort="quick")
    (stretch,) = result.moved
    named, far = select_residues(result.model, stretch.selection), alpha_errors(result.model, start) > 3.5
    assert far.any() and named[far].all() and named.sum() <= 9
    assert not result.unsupported.any()
    assert stretch.selection in result.summary() and result.as_json()["moved"][0]["selection"] == stretch.selection
