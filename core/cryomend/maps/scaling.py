"""A map and a model's structure factors, put on one scale shell by shell inside a mask."""

import numpy as np

from cryomend.maps.fourier import ratio
from cryomend.maps.masks import inside_map, soft_mask
from cryomend.maps.target import Target

# In Å, by judgement. The mask is tighter than the FSC's, to keep unmodelled neighbours out.
_MASK_RADIUS, _MASK_EDGE = 2.5, 2.5
_MARGIN = 6.0  # the mask's reach, and an ångström to spare


class ScaledMap:
    """The map round `xyz` with the same power in every shell, so that neither its scale nor its sharpening matters.

    `compare` fits observed = scale(s) × calculated + noise(s) near the atoms, and ignores what lies further away.
    The box also holds the atoms `with_context`.
    """

    def __init__(self, target: Target, xyz: np.ndarray, with_context: np.ndarray) -> None:
        self.box = box = target.box(np.concatenate([xyz, with_context]), _MARGIN)
        self.mask = soft_mask(box.grid, xyz, _MASK_RADIUS, _MASK_EDGE) * inside_map(box.grid, target.density)
        self.filled = float(np.mean(self.mask**2))
        """The share of the box that the mask takes up."""
        self.observed = box.observed
        for _ in range(2):  # the mask leaks strong shells into weak ones until the spectrum is flat
            self.observed = self.observed / box.amplitude(self.masked(self.observed))
        self._masked_observed = self.masked(self.observed)

    def masked(self, coefficients: np.ndarray) -> np.ndarray:
        values = self.box.synthesise(coefficients)
        values -= np.vdot(values, self.mask) / max(self.mask.sum(), 1)
        return self.box.transform(values * self.mask)

    def compare(self, calculated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scale for each coefficient, and the masked coefficients of what is left unexplained."""
        box = self.box
        normaliser = 1 / box.amplitude(calculated)
        observed, model = self._masked_observed, self.masked(calculated * normaliser)
        agreement = np.maximum(ratio(box.cross_power(observed, model), box.power(model)), 0)
        factor = box.interpolate(agreement)
        return factor * normaliser, observed - factor * model
