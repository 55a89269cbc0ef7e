"""Judging a model that was built from nothing, whose labels need not be the truth's."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation


def right_share(model, truth):
    """Of the true residues, those with a built one of their kind within 2 Å."""
    distance, nearest = KDTree(model.xyz[model.central_atoms]).query(truth.xyz[truth.central_atoms])
    return np.mean((distance < 2) & (model.residue_name[nearest] == truth.residue_name))


def tumbled(model, seed):
    return replace(model, xyz=model.xyz @ Rotation.random(rng=seed).as_matrix() + 90)
