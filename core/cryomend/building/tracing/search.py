"""Finding a good layout: seeding chains, joining their pieces, and laying them again a stretch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cryomend.building.tracing.certainty import is_weak, support_of
from cryomend.building.tracing.graph import Subgraph
from cryomend.building.tracing.layout import CHAIN_COST, Chain, Layout, Window
from cryomend.building.tracing.paths import Paths
from cryomend.executor.cores import spread
from cryomend.library.residue_network import pose_keys
from cryomend.model.along_chain import split_into_runs
from cryomend.model.poses import moved
from cryomend.progress import Progress

# In nats: what a seed pays for each residue, so that wrong ones do not spread, and what it must then earn.
_SEED_TOLL, _LEAST_SEED = 0.7, 8.0
_PLAIN_JOIN = 10.0  # nats that a join may cost before the pieces have grown
_WIDTHS = (100, 32)  # of the windows, in turn
_WEAK, _PLAIN = 1.3, 1.8  # scores of a residue and its neighbours, under which it is shaken and over which it is left
_SHAKES_PER_RESIDUE, _MOST_NOISE = 0.1, 1.0
# For each weak chain: how often it is regrown, from up to how many places either side, and in windows how wide.
_REGROWTHS, _CORE, _REGROWN_WIDTHS = 2, (5, 30), (24, 120)
# Chains make way for it that together have under this share of the sequence, and come within so many Å.
_ONE_MOLECULE, _TOUCHING = 1.3, 12.0
_SEED_LENGTH, _SEED_OVERLAP = 96, 24
_SEEDS_OF_A_SITE = 4
_MOST_SHARED = 15  # places, or a third of the shorter piece, that two pieces of one chain may both claim
_LOOK_BACK = 40  # residues that a join may drop
# A shake's radius in Å, the most residues that it takes beyond that, and how far it reaches into a gap.
_SHAKEN_RADIUS, _SHAKEN_FLANK, _SHAKEN_GAP = (5.0, 13.0), 8, 24


def sweep(layout: Layout, sequences: Iterable[int], progress: Progress) -> None:
    """One pass of every move."""
    _split_copies(layout)
    seed_chains(layout, sequences, _SEED_TOLL)
    join_pieces(layout, _PLAIN_JOIN)
    for width in _WIDTHS:
        for chain in sorted(layout.chains, key=layout.score, reverse=True):
            progress.check()
            improve(layout, chain, width)
        join_pieces(layout, CHAIN_COST)
    for _ in range(_REGROWTHS):
        for chain in list(layout.chains):
            progress.check()
            if chain in layout.chains and is_weak(layout, chain):
                _regrow(layout, chain)
    weak = _weak_points(layout)
    for centre in layout.generator.choice(weak, int(_SHAKES_PER_RESIDUE * len(weak))):
        progress.check()
        _shake(layout, centre)


def _split_copies(layout: Layout) -> None:
    """Where a sequence has several chains, one may have jumped a gap into another's density. Only sure runs stay."""
    counts = Counter(chain.sequence for chain in layout.chains)
    for chain in [chain for chain in layout.chains if counts[chain.sequence] > 1 and not chain.given_name]:
        if len(runs := split_into_runs(chain.nodes >= 0, 0 * chain.nodes, 2)) > 1:
            layout.remove(chain)
            for places in runs:
                if (
                    support_of(layout, piece := layout.new_chain(chain.sequence, places, chain.nodes[places])).sum()
                    > _LEAST_SEED
                ):
                    layout.add(piece)


def seed_chains(layout: Layout, sequences: Iterable[int], toll: float) -> int:
    """Start a chain wherever a stretch of a sequence scores well, less `toll` a residue. Returns how many."""
    nodes = np.flatnonzero((layout.claims == 0) & (layout.graph.rank < _SEEDS_OF_A_SITE))
    if not len(nodes):
        return 0
    stretches = [
        (sequence, first)
        for sequence in sequences
        for first in range(0, max(len(layout.sequences[sequence]) - _SEED_OVERLAP, 1), _SEED_LENGTH - _SEED_OVERLAP)
    ]
    found = spread(partial(_seeds_of, layout, nodes, layout.graph.among(nodes), toll), stretches)
    before = len(layout.chains)
    for _, sequence, places, path in sorted((seed for some in found for seed in some), key=lambda seed: -seed[0]):
        if (layout.claims[path] == 0).any():
            piece, score = layout.best_piece(path, layout.gain(sequence, places, path) - toll)
            if score > _LEAST_SEED:
                layout.add(layout.new_chain(sequence, places[piece], path[piece]))
    return len(layout.chains) - before


