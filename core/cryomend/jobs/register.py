"""The `register` job."""

from collections.abc import Sequence

import numpy as np

from cryomend.building.registers import rank_registers
from cryomend.errors import InputError
from cryomend.executor import Executor
from cryomend.files import PathLike
from cryomend.jobs.choices import Exclusions, Restraints, Selection, check_threads, make_settings, residue_mask
from cryomend.jobs.inputs import MapSource, ModelSource, load_inputs
from cryomend.jobs.job import Job, Sequences, read_sequences
from cryomend.jobs.outputs import Outputs
from cryomend.jobs.result import Result
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.progress import Progress

_SHORTEST = 5  # residues, by judgement: fewer say too little of a register


def register(
    model: ModelSource,
    map: MapSource | None = None,
    resolution: float | None = None,
    *,
    select: Selection,
    out: PathLike | None = None,
    sequence: Sequences | None = None,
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
    ensemble: PathLike | None = None,
    json: PathLike | None = None,
    validate: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Thread one stretch of chain in every register and both directions, refine each, and keep the best.

    `sequence` holds the one sequence to thread, for a backbone that has none yet. The result's `ranking` gives each
    member of `ensemble` with its gain over the input's register, in kT. The other arguments are those of `refine`.
    """
    check_threads(threads)
    inputs = load_inputs(model, map, resolution, test_map=test_map, half_maps=half_maps, voxel_size=voxel_size)
    settings = make_settings(restraints, exclude_fragments, effort, seed)
    chosen, letters = residue_mask(inputs.model, select), {letters for _, letters in read_sequences(sequence)}
    if len(letters) > 1:
        raise InputError(f"There are {len(letters)} sequences to thread. Give only that of the selected chain.")
    job = Job(inputs, settings, Outputs(out, json, ensemble, unit_only), progress, sequence, exclude_fragments)
    job.choose(chosen if symmetry else None)  # so that the unit is the copy that holds it
    job.read_chemistry()
    job.start_in_place(symmetry)
    job.model = job.model.without_annotations("movable")
    job.keep_trims()
    job.note_restraints()
    first, last = _stretch(job.model, job.model.carried(chosen, inputs.model, False))
    with Executor(threads) as executor:
        arguments = (job.model, job.target, first, last, job.settings, executor)
        ranked = rank_registers(*arguments, job.progress.part(0, 0.98), next(iter(letters), None))
    job.model = ranked[0].model
    if letters:
        job.edit(job.model, ("The selection was replaced by the given sequence.",))
    if len(ranked) > 1:
        job.notes.append(f"Best: {ranked[0].label}, {ranked[0].gain - ranked[1].gain:.1f} kT ahead of the next.")
    return job.finish(
        members=lambda: tuple(alternative.model for alternative in ranked),
        ranking=tuple((alternative.label, float(alternative.gain)) for alternative in ranked),
        validate=validate,
    )


def _stretch(model: Model, chosen: np.ndarray) -> tuple[int, int]:
    residues = np.flatnonzero(chosen & is_amino_acid(model))
    if len(residues) < _SHORTEST or (np.diff(residues) > 1).any() or len(set(model.chain[residues])) > 1:
        raise InputError(f"Select one stretch of at least {_SHORTEST} amino acids, such as A:12-40.")
    return int(residues[0]), int(residues[-1])
