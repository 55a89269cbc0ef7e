"""Moving the chains and domains that do not fit to where they do, each as a rigid body."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.target import Target
from cryomend.model.along_chain import split_into_runs
from cryomend.model.poses import each_moved, moved
from cryomend.model.selection import describe_selection
from cryomend.placement.docking import dock_points, probes_of
from cryomend.placement.domains import Domain
from cryomend.placement.fit_map import FitMaps, cropped, fit_maps
from cryomend.placement.points import Points
from cryomend.placement.prediction import AlignedError
from cryomend.placement.search import CONVINCING, fit_of, refine_poses, search_about, search_nearby
from cryomend.placement.start import Start
from cryomend.progress import Progress

SUPPORTED = 0.5
"""The support above which a residue is taken to be in its own density."""
RISE = 3.0
"""How far, in Å, each residue of a linker can carry the chain."""
# Shares of the model's good fit.
_LOST_SHARE, _WELL_PLACED = 0.45, 0.7
# In Å: from a Cα to its furthest atom, and of the near and the far search.
_RESIDUE_REACH, _NEAR_REACH, _FAR_REACH = 8.0, 9.0, 45.0
# Residues. Fewer fit too many places by chance.
_SMALLEST_NEAR, _SMALLEST_FAR = 20, 45
# z-scores. A pose within a few Å is chosen among few, so it needs less than `CONVINCING`.
_LOST, _CONVINCING_NEARBY, _CONVINCING_SWING, _LEAST_GAIN = 4.0, 6.0, 7.0, 2.0
# By z-score, the share of the model's good fit that a move must reach. Helices fit any helix's density less well.
_LEAST_SHARE = (7.0, 9.0, 12.0), (0.58, 0.42, 0.25)
# For each Å, in units of one well-fitted residue: enough to choose among a symmetric map's copies.
_COST_OF_TEAR, _COST_OF_DISTANCE = 0.8, 0.2
# In Å.
_WORTH_A_NOTE = 3.0
_MOST_CHAINS_SOUGHT = 2
# Supported residues that may give way to close a domain's tears: this many, and this share of the domain.
_SPARE_LINKER, _SPARE_SHARE = 4, 0.05
_LOYALTY = 0.3
"""The fit that a residue must gain to change sides at a domain's border."""


class _Move(NamedTuple):
    pose: np.ndarray
    members: np.ndarray
    """A mask of the residues that make it."""
    tear: float
    """How far, in Å, it pulls the chain apart at the domain's borders."""
    distance: float
    merit: float


