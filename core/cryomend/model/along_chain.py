"""The unbroken stretches of any polymer, and runs and averages along them."""

import numpy as np
import scipy

from cryomend.model.chains import joined_to_next, phosphate_to_next
from cryomend.model.model import Model


def stretches(model: Model) -> np.ndarray:
    """For each residue, the index of the unbroken piece of chain that it is in."""
    return stretch_numbers(joined_to_next(model) | phosphate_to_next(model))


def stretch_numbers(joined: np.ndarray) -> np.ndarray:
    """The same, from whether each residue is bonded to the next."""
    return np.cumsum(np.append(False, ~joined[:-1]))


def gaussian_mean(values: np.ndarray, stretch: np.ndarray, width: float) -> np.ndarray:
    """The Gaussian-weighted mean of each residue's neighbours in its own stretch, for (..., residues)."""
    if not width:
        return values
    position = np.arange(len(stretch)) + stretch * int(3 * width + 1)
    spaced = np.zeros((*values.shape[:-1], position[-1] + 1))
    spaced[..., position] = values
    occupied = np.bincount(position).astype(float)
    total, weight = (
        scipy.ndimage.gaussian_filter1d(rows, width, mode="constant", truncate=3) for rows in (spaced, occupied)
    )
    return total[..., position] / weight[position]


def distance_to_end(stretch: np.ndarray) -> np.ndarray:
    """How many residues lie between each one and the nearer end of its stretch."""
    position = np.arange(len(stretch))
    return np.minimum(
        position - np.searchsorted(stretch, stretch), np.searchsorted(stretch, stretch, "right") - 1 - position
    )


def split_into_runs(mask: np.ndarray, stretch: np.ndarray, bridge: int = 0) -> list[np.ndarray]:
    """The indices of `mask`, cut where their stretch ends and where more than `bridge` in a row are missing."""
    chosen = np.flatnonzero(mask)
    breaks = (np.diff(chosen) > bridge + 1) | (np.diff(stretch[chosen]) != 0)
    return np.split(chosen, np.flatnonzero(breaks) + 1) if len(chosen) else []


def runs_of(mask: np.ndarray, joined: np.ndarray | None = None) -> list[tuple[int, int]]:
    """The first and last index of each run of True. With `joined`, a run also ends where the chain does."""
    return runs_with_core(mask, mask, np.zeros(len(mask)) if joined is None else stretch_numbers(joined))


def mean_of_three(values: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """The mean of each residue's value and its two neighbours'."""
    after = np.where(joined, np.roll(values, -1), values)
    return (np.where(np.roll(joined, 1), np.roll(values, 1), values) + values + after) / 3


def runs_with_core(mask: np.ndarray, core: np.ndarray, stretch: np.ndarray) -> list[tuple[int, int]]:
    """The runs of `mask` within a stretch that hold some of `core`."""
    return [(int(run[0]), int(run[-1])) for run in split_into_runs(mask, stretch) if core[run].any()]


def mask_of(runs: list[tuple[int, int]], count: int) -> np.ndarray:
    mask = np.zeros(count, bool)
    for first, last in runs:
        mask[first : last + 1] = True
    return mask
