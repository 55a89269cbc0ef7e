"""Bending a model into the map: each residue is a rigid body, and springs remember the start's shape."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.side_chains import side_chain_geometry
from cryomend.maps.density_map import DensityMap
from cryomend.model.geometry import placed_atoms
from cryomend.model.model import Model
from cryomend.model.poses import each_moved, superposition
from cryomend.placement.bodies import Springs, climb_together
from cryomend.placement.fit_map import FitMaps
from cryomend.placement.hinges import RISE, SUPPORTED
from cryomend.placement.points import atom_weights
from cryomend.placement.start import Start
from cryomend.progress import Progress

_NETWORK_ATOMS = ("CA", "O", "CB")
_PEPTIDE_ATOMS = ("CA", 0), ("C", 0), ("N", 1), ("CA", 1)
# In Å. A model of Cα alone needs longer springs to be rigid.
_NETWORK_REACH, _TRACE_REACH = 7.0, 11.0
# Stiffnesses in fit per Å², and how far a spring stretches before it lets go. Fitted on comparative models.
_PEPTIDE_STIFFNESS, _LOCAL_STIFFNESS, _CONTACT_STIFFNESS = 8.0, 0.25, 0.07
_GIVE, _UNBREAKABLE = 1.2, 100.0
_LOCAL_SPAN = 4
# In Å: a contact that the domains' moves stretched by more is dropped.
_TORN = 2.0
# How near, in Å, residues may come, and how firmly they are then pushed apart.
_CLOSEST, _BUMP_STIFFNESS = 4.5, 1.0
_FIRM_AT = 5.0
"""The resolution for which the stiffnesses hold. They grow with it, as the map says less."""
_SOFTEST = 0.85
"""A fine map has weak parts too, and softer springs let those sink into their neighbours' density."""
_STEPS = 80
# Deposited models gain less fit than this, or move less, at 3-6 Å.
_LEAST_GAIN, _LEAST_SHIFT = 0.4, 1.0
_ROUGH_CHAIN = 0.15
"""The share of a chain that must gain for all of it to be bent."""
# The support under which a residue has no density of its own.
_ADRIFT = 0.35


def morph(start: Start, maps: FitMaps, resolution: float, poses: np.ndarray, progress: Progress) -> np.ndarray:
    """Rejoin the chain where `poses` tear it, and bend the parts that gain by it into the map."""
    free = start.movable & start.protein
    if not free.any():
        return poses
    network = ElasticNetwork(start, poses)
    weight = atom_weights(start.model)
    firmness = max(resolution / _FIRM_AT, _SOFTEST)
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


