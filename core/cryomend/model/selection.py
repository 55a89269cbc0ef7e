"""Lists of residues as users type them, such as A:12-40,B."""

import re

import numpy as np

from cryomend.errors import InputError
from cryomend.model.along_chain import runs_of
from cryomend.model.model import Model

_RESIDUE = r"(-?[0-9]{1,9})([A-Za-z]?)"
_MOST_LISTED = 12
_PART = re.compile(rf"([^:]+)(?::{_RESIDUE}(?:-{_RESIDUE})?)?")


def select_residues(model: Model, selection: str) -> np.ndarray:
    """A mask of residues. A range holds its ends, and an end with no insertion code holds all codes of its number."""
    tidy = re.sub(r"\s*([:-])\s*", r"\1", re.sub("[–—−]", "-", selection))
    parts = re.findall(r"[^,;\s]+", tidy)
    if not parts:
        raise InputError("The selection is empty. Write it like A:12-40,B.")
    return np.logical_or.reduce([_select_part(model, part) for part in parts])


def describe_selection(model: Model, mask: np.ndarray) -> str:
    """The text that selects the residues of `mask`."""
    parts = []
    for chain in dict.fromkeys(model.chain[mask].tolist()):
        members = np.flatnonzero(model.chain == chain)
        if mask[members].all():
            parts.append(chain)
            continue
        members = members[np.argsort(model.number[members], kind="stable")]
        for first, last in runs_of(mask[members]):
            run = members[first : last + 1]
            cut_short = last + 1 < len(members) and model.number[members[last + 1]] == model.number[run[-1]]
            # A range that ended at a bare number would take that number's insertions too.
            pieces = (run[:-1], run[-1:]) if cut_short and not model.insertion[run[-1]] else (run,)
            parts += [model.range_label(piece[0], piece[-1]) for piece in pieces if len(piece)]
    return ",".join(parts)


def short_selection(model: Model, mask: np.ndarray) -> str:
    """`describe_selection` for a sentence, cut short where it is long."""
    parts = describe_selection(model, mask).split(",")
    return ",".join(parts[:_MOST_LISTED]) + (f" and {len(parts) - _MOST_LISTED} more" * (len(parts) > _MOST_LISTED))


def _select_part(model: Model, part: str) -> np.ndarray:
    if not (match := _PART.fullmatch(part)):
        raise InputError(f"Cannot understand the selection '{part}'. Write it like A:12-40,B.")
    chain, first, first_code, last, last_code = match.groups()
    in_chain = model.chain == chain
    if not in_chain.any():
        chains = ", ".join(dict.fromkeys(model.chain.tolist()))
        raise InputError(f"The selection '{part}' names chain {chain}, but the model has only {chains}.")
    if first is None:
        return in_chain
    codes = np.char.upper(model.insertion)
    if last is None:
        chosen = (model.number == int(first)) & (codes == first_code.upper())
    else:
        chosen = (model.number >= int(first)) & (model.number <= int(last))
        chosen &= (model.number != int(first)) | (codes >= first_code.upper())
        if last_code:
            chosen &= (model.number != int(last)) | (codes <= last_code.upper())
    if not (chosen & in_chain).any():
        numbers = model.number[in_chain]
        raise InputError(
            f"The selection '{part}' holds no residue. Chain {chain} runs from {numbers.min()} to {numbers.max()}."
        )
    return chosen & in_chain
