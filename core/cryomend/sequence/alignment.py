"""Aligning a chain to a sequence, with gap costs that may differ at every residue."""

from typing import NamedTuple

import gemmi
import numpy as np


class GapCosts(NamedTuple):
    insertion: np.ndarray
    """(residues,): of opening an insertion of letters after each residue."""
    insertion_extension: np.ndarray
    """(residues,): for each letter of it."""
    deletion: np.ndarray
    """(residues, longest): [i, k] is that of leaving out the k + 1 residues before i."""
    deletion_extension: float
    """For each residue left out beyond the longest of those."""
    loose_end: float
    """Of starting or stopping where both the chain and the sequence go on."""


def letters_of(residue_names: np.ndarray) -> str:
    """One-letter codes. A modified amino acid has its parent's, and anything else X."""
    found = (gemmi.find_tabulated_residue(name) for name in residue_names.tolist())
    return "".join(r.one_letter_code.upper().strip() or "X" if r.is_amino_acid() else "X" for r in found)


def align(scores: np.ndarray, gaps: GapCosts) -> tuple[np.ndarray, float]:
    """Each residue's place in the sequence (or -1) and the total, given the `scores` of (residues, letters)."""
    residues, letters = scores.shape
    longest = gaps.deletion.shape[1]
    column = np.arange(letters)
    best = np.empty((residues, letters), np.float32)
    came_from = np.empty((2, residues, letters), np.int32)
    far, far_row = np.full(letters, -np.inf), np.zeros(letters, int)
    for i in range(residues):
        value = np.where((column == 0) | (i == 0), 0.0, -gaps.loose_end)
        origin = np.full((2, letters), -1)
        for reached, rows, columns in _ways_in(best, i, gaps, far, far_row):
            better = np.flatnonzero(reached[:-1] > value[1:])
            value[better + 1], origin[:, better + 1] = reached[better], (rows[better], columns[better])
        best[i], came_from[:, i] = value + scores[i], origin
        if (leaving := i - longest - 1) >= 0:
            entering = best[leaving] - gaps.deletion[i, -1]
            far_row = np.where(entering > far, leaving, far_row)
            far = np.maximum(far, entering) - gaps.deletion_extension
    best[:-1, :-1] -= gaps.loose_end
    i, j = map(int, np.unravel_index(best.argmax(), best.shape))
    place, total = np.full(residues, -1), float(best[i, j])
    while i >= 0:
        place[i] = j
        i, j = came_from[:, i, j]
    return place, total


def _ways_in(
    best: np.ndarray, i: int, gaps: GapCosts, far: np.ndarray, far_row: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each way to reach residue i with the letters up to each one used: the score, and the last pair matched."""
    if i == 0:
        return []
    column = np.arange(best.shape[1])
    previous = np.full_like(column, i - 1)
    extension = gaps.insertion_extension[i - 1] * column
    opened = best[i - 1] + extension
    peak = np.maximum.accumulate(opened)
    ways = [
        (best[i - 1], previous, column),
        (peak - extension - gaps.insertion[i - 1], previous, np.maximum.accumulate(column * (opened == peak))),
        (far, far_row, column),
    ]
    if count := min(gaps.deletion.shape[1], i - 1):
        skipped = best[i - 1 - count : i - 1][::-1] - gaps.deletion[i, :count, None]
        ways.append((skipped.max(0), i - 2 - skipped.argmax(0), column))
    return ways
