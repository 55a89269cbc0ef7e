"""The register test: one stretch of chain threaded every way through its density, each way refined and ranked."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.building.protein.slips import rethreaded
from cryomend.building.repairs import Alternative, signed
from cryomend.building.search import start_search
from cryomend.editing.residues import Gap, delete, insert
from cryomend.engine import weights
from cryomend.engine.appearance import Appearance
from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import prepare
from cryomend.engine.relax import polish, relax
from cryomend.engine.settings import Settings
from cryomend.engine.tiles import Cutter, Tile
from cryomend.errors import InputError
from cryomend.executor import Executor
from cryomend.library.amino_acids import BACKBONE, LETTERS, NAMES
from cryomend.maps.target import Target
from cryomend.model.chains import joined_to_next, with_joins
from cryomend.model.model import Model, with_header
from cryomend.progress import Progress
from cryomend.topology.backbone import backbone_from_trace

# In residues.
_LONGEST_SHIFT, _SHORTEST_CORE = 10, 4
# What moves with the stretch: residues along the chain, and Å round it.
_FLANKS, _SURROUNDINGS = 22, 8.0
_SPARE_LETTERS = 6
_JOINT_WORK = {"quick": 0.0, "standard": 60.0, "thorough": 240.0}


class Threading(NamedTuple):
    tile: Tile
    first: int
    core: np.ndarray
    shift: int
    settings: Settings


def rank_registers(
    model: Model,
    target: Target,
    first: int,
    last: int,
    settings: Settings,
    executor: Executor,
    progress: Progress,
    sequence: str | None = None,
) -> list[Alternative]:
    """Residues `first` to `last` slid along their own trace in both directions, best first.

    Gains are against the input's register. A threading that cannot be joined to the rest of the chain is left out.
    With `sequence`, the stretch must be free at both ends, and is replaced by that sequence.
    """
    trace_length, model = last - first + 1, model.without_annotations("confidence")
    if sequence is not None:
        model, first, last, trace = _with_sequence(model, target, first, last, settings, sequence)
    working, molecule, _ = prepare(model, settings)
    chosen = np.flatnonzero((working.source_residue >= first) & (working.source_residue <= last))
    if (molecule.restype[chosen] < 0).any() or not molecule.joined[chosen[:-1]].all():
        raise InputError("Select an unbroken stretch of standard amino acids, or give its sequence with --sequence.")
    tile = Cutter(molecule, target).around(chosen, _FLANKS, _SURROUNDINGS)
    start, count = int(np.flatnonzero(tile.source_residue == chosen[0])[0]), len(chosen)
    if sequence is None:
        trace = Conformation(tile).backbone(start, start + count - 1)
    centred, most = (trace_length - count) // 2, min(_LONGEST_SHIFT, count // 3 + abs(trace_length - count))
    tasks, labels = [], []
    for direction, backbone in (("forwards", trace), ("backwards", backbone_from_trace(trace[::-1, 1]))):
        for shift in sorted(range(-most, most + 1), key=abs):
            offset = centred + shift
            low, high = max(0, -offset), min(count, trace_length - offset)
            if high - low >= _SHORTEST_CORE:
                core = backbone[low + offset : high + offset]
                tasks.append(Threading(tile, start + low, core, offset, settings))
                labels.append(f"{direction}, " + (f"shifted by {signed(shift)}" if shift else "not shifted"))
    results = executor.map(refine_threading, tasks, progress, "Refining each register")
    ranked = []
    for label, (energy, xyz) in zip(labels, results, strict=True):
        if np.isfinite(energy):
            whole = molecule.model.xyz.copy()
            whole[tile.source_atom[tile.own_atoms]] = xyz[tile.own_atoms]
            ranked.append(Alternative(working.restore(whole), label, float(results[0][0] - energy)))
    return sorted(ranked, key=lambda alternative: -alternative.gain)


def refine_threading(task: Threading, stop: threading.Event) -> tuple[float, np.ndarray]:
    """The energy, infinite where the ends cannot be closed, and the tile's coordinates."""
    c, settings = Conformation(task.tile), task.settings
    generator = np.random.default_rng(settings.seed)
    trajectory = start_search(c, settings, generator)
    first, last = task.first, task.first + len(task.core) - 1
    moved = rethreaded(c, first, task.core, task.shift, trajectory.survey.presence, generator)
    if moved is None:
        return np.inf, c.xyz
    c.set_backbone(*moved)
    relax(c, c.own)
    trajectory.survey.update(c.own)
    # Only what lies outside the core is searched, or the search would put every threading back in one register.
    c.stretches = [(c.limits(first)[0], first + 1), (last - 1, c.limits(first)[1])]
    joints = c.stretch(moved[0], first) | c.stretch(last, moved[0] + len(moved[1]) - 1)
    trajectory.run(_JOINT_WORK[settings.effort], stop, joints)
    relax(c, c.own)
    energy = c.minimise(c.own, weights.SEARCH, 200)
    polish(c, c.own)
    return energy, c.xyz


