"""How sure it is that each residue of a layout is the one that the sequence says."""

from itertools import accumulate

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_expit

from cryomend.building.tracing.graph import IMPOSSIBLE
from cryomend.building.tracing.layout import Chain, Layout, Window
from cryomend.building.tracing.paths import best_through
from cryomend.library.residue_network import EXACT
from cryomend.model.along_chain import gaussian_mean, mask_of, runs_of, split_into_runs, stretch_numbers

SHOWN = 0.6
"""The score of a backbone alone, for each residue, above which the map shows one."""
# In nats. In six maps of 3.3-4.8 Å, the best stretch of an unrelated sequence reached 19.
_SIGNIFICANT = 22.0
_WEAK = 0.6  # for each residue
_BIAS = 0.1  # what refinement adds to the evidence of any residue
_LEAST_EXACTNESS = -1.2  # ln probability
_SHORTEST_SHOWN = 4.0  # nats
_OF_AN_END = 1.9
"""What the last residue of a run must score with its type. A chain always finds one more, in a side chain or noise."""
_WINDOW = 48  # places
_SAME_SITE = 2.0  # Å
_MOST = 4.0  # nats that one residue may count for or against its neighbours
_SLIP = 3.0  # nats: the cost of a change between the right register and a wrong one
_PLAIN, _FAIR_MARGIN = 2.0, 4.0  # nats: under such odds, a margin above the second helps and one below it harms
_SHORTEST = 4  # named residues in a row
_SLACK = 12  # places beyond a run's ends into which it might have slid


def evidence_of(layout: Layout, chain: Chain) -> np.ndarray:
    """For each placed residue, in nats: what its name gains in the map over the best nameless backbone there.

    A wrong sequence can find side chains that suit it, but only by leaving the best poses and steps.
    """
    nodes = chain.nodes[chain.places]
    named = layout.graph.odds[layout.sequences[chain.sequence][chain.places], nodes]
    return named + _backbone_scores(layout, chain) - layout.graph.best_at_the_site(nodes)


def support_of(layout: Layout, chain: Chain) -> np.ndarray:
    """The evidence, with what the user's models and other copies add to it."""
    nodes = chain.nodes[chain.places]
    hints = layout.hints[chain.sequence].at(chain.places, nodes, 0)
    return np.where(layout.fixed[nodes], _MOST, np.clip(evidence_of(layout, chain) + hints, -_MOST, _MOST))


def is_significant(layout: Layout, chain: Chain) -> bool:
    """Whether it is more than an unrelated sequence would have made of the map."""
    return bool(chain.given_name or _best_span(support_of(layout, chain))[1] > _SIGNIFICANT)


def is_weak(layout: Layout, chain: Chain) -> bool:
    return not chain.given_name and bool(support_of(layout, chain).mean() < _WEAK)


def certain(layout: Layout, chain: Chain) -> np.ndarray:
    """For each placed residue, whether its name can be trusted."""
    nodes, stretch = chain.nodes[chain.places], _stretches(chain)
    if not is_significant(layout, chain):
        return np.zeros(len(nodes), bool)
    hints, fixed = layout.hints[chain.sequence].at(chain.places, nodes, 0), layout.fixed[nodes]
    exactness = np.maximum(log_expit(layout.graph.found.correctness[nodes, EXACT]), -_MOST) + 2 * hints
    odds = _odds_in_context(support_of(layout, chain) - _BIAS)
    if (odds < _PLAIN).any():
        margin = gaussian_mean(margins(layout, chain, odds < _PLAIN).clip(0, 2 * _FAIR_MARGIN), stretch, 3.0)
        odds += np.where(odds < _PLAIN, _PLAIN * (margin / _FAIR_MARGIN - 1), 0)
    sure = (odds > 0) & (gaussian_mean(np.minimum(exactness, 0), stretch, 1.5) > _LEAST_EXACTNESS)
    return mask_of(
        [(run[0], run[-1]) for run in split_into_runs(sure | fixed, stretch) if len(run) >= _SHORTEST], len(sure)
    )


