"""The `validate` job."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from cryomend.errors import InputError
from cryomend.executor import Executor
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike, check_output, check_output_folder, make_folder
from cryomend.jobs.choices import Restraints, check_threads, make_settings
from cryomend.jobs.diagnosis import require_fit
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs, paths_among
from cryomend.jobs.job import COMPUTED_MAPS, Job
from cryomend.jobs.outputs import Outputs, check_distinct
from cryomend.maps.mrc import write_map
from cryomend.progress import Progress
from cryomend.validation.findings import Depth
from cryomend.validation.result import Validation, csv_paths


def validate(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    symmetry: str | None = None,
    restraints: Restraints = (),
    depth: str = "deep",
    threads: int | None = None,
    json: PathLike | None = None,
    csv: PathLike | None = None,
    report: PathLike | None = None,
    maps: PathLike | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Score any program's model, and list where it is probably wrong.

    A `depth` of "fit" gives correlations and FSC curves alone; "quick" adds Q-scores, geometry and triage; "deep" lets
    the triage try a quick refinement. `csv` names the table by residue, and three more go beside it. `maps` is a folder
    for the sharpened, difference and model maps. The other arguments are those of `refine`.
    """
    if depth not in get_args(Depth):
        raise InputError(f"There is no depth '{depth}'. Choose fit, quick or deep.")
    check_threads(threads)
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    job = Job(inputs, make_settings(restraints), Outputs(), progress)
    _check_outputs(job.paths, json, csv, report, maps)
    job.notes += require_fit(job.model, job.target)
    if depth != "fit":
        job.remark_on_scale()
    job.read_b_column()
    job.apply_symmetry(symmetry)
    with using_cores(threads), Executor(threads) as executor:
        result = job.assess(cast(Depth, depth), executor, job.progress)
    result = replace(result, notes=tuple(dict.fromkeys((*job.notes, *result.notes))))
    for path, save in ((json, result.save_json), (csv, result.save_csv), (report, result.save_report)):
        if path is not None:
            save(path)
    if maps is not None:
        make_folder(maps)
        for name in COMPUTED_MAPS:
            write_map(job.computed_map(name), Path(maps, f"{name}.mrc"))
    return result


def _check_outputs(
    inputs: Sequence[Path], json: PathLike | None, csv: PathLike | None, report: PathLike | None, maps: PathLike | None
) -> None:
    paths = [*paths_among(json, report), *([] if csv is None else csv_paths(csv))]
    if maps is not None:
        check_output_folder(maps)
        paths += [Path(maps, f"{name}.mrc") for name in COMPUTED_MAPS if Path(maps).is_dir()]
    for path in paths:
        check_output(path, inputs)
    check_distinct(paths)
