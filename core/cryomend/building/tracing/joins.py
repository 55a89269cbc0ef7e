"""Which pieces of chain belong to one molecule."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from cryomend.building.tracing.certainty import support_of
from cryomend.building.tracing.layout import CHAIN_COST, Chain, Layout
from cryomend.library.residue_network import pose_keys
from cryomend.model.along_chain import split_into_runs
from cryomend.model.poses import moved

_MOST_SHARED = 15  # places, or a third of the shorter piece, that two pieces of one chain may both claim
_LOOK_BACK = 40  # residues that a join may drop
_SURE_GAP = 2  # residues: no chain crosses to another in so few


def split_copies(layout: Layout, least: float) -> None:
    """Where a sequence has several chains, one may have jumped a gap into another's density.

    So each run becomes a chain, if it has the `least` support.
    """
    counts = Counter(chain.sequence for chain in layout.chains)
    for chain in [chain for chain in layout.chains if counts[chain.sequence] > 1 and not chain.given_name]:
        if len(runs := split_into_runs(chain.nodes >= 0, 0 * chain.nodes, _SURE_GAP)) > 1:
            layout.remove(chain)
            for piece in (layout.new_chain(chain.sequence, places, chain.nodes[places]) for places in runs):
                if support_of(layout, piece).sum() > least:
                    layout.add(piece)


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
    shared = np.sum((one.nodes >= 0) & (other.nodes >= 0))
    if (one.given_name and other.given_name) or shared > max(_MOST_SHARED, shorter // 3):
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
