"""The `build` job: from a map and its sequences, with or without parts, to a refined model."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.building.complete import close_gaps
from cryomend.building.tracing.draft import Draft
from cryomend.building.tracing.parts import combined, threaded
from cryomend.editing.atoms import unnamed
from cryomend.editing.residues import delete
from cryomend.engine.settings import Effort
from cryomend.errors import InputError, PlacementError
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.build_notes import findings, nothing_found
from cryomend.jobs.choices import Exclusions, Restraints, check_threads, make_settings
from cryomend.jobs.first_model import COARSEST_TRACED, NEAR, FirstModel, Request, first_model
from cryomend.jobs.inputs import Inputs, MapSource, ModelSource, load_model, load_target, paths_among
from cryomend.jobs.job import Job, Sequences, read_sequences, with_b_column_read
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.jobs.workers import RESUMED, workers
from cryomend.maps.fingerprint import having_seen
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement.protocol import refine_model
from cryomend.sequence.chain_matching import Records
from cryomend.sequence.entities import Entity, entities_of, records_of
from cryomend.symmetry.assembly import gathered
from cryomend.symmetry.description import parse_symmetry
from cryomend.topology.chemistry import with_chemistry
from cryomend.validation.assess import heavy_atoms
from cryomend.validation.triage.contradictions import contradicted_chains, sequence_remarks
from cryomend.validation.triage.network_evidence import network_evidence

MOST_LETTERS = 100_000
"""In all the different sequences together. A eukaryotic ribosome has 13,000."""
_ROUNDS = {"quick": 1, "standard": 3, "thorough": 6}
_SETTLED = 0.04  # the share of the residues that a last round moves by over 2 Å, or adds
_LONGEST_CLOSED = 12  # residues: a longer gap in a trace is not in the map


def build(
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    sequence: Sequences | None = None,
    models: Sequence[ModelSource] = (),
    out: PathLike | None = None,
    near: Sequence[float] | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    symmetry: str | None = None,
    unit_only: bool = False,
    restraints: Restraints = (),
    exclude_fragments: Exclusions = (),
    effort: str = "standard",
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    checkpoints: PathLike | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Trace the chains of `map`, name them by `sequence`, and refine them.

    Each of `models` is a part: it stays if it lies in its density, and every other copy of it is sought. With `near`,
    a point in ångströms, only the unexplained density round it is built, and the models stay as they are.
    """
    progress = progress or Progress()
    check_threads(threads)
    if symmetry is not None:
        parse_symmetry(symmetry)
    point = None if near is None else _point(near)
    sources = [models] if isinstance(models, str | os.PathLike | Model) else models
    settings, outputs = make_settings(restraints, exclude_fragments, effort, seed), Outputs(out, json, None, unit_only)
    paths = paths_among(map, test_map, *(half_maps or ()), *sources, sequence, exclude_fragments)
    outputs.check(paths + paths_among(*settings.restraint_files), None)
    progress.report("Checking the inputs", 0)
    given = [load_model(source) for source in sources]
    entities = _entities(records_of(given) if sequence is None else read_sequences(sequence))
    target, notes = load_target(map, resolution, test_map, half_maps, voxel_size, next(iter(given), None))
    notes += tuple(note for model in given for note in model.header.notes)
    given, unknown = _split_off_unknown(given, point) if target.resolution <= COARSEST_TRACED else (given, [])
    proteins, parts = [entity for entity in entities if not entity.is_nucleic], []
    for model in given:
        part, settled = with_chemistry(with_b_column_read(model, target.resolution))
        part, said = threaded(part, proteins)
        parts.append(part)
        notes += settled + said
    nucleic = [entity for entity in entities if entity.is_nucleic]
    request = Request(proteins, nucleic, parts, unknown, symmetry, point, seed)
    with workers(settings, threads, scheduler, checkpoints, out) as executor:
        first = first_model(target, request, progress.part(0, 0.3))
        if not first.draft.layout.chains:
            first.draft.tracer.trace_unknown()
        if (draft := first.draft.model()) is None:
            raise PlacementError(nothing_found(first))
        in_place = [model for model, placed in zip(given, first.in_place, strict=True) if placed]
        inputs = Inputs(combined(in_place)[0] or draft, first.target, (*notes, *first.notes), paths)
        job = Job(inputs, settings, outputs, progress.showing(lambda _: None) if first.mirrored else progress)
        job.read_b_column()
        job.before = job.scores()
        job.edit(first.draft.kept or draft, ())
        job.keep_trims()
        _refine_in_rounds(job, first.draft, executor)
        _keep_what_is_sure(job, first)
        job.notes += [RESUMED] * bool(executor.resumed)
        if first.target.symmetric:
            job.model = gathered(job.model, first.target.operators, first.draft.is_kept(job.model))
            job.apply_symmetry(first.symmetry, first.kept)
        return job.finish(validate, flipped_map=first.target.full_map if first.mirrored else None)


