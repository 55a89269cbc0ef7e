"""A map filtered so that its mean value at a model's atoms says how well they fit, whatever its scale or sharpening."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.maps.masks import distance_to_atoms
from cryomend.maps.resample import binned

# In Å. Finer detail says more about a start's errors than about its place.
_FINEST = 3.5
_SAMPLES_PER_LIMIT = 2.6
# Along an edge. A larger map is filtered more coarsely, which bounds time and memory.
_MOST_SAMPLES = 360
# In Å: the scale on which contrast is evened out.
_LOCAL_SIGMA = 6.0
_QUIET = 0.25
"""Contrast is evened out only down to this share of its typical variance, so that solvent stays faint."""
# In Å round the atoms already placed.
_TAKEN_RADIUS, _TAKEN_EDGE = 2.0, 1.5
# Standard deviations in Å of the blur that stands for a model's errors, and of the local mean that is taken away.
# Fitted on comparative models at 3.3-6 Å.
_FINE_BAND, _COARSE_BAND = (0.9, 3.0), (1.6, 5.0)


class FitMaps(NamedTuple):
    """Both have a mean of 0 and a variance of about 1 within the particle. A right model's fit is 1 to 1.8."""

    fine: DensityMap
    coarse: DensityMap

    def without(self, taken: np.ndarray) -> FitMaps:
        """With a trough where the atoms `taken` are, so that nothing else is fitted there."""
        free = np.clip((distance_to_atoms(self.fine, taken, _TAKEN_RADIUS + _TAKEN_EDGE) - _TAKEN_RADIUS), 0, None)
        free /= _TAKEN_EDGE
        return FitMaps(*(replace(density, values=free * (density.values + 1) - 1) for density in self))

    def around(self, xyz: np.ndarray, margin: float) -> FitMaps:
        return FitMaps(*(cropped(density, xyz, margin) for density in self))


def fit_maps(density: DensityMap, resolution: float) -> FitMaps:
    """Give every shell the same power, keep a band, and even out the contrast from place to place."""
    edge = np.prod(density.values.shape * density.voxel) ** (1 / 3)
    limit = max(resolution, _FINEST, edge * _SAMPLES_PER_LIMIT / _MOST_SAMPLES)
    density = binned(density, int(limit / _SAMPLES_PER_LIMIT / density.voxel.max()))
    box = FourierBox(density, limit)
    observed = box.transform(density.values / max(float(np.abs(density.values).max()), 1e-30))
    power = box.power(observed)
    observed *= np.exp(-0.5 * box.interpolate(np.log(np.maximum(power, max(1e-8 * power.max(), 1e-30)))))
    return FitMaps(_filtered(box, observed, *_FINE_BAND), _filtered(box, observed, *_COARSE_BAND))


def cropped(density: DensityMap, xyz: np.ndarray, margin: float) -> DensityMap:
    """As `DensityMap.around`, but no larger than the map with a thin border, however far `xyz` strays."""
    low, high = density.origin, density.origin + density.values.shape * density.voxel
    return density.around(np.clip([xyz.min(0) - margin, xyz.max(0) + margin], low, high), 4.0)


def _filtered(box: FourierBox, flat: np.ndarray, blur: float, background: float) -> DensityMap:
    def gaussian(sigma: float) -> np.ndarray:
        return np.exp(np.float32(-2 * (np.pi * sigma) ** 2) * box.s2)

    shape = tuple(fft.next_fast_len(int(n) + 2, real=True) for n in box.cell * _SAMPLES_PER_LIMIT / box.resolution)
    values = box.synthesise(flat * gaussian(blur) * (1 - gaussian(background)), shape)
    values /= max(values.std(), 1e-30)
    variance = 1 + box.synthesise(box.transform(values**2) * gaussian(_LOCAL_SIGMA), shape)
    typical = np.mean(variance**2)
    values *= np.sqrt((1 + _QUIET) / (np.maximum(variance, 0) + _QUIET * typical))
    return DensityMap(values, box.cell / shape, box.grid.origin)
