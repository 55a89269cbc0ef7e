"""Which candidates can follow which in a chain, and what each is worth as each type of residue.

Scores are in nats. A sound residue of the right type scores 2 to 3 with its bond, and one of a wrong type about 0.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import log_expit

from cryomend.executor.cores import spread
from cryomend.library.amino_acids import CA, C, N
from cryomend.library.residue_network import (
    EXACT,
    NEXT,
    ORIENTED,
    PREVIOUS,
    Reading,
    pose_keys,
    restype_prior,
    step_odds,
)
from cryomend.model.model import ranges
from cryomend.model.poses import moved

IMPOSSIBLE = -1e4
# In Å: between the Cα of bonded residues, and from the C of one to the N of the next.
_ALPHA_STEP, _LONGEST_PEPTIDE = (2.7, 5.0), 2.6
# In Å between Cα: two that are nearer cannot both be built, and two that are nearer still stand for one residue.
_CLASH, _SITE = 2.7, 1.8
# The scores were tuned in maps of 3.3-4.8 Å. First, what a certain residue earns, and the weights of ln probabilities.
_OF_A_RESIDUE, _OF_A_POSE, _OF_A_STEP = 1.6, 0.4, 0.45
_WORST_STEP, _WORST_RESTYPE = -8.0, -2.3  # ln odds
_GAP, _GAP_PER_RESIDUE = 2.0, 0.05
_LIKE_POSES = 0.7  # the σ between `pose_keys` over which types are averaged
_MOST_STEPS = 24
_NODES_AT_ONCE = 500


class PairScores:
    """Scores for some pairs of a row and a column, by row."""

    _COLUMNS = 1 << 31

    def __init__(self, rows: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
        """Of a pair that is given twice, the higher score counts."""
        order = np.argsort(-scores, kind="stable")
        self._keys, first = np.unique((rows.astype(np.int64) * self._COLUMNS + columns)[order], return_index=True)
        self.rows, self.columns = rows[order[first]], columns[order[first]]
        self._first = np.searchsorted(self.rows, np.arange(rows.max(initial=0) + 2))
        self._width = columns.max(initial=0) + 1
        self.scores = scores[order[first]].astype(np.float32)

    def at(self, rows: np.ndarray, columns: np.ndarray, absent: float) -> np.ndarray:
        keys = rows * self._COLUMNS + columns
        if not len(self._keys):
            return np.full(keys.shape, absent, np.float32)
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[found] == keys, self.scores[found], absent)

    def among(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs within these, by their indices in them, and their scores."""
        first, end = self._first.take(rows, mode="clip"), self._first.take(rows + 1, mode="clip")
        pairs, row = ranges(first, end), np.repeat(np.arange(len(rows)), end - first)
        index = np.full(max(self._width, columns.max(initial=0) + 1), -1, np.int32)
        index[columns] = np.arange(len(columns))
        column = index[self.columns[pairs]]
        kept = np.flatnonzero(column >= 0)
        return row[kept], column[kept], self.scores[pairs[kept]]


class Subgraph(NamedTuple):
    """The steps among some candidates, and the site of each, all numbered afresh."""

    second: np.ndarray
    first: np.ndarray
    bond: np.ndarray
    site: np.ndarray


