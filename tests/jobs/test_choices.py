import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.jobs.choices import make_settings, with_movable


def test_freezing_takes_from_the_selection(protein):
    movable = with_movable(protein, select="A:10-14", freeze=protein.number == 12).movable
    assert protein.number[movable].tolist() == [10, 11, 13, 14]


def test_excluded_entries_as_people_list_them(tmp_path):
    (tmp_path / "ids.txt").write_bytes(
        b"\xef\xbb\xbf# homologs\r\n1ABC, 2def_A\r\n3ghiB\tpdb_00004jkl  # new style\r\n"
    )
    assert make_settings(exclude_fragments=tmp_path / "ids.txt").excluded_entries == {
        "1abc",
        "2def",
        "3ghi",
        "4jkl",
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"effort": "fast"}, "quick, standard or thorough"),
        ({"seed": -1}, "seed of -1"),
        ({"exclude_fragments": ["1.00E+12"]}, "not a PDB id"),
        ({"restraints": "absent.cif"}, "absent.cif does not exist"),
    ],
)
def test_bad_choices(options, cause):
    with pytest.raises(InputError, match=cause):
        make_settings(**options)


@pytest.mark.parametrize(
    ("select", "freeze", "cause"), [(None, "A", "No residue is left"), (np.arange(3), None, "52 booleans")]
)
def test_bad_selections(protein, select, freeze, cause):
    with pytest.raises(InputError, match=cause):
        with_movable(protein, select, freeze)
