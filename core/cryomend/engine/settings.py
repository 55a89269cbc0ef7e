"""What a user may choose about a refinement, and what comes back."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cryomend.model.model import Model

Effort = Literal["quick", "standard", "thorough"]


@dataclass(frozen=True, eq=False)
class Settings:
    effort: Effort = "standard"
    seed: int = 0
    excluded_entries: frozenset[str] = frozenset()
    """Lower-case PDB ids that may not supply fragments."""
    movable: np.ndarray | None = None
    """For each residue, whether it may move. By default all do."""
    confidence: np.ndarray | None = None
    """For each residue, a predictor's pLDDT from 0 to 1, or NaN."""
    displacement: np.ndarray | None = None
    """For each residue, how far in Å it has been moved from where the user had it; infinite if it was built."""
    operators: np.ndarray = field(default_factory=lambda: np.eye(4)[None])
    """(copies, 4, 4), the identity first: where symmetry puts the model. Each one's inverse is among them."""
    restraint_files: tuple[str, ...] = ()
    polish_ensemble: bool = False
    """Whether the trajectories' models are relaxed as the result is, to be saved."""


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model
    ensemble: tuple[Model, ...]
    """The trajectories' own models, best first, with the atoms of `model`."""
    notes: tuple[str, ...] = ()
