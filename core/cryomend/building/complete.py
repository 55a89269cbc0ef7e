"""Building the residues that a model's sequence has and the model lacks, as far as the map shows them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.building.protein import moves
from cryomend.building.search import start_search
from cryomend.building.survey import Survey
from cryomend.editing.gaps import find_gaps
from cryomend.editing.residues import Gap, delete, insert
from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import Molecule, prepare
from cryomend.engine.relax import polish, relax
from cryomend.engine.settings import Settings
from cryomend.engine.tiles import Cutter, divide, phases_of
from cryomend.engine.trust import start_errors, tethers
from cryomend.executor.cores import spread
from cryomend.library.amino_acids import restypes_of
from cryomend.maps.target import Target
from cryomend.model.along_chain import runs_of
from cryomend.model.chains import is_amino_acid, joined_to_next, with_joins
from cryomend.model.model import Model, with_header
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress

_LONGEST_CLOSED, _EXTENSION = 30, 12
"""A longer gap is built inwards from its ends, this many residues at a time, as a terminus is."""
_MOST_PASSES = 40
_REBUILT = 1.0  # Å
# Residues on either side that may be regrown to close a gap, tried in turn; and the beam's width.
_FLANKS, _WIDE_BEAM = (1, 3, 6), 200
_WORK_PER_RESIDUE = 25.0
_RIVALRY = 35.0
"""In Å: about as far as one extension reaches. Nearer sites are built one after the other."""
# Residues that are really there have a support near 1, and a chain fitted to noise about 0.3.
_VISIBLE, _LONGEST_UNSEEN = 0.45, 3


def complete_model(
    model: Model, target: Target, settings: Settings, progress: Progress
) -> tuple[Model, tuple[str, ...]]:
    """`model` with the missing residues of `header.sequences` that lie beside a movable residue and in density."""
    given, exhausted = model, set[tuple[str, int]]()
    for number in range(_MOST_PASSES):
        progress.report("Building missing residues", 1 - 0.6**number)
        if not (pieces := [piece for gap in find_gaps(model) for piece in _pieces(gap, model, exhausted)]):
            break
        grown = insert(model, pieces)
        new = grown.index_in(model) < 0
        grown, support = _built(grown, new, target, replace(settings, seed=settings.seed + number), progress)
        unseen = ~_visible(support, new, joined_to_next(grown))
        exhausted.update(zip(grown.chain[unseen].tolist(), grown.number[unseen].tolist(), strict=True))
        model = delete(grown, unseen)
    # To close a gap, its neighbours may have been rebuilt too.
    source = model.index_in(given)
    shift = np.linalg.norm(model.residue_mean(model.xyz) - given.residue_mean(given.xyz)[source], axis=1)
    model, built = replace(model, displacement=np.where(shift > _REBUILT, np.inf, model.displacement)), source < 0
    notes = [f"Built {built.sum()} residues: {describe_selection(model, built)}."] if built.any() else []
    gaps = find_gaps(model)
    unusual = [np.flatnonzero(restypes_of(gap.names) < 0) for gap in gaps]
    beyond_us = sum(np.ptp(places) + 1 for places in unusual if len(places))
    if missing := sum(len(gap.names) for gap in gaps) - beyond_us:
        notes.append(f"{missing} residues of the sequence are not built: the map shows no chain for them.")
    if beyond_us:
        notes.append(f"{beyond_us} places are left open: they are not among the 20 amino acids, or lie between such.")
    return model, tuple(notes)


def close_gaps(model: Model, longest: int, target: Target, settings: Settings, progress: Progress) -> Model:
    """`complete_model` for gaps of up to `longest` residues alone, in chains numbered by their sequences."""
    wanted = {chain: np.full(len(names), "UNK", "U8") for chain, names in model.header.sequences.items()}
    for chain, residues in model.by_chain(is_amino_acid(model) & np.isin(model.chain, list(wanted))).items():
        residues = residues[(model.number[residues] > 0) & (model.number[residues] <= len(wanted[chain]))]
        wanted[chain][model.number[residues] - 1] = model.residue_name[residues]
    for gap in find_gaps(model):
        if min(gap.before, gap.after) >= 0 and len(gap.names) <= longest:
            wanted[model.chain[gap.before]][gap.numbers[0] - 1 : gap.numbers[-1]] = gap.names
    start = with_header(model, sequences={chain: tuple(names.tolist()) for chain, names in wanted.items()})
    return with_header(complete_model(start, target, settings, progress)[0], sequences=model.header.sequences)


def _pieces(gap: Gap, model: Model, exhausted: set[tuple[str, int]]) -> list[Gap]:
    """What to build of a gap in one pass."""
    unknown = np.flatnonzero(restypes_of(gap.names) < 0)
    chain, count = str(model.chain[max(gap.before, gap.after)]), len(gap.names)
    forward = gap.before >= 0 and model.movable[gap.before] and (chain, gap.numbers[0]) not in exhausted
    backward = gap.after >= 0 and model.movable[gap.after] and (chain, gap.numbers[-1]) not in exhausted
    closable = min(gap.before, gap.after) >= 0 and count <= _LONGEST_CLOSED and not len(unknown)
    if closable and (forward or backward) and not exhausted & {(chain, number) for number in gap.numbers}:
        return [gap]
    share = min(_EXTENSION, count // 2 if forward and backward else count)
    head, tail = unknown.min(initial=share), max(unknown.max(initial=-1) + 1, count - share)
    pieces = [Gap(gap.before, -1, gap.names[:head], gap.numbers[:head])] * bool(forward)
    pieces += [Gap(-1, gap.after, gap.names[tail:], gap.numbers[tail:])] * bool(backward)
    return [piece for piece in pieces if piece.names]


def _built(
    model: Model, new: np.ndarray, target: Target, settings: Settings, progress: Progress
) -> tuple[Model, np.ndarray]:
    """The model with its placeholders grown into the map, and each residue's support: 0 where nothing would close."""
    working, molecule, _ = prepare(model, settings)
    molecule = replace(molecule, model=molecule.model.without_annotations("confidence"))
    nothing = np.zeros(len(molecule.restype))
    molecule = replace(molecule, tether=tethers(molecule, start_errors(molecule), nothing, nothing, target.resolution))
    fresh, support = new[working.source_residue], np.zeros(model.residue_count)
    for phase in _distant_tiles(molecule, fresh):
        cutter, xyz = Cutter(molecule, target), molecule.model.xyz.copy()
        for built in spread(partial(_build_tile, cutter, fresh, settings, progress), phase):
            xyz[built.atoms], support[working.source_residue[built.residues]] = built.xyz, built.support
        molecule = molecule.moved(xyz)
    return with_joins(working.restore(molecule.model.xyz), joined_to_next(model)), support


