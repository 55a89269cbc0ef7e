"""One trajectory of rebuilding: draw a doubtful window, propose backbones for it, and keep what is better."""

from __future__ import annotations

import threading

import numpy as np

from cryomend.building.protein import moves
from cryomend.building.protein.slips import Slip, find_slips, rethreaded
from cryomend.building.survey import Survey
from cryomend.engine.conformation import Conformation
from cryomend.engine.splice import Trial, try_backbones
from cryomend.library.fragments import FragmentLibrary

_MARGIN = 2.0
"""The least gain in kT that replaces a conformation. The tethers add to it where the start is trusted."""
# In kT: after such a move the place is surveyed again.
_BIG_GAIN = 5.0
_GROWN_LENGTHS, _LONGEST = (3, 4, 6, 8, 11, 15), 36
# The paper's lengths: the first for a third of the work, then the second.
_FRAGMENT_LENGTHS = (17, 9)
# Growth gained two to three times as much in a second as fragments, on twelve homology models and slips.
_FRAGMENT_SHARE, _COVERING_SHARE = 0.25, 0.3
# Proposals spliced in for each window.
_TRIED = 4
# So many times the beam, at this share of the work, from this length and doubt on, and under this gain in kT a residue.
_BREADTH, _WORK_OF_BREADTH, _LONG_WINDOW, _DOUBTFUL_WINDOW, _WEAK_GAIN = 4, 0.3, 9, 0.3, 8.0
_FATIGUE = 0.3
"""How fast a place that has been tried without gain loses its turn."""
# A slip is tried from this estimated gain on, for this share of the work; its joints are searched unless it loses
# this many times the estimate.
_SLIP_GAIN, _SLIP_SHARE, _SLIP_HOPE = 8.0, 0.3, 3.0
# An estimated gain that a right register seldom gives, and the residues for which one more such slip is tried.
_PLAIN_SLIP, _RESIDUES_FOR_A_SLIP, _FEWEST_SLIPS = 12.0, 50, 2
# The residues on either side that may move with it, and kT for each kT/Å² of its tethers.
_SLIP_FLANKS, _MARGIN_OF_A_TETHER = 12, 3.0
# Work is counted in residues rebuilt, with this many more for each move's fixed cost.
_JOINT_WORK, _WORK_OF_A_MOVE = 60.0, 6


