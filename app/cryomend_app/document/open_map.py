"""A map that is open, with what the window needs to draw it quickly."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cryomend.maps.density_map import DensityMap, check_finite
from cryomend.model.model import Model
from cryomend_app.document.binning import for_overview, sampled_values

Role = Literal["main", "half1", "half2", "test", "view", "difference"]
ROLE_NAMES: dict[Role, str] = {
    "main": "Refine against",
    "half1": "Half map 1",
    "half2": "Half map 2",
    "test": "Test map",
    "view": "View only",
    "difference": "Difference",
}
RIVALS: dict[Role, tuple[Role, ...]] = {
    "main": ("main",),
    "half1": ("half1",),
    "half2": ("half2", "test"),
    "test": ("half2", "test"),
    "view": (),
    "difference": (),
}
"""The roles that other maps give up when one takes this role."""


@dataclass(frozen=True, eq=False)
class Contents:
    density: DensityMap
    overview: DensityMap
    """Binned until all of it contours at once."""
    counts: np.ndarray
    edges: np.ndarray
    """A histogram of the values."""
    mean: float
    sigma: float
    disputed: bool = False
    """Whether the header places the map in two ways, so that each new model must settle which."""

    @staticmethod
    def of(density: DensityMap) -> Contents:
        sample, overview = sampled_values(density), for_overview(density)
        for values in (overview.values, sample):  # the reader leaves a large map on the disk, unchecked
            check_finite(values, density.name)
        counts, edges = np.histogram(sample, 160)
        return Contents(density, overview, counts, edges, float(sample.mean()), float(sample.std()) or 1.0)

    @staticmethod
    def placed(density: DensityMap, model: Model | None) -> tuple[Contents, tuple[str, ...]]:
        """Where jobs would place it for `model`, with a note if there was a choice."""
        disputed, notes = density.other_origin is not None, tuple[str, ...]()
        if disputed and model:
            from cryomend.jobs.inputs import settle_origin  # slow to import, and seldom needed

            density, notes = settle_origin(model, density, 5.0)
        return replace(Contents.of(density), disputed=disputed), notes


@dataclass(frozen=True, eq=False)
class OpenMap:
    name: str
    role: Role
    path: Path | None
    """None for a map that was computed here, which a project then holds itself."""
    contents: Contents | None
    """None while a project's map cannot be found."""
    fingerprint: str = ""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
