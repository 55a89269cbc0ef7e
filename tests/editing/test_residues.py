"""A residue keeps its id and its annotations through every edit."""

from dataclasses import replace

import numpy as np
import pytest

from cryomend.editing.atoms import mutate
from cryomend.editing.gaps import find_gaps
from cryomend.editing.residues import delete, insert
from cryomend.editing.thread import thread_sequence
from cryomend.model.chains import joined_to_next
from cryomend.model.model import with_header
from cryomend.model.movement import movement
from cryomend.sequence.alignment import letters_of
from cryomend.symmetry.assembly import assembly_of

INDEX = np.arange(52)


@pytest.fixture(scope="module")
def marked(protein):
    return replace(protein, movable=INDEX % 2 == 0, confidence=INDEX / 100)


@pytest.fixture(scope="module")
def tagged(marked):
    return thread_sequence(marked, [("tagged", "MGHHHHHHSS" + letters_of(marked.residue_name))])[0]


def assert_comes_from(model, source, index):
    index = np.array(index)
    assert model.index_in(source).tolist() == index.tolist()
    assert len(set(model.residue_id.tolist())) == model.residue_count
    for name in ("movable", "confidence"):
        assert np.array_equal(getattr(model, name)[index >= 0], getattr(source, name)[index[index >= 0]])


def test_a_tag_renumbers_every_residue_and_moves_none(marked, tagged):
    assert tagged.number.tolist() == list(range(11, 63))
    assert_comes_from(tagged, marked, INDEX)
    assert not movement(marked, tagged).any()


def test_deleting_breaks_the_chain_there(marked):
    rest = delete(marked, INDEX == 20)
    assert_comes_from(rest, marked, INDEX[INDEX != 20])
    assert np.flatnonzero(~joined_to_next(rest)).tolist() == [19, 50]


def test_inserted_residues_are_new_though_their_numbers_were_once_used(marked, tagged):
    grown = insert(tagged, find_gaps(tagged))
    assert grown.number.tolist() == list(range(1, 63)) and joined_to_next(grown)[:-1].all()
    assert_comes_from(grown, marked, [*[-1] * 10, *INDEX])
    assert np.isnan(movement(marked, grown)[:10]).all() and np.isinf(grown.displacement[:10]).all()


def test_a_residue_that_is_built_again_is_the_one_that_was_deleted(marked):
    rest = delete(with_header(marked, sequences={"A": tuple(marked.residue_name)}), INDEX == 20)
    assert insert(rest, find_gaps(rest)).index_in(marked).tolist() == INDEX.tolist()


def test_a_new_residue_is_not_taken_for_a_deleted_one_whose_number_its_neighbour_has(marked, tagged):
    rest = delete(tagged, marked.number == tagged.number[0])
    assert (insert(rest, find_gaps(rest)[:1]).index_in(marked)[:10] == -1).all()


def test_a_mutant_is_the_same_residue_with_the_same_backbone(marked):
    mutant = mutate(marked, np.where(INDEX == 4, "TRP", marked.residue_name), joined_to_next(marked))
    assert_comes_from(mutant, marked, INDEX)
    shared = mutant.atom_index_in(marked)
    assert np.sum(shared < 0) == 9 and not movement(marked, mutant).any()


def test_symmetry_copies_have_ids_of_their_own_which_renumbering_leaves(marked, tagged):
    operators = np.array([np.eye(4), np.diag([-1.0, -1, 1, 1])])
    before, after = (assembly_of(unit, operators) for unit in (marked, delete(tagged, INDEX == 0)))
    assert_comes_from(before, marked, [*INDEX, *[-1] * 52])
    assert after.index_in(before).tolist() == [*range(1, 52), *range(53, 104)]
    assert not movement(before, after).any()
