"""The model as it was given, from which a pose for each residue makes every later state."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import values_at
from cryomend.model.along_chain import stretch_numbers
from cryomend.model.chains import is_amino_acid, is_polymer, joined_to_next
from cryomend.model.model import Model
from cryomend.model.poses import each_moved
from cryomend.placement.points import Points

# In Å, and in residues to either side: what `Start.smoothed` averages over.
_NEIGHBOURHOOD = 7.0
_WINDOW = 3


@dataclass(frozen=True, eq=False)
class Start:
    """What stays the same while a model's parts are moved."""

    model: Model
    points: Points

    @property
    def movable(self) -> np.ndarray:
        return self.model.movable

    @cached_property
    def protein(self) -> np.ndarray:
        return is_amino_acid(self.model)

    @cached_property
    def polymer(self) -> np.ndarray:
        return is_polymer(self.model)

    @cached_property
    def chains(self) -> list[np.ndarray]:
        """The indices of each chain's polymer residues."""
        return list(self.model.by_chain(self.polymer & (self.residue_weight > 0)).values())

    @cached_property
    def joined(self) -> np.ndarray:
        return joined_to_next(self.model)

    @cached_property
    def stretch(self) -> np.ndarray:
        """The number of each residue's unbroken stretch of chain."""
        return stretch_numbers(self.joined)

    @cached_property
    def centres(self) -> np.ndarray:
        """Each residue's Cα, or the mean of its atoms."""
        alpha = self.model.xyz[self.model.atoms_named("CA")]
        return np.where(self.protein[:, None], alpha, self.model.residue_mean(self.model.xyz))

    @cached_property
    def residue_weight(self) -> np.ndarray:
        return np.bincount(self.points.residue, self.points.weight, self.model.residue_count)

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        count = self.model.residue_count
        pairs = [KDTree(self.centres).query_pairs(_NEIGHBOURHOOD, output_type="ndarray")]
        for step in range(1, _WINDOW + 1):
            first = np.flatnonzero(self.stretch[step:] == self.stretch[:-step])
            pairs.append(np.column_stack([first, first + step]))
        a, b = np.concatenate(pairs).T
        half = sparse.csr_array((np.ones(len(a)), (a, b)), (count, count))
        weights = (half + half.T + 2 * sparse.eye_array(count)) @ sparse.diags_array(self.residue_weight + 1e-9)
        return sparse.diags_array(1 / weights.sum(1)) @ weights

    def smoothed(self, per_residue: np.ndarray) -> np.ndarray:
        """The mean over each residue's neighbours, in space and along the chain."""
        return self._neighbours @ per_residue

    def unmoved(self) -> np.ndarray:
        """(residues, 4, 4) poses."""
        return np.tile(np.eye(4), (self.model.residue_count, 1, 1))

    def points_at(self, poses: np.ndarray, residues: np.ndarray | None = None) -> Points:
        points = self.points if residues is None else self.points.within(residues)
        return points.at(each_moved(points.xyz, poses[points.residue]))

    def model_at(self, poses: np.ndarray) -> Model:
        return replace(self.model, xyz=each_moved(self.model.xyz, poses[self.model.residue_of_atom]))

    def residue_fit(self, density: DensityMap, points: Points) -> np.ndarray:
        """The weighted mean of a filtered map over each residue's points, and 0 for residues with none."""
        total = np.bincount(points.residue, points.weight * values_at(density, points.xyz), len(self.movable))
        return total / (self.residue_weight + 1e-9)

    def support(self, residue_fit: np.ndarray) -> np.ndarray:
        """Each residue's smoothed fit, as a share of `good_fit`."""
        return self.smoothed(residue_fit) / self.good_fit(residue_fit)

    def good_fit(self, residue_fit: np.ndarray) -> float:
        """The fit of the model's better parts."""
        return max(float(np.percentile(self.smoothed(residue_fit)[self.residue_weight > 0], 80)), 0.5)
