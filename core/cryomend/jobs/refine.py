"""The `refine` job: the whole method, in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cryomend.engine.settings import Outcome
from cryomend.errors import InputError, PlacementError
from cryomend.executor import Executor
from cryomend.executor.checkpoints import Checkpoints
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike, check_output_folder
from cryomend.jobs.choices import MAX_THREADS, Exclusions, Restraints, Selection, check_count, make_settings
from cryomend.jobs.diagnosis import check_fit
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job, Sequences
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.maps.fingerprint import having_seen
from cryomend.maps.half_maps import half_map_fsc, weighted_full_map
from cryomend.model.model import Model
from cryomend.model.movement import moved_stretches
from cryomend.model.poses import moved
from cryomend.model.selection import short_selection
from cryomend.placement.docking import dock_model
from cryomend.placement.place import place_model
from cryomend.placement.prediction import AlignedError, read_pae
from cryomend.progress import Progress
from cryomend.refinement.protocol import refine_model
from cryomend.refinement.warm_up import warming_up
from cryomend.symmetry.description import parse_symmetry
from cryomend.validation.assess import contradictions
from cryomend.validation.fit import assess_fit

# In Å round the model.
_FULL_MAP_MARGIN = 20.0


def refine(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    out: PathLike | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    full_map_pass: bool = False,
    voxel_size: float | None = None,
    sequence: Sequences | None = None,
    alignment: PathLike | None = None,
    symmetry: str | None = None,
    unit_only: bool = False,
    select: Selection | None = None,
    freeze: Selection | None = None,
    trim: bool = False,
    pae: PathLike | AlignedError | None = None,
    restraints: Restraints = (),
    exclude_fragments: Exclusions = (),
    effort: str = "standard",
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    checkpoints: PathLike | None = None,
    ensemble: PathLike | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Place `model` in `map`, rebuild what is wrong, relax it and fit its B factors.

    The arguments are the options of `cryomend refine`. Models and maps are paths or objects, and nothing is written
    unless `out`, `json` or `ensemble` says where. `validate` also fills in the result's `validation`.
    """
    if full_map_pass and half_maps is None:
        raise InputError("A pass against the full map is weighted by the half maps' FSC. Give them with --half-maps.")
    check_count("threads", threads, MAX_THREADS)
    if symmetry is not None:
        parse_symmetry(symmetry)  # a mistyped name should not cost a docking
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    settings = make_settings(
        inputs.model,
        select=select,
        freeze=freeze,
        restraints=restraints,
        exclude_fragments=exclude_fragments,
        effort=effort,
        seed=seed,
    )
    outputs = Outputs(out, json, ensemble, unit_only)
    job = Job(inputs, settings, outputs, progress, sequence, alignment, pae, exclude_fragments)
    errors = pae if pae is None or isinstance(pae, AlignedError) else read_pae(pae, inputs.model)
    own_checkpoints = Path(f"{out}.checkpoints") if checkpoints is None and out is not None else None
    if checkpoints is not None:
        check_output_folder(checkpoints)

    with (
        using_cores(threads),
        warming_up(settings),
        Executor(threads, scheduler=scheduler, checkpoints=checkpoints or own_checkpoints) as executor,
    ):
        job.read_b_column()
        _find_unit(job, symmetry)
        job.thread(sequence, alignment)
        start = _place(job, errors)
        placed_source = job.source
        if sequence is not None or alignment is not None:
            job.build_missing(job.progress.part(0.1, 0.2))
        outcome = _refine(job, executor, job.progress.part(0.2, 0.8 if full_map_pass else 0.98))
        if full_map_pass:
            outcome = _refine_against_full_map(job, executor, job.progress.part(0.8, 0.98))
        if executor.resumed:
            job.notes.append("Part of the work was taken from the checkpoints of an earlier run.")
        fit = assess_fit(job.model, job.density, job.resolution, None, job.settings.operators)
        if not validate and json is None:  # a validation makes these remarks itself
            job.notes += contradictions(fit, job.density, job.settings.operators)
        unseen, members = _trim(job, fit.unsupported, outcome.ensemble) if trim else (fit.unsupported, outcome.ensemble)
        _note_unseen(job, unseen)
        far = moved_stretches(job.model, start, _indices_in(placed_source, job.source))
        result = job.finish(ensemble=members, unsupported=unseen, moved=far, validate=validate, executor=executor)
    if own_checkpoints:
        Checkpoints(own_checkpoints).clear()
    return result


