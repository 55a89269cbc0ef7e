"""Regrowing a stretch of chain through the density, by beam search from each end to wherever the two meet.

The chain grows by peptides. One is five points in the direction of growth: the Cα it leaves, the atom bonded to that,
the oxygen, the other atom, and the Cα it reaches. After them come the atoms of the side chain that it leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import bare_kernel, inline, routine
from cryomend.energy.clearing import Clearing, crowding, join_crowd, new_crowd
from cryomend.energy.spline import read_cubic, read_linear
from cryomend.energy.vectors import Frame, Vector, at, blend, frame_at, placed, put, squared_distance
from cryomend.refinement.growth_steps import (
    BACKWARD,
    FORWARD,
    MOST_STEPS,
    SideChains,
    Steps,
    growth_steps,
    side_chain_shapes,
    typical_distances,
)

_LEFT, _FIRST, _OXYGEN, _SECOND, _REACHED, _BETA = range(6)
_POINTS = _BETA + 10
_BUCKETS, _BUCKET_WIDTH = 512, 0.125
_CELLS = 1 << 12
_SHORTLIST, _JOINS = 3, 60
# The beam stays diverse: so many steps to one place are scored in full, and one 3 Å cell holds this part of the beam.
_PER_CELL, _COARSE = 2, 5
_ALIKE = 1.8

# The rest gave the best recovery of 20-residue stretches, cut from right models in six maps at 4-5 Å.
_CLASH, _MISMATCH, _HELIX_BOND = 1.5, 2.0, 2.0
"""In kT: for each Å² of overlap, each Å² by which the two halves miss, and an i → i + 4 hydrogen bond."""
SIDE_SCATTERING = 0.6
"""A rigid rotamer is only roughly in place, so it counts for less."""
_SHARE_OF_DEPTH = np.array([0.78] * 3 + [0.6] * 11)
_SLOPE = 0.25


class Beam(NamedTuple):
    """By the number of residues grown, then by state."""

    points: np.ndarray
    parent: np.ndarray
    energy: np.ndarray
    peptide_energy: np.ndarray
    states: np.ndarray
    size: np.ndarray
    """How many points each peptide has."""


class _Scratch(NamedTuple):
    energy: np.ndarray
    origin: np.ndarray
    order: np.ndarray
    buckets: np.ndarray
    cells: np.ndarray
    points: np.ndarray
    listed: np.ndarray
    step_energy: np.ndarray
    crowd: np.ndarray


def regrow(
    clearing: Clearing,
    kinds: np.ndarray,
    classes: np.ndarray,
    before: np.ndarray | None,
    after: np.ndarray | None,
    width: int,
    wanted: int,
    variant: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `wanted` unlike backbones (residues, 4, 3), best first, and their energies in the clearing.

    `before` and `after` are the fixed peptides at either end, as Cα, C, O, N, Cα. One may be None, at a terminus.
    """
    beams, scratch, shapes = [], _new_scratch(width), side_chain_shapes()
    depths = usual_depths(clearing, kinds)
    for direction, anchor, goal in ((FORWARD, before, after), (BACKWARD, after, before)):
        turn = -1 if direction == BACKWARD else 1
        order = np.arange(len(kinds))[::turn]
        beam = _new_beam(np.append(_BETA, _BETA + 1 + shapes.atom_count[kinds[order]]), width)
        if anchor is not None:
            beam.points[0, 0, :_BETA], beam.states[0] = anchor[::turn], 1
            target = np.full(3, np.nan) if goal is None else goal[::turn][_REACHED].copy()
            steps = growth_steps(direction, variant)
            _grow(
                clearing, steps, shapes, direction, kinds[order], classes[order], depths[order], target, beam, scratch
            )
        beams.append(beam)
    peptides, energies = np.empty((wanted, len(kinds) + 1, _BETA, 3)), np.empty(wanted)
    joins, paths = np.full((_JOINS, 4), np.inf), np.empty((_JOINS, *peptides.shape[1:]))
    found = _join(clearing, beams[0], beams[1], joins, paths, scratch.crowd, peptides, energies)
    into, out_of = peptides[:found, :-1], peptides[:found, 1:]
    alpha = (into[:, :, _REACHED] + out_of[:, :, _LEFT]) / 2
    return np.stack([into[:, :, _SECOND], alpha, out_of[:, :, _FIRST], out_of[:, :, _OXYGEN]], 2), energies[:found]


def usual_depths(clearing: Clearing, kinds: np.ndarray) -> np.ndarray:
    """(residues, 14): the most that each atom may gain from the clearing."""
    return clearing.depth_at(typical_distances()[kinds]) * _SHARE_OF_DEPTH


