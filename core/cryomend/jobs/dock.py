"""The `dock` job."""

from collections.abc import Sequence
from dataclasses import replace

from cryomend.editing.residues import copy_as
from cryomend.engine.settings import Settings
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike
from cryomend.jobs.catalogue import MAX_COPIES
from cryomend.jobs.choices import check_count, check_threads
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.model.model import concatenate, unused_chain_names, with_header
from cryomend.model.poses import moved
from cryomend.placement.docking import dock_model
from cryomend.progress import Progress


def dock(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    out: PathLike | None = None,
    copies: int = 1,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    threads: int | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Search the whole map for up to `copies` of a rigid model. Its B column, which may be pLDDT, is left alone."""
    check_count("copies", copies, MAX_COPIES)
    check_threads(threads)
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    job, start = Job(inputs, Settings(), Outputs(out, json), progress), inputs.model
    job.read_b_column()
    job.score_start()
    with using_cores(threads):
        poses = dock_model(job.model, job.target, copies, job.progress.part(0, 0.98))

    chains = list(dict.fromkeys(start.chain.tolist()))
    fresh, placed = unused_chain_names(chains), []
    for index, pose in enumerate(poses):
        names = {chain: next(fresh) if index else chain for chain in chains}
        placed.append(copy_as(replace(start, xyz=moved(start.xyz, pose.transform)), names))
        job.notes.append(f"Placed {', '.join(names.values())} with a z-score of {pose.z:.1f}.")
    if len(poses) < copies:
        job.notes.append(f"The map convincingly holds only {len(poses)} of the {copies} copies.")
    job.model = with_header(concatenate(placed), operators=None)  # they were those of the old frame
    return job.finish(validate)
