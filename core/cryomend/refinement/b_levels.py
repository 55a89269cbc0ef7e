"""The B that each atom has in the density score while the model is still being rebuilt."""

from dataclasses import replace

import numpy as np

from cryomend.energy.likelihood import LEVELS, USUAL_LEVEL, b_per_level
from cryomend.maps.density_map import DensityMap
from cryomend.progress import Progress
from cryomend.refinement.b_factors import BFit
from cryomend.refinement.molecule import Molecule

_SHARE = 1.0


def with_fitted_levels(
    molecule: Molecule, density: DensityMap, resolution: float, operators: np.ndarray, progress: Progress
) -> Molecule:
    b = BFit(molecule.model, density, resolution, operators).relative_b(progress)
    level = USUAL_LEVEL + _SHARE * (b - np.median(b)) / b_per_level(resolution)
    return replace(molecule, level=np.clip(np.rint(level), 0, LEVELS - 1).astype(np.uint8))
