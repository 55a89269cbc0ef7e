"""Chains laid through a graph so that no density is used twice, and the best way to lay a stretch of one again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from cryomend.building.tracing.graph import IMPOSSIBLE, Graph, PairScores
from cryomend.building.tracing.paths import Paths
from cryomend.model.along_chain import runs_of

CHAIN_COST = 25.0
"""In nats: a chain may begin at any node and any place."""
_WIDE, _NODES_OF_A_SITE = 40, 6  # a window of more places than this uses only so many of the best
NEARBY, FAR_AND_WIDE = 20.0, 45.0
"""In Å from a window's ends: how far its residues are sought. They are also sought round where they were."""
_ROUND_THE_OLD = 10.0
_WORST_LINK, _OF_A_FIXED_RESIDUE = -500.0, 1000.0
"""The user's own residues must stay in their chain, however they lie."""


@dataclass(eq=False)
class Chain:
    sequence: int
    nodes: np.ndarray
    """The node at each place of the sequence, or -1."""
    given_name: str = ""
    """That of the user's chain which it extends."""

    @property
    def places(self) -> np.ndarray:
        return np.flatnonzero(self.nodes >= 0)


class Window(NamedTuple):
    chain: Chain
    first: int
    end: int

    @property
    def nodes(self) -> np.ndarray:
        """A view."""
        return self.chain.nodes[self.first : self.end]


class Choices(NamedTuple):
    """What could fill an empty window. Arrays are (places, nodes)."""

    nodes: np.ndarray
    gain: np.ndarray
    entry: np.ndarray
    leaving: np.ndarray
    empty: float
    """The score of leaving it empty."""


