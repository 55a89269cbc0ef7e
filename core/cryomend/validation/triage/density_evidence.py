"""What the map says for and against each residue. None of it depends on the map's scale or the model's B column."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.fft import next_fast_len
from scipy.spatial import KDTree

from cryomend.energy.b_factors import BFit, BLikelihood
from cryomend.maps.correlation import correlation_of, local_moments
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import ratio
from cryomend.maps.masks import burial
from cryomend.maps.model_density import form_factor
from cryomend.maps.target import Target
from cryomend.maps.visibility import density_level
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.progress import Progress

Evidence = dict[str, np.ndarray]
"""Named measures, each with a value for every residue."""

# These and the clips below are set by judgement. The triage was fitted with them, so fit it again after a change.
_SAMPLES_PER_RESOLUTION = 3.5
_MAIN_CHAIN = ("N", "CA", "C", "O", "OXT")
_NEAR, _AROUND = 1.8, 4.0  # Å from the atoms: their own density, and their surroundings too
_CONTACT, _BESIDE = 10.0, 5  # Å, and residues along the chain
_SHARE_OF_FITTED_B = 0.5
_GOOD_QUANTILE = 0.7  # what stands for the model's better residues
_HIGH_PASS = 14.0  # Å: coarser detail is the outline of the molecule, and says nothing of a residue


def density_evidence(model: Model, target: Target, level: np.ndarray | None = None) -> Evidence:
    """For a model without hydrogens. Both maps are weighted shell by shell by their FSC, which brings out side chains.

    Most measures are relative to the model's better residues, so that they mean the same in any map. `level` is its
    `density_level`, for a caller that has it already.
    """
    fit, resolution = BFit(model, target), target.resolution
    b = fit.relative_b(Progress())
    # A misplaced atom gets a high B, which would hide it, so the comparison allows only part of that.
    typical = np.median(b)
    allowed = typical * (b / typical) ** _SHARE_OF_FITTED_B
    comparison = _Comparison(fit, allowed)
    observed, expected = comparison.weighted_maps()
    agreement = np.average(comparison.fsc, weights=comparison.box.counts)

    count, residue = model.residue_count, model.residue_of_atom
    amino = is_amino_acid(model)[residue]
    side = ~np.isin(model.atom_name, _MAIN_CHAIN) | ~amino
    main = ~side | ~amino

    def moments(atoms: np.ndarray, radius: float) -> np.ndarray:
        starts = np.searchsorted(residue[atoms], np.arange(count + 1))
        return local_moments(observed, expected, model.xyz[atoms], starts, radius)

    def mean(values: np.ndarray, atoms: np.ndarray) -> np.ndarray:
        return ratio(np.bincount(residue[atoms], values[atoms], count), np.bincount(residue[atoms], minlength=count))

    main_moments, side_moments, wide = moments(main, _NEAR), moments(side, _NEAR), moments(main | side, _AROUND)
    has_side = side_moments[:, 0] > 0
    fit_z = _fisher_z(main_moments + side_moments)
    noise = max(np.quantile(_misfit(main_moments + side_moments), 1 - _GOOD_QUANTILE), 0.05)

    index = ((model.xyz - observed.origin) / observed.voxel).T
    here, wanted = (ndimage.map_coordinates(values.values, index, order=1) for values in (observed, expected))
    lacking, on_main_chain = (wanted - here) / noise, mean(here, main)
    surplus = ndimage.maximum_filter((observed.values - expected.values) / noise, 2 * np.rint(2 / observed.voxel) + 1)
    surplus = surplus[tuple(np.rint(index).astype(int))]
    shortfall = _shortfall(fit_z)
    contrast = np.log(ratio(wide[:, 3], wide[:, 0]) + 0.05) / 2
    return {
        "fit": fit_z,
        "fit_shortfall": shortfall,
        "shortfall_around": _mean_of_contacts(model, shortfall),
        "contrast_shortfall": _shortfall(contrast),
        "density_level": np.clip(density_level(model, target) if level is None else level, -0.2, 1.5),
        "signal": np.full(count, np.log(np.clip(comparison.signal(float(typical)), 0.05, 5))),
        "wide_fit_shortfall": _shortfall(_fisher_z(wide)),
        "main_chain_misfit": np.log(_misfit(main_moments) / noise + 0.2),
        "side_chain_misfit": np.where(has_side, np.log(_misfit(side_moments) / noise + 0.2), 0),
        "main_chain_lacks_density": np.clip(mean(lacking, main), -4, 4),
        "side_chain_lacks_density": np.clip(mean(lacking, side), -4, 4),
        "unexplained_density": np.log(np.maximum(np.maximum.reduceat(surplus, model.residue_start[:-1]), 0.5)),
        "main_chain_density": np.clip(ratio(on_main_chain, np.quantile(on_main_chain, _GOOD_QUANTILE)), -0.5, 1.5),
        "main_chain_b": np.log(np.maximum(mean(b, main), 1) / typical),
        "burial": model.residue_mean(burial(fit.xyz)[: model.atom_count]),
        "whole_model_fit": np.full(count, agreement),
        "resolution": np.full(count, np.clip(resolution, 3, 6)),
    }


class _Comparison:
    """The map and the model at B factors `b`, on a grid that is fine enough to interpolate linearly."""

    def __init__(self, fit: BFit, b: np.ndarray) -> None:
        self.scaled, self.box = fit.scaled, fit.scaled.box
        self.likelihood = BLikelihood(fit, b)
        self.fsc = np.sqrt(np.clip(1 - self.box.power(self.likelihood.residual), 0, 1))
        self._explained = self.likelihood.scale * self.likelihood.calculated
        samples = self.box.cell * _SAMPLES_PER_RESOLUTION / self.box.resolution
        self._shape = tuple(next_fast_len(int(count) + 1, real=True) for count in samples)

    def weighted_maps(self) -> tuple[DensityMap, DensityMap]:
        """The map and the model scaled to it, in σ of the map near the model."""
        box = self.box
        weight = box.interpolate(self.fsc) * -np.expm1(-box.s2 * _HIGH_PASS**2)
        weight *= box.cell.prod() * np.sqrt(self.scaled.filled / max(box.multiplicity @ weight**2, 1))
        return self._map(weight * self.scaled.observed), self._map(weight * self._explained)

    def signal(self, b: float) -> float:
        """How much a carbon atom of this B adds to the log likelihood."""
        box = self.box
        atom = self.likelihood.scale * form_factor("C", box.s2) * np.exp(-b / 4 * box.s2)
        return float(box.multiplicity @ (self.likelihood.weight * atom**2 * -np.expm1(-box.s2 * _HIGH_PASS**2)))

    def _map(self, coefficients: np.ndarray) -> DensityMap:
        values = self.box.synthesise(coefficients, self._shape)
        return replace(self.box.grid, values=values, voxel=self.box.cell / self._shape)


def _mean_of_contacts(model: Model, values: np.ndarray) -> np.ndarray:
    """Over the residues that lie near each but not beside it in the chain: they share its map and not its mistake."""
    count = model.residue_count
    pairs = KDTree(model.residue_mean(model.xyz)).query_pairs(_CONTACT, output_type="ndarray")
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    weight = np.abs(own - other) > _BESIDE
    return np.bincount(own, weight * values[other], count) / (np.bincount(own, weight, count) + 1)


def _misfit(moments: np.ndarray) -> np.ndarray:
    """The RMS difference between the two maps."""
    count, _, _, aa, bb, ab = moments.T
    return np.sqrt(np.maximum(ratio(aa + bb - 2 * ab, count), 0))


def _fisher_z(moments: np.ndarray) -> np.ndarray:
    """The correlation, stretched so that a step means as much near 1 as near 0."""
    return np.arctanh(0.99 * correlation_of(moments))


def _shortfall(z: np.ndarray) -> np.ndarray:
    return np.quantile(z, _GOOD_QUANTILE) - z
