"""Atoms that are not refined, and that move with those they belong to: hydrogens, other conformers and waters."""

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.conformers import sites
from cryomend.model.model import Model
from cryomend.model.names import HYDROGENS

# By judgement: how many near atoms may set a rider's frame, and how many a drifter follows.
_CANDIDATES, _SURROUNDINGS = 8, 16
_LONGEST_BOND, _CLOSEST_CONTACT = 1.7, 2.5  # Å: a little over C-C, and a short hydrogen bond


class Riders:
    """The hydrogens and other conformers of refined residues. Each is fixed in the frame of three refined atoms."""

    def __init__(self, model: Model, refined: np.ndarray, atoms: np.ndarray) -> None:
        self._atoms = atoms
        self._leaders = np.empty((0, 3), int)
        """The atom that each keeps its distance from, and two more that set the direction."""
        if len(atoms):
            self._leaders = _frame_atoms(model, refined, atoms)
        self._start = model.xyz
        offsets = model.xyz[atoms] - model.xyz[self._leaders[:, 0]]
        self._local = np.einsum("fij,fj->fi", _frames(model.xyz[self._leaders]), offsets)

    def follow(self, xyz: np.ndarray) -> None:
        """Set their rows of `xyz` from those of the refined atoms."""
        moved = (xyz[self._leaders] != self._start[self._leaders]).any((1, 2))
        leaders = xyz[self._leaders[moved]]
        xyz[self._atoms[moved]] = leaders[:, 0] + np.einsum("fij,fi->fj", _frames(leaders), self._local[moved])


class Drifters:
    """Whole residues that are not refined, such as waters. Each takes the median shift of the atoms around it.

    A mean, or a rotation, would throw a water across its site whenever one side chain beside it turned.
    """

    def __init__(self, model: Model, refined: np.ndarray, atoms: np.ndarray) -> None:
        self._atoms = atoms
        _, first, self._residue = np.unique(model.residue_of_atom[atoms], return_index=True, return_inverse=True)
        self._start, self._refined, self._first = model.xyz, refined, atoms[first]
        self._around, self._room = np.empty((0, 1), int), np.empty(0)
        if len(atoms):
            lengths, near = _nearest(model.xyz[refined], model.xyz[self._first], _SURROUNDINGS)
            self._around, self._room = refined[near], np.minimum(lengths[:, 0], _CLOSEST_CONTACT)

    def follow(self, xyz: np.ndarray) -> None:
        """Set their rows of `xyz` from those of the refined atoms, out of the way of any that have come too close."""
        if not len(self._atoms):
            return
        places = self._start[self._first] + np.median(xyz[self._around] - self._start[self._around], axis=1)
        tree = KDTree(xyz[self._refined], balanced_tree=False)
        for _ in range(8):
            lengths, nearest = map(np.asarray, tree.query(places))
            close = lengths < self._room - 0.01
            if not close.any():
                break
            stretch = self._room[close] / np.maximum(lengths[close], 0.01) - 1
            places[close] += (places[close] - tree.data[nearest[close]]) * stretch[:, None]
        xyz[self._atoms] = self._start[self._atoms] + (places - self._start[self._first])[self._residue]


def followers_of(model: Model, refined: np.ndarray, fixed: np.ndarray) -> tuple[Riders, Drifters]:
    """All the atoms of `model` but those with the indices `refined`, and those of the mask `fixed`."""
    following = ~fixed
    following[refined] = False
    site = sites(model)[model.residue_of_atom]
    attached = np.isin(site, site[refined])
    return (
        Riders(model, refined, np.flatnonzero(following & attached)),
        Drifters(model, refined, np.flatnonzero(following & ~attached)),
    )


def _frame_atoms(model: Model, refined: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """(atoms, 3): each rider's leader and the two refined atoms nearest to that, of its own residue and conformer."""
    first = _leaders(model, refined, atoms)
    near = refined[_nearest(model.xyz[refined], model.xyz[first], _CANDIDATES)[1]]
    distance = np.linalg.norm(model.xyz[near] - model.xyz[first, None], axis=-1)
    residues_apart = np.abs(model.residue_of_atom[near] - model.residue_of_atom[first, None])
    foreign = residues_apart > np.where(distance < _LONGEST_BOND, 1, 0)
    rival = (model.altloc[near] != "") & (model.altloc[near] != model.altloc[atoms, None])
    rival &= ((model.altloc[first] == "") & (model.altloc[atoms] != ""))[:, None]
    # The penalties, in Å, only put such atoms last, for a leader that has no others near it.
    cost = distance + 10 * foreign + 5 * rival + 100 * (near == first[:, None])
    others = np.take_along_axis(near, np.argsort(cost, axis=1), 1)
    return np.column_stack([first, others[:, 0], others[:, 1 % others.shape[1]]])


def _leaders(model: Model, refined: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """A hydrogen follows its parent. A residue's other riders share one leader, so that they keep their shape."""
    leader, site = np.arange(model.atom_count), sites(model)[model.residue_of_atom]
    hydrogen = np.isin(model.element, HYDROGENS)
    heavy, riding, refined_site = atoms[~hydrogen[atoms]], atoms[hydrogen[atoms]], site[refined]
    for group in np.split(heavy, np.flatnonzero(np.diff(site[heavy])) + 1) if len(heavy) else ():
        own = refined[slice(*np.searchsorted(refined_site, site[group[0]] + np.arange(2)))]
        alpha, shared = own[model.atom_name[own] == "CA"], own[model.altloc[own] == ""]
        choice = alpha if len(alpha) and model.altloc[alpha[0]] else shared if len(shared) else own
        leader[group] = choice[_nearest(model.xyz[group], model.xyz[choice], 1)[0].argmin()]
    if len(riding):
        parents = np.concatenate([refined, heavy])
        near = parents[_nearest(model.xyz[parents], model.xyz[riding], 4)[1]]
        fits = model.residue_of_atom[near] == model.residue_of_atom[riding, None]
        fits &= (model.altloc[near] == "") | (model.altloc[near] == model.altloc[riding, None])
        leader[riding] = leader[near[np.arange(len(near)), fits.argmax(1)]]
    return leader[atoms]


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, each (queries, count), or fewer columns if there are fewer points."""
    lengths, indices = KDTree(points).query(queries, list(range(1, min(count, len(points)) + 1)))
    return np.asarray(lengths), np.asarray(indices)


def _frames(points: np.ndarray) -> np.ndarray:
    """Rows of axes. The tiny fixed vectors give a frame even to a lone ion or a straight molecule."""
    x = points[:, 1] - points[:, 0] + [1e-6, 0, 0]
    z = np.cross(x, points[:, 2] - points[:, 0] + [0, 7e-7, 3e-7])
    axes = np.stack([x, np.cross(z, x), z], axis=1)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)
