"""A map with its sharpening and its scale taken out, as the residue network reads it."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox

# The network was trained with these values: train it again after changing one.
FINEST_RESOLUTION = 2.5  # Å: finer detail is dropped
_SAMPLES_PER_RESOLUTION = 3.5
_FACE_WIDTH = 4.0  # Å
_ROLL_OFF = 0.1  # the share of the frequencies over which the spectrum falls to zero
_MEAN_SIGMA, _SPREAD_SIGMA = 5.0, 7.0  # Å
_LEAST_SPREAD = 0.2  # of the molecule's, so that a masked solvent stays empty
_LEAST_POWER = 1e-10  # of the strongest shell's
_BLOCK = 4  # voxels a side, over which the spread is taken as linear


class FlatMap(NamedTuple):
    density: DensityMap
    resolution: float
    """Of the finest detail that it holds."""


def flattened(density: DensityMap, resolution: float) -> FlatMap:
    """`density` with a flat spectrum out to `resolution`, a local mean of 0 and a local spread of about 1.

    Its grid is fine enough to read trilinearly. All of the box is transformed, so cut a large map down with `around`,
    leaving 12 Å or more to spare.
    """
    box = FourierBox(_faded_at_faces(density), max(resolution, FINEST_RESOLUTION))
    blocks = np.ceil(box.cell * _SAMPLES_PER_RESOLUTION / box.resolution / _BLOCK)
    shape = tuple(_BLOCK * fft.next_fast_len(int(count), real=True) for count in blocks)
    voxel = box.cell / shape
    if box.observed.any():
        values = box.synthesise(box.observed * _flattening_filter(box), shape)
        values *= _inverse_spread(values, voxel)
    else:
        values = np.zeros(shape, np.float32)
    return FlatMap(DensityMap(values, voxel, density.origin, density.name), box.resolution)


def _faded_at_faces(density: DensityMap) -> DensityMap:
    """A face that cuts through density would otherwise pass for fine detail."""
    faded = density.box(np.zeros(3, int), np.array(density.values.shape))
    values = faded.values
    values -= values.mean(dtype=float)
    values /= max(values.max(), -values.min()) or 1
    for axis, size in enumerate(values.shape):
        depth = np.minimum(np.arange(size) + 0.5, np.arange(size, 0, -1) - 0.5) * density.voxel[axis]
        fade = np.sin(np.pi / 2 * np.minimum(depth / _FACE_WIDTH, 1)) ** 2
        values *= fade.astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return faded


def _flattening_filter(box: FourierBox) -> np.ndarray:
    power = box.power(box.observed)
    amplitude = box.interpolate(np.sqrt(np.maximum(power, _LEAST_POWER * power.max())))
    high_pass = 1 - np.exp(-2 * (np.pi * _MEAN_SIGMA) ** 2 * box.s2)
    low_pass = np.sin(np.pi / 2 * np.clip((1 - np.sqrt(box.s2) * float(box.resolution)) / _ROLL_OFF, 0, 1))
    return high_pass * low_pass / amplitude


def _inverse_spread(values: np.ndarray, voxel: np.ndarray) -> np.ndarray:
    variance = values**2
    for axis in range(3):
        variance = sum(variance[(slice(None),) * axis + (slice(first, None, _BLOCK),)] for first in range(_BLOCK))
    variance = ndimage.gaussian_filter(variance / _BLOCK**3, _SPREAD_SIGMA / (_BLOCK * voxel))
    # Weighted by itself, the mean is the molecule's however much solvent the box holds.
    typical = np.average(variance, weights=variance.astype(float) + 1e-300)
    gain = (variance + np.float32(_LEAST_SPREAD**2 * typical + 1e-30)) ** -0.5
    for axis in (2, 1, 0):
        last = gain.shape[axis] - 1
        position = np.clip((np.arange(values.shape[axis]) + 0.5) / _BLOCK - 0.5, 0, last)
        below = position.astype(int)
        share = (position - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        gain = gain.take(below, axis) * (1 - share) + gain.take(np.minimum(below + 1, last), axis) * share
    return gain
