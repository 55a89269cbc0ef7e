"""The steps that jobs share, and the state that they pass on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cryomend.editing.atoms import trimmed_side_chains
from cryomend.editing.residues import delete
from cryomend.editing.restoring import cut_back, with_given_b
from cryomend.engine.settings import Settings
from cryomend.errors import PlacementError
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.choices import Selection, residue_mask, with_movable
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
from cryomend.model.plddt import plddt_of
from cryomend.model.selection import short_selection
from cryomend.progress import Progress
from cryomend.sequence.fasta import parse_fasta, read_fasta
from cryomend.topology.chemistry import with_chemistry
from cryomend.validation.findings import Depth, Findings
from cryomend.validation.fit import assess_fit
from cryomend.validation.losses import changes_of_composition, cost_of_exact_copies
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
        self.progress = (progress or Progress()).showing(self.as_given)  # a stopped job's model is kept too
        self.before: FitScores | None = None
        self._fit: tuple[Findings, Target] | None = None
        self._whole = self._accounted = self.model
        """The model before symmetry reduced it, and after the last change that a note explains."""
        self._frozen, self._trimmed = np.zeros(self.model.residue_count, bool), np.zeros(0, int)
        self._has_plddt = False
        self.paths = inputs.paths + paths_among(*settings.restraint_files, *other_inputs)
        outputs.check(self.paths, self.model)
        self.progress.report("Checking the inputs", 0)

    def scores(self) -> FitScores:
        return FitScores.of(self.model, self.target)

    def choose(self, select: Selection | None, freeze: Selection | None = None) -> None:
        self.model = with_movable(self.model, select, freeze)
        if freeze is not None:
            self._frozen = residue_mask(self.model, freeze)

    def read_chemistry(self) -> None:
        """The first step of a job that moves atoms."""
        self.edit(*with_chemistry(self.model))

    def keep_trims(self) -> None:
        """Side chains that were cut back are whole while the job runs, so that they keep their room."""
        if (trimmed := trimmed_side_chains(self.model)).any():
            self._trimmed = self.model.residue_id[trimmed]
            where = short_selection(self.model, trimmed)
            self.notes.append(f"The side chains of {where} stay cut back. --build-side-chains builds them.")

    def remove(self, residues: np.ndarray, note: str) -> None:
        self._accounted = delete(self._accounted, self._accounted.carried(residues, self.model, False))
        self.model = delete(self.model, residues)
        self.notes.append(note)

    def trim(self, unseen: np.ndarray) -> None:
        if (removed := unseen & self.model.movable).any() and not removed.all():
            where = short_selection(self.model, removed)
            self.remove(removed, f"Removed {removed.sum()} residues that the map does not show: {where}.")

    def edit(self, model: Model, notes: tuple[str, ...]) -> None:
        """A change of composition that `notes` explain."""
        self.model = self._accounted = model
        self.notes += notes

    def read_b_column(self) -> None:
        self.model = with_b_column_read(self.model, self.target.resolution)
        if np.isfinite(self.model.confidence).any():
            self.notes.append("The B column holds a predictor's confidence (pLDDT).")
            self._has_plddt = True

    def as_given(self, model: Model, whole: int | None = None) -> Model:
        """`model` as the user gets it, with the map on its record. Residue `whole` keeps all its side chain."""
        model = cut_back(
            model, self._accounted, np.isin(model.residue_id, self._trimmed) & (np.arange(model.residue_count) != whole)
        )
        model = with_given_b(model, self.inputs.model, typical_b(self.target.resolution), self._has_plddt)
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

    def apply_symmetry(self, symmetry: str | None, whole: Model | None = None) -> None:
        """Go on with one unit, and the operators that make the rest. `whole` is the user's, if the model is a unit."""
        if symmetry is not None:
            from cryomend.symmetry.apply import with_symmetry

            given, self._whole = self.model, whole or self.model
            frozen = given.carried(self._frozen, self.inputs.model, False)
            self.model, operators, notes = with_symmetry(given, self.target, symmetry, frozen)
            self.target = replace(self.target, operators=operators)
            self.edit(self.model, notes)
            if self.model.residue_count != given.residue_count:
                self.notes += cost_of_exact_copies(given, self.assembly(self.model), frozen)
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
        self.edit(*thread_sequence(self.model, read_sequences(sequence), aligned))

    def build_missing(self, progress: Progress) -> None:
        from cryomend.building.complete import complete_model

        self.model, notes = complete_model(self.model, self.target, self.settings, progress)
        self.notes += notes

    def fit(self) -> Findings:
        """Kept for as long as the model and the target stay as they are."""
        if not self._fit or self._fit[0].model is not self.model or self._fit[1] is not self.target:
            self._fit = assess_fit(self.model, self.target), self.target
        return self._fit[0]

    def note_restraints(self) -> None:
        """What `refine` says of residues that no dictionary describes."""
        from cryomend.engine.molecule import prepare

        self.notes += prepare(self.model, self.settings)[2]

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
        unit = self.as_given(self.model)
        self.model = having_seen(self.model, self.target.density)
        if unit.atom_count < self.model.atom_count:
            self.model = replace(unit, b=self.model.b[unit.atom_index_in(self.model)])
        self.notes += changes_of_composition(self._accounted, unit)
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


def with_b_column_read(model: Model, resolution: float) -> Model:
    """Take pLDDT out of the B column, and give a start to every B that means nothing."""
    meaningless = np.full(model.atom_count, model.b.max() <= 1)
    if (confidence := plddt_of(model)) is not None:
        model = replace(model, confidence=confidence)
        meaningless |= np.isfinite(confidence)[model.residue_of_atom]
    return replace(model, b=np.where(meaningless, typical_b(resolution), model.b))


def read_sequences(sequence: Sequences | None) -> list[tuple[str, str]]:
    if isinstance(sequence, str | os.PathLike):
        return read_fasta(sequence)
    return [(name, letters) for name, text in (sequence or {}).items() for _, letters in parse_fasta(text)]
