"""Taking the best of several trajectories, segment by segment."""

from collections.abc import Sequence

import numpy as np

from cryomend.engine import appearance
from cryomend.engine.conformation import Conformation
from cryomend.engine.splice import try_coordinates
from cryomend.library.amino_acids import CA, OXYGEN
from cryomend.model.along_chain import runs_of

# In Å: less than this is one conformation. The oxygen shows a flipped peptide.
_ALPHA_DIFFERS, _OXYGEN_DIFFERS = 0.8, 1.6
# In kT.
_MARGIN = 1.0


def recombine(c: Conformation, trajectories: Sequence[np.ndarray]) -> np.ndarray:
    """Leave `c` at the best trajectory, improved by segments of the others. Returns their order, best first."""
    energies = np.array([c.energy_at(xyz, c.own) for xyz in trajectories])
    order = np.argsort(energies + appearance.costs(c, list(trajectories), c.own), kind="stable")
    c.adopt(trajectories[order[0]])
    amino = np.flatnonzero(c.own & (c.restype >= 0))
    for other in order[1:]:
        apart = np.linalg.norm(trajectories[other] - c.xyz, axis=1)
        differs = np.zeros(len(c.restype), bool)
        differs[amino] = (apart[c.atom(CA, amino)] > _ALPHA_DIFFERS) | (apart[c.atom(OXYGEN, amino)] > _OXYGEN_DIFFERS)
        differs |= (np.roll(differs, 1) & np.roll(c.joined, 1)) | (np.roll(differs, -1) & c.joined)
        for first, last in runs_of(differs & c.own, c.joined):
            trial = try_coordinates(c, first, last, trajectories[other])
            if trial and trial.gain > _MARGIN:
                c.adopt(trial.xyz)
    return order
