"""What it costs a residue to leave its home: the place where the start, once settled, had it.

A search meets millions of conformations, and the best of them beats a right start by a few kT a residue, in noise or
in a neighbour's density. But the start is one conformation that was likely before the map was seen. This cost is that
prior. It decides between conformations and has no gradient, since `tethers` already hold atoms that stay near.
"""

import numpy as np
from scipy import ndimage

from cryomend.energy.likelihood import USUAL_LEVEL, DensityScore
from cryomend.energy.spline import SLICES
from cryomend.engine import weights
from cryomend.engine.molecule import Molecule
from cryomend.maps.density_map import DensityMap
from cryomend.maps.masks import distance_to_atoms
from cryomend.maps.resample import values_at
from cryomend.model.along_chain import distance_to_end, stretch_numbers

# These were set on the gains of 270 right and wrong moves in 16 maps.
_FREE, _SCALE = 1.0, 2.0
"""In Å: the errors of a start beyond the first have a heavy tail of this width."""
_SURPRISE = 0.8
"""In kT, for each unit of ln(1 + (distance / scale)²)."""
# A slip is one mistake however many residues it moves, so sliding along the start's own trace costs only this share.
_LONGEST_SLIP, _OF_A_SLIP = 8, 0.2
# In Å from the trace: where a residue begins to leave its density, and where it has left.
_OFF_TRACE = (1.8, 3.8)
_FOREIGN = (0.1, 0.17, 0.3, 0.8)
"""Values of `foreign_density`. Unexplained density speaks for a move only if little of it can be another's."""
_CAUTION = (0.5, 1.0, 1.0, 1.0)
# The charge for leaving the trace, and the next two, are shares of what a residue gains in full density.
_CHARGE = (0.2, 0.35, 0.55, 0.8)
_FOR_LEAVING_VOID = 0.4
"""Any place beats empty space, noise included, unless part of that relief is taken back."""
_FOR_DISTANCE = 0.1
_FOR_LOOKS = 7.0
"""In kT: what the `appearance` of a weak residue gains in any chain's density."""
_AT_AN_END, _END_LENGTH = (0.0, 0.2, 1.0, 1.5), 2.0
"""The extra share at a chain's end, where its unbuilt rest lures, and over how many residues that fades."""
_OVERLAPS_OF_A_RESIDUE = 12.0
"""A residue in full density gains about this many times an atom's overlap with itself."""
# In Å: the model's own density, the reach of a move, and the σ over which the two are compared.
_OWN, _WITHIN_REACH, _NEIGHBOURHOOD = 3.5, 9.0, 15.0


def foreign_density(score: DensityScore, xyz: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Round each of the backbone atoms `probes`: strong density near the atoms `xyz` but not theirs, over their own.

    It is under 0.1 where a map holds only the model, and about 1 beside neighbours that are not modelled.
    """
    grid = score.grid
    values = grid.values @ score.mixes[USUAL_LEVEL, :SLICES]
    filtered = DensityMap(values, 1 / np.array(grid.per_angstrom), np.array(grid.origin))
    strong = values > np.median(values_at(filtered, probes))
    distance = distance_to_atoms(filtered, xyz, _WITHIN_REACH + 0.1)
    # Every second voxel along each axis is plenty for so wide an average.
    voxel = 2 * filtered.voxel
    own, other = (
        ndimage.gaussian_filter(
            (strong & zone)[::2, ::2, ::2].astype(np.float32), _NEIGHBOURHOOD / voxel, mode="constant"
        )
        for zone in (distance < _OWN, (distance >= _OWN) & (distance < _WITHIN_REACH))
    )
    return values_at(DensityMap(other / np.maximum(own, 1e-6), voxel, filtered.origin), probes)


class Departure:
    def __init__(self, molecule: Molecule, score: DensityScore, resolution: float) -> None:
        home, self._alpha = molecule.home, molecule.model.atoms_named("CA")
        self._held = molecule.movable & (molecule.restype >= 0) & np.isfinite(home.alpha[:, 0])
        stretch, residue = stretch_numbers(molecule.joined), np.arange(len(self._alpha))[:, None]
        along = np.clip(residue + np.arange(-_LONGEST_SLIP, _LONGEST_SLIP + 1), 0, len(stretch) - 1)
        self._trace = home.alpha[np.where((stretch[along] == stretch[residue]) & self._held[along], along, residue)]
        gain = _OVERLAPS_OF_A_RESIDUE * score.profiles[2 * molecule.level[self._alpha], 0]
        self.usual_gain = float(np.median(gain[molecule.movable]))
        """In kT, of a residue in full density."""
        self._charge = self.usual_gain * np.interp(home.foreign, _FOREIGN, _CHARGE)
        self._charge += _FOR_LOOKS * weights.of_appearance(resolution) * np.interp(home.foreign, _FOREIGN, _CAUTION)
        self._charge += _FOR_LEAVING_VOID * gain * np.clip(1 - 2 * home.support, 0, 1)
        self._surprise = _SURPRISE * np.interp(home.foreign, _FOREIGN, _CAUTION)
        at_an_end = np.interp(home.foreign, _FOREIGN, _AT_AN_END)
        self._weight = 1 + at_an_end * np.exp(-distance_to_end(stretch) / _END_LENGTH)

    def cost(self, xyz: np.ndarray, residues: np.ndarray) -> float:
        """In kT, for the mask `residues`."""
        rows = np.flatnonzero(residues & self._held)
        if not len(rows):
            return 0.0
        distances = np.sqrt(((self._trace[rows] - xyz[self._alpha[rows], None]) ** 2).sum(-1))
        from_home, from_trace = distances[:, _LONGEST_SLIP], distances.min(1)
        cost = self._surprise[rows] * (
            _OF_A_SLIP * _tail(from_home, _FREE) + (1 - _OF_A_SLIP) * _tail(from_trace, _FREE)
        )
        cost += self._charge[rows] * np.interp(from_trace, _OFF_TRACE, (0, 1))
        cost += _FOR_DISTANCE * self.usual_gain * _tail(from_trace / 2, _SCALE)
        return float(self._weight[rows] @ cost)


def _tail(distance: np.ndarray, free: float) -> np.ndarray:
    return np.log1p((np.maximum(distance - free, 0) / _SCALE) ** 2)
