"""The moves of a protein chain: regrown windows, fragments and register shifts."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from cryomend.building.protein import moves
from cryomend.building.protein.slips import Slip, find_slips, rethreaded
from cryomend.building.trajectory import BIG_GAIN, MARGIN, Attempt, Trajectory
from cryomend.engine.conformation import Conformation
from cryomend.engine.settings import Settings
from cryomend.engine.splice import Trial, try_backbones
from cryomend.library.fragments import fragment_library

_GROWN_LENGTHS, _LONGEST = (3, 4, 6, 8, 11, 15), 36
# The paper's lengths: the first for a third of the work, then the second.
_FRAGMENT_LENGTHS = (17, 9)
# Growth gains two to three times as much in a second as fragments do.
_FRAGMENT_SHARE, _COVERING_SHARE = 0.25, 0.3
# Proposals spliced in for each window.
_TRIED = 4
# So many times the beam, at this share of the work, from this length and doubt on, and under this gain in kT a residue.
_BREADTH, _WORK_OF_BREADTH, _LONG_WINDOW, _DOUBTFUL_WINDOW, _WEAK_GAIN = 4, 0.3, 9, 0.3, 8.0
# A slip is tried from this estimated gain on; its joints are searched unless it loses this many times the estimate.
_SLIP_GAIN, _SLIP_HOPE, _JOINT_WORK = 8.0, 3.0, 60.0
# An estimated gain that a right register seldom gives, and the residues for which one more such slip is tried.
_PLAIN_SLIP, _RESIDUES_FOR_A_SLIP, _FEWEST_SLIPS = 12.0, 50, 2
# The residues on either side that may move with it, and kT for each kT/Å² of its tethers.
_SLIP_FLANKS, _MARGIN_OF_A_TETHER = 12, 3.0


class ProteinProposer:
    def __init__(self, c: Conformation, settings: Settings) -> None:
        self.residues, self._library = c.rebuildable, fragment_library(settings.excluded_entries)
        self._tried_slips: set[tuple[int, int, int]] = set()

    def leads(self, trajectory: Trajectory) -> list[Callable[[], Attempt]]:
        return [partial(self._shift, trajectory, slip) for slip in self._untried_slips(trajectory)]

    def propose(self, trajectory: Trajectory, centre: int, late: bool) -> Attempt:
        c, generator, draw = trajectory.c, trajectory.generator, trajectory.generator.random()
        if fragment := draw < _FRAGMENT_SHARE:
            window = _window(trajectory, centre, _FRAGMENT_LENGTHS[int(late)])
        elif draw > 1 - _COVERING_SHARE:
            window = _covering_window(trajectory, centre)
        else:
            window = _window(trajectory, centre, int(generator.choice(_GROWN_LENGTHS)))
        (first, last), breadth = window, _breadth(trajectory, *window)
        omit_map = moves.omit_map_for(c, first, last, trajectory.survey.presence)
        if fragment and last - first >= 5:
            backbones = moves.fragment_backbones(c, first, last, omit_map, self._library, generator)
            first, last = first + 1, last - 1
        else:
            backbones = moves.grown_backbones(c, *window, omit_map, _TRIED + 2, generator, moves.BEAM_WIDTH * breadth)
        backbones = moves.unlike(backbones, c.backbone(first, last)[None], _TRIED)
        trial = next(iter(try_backbones(c, first, backbones)), None) if len(backbones) else None
        return Attempt(*window, trial, 0 if fragment else _WORK_OF_BREADTH * (breadth - 1) * (last - first))

    def finish(self, trajectory: Trajectory, stop: threading.Event) -> None:
        """Try each slip that is still plain to see. Mending one often uncovers the rest of it.

        Tethers would charge for every residue of what is one mistake, so here they only raise the margin.
        """
        c = trajectory.c
        for _ in range(_FEWEST_SLIPS + c.rebuildable.sum() // _RESIDUES_FOR_A_SLIP):
            slip = next((slip for slip in self._untried_slips(trajectory) if slip.gain > _PLAIN_SLIP), None)
            if slip is None or stop.is_set():
                return
            retether = c.tether(
                c.stretch(slip.first - _SLIP_FLANKS, slip.last + _SLIP_FLANKS)[c.model.residue_of_atom], 0
            )
            trial = self._shift(trajectory, slip, np.inf).trial
            if (
                trial
                and trial.gain > MARGIN + _MARGIN_OF_A_TETHER * c.molecule.tether[slip.first : slip.last + 1].mean()
            ):
                c.adopt(trial.xyz)
                trajectory.survey.update(trial.moved)
            else:
                retether()

    def _untried_slips(self, trajectory: Trajectory) -> list[Slip]:
        """Likeliest first, give or take, so that trajectories differ."""
        slips = [
            slip for slip in find_slips(trajectory.c, trajectory.survey.profile) if slip[1:] not in self._tried_slips
        ]
        slips = [slip._replace(gain=slip.gain * trajectory.generator.uniform(0.7, 1.3)) for slip in slips]
        return sorted((slip for slip in slips if slip.gain > _SLIP_GAIN), reverse=True)

    def _shift(self, trajectory: Trajectory, slip: Slip, enough: float = BIG_GAIN) -> Attempt:
        """The joints are searched, unless the shift gains `enough` as it is."""
        self._tried_slips.add(slip[1:])
        trial = try_shift(trajectory, *slip[1:])
        if trial and -_SLIP_HOPE * slip.gain < trial.gain < enough:
            trial = trajectory.mend_joints(trial, slip.first, slip.last, _JOINT_WORK)
        return Attempt(slip.first, slip.last, trial, _JOINT_WORK / 2)


def try_shift(trajectory: Trajectory, first: int, last: int, shift: int) -> Trial | None:
    """Those residues on the backbone of the ones `shift` further on, if both ends can be closed."""
    c = trajectory.c
    moved = rethreaded(
        c, first, c.backbone(first + shift, last + shift), shift, trajectory.survey.presence, trajectory.generator
    )
    return try_backbones(c, moved[0], moved[1][None], 1)[0] if moved else None


def _window(trajectory: Trajectory, centre: int, length: int) -> tuple[int, int]:
    low, high = trajectory.c.limits(centre)
    first = centre - int(trajectory.generator.integers(length // 4, length - length // 4))
    first = max(min(first, high - length + 1), low)
    return first, min(first + length - 1, high)


def _covering_window(trajectory: Trajectory, centre: int) -> tuple[int, int]:
    """Out to where the doubt has fallen, since a window can only be right if both its anchors are."""
    (low, high), doubt, ends = trajectory.c.limits(centre), trajectory.survey.doubt, []
    for direction, limit in ((-1, low), (1, high)):
        end, level = centre, doubt[centre] * trajectory.generator.uniform(0.1, 0.6)
        while end != limit and abs(end - centre) < _LONGEST // 2 and doubt[end] > max(level, 0.05):
            end += direction
        end += direction * int(trajectory.generator.integers(1, 4))
        ends.append(limit if direction * (limit - end) < 3 else end)
    return ends[0], ends[1]


def _breadth(trajectory: Trajectory, first: int, last: int) -> int:
    """In weak density the right path through a long, doubtful window drops out of a narrow beam."""
    hard = last - first >= _LONG_WINDOW and trajectory.survey.doubt[first : last + 1].mean() > _DOUBTFUL_WINDOW
    return _BREADTH if hard and trajectory.c.departure.usual_gain < _WEAK_GAIN else 1