def _seeds_of(
    layout: Layout, nodes: np.ndarray, graph: Subgraph, toll: float, stretch: tuple[int, int]
) -> list[tuple[float, int, np.ndarray, np.ndarray]]:
    """The score, sequence, places and nodes of each good path that is not mostly a better one."""
    sequence, first = stretch
    paths = Paths(graph, layout.gain_table(sequence, first, first + _SEED_LENGTH, nodes) - toll, 0.0)
    best, used, seeds = paths.score.max(0), np.zeros(len(nodes), bool), []
    ends = np.flatnonzero(best > _LEAST_SEED)
    for node in ends[np.argsort(-best[ends], kind="stable")].tolist():
        if not used[graph.site[node]]:
            last = int(paths.score[:, node].argmax())
            path = paths.ending_at(last, node)
            if used[graph.site[path]].mean() < 0.5:
                seeds.append((best[node], sequence, first + np.arange(last + 1 - len(path), last + 1), nodes[path]))
            used[graph.site[path]] = True
    return seeds


def join_pieces(layout: Layout, most_loss: float) -> None:
    """Join the chains that are pieces of one molecule, the surest pairs first."""
    joins: dict[tuple[Chain, Chain], tuple[float, Chain]] = {}
    fresh, copies = list(layout.chains), _Copies(layout)
    while True:
        for index, one in enumerate(fresh):
            for other in layout.chains:
                untried = other.sequence == one.sequence and other not in fresh[index:]
                if untried and (found := [*_joins(layout, one, other, copies)]):
                    joins[one, other] = max(found, key=lambda join: join[0])
        pair = max(joins, key=lambda pair: joins[pair][0], default=None)
        if pair is None or joins[pair][0] < -most_loss:
            return
        fresh = [joins[pair][1]]
        layout.remove(pair[0])
        layout.remove(pair[1])
        layout.add(fresh[0])
        joins = {key: join for key, join in joins.items() if set(key).isdisjoint(pair)}


class _Copies:
    """Chains where the map's symmetry puts them."""

    def __init__(self, layout: Layout) -> None:
        self._graph, self._known = layout.graph, dict[Chain, list[Chain]]()
        self._poses = KDTree(pose_keys(layout.graph.found.backbone)) if len(layout.graph.operators) > 1 else None

    def of(self, chain: Chain) -> list[Chain]:
        if self._poses is None or chain.given_name:
            return [chain]
        if chain not in self._known:
            keys = pose_keys(moved(self._graph.found.backbone[chain.nodes], self._graph.operators[:, None]))
            distance, nodes = self._poses.query(keys, distance_upper_bound=1.0)
            nodes = np.where(np.isfinite(distance) & (chain.nodes >= 0), nodes, -1)
            self._known[chain] = [Chain(chain.sequence, each) for each in nodes if each.max() >= 0]
        return self._known[chain]


