"""Moving the chains and domains that do not fit to where they do, each as a rigid body."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.surroundings import with_neighbouring_copies
from cryomend.model.selection import describe_selection
from cryomend.placement.bodies import each_moved, moved
from cryomend.placement.docking import dock_points, probes_of
from cryomend.placement.domains import Domain
from cryomend.placement.fit_map import FitMaps, cropped, fit_maps
from cryomend.placement.points import Points
from cryomend.placement.prediction import AlignedError
from cryomend.placement.search import CONVINCING, fit_of, polish, search_about, search_nearby
from cryomend.placement.start import Start
from cryomend.progress import Progress

SUPPORTED = 0.5
"""The support above which a residue is taken to be in its own density."""
RISE = 3.0
"""How far, in Å, each residue of a linker can carry the chain."""
_WELL_PLACED = 0.7
_NEAR_REACH, _FAR_REACH = 9.0, 45.0
_SMALLEST_NEAR, _SMALLEST_FAR = 20, 45
# z-scores. A pose within a few Å is chosen among few, so it needs less than `CONVINCING`.
_LOST, _CONVINCING_NEARBY, _CONVINCING_SWING, _LEAST_GAIN = 4.0, 6.0, 7.0, 2.0
_COST_PER_GAP_ANGSTROM = 0.8
_WORTH_A_NOTE = 3.0
_MOST_CHAINS_SOUGHT = 2


@dataclass
class DomainFitter:
    start: Start
    density: DensityMap
    resolution: float
    maps: FitMaps
    operators: np.ndarray
    poses: np.ndarray
    progress: Progress
    notes: list[str] = field(default_factory=list)
    chains_sought: int = 0
    """In vain, over the whole map."""

    def __post_init__(self) -> None:
        self.support = self.start.support(self.maps.fine, self.poses)

    def fit_all(self, pae: AlignedError | None) -> None:
        """Go down each chain's tree of domains, large before small. Only domains with a part astray are split."""
        queue = deque((Domain.of(chain, self.start.centres, pae), 0, True) for chain in self.start.chains)
        while queue:
            self.progress.check()
            domain, failures, whole_chain = queue.popleft()
            residues = domain.residues
            if np.sum((self.support[residues] < SUPPORTED) & self.start.movable[residues]) < _SMALLEST_NEAR / 2:
                continue
            if self.start.movable[residues].all() and self.support[residues].mean() < _WELL_PLACED:
                failures += self._fit(residues, failures < 2, whole_chain)
            if self.start.protein[residues].all():
                queue.extend((part, failures, False) for part in domain.parts)
        for run in self._lost_runs():
            self.progress.check()
            self._fit(run, False, False)

    def _lost_runs(self) -> list[np.ndarray]:
        """The stretches of chain that are still out of density, whose ends the tree's cuts may have missed."""
        start = self.start
        lost = np.flatnonzero((start.smoothed(self.support) < SUPPORTED) & start.protein)
        runs = np.split(
            lost, np.flatnonzero((np.diff(lost) > _SMALLEST_NEAR / 2) | (np.diff(start.stretch[lost]) > 0)) + 1
        )
        runs = [np.arange(run[0], run[-1] + 1) for run in runs if len(run) >= _SMALLEST_NEAR]
        return [run for run in runs if start.movable[run].all()]

    def _fit(self, residues: np.ndarray, far: bool, whole_chain: bool) -> bool:
        """Move a domain if it fits better elsewhere. Returns whether a wide search was made in vain."""
        points = self.start.points_at(self.poses, residues)
        if points.size < _SMALLEST_NEAR:
            return False
        maps = self._free_density(self.maps.around(points.xyz, _NEAR_REACH), residues)
        now = points.z_score(fit_of(maps.fine, points))
        found = search_nearby(maps, points, _NEAR_REACH, 48)
        if self._take_best(maps, residues, points, *found, max(_CONVINCING_NEARBY, now + _LEAST_GAIN)):
            return False
        cuts = self._cuts(residues)
        if now < _LOST and len(cuts):
            pivot = each_moved(self.start.centres[cuts], self.poses[cuts]).mean(0)
            reach = np.linalg.norm(points.centre - pivot) + points.radius
            maps = self._free_density(self.maps.around(pivot[None], reach + _NEAR_REACH), residues)
            if self._take_best(maps, residues, points, *search_about(maps, points, pivot), _CONVINCING_SWING):
                return False
        if not far or now > _LOST or points.size < _SMALLEST_FAR:
            return False
        regions = [cropped(self.density, points.xyz, _FAR_REACH)]
        if (
            whole_chain
            and self.chains_sought < _MOST_CHAINS_SOUGHT
            and regions[0].values.size < self.density.values.size
        ):
            regions.append(self.density)
        for region in regions:
            maps = self._free_density(fit_maps(region, self.resolution), residues)
            probes = probes_of(self.start.model, points)
            candidates, _ = dock_points(maps, points, probes, Progress(stop=self.progress.stop))
            if self._take_best(maps, residues, points, *polish(maps, points, candidates, 20), CONVINCING):
                return False
        self.chains_sought += len(regions) - 1
        return True

    def _cuts(self, residues: np.ndarray) -> np.ndarray:
        """The residues after which the chain passes into or out of a domain."""
        borders = np.setxor1d(residues, residues - 1)
        return borders[self.start.joined[borders]]

    def _free_density(self, maps: FitMaps, residues: np.ndarray) -> FitMaps:
        """`maps` without what the rest of the model and its symmetry copies account for."""
        settled = (self.support > SUPPORTED) | ~self.start.movable
        settled[residues] = False
        taken = self.start.points_at(self.poses, np.flatnonzero(settled)).xyz
        if not len(taken):
            return maps
        return maps.without(with_neighbouring_copies(taken, self.operators, _FAR_REACH)[0])

    def _take_best(
        self, maps: FitMaps, residues: np.ndarray, points: Points, moves: np.ndarray, fits: np.ndarray, least: float
    ) -> bool:
        """Make the best of the moves that reach a z-score of `least` and that the linkers allow, if any does."""
        convincing = points.z_score(1.0) * fits >= least
        moves, fits = moves[convincing], fits[convincing]
        merit = [
            fit * points.size - self._linker_cost(maps, residues, points, move)
            for move, fit in zip(moves, fits, strict=True)
        ]
        if not np.isfinite(merit).any():
            return False
        move = moves[np.argmax(merit)]
        members = self._members(maps, residues, move)
        if members[residues].mean() < 0.5:
            return False
        self.poses[members] = move @ self.poses[members]
        self.support = self.start.support(self.maps.fine, self.poses)
        distance = np.sqrt(((moved(points.xyz, move) - points.xyz) ** 2).sum(1).mean())
        if distance > _WORTH_A_NOTE:
            self.notes.append(f"Moved {describe_selection(self.start.model, members)} by {distance:.0f} Å as one body.")
        return True

    def _linker_cost(self, maps: FitMaps, residues: np.ndarray, points: Points, move: np.ndarray) -> float:
        """A cost for each Å that the chain is torn by; infinite if its unsupported residues cannot bridge the tears."""
        start = self.start
        inside = np.isin(np.arange(len(self.poses)), residues)
        before = each_moved(start.centres, self.poses)
        after = np.where(inside[:, None], moved(before, move), before)
        fit = start.smoothed(start.residue_fit(maps.fine, points.at(moved(points.xyz, move))))
        anchors = np.flatnonzero(np.where(inside, fit > SUPPORTED * fit[residues].mean(), self.support > SUPPORTED))
        a, b = anchors[:-1], anchors[1:]
        across = (inside[a] != inside[b]) & (start.stretch[a] == start.stretch[b])
        lacking = np.linalg.norm(after[a] - after[b], axis=1) / RISE - (b - a)
        if np.maximum(lacking[across], 0).sum() > 4 + 0.05 * len(residues):
            return np.inf
        cuts = self._cuts(residues)
        ends = before[cuts] if len(cuts) else points.centre[None]
        return _COST_PER_GAP_ANGSTROM * float(np.linalg.norm(moved(ends, move) - ends, axis=1).mean())

    def _members(self, maps: FitMaps, residues: np.ndarray, move: np.ndarray) -> np.ndarray:
        """The residues that make the move: the domain, with its borders where the map and the hinges put them."""
        start = self.start
        chain = np.flatnonzero(np.isin(start.stretch, start.stretch[residues]))
        points = start.points_at(self.poses, chain)
        inside = np.isin(chain, residues)
        gain = start.residue_fit(maps.fine, points.at(moved(points.xyz, move)))[chain]
        gain += np.where(inside, 0.3, -0.3) - np.maximum(start.residue_fit(self.maps.fine, points)[chain], 0)
        centres = each_moved(start.centres[chain], self.poses[chain])
        tear = np.where(start.joined[chain], 1.5 + 0.1 * np.linalg.norm(moved(centres, move) - centres, axis=1), 0)
        members = np.zeros(len(self.poses), bool)
        members[chain] = _best_labels(np.where(start.movable[chain], gain, -np.inf), tear)
        members[residues] |= ~start.protein[residues] | ~(start.joined[residues] | start.joined[residues - 1])
        return members


def _best_labels(gain: np.ndarray, switch_cost: np.ndarray) -> np.ndarray:
    """The mask with the most `gain`, less `switch_cost[i]` wherever it changes after i (Viterbi with two states)."""
    advantage = gain.copy()
    for i in range(1, len(gain)):
        advantage[i] += min(max(advantage[i - 1], -switch_cost[i - 1]), switch_cost[i - 1])
    labels = advantage > 0
    for i in range(len(gain) - 2, -1, -1):
        if abs(advantage[i]) < switch_cost[i]:
            labels[i] = labels[i + 1]
    return labels
