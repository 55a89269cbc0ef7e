"""What workers ask of the core's jobs. The window imports this module too, so what is slow is imported late."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import cryomend
from cryomend.errors import InputError
from cryomend.jobs.answers import Scores
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import read_map
from cryomend.model.formats.maps_seen import UNKNOWN_MAP
from cryomend.model.model import Model
from cryomend.model.movement import FAR, MovedStretch
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress
from cryomend_app.document.document import Document
from cryomend_app.document.open_map import Contents
from cryomend_app.worker.map_files import MapFiles

if TYPE_CHECKING:
    from cryomend.jobs.workbench import Workbench

DISAGREEMENT = 2.0
"""Ångströms: the error at which the triage calls a residue wrong."""
REGISTERS_KEPT = 3
NO_MODEL = "Open a model, as a PDB or mmCIF file. Or press Build, which names the chains by a FASTA file."
SETTLED = 0.01
"""Ångströms. A pull that moves no atom further than this needs no more steps until the pointer moves."""


class Subject(NamedTuple):
    """What a workbench is made of."""

    model: Model
    maps: MapFiles
    threads: int | None = None
    effort: str = "standard"
    seed: int = 0
    exclude_fragments: str = ""
    freeze: str = ""

    @staticmethod
    def of(document: Document, threads: int | None = None) -> Subject:
        """Raises an InputError that says what is still missing."""
        if document.model is None:
            raise InputError(NO_MODEL)
        return Subject(document.model, MapFiles.of(document), threads)


@dataclass(frozen=True, eq=False)
class Finished:
    headline: str
    summary: str = ""
    model: Model | None = None
    start: Model | None = None
    """Only where the job read it from a file."""
    cc_before: float = 0.0
    figures: dict[str, float] = field(default_factory=dict)
    runners_up: tuple[tuple[str, Model], ...] = ()
    scores: Scores | None = None
    symmetry: str = ""
    moved: tuple[MovedStretch, ...] = ()
    mirrored: bool = False
    """Whether the model fits the other hand of the maps."""


class PullStep(NamedTuple):
    """Only the atoms that moved, so that a pull costs the same in a large model as in a small one."""

    atoms: np.ndarray
    xyz: np.ndarray
    settled: bool
    whole: Model | None
    """The first step brings the whole model, which may have gained the atoms that side chains lacked."""

    def applied_to(self, model: Model) -> Model:
        model = self.whole or model
        xyz = model.xyz.copy()
        xyz[self.atoms] = self.xyz
        return replace(model, xyz=xyz)


class _Kept:
    """What a worker keeps between tasks."""

    key: tuple = ()
    workbench: Workbench
    pulling: Workbench
    xyz: np.ndarray
    """Where the last step of a pull left the atoms."""


def ask(progress: Progress, subject: Subject, method: str, *arguments: object) -> Any:
    """Call a method of the subject's workbench."""
    return getattr(_workbench(subject), method)(progress, *arguments)


def run_job(
    progress: Progress, kind: str, model: Model | Path | None, maps: MapFiles, keywords: dict[str, Any], runners_up: int
) -> Finished:
    """A job of the core that changes `model`, or builds one."""
    result = getattr(cryomend, kind)(*[model] if model else [], **(keywords | _read(maps)), progress=progress)
    after, summary = result.after, result.summary()
    said = [
        f"{rank}: {label} ({value:.3g})."
        for rank, (label, value) in zip(("Best", "Next"), result.ranking, strict=False)
    ]
    if count := len(result.moved):
        said.append(f"{count} stretch{'es' * (count > 1)} moved over {FAR:g} Å: see Segments.")
    if (copies := len(result.operators)) > 1:
        said.append(f"You now edit one unit of {copies}. Its mates are grey, and Export writes them all.")
    said += [note for note in result.notes if note not in result.start.header.notes]
    if result.spread is not None and (unsure := result.spread > DISAGREEMENT).any():
        summary += f"\nThe trajectories differ by over {DISAGREEMENT:g} Å at {describe_selection(result.unit, unsure)}."
    figures = {"cc_mask": after.cc_mask, "fsc_average": after.fsc_average}
    if after.free_fsc is not None and len(set(result.unit.header.maps_seen) - {UNKNOWN_MAP}) <= 1:
        figures["fsc_average_free"] = after.free_fsc
    kept = max(runners_up, REGISTERS_KEPT if result.ranking else 0)
    others = [
        (result.ranking[rank][0] if result.ranking else f"trajectory {rank + 1}", member)
        for rank, member in enumerate(result.ensemble[:kept] if kept else ())
    ]
    start = result.start if isinstance(model, Path) else None
    return Finished(
        " ".join(said),
        summary,
        result.unit,
        start,
        result.before.cc_mask,
        figures,
        tuple(others),
        moved=result.moved,
        mirrored=result.flipped_map is not None,
    )