class Layout:
    def __init__(self, graph: Graph, sequences: Sequence[np.ndarray], generator: np.random.Generator) -> None:
        """`sequences` hold types, and -1 for any."""
        self.graph, self.sequences, self.generator = graph, sequences, generator
        self.chains: list[Chain] = []
        self.claims = np.zeros(graph.count, np.int32)
        """How many placed residues rule each node out."""
        self.fixed = np.zeros(graph.count, bool)
        """The nodes that stand for the user's own residues."""
        self.hints = [PairScores(*np.zeros((3, 0), int))] * len(sequences)
        """For each sequence, what a node earns at a place because a model or another copy has that residue there."""

    def grow(self, graph: Graph) -> None:
        self.fixed = np.pad(self.fixed, (0, graph.count - self.graph.count))
        self.graph, self.claims = graph, np.zeros(graph.count, np.int32)
        for chain in self.chains:
            self.claim(chain.nodes)

    def claim(self, nodes: np.ndarray, count: int = 1) -> None:
        np.add.at(self.claims, self.graph.rivals(nodes[nodes >= 0])[0], np.int32(count))

    def new_chain(self, sequence: int, places: np.ndarray, nodes: np.ndarray, given_name: str = "") -> Chain:
        chain = Chain(sequence, np.full(len(self.sequences[sequence]), -1), given_name)
        chain.nodes[places] = nodes
        return chain

    def add(self, chain: Chain) -> None:
        self.chains.append(chain)
        self.claim(chain.nodes)

    def remove(self, chain: Chain) -> None:
        self.chains.remove(chain)
        self.claim(chain.nodes, -1)

    def put(self, chain: Chain, places: np.ndarray | slice, nodes: np.ndarray | int) -> None:
        self.claim(chain.nodes[places], -1)
        chain.nodes[places] = nodes
        self.claim(chain.nodes[places])

    def drop_empty_chains(self) -> None:
        self.chains = [chain for chain in self.chains if chain.nodes.max() >= 0]

    def gain(self, sequence: int, places: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Of each node at its place."""
        own = self.graph.odds[self.sequences[sequence][places], nodes] + self.graph.quality[nodes]
        return own + self.hints[sequence].at(places, nodes, 0) + _OF_A_FIXED_RESIDUE * self.fixed[nodes]

    def gain_table(self, sequence: int, first: int, end: int, nodes: np.ndarray) -> np.ndarray:
        """Of each free node at each place."""
        table = (self.graph.odds[:, nodes] + self.graph.quality[nodes])[self.sequences[sequence][first:end]]
        place, node, bonus = self.hints[sequence].among(first + np.arange(len(table)), nodes)
        table[place, node] += bonus
        return table

    def link(self, first: np.ndarray, second: np.ndarray, missing: np.ndarray) -> np.ndarray:
        link = self.graph.link(first, second, missing)
        return np.where(self.fixed[first] & self.fixed[second] & (missing >= 0), np.maximum(link, _WORST_LINK), link)

    def score(self, chain: Chain, first: int = 0, end: int | None = None) -> float:
        """Of these places and the residue on either side, with the links between."""
        places = chain.places
        low, high = np.searchsorted(places, [first, len(chain.nodes) if end is None else end])
        places = places[max(low - 1, 0) : high + 1]
        nodes = chain.nodes[places]
        links = self.link(nodes[:-1], nodes[1:], np.diff(places) - 1)
        return float(self.gain(chain.sequence, places, nodes).sum(dtype=float) + links.sum(dtype=float))

    def loose(self, chain: Chain, wanted: np.ndarray) -> list[Window]:
        """The mask of places `wanted`, without the user's own residues."""
        return [Window(chain, a, b + 1) for a, b in runs_of(wanted & ~(self.fixed[chain.nodes] & (chain.nodes >= 0)))]

    def lay_again(self, windows: Sequence[Window], noise: float = 0.0, reach: float = NEARBY) -> None:
        """Empty the windows and fill them in turn, unless that is worse. With `noise`, chance has a say."""
        old = {window.chain: window.chain.nodes.copy() for window in windows}
        bounds = {chain: [end for window in windows if window.chain is chain for end in window[1:]] for chain in old}

        def total() -> float:
            kept = (chain for chain in old if chain.nodes.max() >= 0)
            return sum(self.score(chain, min(bounds[chain]), max(bounds[chain])) - CHAIN_COST for chain in kept)

        before = total()
        for chain, first, end in windows:
            self.put(chain, slice(first, end), -1)
        for chain, first, end in windows:
            if len(old) == 1 or chain.nodes.max() >= 0:  # a lesser chain makes way for the others
                self._fill(Window(chain, first, end), old[chain][first:end], noise, reach)
        if total() <= before:
            for chain, first, end in windows:
                self.put(chain, slice(first, end), old[chain][first:end])
        self.drop_empty_chains()

    @contextmanager
    def emptied(self, window: Window) -> Iterator[Choices]:
        old = window.nodes.copy()
        self.put(window.chain, slice(*window[1:]), -1)
        yield self._choices(window, old, NEARBY)
        self.put(window.chain, slice(*window[1:]), old)

    def best_piece(
        self, path: np.ndarray, gain: np.ndarray, entry: np.ndarray | float = 0.0, leaving: np.ndarray | float = 0.0
    ) -> tuple[slice, float]:
        """The best part of an unbroken `path` that is free and does not run into itself, and its score."""
        gain = gain + IMPOSSIBLE * (self.claims[path] > 0)
        total = np.cumsum(gain + np.append(0, self.graph.link(path[:-1], path[1:], np.zeros(1, int))), dtype=float)
        score = (total + leaving) - (total - gain - entry)[:, None]
        rivals, owner = self.graph.rivals(path)
        met = np.isin(rivals, path)
        rows, columns = np.nonzero(rivals[met, None] == path)
        clashes = np.zeros(score.shape, bool)
        clashes[owner[met][rows], columns] = True
        clashes = np.logical_or.accumulate(np.logical_or.accumulate(np.triu(clashes, 1), 1)[::-1])[::-1]
        score[clashes | np.tri(len(path), k=-1, dtype=bool)] = -np.inf
        first, last = np.unravel_index(score.argmax(), score.shape)
        return slice(int(first), int(last) + 1), float(score[first, last])

    def _choices(self, window: Window, was: np.ndarray, reach: float) -> Choices:
        """`was` holds the nodes that the window had."""
        (chain, first, end), graph, was = window, self.graph, was[was >= 0]
        places, own = chain.places, np.arange(first, end)[:, None]
        before, after = places[places < first][-1:], places[places >= end][:1]
        ends = np.concatenate([chain.nodes[before], chain.nodes[after], was[:1], was[-1:]])
        radii = np.repeat([min(reach, 8 + 3.5 * (end - first)), _ROUND_THE_OLD], [len(ends), len(was[::4])])
        nodes = self._free_within(graph.alpha[np.append(ends, was[::4])], radii)
        if end - first > _WIDE:
            nodes = nodes[(graph.rank[nodes] < _NODES_OF_A_SITE) | np.isin(nodes, was)]
        entry = leaving = np.zeros((end - first, len(nodes)), np.float32)
        if len(before):
            entry = graph.gap(chain.nodes[before], nodes, own - before - 1)
            entry[0] = graph.link(chain.nodes[before], nodes, first - before - 1)
        if len(after):
            leaving = graph.gap(nodes, chain.nodes[after], after - own - 1)
            leaving[-1] = graph.link(nodes, chain.nodes[after], after - end)
        both = len(before) and len(after)
        empty = graph.link(chain.nodes[before], chain.nodes[after], after - before - 1).item() if both else 0.0
        return Choices(nodes, self.gain_table(chain.sequence, first, end, nodes), entry, leaving, empty)

    def _free_within(self, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        if not len(centres):
            return np.zeros(0, int)
        middle = centres.mean(0, keepdims=True)
        nodes = np.flatnonzero(self.claims == 0)
        nodes = nodes[cdist(middle, self.graph.alpha[nodes])[0] < (cdist(middle, centres) + radii).max()]
        return nodes[(cdist(centres, self.graph.alpha[nodes], "sqeuclidean") < radii[:, None] ** 2).any(0)]

    def _fill(self, window: Window, was: np.ndarray, noise: float, reach: float) -> None:
        """Put the best unbroken run into an empty window, and then the best into what it leaves on either side."""
        chain, first, end = window
        if first >= end:
            return
        nodes, gain, entry, leaving, empty = self._choices(window, was, reach)
        if not len(nodes):
            return
        graph, random = self.graph.among(nodes), self.generator
        luck = noise * (random.standard_normal(len(nodes), np.float32)[graph.site] - random.random())
        paths = Paths(graph, gain + luck, entry)
        last, node = np.unravel_index((paths.score + leaving).argmax(), entry.shape)
        path = paths.ending_at(int(last), int(node))
        rows = np.arange(last + 1 - len(path), last + 1)
        piece, score = self.best_piece(nodes[path], *(table[rows, path] for table in (gain, entry, leaving)))
        if score > max(empty, IMPOSSIBLE / 2):
            places = first + rows[piece]
            self.put(chain, places, nodes[path[piece]])
            self._fill(Window(chain, first, int(places[0])), was[:0], noise, reach)
            self._fill(Window(chain, int(places[-1]) + 1, end), was[:0], noise, reach)