def _new_beam(sizes: np.ndarray, width: int) -> Beam:
    shape = (len(sizes), width)
    points, count = np.empty((*shape, _POINTS, 3)), np.zeros(len(sizes), int)
    return Beam(points, np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape), count, sizes)


def _new_scratch(width: int) -> _Scratch:
    most, listed = MOST_STEPS * width, _SHORTLIST * width
    return _Scratch(
        np.empty(most),
        np.empty((most, 2), np.int32),
        np.empty(most, np.int32),
        np.empty(_BUCKETS + 1, np.int32),
        np.empty(_CELLS, np.uint8),
        np.empty((listed, _POINTS, 3)),
        np.empty((3, listed)),
        np.empty(MOST_STEPS),
        new_crowd(),
    )


@inline
def _cell(point: Vector, size: float, seed: int) -> int:
    i, j, k = int(point[0] / size + 4096), int(point[1] / size + 4096), int(point[2] / size + 4096)
    return (seed * 2654435761 + i * 73856093 + j * 19349663 + k * 83492791) >> 3 & (_CELLS - 1)


@inline
def _too_close(a: Vector, b: Vector, radius: float) -> float:
    return _CLASH * max(radius * radius - squared_distance(a, b), 0.0)


@inline
def _limited(value: float, depth: float) -> float:
    """An atom gains nothing from more density than it should have: that belongs to atoms not yet placed."""
    return max(value, depth + _SLOPE * (depth - value))


@routine
def _clashes(a: np.ndarray, b: np.ndarray) -> float:
    """Between two peptides that are not neighbours."""
    total = _too_close(at(a, _REACHED), at(b, _REACHED), 4.1) + _too_close(at(a, _OXYGEN), at(b, _OXYGEN), 2.6)
    return total + _too_close(at(a, _FIRST), at(b, _FIRST), 3.4)


@routine
def _gather(points: np.ndarray, first: int, end: int, crowd: np.ndarray, count: int) -> int:
    for point in range(first, end):
        count = join_crowd(crowd, count, at(points, point), 1.0 if point <= _BETA else SIDE_SCATTERING)
    return count


@routine
def _sort_roughly(energy: np.ndarray, buckets: np.ndarray, order: np.ndarray) -> int:
    """Put the indices of the energies near the lowest into `order`, by a counting sort, and return how many."""
    lowest = math.inf
    for value in energy:
        lowest = min(lowest, value)
    for bucket in range(_BUCKETS + 1):
        buckets[bucket] = 0
    for value in energy:
        buckets[int(min((value - lowest) / _BUCKET_WIDTH, _BUCKETS))] += 1
    total = 0
    for bucket in range(_BUCKETS + 1):
        buckets[bucket], total = total, total + buckets[bucket]
    for index in range(len(energy)):
        bucket = int(min((energy[index] - lowest) / _BUCKET_WIDTH, _BUCKETS))
        order[buckets[bucket]] = index
        buckets[bucket] += 1
    return buckets[_BUCKETS - 1]


@routine
def best_side_chain(
    clearing: Clearing, shapes: SideChains, kind: int, frame: Frame, depths: np.ndarray, crowd: np.ndarray, count: int
) -> tuple[float, int]:
    """The energy beyond Cβ of the best rotamer among the first `count` of the crowd, and which that is, or -1."""
    lowest, best = 0.0, -1
    for rotamer in range(shapes.first[kind], shapes.first[kind + 1]):
        energy = shapes.energy[rotamer]
        for atom in range(shapes.atom_count[kind]):
            point = placed(frame, at(shapes.atoms[rotamer], atom))
            energy += SIDE_SCATTERING * _limited(read_linear(clearing.grid, point), depths[atom + 5])
            energy += SIDE_SCATTERING * crowding(clearing, crowd, count, point)
        if best < 0 or energy < lowest:
            lowest, best = energy, rotamer
    return lowest, best


