"""What a worker makes of a model and a target for the engine. Maps and operators are kept between tasks."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cryomend.errors import InputError
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import read_map
from cryomend.model.model import Model
from cryomend_app.worker.map_files import MapFiles

if TYPE_CHECKING:
    from cryomend.jobs.inputs import Inputs
    from cryomend.jobs.job import Job

_ALONE = np.eye(4)[None]
_operators: dict[tuple, np.ndarray] = {}


def inputs_for(model: Model, target: MapFiles) -> Inputs:
    from cryomend.jobs.inputs import load_inputs

    return load_inputs(model, resolution=target.resolution, **maps_for(target))


def operators_for(model: Model, target: MapFiles) -> np.ndarray:
    """Where the mates lie that `model` lacks. A model that holds its own copies lacks none."""
    if not target.symmetry:
        return _ALONE
    # Local edits leave the operators as they were, and finding them again would slow each repair.
    key = (target, *np.unique(model.chain), *np.round(model.xyz.mean(axis=0) / 2))
    if key not in _operators:
        unit, operators = unit_for(model, target)
        _operators[key] = operators if unit.atom_count == model.atom_count else _ALONE
    return _operators[key]


def job_for(model: Model, target: MapFiles) -> Job:
    """The model as the core's jobs score it, which is with B factors in place of pLDDT or zeros."""
    from cryomend.jobs.choices import make_settings
    from cryomend.jobs.job import Job
    from cryomend.jobs.outputs import Outputs

    job = Job(inputs_for(model, target), make_settings(model, restraints=target.restraints), Outputs(), None)
    job.read_b_column()
    return job


def unit_for(model: Model, target: MapFiles) -> tuple[Model, np.ndarray]:
    from cryomend.symmetry.apply import with_symmetry

    inputs = inputs_for(model, target)
    return with_symmetry(model, inputs.density, inputs.resolution, target.symmetry)[:2]


def assembly_for(model: Model, target: MapFiles, like: Model | None = None) -> Model:
    from cryomend.symmetry.assembly import assembly_of

    operators = operators_for(model, target)
    return assembly_of(model, operators, like) if len(operators) > 1 else model


def maps_for(target: MapFiles) -> dict[str, Any]:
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