def _point(near: Sequence[float]) -> np.ndarray:
    if np.shape(near) != (3,) or not np.isfinite(point := np.array(near, float)).all():
        raise InputError(f"{near} is not a point. Give x, y and z in ångströms.")
    return point


def _entities(records: Records) -> list[Entity]:
    entities = entities_of(records)
    if (letters := sum(len(entity.letters) for entity in entities)) > MOST_LETTERS:
        raise InputError(
            f"The sequences have {letters:,} residues, and the limit is {MOST_LETTERS:,}. Give only the sample's."
        )
    return entities


def _split_off_unknown(models: list[Model], near: np.ndarray | None) -> tuple[list[Model], list[Model]]:
    """The models without the UNK residues that are to be traced again, and those residues."""
    known, unknown = [], []
    for model in models:
        loose = is_amino_acid(model) & (model.residue_name == "UNK")
        if near is not None:
            loose &= np.linalg.norm(model.xyz[model.central_atoms] - near, axis=1) < NEAR / 2
        known += [delete(model, loose)] if not loose.all() else []
        unknown += [delete(model, ~loose)] if loose.any() else []
    return known, unknown


def _refine_in_rounds(job: Job, draft: Draft, executor: Executor) -> None:
    """Quick refinements give the tracer better poses until it changes little. What it then has gets the full one."""
    tracer, rounds = draft.tracer, _ROUNDS[job.settings.effort]
    for number in range(rounds if tracer.layout.graph.count else 0):
        progress = job.progress.part(0.3, 0.6).part(1 - 0.5**number, 1 - 0.5 ** (number + 1))
        _refine(job, draft, "quick", executor, progress.part(0, 0.8))
        if draft.kept and not number:
            job.trim(job.fit().unsupported & draft.is_kept(job.model))
        draft.revisit(job.model)
        progress.report("Tracing again", 0.8)
        before = KDTree(tracer.positions())
        draft.sweep(progress)
        tracer.prune()
        if np.isinf(before.query(tracer.positions(), distance_upper_bound=2.0)[0]).sum() <= _SETTLED * before.n:
            break
    tracer.prune(strictly=True)
    tracer.trace_unknown()
    _refine(job, draft, job.settings.effort, executor, job.progress.part(0.6, 0.97))
    draft.revisit(job.model)


def _refine(job: Job, draft: Draft, effort: Effort, executor: Executor, progress: Progress) -> None:
    model = having_seen(draft.model() or job.model, job.target.density)
    guessed = draft.verdict(model).guessed if progress.listener else np.zeros(model.residue_count, bool)
    progress = progress.showing(lambda shown: unnamed(shown, shown.carried(guessed, model, True)))
    settings = replace(job.settings, effort=effort)
    closed = close_gaps(model, _LONGEST_CLOSED, job.target, settings, progress.part(0, 0.15))
    job.model, _, notes = refine_model(closed, job.target, settings, executor, progress.part(0.15, 1))
    job.notes += notes


def _keep_what_is_sure(job: Job, first: FirstModel) -> None:
    """Drop the backbone that the map does not show, and the names that it does not bear out."""
    guessed, unseen = first.draft.verdict(job.model)
    must_add = first.request.near is not None
    if (unseen | first.draft.is_kept(job.model) & must_add).all():
        raise PlacementError(nothing_found(first))
    job.model = delete(job.model, unseen)
    doubted = guessed[~unseen] | _contradicted(job, first)
    job.notes += findings(first, job.model, doubted)
    job.model = unnamed(job.model, doubted)
    if not first.draft.kept:  # no atom is the user's, so none can have been lost
        job.edit(job.model, ())


def _contradicted(job: Job, first: FirstModel) -> np.ndarray:
    """The mask of the new chains that have the right fold but other side chains, as paralogs have."""
    model, heavy = job.model, heavy_atoms(job.model)
    evidence = network_evidence(heavy, job.target)
    users = model.index_in(first.kept) >= 0 if first.kept else np.zeros(model.residue_count, bool)
    contradicted = np.isin(model.chain, contradicted_chains(heavy, evidence)) & is_amino_acid(model)
    if (contradicted & users).any():
        job.notes += sequence_remarks(heavy, evidence)
    return contradicted & ~users
