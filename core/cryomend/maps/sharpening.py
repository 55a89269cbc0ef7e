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
    return _Comparison(model, target).sharpened()


def difference_map(model: Model, target: Target) -> DensityMap:
    """The sharpened map less the model scaled to it, in σ of that difference near the model."""
    return _Comparison(model, target).difference()


class _Comparison:
    def __init__(self, model: Model, target: Target) -> None:
        corners = np.array([model.xyz.min(0) - _EXTRA_MARGIN, model.xyz.max(0) + _EXTRA_MARGIN])
        self.scaled = scaled = ScaledMap(target, model.xyz, corners)
        box = scaled.box
        sharper = replace(model, b=model.b - np.percentile(model.b, 10) + _LOWEST_TENTH_B)
        self.calculated = structure_factors(sharper, box)
        masked = scaled.masked(self.calculated)
        fsc = np.maximum(box.fsc(scaled.masked(scaled.observed), masked), 0)
        self.weight = box.interpolate(fsc) * box.amplitude(masked)

    def sharpened(self) -> DensityMap:
        density = self.scaled.box.to_map(self.scaled.observed * self.weight, "sharpened")
        return self._in_sigmas(density, density.values)

    def difference(self) -> DensityMap:
        explained = self.scaled.compare(self.calculated)[0] * self.calculated
        density = self.scaled.box.to_map((self.scaled.observed - explained) * self.weight, "difference")
        return self._in_sigmas(density, density.values - self._mean(density.values))

    def _mean(self, values: np.ndarray) -> np.float32:
        return np.float32(ratio(np.vdot(values, self.scaled.mask), self.scaled.mask.sum()))

    def _in_sigmas(self, density: DensityMap, values: np.ndarray) -> DensityMap:
        return replace(density, values=values / (np.sqrt(self._mean((values - self._mean(values)) ** 2)) or 1))