@bare_kernel
def _grow(
    clearing: Clearing,
    steps: Steps,
    shapes: SideChains,
    direction: int,
    kinds: np.ndarray,
    classes: np.ndarray,
    depths: np.ndarray,
    target: np.ndarray,
    beam: Beam,
    scratch: _Scratch,
) -> None:
    """Screen every step from every state by the density alone; score the best with their side chains and overlaps."""
    energies, origins, order, buckets, cells, listed_points, listed, step_energy, crowd = scratch
    width, length, has_target, grid = beam.parent.shape[1], len(kinds), not math.isnan(target[0]), clearing.grid
    goal = target[0], target[1], target[2]
    for depth in range(length):
        kind, size, count = kinds[depth], beam.size[depth + 1], 0
        floor = depths[depth]
        reach = 3.5 * (length - depth - 1) + 2.2
        first_step, end_step = steps.first[classes[depth]], steps.first[classes[depth] + 1]
        for state in range(beam.states[depth]):
            last = beam.points[depth, state]
            frame = frame_at(at(last, _REACHED), at(last, _SECOND), at(last, _FIRST))
            if state == 0:  # a step's overlap with the peptide before it is the same from any state
                near = _gather(last, _LEFT, _BETA, crowd, 0)
                for step in range(first_step, end_step):
                    step_energy[step - first_step] = steps.energy[step]
                    for point in range(_FIRST, min(size, _BETA + 1)):
                        new_point = placed(frame, at(steps.points[step], point))
                        step_energy[step - first_step] += crowding(clearing, crowd, near, new_point)
            for step in range(first_step, end_step):
                local = steps.points[step]
                reached = placed(frame, at(local, _REACHED))
                if has_target and squared_distance(reached, goal) > reach * reach:
                    continue
                energy = (
                    beam.energy[depth, state]
                    + step_energy[step - first_step]
                    + _limited(read_linear(grid, reached), floor[1])
                )
                energy += _limited(read_linear(grid, placed(frame, at(local, _OXYGEN))), floor[3])
                energy += 2 * _limited(read_linear(grid, placed(frame, at(local, _LEFT))), floor[2])
                if size > _BETA:
                    energy += _limited(read_linear(grid, placed(frame, at(local, _BETA))), floor[4])
                energies[count], origins[count, 0], origins[count, 1] = energy, state, step
                count += 1
        for cell in range(_CELLS):
            cells[cell] = 0
        kept = 0
        for index in order[: _sort_roughly(energies[:count], buckets, order)]:
            state, step, new = origins[index, 0], origins[index, 1], listed_points[kept]
            last = beam.points[depth, state]
            frame = frame_at(at(last, _REACHED), at(last, _SECOND), at(last, _FIRST))
            for point in range(_FIRST, _BETA + 1):
                put(new, point, placed(frame, at(steps.points[step], point)))
            put(new, _LEFT, frame[0])
            cell = _cell(at(new, _REACHED), 1.2, _cell(at(new, _OXYGEN), 1.6, 0))
            if cells[cell] >= _PER_CELL:
                continue
            cells[cell] += 1
            energy, ancestor, near = beam.energy[depth, state] + steps.energy[step], state, 0
            for earlier in range(depth, -1, -1):
                old = beam.points[earlier, ancestor]
                if squared_distance(at(old, _FIRST), at(new, _FIRST)) < (clearing.reach + 3) ** 2:
                    near = _gather(old, _FIRST if earlier else _LEFT, beam.size[earlier], crowd, near)
                    energy += _clashes(new, old) if earlier < depth else 0.0
                    if earlier == depth - 2:
                        donor = at(new, _SECOND) if direction == FORWARD else at(old, _FIRST)
                        gap = squared_distance(donor, at(old if direction == FORWARD else new, _OXYGEN))
                        energy -= _HELIX_BOND * min(max((16 - gap) / 5, 0.0), 1.0)
                ancestor = beam.parent[earlier, ancestor]
            listed[2, kept] = _limited(read_cubic(grid, frame[0])[0], floor[1])
            for point in range(_FIRST, min(size, _BETA + 1)):
                value = _limited(read_cubic(grid, at(new, point))[0], floor[(1, 2, 3, 2, 1, 4)[point]])
                listed[2, kept] += value if point < _BETA else 0.0
                energy += value + crowding(clearing, crowd, near, at(new, point))
                near = join_crowd(crowd, near, at(new, point), 1.0)
            n, c = (
                (at(last, _SECOND), at(new, _FIRST)) if direction == FORWARD else (at(new, _FIRST), at(last, _SECOND))
            )
            frame = frame_at(frame[0], n, c)
            side, rotamer = best_side_chain(clearing, shapes, kind, frame, floor, crowd, near)
            for point in range(_BETA + 1, size):
                put(new, point, placed(frame, at(shapes.atoms[rotamer], point - _BETA - 1)))
            listed[0, kept], listed[1, kept] = energy + side, state
            kept += 1
            if kept == len(listed_points):
                break
        for cell in range(_CELLS):
            cells[cell] = 0
        count = 0
        for index in order[: _sort_roughly(listed[0][:kept], buckets, order)]:
            new = listed_points[index]
            fine, coarse = (
                _cell(at(new, _REACHED), 1.2, _cell(at(new, _OXYGEN), 1.6, 0)),
                _cell(at(new, _REACHED), 3.0, 1),
            )
            if cells[fine] or cells[coarse] > width // _COARSE or count == width:
                continue
            cells[fine], cells[coarse] = 1, cells[coarse] + 1
            for point in range(size):
                put(beam.points[depth + 1, count], point, at(new, point))
            beam.energy[depth + 1, count], beam.parent[depth + 1, count] = listed[0, index], int(listed[1, index])
            beam.peptide_energy[depth + 1, count] = listed[2, index]
            count += 1
        beam.states[depth + 1] = count


