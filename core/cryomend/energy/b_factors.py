"""The exact fit of atomic B factors: a likelihood by shell, the paper's restraint, and Fisher scoring."""

from dataclasses import replace

import numpy as np
import scipy
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from cryomend.energy.terms.b_restraint import BRestraint
from cryomend.maps.correlation import pearson
from cryomend.maps.fourier import ratio
from cryomend.maps.masks import burial, molecular_mask
from cryomend.maps.model_density import Scatterers
from cryomend.maps.scaling import ScaledMap
from cryomend.maps.surroundings import with_neighbouring_copies
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.model.names import HYDROGENS
from cryomend.progress import Progress

# These three gave the best recovery of known B factors from seven simulated maps at 3.3-4.4 Å. The optimum is broad.
_RESTRAINT_WEIGHT = 0.14
_WORKING_MEDIAN = 120.0
_FALL_IN_LOG_B_WITH_BURIAL = 0.5

# In Å².
LOWEST_B, HIGHEST_B = 5.0, 600.0
# In Å: atoms further from the fitted ones hardly add to their density.
_CONTEXT = 8.0
_MOST_CYCLES = 10
_CONVERGED_RMS_STEP = 0.5
# A share of each shell's power. A map without noise still differs from a model by the model's own errors.
_LEAST_NOISE = 0.02


def fit_b_factors(model: Model, target: Target, progress: Progress | None = None) -> Model:
    """The model with the B factors that best explain the map. Frozen residues keep theirs.

    Differences between atoms depend on neither the input's B column nor the map's scale and sharpening. One constant
    is then added, for the best masked correlation with the map as it is. Hydrogens take the B of the nearest atom.
    """
    movable = model.movable[model.residue_of_atom]
    fitted = ~np.isin(model.element, HYDROGENS) & (model.occupancy > 0)
    if not (movable & fitted).any():
        return model
    if not movable.all():
        fitted &= np.isfinite(KDTree(model.xyz[movable]).query(model.xyz, distance_upper_bound=_CONTEXT)[0])
    fit = BFit(model.keep_atoms(fitted), target)
    relative = fit.relative_b(progress or Progress())
    b = model.b.astype(float)
    b[fitted] = np.minimum(relative + fit.best_offset(relative), HIGHEST_B)
    if (following := movable & ~fitted).any():
        b[following] = b[fitted][KDTree(model.xyz[fitted]).query(model.xyz[following])[1]]
    return replace(model, b=np.where(movable, b, model.b))


class BFit:
    """A model with its nearest symmetry copies, which share its B factors, in the part of the map round it."""

    def __init__(self, model: Model, target: Target) -> None:
        self.model = model
        self.xyz, self.source = with_neighbouring_copies(model.xyz, target.operators, _CONTEXT)
        self.scaled = ScaledMap(target, model.xyz, self.xyz)
        self.atoms = Scatterers(self.scaled.box, model.element[self.source], model.occupancy[self.source])

    def structure_factors(self, b: np.ndarray) -> np.ndarray:
        return self.atoms.structure_factors(self.xyz, b[self.source])

    def relative_b(self, progress: Progress, precision: float = _CONVERGED_RMS_STEP) -> np.ndarray:
        """B factors about a fixed median, to an RMS step of `precision` Å².

        The restraint acts on their ratio to what burial alone would predict.
        """
        trend = np.exp(-_FALL_IN_LOG_B_WITH_BURIAL * burial(self.xyz)[: self.model.atom_count])
        trend /= np.median(trend)
        untrend = sparse.diags_array(1 / trend)
        restraint = BRestraint(self.model.xyz, self.model.residue_of_atom)
        b = trend * _WORKING_MEDIAN
        for cycle in range(_MOST_CYCLES):
            progress.report("Fitting B factors", cycle / _MOST_CYCLES)
            likelihood = BLikelihood(self, b)
            gradient = likelihood.gradient() + _RESTRAINT_WEIGHT * restraint.evaluate(b / trend)[1] / trend
            hessian = _RESTRAINT_WEIGHT * (untrend @ restraint.stiffness(b / trend) @ untrend)
            hessian += sparse.diags_array(likelihood.curvature() + 1e-7)
            step = cg(hessian, -gradient, rtol=0.03, maxiter=50, M=sparse.diags_array(1 / hessian.diagonal()))[0]
            moved = b + np.clip(step, -0.5 * b, b)
            moved = np.clip(moved + _WORKING_MEDIAN - np.median(moved), LOWEST_B, HIGHEST_B)
            change, b = np.sqrt(np.mean((moved - b) ** 2)), moved
            if change < precision:
                break
        return b

    def best_offset(self, b: np.ndarray) -> float:
        box = self.scaled.box
        mask = molecular_mask(box.grid, self.model.xyz, self.model.element) & (self.scaled.mask > 0)
        observed, calculated = box.grid.values[mask], self.structure_factors(b)

        def misfit(offset: float) -> float:
            return -pearson(observed, box.synthesise(calculated * np.exp(np.float32(-offset / 4) * box.s2))[mask])

        bounds = (LOWEST_B - b.min(), HIGHEST_B - _WORKING_MEDIAN)
        return float(scipy.optimize.minimize_scalar(misfit, bounds=bounds, method="bounded", options={"xatol": 2.0}).x)


class BLikelihood:
    """-ln p(map | B) near `b`: the shells' scales and noise, and what the mask hides, stay as they are there."""

    def __init__(self, fit: BFit, b: np.ndarray) -> None:
        self.fit, self.b, self.box = fit, b, fit.scaled.box
        self.calculated = fit.structure_factors(b)
        self.scale, self.residual = fit.scaled.compare(self.calculated)
        noise = np.maximum(self.box.power(self.residual), _LEAST_NOISE)
        # Masked noise fills only part of the box. Friedel mates are not independent, hence the half.
        self.weight = self.box.interpolate(0.5 * fit.scaled.filled / noise)

    def value(self, b: np.ndarray) -> float:
        residual = self.residual - self.scale * (self.fit.structure_factors(b) - self.calculated)
        return float(np.sum(self.box.multiplicity * self.weight * np.abs(residual) ** 2, dtype=float))

    def gradient(self) -> np.ndarray:
        fit = self.fit
        by_copy = fit.atoms.gradient(fit.xyz, self.b[fit.source], -2 * self.weight * self.scale * self.residual)
        return np.bincount(fit.source, by_copy[:, 3])

    def curvature(self) -> np.ndarray:
        """Each atom's share of the expected second derivative, for a change that its neighbours make too."""
        box = self.box
        slope = np.abs(self.scale * self.calculated) * box.s2 / 4
        information = box.counts * box.shell_mean(2 * self.weight * slope**2)
        power = self.fit.atoms.weight[: len(self.b), None] ** 2 * np.exp(-0.5 * np.outer(self.b, box.frequency**2))
        return power @ ratio(information, power.sum(0))
