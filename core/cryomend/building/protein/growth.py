"""Regrowing a stretch of chain through the density, by beam search from each end to wherever the two meet."""

import math

import numpy as np

from cryomend.building.protein.beam import (
    BETA,
    CARBONYL,
    FIRST,
    LEFT,
    REACHED,
    SECOND,
    SIDE_SCATTERING,
    Beam,
    clashes,
    gather,
    grow_beam,
    new_beam,
    new_beam_scratch,
    usual_depths,
)
from cryomend.building.protein.growth_steps import BACKWARD, FORWARD, growth_steps, side_chain_shapes
from cryomend.compiled import kernel, routine
from cryomend.energy.omit_map import OmitMap, crowding
from cryomend.energy.vectors import at, blend, put, squared_distance

# The best joins, which are scored as whole paths.
_JOINS = 60
_MISMATCH = 2.0
"""In kT, for each Å² by which the two halves miss."""
# In Å: paths that nowhere differ by more count as one.
_ALIKE = 1.8


def regrow(
    omit_map: OmitMap,
    restypes: np.ndarray,
    classes: np.ndarray,
    before: np.ndarray | None,
    after: np.ndarray | None,
    width: int,
    wanted: int,
    variant: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `wanted` unlike backbones (residues, 4, 3), best first, and their energies in the omit map.

    `before` and `after` are the fixed peptides at either end, as Cα, C, O, N, Cα. One may be None, at a terminus.
    """
    beams, scratch, shapes = [], new_beam_scratch(width), side_chain_shapes()
    depths = usual_depths(omit_map, restypes)
    for direction, anchor, goal in ((FORWARD, before, after), (BACKWARD, after, before)):
        turn = -1 if direction == BACKWARD else 1
        order = np.arange(len(restypes))[::turn]
        beam = new_beam(np.append(BETA, BETA + 1 + shapes.atom_count[restypes[order]]), width)
        if anchor is not None:
            beam.points[0, 0, :BETA], beam.states[0] = anchor[::turn], 1
            target = np.full(3, np.nan) if goal is None else goal[::turn][REACHED].copy()
            steps = growth_steps(direction, variant)
            grow_beam(
                omit_map,
                steps,
                shapes,
                direction,
                restypes[order],
                classes[order],
                depths[order],
                target,
                beam,
                scratch,
            )
        beams.append(beam)
    peptides, energies = np.empty((wanted, len(restypes) + 1, BETA, 3)), np.empty(wanted)
    joins, paths = np.full((_JOINS, 4), np.inf), np.empty((_JOINS, *peptides.shape[1:]))
    found = _join(omit_map, beams[0], beams[1], joins, paths, scratch.crowd, peptides, energies)
    into, out_of = peptides[:found, :-1], peptides[:found, 1:]
    alpha = (into[:, :, REACHED] + out_of[:, :, LEFT]) / 2
    return np.stack([into[:, :, SECOND], alpha, out_of[:, :, FIRST], out_of[:, :, CARBONYL]], 2), energies[:found]


@routine
def _offer(joins: np.ndarray, energy: float, place: int, ahead: int, behind: int) -> None:
    """Insert a join into the sorted list, whose last it beats."""
    row = len(joins) - 1
    while row > 0 and joins[row - 1, 0] > energy:
        for column in range(4):
            joins[row, column] = joins[row - 1, column]
        row -= 1
    joins[row, 0], joins[row, 1], joins[row, 2], joins[row, 3] = energy, place, ahead, behind


@kernel
def _join(
    omit_map: OmitMap,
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
                mismatch = squared_distance(at(a, LEFT), at(b, REACHED)) + squared_distance(at(a, REACHED), at(b, LEFT))
                if mismatch < 12:
                    mismatch += 0.4 * squared_distance(at(a, CARBONYL), at(b, CARBONYL))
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
            for point in range(BETA):
                put(path[peptide], point, at(points, REACHED - point))
            near = gather(points, BETA, backward.size[length - peptide], crowd, near)
            near = gather(points, LEFT, REACHED if peptide > place else LEFT, crowd, near)
            behind = backward.parent[length - peptide, behind]
        for peptide in range(place if ahead >= 0 else -1, -1, -1):
            points = forward.points[peptide, ahead]
            share = 1.0 if peptide < place or place == 0 or one_ended else 0.0 if place == length else 0.5
            for point in range(forward.size[peptide]):
                new = at(points, point)
                if point < BETA:
                    put(
                        path[peptide],
                        point,
                        new if share == 1 else blend(new, share, at(path[peptide], point), 1 - share),
                    )
                if point >= BETA or (peptide < place and point < REACHED):
                    joins[count, 0] += crowding(omit_map, crowd, near, new) * (
                        1.0 if point <= BETA else SIDE_SCATTERING
                    )
            ahead = forward.parent[peptide, ahead]
        for early in range(place):
            for late in range(max(place + 1, early + 3), length + 1):
                joins[count, 0] += clashes(path[early], path[late])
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
            for point in range(BETA):
                put(chosen[found, peptide], point, at(paths[best, peptide], point))
        for row in range(count):
            unlike = 0.0
            for peptide in range(length + 1):
                a, b = paths[row, peptide], chosen[found, peptide]
                unlike = max(unlike, squared_distance(at(a, REACHED), at(b, REACHED)))
                unlike = max(unlike, 0.5 * squared_distance(at(a, CARBONYL), at(b, CARBONYL)))
            if unlike < _ALIKE**2:
                joins[row, 0] = math.inf
        found += 1
    return found
