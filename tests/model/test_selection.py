from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.errors import InputError
from cryomend.model.selection import describe_selection, select_residues


@pytest.fixture(scope="module")
def model(protein):
    return replace(
        protein.take_residues(np.arange(8)),
        chain=np.array([*"AAAAAA", "b", "b"]),
        number=np.array([-2, -1, 100, 100, 100, 101, 1, 2]),
        insertion=np.array(["", "", "", "A", "B", "", "", ""]),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b", [6, 7]),
        ("A:-2--1", [0, 1]),
        ("A:100", [2]),
        ("A:100a", [3]),
        ("A:-1-100", [1, 2, 3, 4]),
        ("A:100A-101,b:2", [3, 4, 5, 7]),
        ("A:0-100A", [2, 3]),
        (" A : 101 – 500 ; b:1, ", [5, 6]),
    ],
)
def test_selections(model, text, expected):
    assert np.flatnonzero(select_residues(model, text)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [("B", "has only A, b"), ("A:5-9", "runs from -2 to 101"), ("A:x", "like A:12-40"), (" ", "empty")],
)
def test_bad_selections(model, text, cause):
    with pytest.raises(InputError, match=cause):
        select_residues(model, text)


@given(st.lists(st.booleans(), min_size=8, max_size=8).filter(any))
def test_a_description_selects_what_it_describes(model, mask):
    assert select_residues(model, describe_selection(model, np.array(mask))).tolist() == mask
