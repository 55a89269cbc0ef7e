"""The all-atom relax: hydrogens come in, and bonds and angles take their true stiffness."""

import numpy as np

from cryomend.refinement import weights
from cryomend.refinement.conformation import Conformation

_RAMP = (0.15, 0.4)
_STEPS = (60, 80, 150)


def relax(c: Conformation, moving: np.ndarray) -> None:
    """Alternate packing and minimisation on the smooth energy."""
    c.minimise(moving, weights.SEARCH, 50)
    c.pack(np.flatnonzero(moving), weights.SEARCH)
    c.minimise(moving, weights.SEARCH, 80)


def polish(c: Conformation, moving: np.ndarray) -> float:
    """Returns the energy."""
    c.place_hydrogens()
    soft, hard = np.array(weights.SEARCH[:-1]), np.array(weights.POLISH[:-1])
    for share, steps in zip((*_RAMP, 1.0), _STEPS, strict=True):
        energy = c.minimise(moving, weights.POLISH._make((*(soft + share * (hard - soft)).tolist(), 1)), steps, 2e-5)
    return energy
