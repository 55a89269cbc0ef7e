"""The record of the maps that a model has been fitted to, which decides whether another map can test it."""

import re

import numpy as np

from cryomend.model import plddt
from cryomend.model.model import Model, SeenMap

UNKNOWN_MAP = SeenMap("0" * 16, "a map that is not on record")
# One line for each map, the same in mmCIF and PDB files. The sum shows whether another program has moved atoms since.
_LINE = "cryomend fitted to map {} {}"
_SUM_LINE = "cryomend coordinate sum {}"
_PATTERN = re.compile(r"cryomend fitted to map ([0-9a-f]{16}) ([\w.+ -]*)", re.ASCII)
_SUM_PATTERN = re.compile(r"cryomend coordinate sum (\d+)")
_LONGEST_NAME = 28
"""What a PDB remark has room for."""


def record_lines(model: Model) -> list[str]:
    seen = model.header.maps_seen
    lines = [_LINE.format(key, re.sub(r"[^\w.+ -]", "_", name, flags=re.ASCII)[-_LONGEST_NAME:]) for key, name in seen]
    lines += [plddt.RECORD.format(model.header.b_column)] if model.header.b_column else []
    return [*lines, _SUM_LINE.format(_coordinate_sum(model))] if seen else []


def read_record(text: str, model: Model, from_microscopy: bool) -> tuple[SeenMap, ...]:
    """From the text of the file that held `model`. One that came `from_microscopy` was fitted to some map."""
    seen = tuple(SeenMap(key, name.strip()) for key, name in _PATTERN.findall(text))
    complete = _SUM_PATTERN.findall(text) == [str(_coordinate_sum(model))] if seen else not from_microscopy
    return seen if complete or UNKNOWN_MAP in seen else (*seen, UNKNOWN_MAP)


def _coordinate_sum(model: Model) -> int:
    return int(np.abs(np.rint(model.xyz * 1000).astype(np.int64)).sum())
