"""Ideal side chains in internal coordinates."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cryomend.library.amino_acids import MAX_ATOMS
from cryomend.library.tables import read_table
from cryomend.model.geometry import placed_atoms


class SideChainGeometry(NamedTuple):
    """Indexed by type, then by slot in `ATOM_NAMES`. Lengths and angles are the monomer library's."""

    atom_count: np.ndarray
    """(20,), the backbone included."""
    chi_count: np.ndarray
    """(20,). Proline has two."""
    chi_atoms: np.ndarray
    """(20, 4, 4): the slots that define each χ, or -1."""
    parents: np.ndarray
    """(20, 14, 3): the earlier slots a, b, c that `place_atom` builds a slot from; -1 for N, CA and C."""
    internal: np.ndarray
    """(20, 14, 3): length, angle, and the torsion or its offset from the slot's χ. The offset of O is from ψ."""
    chi_of_atom: np.ndarray
    """(20, 14): the χ that is added to a slot's torsion, or -1."""
    chi_period: np.ndarray
    """(20, 4): π where half a turn only swaps equivalent atoms, else 2π."""


@cache
def side_chain_geometry() -> SideChainGeometry:
    return SideChainGeometry(**read_table("side_chains"))


def build_side_chains(restypes: np.ndarray, backbone: np.ndarray, chi: np.ndarray) -> np.ndarray:
    """(residues, 14, 3) positions from N, CA, C, O (residues, 4, 3) and χ (residues, 4). Unused slots hold NaN."""
    geometry = side_chain_geometry()
    xyz = np.full((len(restypes), MAX_ATOMS, 3), np.nan)
    xyz[:, :4] = backbone
    for slot in range(4, MAX_ATOMS):
        rows = np.flatnonzero(geometry.atom_count[restypes] > slot)
        a, b, c = (xyz[rows, parent] for parent in geometry.parents[restypes[rows], slot].T)
        length, angle, torsion = geometry.internal[restypes[rows], slot].T
        which = geometry.chi_of_atom[restypes[rows], slot]
        xyz[rows, slot] = placed_atoms(a, b, c, length, angle, torsion + np.where(which >= 0, chi[rows, which], 0))
    return xyz
