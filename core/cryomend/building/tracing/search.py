"""Finding a good layout: seeding chains, and laying them again a stretch at a time."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cryomend.building.tracing.certainty import evidence_of, is_weak, support_of
from cryomend.building.tracing.graph import Subgraph
from cryomend.building.tracing.joins import join_pieces, split_copies
from cryomend.building.tracing.layout import CHAIN_COST, FAR_AND_WIDE, NEARBY, Chain, Layout, Window
from cryomend.building.tracing.paths import Paths
from cryomend.executor.cores import spread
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
_SURER, _LOOSE_END = 0.2, 8  # nats of evidence for each residue, and places beside a gap that may move
_SEED_LENGTH, _SEED_OVERLAP = 96, 24
_SEEDS_OF_A_SITE = 4
# A shake's radius in Å, the most residues that it takes beyond that, and how far it reaches into a gap.
_SHAKEN_RADIUS, _SHAKEN_FLANK, _SHAKEN_GAP = (5.0, 13.0), 8, 24


def sweep(layout: Layout, sequences: Iterable[int], progress: Progress) -> None:
    """One pass of every move."""
    split_copies(layout, _LEAST_SEED)
    seed_chains(layout, sequences, _SEED_TOLL)
    join_pieces(layout, _PLAIN_JOIN)
    for width in _WIDTHS:
        for chain in sorted(layout.chains, key=layout.score, reverse=True):
            progress.check()
            improve(layout, chain, width)
        join_pieces(layout, CHAIN_COST)
    if _evict_lesser_chains(layout, progress):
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


def improve(layout: Layout, chain: Chain, width: int, noise: float = 0.0, reach: float = NEARBY) -> None:
    """Lay the chain again in overlapping windows, out to as far as it will grow."""
    stride, place = width // 2, np.arange(len(chain.nodes))
    start = int(chain.places[0] + layout.generator.integers(stride))
    for middle, step in ((start, stride), (start - stride, -stride)):
        while len(placed := chain.places) and placed[0] - stride < middle <= placed[-1] + stride:
            for window in layout.loose(chain, (place >= middle - stride) & (place < middle + stride)):
                if not _is_plain(layout, window):
                    layout.lay_again([window], noise, reach)
            middle += step


def _evict_lesser_chains(layout: Layout, progress: Progress) -> bool:
    """Let surer chains grow through each one that may be in their way, as a paralog's is. Returns whether any did."""
    alpha, count = layout.graph.alpha, len(layout.chains)
    evidence = {chain: float(evidence_of(layout, chain).mean()) for chain in layout.chains}
    for lesser in sorted((chain for chain in evidence if not chain.given_name), key=evidence.__getitem__):
        progress.check()
        near, windows = KDTree(alpha[lesser.nodes[lesser.places]]), []
        for chain in layout.chains:
            if evidence[chain] > evidence[lesser] + _SURER:
                placed = chain.nodes >= 0
                open_places = ndimage.binary_dilation(~placed, iterations=_LOOSE_END)
                ends = np.flatnonzero(placed & open_places)
                touching = np.zeros_like(placed)
                touching[ends] = np.asarray(near.query(alpha[chain.nodes[ends]])[0]) < _TOUCHING
                windows += layout.loose(
                    chain, ndimage.binary_dilation(touching, iterations=_WIDTHS[0], mask=open_places)
                )
        if sum(np.sum(window.nodes < 0) for window in windows) > len(lesser.places) / 2:
            layout.lay_again([*windows, Window(lesser, 0, len(lesser.nodes))])
    return len(layout.chains) < count


def _regrow(layout: Layout, chain: Chain) -> None:
    """Grow a weak chain again from one good stretch, unless that is worse. Other pieces of it make way."""
    random, places = layout.generator, chain.places
    rivals = [other for other in layout.chains if other is chain or _may_be_one(layout, chain, other)]
    local = ndimage.uniform_filter1d(support_of(layout, chain), 15)
    middle = places[(local + 0.3 * random.gumbel(size=len(places))).argmax()]
    core = places[np.abs(places - middle) < random.integers(*_CORE)]
    for each in rivals:
        layout.remove(each)
    layout.add(grown := layout.new_chain(chain.sequence, core, chain.nodes[core]))
    improve(layout, grown, int(random.integers(*_REGROWN_WIDTHS)), random.uniform(0, 0.6 * _MOST_NOISE), FAR_AND_WIDE)
    improve(layout, grown, _WIDTHS[0], reach=FAR_AND_WIDE)
    if layout.score(grown) - CHAIN_COST <= sum(layout.score(each) - CHAIN_COST for each in rivals):
        layout.remove(grown)
        for each in rivals:
            layout.add(each)


def _may_be_one(layout: Layout, one: Chain, other: Chain) -> bool:
    if other.sequence != one.sequence or other.given_name:
        return False
    nearest = cdist(*(layout.graph.alpha[chain.nodes[chain.places[::4]]] for chain in (one, other))).min()
    return bool(nearest < _TOUCHING and len(one.places) + len(other.places) < _ONE_MOLECULE * len(one.nodes))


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
