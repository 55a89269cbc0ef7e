"""What validation finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from cryomend.model.along_chain import mask_of
from cryomend.model.model import Model
from cryomend.model.names import is_water
from cryomend.model.selection import short_selection
from cryomend.validation.scores.cross_validation import Curves
from cryomend.validation.scores.verdict import Verdict

if TYPE_CHECKING:
    from cryomend.validation.scores.geometry import Geometry

PROBABLY_WRONG = 0.5
COARSEST_JUDGED = 6.0
"""In Å: beyond the decoys that the triage was fitted on."""
# By judgement: a density level and an error probability at which a residue cannot be called right.
_WEAK, _UNCLEAR = 0.4, 0.3
Depth = Literal["fit", "quick", "deep"]
"""How far validation goes: map-model scores alone; also geometry and triage; also a trial rebuild for the triage."""
Repair = Literal["rebuild", "register", "relax", "flip", "delete"]


@dataclass(frozen=True)
class Segment:
    """A stretch that is probably wrong."""

    first: int
    last: int
    """Residue indices, inclusive."""
    probability: float
    """The highest of its residues' error probabilities."""
    reason: str
    repair: Repair
    advice: str
    """The repair in words."""
    shift: int = 0
    """For a register error, by how many residues."""


@dataclass(frozen=True, eq=False)
class Findings:
    """Arrays are by residue of `model`. At a depth of "fit" those that were not computed hold NaN."""

    model: Model
    resolution: float
    map_name: str
    test_map_name: str | None
    depth: Depth
    cc_mask: float
    cc_mask_free: float | None
    curves: Curves
    model_resolution: float | None
    """Where the FSC with the model falls to 0.5. At a depth of "fit" it is not sought past `resolution`."""
    verdict: Verdict
    cc: np.ndarray
    cc_free: np.ndarray | None
    """Correlation with the test map, over a window of residues."""
    qscore: np.ndarray
    mean_qscore: float
    """Over heavy atoms."""
    geometry: Geometry | None
    error_probability: np.ndarray
    """The probability that a residue is over 2 Å from where it belongs."""
    segments: tuple[Segment, ...]
    """Worst first."""
    density_level: np.ndarray
    """The coarse density at a residue, as a share of that at the model's better ones."""
    unsupported: np.ndarray
    """Whether the map shows nothing at a residue."""
    operators: np.ndarray
    """Where symmetry puts `model`."""
    evidence: dict[str, np.ndarray] = field(default_factory=dict)
    """The measures behind `error_probability`."""
    notes: tuple[str, ...] = ()

    @property
    def fsc_average(self) -> float:
        return self.curves.average(self.curves.work)

    @property
    def fsc_average_free(self) -> float | None:
        return None if self.curves.free is None else self.curves.average(self.curves.free)

    @property
    def probably_wrong(self) -> np.ndarray:
        return self.error_probability > PROBABLY_WRONG

    @property
    def outlook(self) -> str:
        """What it means that no more segments are listed. A map cannot show an error where it is weak or coarse."""
        if self.depth == "fit":
            return "At this depth only low correlation and missing density are looked for."
        if max(self.resolution, self.model_resolution or 0) > COARSEST_JUDGED:
            return "The map is too coarse to show errors of 2 Å, so a stretch that is not listed may still be wrong."
        listed = mask_of([(segment.first, segment.last) for segment in self.segments], self.model.residue_count)
        unclear = ((self.density_level < _WEAK) | (self.error_probability > _UNCLEAR)) & ~listed & ~is_water(self.model)
        nothing = f"No {'other ' * bool(self.segments)}stretch of the model looks wrong"
        if not unclear.any():
            return f"{nothing}."
        where = short_selection(self.model, unclear)
        return f"The map is too weak or unclear to judge {where}. Elsewhere, {nothing.lower()}."

    def selection(self, segment: Segment) -> str:
        """A segment as `--select` spells it."""
        return self.model.range_label(segment.first, segment.last)
