"""Every pose that a residue could have in a map: found at its peaks, and then by stepping along the chains."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit

from cryomend.executor.cores import spread
from cryomend.library.residue_network import (
    EXACT,
    ORIENTED,
    RESTING_BACKBONE,
    Reading,
    pose_keys,
    read_residues,
    step_backbones,
)
from cryomend.maps.density_map import DensityMap
from cryomend.maps.flattening import FlatMap, flattened
from cryomend.maps.masks import distance_to_atoms
from cryomend.maps.particle import backbone_level, cut_out
from cryomend.maps.resample import values_at
from cryomend.model.poses import moved, residue_frames
from cryomend.progress import Progress

# Distances between `pose_keys`: of starts, of candidates, and of steps that count as the same.
_SAME_START, _SAME_POSE, _SAME_STEP = 0.6, 0.7, 1.3
# The least probability of a step that is taken, and of a pose that is kept.
_LEAST_STEP, _LEAST_POSE = 0.03, 0.02
# Values of `backbone_level`. Under 1% of modelled Cα lie below the first.
_LEAST_LEVEL, _LEAST_PEAK = 0.2, 0.35
# Within a site of this radius in Å, so many of the best poses are kept, and so many are stepped on from.
_SITE, _KEPT, _LEADING = 1.5, 14, 5
_CLEAR_LEAD = 2.0
"""In logits. A pose that is further ahead counts as several, so a clear site keeps few."""
_EVEN = 0.2
"""A walk gains the log of each pose's probability over this."""
_MOST_CREDIT, _MOST_DEBT = 3.0, 2.0
_TURNS, _SETTLING = 10, 2  # orientations at each peak, and readings that a start gets to settle in
_FEWEST_SEEDS, _BATCHES = 400, 6
_LEAST_YIELD, _SURE = 0.02, 0.9
"""The search ends when a batch of seeds leads to fewer poses each of this probability."""
_SAMPLED_PEAKS = 150
_CHUNK = 768


