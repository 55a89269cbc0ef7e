"""Residues as the window lists them."""

from functools import lru_cache

import numpy as np

from cryomend.model.along_chain import runs_of
from cryomend.model.model import Model
from cryomend.model.movement import FAR, MovedStretch, movement


def runs(model: Model, mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each stretch of `mask` within one chain."""
    return runs_of(mask, model.chain == np.roll(model.chain, -1))


@lru_cache(maxsize=2)
def still_moved(model: Model, moved: tuple[MovedStretch, ...]) -> tuple[tuple[int, int, MovedStretch], ...]:
    """Those of `moved` that `model` has far from their start, each after the indices of its ends."""
    found = []
    for stretch in moved:
        here = stretch.before.index_in(model)
        if (movement(model, stretch.before) > FAR).any():
            found.append((int(here[here >= 0].min()), int(here.max()), stretch))
    return tuple(found)


def residue_text(model: Model, residue: int) -> str:
    return f"{str(model.residue_name[residue]).capitalize()} {model.label(residue)}"
