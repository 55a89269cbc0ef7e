"""Beam search: growing a chain through an omit map from one fixed end.

The chain grows by peptides. One is five points in the direction of growth: the Cα it leaves, the atom bonded to that,
the oxygen, the other atom, and the Cα it reaches. After them come the atoms of the side chain that it leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from cryomend.building.protein.growth_steps import FORWARD, MOST_STEPS, SideChains, Steps, typical_distances
from cryomend.compiled import inline, kernel, routine
from cryomend.energy.omit_map import OmitMap, crowding, join_crowd, new_crowd
from cryomend.energy.spline import read_cubic, read_linear
from cryomend.energy.vectors import Frame, Vector, at, frame_at, placed, put, squared_distance

LEFT, FIRST, CARBONYL, SECOND, REACHED, BETA = range(6)
_POINTS = BETA + 10
# For the counting sort. The width is in kT.
_BUCKETS, _BUCKET_WIDTH = 512, 0.125
_CELLS = 1 << 12
# This many beam widths of steps are scored in full.
_SHORTLIST = 3
# The beam stays diverse: so many steps to one place are scored in full, and one 3 Å cell holds this part of the beam.
_PER_CELL, _COARSE = 2, 5

# The rest gave the best recovery of 20-residue stretches, cut from right models in six maps at 4-5 Å.
_CLASH, _HELIX_BOND = 1.5, 2.0
"""In kT: for each Å² of overlap, and for an i → i + 4 hydrogen bond."""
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


def usual_depths(omit_map: OmitMap, restypes: np.ndarray) -> np.ndarray:
    """(residues, 14): the most that each atom may gain from the omit map."""
    return omit_map.depth_at(typical_distances()[restypes]) * _SHARE_OF_DEPTH


def new_beam(sizes: np.ndarray, width: int) -> Beam:
    shape = (len(sizes), width)
    points, count = np.empty((*shape, _POINTS, 3)), np.zeros(len(sizes), int)
    return Beam(points, np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape), count, sizes)


def new_beam_scratch(width: int) -> _Scratch:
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
def clashes(a: np.ndarray, b: np.ndarray) -> float:
    """Between two peptides that are not neighbours."""
    total = _too_close(at(a, REACHED), at(b, REACHED), 4.1) + _too_close(at(a, CARBONYL), at(b, CARBONYL), 2.6)
    return total + _too_close(at(a, FIRST), at(b, FIRST), 3.4)


@routine
def gather(points: np.ndarray, first: int, end: int, crowd: np.ndarray, count: int) -> int:
    for point in range(first, end):
        count = join_crowd(crowd, count, at(points, point), 1.0 if point <= BETA else SIDE_SCATTERING)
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
    omit_map: OmitMap, shapes: SideChains, restype: int, frame: Frame, depths: np.ndarray, crowd: np.ndarray, count: int
) -> tuple[float, int]:
    """The energy beyond Cβ of the best rotamer among the first `count` of the crowd, and which that is, or -1."""
    lowest, best = 0.0, -1
    for rotamer in range(shapes.first[restype], shapes.first[restype + 1]):
        energy = shapes.energy[rotamer]
        for atom in range(shapes.atom_count[restype]):
            point = placed(frame, at(shapes.atoms[rotamer], atom))
            energy += SIDE_SCATTERING * _limited(read_linear(omit_map.grid, point), depths[atom + 5])
            energy += SIDE_SCATTERING * crowding(omit_map, crowd, count, point)
        if best < 0 or energy < lowest:
            lowest, best = energy, rotamer
    return lowest, best


@kernel
def grow_beam(
    omit_map: OmitMap,
    steps: Steps,
    shapes: SideChains,
    direction: int,
    restypes: np.ndarray,
    classes: np.ndarray,
    depths: np.ndarray,
    target: np.ndarray,
    beam: Beam,
    scratch: _Scratch,
) -> None:
    """Screen every step from every state by the density alone; score the best with their side chains and overlaps."""
    energies, origins, order, buckets, cells, listed_points, listed, step_energy, crowd = scratch
    width, length, has_target, grid = beam.parent.shape[1], len(restypes), not math.isnan(target[0]), omit_map.grid
    goal = target[0], target[1], target[2]
    for depth in range(length):
        restype, size, count = restypes[depth], beam.size[depth + 1], 0
        floor = depths[depth]
        reach = 3.5 * (length - depth - 1) + 2.2
        first_step, end_step = steps.first[classes[depth]], steps.first[classes[depth] + 1]
        for state in range(beam.states[depth]):
            last = beam.points[depth, state]
            frame = frame_at(at(last, REACHED), at(last, SECOND), at(last, FIRST))
            if state == 0:  # a step's overlap with the peptide before it is the same from any state
                near = gather(last, LEFT, BETA, crowd, 0)
                for step in range(first_step, end_step):
                    step_energy[step - first_step] = steps.energy[step]
                    for point in range(FIRST, min(size, BETA + 1)):
                        new_point = placed(frame, at(steps.points[step], point))
                        step_energy[step - first_step] += crowding(omit_map, crowd, near, new_point)
            for step in range(first_step, end_step):
                local = steps.points[step]
                reached = placed(frame, at(local, REACHED))
                if has_target and squared_distance(reached, goal) > reach * reach:
                    continue
                energy = (
                    beam.energy[depth, state]
                    + step_energy[step - first_step]
                    + _limited(read_linear(grid, reached), floor[1])
                )
                energy += _limited(read_linear(grid, placed(frame, at(local, CARBONYL))), floor[3])
                energy += 2 * _limited(read_linear(grid, placed(frame, at(local, LEFT))), floor[2])
                if size > BETA:
                    energy += _limited(read_linear(grid, placed(frame, at(local, BETA))), floor[4])
                energies[count], origins[count, 0], origins[count, 1] = energy, state, step
                count += 1
        for cell in range(_CELLS):
            cells[cell] = 0
        kept = 0
        for index in order[: _sort_roughly(energies[:count], buckets, order)]:
            state, step, new = origins[index, 0], origins[index, 1], listed_points[kept]
            last = beam.points[depth, state]
            frame = frame_at(at(last, REACHED), at(last, SECOND), at(last, FIRST))
            for point in range(FIRST, BETA + 1):
                put(new, point, placed(frame, at(steps.points[step], point)))
            put(new, LEFT, frame[0])
            cell = _cell(at(new, REACHED), 1.2, _cell(at(new, CARBONYL), 1.6, 0))
            if cells[cell] >= _PER_CELL:
                continue
            cells[cell] += 1
            energy, ancestor, near = beam.energy[depth, state] + steps.energy[step], state, 0
            for earlier in range(depth, -1, -1):
                old = beam.points[earlier, ancestor]
                if squared_distance(at(old, FIRST), at(new, FIRST)) < (omit_map.reach + 3) ** 2:
                    near = gather(old, FIRST if earlier else LEFT, beam.size[earlier], crowd, near)
                    energy += clashes(new, old) if earlier < depth else 0.0
                    if earlier == depth - 2:
                        donor = at(new, SECOND) if direction == FORWARD else at(old, FIRST)
                        gap = squared_distance(donor, at(old if direction == FORWARD else new, CARBONYL))
                        energy -= _HELIX_BOND * min(max((16 - gap) / 5, 0.0), 1.0)
                ancestor = beam.parent[earlier, ancestor]
            listed[2, kept] = _limited(read_cubic(grid, frame[0])[0], floor[1])
            for point in range(FIRST, min(size, BETA + 1)):
                value = _limited(read_cubic(grid, at(new, point))[0], floor[(1, 2, 3, 2, 1, 4)[point]])
                listed[2, kept] += value if point < BETA else 0.0
                energy += value + crowding(omit_map, crowd, near, at(new, point))
                near = join_crowd(crowd, near, at(new, point), 1.0)
            n, c = (at(last, SECOND), at(new, FIRST)) if direction == FORWARD else (at(new, FIRST), at(last, SECOND))
            frame = frame_at(frame[0], n, c)
            side, rotamer = best_side_chain(omit_map, shapes, restype, frame, floor, crowd, near)
            for point in range(BETA + 1, size):
                put(new, point, placed(frame, at(shapes.atoms[rotamer], point - BETA - 1)))
            listed[0, kept], listed[1, kept] = energy + side, state
            kept += 1
            if kept == len(listed_points):
                break
        for cell in range(_CELLS):
            cells[cell] = 0
        count = 0
        for index in order[: _sort_roughly(listed[0][:kept], buckets, order)]:
            new = listed_points[index]
            fine = _cell(at(new, REACHED), 1.2, _cell(at(new, CARBONYL), 1.6, 0))
            coarse = _cell(at(new, REACHED), 3.0, 1)
            if cells[fine] or cells[coarse] > width // _COARSE or count == width:
                continue
            cells[fine], cells[coarse] = 1, cells[coarse] + 1
            for point in range(size):
                put(beam.points[depth + 1, count], point, at(new, point))
            beam.energy[depth + 1, count], beam.parent[depth + 1, count] = listed[0, index], int(listed[1, index])
            beam.peptide_energy[depth + 1, count] = listed[2, index]
            count += 1
        beam.states[depth + 1] = count
