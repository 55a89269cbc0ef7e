"""Runs of residues along a chain."""

import numpy as np


def runs_of(mask: np.ndarray, joined: np.ndarray | None = None) -> list[tuple[int, int]]:
    """The first and last index of each run of True. With `joined`, a run also ends where the chain does."""
    continues = mask & np.append(mask[1:], False) & (True if joined is None else joined)
    firsts, lasts = mask & ~np.roll(continues, 1), mask & ~continues
    return list(zip(np.flatnonzero(firsts).tolist(), np.flatnonzero(lasts).tolist(), strict=True))


def along_chain(values: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """The mean of each residue's value and its two neighbours'."""
    after = np.where(joined, np.roll(values, -1), values)
    return (np.where(np.roll(joined, 1), np.roll(values, 1), values) + values + after) / 3