def shown(layout: Layout, chain: Chain, sure: np.ndarray) -> np.ndarray:
    """For each placed residue, whether it is part of a stretch of backbone that the map shows, as the `sure` are."""
    excess, kept = np.where(sure, _MOST, _backbone_scores(layout, chain) - SHOWN), np.zeros_like(sure)
    for run in split_into_runs(np.ones_like(sure), _stretches(chain)):
        span, total = _best_span(excess[run])
        kept[run[span]] = total > _SHORTEST_SHOWN
    kept |= sure
    nodes = chain.nodes[chain.places]
    restypes = layout.sequences[chain.sequence][chain.places]
    open_ended = (chain.places > 0) & (chain.places < len(chain.nodes) - 1) & (restypes >= 0)
    ends = [run[end] for run in split_into_runs(kept, _stretches(chain)) for end in (0, -1)]
    kept[ends] = ~open_ended[ends] | (layout.gain(chain.sequence, chain.places, nodes)[ends] > _OF_AN_END)
    return kept


def _best_span(values: np.ndarray) -> tuple[slice, float]:
    """The run with the greatest sum, which may be empty, and that sum."""
    total = np.append(0, np.cumsum(values))
    end = int((total - np.minimum.accumulate(total)).argmax())
    first = int(total[: end + 1].argmin())
    return slice(first, end), float(total[end] - total[first])


def _odds_in_context(evidence: np.ndarray) -> np.ndarray:
    """Each residue's evidence with that of its neighbours, in a chain that may go out of register and back anywhere."""

    def from_before(values: np.ndarray) -> np.ndarray:
        carried = accumulate(
            values[:-1].tolist(), lambda total, new: min(max(total + new, -_SLIP), _SLIP), initial=-_SLIP / 2
        )
        return np.fromiter(carried, float)

    return from_before(evidence) + evidence + from_before(evidence[::-1])[::-1]


def _stretches(chain: Chain) -> np.ndarray:
    return stretch_numbers(np.append(np.diff(chain.places) == 1, False))


def _backbone_scores(layout: Layout, chain: Chain) -> np.ndarray:
    """Of each placed residue with half of each of its links, whatever its type."""
    nodes = chain.nodes[chain.places]
    links = np.maximum(layout.link(nodes[:-1], nodes[1:], np.diff(chain.places) - 1), -10)
    return layout.graph.quality[nodes] + (np.append(links, 0) + np.append(0, links)) / 2


def margins(layout: Layout, chain: Chain, wanted: np.ndarray) -> np.ndarray:
    """For each placed residue, how much worse the best layout is that has it elsewhere, or another at its site.

    It is infinite far from the mask `wanted`.
    """
    margin, places = np.full(len(chain.nodes), np.inf), chain.places
    place = np.arange(len(chain.nodes))
    for first, last in runs_of(chain.nodes >= 0):
        low = max(places[places < first].max(initial=-1) + 1, first - _SLACK)
        high = min(places[places > last].min(initial=len(chain.nodes)), last + 1 + _SLACK)
        for start in range(low, max(high - _WINDOW // 2, low + 1), _WINDOW // 2):
            for window in layout.loose(chain, (place >= start) & (place < min(start + _WINDOW, high))):
                if wanted[(places >= window.first) & (places < window.end)].any():
                    own = slice(window.first, window.end)
                    margin[own] = np.minimum(margin[own], _margins_within(layout, window))
    return margin[places]


def _margins_within(layout: Layout, window: Window) -> np.ndarray:
    margin, rows = np.full(len(window.nodes), np.inf), np.flatnonzero(window.nodes >= 0)
    if not len(rows):
        return margin
    alpha = layout.graph.alpha[window.nodes[rows]]
    with layout.emptied(window) as (nodes, gain, entry, leaving, _):
        through = best_through(layout.graph.among(nodes), gain, entry, leaving)
    here = cdist(alpha, layout.graph.alpha[nodes]) < _SAME_SITE
    for row, site in zip(rows, here, strict=True):
        others = through[row, ~site], np.delete(through[:, site], row, 0)
        margin[row] = through[row, site].max(initial=IMPOSSIBLE) - max(each.max(initial=IMPOSSIBLE) for each in others)
    return margin
