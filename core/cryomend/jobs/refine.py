"""The `refine` job: the whole method, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cryomend.errors import InputError
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.choices import Exclusions, Restraints, Selection, check_threads, make_settings
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job, Sequences
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.jobs.workers import RESUMED, workers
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
from cryomend.refinement.ensemble import relaxed_ensemble, trajectory_spread
from cryomend.refinement.protocol import refine_model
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
    build_side_chains: bool = False,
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
    check_threads(threads)
    if symmetry is not None:
        parse_symmetry(symmetry)  # a mistyped name should not cost a docking
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    settings = make_settings(restraints, exclude_fragments, effort, seed)
    job = Job(
        inputs, settings, Outputs(out, json, ensemble, unit_only), progress, sequence, alignment, pae, exclude_fragments
    )
    job.choose(select, freeze)
    errors = pae if pae is None or isinstance(pae, AlignedError) else read_pae(pae, inputs.model)
    with workers(settings, threads, scheduler, checkpoints, out) as executor:
        job.read_b_column()
        job.read_chemistry()
        _find_unit(job, symmetry)
        job.thread(sequence, alignment)
        if not build_side_chains:
            job.keep_trims()
        start = _place(job, errors)
        if sequence is not None or alignment is not None:
            job.build_missing(job.progress.part(0.1, 0.2))
        trajectories = _refine(job, executor, job.progress.part(0.2, 0.8 if full_map_pass else 0.98))
        if full_map_pass:
            _refine_against_full_map(job, executor, job.progress.part(0.8, 0.98))
        if executor.resumed:
            job.notes.append(RESUMED)
        if validate or json is not None:
            fit = job.fit()
        else:  # with no validation to make these remarks
            fit = assess_fit(job.model, replace(job.target, test_map=None))
            job.notes += contradictions(fit, job.target)
        if trim:
            job.trim(fit.unsupported)
        if (unseen := job.model.carried(fit.unsupported, fit.model, False)).any():
            where = short_selection(job.model, unseen)
            job.notes.append(f"The map shows nothing at {where}, so it did not place them. --trim removes them.")
        members = partial(relaxed_ensemble, job.model, trajectories, job.target, settings, threads)
        spread, far = trajectory_spread(job.model, trajectories), moved_stretches(job.model, start)
        return job.finish(validate, members=members, spread=spread, unsupported=unseen, moved=far)


def _find_unit(job: Job, symmetry: str | None) -> None:
    """Score the start, and reduce the model to one unit."""
    misfit = job.score_start()
    if misfit and misfit.fatal and symmetry is not None and job.model.movable.all():
        # Only in its place can a model be compared with the map's axes.
        docking = dock_model(job.model, job.target, progress=job.progress.part(0, 0.05))[0]
        job.model = replace(job.model, xyz=moved(job.model.xyz, docking.transform))
        job.notes.append(docking.note)
    job.apply_symmetry(symmetry)
    if symmetry is not None and not (misfit and misfit.fatal):
        job.before = job.scores()


def _place(job: Job, errors: AlignedError | None) -> Model:
    """Returns the start, moved only as a whole."""
    errors = errors and errors._replace(row=job.model.carried(errors.row, job.inputs.model, -1))
    placed = place_model(job.model, job.target, errors, job.progress.part(0.05, 0.1))
    start = job.model = replace(job.model, xyz=moved(job.model.xyz, placed.pose))
    job.remark_on_scale()
    job.model = placed.model
    job.notes += placed.notes
    return start


def _refine(job: Job, executor: Executor, progress: Progress) -> tuple[Model, ...]:
    """Returns the trajectories. The map goes on record first, since a stopped job's model has seen it too."""
    job.model = having_seen(job.model, job.target.density)
    job.model, trajectories, notes = refine_model(job.model, job.target, job.settings, executor, progress)
    job.notes += notes
    return trajectories


def _refine_against_full_map(job: Job, executor: Executor, progress: Progress) -> None:
    """The test map is part of the full map, so its score is recorded now and never used again."""
    halves, last = job.target, job.scores()
    assert halves.test_map is not None
    job.notes.append(
        f"The last pass used the full map, so the result is no longer cross-validated. Before it, the FSC-average was "
        f"{last.fsc_average:.3f} against the first half map and {last.free_fsc:.3f} against the second."
    )
    fsc = half_map_fsc(halves.density, halves.test_map, job.model)
    weighted = weighted_full_map(halves.full_map.around(job.model.xyz, _FULL_MAP_MARGIN), fsc)
    job.model = having_seen(job.model, halves.full_map)
    job.target = replace(halves, density=halves.full_map, test_map=None)
    quick = replace(job.settings, effort="quick")
    job.model = refine_model(job.model, replace(job.target, density=weighted), quick, executor, progress).model
