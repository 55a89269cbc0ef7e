"""Bending a model into the map: each residue is a rigid body, and springs remember the start's shape."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from cryomend.library.geometry import bond_angles, dihedrals, placed_atoms
from cryomend.maps.density_map import DensityMap
from cryomend.model.model import Model
from cryomend.placement.bodies import Springs, climb_together, each_moved
from cryomend.placement.fit_map import FitMaps
from cryomend.placement.hinges import RISE, SUPPORTED
from cryomend.placement.points import atom_weights
from cryomend.placement.start import Start
from cryomend.progress import Progress

_NETWORK_ATOMS = ("CA", "O", "CB")
_NETWORK_REACH = 7.0
# Stiffnesses in fit per Å², and how far a spring stretches before it lets go. Fitted on comparative models.
_PEPTIDE_STIFFNESS, _LOCAL_STIFFNESS, _CONTACT_STIFFNESS = 3.0, 0.25, 0.07
_GIVE, _UNBREAKABLE = 1.2, 100.0
_LOCAL_SPAN = 4
_TORN = 2.0
_FIRM_AT = 5.0
"""The resolution for which the stiffnesses hold. They grow with it, as the map says less."""
_STEPS = 60
# Deposited models gain less fit than this, or move less, at 3-6 Å.
_LEAST_GAIN, _LEAST_SHIFT = 0.4, 1.0
_ROUGH_CHAIN = 0.15
"""The share of a chain that must gain for all of it to be bent."""
_ADRIFT = 0.35


def morph(start: Start, maps: FitMaps, resolution: float, poses: np.ndarray, progress: Progress) -> np.ndarray:
    """Rejoin the chain where `poses` tear it, and bend the parts that gain by it into the map."""
    free = start.movable & start.protein
    if not free.any():
        return poses
    network, weight, firmness = Network(start, poses), atom_weights(start.model), resolution / _FIRM_AT
    loose = _linkers(start, poses, start.support(start.residue_fit(maps.fine, start.points_at(poses)))) & free
    if loose.any():
        poses = network.relax(maps.coarse, poses, 0 * weight, loose, 0.3, 10 * _STEPS)
    bent = poses
    for density, factor in ((maps.coarse, 4), (maps.coarse, 1), (maps.fine, 1)):
        progress.check()
        bent = network.relax(density, bent, weight, free, factor * firmness, _STEPS)

    # That was a trial. What it did not clearly improve goes back, and what has no density only follows the rest.
    before, after = (start.residue_fit(maps.fine, start.points_at(state)) for state in (poses, bent))
    shift = np.linalg.norm(each_moved(start.centres, bent) - each_moved(start.centres, poses), axis=1)
    adrift = start.smoothed(start.support(after)) < _ADRIFT
    gained = (start.smoothed(after - before) > _LEAST_GAIN) & (start.smoothed(shift) > _LEAST_SHIFT) & ~adrift
    mobile = start.smoothed(1.0 * ((gained & free) | loose)) > 0
    for chain in start.chains:
        mobile[chain] |= (gained[chain].mean() > _ROUGH_CHAIN) | (adrift[chain] & mobile[chain].any())
    if not (mobile := mobile & free).any():
        return poses
    bent = np.where((mobile & (loose | ~adrift))[:, None, None], bent, poses)
    return network.relax(maps.fine, bent, weight * ~adrift[start.model.residue_of_atom], mobile, firmness, _STEPS)


def _linkers(start: Start, poses: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The residues that give way to close each tear: the unsupported ones beside it, and as many more as it takes."""
    centres = each_moved(start.centres, poses)
    tear = np.linalg.norm(each_moved(start.centres, np.roll(poses, -1, 0)) - centres, axis=1)
    loose = np.zeros(len(poses), bool)
    for cut in np.flatnonzero(start.joined & (tear > 0.3)):
        first, last = cut, cut + 1
        while True:
            ends = [
                end for end, more in ((first, first - 1), (last, last)) if start.joined[more] and start.movable[end]
            ]
            closable = np.linalg.norm(centres[first] - centres[last]) < RISE * (last - first - 3)
            weakest = min(ends, key=lambda end: support[end], default=None)
            if weakest is None or (closable and support[weakest] > SUPPORTED):
                break
            first, last = first - (weakest == first), last + (weakest == last)
        loose[first : last + 1] = True
    return loose


