"""The `batch` job: many starts against one map."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryomend.errors import InputError
from cryomend.files import PathLike, check_output, make_folder, plain_suffix, write_json
from cryomend.jobs.inputs import MapSource, ModelSource, load_map, paths_among
from cryomend.jobs.refine import refine
from cryomend.jobs.result import Result
from cryomend.model.model import Model
from cryomend.progress import Progress


@dataclass(frozen=True)
class Batch:
    ranked: dict[str, Result]
    """By the start's name, best first."""
    failed: dict[str, str]
    """The starts that could not be used, each with its cause."""

    @property
    def criterion(self) -> str:
        if next(iter(self.ranked.values())).after.free_fsc is None:
            return "Ranked by FSC-average against the map, which is not cross-validated."
        return "Ranked by FSC-average against the test map, so the winner's figure is slightly flattered."

    def as_json(self) -> dict[str, Any]:
        ranked = [{"name": name} | result.as_json() for name, result in self.ranked.items()]
        return {"format_version": 1, "criterion": self.criterion, "ranked": ranked, "failed": self.failed}

    def summary(self) -> str:
        lines = [self.criterion, "", "rank     FSC  CC_mask  model"]
        for rank, (name, result) in enumerate(self.ranked.items(), 1):
            lines.append(f"{rank:4}  {_merit(result):6.3f}  {result.cc_mask:7.3f}  {(*result.written, name)[0]}")
        return "\n".join(lines + [f"   -  {name} failed: {cause}" for name, cause in self.failed.items()])


def batch(
    models: Sequence[ModelSource],
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    out: PathLike | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Batch:
    """Refine each of `models` with the `options` of `refine`, and rank them. A bad start does not stop the rest.

    The folder `out` gets NAME_refined.cif for each start, and ranking.json.
    """
    if isinstance(models, str | os.PathLike) or not models:
        raise InputError("Give a list of one or more models.")
    progress, starts = progress or Progress(), dict(zip(_names(models), models, strict=True))
    inputs = paths_among(*models, map, test_map, *(half_maps or ()), *options.values())
    density, test = (None if source is None else load_map(source, voxel_size) for source in (map, test_map))
    halves = None if half_maps is None else [load_map(source, voxel_size) for source in half_maps]
    paths = {name: None if out is None else Path(out, f"{name}_refined.cif") for name in starts}
    if out is not None:
        make_folder(out)
        for path in filter(None, (*paths.values(), Path(out, "ranking.json"))):
            check_output(path, inputs)

    results, failures = {}, {}
    for index, (name, model) in enumerate(starts.items()):
        share = progress.part(index / len(starts), (index + 1) / len(starts))
        try:
            results[name] = refine(
                model, density, resolution, out=paths[name], test_map=test, half_maps=halves, progress=share, **options
            )
        except InputError as error:
            failures[name] = error
    if not results:
        raise next(iter(failures.values()))
    ranked = dict(sorted(results.items(), key=lambda entry: -_merit(entry[1])))
    outcome = Batch(ranked, {name: str(error) for name, error in failures.items()})
    if out is not None:
        write_json(Path(out, "ranking.json"), outcome.as_json())
    return outcome


def _merit(result: Result) -> float:
    return result.after.fsc_average if result.after.free_fsc is None else result.after.free_fsc


def _names(models: Sequence[ModelSource]) -> list[str]:
    """Each file's stem, numbered if any two are alike: predictors call every run's best model the same."""
    files = [Path(model.header.name or "model" if isinstance(model, Model) else model).name for model in models]
    stems = [name[: name.lower().rfind(plain_suffix(name))] or name for name in files]
    if len({stem.lower() for stem in stems}) == len(stems):
        return stems
    return [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]
