"""How much residues look like the right ones to the residue network.

Least squares rewards any density that atoms can cover. The network has learnt what a backbone, and each side chain on
it, look like. Its cost decides between conformations and has no gradient.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from cryomend.engine import weights
from cryomend.engine.conformation import Conformation
from cryomend.library.residue_network import EXACT, ORIENTED, read_residues, restype_prior

# In kT for each nat. Of six settings in five experimental maps, smaller ones repaired less and larger ones lost detail.
_OF_ORIENTED, _OF_EXACT, _OF_RESTYPE = 4.5, 1.5, 4.0
_WORST_POSE, _WORST_RESTYPE = 3.0, 2.5
"""In nats: the network can be fooled, so no one residue may count for more."""
_UNMOVED = 0.4  # Å


class Appearance(NamedTuple):
    """In kT."""

    pose: np.ndarray
    restypes: np.ndarray
    """(residues, 20): the cost of each type there."""

    @staticmethod
    def of(c: Conformation, xyz: np.ndarray, residues: np.ndarray) -> "Appearance":
        """For the indices `residues` of standard amino acids."""
        reading = read_residues(c.tile.flat, xyz[c.start[residues, None] + np.arange(3)])
        weight = weights.of_appearance(c.tile.resolution)
        doubts = weight * np.minimum(-log_expit(reading.correctness), _WORST_POSE)
        odds = weight * np.logaddexp(reading.restype - restype_prior(), -_WORST_RESTYPE)
        return Appearance(_OF_ORIENTED * doubts[:, ORIENTED] + _OF_EXACT * doubts[:, EXACT], -_OF_RESTYPE * odds)


def costs(c: Conformation, conformations: list[np.ndarray], residues: np.ndarray) -> np.ndarray:
    """For each of `conformations`, over those of the mask `residues` whose backbones differ between them."""
    rows = np.flatnonzero(residues & c.rebuildable)
    backbones = np.array([xyz[c.start[rows, None] + np.arange(3)] for xyz in conformations])
    rows = rows[np.linalg.norm(backbones - backbones[0], axis=-1).max((0, 2), initial=0) > _UNMOVED]
    seen = [Appearance.of(c, xyz, rows) for xyz in conformations]
    return np.array([np.sum(each.pose + each.restypes[np.arange(len(rows)), c.restype[rows]]) for each in seen])
