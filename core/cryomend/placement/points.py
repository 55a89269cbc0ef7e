"""The atoms by which a model is fitted, and how sure a fit is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cryomend.model.model import Model, ranges
from cryomend.model.names import HYDROGENS, is_water

_CORE_ATOMS = ("N", "CA", "C", "O", "CB")
# A start's side chains are often in the wrong rotamer. Fitted on comparative models.
_SIDE_CHAIN_WEIGHT = 0.2
# An average residue's: five core atoms and three of the side chain.
_WEIGHT_PER_RESIDUE = 5.5
# The standard deviation of the fit of n residues in random poses is about this over √n, at 3-6 Å.
_CHANCE_FIT = 0.55


@dataclass(frozen=True, eq=False)
class Points:
    xyz: np.ndarray
    weight: np.ndarray
    residue: np.ndarray

    @staticmethod
    def of(model: Model) -> Points:
        """The heavy atoms but waters. Residues of low pLDDT count for less."""
        weight = atom_weights(model)
        weight *= np.clip((np.nan_to_num(model.confidence, nan=1) - 0.3) / 0.4, 0.2, 1)[model.residue_of_atom]
        return Points(model.xyz, weight, model.residue_of_atom).keep(weight > 0)

    def keep(self, which: np.ndarray) -> Points:
        return Points(self.xyz[which], self.weight[which], self.residue[which])

    def within(self, residues: np.ndarray) -> Points:
        """The points of the residues with these sorted indices."""
        first, end = np.searchsorted(self.residue, residues), np.searchsorted(self.residue, residues, "right")
        return self.keep(ranges(first, end))

    def at(self, xyz: np.ndarray) -> Points:
        return replace(self, xyz=xyz)

    def thinned(self, count: int) -> Points:
        """At most `count` points of equal weight, spread evenly through the weight of these."""
        if len(self.weight) <= count:
            return self
        total = np.cumsum(self.weight)
        # The golden ratio keeps the stride from locking on to one atom of each residue.
        marks = np.arange(count) + np.arange(count) * 0.618034 % 1
        chosen = np.searchsorted(total, marks * total[-1] / count)
        return Points(self.xyz[chosen], np.full(count, total[-1] / count), self.residue[chosen])

    @cached_property
    def centre(self) -> np.ndarray:
        return np.average(self.xyz, 0, self.weight)

    @cached_property
    def radius(self) -> float:
        """Of gyration."""
        return float(np.sqrt(np.average(((self.xyz - self.centre) ** 2).sum(1), weights=self.weight)))

    @cached_property
    def size(self) -> float:
        """How many residues the points are worth."""
        return float(self.weight.sum() / _WEIGHT_PER_RESIDUE)

    def z_score(self, fit: float) -> float:
        """A fit of these points, in standard deviations of the fit of a random pose."""
        return float(fit * np.sqrt(self.size) / _CHANCE_FIT)


def atom_weights(model: Model) -> np.ndarray:
    residue = model.residue_of_atom
    has_side_chain = model.atoms_named("CB")[residue] >= 0
    weight = np.where(has_side_chain & ~np.isin(model.atom_name, _CORE_ATOMS), _SIDE_CHAIN_WEIGHT, 1.0)
    # A trace's Cα says more than one atom among many, which overlap.
    weight[(np.diff(model.residue_start) == 1)[residue] & (model.atom_name == "CA") & (model.element == "C")] = 2.5
    unused = np.isin(model.element, HYDROGENS) | is_water(model)[residue]
    return np.where(unused, 0, weight / np.where(model.altloc == "", 1, 2))
