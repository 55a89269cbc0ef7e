"""A job's options, from what users type to the refinement's settings."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast, get_args

import numpy as np

from cryomend.engine.settings import Effort, Settings
from cryomend.errors import InputError
from cryomend.files import PathLike, read_text
from cryomend.jobs.catalogue import MAX_SEED
from cryomend.model.model import Model
from cryomend.model.selection import select_residues

Selection = str | np.ndarray
"""Text such as "A:12-40,B", or a mask of the input model's residues."""
Restraints = PathLike | Sequence[PathLike]
Exclusions = PathLike | Collection[str]
"""A file of PDB ids, or the ids."""

# An id may carry a chain (1abcA, 1abc_A), or be in the extended form (pdb_00001abc).
_PDB_ID = re.compile(r"(?:pdb_0000|pdb)?([0-9][a-z0-9]{3})(?:[_.:-]\w+|[a-z0-9]{1,2})?")


def make_settings(
    restraints: Restraints = (), exclude_fragments: Exclusions = (), effort: str = "standard", seed: int = 0
) -> Settings:
    if effort not in get_args(Effort):
        raise InputError(f"There is no effort '{effort}'. Choose quick, standard or thorough.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"A seed of {seed} is not possible. Give a whole number from 0 to {MAX_SEED}.")
    files = [restraints] if isinstance(restraints, str | os.PathLike) else restraints
    for path in files:
        read_text(path)  # so that a mistyped name is found now
    return Settings(
        effort=cast(Effort, effort),
        seed=seed,
        excluded_entries=excluded_entries(exclude_fragments),
        restraint_files=tuple(os.fspath(path) for path in files),
    )


def check_count(name: str, count: int | None, most: int) -> None:
    if count is not None and not 1 <= count <= most:
        raise InputError(f"{count} {name} is not possible. Give a number from 1 to {most}.")


def check_threads(threads: int | None) -> None:
    check_count("threads", threads, 1024)  # more is a slip of the hand


def residue_mask(model: Model, selection: Selection) -> np.ndarray:
    if isinstance(selection, str):
        return select_residues(model, selection)
    mask = np.asarray(selection)
    if mask.dtype != bool or mask.shape != (model.residue_count,):
        raise InputError(f"A selection must be text such as A:12-40, or {model.residue_count} booleans, one a residue.")
    return mask


def with_movable(model: Model, select: Selection | None, freeze: Selection | None) -> Model:
    movable = np.ones(model.residue_count, bool) if select is None else residue_mask(model, select)
    if freeze is not None:
        movable = movable & ~residue_mask(model, freeze)
    if not movable.any():
        raise InputError("No residue is left free to change. Select more, or freeze less.")
    return replace(model, movable=movable)


def excluded_entries(source: Exclusions) -> frozenset[str]:
    if isinstance(source, str | os.PathLike):
        name, words = str(source), re.findall(r"[^\s,;\"']+", re.sub("#.*", "", read_text(source)))
    else:
        name, words = "The list of excluded entries", list(source)
    entries = set()
    for word in words:
        if not (match := _PDB_ID.fullmatch(word.lower())):
            raise InputError(f"{name} holds '{word[:40]}', which is not a PDB id such as 1abc. Start comments with #.")
        entries.add(match[1])
    return frozenset(entries)
