import pickle
from dataclasses import fields, replace

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.model.model import Header, concatenate, with_header
from cryomend.model.residue_ids import ids_of_labels


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("b", lambda _: 60.0),
        ("b", lambda b: b.astype(str)),
        ("xyz", lambda xyz: xyz[:, :2]),
        ("xyz", lambda xyz: xyz[1:]),
        ("chain", lambda chain: np.arange(len(chain))),
        ("movable", lambda movable: movable[1:]),
        ("residue_start", lambda start: start[::-1]),
        ("residue_start", lambda start: np.r_[0, 0, start[2:]]),
    ],
)
def test_a_bad_array_is_refused_by_name(protein, name, spoil):
    with pytest.raises(InputError, match=f"model's {name} must"):
        replace(protein, **{name: spoil(getattr(protein, name))})


def test_nothing_in_a_model_can_be_written_to_even_after_pickling(protein):
    given = with_header(protein, operators=np.eye(4)[None])
    for model in (given, pickle.loads(pickle.dumps(given))):
        arrays = [getattr(model, each.name) for each in fields(model) if each.name != "header"]
        for array in (*arrays, model.header.operators, model.residue_of_atom, model.central_atoms):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = array[0]
        with pytest.raises(TypeError):
            model.header.sequences["A"] = ()


def test_a_model_shares_nothing_that_its_maker_can_change(protein):
    xyz, sequences = protein.xyz.copy(), {"A": ("GLY",)}
    view = xyz[:]
    view.flags.writeable = False
    models = [replace(protein, xyz=each, header=Header(sequences=sequences)) for each in (xyz, view)]
    xyz += 1
    sequences.clear()
    assert all(np.array_equal(model.xyz, protein.xyz) and model.header.sequences for model in models)


def test_the_ids_that_projects_store_never_change():
    ids = ids_of_labels(np.array(["A", "A", "A", "zz"]), np.array([1, -3, 1, 9999]), np.array(["", "", "B", ""]))
    assert ids.tolist() == [1977214719176836, 4347554636594667, 6156467482309100, 2174305496096035]


def test_a_model_joined_to_itself_has_no_id_twice(protein):
    assert concatenate([protein, protein]).index_in(protein).tolist() == [*range(52), *[-1] * 52]
