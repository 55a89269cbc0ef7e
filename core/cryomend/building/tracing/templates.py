"""Bending a model of a chain on to the part of a copy that has been traced."""

import numpy as np
from scipy.spatial.distance import cdist

from cryomend.model.poses import each_moved, poses_about

_FEWEST_AGREEING, _LEAST_SHARE = 12, 0.4
# In Å: the error up to which a residue agrees, and how far the influence of one reaches at each stage.
_AGREES, _REACHES = 2.5, (40.0, 20.0, 12.0, 10.0, 10.0)
_MOST_ANCHORS = 1000


def bent_on_to(centres: np.ndarray, anchors: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """A pose for each of `centres` that takes those at the indices `anchors` to their `targets`, or None if the two
    are not of one fold. Each centre follows the nearest anchors that agree with their own neighbours."""
    if len(anchors) < _FEWEST_AGREEING:
        return None
    stride = 1 + len(anchors) // _MOST_ANCHORS
    anchors, targets = anchors[::stride], targets[::stride]
    sources, trust = centres[anchors], np.ones(len(anchors))
    squared = cdist(centres, sources, "sqeuclidean")
    for reach in _REACHES:
        weights = trust / (1 + squared / reach**2) ** 4
        weights /= weights.sum(1, keepdims=True)
        here, there = weights @ sources, weights @ targets
        products = (weights @ (targets[:, :, None] * sources[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
        u, _, vt = np.linalg.svd(products - there[:, :, None] * here[:, None])
        u[..., 2] *= np.linalg.det(u @ vt)[..., None]
        poses = poses_about(here, u @ vt, there)
        errors = np.linalg.norm(each_moved(sources, poses[anchors]) - targets, axis=1)
        trust = 1 / (1 + (errors / _AGREES) ** 2) ** 2
    agreeing = np.sum(errors < _AGREES)
    return poses if agreeing >= max(_FEWEST_AGREEING, _LEAST_SHARE * len(anchors)) else None
