"""The best ways through a graph for a stretch of sequence, by Viterbi's algorithm."""

import numpy as np

from cryomend.building.tracing.graph import Subgraph
from cryomend.compiled import kernel

_MOST_WORDS = 16
"""Of 64 bits, for the sites that a path has used. Beyond so many, distant sites share a bit."""


class Paths:
    """Arrays are (places, candidates). A path may begin anywhere, for the score of `entry`, and uses no site twice."""

    def __init__(self, graph: Subgraph, gain: np.ndarray, entry: np.ndarray | float) -> None:
        self.score = np.empty(gain.shape, np.float32)
        """Of the best path that ends with this candidate at this place."""
        self.score[:] = entry
        self._previous = np.full(gain.shape, -1, np.int32)
        words = min(graph.site.max(initial=0) // 64 + 1, _MOST_WORDS)
        _viterbi(
            np.searchsorted(graph.second, np.arange(gain.shape[1] + 1)).astype(np.uint32),
            graph.first.astype(np.uint32),
            (graph.site // 64 % words).astype(np.uint32),
            np.uint64(1) << (graph.site % 64).astype(np.uint64),
            graph.bond,
            np.ascontiguousarray(gain, np.float32),
            np.zeros((2, gain.shape[1], words), np.uint64),
            self.score,
            self._previous,
        )

    def ending_at(self, place: int, node: int) -> np.ndarray:
        path = []
        while node >= 0:
            path.append(node)
            place, node = place - 1, self._previous[place, node]
        return np.array(path[::-1])


def best_through(graph: Subgraph, gain: np.ndarray, entry: np.ndarray, leaving: np.ndarray) -> np.ndarray:
    """For each place and candidate, the score of the best whole path that has the one at the other."""
    order = np.argsort(graph.first, kind="stable")
    backwards = Subgraph(graph.first[order], graph.second[order], graph.bond[order], graph.site)
    return Paths(graph, gain, entry).score + Paths(backwards, gain[::-1], leaving[::-1]).score[::-1] - gain


@kernel
def _viterbi(
    steps_into: np.ndarray,
    first: np.ndarray,
    word: np.ndarray,
    bit: np.ndarray,
    bond: np.ndarray,
    gain: np.ndarray,
    used: np.ndarray,
    score: np.ndarray,
    previous: np.ndarray,
) -> None:
    for place in range(len(gain)):
        now, before, came = score[place], score[max(place - 1, 0)], previous[place]
        used_now, used_before = used[place % 2], used[1 - place % 2]
        for j in range(len(now)):
            best, source = now[j], np.int32(-1)
            for step in range(steps_into[j], steps_into[j + (place > 0)]):
                i = first[step]
                other = before[i] + bond[step]
                better = (other > best) & (used_before[i, word[j]] & bit[j] == 0)  # no branch to mispredict
                best, source = other if better else best, np.int32(i) if better else source
            now[j], came[j] = best + gain[place, j], source
            row, kept = np.uint32(source * (source > 0)), np.uint64(0) - np.uint64(source >= 0)
            for each in range(used.shape[2]):
                used_now[j, each] = used_before[row, each] & kept
            used_now[j, word[j]] |= bit[j]
