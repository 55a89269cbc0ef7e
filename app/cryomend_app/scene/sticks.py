"""Atoms as balls and bonds as rods."""

from functools import cache

import gemmi
import numpy as np
from scipy.spatial import ConvexHull, KDTree

from cryomend.model.model import Model
from cryomend_app.scene.mesh import Mesh, tube_cells, unit

BOND_SLACK = 0.45
"""Ångströms past the sum of covalent radii at which a bond is still drawn; the usual allowance of viewers."""


def stick_mesh(model: Model, atoms: np.ndarray, radius: np.ndarray | float) -> Mesh:
    """Sticks for the atoms with these indices. An atom bonded to nothing, such as an ion, is a larger ball."""
    if not len(atoms):
        return Mesh.empty()
    xyz, radii = model.xyz[atoms], np.broadcast_to(radius, len(atoms))
    bonds = drawn_bonds(model, atoms)
    alone = np.bincount(bonds.ravel(), minlength=len(atoms)) == 0
    near, far = np.concatenate([bonds, bonds[:, ::-1]]).T
    crowded = len(atoms) > 3000
    return Mesh.joined(
        [
            balls(xyz, radii * np.where(alone, np.where(model.element[atoms] == "O", 1.8, 3.6), 1), atoms, crowded),
            rods(xyz[near], (xyz[near] + xyz[far]) / 2, np.minimum(radii[near], radii[far]), atoms[near], crowded),
        ]
    )


def drawn_bonds(model: Model, atoms: np.ndarray) -> np.ndarray:
    """Pairs of positions in `atoms` to join. Atoms of a rough model that merely collide are not joined."""
    xyz, name, element = model.xyz[atoms], model.atom_name[atoms], model.element[atoms]
    symbols, which = np.unique(element, return_inverse=True)
    radius = np.array([gemmi.Element(str(symbol)).covalent_r for symbol in symbols])[which]
    pairs = KDTree(xyz).query_pairs(2.6, output_type="ndarray")
    a, b = pairs.T
    close = np.linalg.norm(xyz[a] - xyz[b], axis=1) < radius[a] + radius[b] + BOND_SLACK
    altloc, residue = model.altloc[atoms], model.residue_of_atom[atoms]
    together = (altloc[a] == altloc[b]) | (altloc[a] == "") | (altloc[b] == "")
    backbone = ((name[a] == "C") & (name[b] == "N")) | ((name[a] == "O3'") & (name[b] == "P"))
    hetero = model.hetero[residue]
    plausible = (
        (residue[a] == residue[b])
        | (backbone & (residue[b] == residue[a] + 1))
        | ((element[a] == "S") & (element[b] == "S"))
        | ((hetero[a] | hetero[b]) & ((element[a] != "C") | (element[b] != "C")))
    )
    return pairs[close & together & plausible]


def balls(centres: np.ndarray, radii: np.ndarray, owner: np.ndarray, coarse: bool = False) -> Mesh:
    directions, cells = _sphere(12 if coarse else 36)
    return Mesh.of_copies(centres[:, None] + radii[:, None, None] * directions, directions, cells, owner)


def rods(starts: np.ndarray, ends: np.ndarray, radii: np.ndarray, owner: np.ndarray, coarse: bool = False) -> Mesh:
    sides = 5 if coarse else 10
    along = unit(ends - starts)
    first = unit(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    outward = np.cos(angle) * first[:, None] + np.sin(angle) * np.cross(along, first)[:, None]
    ring = radii[:, None, None] * outward
    points = np.concatenate([starts[:, None] + ring, ends[:, None] + ring], axis=1)
    return Mesh.of_copies(points, np.concatenate([outward, outward], axis=1), tube_cells(2, sides), owner)


@cache
def _sphere(count: int) -> tuple[np.ndarray, np.ndarray]:
    """A Fibonacci lattice on the unit sphere, and its triangles."""
    height, turn = np.linspace(1 - 1 / count, 1 / count - 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    points = np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])
    cells = ConvexHull(points).simplices.astype(int)
    inside_out = np.linalg.det(points[cells]) < 0
    cells[inside_out] = cells[inside_out, ::-1]
    return points, cells
