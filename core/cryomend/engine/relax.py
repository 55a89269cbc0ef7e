"""The all-atom relax: hydrogens come in, bonds and angles stiffen, and φ and ψ are left freer."""

import numpy as np

from cryomend.energy.minimiser.minimise import Weights
from cryomend.engine import weights
from cryomend.engine.conformation import Conformation
from cryomend.library.amino_acids import CA

_RAMP = ((0.15, 10), (0.4, 10), (1.0, 40))
"""How far each stage has gone from the weights of the search to the final ones, and its steps."""
_HOLD = 20.0, 1.0
"""In kT/Å² and Å. The search's weights place Cα best, so it is held while peptides and side chains adjust."""


def relax(c: Conformation, moving: np.ndarray) -> None:
    """Alternate packing and minimisation on the smooth energy."""
    c.minimise(moving, weights.SEARCH, 10)
    c.pack(np.flatnonzero(moving), weights.SEARCH)
    c.minimise(moving, weights.SEARCH, 15)


def polish(c: Conformation, moving: np.ndarray) -> float:
    """Returns the energy."""
    c.place_hydrogens()
    release = c.tether(c.atom(CA, moving & (c.restype >= 0)), *_HOLD)
    for share, steps in _RAMP:
        blend = (soft + share * (hard - soft) for soft, hard in zip(weights.SEARCH[:-1], weights.POLISH, strict=False))
        energy = c.minimise(moving, Weights(*blend)._replace(hydrogens=1), steps, 2e-5)  # type: ignore[arg-type]
    release()
    return energy
