"""The `complete` job."""

from collections.abc import Sequence

from cryomend.errors import InputError
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike
from cryomend.jobs.choices import Exclusions, Restraints, Selection, check_threads, make_settings
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job, Sequences
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.progress import Progress


def complete(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    out: PathLike | None = None,
    sequence: Sequences | None = None,
    alignment: PathLike | None = None,
    select: Selection | None = None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    symmetry: str | None = None,
    unit_only: bool = False,
    restraints: Restraints = (),
    exclude_fragments: Exclusions = (),
    effort: str = "standard",
    seed: int = 0,
    threads: int | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Build the residues that a placed model lacks, where the map shows them.

    Without `sequence`, the model's own sequence records say what is missing. The arguments are those of `refine`.
    """
    check_threads(threads)
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    if sequence is None and alignment is None and not inputs.model.header.sequences:
        raise InputError(f"{inputs.model.header.name or 'The model'} has no sequence records. Give --sequence FASTA.")
    settings = make_settings(restraints, exclude_fragments, effort, seed)
    outputs = Outputs(out, json, unit_only=unit_only)
    job = Job(inputs, settings, outputs, progress, sequence, alignment, exclude_fragments)
    job.choose(select)
    job.read_chemistry()
    job.start_in_place(symmetry)
    job.thread(sequence, alignment)
    job.keep_trims()
    job.note_restraints()
    with using_cores(threads):
        job.build_missing(job.progress.part(0, 0.98))
    return job.finish(validate)
