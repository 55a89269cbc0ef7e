"""What a job gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cryomend.files import PathLike, check_output, make_folder, write_json
from cryomend.maps.correlation import cc_mask
from cryomend.maps.density_map import DensityMap
from cryomend.maps.target import Target
from cryomend.model.formats.io import write_model
from cryomend.model.model import Model
from cryomend.model.movement import FAR, MovedStretch
from cryomend.validation.scores.cross_validation import MaskedModel

if TYPE_CHECKING:
    from cryomend.validation.result import Validation

_RANKS_IN_SUMMARY = 5


class FitScores(NamedTuple):
    """Correlations from -1 to 1, as `maps.correlation.cc_mask` and `Curves.average` define them."""

    cc_mask: float
    fsc_average: float
    free_fsc: float | None
    """The FSC-average against the test map."""

    @classmethod
    def of(cls, model: Model, target: Target) -> FitScores:
        masked = MaskedModel(model, target)

        def average(against: DensityMap) -> float:
            curves = masked.curves(against)
            return curves.average(curves.work)

        correlation = cc_mask(model, masked.box.grid, target.resolution, masked.model_map)
        return cls(correlation, average(target.density), average(target.test_map) if target.test_map else None)


@dataclass(frozen=True, eq=False)
class Result:
    model: Model
    """The finished model: with symmetry, the whole assembly."""
    start: Model
    unit: Model
    """What was worked on. The arrays by residue below, and `ensemble` and `validation`, describe it."""
    operators: np.ndarray
    """(copies, 4, 4), the identity first: where symmetry puts `unit`."""
    resolution: float
    before: FitScores
    after: FitScores
    unsupported: np.ndarray
    """For each residue, whether the map shows nothing there, so that the map did not place it."""
    moved: tuple[MovedStretch, ...] = ()
    """The stretches that a refinement left over 3 Å from the start, a rigid move of the whole aside."""
    members: Callable[[], tuple[Model, ...]] = field(default=tuple, repr=False)
    """Gives `ensemble`. A refinement's is relaxed only once it is asked for."""
    spread: np.ndarray | None = None
    """For each residue, the RMS distance in Å at which the search left its other solutions: where they disagree."""
    ranking: tuple[tuple[str, float], ...] = ()
    """For `register`, a label and a score for each member of `ensemble`."""
    flipped_map: DensityMap | None = None
    """Where `build` found the map to be mirrored, the other hand: the one that the model fits."""
    validation: Validation | None = None
    notes: tuple[str, ...] = ()
    written: tuple[Path, ...] = ()
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    @property
    def ensemble(self) -> tuple[Model, ...]:
        """Other solutions, best first."""
        return self.members()

    @property
    def cc_mask(self) -> float:
        return self.after.cc_mask

    @property
    def fsc_average(self) -> float:
        return self.after.fsc_average

    def save(self, path: PathLike, unit_only: bool = False) -> tuple[str, ...]:
        """Write the model, or one unit with its operators, as .cif or .pdb. Returns notes on shortened names."""
        check_output(path, self.inputs)
        if unit_only:
            return write_model(self.unit, path, self.resolution, self.operators)
        return write_model(self.model, path, self.resolution)

    def save_ensemble(self, folder: PathLike, suffix: str = ".cif") -> list[Path]:
        """Write each member of the ensemble to a numbered file in `folder`."""
        make_folder(folder)
        paths = [Path(folder, f"model_{rank:02}{suffix}") for rank in range(1, len(self.ensemble) + 1)]
        for path, model in zip(paths, self.ensemble, strict=True):
            check_output(path, self.inputs)
            write_model(model, path, self.resolution, self.operators)
        return paths

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"members": partial(tuple, self.members())}

    def as_json(self) -> dict[str, Any]:
        """The scores, with those of `validation` and its list of residues if the job made it."""
        record = self.validation.as_json() if self.validation else {}
        for index, residue in enumerate(record.get("residues", ())):
            residue["ensemble_spread"] = None if self.spread is None else round(float(self.spread[index]), 3)
        return record | {
            "cc_mask": self.cc_mask,
            "fsc_average": self.fsc_average,
            "before": self.before._asdict(),
            "after": self.after._asdict(),
            "copies": len(self.operators),
            "moved": [{"selection": each.selection, "distance": round(each.distance, 1)} for each in self.moved],
            "ranking": [{"label": label, "score": score} for label, score in self.ranking],
            "notes": list(dict.fromkeys([*self.notes, *record.get("notes", ())])),
        }

    def save_json(self, path: PathLike) -> None:
        check_output(path, self.inputs)
        write_json(path, self.as_json())

    def summary(self) -> str:
        lines = list(self.notes)
        if self.moved:
            listed = ", ".join(f"{each.selection} ({each.distance:.0f} Å)" for each in self.moved)
            lines.append(f"Moved over {FAR:g} Å from the start: {listed}.")
        lines += [""] if lines else []
        lines.append(f"{'':22}before   after")
        labels = ("CC_mask", "FSC-average", "FSC-average, test map")
        for label, before, after in zip(labels, self.before, self.after, strict=True):
            if before is not None and after is not None:
                lines.append(f"{label:22}{before:6.3f}  {after:6.3f}")
        if self.after.free_fsc is None or len(self.unit.header.maps_seen) > 1:
            lines.append("These figures are not cross-validated.")
        if self.ranking:
            lines += ["", *(f"{score:8.3f}  {label}" for label, score in self.ranking[:_RANKS_IN_SUMMARY])]
        if self.validation:
            untold = tuple(note for note in self.validation.notes if note not in self.notes)
            lines += ["", replace(self.validation, notes=untold).summary()]
        if self.written:
            lines += ["", *(f"Wrote {path}" for path in self.written)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Result: {self.model.residue_count} residues, CC_mask {self.before.cc_mask:.3f} to {self.cc_mask:.3f}>"