@dataclass
class DomainFitter:
    start: Start
    target: Target
    maps: FitMaps
    poses: np.ndarray
    progress: Progress
    notes: list[str] = field(default_factory=list)
    chains_sought: int = 0
    """In vain, over the whole map."""

    def __post_init__(self) -> None:
        self.fit, self.centres = np.zeros(len(self.poses)), self.start.centres.copy()
        self._measure(np.arange(len(self.poses)))

    def _measure(self, residues: np.ndarray) -> None:
        start = self.start
        self.centres[residues] = each_moved(start.centres[residues], self.poses[residues])
        self.fit[residues] = start.residue_fit(self.maps.fine, start.points_at(self.poses, residues))[residues]
        self.support, self.good_fit = start.support(self.fit), start.good_fit(self.fit)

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
                failures += self._fit(residues, far=failures < 2, whole_chain=whole_chain)
            if self.start.protein[residues].all():
                queue.extend((part, failures, False) for part in domain.parts)
        for run in self._lost_runs():
            self.progress.check()
            self._fit(run, far=False, whole_chain=False)

    def _lost_runs(self) -> list[np.ndarray]:
        """The stretches of chain that are still out of density, whose ends the tree's cuts may have missed."""
        start = self.start
        deficit = np.where(
            start.protein & start.movable, _LOST_SHARE - np.clip(self.fit / self.good_fit, 0, 1), -np.inf
        )
        runs = split_into_runs(_best_labels(deficit, 1.5 * start.joined), start.stretch)
        return [run for run in runs if len(run) >= _SMALLEST_NEAR]

    def _fit(self, residues: np.ndarray, far: bool, whole_chain: bool) -> bool:
        """Move a domain if it fits better elsewhere. Returns whether a wide search was made in vain."""
        points = self.start.points_at(self.poses, residues)
        if points.size < _SMALLEST_NEAR:
            return False
        maps = self._free_density(self.maps.around(points.xyz, _NEAR_REACH), residues)
        now = points.z_score(fit_of(maps.fine, points))
        found = search_nearby(maps, points, _NEAR_REACH, 48)
        moves = self._judged(maps, residues, points, *found, max(_CONVINCING_NEARBY, now + _LEAST_GAIN))
        cuts = self._cuts(residues)
        if not moves and now < _LOST and len(cuts):
            pivot = self.centres[cuts].mean(0)
            reach = np.linalg.norm(points.centre - pivot) + points.radius
            maps = self._free_density(self.maps.around(pivot[None], reach + _NEAR_REACH), residues)
            moves = self._judged(maps, residues, points, *search_about(maps, points, pivot), _CONVINCING_SWING)
        far = far and now < _LOST and points.size >= _SMALLEST_FAR
        # A move that tears the chain may be to a neighbouring subunit's copy, and a wider search may find its own.
        if far and all(move.tear > _NEAR_REACH for move in moves):
            moves += self._far_moves(cropped(self.target.density, points.xyz, _FAR_REACH), residues, points)
        if far and not moves and whole_chain and self.chains_sought < _MOST_CHAINS_SOUGHT:
            moves = self._far_moves(self.target.density, residues, points)
            self.chains_sought += not moves
        if moves:
            self._make(max(moves, key=lambda move: move.merit))
        return far and not moves

    def _far_moves(self, region: DensityMap, residues: np.ndarray, points: Points) -> list[_Move]:
        maps = self._free_density(fit_maps(region, self.target.resolution), residues)
        probes = probes_of(self.start.model, points)
        candidates, _ = dock_points(maps, points, probes, Progress(stop=self.progress.stop))
        return self._judged(maps, residues, points, *refine_poses(maps, points, candidates, 20), CONVINCING)

    def _make(self, move: _Move) -> None:
        self.poses[move.members] = move.pose @ self.poses[move.members]
        self._measure(np.flatnonzero(move.members))
        if move.distance > _WORTH_A_NOTE:
            selection = describe_selection(self.start.model, move.members)
            self.notes.append(f"Moved {selection} by {move.distance:.0f} Å as one body.")

    def _cuts(self, residues: np.ndarray) -> np.ndarray:
        """The residues after which the chain passes into or out of a domain."""
        borders = np.setxor1d(residues, residues - 1)
        return borders[self.start.joined[borders]]

    def _free_density(self, maps: FitMaps, residues: np.ndarray) -> FitMaps:
        """`maps` without what the rest of the model and its symmetry copies account for."""
        settled = self._settled()
        settled[residues] = False
        low = maps.fine.origin - _RESIDUE_REACH
        high = low + maps.fine.voxel * maps.fine.values.shape + 2 * _RESIDUE_REACH
        taken = []
        for operator in self.target.operators:
            centres = moved(self.centres, operator)
            near = np.flatnonzero(settled & ((centres > low) & (centres < high)).all(1))
            taken.append(moved(self.start.points_at(self.poses, near).xyz, operator))
        return maps.without(np.concatenate(taken))

    def _settled(self) -> np.ndarray:
        return (self.support > SUPPORTED) | ~self.start.movable

    def _judged(
        self, maps: FitMaps, residues: np.ndarray, points: Points, poses: np.ndarray, fits: np.ndarray, least: float
    ) -> list[_Move]:
        """The moves of a domain that reach a z-score of `least`, and that its linkers allow."""
        z = points.z_score(1.0) * fits
        convincing = (z >= least) & (fits > self.good_fit * np.interp(z, *_LEAST_SHARE))
        moves = []
        for pose, fit in zip(poses[convincing], fits[convincing], strict=True):
            members = self._members(maps, residues, pose)
            if members[residues].mean() < 0.5 or not self._can_close(maps, members, pose):
                continue
            cuts = self._cuts(np.flatnonzero(members))
            hinges = self.centres[cuts]
            tear = float(np.linalg.norm(moved(hinges, pose) - hinges, axis=1).sum() / max(len(cuts), 1))
            distance = float(np.sqrt(((moved(points.xyz, pose) - points.xyz) ** 2).sum(1).mean()))
            merit = fit * points.size - _COST_OF_TEAR * tear - _COST_OF_DISTANCE * distance
            moves.append(_Move(pose, members, tear, distance, merit))
        return moves

    def _can_close(self, maps: FitMaps, members: np.ndarray, pose: np.ndarray) -> bool:
        """Whether the unsupported residues beside each tear, and a few more, could bridge it."""
        start = self.start
        centres = self.centres.copy()
        centres[members] = moved(centres[members], pose)
        points = start.points_at(self.poses, np.flatnonzero(members))
        fit = start.smoothed(start.residue_fit(maps.fine, points.at(moved(points.xyz, pose))))
        anchors = np.flatnonzero(np.where(members, fit > SUPPORTED * fit[members].mean(), self._settled()))
        a, b = anchors[:-1], anchors[1:]
        across = (members[a] != members[b]) & (start.stretch[a] == start.stretch[b])
        lacking = np.linalg.norm(centres[a] - centres[b], axis=1) / RISE - (b - a)
        return bool(np.maximum(lacking[across], 0).sum() <= _SPARE_LINKER + _SPARE_SHARE * members.sum())

    def _members(self, maps: FitMaps, residues: np.ndarray, move: np.ndarray) -> np.ndarray:
        """The residues that make the move: the domain, with its borders where the map and the hinges put them."""
        start = self.start
        chain = np.flatnonzero(np.isin(start.stretch, start.stretch[residues]))
        points = start.points_at(self.poses, chain)
        inside = np.isin(chain, residues)
        gain = start.residue_fit(maps.fine, points.at(moved(points.xyz, move)))[chain]
        gain += np.where(inside, _LOYALTY, -_LOYALTY) - np.maximum(self.fit[chain], 0)
        centres = self.centres[chain]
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