class Terrain(NamedTuple):
    """A map as the search sees it."""

    flat: FlatMap
    level: DensityMap
    """As `backbone_level` gives it, or 0 where nothing is to be traced."""

    @staticmethod
    def of(density: DensityMap, resolution: float, particle: np.ndarray) -> "Terrain":
        return Terrain(flattened(cut_out(density, particle), resolution), backbone_level(density, particle))

    def mirrored(self) -> "Terrain":
        """Good enough to compare the hands: the two grids' last planes may differ by a fraction of a voxel."""
        return Terrain(self.flat._replace(density=self.flat.density.mirrored()), self.level.mirrored())

    def without(self, atoms: np.ndarray, operators: np.ndarray) -> "Terrain":
        free = distance_to_atoms(self.level, moved(atoms, operators).reshape(-1, 3), 2 * _SITE) > _SITE
        return self._replace(level=replace(self.level, values=self.level.values * free))

    def within(self, centre: np.ndarray, radius: float) -> "Terrain":
        near = distance_to_atoms(self.level, centre[None], radius + 1) < radius
        return self._replace(level=replace(self.level, values=self.level.values * near))

    def room_beside(self, atoms: np.ndarray) -> float:
        """The volume in Å³ of the density that is not next to any of them."""
        free = distance_to_atoms(self.level, atoms, 5.0) > 4.0
        return float(np.sum(free & (self.level.values > _LEAST_PEAK)) * self.level.voxel.prod())

    def peaks(self) -> np.ndarray:
        """The local maxima within the particle, highest first."""
        density = self.flat.density
        index = np.argwhere((density.values == ndimage.maximum_filter(density.values, 3)) & (density.values > 1))
        xyz = density.origin + density.voxel * index
        height = values_at(self.level, xyz)
        return xyz[np.argsort(-height, kind="stable")[: np.sum(height > _LEAST_PEAK)]]

    def read(self, backbone: np.ndarray) -> Reading:
        chunks = np.array_split(backbone, 1 + len(backbone) // _CHUNK)
        return joined([*spread(lambda chunk: read_residues(self.flat, chunk), chunks)])


def likeness_to_protein(terrain: Terrain) -> float:
    """The mean probability of the best pose at the highest peaks. A mirrored map loses 0.1 to 0.2 of it."""
    backbone = _turned_every_way(terrain.peaks()[:_SAMPLED_PEAKS], np.random.default_rng(0))
    for _ in range(4):
        correctness, backbone, *_ = terrain.read(backbone)
    return float(expit(correctness[:, EXACT]).reshape(-1, _TURNS).max(1).sum() / _SAMPLED_PEAKS)


def find_candidates(
    terrain: Terrain, operators: np.ndarray, generator: np.random.Generator, progress: Progress
) -> Reading:
    """Of poses that `operators` relate, only one is found.

    A walk earns credit where the map is clear, and spends it to cross what is not.
    """
    seeds, known = terrain.peaks(), _Known(operators)
    parts, total = [terrain.read(np.zeros((0, 3, 3)))], len(seeds)
    size = max(_FEWEST_SEEDS, total // len(operators) // _BATCHES)
    while len(seeds):
        progress.report("Finding residues", 1 - len(seeds) / total)
        batch, seeds, sure = seeds[:size], seeds[size:], 0
        starts = terrain.read(_turned_every_way(batch, generator)).backbone
        credit = np.zeros(len(starts))
        while len(starts):
            progress.check()
            new, source = _settled(terrain, starts, known)
            chance, rank = expit(new.correctness[:, ORIENTED]), known.rank_at_the_site(new)
            credit = np.minimum(credit[source] + np.log(chance / _EVEN), _MOST_CREDIT)
            kept, leading = (rank < _KEPT) & (credit > -_MOST_DEBT), (rank < _LEADING) & (credit > 0)
            parts.append(taken(new, kept))
            known.add(parts[-1])
            sure += np.sum(chance[kept] > _SURE)
            starts, parent = _neighbours(taken(new, leading))
            order = np.argsort(-credit[leading][parent], kind="stable")
            starts, credit = starts[order], credit[leading][parent[order]]
        if sure < _LEAST_YIELD * len(batch):
            break
        seeds = seeds[known.unexplained(seeds)]
    return joined(parts)


def taken(reading: Reading, rows: np.ndarray) -> Reading:
    return Reading(*(field[rows] for field in reading))


def joined(readings: Sequence[Reading]) -> Reading:
    return Reading(*map(np.concatenate, zip(*readings, strict=True)))


class _Group(NamedTuple):
    poses: KDTree
    sites: KDTree
    merit: np.ndarray


class _Known:
    """The poses found so far, with their symmetry copies. Groups of like size merge, so few trees are built again."""

    def __init__(self, operators: np.ndarray) -> None:
        self._operators, self._groups = operators, list[_Group]()

    def add(self, found: Reading) -> None:
        keys = self._keys_of_copies(found.backbone).reshape(-1, 9)
        merit = np.tile(found.correctness[:, EXACT], len(self._operators))
        while self._groups and len(self._groups[-1].merit) < 4 * len(merit):
            last = self._groups.pop()
            keys, merit = np.vstack([last.poses.data, keys]), np.append(last.merit, merit)
        if len(merit):
            self._groups.append(_Group(_tree(keys), _tree(keys[:, :3]), merit))

    def distinct(self, backbone: np.ndarray, radius: float) -> np.ndarray:
        """The indices of the poses that are unlike those known, and unlike every earlier one that is kept."""
        keys, rows = pose_keys(backbone), np.arange(len(backbone))
        for group in self._groups:
            rows = rows[np.isinf(group.poses.query(keys[rows], distance_upper_bound=radius)[0])]
        keep = [True] * len(rows)
        pairs = _tree(self._keys_of_copies(backbone[rows]).reshape(-1, 9)).query_pairs(radius, output_type="ndarray")
        pairs = pairs[pairs[:, 0] < len(rows)] % max(len(rows), 1)
        for first, second in sorted(pairs[pairs[:, 0] < pairs[:, 1]].tolist()):
            keep[second] &= not keep[first]
        return rows[keep]

    def rank_at_the_site(self, new: Reading) -> np.ndarray:
        """How many poses, known or new, are better than each."""
        tree, own = _tree(new.backbone[:, 1]), new.correctness[:, EXACT]
        rank = np.zeros(len(own))
        for sites, merit in [(tree, own), *(group[1:] for group in self._groups)]:
            near = tree.sparse_distance_matrix(sites, _SITE, output_type="ndarray")
            lead = merit[near["j"]] - own[near["i"]]
            rank += np.bincount(near["i"], (lead > 0) * (1 + (lead / _CLEAR_LEAD) ** 2), len(own))
        return rank

    def unexplained(self, points: np.ndarray) -> np.ndarray:
        likely = [np.zeros((0, 3)), *(group.sites.data[group.merit > 0] for group in self._groups)]
        return np.isinf(_tree(np.vstack(likely)).query(points, distance_upper_bound=2 * _SITE)[0])

    def _keys_of_copies(self, backbone: np.ndarray) -> np.ndarray:
        return pose_keys(moved(backbone, self._operators[:, None]))


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False)


def _turned_every_way(points: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    turns = Rotation.random(_TURNS * len(points), rng=generator).as_matrix()
    return RESTING_BACKBONE[:3] @ turns + np.repeat(points, _TURNS, 0)[:, None]


def _settled(terrain: Terrain, starts: np.ndarray, known: _Known) -> tuple[Reading, np.ndarray]:
    """Where the map draws the starts, if that is a possible pose and a new one; and which start each came from."""
    source = np.flatnonzero(values_at(terrain.level, starts[:, 1]) > _LEAST_LEVEL)
    source = source[known.distinct(starts[source], _SAME_START)]
    starts = starts[source]
    for _ in range(_SETTLING):
        reading = terrain.read(starts)
        order = np.argsort(-reading.correctness[:, EXACT], kind="stable")
        order = order[expit(reading.correctness[order, ORIENTED]) > _LEAST_POSE]
        order = order[known.distinct(reading.backbone[order], _SAME_POSE)]
        reading, source = taken(reading, order), source[order]
        starts = reading.backbone
    return reading, source


@cache
def _step_groups() -> np.ndarray:
    """(2, steps, steps): which steps lead to about the same pose."""
    keys = pose_keys(step_backbones())
    return (np.linalg.norm(keys[:, :, None] - keys[:, None], axis=-1) < _SAME_STEP).astype(np.float32)


def _neighbours(reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """The likely poses of the residues before and after these, and which of these each is beside."""
    frames, starts, parents = residue_frames(reading.backbone), [np.zeros((0, 3, 3))], [np.zeros(0, int)]
    for direction, groups in enumerate(_step_groups()):
        rows, chance = np.arange(len(frames)), np.exp(reading.steps[:, direction])
        while len(rows):
            best = chance.argmax(1)
            likely = (chance * groups[best]).sum(1) > _LEAST_STEP
            rows, best, chance = rows[likely], best[likely], (chance * (1 - groups[best]))[likely]
            starts.append(moved(step_backbones()[direction, best], frames[rows]))
            parents.append(rows)
    return np.concatenate(starts), np.concatenate(parents)