def _find_unit(job: Job, symmetry: str | None) -> None:
    """Score the start, stop at a wrong voxel size, and reduce the model to one unit."""
    job.before = job.scores()
    misfit = check_fit(job.model, job.density, job.resolution, job.before.cc_mask)
    if misfit and misfit.voxel_size:
        raise PlacementError(misfit.message)
    if misfit and misfit.fatal and symmetry is not None and job.settings.movable is None:
        # Only in its place can a model be compared with the map's axes.
        docking = dock_model(job.model, job.density, job.resolution, progress=job.progress.part(0, 0.05))[0]
        job.model = replace(job.model, xyz=moved(job.model.xyz, docking.transform))
        job.notes.append(docking.note)
    job.apply_symmetry(symmetry)
    if symmetry is not None and not (misfit and misfit.fatal):
        job.before = job.scores()


def _place(job: Job, errors: AlignedError | None) -> Model:
    """Returns the start, moved only as a whole."""
    placed = place_model(
        job.model,
        job.density,
        job.resolution,
        movable=job.settings.movable,
        operators=job.settings.operators,
        confidence=job.settings.confidence,
        pae=errors and errors._replace(row=np.append(errors.row, -1)[job.source]),
        progress=job.progress.part(0.05, 0.1),
    )
    start = job.model = replace(job.model, xyz=moved(job.model.xyz, placed.pose))
    job.remark_on_scale()
    job.model, job.settings = placed.model, replace(job.settings, displacement=placed.moved)
    job.notes += placed.notes
    return start


def _indices_in(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """For each residue of the `later` value of `Job.source`, its index in the `earlier` one, or -1."""
    index = np.full(earlier.max() + 2, -1)
    index[earlier[earlier >= 0]] = np.flatnonzero(earlier >= 0)
    return index[later]


def _refine(job: Job, executor: Executor, progress: Progress) -> Outcome:
    settings = replace(job.settings, polish_ensemble=job.outputs.ensemble is not None)
    outcome = refine_model(job.model, job.density, job.resolution, settings, executor, progress)
    job.model = outcome.model
    job.notes += outcome.notes
    return outcome


def _trim(job: Job, unseen: np.ndarray, ensemble: tuple[Model, ...]) -> tuple[np.ndarray, tuple[Model, ...]]:
    """Remove the unseen residues that are not frozen. Returns what is left of the other two arguments."""
    kept = ~unseen if job.settings.movable is None else ~(unseen & job.settings.movable)
    if kept.all() or not kept.any():
        return unseen, ensemble
    job.notes.append(
        f"Removed {(~kept).sum()} residues that the map does not show: {short_selection(job.model, ~kept)}."
    )
    job.follow(job.model.keep_residues(kept), np.flatnonzero(kept))
    return unseen[kept], tuple(member.keep_residues(kept) for member in ensemble)


def _note_unseen(job: Job, unseen: np.ndarray) -> None:
    if unseen.any():
        where = short_selection(job.model, unseen)
        job.notes.append(f"The map shows nothing at {where}, so it did not place them. --trim removes them.")


def _refine_against_full_map(job: Job, executor: Executor, progress: Progress) -> Outcome:
    """The test map is part of the full map, so its score is recorded now and never used again."""
    inputs, last = job.inputs, job.scores()
    assert inputs.full_map is not None and inputs.test_map is not None
    job.notes.append(
        f"The last pass used the full map, so the result is no longer cross-validated. Before it, the FSC-average was "
        f"{last.fsc_average:.3f} against the first half map and {last.free_fsc:.3f} against the second."
    )
    full = inputs.full_map.around(job.model.xyz, _FULL_MAP_MARGIN)
    job.model = having_seen(job.model, inputs.density)
    job.density = weighted_full_map(full, half_map_fsc(inputs.density, inputs.test_map, job.model))
    job.inputs, job.settings = replace(inputs, test_map=None), replace(job.settings, effort="quick")
    outcome = _refine(job, executor, progress)
    job.density = inputs.full_map
    return outcome
