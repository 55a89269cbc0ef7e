"""The atoms that symmetry puts beside a model."""

import numpy as np
import scipy

from cryomend.model.poses import moved


def with_neighbouring_copies(xyz: np.ndarray, operators: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """`xyz` followed by the symmetry copies of atoms that come within `reach` of it, and the source atom of each."""
    positions, sources = [xyz], [np.arange(len(xyz))]
    if len(operators) > 1:
        tree = scipy.spatial.KDTree(xyz)
        low, high = xyz.min(0) - reach, xyz.max(0) + reach
        for operator in operators[1:]:
            copy = moved(xyz, operator)
            near = np.flatnonzero(((copy > low) & (copy < high)).all(1))
            near = near[np.isfinite(tree.query(copy[near], distance_upper_bound=reach)[0])]
            positions.append(copy[near])
            sources.append(near)
    return np.concatenate(positions), np.concatenate(sources)
