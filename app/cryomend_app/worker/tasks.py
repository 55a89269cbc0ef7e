"""What workers do with whole models. The window imports this module too, so each task imports the engine itself."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cryomend
from cryomend.errors import InputError
from cryomend.maps.mrc import read_map
from cryomend.model.formats.io import write_model
from cryomend.model.model import Model
from cryomend.model.movement import FAR, MovedStretch
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress
from cryomend_app.document.open_map import Contents
from cryomend_app.document.residues import movement
from cryomend_app.document.scores import Problem, Scores
from cryomend_app.worker.inputs import assembly_for, inputs_for, job_for, maps_for, operators_for, unit_for
from cryomend_app.worker.map_files import MapFiles

if TYPE_CHECKING:
    from cryomend.validation.result import Validation

LOCAL_EDIT, UNMOVED = 0.3, 0.05
"""By judgement: earlier findings are kept if under this share of residues has moved by so many ångströms."""
DISAGREEMENT = 2.0
"""Ångströms: the error at which the triage calls a residue wrong."""
REGISTERS_KEPT = 3


@dataclass(frozen=True, eq=False)
class Finished:
    headline: str
    summary: str = ""
    notes: tuple[str, ...] = ()
    model: Model | None = None
    figures: dict[str, float] = field(default_factory=dict)
    runners_up: tuple[tuple[str, Model], ...] = ()
    scores: Scores | None = None
    symmetry: str = ""
    moved: tuple[MovedStretch, ...] = ()


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Scores | None
    notes: tuple[str, ...] = ()
    misfit: str = ""
    voxel_size: float | None = None


def run_job(
    progress: Progress, kind: str, model: Model | Path, target: MapFiles, keywords: dict[str, Any], runners_up: int
) -> Finished:
    """A job of the core that changes the model."""
    result = getattr(cryomend, kind)(model, **(keywords | maps_for(target)), progress=progress)
    before, after, copies = result.before, result.after, len(result.operators)
    summary = result.summary()
    headline = f"Done: the correlation went from {before.cc_mask:.2f} to {after.cc_mask:.2f}."
    if result.ranking:
        headline += " " + " ".join(
            f"{rank}: {label} ({value:.3g})."
            for rank, (label, value) in zip(("Best", "Next"), result.ranking, strict=False)
        )
    if result.spread is not None and (unsure := result.spread > DISAGREEMENT).any():
        summary += f"\nThe trajectories differ by over {DISAGREEMENT:g} Å at {describe_selection(result.unit, unsure)}."
    if count := len(result.moved):
        headline += f" {count} stretch{'es' * (count > 1)} moved over {FAR:g} Å: see Segments."
    if copies > 1:
        headline += f" You now edit one unit of {copies}. Its mates are grey, and Export writes them all."
    figures = {"cc_mask": after.cc_mask, "fsc_average": after.fsc_average, "fsc_average_free": after.free_fsc}
    labels = [label for label, _ in result.ranking] or [
        f"trajectory {rank + 1}" for rank in range(len(result.ensemble))
    ]
    others = list(zip(labels, result.ensemble, strict=True))[: max(runners_up, REGISTERS_KEPT if result.ranking else 0)]
    return Finished(
        headline,
        summary,
        tuple(note for note in result.notes if note not in result.start.header.notes),
        result.unit,
        {key: float(value) for key, value in figures.items() if value is not None},
        tuple(others),
        moved=result.moved,
    )


def validate(progress: Progress, model: Model, target: MapFiles, saw_test_map: bool, threads: int | None) -> Finished:
    found = score(progress, model, target, saw_test_map, None, True, threads)
    if found.scores is None:
        raise InputError(found.misfit)
    count = len(found.scores.problems)
    headline = f"{count or 'No'} segment{'s' * (count != 1)} to inspect. {found.scores.verdict}"
    return Finished(headline, pickle.loads(found.scores.sealed).summary(), scores=found.scores)


def score(
    progress: Progress,
    model: Model,
    target: MapFiles,
    saw_test_map: bool,
    earlier: bytes | None,
    deep: bool,
    threads: int | None,
) -> Scored:
    from cryomend.executor import Executor
    from cryomend.jobs.diagnosis import check_fit, check_scale
    from cryomend.validation.assess import assess_model, reassess_model
    from cryomend.validation.scores.verdict import TEST_MAP_USED

    job = job_for(model, target)
    inputs, notes = job.inputs, tuple(job.notes)
    previous: Validation | None = pickle.loads(earlier) if earlier else None
    if previous and np.mean(~(movement(previous.model, model) < UNMOVED)) > LOCAL_EDIT:
        previous = None
    misfit = None if previous else check_fit(model, inputs.density, inputs.resolution)
    if misfit and misfit.fatal:
        return Scored(None, notes, misfit.message, misfit.voxel_size)
    if not (previous or misfit or deep):
        misfit = check_scale(model, inputs.density, inputs.resolution)
    model, settings = job.model, replace(job.settings, operators=operators_for(model, target))
    if previous:
        found = reassess_model(previous, model, inputs.density, test_map=inputs.test_map, settings=settings)
    else:
        with Executor(threads) as executor:
            found = assess_model(
                model, inputs.density, inputs.resolution, test_map=inputs.test_map, depth="deep" if deep else "quick",
                settings=settings, executor=executor, progress=progress,
            )  # fmt: skip
    if saw_test_map and inputs.test_map:
        found = replace(found, verdict=TEST_MAP_USED)
    return Scored(
        _scores(found, settings.operators),
        notes,
        misfit.message if misfit else "",
        misfit.voxel_size if misfit else None,
    )


def half_map_resolution(_: Progress, first: Path, second: Path, voxel_size: float | None) -> float | None:
    from cryomend.maps.half_maps import half_map_fsc

    one, other = read_map(first, voxel_size), read_map(second, voxel_size)
    return half_map_fsc(one, replace(other, voxel=one.voxel, origin=one.origin)).resolution


def find_symmetry(_: Progress, model: Model, target: MapFiles) -> Finished:
    from cryomend.symmetry import detection

    inputs = inputs_for(model, target)
    found = detection.find_symmetry(inputs.density, inputs.resolution, model)
    return Finished(found.evidence, symmetry="" if found.name == "C1" else found.name)


def computed_map(_: Progress, kind: str, model: Model, target: MapFiles) -> Contents:
    from cryomend.maps.model_density import map_and_model
    from cryomend.maps.sharpening import difference_map, sharpened_map

    job = job_for(model, target)
    arguments = assembly_for(job.model, target), job.inputs.full_map or job.density, job.resolution
    if kind == "model":
        return Contents.of(map_and_model(*arguments)[1])
    return Contents.of({"difference": difference_map, "sharpened": sharpened_map}[kind](*arguments))


def write_report(_: Progress, sealed: bytes, path: Path) -> None:
    found: Validation = pickle.loads(sealed)
    {".json": found.save_json, ".csv": found.save_csv}.get(path.suffix.lower(), found.save_report)(path)


def write_assembly(_: Progress, model: Model, opened: Model, target: MapFiles, path: Path) -> tuple[str, ...]:
    """Copies get the chain names that they had in the `opened` model, if it held them."""
    return write_model(assembly_for(model, target, opened), path, target.resolution)


def write_unit(_: Progress, model: Model, target: MapFiles, path: Path) -> tuple[str, ...]:
    unit, operators = unit_for(model, target)
    return write_model(unit, path, target.resolution, operators)


def _scores(found: Validation, operators: np.ndarray) -> Scores:
    from cryomend.validation.report.figures import curve_tracks, figures

    curves = curve_tracks(found)
    return Scores(
        model=found.model,
        tracks={"correlation": found.cc, "error": found.error_probability, "qscore": found.qscore},
        problems=tuple(
            Problem(int(each.first), int(each.last), float(each.probability), each.reason, each.repair, each.advice)
            for each in found.segments
        ),
        frequency=found.curves.frequency,
        curves={name: curves[name] for name in ("work", "free", "half_maps") if name in curves},
        figures={figure.key: figure.value for figure in figures(found) if figure.value is not None},
        table=tuple(found.table()),
        verdict=" ".join([found.verdict.text, *found.notes]),
        outlook=found.outlook,
        operators=operators if len(operators) > 1 else None,
        deep=found.depth == "deep",
        sealed=pickle.dumps(found),
    )