def _with_sequence(
    model: Model, target: Target, first: int, last: int, settings: Settings, sequence: str
) -> tuple[Model, int, int, np.ndarray]:
    """The model with the stretch replaced by `sequence`, the new stretch's ends, and the old backbone.

    Of a sequence much longer than the stretch, the part is taken whose side chains fit the density best.
    """
    joined = joined_to_next(model)
    if joined[last] or (first > 0 and joined[first - 1]):
        raise InputError("A new sequence needs a stretch that is free at both ends. Select the whole piece of chain.")
    if set(sequence) - set(LETTERS):
        raise InputError(
            f"The sequence has letters that are no standard amino acid: {sorted(set(sequence) - set(LETTERS))}."
        )
    stretch = (np.arange(model.residue_count) >= first) & (np.arange(model.residue_count) <= last)
    model = replace(model, residue_name=np.where(stretch, "GLY", model.residue_name))
    model = model.keep_atoms(~stretch[model.residue_of_atom] | np.isin(model.atom_name, BACKBONE))
    working, molecule, _ = prepare(model, settings)
    chosen = np.flatnonzero(stretch[working.source_residue])
    c = Conformation(Cutter(molecule, target).around(chosen, 0, _SURROUNDINGS))
    residues = np.flatnonzero(c.own & np.isin(c.tile.source_residue, chosen))
    trace = c.backbone(residues[0], residues[-1])
    restypes = np.array([*map(LETTERS.index, sequence)])
    skipped = 0
    if len(restypes) > len(trace) + _SPARE_LETTERS:
        windows = np.lib.stride_tricks.sliding_window_view(restypes, len(trace))
        fits = []
        for backbone in (trace, backbone_from_trace(trace[::-1, 1])):
            c.set_backbone(residues[0], backbone)
            c.minimise(c.stretch(residues[0], residues[-1]), weights.SEARCH, 60)
            fits.append(Appearance.of(c, c.xyz, residues).restypes[np.arange(len(trace)), windows].sum(1))
        skipped = int(np.min(fits, 0).argmin())
        restypes = windows[skipped]
    names = tuple(NAMES[restype] for restype in restypes)
    numbers = tuple(range(skipped + 1, skipped + 1 + len(restypes)))
    if set(numbers) & set(model.number[~stretch & (model.chain == model.chain[first])].tolist()):
        raise InputError(f"Chain {model.chain[first]} already has residues with the sequence's numbers.")
    grown = insert(model, [Gap(last, -1, names, numbers)])
    new = (np.arange(grown.residue_count) > last) & (np.arange(grown.residue_count) <= last + len(names))
    # Until it is threaded, the new chain lies along the old one, so that the map is weighed against something like it.
    along = np.rint(np.linspace(0, len(trace) - 1, len(restypes))).astype(int)
    xyz = grown.xyz.copy()
    xyz[new[grown.residue_of_atom]] = (trace[along] + 0.05 * np.arange(len(restypes))[:, None, None] % 0.2).reshape(
        -1, 3
    )
    sequences = {**model.header.sequences, str(model.chain[first]): tuple(NAMES[LETTERS.index(x)] for x in sequence)}
    threaded = with_joins(with_header(replace(grown, xyz=xyz), sequences=sequences), joined_to_next(grown))
    return delete(threaded, np.append(stretch, np.zeros(len(names), bool))), first, first + len(restypes) - 1, trace
