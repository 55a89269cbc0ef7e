"""One model in its maps, worked on a step at a time: what a window asks for between whole jobs."""

from __future__ import annotations

import pickle
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cryomend.engine.settings import Settings
from cryomend.errors import InputError
from cryomend.executor import Executor
from cryomend.executor.cores import using_cores
from cryomend.jobs.answers import Offer, Problem, Scored, Scores
from cryomend.jobs.diagnosis import check_fit, check_scale
from cryomend.jobs.inputs import Inputs
from cryomend.jobs.job import Job
from cryomend.jobs.outputs import Outputs
from cryomend.maps.correlation import residue_correlation
from cryomend.maps.density_map import DensityMap
from cryomend.model.chains import is_amino_acid
from cryomend.model.formats.io import write_model
from cryomend.model.model import Model, with_header
from cryomend.model.movement import MovedStretch, movement
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress
from cryomend.symmetry.apply import with_symmetry
from cryomend.symmetry.assembly import assembly_of
from cryomend.symmetry.detection import find_symmetry
from cryomend.validation.assess import reassess_model
from cryomend.validation.report.figures import curve_tracks, figures, notes
from cryomend.validation.result import Validation

if TYPE_CHECKING:
    from cryomend.building.repairs import Repairer

_LOCAL_EDIT, _UNMOVED = 0.3, 0.05
"""By judgement: earlier findings are kept if under this share of residues has moved by so many ångströms."""


