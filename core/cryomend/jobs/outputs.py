"""Where a job's results go: checked before the work, and written after it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryomend.errors import InputError
from cryomend.files import PathLike, check_output, check_output_folder, plain_suffix
from cryomend.jobs.inputs import paths_among
from cryomend.jobs.result import Result
from cryomend.maps.density_map import DensityMap
from cryomend.maps.mrc import write_map
from cryomend.model.formats.io import check_model_output
from cryomend.model.model import Model


def check_distinct(outputs: Sequence[Path]) -> None:
    paths = [path.resolve() for path in outputs]
    if len(set(paths)) < len(paths):
        raise InputError(f"Two outputs are both {max(paths, key=paths.count)}. Give each its own name.")


def write_flipped(density: DensityMap, beside: Path) -> Path:
    """Write a map in the other hand, under a name that is made from that of `beside` and that no file has yet."""
    stem = Path(beside.name.removesuffix(".gz").removesuffix(".bz2")).stem
    names = (beside.with_name(f"{stem}_flipped{number or ''}.mrc") for number in itertools.count())
    write_map(density, path := next(name for name in names if not name.exists()))
    return path


@dataclass(frozen=True)
class Outputs:
    model: PathLike | None = None
    json: PathLike | None = None
    ensemble: PathLike | None = None
    unit_only: bool = False

    def check(self, inputs: Sequence[Path], model: Model | None) -> None:
        check_distinct(paths_among(self.model, self.json, self.ensemble))
        if self.model is not None:
            check_model_output(self.model, model, inputs)
        if self.json is not None:
            check_output(self.json, inputs)
        if self.ensemble is not None:
            check_output_folder(self.ensemble)
            if any(Path(self.ensemble).glob("model_*")):
                raise InputError(f"{self.ensemble} already holds an ensemble. Choose another folder, or empty it.")

    def write_model(self, result: Result) -> Result:
        if self.model is None:
            return result
        path, notes = Path(self.model), result.notes
        try:
            check_model_output(path, result.unit if self.unit_only else result.model)
        except InputError as error:
            # The finished model has outgrown the PDB format, and the work must not be lost for that.
            path = path.with_name(f"{path.name}.cif")
            if path.exists():
                raise
            notes += (f"{error} It was written as mmCIF.",)
        notes += result.save(path, self.unit_only)
        return replace(result, notes=notes, written=(*result.written, path))

    def write_the_rest(self, result: Result) -> Result:
        if result.flipped_map and self.model is not None:
            result = replace(result, written=(*result.written, write_flipped(result.flipped_map, Path(self.model))))
        if self.ensemble is not None:
            members = result.save_ensemble(self.ensemble, plain_suffix(self.model) if self.model else ".cif")
            result = replace(result, written=(*result.written, *members))
        if self.json is not None:
            result.save_json(self.json)
            result = replace(result, written=(*result.written, Path(self.json)))
        return result
