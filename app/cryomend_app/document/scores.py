"""What validation found, in plain types that the window can take from a worker without importing the engine."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cryomend.model.model import Model


@dataclass(frozen=True)
class Problem:
    first: int
    last: int
    probability: float
    reason: str
    repair: str
    advice: str = ""

    def renumbered(self, new_index: np.ndarray) -> Problem | None:
        """`new_index` has -1 for residues that have gone."""
        left = new_index[self.first : self.last + 1]
        left = left[left >= 0]
        return replace(self, first=int(left.min()), last=int(left.max())) if len(left) else None


@dataclass(frozen=True, eq=False)
class Scores:
    model: Model
    """The model that was scored, whose residues everything here indexes."""
    tracks: dict[str, np.ndarray]
    """One value a residue, under the names of the colourings that show them."""
    problems: tuple[Problem, ...]
    frequency: np.ndarray
    curves: dict[str, np.ndarray]
    figures: dict[str, float]
    table: tuple[tuple[str, str], ...]
    verdict: str
    outlook: str
    """What it means that no more problems are listed."""
    operators: np.ndarray | None
    """Where symmetry puts the mates that the model itself lacks."""
    deep: bool
    """Whether other registers and fragments were tried, which the first, quick scores leave out."""
    sealed: bytes
    """The core's own result, which only workers open: to update it after an edit, or to write its report."""

    def of(self, model: Model) -> Scores:
        """Tied to the window's own copy of the model that the worker scored."""
        return replace(self, model=model)
