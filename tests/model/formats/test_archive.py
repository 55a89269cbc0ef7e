import io
from dataclasses import replace

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.model.formats.archive import model_from_arrays, model_to_arrays
from cryomend.model.model import AtomAddress, Header, Link


def test_a_model_is_stored_exactly_without_pickle(protein):
    link = Link(AtomAddress("A", 2, "", "C"), AtomAddress("A", 3, "B", "N", "A"), "joined")
    header = Header("å.cif", (link,), {"A": ("GLY",)}, ("a note",), np.eye(4)[None] / 3, "data_x\n_a.b c\n")
    model = replace(protein, xyz=protein.xyz / 3, header=header)
    stream = io.BytesIO()
    np.savez(stream, **model_to_arrays(model))
    again = model_from_arrays(np.load(io.BytesIO(stream.getvalue()), allow_pickle=False))
    np.testing.assert_equal(model_to_arrays(again), model_to_arrays(model))
    assert again.header == header


@pytest.mark.parametrize("damage", [None, lambda array: array[:-1], lambda array: np.zeros(array.shape, complex)])
def test_damage_to_any_array_is_refused(protein, damage):
    whole = model_to_arrays(protein)
    for name in whole.keys() - (set() if damage else {"residue_id"}):  # version 1 projects have no ids
        arrays = {key: value for key, value in whole.items() if key != name}
        with pytest.raises(InputError, match="damaged"):
            model_from_arrays(arrays | ({name: damage(whole[name])} if damage else {}))


def test_ids_are_stored_and_come_from_the_labels_where_they_were_not(protein):
    arrays = model_to_arrays(replace(protein, number=protein.number + 10))
    assert np.array_equal(model_from_arrays(arrays).residue_id, protein.residue_id)
    del arrays["residue_id"]
    assert model_from_arrays(arrays).index_in(protein).tolist() == [*range(10, 52), *[-1] * 10]
