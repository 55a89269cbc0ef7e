"""Maps that help the eye, each on a box round the model: sharpened against it, and the difference from it."""

from dataclasses import replace

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import ratio
from cryomend.maps.model_density import structure_factors
from cryomend.maps.scaling import ScaledMap
from cryomend.model.model import Model

_MARGIN = 12.0
_LOWEST_TENTH_B = 20.0


def sharpened_map(model: Model, density: DensityMap, resolution: float) -> DensityMap:
    """The map with each shell scaled to the model's amplitude and weighted by its FSC with the model.

    The model's B factors are lowered together until a tenth lie under 20 Å². The phases are the map's alone.
    """
    scaled, calculated, _ = _compared(model, density, resolution)
    box = scaled.box
    sharpen = np.float32(np.percentile(model.b, 10) - _LOWEST_TENTH_B)
    weight = (
        _weight(scaled, calculated) * box.interpolate(np.sqrt(box.power(calculated))) * np.exp(sharpen / 4 * box.s2)
    )
    return _in_sigmas(scaled, scaled.observed * weight, "sharpened")


def difference_map(model: Model, density: DensityMap, resolution: float) -> DensityMap:
    """The map less the model scaled to it, each shell weighted by its signal, in σ of that difference near the model."""
    scaled, calculated, scale = _compared(model, density, resolution)
    return _in_sigmas(scaled, (scaled.observed - scale * calculated) * _weight(scaled, calculated), "difference")


def _compared(model: Model, density: DensityMap, resolution: float) -> tuple[ScaledMap, np.ndarray, np.ndarray]:
    corners = np.array([model.xyz.min(0) - _MARGIN / 2, model.xyz.max(0) + _MARGIN / 2])
    scaled = ScaledMap(density, resolution, model.xyz, corners)
    calculated = structure_factors(model, scaled.box)
    return scaled, calculated, scaled.compare(calculated)[0]


def _weight(scaled: ScaledMap, calculated: np.ndarray) -> np.ndarray:
    box = scaled.box
    return box.interpolate(np.maximum(box.fsc(scaled.masked(scaled.observed), calculated), 0))


def _in_sigmas(scaled: ScaledMap, coefficients: np.ndarray, name: str) -> DensityMap:
    density = scaled.box.to_map(coefficients, name)
    spread = np.sqrt(ratio(np.vdot(density.values**2, scaled.mask), scaled.mask.sum()))
    return replace(density, values=density.values / np.float32(spread or 1))