class ElasticNetwork:
    """The springs of a model's protein, less those that `poses` have torn."""

    def __init__(self, start: Start, poses: np.ndarray) -> None:
        self.start = start
        model, residue = start.model, start.model.residue_of_atom
        nodes = np.flatnonzero(np.isin(model.atom_name, _NETWORK_ATOMS) & start.protein[residue])
        reach = _NETWORK_REACH if len(nodes) > 1.5 * start.protein.sum() else _TRACE_REACH
        pairs = nodes[KDTree(model.xyz[nodes]).query_pairs(reach, output_type="ndarray")]
        placed = start.model_at(poses).xyz
        intact = np.abs(_lengths(placed, pairs) - _lengths(model.xyz, pairs)) < _TORN
        self._contacts = pairs[intact & (residue[pairs[:, 0]] != residue[pairs[:, 1]])]
        a, b = residue[self._contacts].T
        local = (b - a <= _LOCAL_SPAN) & (start.stretch[a] == start.stretch[b])
        self._stiffness = np.where(local, _LOCAL_STIFFNESS, _CONTACT_STIFFNESS)
        before = np.flatnonzero(start.joined)
        atoms = np.column_stack([model.atoms_named(name)[before + step] for name, step in _PEPTIDE_ATOMS])
        self._steps, self._peptides = atoms[:, [0, 3]], atoms[(atoms >= 0).all(1)]

    def relax(
        self,
        density: DensityMap,
        poses: np.ndarray,
        weight: np.ndarray,
        mobile: np.ndarray,
        firmness: float,
        steps: int,
    ) -> np.ndarray:
        """New poses for the `mobile` residues, whose atoms feel the map by `weight`. `firmness` scales the contacts.

        Each peptide is a body too, of copies of its four atoms pinned to the real ones. That holds its bond, angles
        and ω, and leaves φ and ψ free.
        """
        model, residue = self.start.model, self.start.model.residue_of_atom
        felt = mobile[residue]
        peptides = self._peptides[felt[self._peptides].any(1)]
        pins = np.column_stack([peptides.ravel(), model.atom_count + np.arange(peptides.size)])
        used = felt[self._contacts].any(1)
        xyz = np.concatenate([model.xyz, model.xyz[peptides.ravel()]])
        groups = (
            _springs(xyz, self._contacts[used], firmness * self._stiffness[used], _GIVE),
            _springs(xyz, np.concatenate([self._steps, pins]), _PEPTIDE_STIFFNESS, _UNBREAKABLE),
            self._bumpers(poses, mobile),
        )
        springs = Springs(*map(np.concatenate, zip(*groups, strict=True)))
        placed = each_moved(model.xyz[peptides], poses[residue[peptides]])
        relaxed, _ = climb_together(
            density,
            xyz,
            np.append(weight * felt, np.zeros(peptides.size)),
            np.append(model.residue_start, model.atom_count + 4 * np.arange(1, len(peptides) + 1)),
            np.append(mobile, np.ones(len(peptides))),
            springs,
            np.concatenate([poses, superposition(model.xyz[peptides], placed)])[None],
            steps,
        )
        return np.where(mobile[:, None, None], relaxed[0, : len(poses)], poses)

    def _bumpers(self, poses: np.ndarray, mobile: np.ndarray) -> Springs:
        """Springs that keep a stretch from sinking into the density of another."""
        model, residue = self.start.model, self.start.model.residue_of_atom
        nodes = np.flatnonzero(np.isin(model.atom_name, ("CA", "CB")) & self.start.protein[residue])
        placed = each_moved(model.xyz[nodes], poses[residue[nodes]])
        pairs = nodes[KDTree(placed).query_pairs(2 * _CLOSEST, output_type="ndarray")]
        pairs = pairs[(np.diff(residue[pairs])[:, 0] > 2) & mobile[residue[pairs]].any(1)]
        springs = _springs(model.xyz, pairs, _BUMP_STIFFNESS, _GIVE)
        return springs._replace(length=np.minimum(springs.length, _CLOSEST), pushes_only=np.ones(len(pairs), bool))


def _springs(xyz: np.ndarray, ends: np.ndarray, stiffness: np.ndarray | float, give: float) -> Springs:
    """Springs at rest in `xyz`."""
    count = len(ends)
    return Springs(ends, _lengths(xyz, ends), stiffness * np.ones(count), np.full(count, give), np.zeros(count, bool))


def with_flat_peptides(start: Start, poses: np.ndarray) -> Model:
    """The model at `poses`, with each carbonyl oxygen turned to follow its peptide and not its residue."""
    model = start.model
    bent = np.flatnonzero(start.joined & start.movable & (poses != np.roll(poses, -1, 0)).any((1, 2)))
    atoms = np.array([model.atoms_named("N")[bent + 1], *(model.atoms_named(name)[bent] for name in ("CA", "C", "O"))])
    atoms = atoms[:, (atoms >= 0).all(0)]
    xyz = start.model_at(poses).xyz.copy()
    length, angle, _ = side_chain_geometry().internal[0, 3]
    xyz[atoms[3]] = placed_atoms(xyz[atoms[0]], xyz[atoms[1]], xyz[atoms[2]], length, angle, np.pi)
    return replace(model, xyz=xyz)


def _lengths(xyz: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)
