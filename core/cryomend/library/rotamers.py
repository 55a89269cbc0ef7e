"""The backbone-dependent rotamer library of Shapovalov and Dunbrack (2011)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cryomend.library.tables import BYTE_TORSIONS, read_table

BINS = 36  # the source's, of 10° each
ENERGY_STEP, SIGMA_STEP = 1 / 16, np.radians(0.5)
"""What one unit of a stored byte stands for."""


class Rotamers(NamedTuple):
    """Within each [φ bin, ψ bin], a type's columns are sorted with the likeliest first."""

    first: np.ndarray
    """(21,): type k has columns first[k] to first[k + 1]. Alanine and glycine have none."""
    energy: np.ndarray
    """(36, 36, columns): -ln p."""
    chi: np.ndarray
    """(36, 36, columns, 4); 0 past a type's last χ."""
    sigma: np.ndarray
    """(36, 36, columns, 4): the standard deviation of each χ, never 0."""


@cache
def rotamers() -> Rotamers:
    table = read_table("rotamers")
    return Rotamers(
        table["first"],
        table["energy"] * np.float32(ENERGY_STEP),
        BYTE_TORSIONS.astype(np.float32)[table["chi"]],
        table["sigma"] * np.float32(SIGMA_STEP),
    )


def backbone_bin(torsion: np.ndarray) -> np.ndarray:
    """The bin of a φ or ψ. Bin 0 is centred on -180°."""
    return np.rint((torsion + np.pi) * (BINS / (2 * np.pi))).astype(np.int64) % BINS


def likeliest_chi(restypes: np.ndarray, phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """(residues, 4): the χ of each residue's likeliest rotamer."""
    library = rotamers()
    return library.chi[backbone_bin(phi), backbone_bin(psi), library.first[restypes]].astype(float)
