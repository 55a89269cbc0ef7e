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
    for name in whole:
        arrays = {key: value for key, value in whole.items() if key != name}
        with pytest.raises(InputError, match="damaged"):
            model_from_arrays(arrays | ({name: damage(whole[name])} if damage else {}))
