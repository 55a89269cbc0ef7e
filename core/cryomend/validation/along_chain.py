"""Averages over neighbours in a chain."""

import numpy as np
import scipy

from cryomend.model.chains import joined_to_next, phosphate_to_next
from cryomend.model.model import Model


def stretches(model: Model) -> np.ndarray:
    """For each residue, the index of the unbroken piece of chain that it is in."""
    return np.append(0, np.cumsum(~(joined_to_next(model) | phosphate_to_next(model))[:-1]))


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
