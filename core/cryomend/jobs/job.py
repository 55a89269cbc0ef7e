"""The steps that jobs share, and the state that they pass on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cryomend.engine.settings import Settings
from cryomend.errors import PlacementError
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.choices import Selection, with_movable
from cryomend.jobs.diagnosis import Misfit, check_fit, check_scale, require_fit, typical_b
from cryomend.jobs.inputs import Inputs, paths_among
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import FitScores, Result
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fingerprint import having_seen
from cryomend.maps.model_density import map_and_model
from cryomend.maps.sharpening import difference_map, sharpened_map
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.placement.prediction import plddt_of
from cryomend.progress import Progress
from cryomend.sequence.fasta import parse_fasta, read_fasta
from cryomend.validation.findings import Depth, Findings
from cryomend.validation.fit import assess_fit
from cryomend.validation.result import Validation

Sequences = PathLike | Mapping[str, str]
"""A FASTA file, or one-letter sequences by name."""
COMPUTED_MAPS: dict[str, Callable[[Model, Target], DensityMap]] = {
    "sharpened": sharpened_map,
    "difference": difference_map,
    "model": lambda model, target: map_and_model(model, target.density, target.resolution)[1],
}


class Job:
    """A model on its way from the inputs to a result."""

    def __init__(
        self, inputs: Inputs, settings: Settings, outputs: Outputs, progress: Progress | None, *other_inputs: object
    ) -> None:
        self.inputs, self.settings, self.outputs = inputs, settings, outputs
        self.model, self.target, self.notes = inputs.model, inputs.target, list(inputs.notes)
        self.progress = progress or Progress()
        self.before: FitScores | None = None
        self._whole = self.model
        self._fit: tuple[Findings, Target] | None = None
        self.paths = inputs.paths + paths_among(*settings.restraint_files, *other_inputs)
        outputs.check(self.paths, self.model)
        self.progress.report("Checking the inputs", 0)

    def scores(self) -> FitScores:
        return FitScores.of(self.model, self.target)

    def choose(self, select: Selection | None, freeze: Selection | None = None) -> None:
        self.model = with_movable(self.model, select, freeze)

    def read_b_column(self) -> None:
        """Take pLDDT out of the B column, and give a start to every B that means nothing."""
        model, meaningless = self.model, np.full(self.model.atom_count, self.model.b.max() <= 1)
        if (confidence := plddt_of(model)) is not None:
            self.notes.append("The B column holds a predictor's confidence (pLDDT).")
            model = replace(model, confidence=confidence)
            meaningless |= np.isfinite(confidence)[model.residue_of_atom]
        self.model = replace(model, b=np.where(meaningless, typical_b(self.target.resolution), model.b))

    def as_given(self, model: Model) -> Model:
        """`model` as the user gets it: the map is on its record, and a B that only stood in is the input's again."""
        given = self.inputs.model
        if (stood_in := model.b == typical_b(self.target.resolution)).any():
            atom, residue = model.atom_index_in(given), model.index_in(given)[model.residue_of_atom]
            # A built residue has no confidence, and the lowest there is stands for that.
            b = np.where(residue >= 0, given.residue_mean(given.b)[residue], given.b.min())
            model = replace(model, b=np.where(stood_in, np.where(atom >= 0, given.b[atom], b), model.b))
        return having_seen(model.without_annotations(), self.target.density)

    def score_start(self) -> Misfit | None:
        """The first step of a job that may dock, which only a wrong voxel size stops."""
        self.before = self.scores()
        misfit = check_fit(self.model, self.target, self.before.cc_mask)
        if misfit and misfit.voxel_size:
            raise PlacementError(misfit.message)
        return misfit

    def remark_on_scale(self) -> None:
        """Said at once, so that the user can stop and correct it."""
        if misfit := check_scale(self.model, self.target):
            self.notes.append(misfit.message)
            self.progress.remark("Checking the inputs", misfit.message)

    def start_in_place(self, symmetry: str | None) -> None:
        """The first steps of a job that does not dock."""
        self.notes += require_fit(self.model, self.target)
        self.read_b_column()
        self.apply_symmetry(symmetry)
        self.before = self.scores()

    def apply_symmetry(self, symmetry: str | None) -> None:
        """Go on with one unit, and the operators that make the rest."""
        if symmetry is not None:
            from cryomend.symmetry.apply import with_symmetry

            self._whole = self.model
            self.model, operators, notes = with_symmetry(self.model, self.target, symmetry)
            self.target = replace(self.target, operators=operators)
            self.notes += notes
        elif self.model.header.operators is not None:
            copies = len(self.model.header.operators)
            self.notes.append(f"The file describes {copies} copies of the model. --symmetry model would use them.")

    def assembly(self, unit: Model) -> Model:
        """Copies take the names of the input's chains on which they lie."""
        if not self.target.symmetric:
            return unit
        from cryomend.symmetry.assembly import assembly_of

        return assembly_of(unit, self.target.operators, self._whole)

    def thread(self, sequence: Sequences | None, alignment: PathLike | None) -> None:
        """Give the model the target's residues and numbers."""
        if sequence is None and alignment is None:
            return
        from cryomend.editing.thread import thread_sequence

        aligned = None if alignment is None else read_fasta(alignment, gaps=True)
        self.model, notes = thread_sequence(self.model, read_sequences(sequence), aligned)
        self.notes += notes

    def build_missing(self, progress: Progress) -> None:
        from cryomend.building.complete import complete_model

        self.model, notes = complete_model(self.model, self.target, self.settings, progress)
        self.notes += notes

    def fit(self) -> Findings:
        """Kept for as long as the model and the target stay as they are."""
        if not self._fit or self._fit[0].model is not self.model or self._fit[1] is not self.target:
            self._fit = assess_fit(self.model, self.target), self.target
        return self._fit[0]

    def assess(self, depth: Depth, executor: Executor | None, progress: Progress) -> Validation:
        if depth == "fit":
            return Validation.of(self.fit())
        from cryomend.validation.assess import assess_model

        return Validation.of(
            assess_model(self.model, self.target, depth, self.settings, executor, progress, self.fit())
        )

    def computed_map(self, name: str) -> DensityMap:
        """One of `COMPUTED_MAPS`, from the full map where there is one, and the whole assembly."""
        return COMPUTED_MAPS[name](self.assembly(self.model), replace(self.target, density=self.target.full_map))

    def finish(self, validate: bool = False, members: Callable[[], tuple[Model, ...]] = tuple, **found: Any) -> Result:
        """Score the model and write the outputs. The model goes first, so that no later failure can cost it."""
        self.model = having_seen(self.model, self.target.density)
        unit = self.as_given(self.model)
        assert self.before is not None
        result = Result(
            model=self.assembly(unit),
            start=self.inputs.model,
            unit=unit,
            operators=self.target.operators,
            resolution=self.target.resolution,
            before=self.before,
            after=self.scores(),
            notes=tuple(dict.fromkeys(self.notes)),
            inputs=tuple(path.absolute() for path in self.paths),
            members=cache(lambda: tuple(map(self.as_given, members()))),
            **{"unsupported": np.zeros(self.model.residue_count, bool), **found},
        )
        result = self.outputs.write_model(result)
        if validate or self.outputs.json is not None:
            result = replace(result, validation=self.assess("quick", None, self.progress.part(0.98, 1)))
        return self.outputs.write_the_rest(result)


def read_sequences(sequence: Sequences | None) -> list[tuple[str, str]]:
    if isinstance(sequence, str | os.PathLike):
        return read_fasta(sequence)
    return [(name, letters) for name, text in (sequence or {}).items() for _, letters in parse_fasta(text)]