class Workbench:
    """Residues are indices in the model, and ranges include both ends. Offers come best first.

    With symmetry, a model that holds its own copies stays whole, and one unit is worked on among its mates.
    """

    def __init__(
        self,
        inputs: Inputs,
        settings: Settings,
        symmetry: str = "",
        freeze: str = "",
        threads: int | None = None,
        earlier: Workbench | None = None,
    ) -> None:
        """An `earlier` workbench in the same maps and symmetry lends what a local edit leaves true."""
        self.model, self.symmetry, self._freeze, self._threads = inputs.model, symmetry, freeze, threads
        self._job = job = Job(inputs, settings, Outputs(), None)
        job.read_b_column()
        if earlier and _in_one_place(earlier.model, self.model):
            job.target = earlier._job.target
        elif symmetry:
            unit, operators, _ = with_symmetry(self.model, job.target, symmetry)
            if unit.atom_count == self.model.atom_count:
                job.target = replace(job.target, operators=operators)

    def score(self, progress: Progress, earlier: bytes | None = None, deep: bool = False) -> Scored:
        """`earlier` is `Scores.sealed` from before an edit."""
        job, notes = self._job, tuple(self._job.notes)
        previous: Validation | None = pickle.loads(earlier) if earlier else None
        if previous and np.mean(~(movement(previous.model, self.model) < _UNMOVED)) <= _LOCAL_EDIT:
            return Scored(_scores(Validation.of(reassess_model(previous, job.model, job.target, job.settings))), notes)
        misfit = check_fit(self.model, job.target) or (None if deep else check_scale(self.model, job.target))
        if misfit and misfit.fatal:
            return Scored(None, notes, misfit.message, misfit.voxel_size)
        with Executor(self._threads) as executor:
            scores = _scores(job.assess("deep" if deep else "quick", executor, progress))
        return Scored(scores, notes, misfit.message, misfit.voxel_size) if misfit else Scored(scores, notes)

    def find_symmetry(self, _: Progress) -> tuple[str, str]:
        """The map's point group, or nothing for none, and the evidence in words."""
        found = find_symmetry(self._job.target, self.model)
        return "" if found.name == "C1" else found.name, found.evidence

    def computed_map(self, name: str) -> DensityMap:
        return self._job.computed_map(name)

    def write_assembly(self, _: Progress, path: Path, like: Model | None) -> tuple[str, ...]:
        target = self._job.target
        return write_model(assembly_of(self.model, target.operators, like), path, target.resolution)

    def write_unit(self, _: Progress, path: Path) -> tuple[str, ...]:
        unit, operators, _notes = with_symmetry(self.model, self._job.target, self.symmetry)
        return write_model(unit, path, self._job.target.resolution, operators)

    @cached_property
    def repairer(self) -> Repairer:
        return self._repairer_of(self._editing.model)

    def prepare(self, _: Progress) -> None:
        """Get ready for a repair."""
        _repairer = self.repairer

    def repair(self, _: Progress, first: int, last: int, kind: str) -> list[Offer]:
        of_a_residue = {"rotamer": self.repairer.rotamers, "flip": self.repairer.flip_peptide}
        of_a_stretch = {
            "rebuild": self.repairer.rebuild,
            "register": self.repairer.registers,
            "relax": self.repairer.relax,
        }
        found = of_a_residue[kind](first) if kind in of_a_residue else of_a_stretch[kind](first, last)
        whole = first if kind == "rotamer" else None
        return [self._offer(each.model, each.label, f"{each.gain:+.0f}", each.gain > 0, whole) for each in found]

    def put_back(self, _: Progress, first: int, last: int, stretch: MovedStretch) -> list[Offer]:
        """The stretch as the start had it."""
        old = self._repairer_of(stretch.put_back(self._editing.model)).rejoin(first, last)
        now, then = (self._correlation(each)[first : last + 1].mean() for each in (self._job.model, old))
        return [self._offer(old, "As in the start", f"CC {then - now:+.2f}", then > now)]

    def build_gap(self, progress: Progress, first: int, last: int, opened: Model) -> list[Offer]:
        """Where the file gave no sequence, the residues that the chain had when it was `opened` stand in for one."""
        from cryomend.building.complete import complete_model

        model, chain, index = self._editing.model, str(self.model.chain[first]), np.arange(self.model.residue_count)
        as_opened = tuple(opened.residue_name[is_amino_acid(opened) & (opened.chain == chain)].tolist())
        start = with_header(model, sequences={chain: model.header.sequences.get(chain, as_opened)})
        start = replace(start, movable=model.movable & (index >= first) & (index <= last))
        if not start.movable.any():
            raise InputError(f"{model.range_label(first, last)} is frozen, so nothing can be built beside it.")
        with using_cores(self._threads):
            built = complete_model(start, self._job.target, self._job.settings, progress)[0]
        if not (new := built.index_in(model) < 0).any():
            raise InputError(
                "Nothing was built: either the map shows no chain there, or no residue is known to be missing. Select "
                "the residue next to the gap. To give the full sequence, open a FASTA file and run Jobs > Complete."
            )
        built, fit = with_header(built, sequences=model.header.sequences), self._correlation(built)[new].mean()
        return [self._offer(built, f"Built {describe_selection(built, new)}", f"CC {fit:.2f}", True)]

    def pull(self, atom: int, xyz: np.ndarray, first_step: bool) -> Model:
        """A few steps with `atom` drawn towards `xyz`. Later steps differ from the first in their coordinates alone."""
        if first_step:
            self._pulled = self.repairer
            del self.repairer  # a pull changes it
            self._pulled_atom = int(self.model.atom_index_in(self._editing.model)[atom])
        pulled = self._pulled.pull(self._pulled_atom, xyz)
        if first_step:
            self._first_pulled = self._editing.as_given(pulled)
            self._shown_atoms = self._first_pulled.atom_index_in(pulled)
        return replace(self._first_pulled, xyz=pulled.xyz[self._shown_atoms])

    @cached_property
    def _editing(self) -> Job:
        """Scores are of the model as it is, and repairs start from its chemistry as a job would settle it."""
        job = copy(self._job)
        job.notes = []
        job.choose(None, self._freeze or None)
        job.read_chemistry()
        job.keep_trims()
        return job

    def _repairer_of(self, model: Model) -> Repairer:
        from cryomend.building.repairs import Repairer

        return Repairer(model, self._job.target, self._job.settings)

    def _correlation(self, model: Model) -> np.ndarray:
        return residue_correlation(model, self._job.target.density, self._job.target.resolution)

    def _offer(self, model: Model, label: str, score: str, better: bool, whole: int | None = None) -> Offer:
        """The side chain of residue `whole` is built even if it was cut back."""
        return Offer(self._editing.as_given(model, whole), label, score.replace("-", "−"), bool(better))


def write_report(_: Progress, sealed: bytes, path: Path) -> None:
    found: Validation = pickle.loads(sealed)
    {".json": found.save_json, ".csv": found.save_csv}.get(path.suffix.lower(), found.save_report)(path)


def _in_one_place(before: Model, after: Model) -> bool:
    same_chains = np.array_equal(np.unique(before.chain), np.unique(after.chain))
    return same_chains and np.abs(before.xyz.mean(0) - after.xyz.mean(0)).max() < 1


def _scores(found: Validation) -> Scores:
    curves, tested = curve_tracks(found), found.verdict.kind != "not_cross_validated"
    return Scores(
        model=found.model,
        tracks={"correlation": found.cc, "error": found.error_probability, "qscore": found.qscore},
        problems=tuple(Problem(*(getattr(each, name) for name in Problem._fields)) for each in found.segments),
        frequency=found.curves.frequency,
        curves={name: curves[name] for name in ("work", "free", "half_maps") if name in curves},
        figures={
            each.key: each.value
            for each in figures(found)
            if each.value is not None and (tested or not each.key.endswith("_free"))
        },
        table=tuple(found.table()),
        verdict=" ".join([found.verdict.text, *notes(found)]),
        outlook=found.outlook,
        summary=found.summary(),
        operators=found.operators if len(found.operators) > 1 else None,
        deep=found.depth == "deep",
        sealed=pickle.dumps(found),
    )