def validate(progress: Progress, subject: Subject) -> Finished:
    scores, _, misfit, _ = _workbench(subject).score(progress, deep=True)
    if scores is None:
        raise InputError(misfit)
    count = len(scores.problems)
    headline = f"{count or 'No'} segment{'s' * (count != 1)} to inspect. {scores.verdict}"
    return Finished(headline, scores.summary, scores=scores)


def find_symmetry(progress: Progress, subject: Subject) -> Finished:
    """Whatever symmetry is set, since that may be the wrong one."""
    name, evidence = _workbench(subject._replace(maps=replace(subject.maps, symmetry=""))).find_symmetry(progress)
    return Finished(evidence, symmetry=name)


def computed_map(_: Progress, subject: Subject, name: str) -> Contents:
    return Contents.of(_workbench(subject).computed_map(name))


def pull(_: Progress, begin: Subject | None, atom: int, xyz: np.ndarray) -> PullStep:
    if begin:
        _Kept.pulling = _workbench(begin)
    pulled = _Kept.pulling.pull(atom, xyz, first_step=bool(begin))
    step = np.abs(pulled.xyz - (pulled.xyz if begin else _Kept.xyz)).max(axis=1)
    _Kept.xyz, settled = pulled.xyz, not begin and step.max() < SETTLED
    return PullStep(np.flatnonzero(step), pulled.xyz[step > 0], bool(settled), pulled if begin else None)


def half_map_resolution(_: Progress, first: Path, second: Path, voxel_size: float | None) -> float:
    from cryomend.jobs.inputs import load_target

    return load_target(None, None, half_maps=(first, second), voxel_size=voxel_size)[0].resolution


def write_report(progress: Progress, sealed: bytes, path: Path) -> None:
    from cryomend.jobs import workbench

    workbench.write_report(progress, sealed, path)


def _workbench(subject: Subject) -> Workbench:
    from cryomend.jobs.choices import make_settings
    from cryomend.jobs.inputs import load_inputs
    from cryomend.jobs.workbench import Workbench

    model, maps = subject.model, subject.maps
    arrays = (model.xyz, model.b, model.occupancy, model.residue_name, model.residue_id, model.chain, model.number)
    key = (*subject[1:], model.header, *(array.tobytes() for array in arrays))
    if key != _Kept.key:
        inputs = load_inputs(model, resolution=maps.resolution, **_read(maps))
        settings = make_settings(maps.restraints, subject.exclude_fragments or (), subject.effort, subject.seed)
        earlier = _Kept.workbench if _Kept.key[:1] == (maps,) else None
        _Kept.workbench = Workbench(inputs, settings, maps.symmetry, subject.freeze, subject.threads, earlier)
        _Kept.key = key
    return _Kept.workbench


def _read(maps: MapFiles) -> dict[str, Any]:
    """The maps at their voxel size, as keywords for a job."""
    known = {path: _checked_map(path, mark, maps.voxel_size) for path, mark in maps.fingerprints}
    return {
        "map": maps.map and known[maps.map],
        "test_map": maps.test_map and known[maps.test_map],
        "half_maps": maps.half_maps and [known[path] for path in maps.half_maps],
        "voxel_size": None,
    }


@lru_cache(maxsize=3)
def _checked_map(path: Path, mark: str, voxel_size: float | None) -> DensityMap:
    density = read_map(path, voxel_size)
    if fingerprint(density) != mark:
        raise InputError(f"{path} has changed since it was opened. Open it again.")
    return density
