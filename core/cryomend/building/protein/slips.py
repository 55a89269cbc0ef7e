"""Register slips: finding them from side-chain density, and moving a stretch of sequence along its own backbone."""

from typing import NamedTuple

import numpy as np

from cryomend.building.protein import moves
from cryomend.engine.conformation import Conformation

SHIFTS = (-4, -3, -2, -1, 1, 2, 3, 4)
# Residues in a slip, and those that are regrown at a joint, tried in turn.
_SHORTEST = 6
_JUNCTIONS = (3, 6, 10)


class Slip(NamedTuple):
    gain: float
    """A rough estimate in kT, from side chains alone."""
    first: int
    last: int
    shift: int
    """Residues `first` to `last` belong where the residues this many further on are."""


def find_slips(c: Conformation, profile: np.ndarray) -> list[Slip]:
    """For each shift, the parts of the chain whose `Survey.profile` prefers it, likeliest first."""
    found = []
    for low, high in c.stretches:
        for shift in SHIFTS:
            residues = np.arange(max(low, low - shift), min(high, high - shift) + 1)
            places = residues + shift
            gains = profile[places, c.restype[places]] - profile[places, c.restype[residues]]
            found += [Slip(gain, residues[a], residues[b], shift) for gain, a, b in _best_runs(gains)]
    return sorted(found, reverse=True)


def _best_runs(gains: np.ndarray) -> list[tuple[float, int, int]]:
    """The run with the greatest sum, and so on in what is left on either side."""
    if len(gains) < _SHORTEST:
        return []
    total = np.append(0, np.cumsum(gains))
    rise = total[_SHORTEST:] - np.minimum.accumulate(total[:-_SHORTEST])
    end = int(rise.argmax()) + _SHORTEST
    start = int(total[: end - _SHORTEST + 1].argmin())
    if rise.max() <= 0:
        return []
    later = [(gain, end + a, end + b) for gain, a, b in _best_runs(gains[end:])]
    return [(float(rise.max()), start, end - 1), *_best_runs(gains[:start]), *later]


def rethreaded(
    c: Conformation, first: int, core: np.ndarray, shift: int, presence: np.ndarray, generator: np.random.Generator
) -> tuple[int, np.ndarray] | None:
    """Give the residues from `first` on the backbone `core`, and regrow its neighbours to meet it.

    Returns the first residue changed and the new backbone from there, or None if an end cannot be closed.
    """
    last, (low, high) = first + len(core) - 1, c.limits(first)
    spare = (max(-shift, 0), max(shift, 0))  # the core now lies on top of these neighbours
    presence = presence.copy()
    presence[c.atoms(max(first - spare[0] - _JUNCTIONS[0], low), min(last + spare[1] + _JUNCTIONS[0], high))] = 0
    presence[c.atoms(first, last)] = 1
    with c.trial():
        c.set_backbone(first, core)
        ends = []
        for end, direction, limit in ((first, -1, low), (last, 1, high)):
            if end == limit and c.peptide(end - (direction < 0)) is None:
                ends.append(end)
                continue
            for length in _JUNCTIONS:
                far = int(np.clip(end + direction * (length + abs(shift)), low, high))
                far = limit if abs(limit - far) <= 2 else far
                if moves.grow_into(c, min(end, far), max(end, far), presence, generator):
                    ends.append(far)
                    break
        return (ends[0], c.backbone(*ends)) if len(ends) == 2 else None
