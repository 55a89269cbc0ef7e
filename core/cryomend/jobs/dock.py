"""The `dock` job."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cryomend.editing.residues import copy_as, delete
from cryomend.engine.settings import Settings
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike
from cryomend.jobs.catalogue import MAX_COPIES
from cryomend.jobs.choices import Selection, check_count, check_threads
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
    select: Selection | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    threads: int | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Search the whole map for up to `copies` of a rigid model. Its B column, which may be pLDDT, is left alone.

    With `select`, those residues are docked as one body, and the rest stay.
    """
    check_count("copies", copies, MAX_COPIES)
    check_threads(threads)
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    job, start = Job(inputs, Settings(), Outputs(out, json), progress), inputs.model
    job.choose(select)
    job.read_b_column()
    chosen = job.model.movable
    job.score_start()
    with using_cores(threads):
        poses = dock_model(job.model.keep_residues(chosen), job.target, copies, job.progress.part(0, 0.98))

    atoms, part = chosen[start.residue_of_atom, None], delete(start, ~chosen)
    chains, fresh = list(dict.fromkeys(part.chain.tolist())), unused_chain_names(set(start.chain.tolist()))
    placed = [replace(start, xyz=np.where(atoms, moved(start.xyz, poses[0].transform), start.xyz))]
    for index, pose in enumerate(poses):
        names = {chain: next(fresh) if index else chain for chain in chains}
        if index:
            placed.append(copy_as(replace(part, xyz=moved(part.xyz, pose.transform)), names))
        job.notes.append(f"Placed {', '.join(names.values())} with a z-score of {pose.z:.1f}.")
    if len(poses) < copies:
        job.notes.append(f"The map convincingly holds only {len(poses)} of the {copies} copies.")
    job.model = with_header(concatenate(placed), operators=None)  # they were those of the old frame
    return job.finish(validate)
