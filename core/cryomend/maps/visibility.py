"""Which residues the map does not show at all, as opposed to showing them badly."""

from dataclasses import replace

import numpy as np

from cryomend.maps.fourier import ratio
from cryomend.maps.model_density import Scatterers
from cryomend.maps.resample import values_at
from cryomend.maps.scaling import ScaledMap
from cryomend.maps.surroundings import with_neighbouring_copies
from cryomend.maps.target import Target
from cryomend.model.along_chain import gaussian_mean, mask_of, runs_with_core, stretches
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model

NO_DENSITY = 0.2
"""A value of `density_level`. Domains in solvent give -0.1 to 0.1, and the weakest modelled helices 0.3."""
_FAINT, _SOME_CORRELATION = 0.3, 0.4
# In Å. A mobile part loses its fine detail long before it vanishes, and the coarsest detail is only an outline.
_FINEST, _COARSEST = 5.0, 30.0
_BLUR, _ANY_B = 1.5, 60.0
_CONTEXT = 8.0
_WINDOW = 2.0
"""In residues: the σ of the mean along the chain."""
_GOOD_QUANTILE = 0.75


def density_level(model: Model, target: Target) -> np.ndarray:
    """The coarse density at each residue and its neighbours in the chain, as a share of that at the better residues.

    Neither the map's scale and sharpening nor the model's B factors matter.
    """
    xyz, source = with_neighbouring_copies(model.xyz, target.operators, _CONTEXT)
    scaled = ScaledMap(replace(target, resolution=max(target.resolution, _FINEST)), model.xyz, xyz)
    box = scaled.box
    calculated = Scatterers(box, model.element[source], np.ones(len(xyz))).structure_factors(
        xyz, np.full(len(xyz), _ANY_B)
    )
    band = np.exp(-_BLUR * box.s2 * box.resolution**2) * -np.expm1(-box.s2 * _COARSEST**2)
    observed, expected = (
        gaussian_mean(model.residue_mean(values_at(box.to_map(band * each), model.xyz)), stretches(model), _WINDOW)
        for each in (scaled.observed, calculated / box.amplitude(calculated))
    )
    level = ratio(observed, np.maximum(expected, 0.5 * np.median(expected)))
    return level / max(np.quantile(level, _GOOD_QUANTILE), 1e-9)


def correlation_along_chain(model: Model, correlation: np.ndarray) -> np.ndarray:
    return gaussian_mean(correlation, stretches(model), _WINDOW)


def unseen_residues(model: Model, level: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """From each residue's `density_level` and correlation. A water or ion is too small for the first."""
    lone = (np.diff(model.residue_start) == 1) & ~is_amino_acid(model)
    local = correlation_along_chain(model, correlation)
    unseen = np.where(lone, local < _SOME_CORRELATION / 2, (level < NO_DENSITY) & (local < _SOME_CORRELATION))
    faint = unseen | (~lone & (level < _FAINT) & (local < _SOME_CORRELATION))  # so that noise leaves no islands
    return mask_of(runs_with_core(faint, unseen, stretches(model)), len(level))
