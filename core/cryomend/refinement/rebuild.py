"""One trajectory of rebuilding: draw a doubtful window, propose backbones for it, and keep what is better."""

from __future__ import annotations

import threading

import numpy as np

from cryomend.library.fragments import FragmentLibrary
from cryomend.refinement import moves, weights
from cryomend.refinement.conformation import Conformation
from cryomend.refinement.splice import try_backbones

_MARGIN = 1.0
_GROWN_LENGTHS = (3, 5, 7, 10, 14, 20, 28)
_FRAGMENT_SHARE = 0.3
_TRIED = 4
_FATIGUE = 0.5
LOG = []


def residue_support(c: Conformation) -> np.ndarray:
    """For each residue, the density that the map has at its atoms, as a share of what they should have."""
    observed, expected = c.model.residue_mean(c.support() * c.fields.scattering[:, None]).T
    return observed / np.maximum(expected, 1e-9)


class Trajectory:
    def __init__(self, conformation: Conformation, library: FragmentLibrary, generator: np.random.Generator) -> None:
        self.c, self.library, self.generator = conformation, library, generator
        c = conformation
        self.rebuildable = c.own & (c.kind >= 0) & (c.joined | np.roll(c.joined, 1))
        breaks = ~(self.rebuildable & np.roll(self.rebuildable & c.joined, 1))
        stretch = np.cumsum(breaks)
        self.lowest, self.highest = np.searchsorted(stretch, stretch), np.searchsorted(stretch, stretch, "right") - 1
        self.visits = np.zeros(len(c.kind))
        self.survey()

    def survey(self) -> None:
        c = self.c
        support = residue_support(c)
        self.support = support
        self.doubt = np.clip((1.0 - support) / 0.3, 0.1, 1.5) ** 2 * self.rebuildable
        self.presence = np.clip((support - 0.3) / 0.5, 0.2, 1)[c.model.residue_of_atom]

    def run(self, budget: float, stop: threading.Event) -> None:
        spent = 0.0
        while spent < budget and not stop.is_set():
            chance = self.doubt / (1 + _FATIGUE * self.visits) ** 2
            centre = self.generator.choice(len(chance), p=chance / chance.sum())
            fragment = self.generator.random() < _FRAGMENT_SHARE
            length = int(self.generator.choice((9, 17) if fragment else _GROWN_LENGTHS))
            low, high = self.lowest[centre], self.highest[centre]
            first = centre - int(self.generator.integers(length // 4, length - length // 4))
            first = max(min(first, high - length + 1), low)
            last = min(first + length - 1, high)
            self.move(first, last, fragment)
            self.visits[first : last + 1] += 5 / (last - first + 3)
            spent += last - first + 6

    def move(self, first: int, last: int, fragment: bool) -> None:
        c = self.c
        if c.peptide(first - 1) is None and c.peptide(last) is None:
            return
        import time

        t = time.thread_time()
        if fragment:
            if last - first < 5:
                return
            clearing = moves.clearing_for(c, first, last, self.presence)
            backbones = moves.fragment_backbones(c, first, last, clearing, self.library, self.generator)
            first, last = first + 1, last - 1
        else:
            clearing = moves.clearing_for(c, first, last, self.presence)
            backbones = moves.grown_backbones(c, first, last, clearing, _TRIED + 2, self.generator)
        backbones = moves.unlike(backbones, moves.backbone_of(c, first, last)[None], _TRIED)
        t1 = time.thread_time()
        trials = try_backbones(c, first, backbones) if len(backbones) else []
        LOG.append(
            (fragment, first, last, len(backbones), trials[0].gain if trials else -99, t1 - t, time.thread_time() - t1)
        )
        if trials and trials[0].gain > _MARGIN:
            c.xyz[:] = trials[0].xyz
            if trials[0].gain > 5:
                self.visits[first : last + 1] *= 0.3
                self.survey()
