"""The map's likelihood, recast so that moving a few atoms costs a few lookups.

With each Fourier shell weighted by its noise, -ln p(map | atoms) is Σ w |F_map - D F_atoms|². Multiplied out, that is

    -2 Σ z_i M(x_i, B_i)  +  Σ Σ z_i z_j K(|x_i - x_j|, B_i + B_j)  +  a constant.

M is the paper's fast score, an atom's overlap with the filtered map. K is the overlap of two atoms, which keeps them
from crowding into the strongest density. The sum is in kT, like the priors, so the map needs no weight of its own.
"""

from typing import NamedTuple

import numpy as np

from cryomend.energy.overlap import Kernels, add_profiles
from cryomend.energy.spline import SLICES, Grid
from cryomend.maps.fourier import ratio
from cryomend.maps.model_density import Scatterers, form_factor
from cryomend.maps.scaling import ScaledMap
from cryomend.maps.target import Target

LEVELS, USUAL_LEVEL = 16, 4
"""An atom's B is one of these levels. Each step dims it by exp(-LEVEL_STEP) at the resolution limit."""
LEVEL_STEP = 0.25
# The levels at which M is stored. The others are blends of these.
_SLICE_LEVELS = np.array([0, 4, 9, 14])
# K's reach, and a limit in Å. The cost of the energy grows as its cube.
_REACH_IN_RESOLUTIONS, _LONGEST_REACH = 1.45, 7.5
# In Å round the atoms.
_ROOM_TO_MOVE = 7.0
# A share of each shell's power, so that a map without noise does not outweigh all geometry.
_LEAST_NOISE = 0.05
_MOST_OVERWEIGHT = 2.5
# They keep the kernel's spectrum positive at low frequency, and near zero beyond the limit.
_FLOOR, _LOW_CARE = 0.2, 0.7


class DensityScore(NamedTuple):
    grid: Grid
    """M at a few values of B."""
    mixes: np.ndarray
    """(levels, 4 × slices): the blend of slices that gives each level."""
    overlap: np.ndarray
    """K by the sum of two levels, for `read_overlap`."""
    profiles: np.ndarray
    """The same for `add_profiles`."""
    reach: float
    """K is zero from here on."""


def b_per_level(resolution: float) -> float:
    return 4 * LEVEL_STEP * resolution**2


class Likelihood:
    """The map round the atoms `own`, which `score` weighs against a model of them and of their `context`."""

    def __init__(self, target: Target, own: np.ndarray, context: np.ndarray) -> None:
        corners = [own.min(0) - _ROOM_TO_MOVE, own.max(0) + _ROOM_TO_MOVE]
        self.scaled = ScaledMap(target, own, np.concatenate([context, corners]))
        self.box = box = self.scaled.box
        self.resolution = box.resolution
        self.shape = box.fine_shape
        self.reach = float(min(_REACH_IN_RESOLUTIONS * self.resolution, max(_LONGEST_REACH, self.resolution)))
        self._carbon = form_factor("C", box.s2).astype(np.float32)
        self._to_spline = np.prod(
            [3 / (2 + np.cos(2 * np.pi * h / n)) for h, n in zip(box.hkl, self.shape, strict=True)], 0
        )
        s2 = np.linspace(0, 1 / self.resolution, 32)[:, None] ** 2
        mixes = np.linalg.lstsq(self._dimming(_SLICE_LEVELS, s2), self._dimming(np.arange(LEVELS), s2))[0]
        self._mixes = np.ascontiguousarray(np.tile(mixes.T, 4), np.float32)
        self.correlation = 0.0
        """The FSC-average of the model last given to `score`."""

    def score(self, xyz: np.ndarray, scattering: np.ndarray, level: np.ndarray) -> DensityScore:
        """Estimate the shells' scales and noise from this model, and filter the map by them."""
        box = self.box
        b = (level.astype(float) - USUAL_LEVEL) * b_per_level(self.resolution)
        calculated = Scatterers(box, np.full(len(xyz), "C"), scattering).structure_factors(xyz, b)
        scale, residual = self.scaled.compare(calculated)
        # The score spans the whole box, so the scale must be the best there and not only inside the mask.
        agreement = ratio(box.cross_power(self.scaled.observed, scale * calculated), box.power(scale * calculated))
        scale = scale * box.interpolate(np.clip(agreement, 0.5, 2))
        noise = np.maximum(box.power(residual), _LEAST_NOISE)
        self.correlation = float(np.average(np.sqrt(np.maximum(1 - noise, 0)), weights=box.counts))
        weight = box.interpolate(0.5 * self.scaled.filled * box.cell.prod() / noise) * scale * self._carbon
        ideal = box.shell_mean(weight * scale * self._carbon)
        kernels = self._kernels(ideal)
        # The shells take the weights that the short kernel really has, so that the score has no memory of this model.
        achieved = kernels.spectra(box.frequency)[2 * USUAL_LEVEL]
        weight *= box.interpolate(np.clip(ratio(achieved, ideal), 0, _MOST_OVERWEIGHT))
        unexplained = weight * (self.scaled.observed - scale * calculated)
        origin, per_angstrom = tuple(box.grid.origin.tolist()), tuple((self.shape / box.cell).tolist())
        values, profiles = np.empty((*self.shape, SLICES), np.float32), kernels.profiles()
        for index, slice_level in enumerate(_SLICE_LEVELS):
            explained = np.zeros(self.shape, np.float32)
            add_profiles(explained, origin, per_angstrom, xyz, scattering, level, profiles[slice_level:], self.reach)
            # Cut at the resolution: what K has beyond it must not tie the atoms to where they are now.
            coefficients = box.transform(explained) + unexplained * self._dimming(slice_level, box.s2)
            values[..., index] = box.synthesise(coefficients * self._to_spline, self.shape) + explained.mean()
        return DensityScore(Grid(values, origin, per_angstrom), self._mixes, kernels.table(), profiles, self.reach)

    def _dimming(self, level: np.ndarray, s2: np.ndarray) -> np.ndarray:
        return np.exp((USUAL_LEVEL - level) * LEVEL_STEP * self.resolution**2 * s2)

    def _kernels(self, ideal: np.ndarray) -> Kernels:
        """K for each sum of two levels, from the spectrum by shell that it should have at the usual level."""
        s = np.linspace(0, 2 / self.resolution, 101)
        wanted = np.interp(s, [0, *self.box.frequency, 1.05 / self.resolution], [0, *ideal, 0])
        # A misweighted shell costs precision in proportion to its size and to its relative error.
        care = (s + _LOW_CARE / self.resolution) / np.sqrt(wanted + _FLOOR * wanted.max() + 1e-12)
        dimming = self._dimming(np.arange(2 * LEVELS)[:, None] - USUAL_LEVEL, s**2)
        return Kernels.fitted(self.reach, s, wanted * dimming, care)
