"""The covalent geometry of a working model, as arrays for the energy's kernels."""

from typing import NamedTuple

import numpy as np

DONOR, ACCEPTOR, METAL = 1, 2, 4


class Topology(NamedTuple):
    """Atom indices are int32, targets float64 in ångströms and radians, and all arrays C-contiguous.

    φ, ψ, ω and χ of the standard amino acids are not here: they have terms of their own.
    """

    bonds: np.ndarray
    """(n, 2). Covalent and metal bonds; atoms up to three of these apart do not clash."""
    bond_targets: np.ndarray
    """(n, 2): length and σ."""
    distances: np.ndarray
    """(n, 2). Distances that are held without being bonds: base pairs, stacks, shapes with no dictionary."""
    distance_targets: np.ndarray
    angles: np.ndarray
    """(n, 3), with the vertex in the middle."""
    angle_targets: np.ndarray
    """(n, 2): angle and σ."""
    torsions: np.ndarray
    """(n, 4). Dihedrals, with the improper ones that keep planes flat and centres of one hand."""
    torsion_targets: np.ndarray
    """(n, 3): angle, σ, and the number of equal minima in a turn."""
    hydrogens: np.ndarray
    """(n, 3): a riding hydrogen's parent P and two more heavy atoms A and B, in order of P."""
    hydrogen_offsets: np.ndarray
    """(n, 3): the hydrogen lies at P + u (A - P) + v (B - P) + w (A - P) × (B - P)."""
    hydrogen_radius: np.ndarray
    """(n,): MolProbity's radius, for electron-cloud positions."""
    radius: np.ndarray
    """(atoms,): MolProbity's van der Waals radius of the bare heavy atom."""
    polarity: np.ndarray
    """(atoms,) int32: DONOR, ACCEPTOR and METAL flags."""
