"""The twenty standard amino acids. A residue's `restype` is its index in `LETTERS`."""

from collections.abc import Sequence

import numpy as np

LETTERS = "ACDEFGHIKLMNPQRSTVWY"

_SIDE_CHAINS = {
    "ALA": "CB",
    "CYS": "CB SG",
    "ASP": "CB CG OD1 OD2",
    "GLU": "CB CG CD OE1 OE2",
    "PHE": "CB CG CD1 CD2 CE1 CE2 CZ",
    "GLY": "",
    "HIS": "CB CG ND1 CD2 CE1 NE2",
    "ILE": "CB CG1 CG2 CD1",
    "LYS": "CB CG CD CE NZ",
    "LEU": "CB CG CD1 CD2",
    "MET": "CB CG SD CE",
    "ASN": "CB CG OD1 ND2",
    "PRO": "CB CG CD",
    "GLN": "CB CG CD OE1 NE2",
    "ARG": "CB CG CD NE CZ NH1 NH2",
    "SER": "CB OG",
    "THR": "CB OG1 CG2",
    "VAL": "CB CG1 CG2",
    "TRP": "CB CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2",
    "TYR": "CB CG CD1 CD2 CE1 CE2 CZ OH",
}

NAMES = tuple(_SIDE_CHAINS)
ATOM_NAMES = tuple(("N", "CA", "C", "O", *atoms.split()) for atoms in _SIDE_CHAINS.values())
"""Each type's heavy atoms, in the PDB's order. An atom's index here is its slot."""
MAX_ATOMS = 14
SLOT_NAMES = np.array([(*names, *[""] * (MAX_ATOMS - len(names))) for names in ATOM_NAMES])
BACKBONE = ("N", "CA", "C", "O")
N, CA, C, OXYGEN, CB = range(5)
GLYCINE = LETTERS.index("G")
PROLINE = LETTERS.index("P")

# Henikoff and Henikoff 1992, in half bits.
BLOSUM62 = np.fromstring(
    """
     4  0 -2 -1 -2  0 -2 -1 -1 -1 -1 -2 -1 -1 -1  1  0  0 -3 -2
     0  9 -3 -4 -2 -3 -3 -1 -3 -1 -1 -3 -3 -3 -3 -1 -1 -1 -2 -2
    -2 -3  6  2 -3 -1 -1 -3 -1 -4 -3  1 -1  0 -2  0 -1 -3 -4 -3
    -1 -4  2  5 -3 -2  0 -3  1 -3 -2  0 -1  2  0  0 -1 -2 -3 -2
    -2 -2 -3 -3  6 -3 -1  0 -3  0  0 -3 -4 -3 -3 -2 -2 -1  1  3
     0 -3 -1 -2 -3  6 -2 -4 -2 -4 -3  0 -2 -2 -2  0 -2 -3 -2 -3
    -2 -3 -1  0 -1 -2  8 -3 -1 -3 -2  1 -2  0  0 -1 -2 -3 -2  2
    -1 -1 -3 -3  0 -4 -3  4 -3  2  1 -3 -3 -3 -3 -2 -1  3 -3 -1
    -1 -3 -1  1 -3 -2 -1 -3  5 -2 -1  0 -1  1  2  0 -1 -2 -3 -2
    -1 -1 -4 -3  0 -4 -3  2 -2  4  2 -3 -3 -2 -2 -2 -1  1 -2 -1
    -1 -1 -3 -2  0 -3 -2  1 -1  2  5 -2 -2  0 -1 -1 -1  1 -1 -1
    -2 -3  1  0 -3  0  1 -3  0 -3 -2  6 -2  0  0  1  0 -3 -4 -2
    -1 -3 -1 -1 -4 -2 -2 -3 -1 -3 -2 -2  7 -1 -2 -1 -1 -2 -4 -3
    -1 -3  0  2 -3 -2  0 -3  1 -2  0  0 -1  5  1  0 -1 -2 -2 -1
    -1 -3 -2  0 -3 -2  0 -3  2 -2 -1  0 -2  1  5 -1 -1 -3 -3 -2
     1 -1  0  0 -2  0 -1 -2  0 -2 -1  1 -1  0 -1  4  1 -2 -3 -2
     0 -1 -1 -1 -2 -2 -2 -1 -1 -1 -1  0 -1 -1 -1  1  5  0 -2 -2
     0 -1 -3 -2 -1 -3 -3  3 -2  1  1 -3 -2 -2 -3 -2  0  4 -3 -1
    -3 -2 -4 -3  1 -2 -2 -3 -3 -2 -1 -4 -4 -2 -3 -3 -2 -3 11  2
    -2 -2 -3 -2  3 -3  2 -1 -2 -1 -1 -2 -3 -1 -2 -2 -2 -1  2  7
    """,
    dtype=np.int64,
    sep=" ",
).reshape(20, 20)


def restypes_of(residue_names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Each residue's type, or -1 where it is not a standard amino acid."""
    names, which = np.unique(np.asarray(residue_names, dtype=str), return_inverse=True)
    return np.array([NAMES.index(name) if name in NAMES else -1 for name in names], dtype=np.int64)[which]


def slots_of(restypes: np.ndarray, atom_names: np.ndarray) -> np.ndarray:
    """Each atom's slot in its residue's type, or -1. A type of -1 has only the backbone."""
    names, which = np.unique(atom_names, return_inverse=True)
    matches = (SLOT_NAMES[:, :, None] == names) & (names != "")
    return np.where(matches.any(1), matches.argmax(1), -1)[np.where(restypes < 0, GLYCINE, restypes), which]