class Network:
    """The springs of a model's protein, less those that `poses` have torn."""

    def __init__(self, start: Start, poses: np.ndarray) -> None:
        self.start = start
        model, residue = start.model, start.model.residue_of_atom
        nodes = np.flatnonzero(np.isin(model.atom_name, _NETWORK_ATOMS) & start.protein[residue])
        pairs = nodes[cKDTree(model.xyz[nodes]).query_pairs(_NETWORK_REACH, output_type="ndarray")]
        placed = start.model_at(poses).xyz
        intact = np.abs(_lengths(placed, pairs) - _lengths(model.xyz, pairs)) < _TORN
        self._contacts = pairs[intact & (residue[pairs[:, 0]] != residue[pairs[:, 1]])]
        a, b = residue[self._contacts].T
        local = (b - a <= _LOCAL_SPAN) & (start.stretch[a] == start.stretch[b])
        self._stiffness = np.where(local, _LOCAL_STIFFNESS, _CONTACT_STIFFNESS)
        # These four distances hold a peptide's bond, angles and ω, and leave φ and ψ free.
        before = np.flatnonzero(start.joined)
        ends = [
            np.column_stack([model.atoms_named(here)[before], model.atoms_named(there)[before + 1]])
            for here in ("CA", "C")
            for there in ("N", "CA")
        ]
        self._peptides = np.concatenate([pairs[(pairs >= 0).all(1)] for pairs in ends])

    def relax(
        self,
        density: DensityMap,
        poses: np.ndarray,
        weight: np.ndarray,
        mobile: np.ndarray,
        firmness: float,
        steps: int,
    ) -> np.ndarray:
        """New poses for the `mobile` residues, whose atoms feel the map by `weight`. `firmness` scales the contacts."""
        model = self.start.model
        ends = np.concatenate([self._contacts, self._peptides])
        counts = [len(self._contacts), len(self._peptides)]
        stiffness = np.append(firmness * self._stiffness, np.full(counts[1], _PEPTIDE_STIFFNESS))
        springs = Springs(ends, _lengths(model.xyz, ends), stiffness, np.repeat([_GIVE, _UNBREAKABLE], counts))
        felt = mobile[model.residue_of_atom]
        springs = Springs(*(column[felt[ends].any(1)] for column in springs))
        relaxed, _ = climb_together(
            density, model.xyz, weight * felt, model.residue_start, mobile, springs, poses[None], steps
        )
        return np.where(mobile[:, None, None], relaxed[0], poses)


def with_flat_peptides(start: Start, poses: np.ndarray) -> Model:
    """The model at `poses`, with each carbonyl oxygen turned to follow its peptide and not its residue."""
    model = start.model
    bent = np.flatnonzero(start.joined & start.movable & (poses != np.roll(poses, -1, 0)).any((1, 2)))
    atoms = np.array([model.atoms_named("N")[bent + 1], *(model.atoms_named(name)[bent] for name in ("CA", "C", "O"))])
    atoms = atoms[:, (atoms >= 0).all(0)]
    old, xyz = model.xyz[atoms], each_moved(model.xyz, poses[model.residue_of_atom])
    length = np.linalg.norm(old[3] - old[2], axis=1)
    xyz[atoms[3]] = placed_atoms(
        xyz[atoms[0]], xyz[atoms[1]], xyz[atoms[2]], length, bond_angles(*old[1:]), dihedrals(*old)
    )
    return replace(model, xyz=xyz)


def _lengths(xyz: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)
