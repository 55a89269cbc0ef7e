"""Backbones of known structures, from which fragments are cut."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, kernel
from cryomend.library.tables import BYTE_TORSIONS, read_table

BOND_LENGTHS = (1.461, 1.525, 1.331)
"""N-CA, CA-C and C-N: the means over the library's source."""
BYTE_ANGLES = np.radians(60 + 0.5 * np.arange(256))
"""The bond angle that each value of a stored byte stands for."""
COIL, HELIX, STRAND = range(3)
RESTYPE_BITS = 5
"""A stored label holds the type in these low bits, and the secondary structure above them."""
_LOADING = threading.Lock()


class FragmentLibrary(NamedTuple):
    """Unbroken stretches of chain, end to end. None holds a Ramachandran outlier, or a cis bond but before proline."""

    restype: np.ndarray
    """(n,) uint8."""
    torsions: np.ndarray
    """(n, 3) float32: φ, ψ and the ω that follows."""
    angles: np.ndarray
    """(n, 3) float32: N-CA-C, CA-C-N+ and C-N+-CA+."""
    ca: np.ndarray
    """(3, n) float32: built from the torsions, angles and `BOND_LENGTHS`, each stretch in a frame of its own."""
    run: np.ndarray
    """(n,) int16: how many residues the stretch holds from this one on, itself included."""
    secondary: np.ndarray
    """(n,) uint8: `COIL`, `HELIX` or `STRAND`, by DSSP."""


def fragment_library(excluded: frozenset[str] = frozenset()) -> FragmentLibrary:
    """The library without the PDB entries whose lower-case ids are in `excluded`. All threads share one copy."""
    with _LOADING:
        return _load(excluded)


@lru_cache(maxsize=1)
def _load(excluded: frozenset[str]) -> FragmentLibrary:
    table = read_table("fragments")
    lengths = table["length"].astype(np.int64)
    kept = ~np.isin(table["entry"], list(excluded))
    starts, lengths = (np.cumsum(lengths) - lengths)[kept], lengths[kept]
    count = lengths.sum()
    library = FragmentLibrary(
        restype=np.empty(count, np.uint8),
        torsions=np.empty((count, 3), np.float32),
        angles=np.empty((count, 3), np.float32),
        ca=np.empty((3, count), np.float32),
        run=np.empty(count, np.int16),
        secondary=np.empty(count, np.uint8),
    )
    torsions, angles = (np.column_stack([x, np.cos(x), np.sin(x)]) for x in (BYTE_TORSIONS, BYTE_ANGLES))
    _unpack(table["label"], table["torsions"], table["angles"], starts, lengths, torsions, angles, library)
    return library


Vector = tuple[float, float, float]


@inline
def _turned(u: Vector, v: Vector, cos: float, sin: float) -> tuple[Vector, Vector]:
    """Two axes of a frame, turned from `u` towards `v`."""
    return (
        (cos * u[0] + sin * v[0], cos * u[1] + sin * v[1], cos * u[2] + sin * v[2]),
        (cos * v[0] - sin * u[0], cos * v[1] - sin * u[1], cos * v[2] - sin * u[2]),
    )


@kernel
def _unpack(
    labels: np.ndarray,
    torsion_bytes: np.ndarray,
    angle_bytes: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    torsions: np.ndarray,
    angles: np.ndarray,
    library: FragmentLibrary,
) -> None:
    """Fill `library`. A frame is carried along the bonds, which needs no square root or sine, unlike `place_atom`."""
    row = 0
    for stretch in range(len(starts)):
        x = y = z = 0.0
        along, inward, normal = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
        for step in range(lengths[stretch]):
            stored = starts[stretch] + step
            library.restype[row] = labels[stored] & ((1 << RESTYPE_BITS) - 1)
            library.secondary[row] = labels[stored] >> RESTYPE_BITS
            library.run[row] = lengths[stretch] - step
            for bond in range(3):
                length = BOND_LENGTHS[bond]
                x, y, z = x + length * along[0], y + length * along[1], z + length * along[2]
                if bond == 0:
                    library.ca[0, row], library.ca[1, row], library.ca[2, row] = x, y, z
                t, a = torsion_bytes[bond, stored], angle_bytes[bond, stored]
                library.torsions[row, bond], library.angles[row, bond] = torsions[t, 0], angles[a, 0]
                inward, normal = _turned(inward, normal, torsions[t, 1], torsions[t, 2])
                along, inward = _turned(along, inward, -angles[a, 1], angles[a, 2])
            row += 1
