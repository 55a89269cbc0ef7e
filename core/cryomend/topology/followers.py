"""Atoms that are not refined, and that move with those they belong to: hydrogens, other conformers and waters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.model import Model

_CANDIDATES = 8


@dataclass(frozen=True, eq=False)
class Followers:
    atoms: np.ndarray
    leaders: np.ndarray
    """(followers, 3): the atom that each one keeps its distance from, and two more that set the direction."""
    local: np.ndarray
    """Positions in the leaders' frames."""

    @staticmethod
    def of(model: Model, refined: np.ndarray, fixed: np.ndarray) -> Followers:
        """All the atoms of `model` but those with the indices `refined`, and those of the mask `fixed`."""
        following = np.ones(model.atom_count, bool)
        following[refined] = False
        atoms = np.flatnonzero(following & ~fixed)
        if not len(atoms):
            return Followers(atoms, np.empty((0, 3), int), np.empty((0, 3)))
        tree = KDTree(model.xyz[refined])
        leader = np.arange(model.atom_count)
        hydrogen = np.isin(model.element, ("H", "D"))
        heavy = atoms[~hydrogen[atoms]]
        for group in np.split(heavy, np.flatnonzero(np.diff(model.residue_of_atom[heavy])) + 1):
            if len(group):
                leader[group] = _leader_of(model, group, following, refined, tree)
        riding = atoms[hydrogen[atoms]]
        leader[riding] = leader[_parents(model, riding, np.flatnonzero(~hydrogen))]
        first = leader[atoms]
        near = refined[tree.query(model.xyz[first], list(range(1, min(_CANDIDATES, len(refined)) + 1)))[1]]
        lengths = np.linalg.norm(model.xyz[near] - model.xyz[first, None], axis=-1)
        apart = np.abs(model.residue_of_atom[near] - model.residue_of_atom[first, None])
        lengths += 10 * (apart > (lengths < 1.7)) + 100 * (near == first[:, None])
        others = np.take_along_axis(near, np.argsort(lengths, axis=1), 1)
        leaders = np.column_stack([first, others[:, 0], others[:, 1 % others.shape[1]]])
        offsets = model.xyz[atoms] - model.xyz[first]
        return Followers(atoms, leaders, np.einsum("fij,fj->fi", _frames(model.xyz[leaders]), offsets))

    def positions(self, xyz: np.ndarray) -> np.ndarray:
        """Where they lie once the model's other atoms are at `xyz`."""
        return xyz[self.leaders[:, 0]] + np.einsum("fij,fi->fj", _frames(xyz[self.leaders]), self.local)


def _leader_of(model: Model, group: np.ndarray, following: np.ndarray, refined: np.ndarray, tree: KDTree) -> int:
    """One leader for a residue's heavy followers, so that they keep their shape: the atom that they branch from."""
    residue = model.residue_of_atom[group[0]]
    own = np.arange(*model.residue_start[residue : residue + 2])
    own = own[~following[own]]
    alpha = own[model.atom_name[own] == "CA"]
    if len(alpha) and model.altloc[alpha[0]]:
        return int(alpha[0])
    shared = own[model.altloc[own] == ""]
    if len(shared):
        return int(shared[np.argmin(KDTree(model.xyz[group]).query(model.xyz[shared])[0])])
    lengths, nearest = map(np.asarray, tree.query(model.xyz[group]))
    return int(refined[nearest[lengths.argmin()]])


def _parents(model: Model, hydrogens: np.ndarray, heavy: np.ndarray) -> np.ndarray:
    near = heavy[KDTree(model.xyz[heavy]).query(model.xyz[hydrogens], list(range(1, min(4, len(heavy)) + 1)))[1]]
    own = model.residue_of_atom[near] == model.residue_of_atom[hydrogens, None]
    own &= (model.altloc[near] == "") | (model.altloc[near] == model.altloc[hydrogens, None])
    return near[np.arange(len(near)), own.argmax(1)]


def _frames(points: np.ndarray) -> np.ndarray:
    """Rows of axes. The tiny fixed vectors give a frame even to a lone ion or a straight molecule."""
    x = points[:, 1] - points[:, 0] + [1e-6, 0, 0]
    z = np.cross(x, points[:, 2] - points[:, 0] + [0, 7e-7, 3e-7])
    axes = np.stack([x, np.cross(z, x), z], axis=1)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)