class Trajectory:
    def __init__(self, conformation: Conformation, library: FragmentLibrary, generator: np.random.Generator) -> None:
        self.c, self.library, self.generator = conformation, library, generator
        self.survey, self.visits = Survey(conformation), np.zeros(len(conformation.restype))
        self._tried_slips: set[tuple[int, int, int]] = set()

    def run(self, work: float, stop: threading.Event, focus: np.ndarray | None = None) -> list[Trial]:
        """Rebuild windows centred in the mask `focus`, until they add up to `work` residues. Returns the moves kept."""
        c, kept, spent = self.c, [], 0.0
        allowed = c.rebuildable if focus is None else c.rebuildable & focus
        slips = [] if focus is not None else self._untried_slips()
        while spent < work and allowed.any() and not stop.is_set():
            if slips and spent < _SLIP_SHARE * work:
                slip = slips.pop(0)
                first, last, trial = slip.first, slip.last, self._shift(slip)
                spent += _JOINT_WORK / 2
            else:
                chance = allowed * self.survey.doubt / (1 + _FATIGUE * self.visits) ** 2
                centre, draw = self.generator.choice(len(chance), p=chance / chance.sum()), self.generator.random()
                fragment = draw < _FRAGMENT_SHARE
                if fragment:
                    first, last = self._window(centre, _FRAGMENT_LENGTHS[int(spent > work / 3)])
                elif draw > 1 - _COVERING_SHARE:
                    first, last = self._covering_window(centre)
                else:
                    first, last = self._window(centre, int(self.generator.choice(_GROWN_LENGTHS)))
                trial = self._rebuild(first, last, fragment)
                spent += 0 if fragment else _WORK_OF_BREADTH * (self._breadth(first, last) - 1) * (last - first)
                self.visits[first : last + 1] += 5 / (last - first + 3)
            spent += last - first + _WORK_OF_A_MOVE
            if trial and trial.gain > _MARGIN:
                c.xyz[:] = trial.xyz
                kept.append(trial)
                if trial.gain > _BIG_GAIN:
                    self.visits[first : last + 1] *= 0.3
                    self.survey.update(trial.moved)
                    slips = [] if focus is not None else self._untried_slips()
        return kept

    def finish_slips(self, stop: threading.Event) -> None:
        """Try each slip that is still plain to see, whatever the work. Mending one often uncovers the rest of it.

        Tethers would charge for every residue of what is one mistake, so here they only raise the margin.
        """
        c, stiffness = self.c, self.c.fields.anchors[:, 3]
        for _ in range(_FEWEST_SLIPS + c.rebuildable.sum() // _RESIDUES_FOR_A_SLIP):
            slips = [slip for slip in self._untried_slips() if slip.gain > _PLAIN_SLIP]
            if not slips or stop.is_set():
                return
            slip, tethers = slips[0], stiffness.copy()
            stiffness[c.stretch(slip.first - _SLIP_FLANKS, slip.last + _SLIP_FLANKS)[c.model.residue_of_atom]] = 0
            trial = self._shift(slip, np.inf)
            margin = _MARGIN + _MARGIN_OF_A_TETHER * c.molecule.tether[slip.first : slip.last + 1].mean()
            if trial and trial.gain > margin:
                c.xyz[:] = trial.xyz
                self.survey.update(trial.moved)
            else:
                stiffness[:] = tethers

    def rethread(self, first: int, core: np.ndarray, shift: int) -> list[Trial]:
        """The trial, if both ends can be closed, in which the residues from `first` on have the backbone `core`."""
        moved = rethreaded(self.c, first, core, shift, self.c.limits(first), self.survey.presence, self.generator)
        return try_backbones(self.c, moved[0], moved[1][None], 1) if moved else []

    def mend_joints(self, trial: Trial, first: int, last: int, work: float) -> Trial:
        """`trial` with more search round both ends of its core, which are seldom right at the first attempt."""
        c, original, visits = self.c, self.c.xyz.copy(), self.visits
        c.xyz[:], self.visits = trial.xyz, np.zeros_like(visits)
        self.survey.update(trial.moved)
        for more in self.run(work, threading.Event(), c.stretch(first - 6, first + 2) | c.stretch(last - 2, last + 6)):
            trial = Trial(trial.gain + more.gain, more.xyz, trial.moved | more.moved)
        c.xyz[:], self.visits = original, visits
        self.survey.update(trial.moved)
        return trial

    def _untried_slips(self) -> list[Slip]:
        """Likeliest first, give or take, so that trajectories differ."""
        slips = [slip for slip in find_slips(self.c, self.survey.profile) if slip[1:] not in self._tried_slips]
        slips = [slip._replace(gain=slip.gain * self.generator.uniform(0.7, 1.3)) for slip in slips]
        return sorted((slip for slip in slips if slip.gain > _SLIP_GAIN), reverse=True)

    def _window(self, centre: int, length: int) -> tuple[int, int]:
        low, high = self.c.limits(centre)
        first = centre - int(self.generator.integers(length // 4, length - length // 4))
        first = max(min(first, high - length + 1), low)
        return first, min(first + length - 1, high)

    def _covering_window(self, centre: int) -> tuple[int, int]:
        """Out to where the doubt has fallen, since a window can only be right if both its anchors are."""
        (low, high), doubt, ends = self.c.limits(centre), self.survey.doubt, []
        for direction, limit in ((-1, low), (1, high)):
            end, level = centre, doubt[centre] * self.generator.uniform(0.1, 0.6)
            while end != limit and abs(end - centre) < _LONGEST // 2 and doubt[end] > max(level, 0.05):
                end += direction
            end += direction * int(self.generator.integers(1, 4))
            ends.append(limit if direction * (limit - end) < 3 else end)
        return ends[0], ends[1]

    def _breadth(self, first: int, last: int) -> int:
        """In weak density the right path through a long, doubtful window drops out of a narrow beam."""
        hard = last - first >= _LONG_WINDOW and self.survey.doubt[first : last + 1].mean() > _DOUBTFUL_WINDOW
        return _BREADTH if hard and self.c.departure.usual_gain < _WEAK_GAIN else 1

    def _rebuild(self, first: int, last: int, fragment: bool) -> Trial | None:
        c = self.c
        omit_map = moves.omit_map_for(c, first, last, self.survey.presence)
        if fragment and last - first >= 5:
            backbones = moves.fragment_backbones(c, first, last, omit_map, self.library, self.generator)
            first, last = first + 1, last - 1
        else:
            width = moves.BEAM_WIDTH * self._breadth(first, last)
            backbones = moves.grown_backbones(c, first, last, omit_map, _TRIED + 2, self.generator, width)
        backbones = moves.unlike(backbones, moves.backbone_of(c, first, last)[None], _TRIED)
        return next(iter(try_backbones(c, first, backbones)), None) if len(backbones) else None

    def _shift(self, slip: Slip, enough: float = _BIG_GAIN) -> Trial | None:
        """The joints are searched, unless the shift gains `enough` as it is."""
        self._tried_slips.add(slip[1:])
        core = moves.backbone_of(self.c, slip.first + slip.shift, slip.last + slip.shift)
        for trial in self.rethread(slip.first, core, slip.shift):
            if -_SLIP_HOPE * slip.gain < trial.gain < enough:
                return self.mend_joints(trial, slip.first, slip.last, _JOINT_WORK)
            return trial
        return None
