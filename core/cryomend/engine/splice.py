"""Putting new backbones into the model, and judging them against the old one under the whole energy."""

from typing import NamedTuple

import numpy as np

from cryomend.engine import appearance, weights
from cryomend.engine.conformation import Conformation

# Ten steps bring a grown window within about 3 kT of its minimum. Five are enough to rank by.
_FIRST_STEPS, _LATER_STEPS, _WIDE_STEPS = 5, 10, 12
_FINALISTS = 2
_HOPE_PER_RESIDUE, _HOPE = 0.5, 10.0
"""In kT: how far behind a candidate may be and still win once its neighbours have made room."""
# In Å.
_NEIGHBOUR_REACH = 4.0
# From this cost in kT on, so much of a departure's gain by geometry is ignored, up to so many times the cost.
_SLIGHT_DEPARTURE, _GEOMETRY_DISCOUNT, _MOST_DISCOUNTED = 1.0, 0.7, 3.0


class Trial(NamedTuple):
    gain: float
    """The fall in energy, in kT."""
    xyz: np.ndarray
    moved: np.ndarray
    """The mask of residues that differ from the model that it was tried in."""


def try_backbones(conformation: Conformation, first: int, backbones: np.ndarray, finalists: int = 0) -> list[Trial]:
    """Splice in each of `backbones` (n, residues, 4, 3) at residue `first`. Returns the promising ones, best first.

    The conformation is left as it was. With `finalists`, that many are returned however poor they are.
    """
    c, search = conformation, weights.SEARCH
    length = backbones.shape[1]
    residues, moving = np.arange(first, first + length), c.stretch(first - 1, first + length)
    hope = np.inf if finalists else _HOPE + _HOPE_PER_RESIDUE * length
    with c.trial():
        incumbent = c.minimise(moving, search, _FIRST_STEPS)
    screened, relaxed = [], []
    for backbone in backbones:
        with c.trial():
            c.set_backbone(first, backbone)
            screened.append((c.minimise(moving, search, _FIRST_STEPS), c.snapshot()))
    for energy, xyz in sorted(screened, key=lambda pair: pair[0])[: max(finalists, _FINALISTS)]:
        if energy < incumbent + 2 * hope + length:
            with c.trial(xyz):
                c.pack(residues, search)
                relaxed.append((c.minimise(moving, search, _LATER_STEPS), c.snapshot()))
    if relaxed := [pair for pair in relaxed if pair[0] < incumbent + 2 * hope]:
        now, *costs = appearance.costs(c, [c.xyz, *(xyz for _, xyz in relaxed)], moving)
        relaxed = [(energy + cost - now, xyz) for (energy, xyz), cost in zip(relaxed, costs, strict=True)]
    relaxed.sort(key=lambda pair: pair[0])
    trials = [_judge(c, xyz, moving) for energy, xyz in relaxed[: finalists or 1] if energy < incumbent + hope]
    return sorted(trials, key=lambda trial: -trial.gain)


def _judge(c: Conformation, new: np.ndarray, moving: np.ndarray) -> Trial:
    """Let the neighbours make room, and compare with the old conformation given the same freedom."""
    search = weights.SEARCH
    near = c.residues_near(new, moving, _NEIGHBOUR_REACH)
    wide = moving | near
    with c.trial():
        before, old = c.minimise(wide, search, _FIRST_STEPS), c.snapshot()
    with c.trial(new):
        c.pack(np.concatenate([np.flatnonzero(near), np.flatnonzero(moving)]), search)
        trial = Trial(before - c.minimise(wide, search, _WIDE_STEPS), c.snapshot(), wide)
    trial = trial._replace(gain=trial.gain - float(np.diff(appearance.costs(c, [old, trial.xyz], wide))[0]))
    return trial._replace(gain=trial.gain - _unearned(c, old, trial)) if trial.gain > 0 else trial


def _unearned(c: Conformation, old: np.ndarray, trial: Trial) -> float:
    """What a departure gains by geometry does not show it right: any strand gains by curling into a helix."""
    leaving = c.departure.cost(trial.xyz, trial.moved) - c.departure.cost(old, trial.moved)
    if leaving < _SLIGHT_DEPARTURE:
        return 0.0
    blind = [c.energy_at(xyz, trial.moved, weights.SEARCH._replace(density=0.0)) for xyz in (old, trial.xyz)]
    return _GEOMETRY_DISCOUNT * float(np.clip(blind[0] - blind[1] + leaving, 0, _MOST_DISCOUNTED * leaving))


def try_coordinates(c: Conformation, first: int, last: int, donor: np.ndarray) -> Trial | None:
    """Splice in residues `first` to `last` of another conformation, side chains and all."""
    moving, atoms = c.stretch(first - 1, last + 1), c.atoms(first, last)
    with c.trial():
        incumbent = c.minimise(moving, weights.SEARCH, 0)
        c.adopt(donor[atoms], atoms)
        energy, spliced = c.minimise(moving, weights.SEARCH, _FIRST_STEPS), c.snapshot()
    return _judge(c, spliced, moving) if energy < incumbent + _HOPE + _HOPE_PER_RESIDUE * (last - first) else None