class Graph:
    """Its nodes are the candidates. It can grow, and then they keep their numbers."""

    def __init__(self, found: Reading, operators: np.ndarray, earlier: "Graph | None" = None) -> None:
        """The nodes of an `earlier` graph come first in `found`, and what is known of them is kept."""
        self.found, self.operators, self.count = found, operators, len(found.backbone)
        self.alpha, old = np.ascontiguousarray(found.backbone[:, 1]), earlier.count if earlier else 0
        self.tree = KDTree(self.alpha, balanced_tree=False)
        chunks = np.array_split(np.arange(old, self.count), 1 + (self.count - old) // _NODES_AT_ONCE)
        sureness = log_expit(found.correctness)
        self.quality = _OF_A_POSE * (sureness[:, ORIENTED] + sureness[:, EXACT]) + _OF_A_RESIDUE
        poses = KDTree(pose_keys(found.backbone), balanced_tree=False)
        odds = spread(partial(_restype_odds, found, poses), chunks)
        self.odds: np.ndarray = np.hstack([earlier.odds if earlier else np.zeros((21, 0), np.float32), *odds])
        """(21, nodes): of each type against an average one, and 0 for an unknown letter."""
        self.site: np.ndarray = _sites(self.tree, self.quality, earlier.site if earlier else np.zeros(0, int))
        order = np.lexsort((-self.quality, self.site))
        self.rank = np.empty(self.count, int)
        """How many better nodes its site has."""
        self.rank[order] = np.arange(self.count) - np.searchsorted(self.site[order], self.site[order])
        nitrogens, carbons = (KDTree(found.backbone[:, atom], balanced_tree=False) for atom in (N, C))
        steps = [*spread(partial(_steps, found, nitrogens, carbons, old), chunks)]
        steps += [(earlier.steps.rows, earlier.steps.columns, earlier.steps.scores)] if earlier else []
        self.steps: PairScores = PairScores(*map(np.concatenate, zip(*steps, strict=True)))
        """Rows are the second nodes, and columns the first."""
        images = KDTree(moved(self.alpha, operators).reshape(-1, 3), balanced_tree=False)
        new = sparse.vstack([*spread(partial(self._clashes, images), chunks)], "csr")
        known = earlier._rivals if earlier else sparse.csr_array((0, 0), dtype=bool)
        self._rivals: sparse.csr_array = sparse.vstack([sparse.hstack([known, new[:, :old].T.tocsr()]), new], "csr")

    def _clashes(self, images: KDTree, nodes: np.ndarray) -> sparse.csr_array:
        near = KDTree(self.alpha[nodes]).sparse_distance_matrix(images, _CLASH, output_type="ndarray")
        pairs = near["i"].astype(np.int32), (near["j"] % max(self.count, 1)).astype(np.int32)
        return sparse.csr_array((np.ones(len(near), bool), pairs), (len(nodes), self.count))

    def rivals(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that `nodes` rule out, themselves included; and the index in `nodes` that does so."""
        first, end = self._rivals.indptr[nodes], self._rivals.indptr[nodes + 1]
        return self._rivals.indices[ranges(first, end)], np.repeat(np.arange(len(nodes)), end - first)

    def among(self, nodes: np.ndarray) -> Subgraph:
        return Subgraph(*self.steps.among(nodes, nodes), np.unique(self.site[nodes], return_inverse=True)[1])

    def link(self, first: np.ndarray, second: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The score of going from one node to another with some residues `missing` between. They broadcast."""
        gap = self.gap(first, second, missing)
        return np.where(missing == 0, np.maximum(self.steps.at(second, first, IMPOSSIBLE), gap), gap)

    def gap(self, first: np.ndarray, second: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The same where the map shows no bond: a random coil, which has to end within about 2 Å of one point."""
        squared = ((self.alpha[first] - self.alpha[second]) ** 2).sum(-1, dtype=np.float32)
        bonds = np.maximum(missing + 1, 1).astype(np.float32)
        mean_square = 3.8**2 * np.minimum(bonds**1.3, 2.5 * bonds**0.9)
        score = squared * (-1.5 / mean_square)
        score -= _GAP + _GAP_PER_RESIDUE * bonds + 1.5 * np.log(mean_square / 4.6)
        np.putmask(score, squared >= (3.5 * bonds + 2) ** 2 * (missing >= 0), IMPOSSIBLE)
        return score

    @cached_property
    def _nameless(self) -> np.ndarray:
        bonds = np.full((2, self.count), _OF_A_STEP * _WORST_STEP, np.float32)
        for best, ends in zip(bonds, (self.steps.rows, self.steps.columns), strict=True):
            np.maximum.at(best, ends, self.steps.scores)
        return self.quality + bonds.mean(0)

    def best_at_the_site(self, nodes: np.ndarray) -> np.ndarray:
        """For each of `nodes`, the most that a residue of unknown type could score about there, with its bond."""
        near = KDTree(self.alpha[nodes]).sparse_distance_matrix(self.tree, _SITE, output_type="ndarray")
        best = np.zeros(len(nodes))
        np.maximum.at(best, near["i"], self._nameless[near["j"]])
        return best


def _sites(tree: KDTree, quality: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each node, one nearby that stands for the same residue, or itself. The best are the first to be chosen."""
    site, leaders = np.append(known, np.full(len(quality) - len(known), -1)), np.unique(known)
    nearest = KDTree(tree.data[leaders]).query(tree.data[len(known) :], distance_upper_bound=_SITE)[1]
    site[len(known) :] = np.append(leaders, -1)[nearest]
    waiting = np.flatnonzero(site < 0)
    for node in waiting[np.argsort(-quality[waiting], kind="stable")].tolist():
        if site[node] < 0:
            near = np.array(tree.query_ball_point(tree.data[node], _SITE))
            site[near[site[near] < 0]] = node
    return site


def _steps(
    found: Reading, nitrogens: KDTree, carbons: KDTree, old: int, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The second node, the first and the score of the best steps into `nodes`, and out of them to the `old` ones."""
    backbone = found.backbone
    into, out = (
        KDTree(backbone[nodes, atom]).sparse_distance_matrix(others, _LONGEST_PEPTIDE, output_type="ndarray")
        for atom, others in ((N, carbons), (C, nitrogens if old else KDTree(np.zeros((0, 3)))))
    )
    out = out[out["j"] < old]
    first, second = np.append(into["j"], nodes[out["i"]]), np.append(nodes[into["i"]], out["j"])
    length = np.linalg.norm(backbone[first, CA] - backbone[second, CA], axis=1)
    first, second = (each[(length > _ALPHA_STEP[0]) & (length < _ALPHA_STEP[1])] for each in (first, second))
    fit = np.zeros(len(first), np.float32)
    for here, there, direction in ((first, second, NEXT), (second, first, PREVIOUS)):
        fit += step_odds(found.steps[here, direction], backbone[here], backbone[there], direction) / 2
    order = np.lexsort((-fit, second))
    first, second, fit = first[order], second[order], fit[order]
    kept = (np.arange(len(fit)) - np.searchsorted(second, second) < _MOST_STEPS) & (fit > _WORST_STEP)
    return second[kept], first[kept], _OF_A_STEP * np.minimum(fit[kept], 0)


def _restype_odds(found: Reading, poses: KDTree, nodes: np.ndarray) -> np.ndarray:
    """Averaged over like poses: a path that could choose among them would find any type that it wanted."""
    alike = KDTree(poses.data[nodes]).sparse_distance_matrix(poses, 2.5 * _LIKE_POSES, output_type="ndarray")
    others, column = np.unique(alike["j"], return_inverse=True)
    sureness = np.maximum(log_expit(found.correctness[alike["j"], ORIENTED]), -10)
    weight = np.exp(sureness - 0.5 * (alike["v"] / _LIKE_POSES) ** 2)
    weights = sparse.csr_array((weight, (alike["i"], column)), (len(nodes), len(others)))
    odds = weights @ np.exp(found.restype[others] - restype_prior()) / weights.sum(1)[:, None]
    return np.vstack([np.log(odds + np.exp(_WORST_RESTYPE)).T, np.zeros(len(nodes))]).astype(np.float32)