def _joins(layout: Layout, one: Chain, other: Chain, copies: _Copies) -> Iterator[tuple[float, Chain]]:
    """Each chain that the two could make, and what it gains."""
    shorter = min(len(one.places), len(other.places))
    if (
        one.given_name
        and other.given_name
        or np.sum((one.nodes >= 0) & (other.nodes >= 0)) > max(_MOST_SHARED, shorter // 3)
    ):
        return
    one, other = sorted((one, other), key=lambda chain: (not chain.given_name, -len(chain.places)))
    for copy in copies.of(other):
        theirs = copy.places[:: 1 + shorter // 40]
        ours = one.places[np.abs(theirs[:, None] - one.places).argmin(1)]
        if layout.graph.link(one.nodes[ours], copy.nodes[theirs], np.abs(ours - theirs) + 5).max() > -2 * CHAIN_COST:
            both = _best_of(layout, one, copy)
            yield layout.score(both) - layout.score(one) - layout.score(other), both


def _best_of(layout: Layout, one: Chain, other: Chain) -> Chain:
    """The best chain that can be made of the residues of two."""
    both = np.column_stack([one.nodes, other.nodes])
    places, nodes = np.nonzero(both >= 0)[0], both[both >= 0]
    earlier = np.maximum(np.arange(len(places))[:, None] - np.arange(1, _LOOK_BACK + 1), 0)
    links = layout.link(nodes[earlier], nodes[:, None], places[:, None] - places[earlier] - 1)
    score, previous = layout.gain(one.sequence, places, nodes).astype(float), np.full(len(places), -1)
    for item in range(1, len(places)):
        ways = score[earlier[item]] + links[item]
        if ways[way := ways.argmax()] > 0:
            score[item], previous[item] = score[item] + ways[way], earlier[item, way]
    chosen = [int(score.argmax())]
    while previous[chosen[-1]] >= 0:
        chosen.append(previous[chosen[-1]])
    if layout.fixed[nodes[chosen]].sum() < layout.fixed[nodes].sum():
        return one
    return layout.new_chain(one.sequence, places[chosen], nodes[chosen], one.given_name)


def improve(layout: Layout, chain: Chain, width: int, noise: float = 0.0) -> None:
    """Lay the chain again in overlapping windows, out to as far as it will grow."""
    stride, place = width // 2, np.arange(len(chain.nodes))
    start = int(chain.places[0] + layout.generator.integers(stride))
    for middle, step in ((start, stride), (start - stride, -stride)):
        while len(placed := chain.places) and placed[0] - stride < middle <= placed[-1] + stride:
            for window in layout.loose(chain, (place >= middle - stride) & (place < middle + stride)):
                if not _is_plain(layout, window):
                    layout.lay_again([window], noise)
            middle += step


def _regrow(layout: Layout, chain: Chain) -> None:
    """Grow a weak chain again from one good stretch, unless that is worse. Other pieces of its sequence make way."""
    random, places = layout.generator, chain.places
    rivals = [
        other
        for other in layout.chains
        if other.sequence == chain.sequence
        and not other.given_name
        and (
            other is chain
            or len(other.places) + len(places) < _ONE_MOLECULE * len(chain.nodes)
            and _touch(layout, chain, other)
        )
    ]
    local = ndimage.uniform_filter1d(support_of(layout, chain), 15)
    middle = places[(local + 0.3 * random.gumbel(size=len(places))).argmax()]
    core = places[np.abs(places - middle) < random.integers(*_CORE)]
    for each in rivals:
        layout.remove(each)
    layout.add(grown := layout.new_chain(chain.sequence, core, chain.nodes[core]))
    improve(layout, grown, int(random.integers(*_REGROWN_WIDTHS)), random.uniform(0, 0.6 * _MOST_NOISE))
    improve(layout, grown, _WIDTHS[0])
    if layout.score(grown) - CHAIN_COST <= sum(layout.score(each) - CHAIN_COST for each in rivals):
        layout.remove(grown)
        for each in rivals:
            layout.add(each)


def _touch(layout: Layout, one: Chain, other: Chain) -> bool:
    return bool(
        cdist(*(layout.graph.alpha[chain.nodes[chain.places[::4]]] for chain in (one, other))).min() < _TOUCHING
    )


def _is_plain(layout: Layout, window: Window) -> bool:
    """Whether it is unbroken and scores so well throughout that nothing could do better."""
    if window.nodes.min() < 0:
        return False
    return bool(_local_scores(layout, window.chain, np.arange(window.first, window.end)).min() > _PLAIN)


def _local_scores(layout: Layout, chain: Chain, places: np.ndarray) -> np.ndarray:
    nodes = chain.nodes[places]
    links = np.append(0, layout.link(nodes[:-1], nodes[1:], np.diff(places) - 1))
    return ndimage.uniform_filter1d(layout.gain(chain.sequence, places, nodes) + links, 7)


def _weak_points(layout: Layout) -> np.ndarray:
    weak = [np.zeros(0, int)]
    for chain in layout.chains:
        weak.append(chain.nodes[chain.places][_local_scores(layout, chain, chain.places) < _WEAK])
    return layout.graph.alpha[np.concatenate(weak)]


def _shake(layout: Layout, centre: np.ndarray) -> None:
    """Lay again, by chance and in any order, every stretch that passes near a point."""
    random, windows = layout.generator, []
    in_reach = np.zeros(layout.graph.count + 1, bool)
    in_reach[layout.graph.tree.query_ball_point(centre, random.uniform(*_SHAKEN_RADIUS))] = True
    for chain in layout.chains:
        if (near := in_reach[chain.nodes]).any():
            near = ndimage.binary_dilation(near, iterations=int(random.integers(1, _SHAKEN_FLANK)))
            near = ndimage.binary_dilation(near, iterations=_SHAKEN_GAP, mask=near | (chain.nodes < 0))
            windows += layout.loose(chain, near)
    layout.lay_again([windows[index] for index in random.permutation(len(windows))], random.uniform(0, _MOST_NOISE))
