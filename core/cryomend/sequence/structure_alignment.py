"""Aligning a sequence to a chain by what its structure says: what suits each site, and where a loop could change."""

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.amino_acids import LETTERS
from cryomend.library.substitution import substitution_scores
from cryomend.sequence.alignment import GapCosts, align

# In nats, tuned on pairs like those of benchmarks/alignment.py.
_MATCH_BONUS = 0.3
_INSERTION, _INSERTION_EXTENSION = 2.5, 0.25
_DELETION, _DELETION_EXTENSION, _DELETION_PER_ANGSTROM = 2.0, 0.15, 0.15
_IN_HELIX, _IN_STRAND, _PER_NEIGHBOUR = 1.5, 1.0, 0.1
_LOOSE_END = 4.0
_BREAK_EXTENSION = 0.02
_LONGEST_MEASURED = 20
_CA_STEP = 3.8


def restypes_of_letters(letters: str) -> np.ndarray:
    return np.array([LETTERS.find(letter) for letter in letters], np.int64)


def align_to_structure(
    restypes: np.ndarray, ca: np.ndarray, joined: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each residue's index in the types `target`, or -1, and the evidence in nats that the two are related."""
    scores = np.where(target >= 0, substitution_scores(restypes, ca)[:, target], 0)
    place, total = align(scores + _MATCH_BONUS, _gap_costs(ca, joined))
    return place, total - _MATCH_BONUS * np.sum(place >= 0)


def _gap_costs(ca: np.ndarray, joined: np.ndarray) -> GapCosts:
    def span(back: int, forward: int) -> np.ndarray:
        return np.linalg.norm(np.roll(ca, back, 0) - np.roll(ca, -forward, 0), axis=1)

    helix = (span(1, 2) < 6) & (span(2, 2) < 7) & (span(1, 3) < 7)
    strand = span(1, 2) > 9.5
    neighbours = KDTree(ca).query_ball_point(ca, 10.0, return_length=True)
    firmness = (
        _IN_HELIX * helix + _IN_STRAND * strand + _PER_NEIGHBOUR * ((neighbours + np.roll(neighbours, -1)) / 2 - 15)
    )
    after, skipped = np.arange(len(ca))[:, None], np.arange(1, _LONGEST_MEASURED + 1)
    before = np.maximum(after - skipped - 1, 0)
    to_close = np.clip(np.linalg.norm(ca[after] - ca[before], axis=2) - _CA_STEP, 0, 15)
    deletion = _DELETION + _DELETION_EXTENSION * skipped + _DELETION_PER_ANGSTROM * to_close
    return GapCosts(
        insertion=np.where(joined, np.maximum(_INSERTION + firmness, 0.5), 0),
        insertion_extension=np.where(joined, _INSERTION_EXTENSION, _BREAK_EXTENSION),
        deletion=np.maximum(deletion + (firmness[before] + firmness[after - 1]) / 2, 0.5),
        deletion_extension=_DELETION_EXTENSION,
        loose_end=_LOOSE_END,
    )
