"""One trajectory of rebuilding: draw a doubtful residue, ask for a new conformation there, and keep what is better."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cryomend.building.survey import Survey
from cryomend.engine.conformation import Conformation
from cryomend.engine.splice import Trial

MARGIN = 2.0
"""The least gain in kT that replaces a conformation. The tethers add to it where the start is trusted."""
BIG_GAIN = 5.0
"""In kT: after such a move the place is surveyed again."""
_FATIGUE = 0.3
"""How fast a place that has been tried without gain loses its turn."""
_LEAD_SHARE = 0.3
# Work is counted in residues rebuilt, with this many more for each move's fixed cost.
_WORK_OF_A_MOVE = 6


class Attempt(NamedTuple):
    first: int
    last: int
    trial: Trial | None
    extra_work: float = 0.0


class Proposer(Protocol):
    """Knows other conformations of one sort of residue. It leaves the conformation as it found it."""

    residues: np.ndarray
    """The mask of those that it can rebuild."""

    def leads(self, trajectory: Trajectory) -> list[Callable[[], Attempt]]:
        """Moves that the map itself suggests, likeliest first. They come before any that are drawn."""

    def propose(self, trajectory: Trajectory, centre: int, late: bool) -> Attempt:
        """A move drawn at random round a residue. It is `late` after the first third of the work."""

    def finish(self, trajectory: Trajectory, stop: threading.Event) -> None:
        """Make the moves that must not be left undone, whatever the work."""


class Trajectory:
    def __init__(self, c: Conformation, proposers: Sequence[Proposer], generator: np.random.Generator) -> None:
        self.c, self.proposers, self.generator = c, proposers, generator
        self.survey, self._visits = Survey(c), np.zeros(len(c.own))

    def run(self, work: float, stop: threading.Event, focus: np.ndarray | None = None) -> list[Trial]:
        """Rebuild windows centred in the mask `focus`, until they add up to `work` residues. Returns the moves kept."""
        kept, spent, leads = [], 0.0, self._leads(focus)
        allowed = np.any([each.residues for each in self.proposers], 0) & (True if focus is None else focus)
        while spent < work and allowed.any() and not stop.is_set():
            if leads and spent < _LEAD_SHARE * work:
                first, last, trial, extra = leads.pop(0)()
            else:
                chance = allowed * self.survey.doubt / (1 + _FATIGUE * self._visits) ** 2
                centre = self.generator.choice(len(chance), p=chance / chance.sum())
                proposer = next(each for each in self.proposers if each.residues[centre])
                first, last, trial, extra = proposer.propose(self, centre, spent > work / 3)
                self._visits[first : last + 1] += 5 / (last - first + 3)
            spent = spent + extra + (last - first + _WORK_OF_A_MOVE)
            if trial and trial.gain > MARGIN:
                self.c.adopt(trial.xyz)
                kept.append(trial)
                if trial.gain > BIG_GAIN:
                    self._visits[first : last + 1] *= 0.3
                    self.survey.update(trial.moved)
                    leads = self._leads(focus)
        return kept

    def finish(self, stop: threading.Event) -> None:
        for proposer in self.proposers:
            proposer.finish(self, stop)

    def mend_joints(self, trial: Trial, first: int, last: int, work: float) -> Trial:
        """`trial` with more search round both ends of its core, which are seldom right at the first attempt."""
        c, visits, self._visits = self.c, self._visits, np.zeros_like(self._visits)
        with c.trial(trial.xyz):
            self.survey.update(trial.moved)
            for more in self.run(
                work, threading.Event(), c.stretch(first - 6, first + 2) | c.stretch(last - 2, last + 6)
            ):
                trial = Trial(trial.gain + more.gain, more.xyz, trial.moved | more.moved)
        self._visits = visits
        self.survey.update(trial.moved)
        return trial

    def _leads(self, focus: np.ndarray | None) -> list[Callable[[], Attempt]]:
        return [lead for proposer in self.proposers for lead in proposer.leads(self)] if focus is None else []
