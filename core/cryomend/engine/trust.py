"""How firmly each residue is tethered to the start.

A start that is right knows more than a 4 Å map does, and the map's noise must not be allowed to spoil it. Such a start
shows itself by hardly moving when it is placed and settled.
"""

import numpy as np

from cryomend.engine.molecule import Molecule
from cryomend.model.along_chain import mean_of_three

_LOOSEST, FIRMEST = 2.0, 10.0
"""In kT/Å²."""
# On settling, right starts moved by a median of 0.15-0.35 Å at 3-4 Å and up to 0.7 Å at 6 Å; wrong ones by over 1 Å.
_MOVE_OF_A_RIGHT_START = ((3.5, 6.0), (0.45, 0.72))
# At 6 Å even a slight fit to noise lowers a right model's free FSC, so it is held far more firmly.
_EXTRA_BY_RESOLUTION = ((4.5, 6.0), (0.0, 14.0))
# The least stiffness at a confident pLDDT, and AlphaFold's pLDDT at which that is full and nothing.
_OF_CONFIDENT, _CONFIDENT, _DOUBTFUL = 3.0, 0.9, 0.6
_DOUBT_THAT_FREES = 0.4
# The share of its tether that a doubted residue keeps: most where the density is weak or coarse, and says little.
_KEPT_BY_SUPPORT = ((0.5, 0.9), (0.7, 0.1))
_KEPT_BY_RESOLUTION = ((4.5, 6.0), (0.1, 0.8))


def start_errors(molecule: Molecule) -> np.ndarray:
    """A guess in Å at each residue's error in the start, from the settled `molecule` and its `displacement`."""
    model, displacement = molecule.model, molecule.model.displacement
    shifts = np.linalg.norm(model.xyz - molecule.start, axis=1)
    alpha = model.atoms_named("CA")
    own = np.minimum(np.hypot(np.where(alpha >= 0, shifts[alpha], model.residue_mean(shifts)), displacement), 3.0)
    local = own
    for _ in range(6):
        local = mean_of_three(local, molecule.joined)
    typical = np.zeros(len(own))
    for chain, residues in model.by_chain(molecule.movable).items():
        typical[model.chain == chain] = np.median(own[residues])
    return np.where(np.isfinite(displacement), 0.7 * typical + 0.3 * local, np.inf)


def tethers(
    molecule: Molecule, errors: np.ndarray, doubt: np.ndarray, support: np.ndarray, resolution: float
) -> np.ndarray:
    """Firm where the start has proved right or its predictor was sure, unless the map shows something else there."""
    usual_move = np.interp(resolution, *_MOVE_OF_A_RIGHT_START)
    earned = np.clip(FIRMEST * (usual_move / np.maximum(errors, 1e-3)) ** 3, _LOOSEST, FIRMEST)
    kept = np.maximum(1 - doubt / _DOUBT_THAT_FREES, np.interp(support, *_KEPT_BY_SUPPORT))
    proved = np.clip(2 * earned / FIRMEST - 1, 0, 1)
    earned *= 1 + proved * kept * np.interp(resolution, *_EXTRA_BY_RESOLUTION)
    sureness = np.clip((molecule.model.confidence - _DOUBTFUL) / (_CONFIDENT - _DOUBTFUL), 0, 1)
    firmness = np.where(np.isnan(sureness), earned, sureness * np.maximum(earned, _OF_CONFIDENT))
    return np.isfinite(errors) * firmness * np.maximum(kept, np.interp(resolution, *_KEPT_BY_RESOLUTION))
