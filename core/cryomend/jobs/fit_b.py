"""The `fit-b` job."""

from collections.abc import Sequence

from cryomend.energy.b_factors import fit_b_factors
from cryomend.engine.settings import Settings
from cryomend.files import PathLike
from cryomend.jobs.choices import Selection
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.progress import Progress


def fit_b(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    out: PathLike | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    symmetry: str | None = None,
    unit_only: bool = False,
    select: Selection | None = None,
    freeze: Selection | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Fit the B factors of a placed model, and move nothing. The arguments are those of `refine`."""
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    job = Job(inputs, Settings(), Outputs(out, json, unit_only=unit_only), progress)
    job.choose(select, freeze)
    job.start_in_place(symmetry)
    job.model = fit_b_factors(job.model, job.target, job.progress.part(0, 0.98))
    return job.finish(validate)
