"""Maps that help the eye, each on a box round the model: sharpened against it, and the difference from it."""

from dataclasses import replace

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import ratio
from cryomend.maps.model_density import structure_factors
from cryomend.maps.scaling import ScaledMap
from cryomend.maps.target import Target
from cryomend.model.model import Model

# By judgement.
_EXTRA_MARGIN = 6.0  # Å, so that density which the model lacks can be seen
_LOWEST_TENTH_B = 20.0  # Å²


def sharpened_map(model: Model, target: Target) -> DensityMap:
    """The map with each shell scaled to the model's amplitude and weighted by its FSC with the model, in σ.

    The model's B factors are lowered together until a tenth lie under 20 Å². The phases are the map's alone.
    """
    scaled, _, weight = _weighted(model, target)
    return _in_sigmas(scaled, scaled.observed * weight, "sharpened", centred=False)


def difference_map(model: Model, target: Target) -> DensityMap:
    """The sharpened map less the model scaled to it, in σ of that difference near the model."""
    scaled, calculated, weight = _weighted(model, target)
    explained = scaled.compare(calculated)[0] * calculated
    return _in_sigmas(scaled, (scaled.observed - explained) * weight, "difference", centred=True)


def _weighted(model: Model, target: Target) -> tuple[ScaledMap, np.ndarray, np.ndarray]:
    """The map, the sharper model's structure factors, and each coefficient's weight."""
    corners = np.array([model.xyz.min(0) - _EXTRA_MARGIN, model.xyz.max(0) + _EXTRA_MARGIN])
    scaled = ScaledMap(target, model.xyz, corners)
    calculated = structure_factors(replace(model, b=model.b - np.percentile(model.b, 10) + _LOWEST_TENTH_B), scaled.box)
    masked = scaled.masked(calculated)
    fsc = np.maximum(scaled.box.fsc(scaled.masked(scaled.observed), masked), 0)
    return scaled, calculated, scaled.box.interpolate(fsc) * scaled.box.amplitude(masked)


def _in_sigmas(scaled: ScaledMap, coefficients: np.ndarray, name: str, centred: bool) -> DensityMap:
    def mean(values: np.ndarray) -> np.float32:
        return np.float32(ratio(np.vdot(values, scaled.mask), scaled.mask.sum()))

    density = scaled.box.to_map(coefficients, name)
    deviations = density.values - mean(density.values)
    return replace(density, values=(deviations if centred else density.values) / (np.sqrt(mean(deviations**2)) or 1))
