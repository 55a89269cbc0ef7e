"""Pairs of side-chain atoms that only their names tell apart."""

import numpy as np

from cryomend.model.model import Model

_PAIRS = {
    "ASP": (("OD1", "OD2"),),
    "GLU": (("OE1", "OE2"),),
    "PHE": (("CD1", "CD2"), ("CE1", "CE2")),
    "TYR": (("CD1", "CD2"), ("CE1", "CE2")),
}


def named_as_in(model: Model, start: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The coordinates with each such pair of the residues `free` the way round that is nearer to `start`."""
    xyz = model.xyz.copy()
    for name, pairs in _PAIRS.items():
        atoms = np.array([[model.atoms_named(atom) for atom in pair] for pair in pairs])
        atoms = atoms[..., (model.residue_name == name) & free & (atoms >= 0).all((0, 1))]
        turned = ((xyz[atoms[0, 0]] - xyz[atoms[0, 1]]) * (start[atoms[0, 0]] - start[atoms[0, 1]])).sum(1) < 0
        xyz[atoms[..., turned]] = xyz[atoms[:, ::-1, turned]]
    return xyz