def _distant_tiles(molecule: Molecule, fresh: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The tiles with `fresh` residues, in groups that can be built at once without claiming the same density."""
    centres = molecule.model.residue_mean(molecule.model.xyz)
    for phase in divide(molecule):
        if tiles := [own for own in phase if fresh[own].any()]:
            sites = [own[fresh[own]] for own in tiles]
            owner = np.repeat(np.arange(len(tiles)), [*map(len, sites)])
            rivals = owner[KDTree(centres[np.concatenate(sites)]).query_pairs(_RIVALRY, output_type="ndarray")]
            yield from ([tiles[n] for n in group] for group in phases_of(np.arange(len(tiles)), rivals))


class _Built(NamedTuple):
    """The molecule's atoms that moved, and its new residues that were closed."""

    atoms: np.ndarray
    xyz: np.ndarray
    residues: np.ndarray
    support: np.ndarray


def _build_tile(cutter: Cutter, fresh: np.ndarray, settings: Settings, progress: Progress, own: np.ndarray) -> _Built:
    tile = cutter.cut(own)
    unbuilt, generator = fresh[tile.source_residue], np.random.default_rng((settings.seed, tile.name))
    c = Conformation(tile, unbuilt=unbuilt[tile.molecule.model.residue_of_atom])
    trajectory = start_search(c, settings, generator)
    presence = trajectory.survey.presence * ~unbuilt[c.model.residue_of_atom]
    focus, closed = np.zeros_like(unbuilt), np.zeros_like(unbuilt)
    for first, last in sorted(runs_of(unbuilt & c.rebuildable, c.joined), key=lambda run: run[1] - run[0]):
        progress.check()
        if window := _grow(c, first, last, presence, generator):
            focus[window[0] : window[1] + 1] = closed[first : last + 1] = True
    moving = focus | c.residues_near(c.xyz, focus, 3.0) & ~(unbuilt & ~closed)
    for _ in range(2):
        relax(c, moving)
        trajectory.survey.update(moving)
        for trial in trajectory.run(0.5 * _WORK_PER_RESIDUE * focus.sum(), progress.stop, focus):
            moving |= trial.moved
    polish(c, moving)
    atoms = moving[c.model.residue_of_atom]
    return _Built(tile.source_atom[atoms], c.xyz[atoms], tile.source_residue[closed], Survey(c).support[closed])


def _grow(
    c: Conformation, first: int, last: int, presence: np.ndarray, generator: np.random.Generator
) -> tuple[int, int] | None:
    """Grow a run of placeholders, with as many of its neighbours as it takes to close, and return all that changed."""
    low, high = c.limits(first)
    for flank in _FLANKS:
        window = max(first - flank, low), min(last + flank, high)
        if moves.grow_into(c, *window, presence, generator, _WIDE_BEAM):
            return window
    return None


def _visible(support: np.ndarray, new: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Of each run of new residues, what can be reached through density from an end that is joined to the model."""
    kept = ~new
    for first, last in runs_of(new, joined):
        excess = np.minimum(support[first : last + 1], 1) - _VISIBLE
        before, after = first > 0 and joined[first - 1], joined[last]
        head = int(np.append(0, np.cumsum(excess)).argmax()) if before else 0
        tail = int(np.append(0, np.cumsum(excess[::-1])).argmax()) if after else 0
        bridged = before and after and len(excess) - head - tail <= _LONGEST_UNSEEN and support[first : last + 1].any()
        kept[first : first + head] = kept[last + 1 - tail : last + 1] = True
        kept[first : last + 1] |= bridged
    return kept