@routine
def _offer(joins: np.ndarray, energy: float, place: int, ahead: int, behind: int) -> None:
    """Insert a join into the sorted list, whose last it beats."""
    row = len(joins) - 1
    while row > 0 and joins[row - 1, 0] > energy:
        for column in range(4):
            joins[row, column] = joins[row - 1, column]
        row -= 1
    joins[row, 0], joins[row, 1], joins[row, 2], joins[row, 3] = energy, place, ahead, behind


@bare_kernel
def _join(
    clearing: Clearing,
    forward: Beam,
    backward: Beam,
    joins: np.ndarray,
    paths: np.ndarray,
    crowd: np.ndarray,
    chosen: np.ndarray,
    energies: np.ndarray,
) -> int:
    """Pair states of the two beams that hold the same peptide, and fill `chosen` with the best paths that differ."""
    length = len(forward.states) - 1
    one_ended = forward.states[0] == 0 or backward.states[0] == 0
    if one_ended:
        only, place = (forward, length) if forward.states[0] else (backward, 0)
        for state in range(min(only.states[length], len(joins))):
            _offer(joins, only.energy[length, state], place, state if place else -1, -1 if place else state)
    for place in range(0 if one_ended else length + 1):
        for ahead in range(forward.states[place]):
            a, lowest, partner = forward.points[place, ahead], math.inf, 0
            for behind in range(backward.states[length - place]):
                b = backward.points[length - place, behind]
                mismatch = squared_distance(at(a, _LEFT), at(b, _REACHED)) + squared_distance(
                    at(a, _REACHED), at(b, _LEFT)
                )
                if mismatch < 12:
                    mismatch += 0.4 * squared_distance(at(a, _OXYGEN), at(b, _OXYGEN))
                    energy = backward.energy[length - place, behind] + _MISMATCH * mismatch
                    if energy < lowest:
                        lowest, partner = energy, behind
            if lowest < math.inf:
                # Both halves have scored this peptide and its two Cα, unless it is an end's own.
                shared = forward.peptide_energy[place, ahead] + backward.peptide_energy[length - place, partner]
                energy = lowest + forward.energy[place, ahead] - shared * (0.5 if 0 < place < length else 1.0)
                if energy < joins[-1, 0]:
                    _offer(joins, energy, place, ahead, partner)
    count = 0
    while count < len(joins) and joins[count, 0] < math.inf:
        path, place, ahead, behind = paths[count], int(joins[count, 1]), int(joins[count, 2]), int(joins[count, 3])
        near = 0
        for peptide in range(place, length + 1 if behind >= 0 else 0):
            points = backward.points[length - peptide, behind]
            for point in range(_BETA):
                put(path[peptide], point, at(points, _REACHED - point))
            near = _gather(points, _BETA, backward.size[length - peptide], crowd, near)
            near = _gather(points, _LEFT, _REACHED if peptide > place else _LEFT, crowd, near)
            behind = backward.parent[length - peptide, behind]
        for peptide in range(place if ahead >= 0 else -1, -1, -1):
            points = forward.points[peptide, ahead]
            share = 1.0 if peptide < place or place == 0 or one_ended else 0.0 if place == length else 0.5
            for point in range(forward.size[peptide]):
                new = at(points, point)
                if point < _BETA:
                    put(
                        path[peptide],
                        point,
                        new if share == 1 else blend(new, share, at(path[peptide], point), 1 - share),
                    )
                if point >= _BETA or (peptide < place and point < _REACHED):
                    joins[count, 0] += crowding(clearing, crowd, near, new) * (
                        1.0 if point <= _BETA else SIDE_SCATTERING
                    )
            ahead = forward.parent[peptide, ahead]
        for early in range(place):
            for late in range(max(place + 1, early + 3), length + 1):
                joins[count, 0] += _clashes(path[early], path[late])
        count += 1
    found = 0
    while found < len(energies):
        best = 0
        for row in range(count):
            best = row if joins[row, 0] < joins[best, 0] else best
        if not joins[best, 0] < math.inf:
            break
        energies[found] = joins[best, 0]
        for peptide in range(length + 1):
            for point in range(_BETA):
                put(chosen[found, peptide], point, at(paths[best, peptide], point))
        for row in range(count):
            unlike = 0.0
            for peptide in range(length + 1):
                a, b = paths[row, peptide], chosen[found, peptide]
                unlike = max(unlike, squared_distance(at(a, _REACHED), at(b, _REACHED)))
                unlike = max(unlike, 0.5 * squared_distance(at(a, _OXYGEN), at(b, _OXYGEN)))
            if unlike < _ALIKE**2:
                joins[row, 0] = math.inf
        found += 1
    return found
