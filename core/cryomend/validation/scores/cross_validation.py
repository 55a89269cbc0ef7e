"""Fourier shell correlations between a model, the map that it was refined against, and one that it never saw."""

from dataclasses import dataclass, replace

import numpy as np

from cryomend.errors import InputError
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import resolution_past_dips
from cryomend.maps.half_maps import HalfMapFsc, masked_half_map_fsc
from cryomend.maps.masks import SOFT_EDGE, SOFT_RADIUS, apply_mask, soft_mask
from cryomend.maps.model_density import Scatterers
from cryomend.maps.resample import on_grid
from cryomend.maps.surroundings import with_neighbouring_copies
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.validation.scores.phase_error import phase_error_by_shell

INTEGRATED_FROM = 10.0
"""The low-resolution end of the integrated FSC, in ångströms."""
_MARGIN = SOFT_RADIUS + SOFT_EDGE + 2.0  # Å: the mask's reach, and a little to spare


@dataclass(frozen=True, eq=False)
class Curves:
    """Values by shell out to the stated resolution. Those that need a second map are None without one."""

    frequency: np.ndarray
    """1/d, in 1/Å."""
    counts: np.ndarray
    """The number of Fourier coefficients."""
    work: np.ndarray
    """FSC between the model and the map that it was refined against."""
    free: np.ndarray | None = None
    """FSC between the model and the test map."""
    phase_error: np.ndarray | None = None
    """Expected phase error, in degrees."""
    half: HalfMapFsc | None = None
    """FSC between the two maps, on shells of its own that reach the Nyquist limit."""

    def average(self, curve: np.ndarray) -> float:
        """The mean over shells, weighted by their number of coefficients (Brown et al. 2015)."""
        return float(np.average(curve, weights=self.counts))

    def integrated(self, curve: np.ndarray) -> float:
        """The plain mean of the shells from 10 Å to the limit (DiMaio et al. 2015), or a coarser map's last one."""
        return float(curve[self.frequency >= min(1 / INTEGRATED_FROM, self.frequency[-1])].mean())

    @property
    def model_resolution(self) -> float | None:
        """Where the FSC with the model falls to 0.5: against the test map if there is one. None if it stays above."""
        return resolution_past_dips(self.frequency, self.work if self.free is None else self.free, 0.5)


class MaskedModel:
    """A model's structure factors in a box round it, and the soft mask in which maps are compared with them."""

    def __init__(self, model: Model, target: Target) -> None:
        xyz, source = with_neighbouring_copies(model.xyz, target.operators, _MARGIN)
        self.box = target.box(model.xyz, _MARGIN)
        if not len(self.box.counts):
            raise InputError(
                f"A resolution of {target.resolution:g} Å is coarser than the model is large. Check the value."
            )
        self.mask = soft_mask(self.box.grid, model.xyz)
        atoms = Scatterers(self.box, model.element[source], model.occupancy[source])
        self.calculated = atoms.structure_factors(xyz, model.b[source])
        values = self.box.synthesise(self.calculated) + atoms.mean_density
        self.model_map = replace(self.box.grid, values=values, name="model")
        if len(xyz) > model.atom_count:
            self.calculated = self.box.transform(apply_mask(values, self.mask))

    def observed(self, density: DensityMap) -> np.ndarray:
        return self.box.transform(apply_mask(on_grid(density, self.box.grid).values, self.mask))

    def curves(self, density: DensityMap, test_map: DensityMap | None = None) -> Curves:
        box, work = self.box, self.observed(density)
        curves = Curves(box.frequency, box.counts, box.fsc(self.calculated, work))
        if test_map is None:
            return curves
        test = self.observed(test_map)
        return replace(
            curves,
            free=box.fsc(self.calculated, test),
            phase_error=phase_error_by_shell(box, self.calculated, work, test),
            half=masked_half_map_fsc(box.grid, on_grid(test_map, box.grid), self.mask),
        )
