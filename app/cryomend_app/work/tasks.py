"""What workers do with whole models. The window imports this module too, so each task imports the engine itself."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cryomend
from cryomend.errors import InputError
from cryomend.maps.density_map import DensityMap
from cryomend.maps.mrc import read_map
from cryomend.model.io import write_model
from cryomend.model.model import Model
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress
from cryomend_app.document.open_map import Contents, fingerprint
from cryomend_app.document.residues import movement
from cryomend_app.document.scores import Problem, Scores
from cryomend_app.work.target import Target

if TYPE_CHECKING:
    from cryomend.jobs.inputs import Inputs
    from cryomend.validation.result import Validation

LOCAL_EDIT = 0.3
"""The share of residues up to which an edit counts as local, so that earlier findings elsewhere are kept."""
DISAGREEMENT = 2.0
_ALONE = np.eye(4)[None]
_operators: dict[tuple, np.ndarray] = {}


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


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Scores | None
    notes: tuple[str, ...] = ()
    misfit: str = ""
    voxel_size: float | None = None


def import_engine(_: Progress) -> None:
    for module in ("jobs.refine", "validation.assess"):
        import_module(f"cryomend.{module}")


def run_job(
    progress: Progress, kind: str, model: Model | Path, target: Target, keywords: dict[str, Any], runners_up: int
) -> Finished:
    maps = _maps(target)
    if kind == "symmetry" and isinstance(model, Model):
        return find_symmetry(progress, model, target)
    if kind == "validate" and isinstance(model, Model):
        found = score(progress, model, target, False, None, True, keywords.get("threads"))
        if found.scores is None:
            raise InputError(found.misfit)
        count = len(found.scores.problems)
        headline = f"{count or 'No'} segment{'s' * (count != 1)} to inspect. {found.scores.verdict}"
        return Finished(headline, pickle.loads(found.scores.sealed).summary(), scores=found.scores)
    result = getattr(cryomend, kind)(model, **(keywords | maps), progress=progress)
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
    if copies > 1:
        headline += f" You now edit one unit of {copies}. Its mates are grey, and Export writes them all."
    figures = {"cc_mask": after.cc_mask, "fsc_average": after.fsc_average, "fsc_average_free": after.free_fsc}
    labels = [label for label, _ in result.ranking] or [
        f"trajectory {rank + 1}" for rank in range(len(result.ensemble))
    ]
    others = list(zip(labels, result.ensemble, strict=True))[: max(runners_up, 3 * bool(result.ranking))]

    return Finished(
        headline,
        summary,
        tuple(note for note in result.notes if note not in result.start.header.notes),
        result.unit,
        {key: float(value) for key, value in figures.items() if value is not None},
        tuple(others),
    )


def score(
    progress: Progress,
    model: Model,
    target: Target,
    saw_test_map: bool,
    earlier: bytes | None,
    deep: bool,
    threads: int | None,
) -> Scored:
    from cryomend.executor import Executor
    from cryomend.jobs.choices import make_settings
    from cryomend.jobs.diagnosis import check_fit
    from cryomend.validation.assess import assess_model, reassess_model
    from cryomend.validation.verdict import TEST_MAP_USED

    inputs = inputs_for(model, target)
    previous: Validation | None = pickle.loads(earlier) if earlier else None
    if previous and np.mean(~(movement(previous.model, model) < 0.05)) > LOCAL_EDIT:
        previous = None
    misfit = None if previous else check_fit(model, inputs.density, inputs.resolution)
    if misfit and misfit.fatal:
        return Scored(None, inputs.notes, misfit.message, misfit.voxel_size)
    settings = replace(make_settings(model, restraints=target.restraints), operators=operators_for(model, target))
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
    return Scored(_scores(found, settings.operators), inputs.notes, misfit.message if misfit else "")


def half_map_resolution(_: Progress, first: Path, second: Path, voxel_size: float | None) -> float | None:
    from cryomend.maps.half_maps import half_map_fsc

    one, other = read_map(first, voxel_size), read_map(second, voxel_size)
    return half_map_fsc(one, replace(other, voxel=one.voxel, origin=one.origin)).resolution


def find_symmetry(_: Progress, model: Model, target: Target) -> Finished:
    from cryomend.symmetry import detection

    inputs = inputs_for(model, target)
    found = detection.find_symmetry(inputs.density, inputs.resolution, model)
    return Finished(found.evidence, symmetry="" if found.name == "C1" else found.name)


def computed_map(_: Progress, kind: str, model: Model, target: Target) -> Contents:
    from cryomend.maps.model_density import model_density
    from cryomend.maps.sharpening import difference_map, sharpened_map

    inputs = inputs_for(model, target)
    density, whole = inputs.full_map or inputs.density, _assembly(model, target)
    if kind == "model":
        return Contents.of(model_density(whole, density.around(whole.xyz, 8.0), inputs.resolution))
    return Contents.of(
        {"difference": difference_map, "sharpened": sharpened_map}[kind](whole, density, inputs.resolution)
    )


def write_report(_: Progress, sealed: bytes, path: Path) -> None:
    found: Validation = pickle.loads(sealed)
    {".json": found.save_json, ".csv": found.save_csv}.get(path.suffix.lower(), found.save_report)(path)


def write_assembly(_: Progress, model: Model, opened: Model, target: Target, path: Path) -> tuple[str, ...]:
    """Copies get the chain names that they had in the `opened` model, if it held them."""
    return write_model(_assembly(model, target, opened), path, target.resolution)


def write_unit(_: Progress, model: Model, target: Target, path: Path) -> tuple[str, ...]:
    unit, operators = _unit(model, target)
    return write_model(unit, path, target.resolution, operators)


def inputs_for(model: Model, target: Target) -> Inputs:
    from cryomend.jobs.inputs import load_inputs

    return load_inputs(model, resolution=target.resolution, **_maps(target))


def operators_for(model: Model, target: Target) -> np.ndarray:
    """Where the mates lie that `model` lacks. A model that holds its own copies lacks none."""
    if not target.symmetry:
        return _ALONE
    # Local edits leave the operators as they were, and finding them again would slow each repair.
    key = (target, *np.unique(model.chain), *np.round(model.xyz.mean(axis=0) / 2))
    if key not in _operators:
        unit, operators = _unit(model, target)
        _operators[key] = operators if unit.atom_count == model.atom_count else _ALONE
    return _operators[key]


def _unit(model: Model, target: Target) -> tuple[Model, np.ndarray]:
    from cryomend.symmetry.apply import with_symmetry

    inputs = inputs_for(model, target)
    return with_symmetry(model, inputs.density, inputs.resolution, target.symmetry)[:2]


def _assembly(model: Model, target: Target, like: Model | None = None) -> Model:
    from cryomend.symmetry.assembly import assembly_of

    operators = operators_for(model, target)
    return assembly_of(model, operators, like) if len(operators) > 1 else model


def _maps(target: Target) -> dict[str, Any]:
    """The maps, read and at their voxel size, as keywords for a job."""
    known = {path: _checked_map(path, mark, target.voxel_size) for path, mark in target.fingerprints}
    return {
        "map": target.map and known[target.map],
        "test_map": target.test_map and known[target.test_map],
        "half_maps": target.half_maps and [known[path] for path in target.half_maps],
        "voxel_size": None,
    }


@lru_cache(maxsize=3)
def _checked_map(path: Path, mark: str, voxel_size: float | None) -> DensityMap:
    density = read_map(path, voxel_size)
    if fingerprint(density) != mark:
        raise InputError(f"{path} has changed since it was opened. Open it again.")
    return density


def _scores(found: Validation, operators: np.ndarray) -> Scores:
    from cryomend.validation.figures import curve_tracks, figures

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
        operators=operators if len(operators) > 1 else None,
        deep=found.depth == "deep",
        sealed=pickle.dumps(found),
    )
