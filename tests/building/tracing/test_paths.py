import itertools

import numpy as np
import pytest

from cryomend.building.tracing.graph import PairScores, Subgraph
from cryomend.building.tracing.paths import Paths, best_through

NODES, PLACES = 7, 4


def random_case(seed):
    """Steps lead only to higher nodes, so no path can meet itself."""
    random = np.random.default_rng(seed)
    second, first = np.nonzero(np.tril(random.random((NODES, NODES)) < 0.6, -1))
    graph = Subgraph(second, first, -random.random(len(first), np.float32), np.arange(NODES))
    gain, entry, leaving = random.normal(size=(3, PLACES, NODES)).astype(np.float32)
    return graph, gain, entry, leaving


def every_path(graph, gain, entry, leaving):
    bonds = dict(zip(zip(graph.first, graph.second, strict=True), graph.bond, strict=True))
    for start, length in itertools.product(range(PLACES), range(1, PLACES + 1)):
        for nodes in itertools.combinations(range(NODES), length) if start + length <= PLACES else ():
            if all(pair in bonds for pair in itertools.pairwise(nodes)):
                places = start + np.arange(length)
                own = gain[places, nodes].sum() + sum(bonds[pair] for pair in itertools.pairwise(nodes))
                yield places, nodes, own + entry[start, nodes[0]] + leaving[places[-1], nodes[-1]]


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_agrees_with_trying_every_path(seed):
    graph, gain, entry, leaving = case = random_case(seed)
    through = np.full(gain.shape, -np.inf)
    for places, nodes, score in every_path(*case):
        through[places, nodes] = np.maximum(through[places, nodes], score)
    assert best_through(*case) == pytest.approx(through, abs=1e-5)
    places, nodes, _ = max(every_path(*case), key=lambda path: path[2])
    assert tuple(Paths(graph, gain, entry).ending_at(places[-1], nodes[-1])) == nodes


def test_a_path_does_not_go_round_a_ring_twice():
    ring = Subgraph(np.arange(5), np.roll(np.arange(5), 1), np.zeros(5, np.float32), np.arange(5))
    assert Paths(ring, np.ones((20, 5)), 0.0).score.max() == 5


def test_pair_scores_are_a_sparse_table_that_keeps_the_higher_of_two():
    random = np.random.default_rng(0)
    rows, columns, scores = random.integers(9, size=60), random.integers(6, size=60), random.random(60) + 1
    table, pairs = np.zeros((12, 8)), PairScores(rows, columns, scores)
    np.maximum.at(table, (rows, columns), scores)
    assert pairs.at(np.arange(12)[:, None], np.arange(8), 0) == pytest.approx(table)
    some, others, part = np.array([2, 3, 8, 11]), np.array([0, 4, 7]), np.zeros((4, 3))
    row, column, score = pairs.among(some, others)
    part[row, column] = score
    assert part == pytest.approx(table[np.ix_(some, others)])
