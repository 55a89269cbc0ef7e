"""What two independent reconstructions say of their own resolution."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox, ratio, resolution_at
from cryomend.maps.masks import SOFT_EDGE, SOFT_RADIUS, apply_mask, soft_mask, taper
from cryomend.maps.resample import on_grid
from cryomend.model.model import Model

THRESHOLD = 0.143  # Rosenthal and Henderson 2003
# RELION starts where the unmasked FSC falls to 0.8. This is about the same shell, and is found in masked maps too.
_RANDOMISE_BELOW = 0.97
# The rest are set by judgement.
_ALL_FROM_THE_MASK = 0.8  # where random phases correlate this well, the correction would only amplify noise
_TIGHT_SHARE = 0.01  # maps that are zero in more of our mask than this were masked tightly
_ENVELOPE_SIGMA, _ENVELOPE_LEVEL = 3.0, 0.25  # the blur in Å, and the share of the peak, that outline the molecule


@dataclass(frozen=True, eq=False)
class HalfMapFsc:
    frequency: np.ndarray
    fsc: np.ndarray
    masked_before: bool = False
    """Whether the maps came with a tight mask, which flatters the curve by more than can be corrected."""

    @property
    def resolution(self) -> float | None:
        """Where the curve falls to 0.143. None if it never does, or if the maps' own mask may have set the place."""
        return None if self.masked_before else resolution_at(self.frequency, self.fsc, THRESHOLD)

    def at(self, frequency: np.ndarray) -> np.ndarray:
        return np.clip(np.interp(frequency, self.frequency, self.fsc), 0, 1)


def half_map_fsc(first: DensityMap, second: DensityMap, model: Model | None = None) -> HalfMapFsc:
    """The FSC in a soft mask round `model` or, without one, round the density that the two maps share."""
    xyz = _envelope(first, second) if model is None else model.xyz
    grid = first.around(xyz, SOFT_RADIUS + SOFT_EDGE)
    return masked_half_map_fsc(grid, on_grid(second, grid), soft_mask(grid, xyz))


def masked_half_map_fsc(first: DensityMap, second: DensityMap, mask: np.ndarray) -> HalfMapFsc:
    """The FSC of two maps on one grid, less what `mask` lends them, found by randomising phases (Chen et al. 2013).

    Where both maps are zero they were masked before, so `mask` is brought down to zero short of that edge.
    """
    box = FourierBox(first, 2 * float(first.voxel.max()))
    support = (first.values != 0) | (second.values != 0) | (mask == 0)
    masked_before = bool(mask[~support].sum() > _TIGHT_SHARE * mask.sum())
    mask = mask * taper(support, first.voxel)
    fsc = box.fsc(*(box.transform(apply_mask(half.values, mask)) for half in (first, second)))
    falling = np.flatnonzero((fsc < _RANDOMISE_BELOW) & (np.maximum.accumulate(fsc) >= _RANDOMISE_BELOW))
    if len(falling):
        random, outer = np.random.default_rng(0), box.shell >= falling[0]
        scrambled = []
        for half in (first, second):
            coefficients = box.transform(half.values)
            coefficients[outer] *= np.exp(2j * np.pi * random.random(outer.sum(), np.float32))
            scrambled.append(box.transform(apply_mask(box.synthesise(coefficients), mask)))
        lent = np.maximum(box.fsc(*scrambled), 0)
        corrected = np.where(lent < _ALL_FROM_THE_MASK, ratio(fsc - lent, 1 - lent), 0)
        # The mask smears the onset of the random phases over two shells.
        fsc[falling[0] + 2 :] = np.maximum(corrected, np.minimum(fsc, 0))[falling[0] + 2 :]
    return HalfMapFsc(box.frequency, fsc, masked_before)


def weighted_full_map(full: DensityMap, half: HalfMapFsc) -> DensityMap:
    """`full` with each shell multiplied by its expected correlation with the truth, √(2F / (1 + F)).

    F is the half-map FSC (Rosenthal and Henderson 2003), taken as zero from where it first reaches zero.
    """
    box = FourierBox(full, 2 * float(full.voxel.max()))
    fsc = half.at(box.frequency)
    fsc[np.logical_or.accumulate((fsc <= 0) & (np.maximum.accumulate(fsc) > THRESHOLD))] = 0
    values = box.synthesise(box.transform(full.values) * box.interpolate(np.sqrt(2 * fsc / (1 + fsc))))
    return replace(full, values=values + np.float32(full.values.mean(dtype=float)))


def _envelope(first: DensityMap, second: DensityMap) -> np.ndarray:
    """Points about 3 Å apart where the two maps vary together."""
    stride = np.maximum(_ENVELOPE_SIGMA / first.voxel, 1).astype(int)
    coarse = replace(first, values=first.values[:: stride[0], :: stride[1], :: stride[2]], voxel=first.voxel * stride)
    same_grid = on_grid(second, first).values[:: stride[0], :: stride[1], :: stride[2]]
    a, b = (values.astype(np.float32) - np.median(values) for values in (coarse.values, same_grid))
    shared = scipy.ndimage.gaussian_filter(a * b, _ENVELOPE_SIGMA / coarse.voxel, mode="constant")
    level = min(_ENVELOPE_LEVEL * np.percentile(shared, 99.9), shared.max())
    return first.origin + np.argwhere(shared >= level) * coarse.voxel
