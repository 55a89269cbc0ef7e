"""What a workbench gives back, in plain types that a window can hold without importing the engine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cryomend.model.model import Model


class Problem(NamedTuple):
    first: int
    last: int
    probability: float
    reason: str
    repair: str
    advice: str = ""


@dataclass(frozen=True, eq=False)
class Scores:
    model: Model
    """The model that was scored, whose residues everything here indexes."""
    tracks: dict[str, np.ndarray]
    """One value a residue."""
    problems: tuple[Problem, ...]
    frequency: np.ndarray
    curves: dict[str, np.ndarray]
    figures: dict[str, float]
    """Without those against a test map that the model may have seen."""
    table: tuple[tuple[str, str], ...]
    verdict: str
    outlook: str
    """What it means that no more problems are listed."""
    summary: str
    operators: np.ndarray | None
    """Where symmetry puts the mates that the model itself lacks."""
    deep: bool
    """Whether other registers and fragments were tried, which the first, quick scores leave out."""
    sealed: bytes
    """The whole validation, for a workbench to update after an edit or to write as a report."""


class Scored(NamedTuple):
    scores: Scores | None
    notes: tuple[str, ...] = ()
    misfit: str = ""
    voxel_size: float | None = None
    """The size at which the model would fit, if that is the cause of the `misfit`."""


class Offer(NamedTuple):
    model: Model
    label: str
    score: str
    better: bool
