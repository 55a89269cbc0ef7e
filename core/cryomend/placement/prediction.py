"""What a structure predictor says of its own model: the predicted aligned error."""

import json
import math
import zipfile
from typing import IO, Any, NamedTuple

import numpy as np

from cryomend.errors import InputError
from cryomend.files import PathLike, read_text, read_up_to, reading
from cryomend.model.chains import is_polymer
from cryomend.model.model import Model
from cryomend.placement.tokens import token_rows

_LARGEST_PAE_FILE = 1 << 29  # AlphaFold 3's limit of 5,120 tokens makes about 300 MB
_MATRIX_KEYS = ("pae", "predicted_aligned_error")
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
    """Read the JSON of the AlphaFold database (either layout), ColabFold or AlphaFold, or Boltz's or Chai's array."""
    try:
        record = _record(path)
        error = _matrix(record)
        tokens = list(zip(record.get("token_chain_ids", ()), record.get("token_res_ids", ()), strict=True))
        named = {token: row for row, token in enumerate(tokens)}
        if error.ndim != 2 or error.shape[0] != error.shape[1] or len(tokens) not in (0, len(error)):
            raise ValueError("not square")
        if len(error) < 2 or not (error >= 0).all():
            raise ValueError("not distances")
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, zipfile.BadZipFile) as problem:
        raise InputError(
            f"{path} holds no matrix of predicted aligned errors. Give the predictor's file with one model's 'pae' or "
            "'predicted_aligned_error' in it: not AlphaFold 3's summary, nor Chai's scores."
        ) from problem
    polymer, keys = is_polymer(model), zip(model.chain.tolist(), model.number.tolist(), strict=True)
    row = np.array([named.get(key, -1) for key in keys]) if named else token_rows(model, error)
    if row is None:
        raise InputError(
            f"{path} describes {len(error)} residues and ligand atoms, and the model does not tell which are its own. "
            "Give the untrimmed prediction that came with this file, or leave the file out."
        )
    if (row[polymer] < 0).any():
        raise InputError(
            f"{path} describes {len(error)} residues, and {model.label(np.flatnonzero(polymer & (row < 0))[0])} is "
            "not one of them. Give the file that came with this model, and keep the predictor's chains and numbers."
        )
    return AlignedError(error, np.where(polymer, row, -1))


def _record(path: PathLike) -> Any:
    with reading(path) as stream:
        magic = stream.read(len(np.lib.format.MAGIC_PREFIX))
        stream.seek(0)
        if magic == np.lib.format.MAGIC_PREFIX:
            return {"pae": _array(stream, path)}
        if magic.startswith(b"PK"):
            archive = zipfile.ZipFile(stream)
            keys = [key for key in _MATRIX_KEYS if f"{key}.npy" in archive.namelist()]
            return {"pae": _array(archive.open(f"{keys[0]}.npy"), path)}
    content = json.loads(read_text(path, _LARGEST_PAE_FILE))
    return content[0] if isinstance(content, list) else content


def _array(stream: IO[bytes], path: PathLike) -> np.ndarray:
    """A .npy matrix. `numpy.load` would claim whatever memory the header asks for."""
    if np.lib.format.read_magic(stream) != (1, 0):  # later versions are for headers that no matrix needs
        raise ValueError("not a plain array")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fiu" or min(shape) < 1:
        raise ValueError("not numbers")
    if math.prod(shape) * max(dtype.itemsize, 4) > _LARGEST_PAE_FILE:
        raise InputError(f"{path} unpacks to over the limit of {_LARGEST_PAE_FILE >> 20} MB. Is it the right file?")
    values = np.frombuffer(read_up_to(stream, math.prod(shape) * dtype.itemsize), dtype)
    return values.reshape(shape, order="F" if fortran_order else "C").squeeze()


def _matrix(record: dict[str, Any]) -> np.ndarray:
    if "distance" in record:
        return np.array(record["distance"], np.float32).reshape(math.isqrt(len(record["distance"])), -1)
    return np.asarray(record["pae" if "pae" in record else "predicted_aligned_error"], np.float32)
