"""The steps that jobs share, and the state that they pass on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import scipy

from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.diagnosis import check_scale, require_fit, typical_b
from cryomend.jobs.inputs import Inputs, paths_among
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import FitScores, Result
from cryomend.maps.fingerprint import having_seen
from cryomend.model.model import Model
from cryomend.model.movement import MovedStretch
from cryomend.placement.prediction import plddt_of
from cryomend.progress import Progress
from cryomend.sequence.fasta import parse_fasta, read_fasta
from cryomend.validation.scores.verdict import TEST_MAP_USED

Sequences = PathLike | Mapping[str, str]
"""A FASTA file, or one-letter sequences by name."""


class Job:
    """A model on its way from the inputs to a result. `settings` and `source` always describe `model`."""

    def __init__(
        self, inputs: Inputs, settings: Settings, outputs: Outputs, progress: Progress | None, *other_inputs: object
    ) -> None:
        self.inputs, self.settings, self.outputs = inputs, settings, outputs
        self.density, self.resolution, self.model = inputs.density, inputs.resolution, inputs.model
        self.progress = progress or Progress()
        self.notes = list(inputs.notes)
        self.source = np.arange(self.model.residue_count)
        """Each residue's index in the input model, or -1 if it was built."""
        self.before: FitScores | None = None
        self._whole = self.model
        self._paths = inputs.paths + paths_among(*settings.restraint_files, *other_inputs)
        outputs.check(self._paths, self.model)
        self.progress.report("Checking the inputs", 0)

    def scores(self) -> FitScores:
        return FitScores.of(self.model, self.density, self.resolution, self.settings.operators, self.inputs.test_map)

    def read_b_column(self) -> None:
        """Take pLDDT out of the B column, and give a start to every B that means nothing."""
        confidence = plddt_of(self.model)
        meaningless = np.full(self.model.atom_count, self.model.b.max() <= 1)
        if confidence is not None:
            self.notes.append("The B column holds a predictor's confidence (pLDDT).")
            meaningless |= np.isfinite(confidence)[self.model.residue_of_atom]
        self.model = replace(self.model, b=np.where(meaningless, typical_b(self.resolution), self.model.b))
        self.settings = replace(self.settings, confidence=confidence)

    def remark_on_scale(self) -> None:
        """Said at once, so that the user can stop and correct it."""
        if misfit := check_scale(self.model, self.density, self.resolution):
            self.notes.append(misfit.message)
            self.progress.remark("Checking the inputs", misfit.message)

    def start_in_place(self, symmetry: str | None) -> None:
        """The first steps of a job that does not dock."""
        self.notes += require_fit(self.inputs)
        self.read_b_column()
        self.apply_symmetry(symmetry)
        self.before = self.scores()

    def apply_symmetry(self, symmetry: str | None) -> None:
        """Go on with one unit, and the operators that make the rest."""
        if symmetry is not None:
            from cryomend.symmetry.apply import with_symmetry

            self._whole, movable = self.model, self.settings.movable
            unit, operators, notes = with_symmetry(self.model, self.density, self.resolution, symmetry, movable)
            self.follow(unit, _sources_by_label(unit, self.model))
            self.settings = replace(self.settings, operators=operators)
            self.notes += notes
        elif self.model.header.operators is not None:
            copies = len(self.model.header.operators)
            self.notes.append(f"The file describes {copies} copies of the model. --symmetry model would use them.")

    def thread(self, sequence: Sequences | None, alignment: PathLike | None) -> None:
        """Give the model the target's residues and numbers."""
        if sequence is None and alignment is None:
            return
        from cryomend.editing.thread import thread_sequence

        aligned = None if alignment is None else read_fasta(alignment, gaps=True)
        threaded, notes = thread_sequence(self.model, read_sequences(sequence), aligned)
        self.follow(threaded, _sources_by_position(threaded, self.model))
        self.notes += notes

    def build_missing(self, progress: Progress) -> None:
        from cryomend.building.complete import complete_model

        completed, notes = complete_model(self.model, self.density, self.resolution, self.settings, progress)
        source, before = _sources_by_label(completed, self.model), self.model.residue_mean(self.model.xyz)
        self.follow(completed, source)
        if self.settings.displacement is not None:  # to close a gap, its neighbours may have been rebuilt too
            rebuilt = np.linalg.norm(completed.residue_mean(completed.xyz) - before[source], axis=1) > 1
            self.settings = replace(self.settings, displacement=np.where(rebuilt, np.inf, self.settings.displacement))
        self.notes += notes

    def follow(self, model: Model, source: np.ndarray) -> None:
        """Go on with `model`, whose residues have the indices `source` in the present one, or -1 if they are new."""

        def carried(values: np.ndarray | None, new: float) -> np.ndarray | None:
            return None if values is None else np.append(values, new)[source]

        movable, confidence = carried(self.settings.movable, True), carried(self.settings.confidence, np.nan)
        displacement = carried(self.settings.displacement, np.inf)
        self.settings = replace(self.settings, movable=movable, confidence=confidence, displacement=displacement)
        self.model, self.source = model, np.append(self.source, -1)[source]

    def finish(
        self,
        *,
        ensemble: tuple[Model, ...] = (),
        ranking: tuple[tuple[str, float], ...] = (),
        unsupported: np.ndarray | None = None,
        moved: tuple[MovedStretch, ...] = (),
        validate: bool = False,
        executor: Executor | None = None,
    ) -> Result:
        """Score the model and write the outputs. The model goes first, so that no later failure can cost it."""
        self.model = having_seen(self.model, self.density)
        seen = self.model.header.maps_seen
        ensemble = tuple(replace(member, header=replace(member.header, maps_seen=seen)) for member in ensemble)
        operators, whole = self.settings.operators, self.model
        if len(operators) > 1:
            from cryomend.symmetry.assembly import assembly_of

            whole = assembly_of(self.model, operators, like=self._whole)
        assert self.before is not None
        result = Result(
            model=whole,
            start=self.inputs.model,
            unit=self.model,
            operators=operators,
            resolution=self.resolution,
            before=self.before,
            after=self.scores(),
            unsupported=np.zeros(self.model.residue_count, bool) if unsupported is None else unsupported,
            moved=moved,
            ensemble=ensemble,
            ranking=ranking,
            notes=tuple(dict.fromkeys(self.notes)),
            inputs=tuple(path.absolute() for path in self._paths),
        )
        result = self.outputs.write_model(result)
        if validate or self.outputs.json is not None:
            from cryomend.validation.assess import assess_model

            validation = assess_model(
                self.model,
                self.density,
                self.resolution,
                test_map=self.inputs.test_map,
                depth="quick",
                settings=replace(self.settings, movable=None),
                executor=executor,
                progress=self.progress.part(0.98, 1),
            )
            if self.inputs.halves and self.inputs.test_map is None:
                validation = replace(validation, verdict=TEST_MAP_USED)
            result = replace(result, validation=validation)
        return self.outputs.write_the_rest(result)


def read_sequences(sequence: Sequences | None) -> list[tuple[str, str]]:
    if isinstance(sequence, str | os.PathLike):
        return read_fasta(sequence)
    return [(name, letters) for name, text in (sequence or {}).items() for _, letters in parse_fasta(text)]


def _sources_by_label(model: Model, earlier: Model) -> np.ndarray:
    index = {earlier.label(residue): residue for residue in range(earlier.residue_count)}
    return np.array([index.get(model.label(residue), -1) for residue in range(model.residue_count)])


def _sources_by_position(model: Model, earlier: Model) -> np.ndarray:
    """Threading changes names and numbers, but leaves each residue's Cα, or else its first atom, where it was."""
    alpha = model.atoms_named("CA")
    distance, atom = scipy.spatial.KDTree(earlier.xyz).query(
        model.xyz[np.where(alpha >= 0, alpha, model.residue_start[:-1])]
    )
    return np.where(distance < 0.5, earlier.residue_of_atom[atom], -1)
