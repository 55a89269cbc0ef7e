import json

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.placement.prediction import read_pae

ERROR = np.random.default_rng(0).integers(30, size=(141, 141))
NUMBERS = np.indices(ERROR.shape).reshape(2, -1) + 1
LAYOUTS = {
    "database": [{"predicted_aligned_error": ERROR.tolist(), "max_predicted_aligned_error": 31.75}],
    "old": [{"residue1": NUMBERS[0].tolist(), "residue2": NUMBERS[1].tolist(), "distance": ERROR.ravel().tolist()}],
    "colabfold": {"pae": ERROR.tolist(), "plddt": [90] * 141},
    "alphafold3": {
        "pae": np.pad(ERROR, (2, 0)).tolist(),
        "token_chain_ids": ["L", "L", *"A" * 141],
        "token_res_ids": [1, 1, *range(1, 142)],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("trimmed", [0, 10])
def test_every_layout_gives_the_same_errors_also_for_a_trimmed_model(alpha_chain, tmp_path, layout, trimmed):
    (path := tmp_path / "pae.json").write_text(json.dumps(LAYOUTS[layout]))
    pae = read_pae(path, alpha_chain.keep_residues(alpha_chain.number > trimmed))
    assert pae.between(np.array([20 - trimmed]), np.array([70 - trimmed])) == (ERROR[20, 70] + ERROR[70, 20]) / 2
    assert pae.row[-1] == -1


@pytest.mark.parametrize("text", ["", "[]", "3", '{"ptm": 0.9}', '{"pae": [[1, 2], [3]]}', '{"pae": [[null]]}'])
def test_other_files_are_refused_by_name(alpha_chain, tmp_path, text):
    (path := tmp_path / "summary.json").write_text(text)
    with pytest.raises(InputError, match="summary.json"):
        read_pae(path, alpha_chain)


def test_another_models_file_is_refused(deposited, tmp_path):
    (path := tmp_path / "pae.json").write_text(json.dumps({"pae": np.ones((200, 200)).tolist()}))
    with pytest.raises(InputError, match="describes 200 residues"):
        read_pae(path, deposited)
