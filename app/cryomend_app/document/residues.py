"""Residues by name and number, so that a selection or a score can follow them from one model to the next."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from cryomend.model.along_chain import runs_of
from cryomend.model.model import Model
from cryomend.model.movement import FAR, MovedStretch, residue_places


def same_residues(first: Model, second: Model) -> bool:
    return first is second or all(
        np.array_equal(getattr(first, name), getattr(second, name)) for name in ("number", "chain", "insertion")
    )


@lru_cache(maxsize=4)
def residue_indices(model: Model) -> dict[str, int]:
    """Each residue's index, by its label."""
    rows = zip(model.chain.tolist(), model.number.tolist(), model.insertion.tolist(), strict=True)
    return {f"{chain}:{number}{insertion}": index for index, (chain, number, insertion) in enumerate(rows)}


@lru_cache(maxsize=4)
def counterparts(source: Model, target: Model) -> np.ndarray:
    """For each residue of `target`, the index of the same residue in `source`, or -1."""
    if same_residues(source, target):
        return np.arange(target.residue_count)
    known, found = residue_indices(source), np.full(target.residue_count, -1)
    for label, index in residue_indices(target).items():
        found[index] = known.get(label, -1)
    return found


def carried(values: np.ndarray, source: Model, target: Model, absent: float | bool) -> np.ndarray:
    """One value for each residue of `source`, rearranged for the residues of `target`."""
    found = counterparts(source, target)
    return np.where(found >= 0, values[found], absent)


@lru_cache(maxsize=4)
def central_atoms(model: Model) -> np.ndarray:
    """The atom that stands for each residue: its Cα, its C3', or else its first."""
    alpha, sugar = model.atoms_named("CA"), model.atoms_named("C3'")
    return np.where(alpha >= 0, alpha, np.where(sugar >= 0, sugar, model.residue_start[:-1]))


def movement(before: Model, after: Model) -> np.ndarray:
    """How far each residue of `after` lies from its place in `before`, or NaN if it is new."""
    found = counterparts(before, after)
    distance = np.linalg.norm(after.xyz[central_atoms(after)] - before.xyz[central_atoms(before)[found]], axis=1)
    return np.where(found >= 0, distance, np.nan)


def runs(model: Model, mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each stretch of `mask` within one chain."""
    return runs_of(mask, model.chain == np.roll(model.chain, -1))


@lru_cache(maxsize=2)
def still_moved(model: Model, moved: tuple[MovedStretch, ...]) -> tuple[tuple[int, int, MovedStretch], ...]:
    """Those of `moved` that `model` has far from their start, each after the indices of its ends."""
    known, places, found = residue_indices(model), residue_places(model), []
    for stretch in moved:
        before = stretch.before
        here = np.array([known.get(before.label(residue), -1) for residue in range(before.residue_count)])
        if (np.linalg.norm(places[here] - residue_places(before), axis=1)[here >= 0] > FAR).any():
            found.append((int(here[here >= 0].min()), int(here.max()), stretch))
    return tuple(found)


def residue_text(model: Model, residue: int) -> str:
    return f"{str(model.residue_name[residue]).capitalize()} {model.label(residue)}"
