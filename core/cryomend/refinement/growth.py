"""Regrowing a stretch of chain through the density, by beam search from each end to wherever the two meet.

The chain grows by peptides. One is five points in the direction of growth: the Cα it leaves, the atom bonded to that,
the oxygen, the other atom, and the Cα it reaches. A sixth point is the tip of the side chain that it leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import bare_kernel, inline, routine
from cryomend.energy.spline import Grid, read_linear
from cryomend.energy.vectors import Vector, at, blend, frame_at, placed, put, squared_distance
from cryomend.refinement.growth_steps import BACKWARD, FORWARD, SideChains, Steps, growth_steps, side_chain_shapes

_LEFT, _FIRST, _OXYGEN, _SECOND, _REACHED, _TIP = range(6)
_BUCKETS, _BUCKET_WIDTH = 1024, 0.125
_CELLS = 1 << 13
_SHORTLIST = 3
_JOINS = 150
_CLASH = 1.5
_MISMATCH = 3.0
_HELIX_BOND = 1.5
_SIDE_WEIGHT = 0.7
_ALIKE = 1.8


class Beam(NamedTuple):
    """By the number of residues grown, then by state."""

    points: np.ndarray
    parent: np.ndarray
    energy: np.ndarray
    peptide_energy: np.ndarray
    count: np.ndarray


class _Scratch(NamedTuple):
    energy: np.ndarray
    origin: np.ndarray
    order: np.ndarray
    buckets: np.ndarray
    cells: np.ndarray
    points: np.ndarray
    listed: np.ndarray


def regrow(
    clearing: Grid,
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
    beams = []
    for direction, anchor, goal in ((FORWARD, before, after), (BACKWARD, after, before)):
        turn = -1 if direction == BACKWARD else 1
        beam = _new_beam(len(kinds), width)
        if anchor is not None:
            beam.points[0, 0, :5], beam.points[0, 0, 5], beam.count[0] = anchor[::turn], anchor[::turn][0], 1
            target = np.full(3, np.nan) if goal is None else goal[::turn][_REACHED].copy()
            steps, scratch = growth_steps(direction, variant), _new_scratch(width)
            order = np.arange(len(kinds))[::turn]
            _grow(clearing, steps, side_chain_shapes(), direction, kinds[order], classes[order], target, beam, scratch)
        beams.append(beam)
    peptides, energies = np.empty((wanted, len(kinds) + 1, 6, 3)), np.empty(wanted)
    joins = np.full((_JOINS, 4), np.inf)
    found = _join(beams[0], beams[1], joins, np.empty((_JOINS, len(kinds) + 1, 6, 3)), peptides, energies)
    into, out_of = peptides[:found, :-1], peptides[:found, 1:]
    alpha = (into[:, :, _REACHED] + out_of[:, :, _LEFT]) / 2
    return np.stack([into[:, :, _SECOND], alpha, out_of[:, :, _FIRST], out_of[:, :, _OXYGEN]], 2), energies[:found]


def _new_beam(length: int, width: int) -> Beam:
    shape = (length + 1, width)
    return Beam(
        np.empty((*shape, 6, 3)), np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape), np.zeros(length + 1, int)
    )


def _new_scratch(width: int) -> _Scratch:
    most, listed = 400 * width, _SHORTLIST * width
    return _Scratch(
        np.empty(most),
        np.empty((most, 2), np.int32),
        np.empty(most, np.int32),
        np.empty(_BUCKETS + 1, np.int32),
        np.empty(_CELLS, np.uint8),
        np.empty((listed, 6, 3)),
        np.empty((3, listed)),
    )


@inline
def _cell(point: Vector, size: float, seed: int) -> int:
    i, j, k = int(point[0] / size + 4096), int(point[1] / size + 4096), int(point[2] / size + 4096)
    return (seed * 2654435761 + i * 73856093 + j * 19349663 + k * 83492791) >> 3 & (_CELLS - 1)


@inline
def _crowding(a: Vector, b: Vector, radius: float) -> float:
    return _CLASH * max(radius * radius - squared_distance(a, b), 0.0)


@routine
def _clashes(a: np.ndarray, b: np.ndarray) -> float:
    """Between two peptides that are not neighbours."""
    if squared_distance(at(a, _REACHED), at(b, _REACHED)) > 160:
        return 0.0
    total = _crowding(at(a, _REACHED), at(b, _REACHED), 4.1) + _crowding(at(a, _OXYGEN), at(b, _OXYGEN), 2.6)
    total += _crowding(at(a, _FIRST), at(b, _FIRST), 3.4) + 0.5 * _crowding(at(a, _TIP), at(b, _TIP), 3.2)
    return total + 0.5 * (_crowding(at(a, _TIP), at(b, _LEFT), 3.4) + _crowding(at(a, _LEFT), at(b, _TIP), 3.4))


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
    clearing: Grid, shapes: SideChains, kind: int, n: Vector, alpha: Vector, c: Vector, before: Vector, after: Vector
) -> tuple[float, int]:
    """The energy beyond Cβ of the best rotamer, and which that is, or -1. It keeps off the Cα `before` and `after`."""
    frame = frame_at(alpha, n, c)
    lowest, best = 0.0, -1
    for rotamer in range(shapes.first[kind], shapes.first[kind + 1]):
        energy = shapes.energy[rotamer]
        for atom in range(shapes.atom_count[kind]):
            point = placed(frame, at(shapes.atoms[rotamer], atom))
            energy += shapes.weight[kind, atom] * read_linear(clearing, point)
            energy += _crowding(point, before, 3.2) + _crowding(point, after, 3.2)
        if best < 0 or energy < lowest:
            lowest, best = energy, rotamer
    return lowest, best


@bare_kernel
def _grow(
    clearing: Grid,
    steps: Steps,
    shapes: SideChains,
    direction: int,
    kinds: np.ndarray,
    classes: np.ndarray,
    target: np.ndarray,
    beam: Beam,
    scratch: _Scratch,
) -> None:
    energies, origins, order, buckets, cells, listed_points, listed = scratch
    width, length, has_target = beam.parent.shape[1], len(kinds), not math.isnan(target[0])
    goal = target[0], target[1], target[2]
    for depth in range(length):
        kind, count = kinds[depth], 0
        reach = 3.5 * (length - depth - 1) + 2.2
        onward = 1.0 if has_target or depth < length - 1 else 0.0
        for state in range(beam.count[depth]):
            last = beam.points[depth, state]
            frame = frame_at(at(last, _REACHED), at(last, _SECOND), at(last, _FIRST))
            for step in range(steps.first[classes[depth]], steps.first[classes[depth] + 1]):
                local = steps.points[step]
                reached = placed(frame, at(local, _REACHED))
                energy = beam.energy[depth, state] + steps.energy[step]
                if has_target and squared_distance(reached, goal) > reach * reach:
                    continue
                energy += onward * read_linear(clearing, reached) + read_linear(
                    clearing, placed(frame, at(local, _OXYGEN))
                )
                energy += 2 * read_linear(clearing, placed(frame, at(local, _LEFT)))
                if shapes.atom_count[kind] >= 0:
                    energy += read_linear(clearing, placed(frame, at(local, _TIP)))
                energies[count], origins[count, 0], origins[count, 1] = energy, state, step
                count += 1
        for cell in range(_CELLS):
            cells[cell] = 0
        kept = 0
        for index in order[: _sort_roughly(energies[:count], buckets, order)]:
            state, step, new = origins[index, 0], origins[index, 1], listed_points[kept]
            last = beam.points[depth, state]
            frame = frame_at(at(last, _REACHED), at(last, _SECOND), at(last, _FIRST))
            for point in range(_FIRST, _TIP):
                put(new, point, placed(frame, at(steps.points[step], point)))
            put(new, _LEFT, frame[0])
            cell = _cell(at(new, _REACHED), 1.2, _cell(at(new, _OXYGEN), 1.6, 0))
            if cells[cell] >= 2:
                continue
            cells[cell] += 1
            n, c = at(last, _SECOND), at(new, _FIRST)
            if direction == BACKWARD:
                n, c = c, n
            side, rotamer = best_side_chain(clearing, shapes, kind, n, frame[0], c, at(last, _LEFT), at(new, _REACHED))
            tip = at(shapes.centre, rotamer) if rotamer >= 0 else at(shapes.beta, kind)
            put(new, _TIP, placed(frame_at(frame[0], n, c), tip))
            energy, ancestor = energies[index] + _SIDE_WEIGHT * side, beam.parent[depth, state]
            for earlier in range(depth - 1, -1, -1):
                old = beam.points[earlier, ancestor]
                energy += _clashes(new, old)
                if earlier == depth - 2:
                    donor, acceptor = (new, old) if direction == FORWARD else (old, new)
                    gap = squared_distance(
                        at(donor, _SECOND if direction == FORWARD else _FIRST), at(acceptor, _OXYGEN)
                    )
                    energy -= _HELIX_BOND * min(max((16 - gap) / 5, 0.0), 1.0)
                ancestor = beam.parent[earlier, ancestor]
            middle = placed(frame, at(steps.points[step], _LEFT))
            listed[0, kept], listed[1, kept] = energy, state
            listed[2, kept] = 2 * read_linear(clearing, middle) + read_linear(clearing, at(new, _OXYGEN))
            listed[2, kept] += read_linear(clearing, frame[0]) + read_linear(clearing, at(new, _REACHED))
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
            if cells[fine] or cells[coarse] > width // 5 or count == width:
                continue
            cells[fine], cells[coarse] = 1, cells[coarse] + 1
            for point in range(6):
                put(beam.points[depth + 1, count], point, at(new, point))
            beam.energy[depth + 1, count], beam.parent[depth + 1, count] = listed[0, index], int(listed[1, index])
            beam.peptide_energy[depth + 1, count] = listed[2, index]
            count += 1
        beam.count[depth + 1] = count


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
    forward: Beam, backward: Beam, joins: np.ndarray, paths: np.ndarray, chosen: np.ndarray, energies: np.ndarray
) -> int:
    """Pair states of the two beams that hold the same peptide, and fill `chosen` with the best paths that differ."""
    length = len(forward.count) - 1
    one_ended = forward.count[0] == 0 or backward.count[0] == 0
    if one_ended:
        only, place = (forward, length) if forward.count[0] else (backward, 0)
        for state in range(min(only.count[length], len(joins))):
            _offer(joins, only.energy[length, state], place, state if place else -1, -1 if place else state)
    for place in range(0 if one_ended else length + 1):
        for ahead in range(forward.count[place]):
            a, lowest, partner = forward.points[place, ahead], math.inf, 0
            for behind in range(backward.count[length - place]):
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
        for peptide in range(place, length + 1 if behind >= 0 else 0):
            for point in range(5):
                put(path[peptide], point, at(backward.points[length - peptide, behind], _REACHED - point))
            put(path[peptide], _TIP, at(backward.points[length - peptide, behind], _TIP))
            behind = backward.parent[length - peptide, behind]
        for peptide in range(place if ahead >= 0 else -1, -1, -1):
            share = 1.0 if peptide < place or place == 0 or one_ended else 0.0 if place == length else 0.5
            for point in range(6):
                new = at(forward.points[peptide, ahead], point)
                put(path[peptide], point, new if share == 1 else blend(new, share, at(path[peptide], point), 1 - share))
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
            for point in range(6):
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
