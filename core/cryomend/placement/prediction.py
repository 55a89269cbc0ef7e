"""What a structure predictor says of its own model: the predicted aligned error."""

import json
import math
from typing import Any, NamedTuple

import numpy as np

from cryomend.errors import InputError
from cryomend.files import PathLike, read_text
from cryomend.model.chains import is_polymer
from cryomend.model.model import Model

_LARGEST_PAE_FILE = 1 << 29  # AlphaFold 3's limit of 5,120 tokens makes about 300 MB
UNRELATED = 32.0
"""The aligned error, in Å, of residues that a file does not relate. AlphaFold's own scale ends there."""


class AlignedError(NamedTuple):
    error: np.ndarray
    """The file's matrix, in Å."""
    row: np.ndarray
    """Each residue's row in it, or -1."""

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The mean of the two errors of each pair of residues."""
        a, b = self.row[first], self.row[second]
        return np.where((a >= 0) & (b >= 0), (self.error[a, b] + self.error[b, a]) / 2, UNRELATED)


def read_pae(path: PathLike, model: Model) -> AlignedError:
    """Read the JSON of the AlphaFold database (either layout), ColabFold, or AlphaFold 2 or 3."""
    try:
        content = json.loads(read_text(path, _LARGEST_PAE_FILE))
        record = content[0] if isinstance(content, list) else content
        error = _matrix(record)
        tokens = list(zip(record.get("token_chain_ids", ()), record.get("token_res_ids", ()), strict=True))
        named = {token: row for row, token in enumerate(tokens)}
        if error.ndim != 2 or error.shape[0] != error.shape[1] or len(tokens) not in (0, len(error)):
            raise ValueError("not square")
        if not (error >= 0).all():
            raise ValueError("not distances")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as problem:
        raise InputError(
            f"{path} holds no matrix of predicted aligned errors. Give the predictor's JSON file with 'pae' or "
            "'predicted_aligned_error' in it; from AlphaFold 3, the full data and not the summary."
        ) from problem
    polymer = is_polymer(model)
    if named:
        row = np.array([named.get(key, -1) for key in zip(model.chain.tolist(), model.number.tolist(), strict=True)])
    elif polymer.sum() == len(error):
        row = np.cumsum(polymer) - 1
    else:  # trimmed since, or copies of one chain: the numbering still tells, if it all fits
        row = np.where(model.number <= len(error), model.number - 1, -1)
        names = set(zip(row[polymer].tolist(), model.residue_name[polymer].tolist(), strict=True))
        if len(names) > len(np.unique(row[polymer])):
            row[:] = -1
    if (row[polymer] < 0).any():
        raise InputError(
            f"{path} describes {len(error)} residues, and {model.label(np.flatnonzero(polymer & (row < 0))[0])} is "
            "not one of them. Give the file that came with this model, and keep the predictor's chains and numbers."
        )
    return AlignedError(error, np.where(polymer, row, -1))


def _matrix(record: dict[str, Any]) -> np.ndarray:
    if "distance" in record:
        return np.array(record["distance"], np.float32).reshape(math.isqrt(len(record["distance"])), -1)
    return np.array(record["pae" if "pae" in record else "predicted_aligned_error"], np.float32)
