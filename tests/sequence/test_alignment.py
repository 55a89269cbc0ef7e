from itertools import combinations

import numpy as np
import pytest
from biotite.sequence import ProteinSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal

from cryomend.library.amino_acids import BLOSUM62, LETTERS
from cryomend.sequence.alignment import GapCosts, align, letters_of


def score_of(pairs, scores, gaps):
    (first_i, first_j), (last_i, last_j) = pairs[0], pairs[-1]
    loose = (min(first_i, first_j) > 0) + (last_i < len(scores) - 1 and last_j < scores.shape[1] - 1)
    total = sum(scores[pair] for pair in pairs) - gaps.loose_end * loose
    for (i, j), (next_i, next_j) in zip(pairs[:-1], pairs[1:], strict=True):
        skipped, inserted, longest = next_i - i - 1, next_j - j - 1, gaps.deletion.shape[1]
        if skipped and inserted:
            return -np.inf
        if inserted:
            total -= gaps.insertion[i] + inserted * gaps.insertion_extension[i]
        if skipped > longest:
            total -= gaps.deletion[i + longest + 1, -1] + (skipped - longest) * gaps.deletion_extension
        elif skipped:
            total -= gaps.deletion[next_i, skipped - 1]
    return total


@pytest.mark.parametrize("seed", range(12))
def test_no_alignment_beats_the_one_found(seed):
    random = np.random.default_rng(seed)
    scores = 3 * random.normal(size=(7, 5))
    gaps = GapCosts(random.random(7), random.random(7), random.random((7, 2)), 0.1, 3.0)
    every = (
        list(zip(rows, columns, strict=True))
        for size in range(1, 6)
        for rows in combinations(range(7), size)
        for columns in combinations(range(5), size)
    )
    place, total = align(scores, gaps)
    assert total == pytest.approx(max(score_of(pairs, scores, gaps) for pairs in every), abs=1e-4)
    assert total == pytest.approx(score_of([(i, j) for i, j in enumerate(place) if j >= 0], scores, gaps), abs=1e-4)


def test_with_even_costs_it_is_smith_waterman():
    first = "VLSPADKTNVKAAWGKVGAHAGEYGAEALERMFLSFPTTKTYFPHFDLSHGSAQVKGHGKKVADALTNAVAHV"
    second = "VHLTPEEKSAVTALWGKVNVDEVGGEALGRLLVVYPWTQRFFESFGDLSTPDAVMGNPKVKAHGKKVLGAFSDGLAHL"
    scores = BLOSUM62[np.ix_(*([LETTERS.index(letter) for letter in text] for text in (first, second)))]
    ones = np.ones(len(first))
    matrix = SubstitutionMatrix.std_protein_matrix()
    expected = align_optimal(ProteinSequence(first), ProteinSequence(second), matrix, (-11, -1), local=True)
    assert align(scores, GapCosts(10 * ones, ones, 11 * ones[:, None], 1, 0))[1] == expected[0].score


def test_modified_residues_have_their_parents_letters():
    assert letters_of(np.array(["ALA", "MSE", "SEP", "UNK", "A", "XYZ1"])) == "AMSXXX"
