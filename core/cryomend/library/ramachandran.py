"""What φ and ψ are likely: a smooth energy to minimise, and MolProbity's contours to judge by."""

from functools import cache

import numpy as np

from cryomend.library.amino_acids import GLYCINE, LETTERS, PROLINE
from cryomend.library.tables import read_table

BEFORE_PROLINE, CIS_PROLINE = 20, 40
"""The energy has a class for each type, then one for each type before proline, then one for cis-proline."""
CONTOUR_NAMES = ("general", "glycine", "cis-proline", "trans-proline", "pre-proline", "isoleucine or valine")
Z_BINS = 120
FAVOURED = 0.02
"""The score from which MolProbity calls a residue favoured."""
ALLOWED = np.array([0.0005, 0.001, 0.002, 0.001, 0.001, 0.001])
"""For each of `CONTOUR_NAMES`, the score under which MolProbity calls a residue an outlier."""


@cache
def ramachandran_energy() -> np.ndarray:
    """(41, 72, 72) float32: -ln of the density per square radian at [class, φ, ψ], on a 5° grid from -180°."""
    return read_table("ramachandran")["energy"]


@cache
def ramachandran_contours() -> np.ndarray:
    """(6, 180, 180): the Top8000 percentile scores at [contour, φ, ψ], on a 2° grid from -179°."""
    return read_table("ramachandran_contours")["score"]


def energy_class(restypes: np.ndarray, before_proline: np.ndarray, after_cis_peptide: np.ndarray) -> np.ndarray:
    return np.where((restypes == PROLINE) & after_cis_peptide, CIS_PROLINE, restypes + BEFORE_PROLINE * before_proline)


def contour_class(restypes: np.ndarray, before_proline: np.ndarray, after_cis_peptide: np.ndarray) -> np.ndarray:
    """Each residue's index in `CONTOUR_NAMES`. A type of -1 is judged like alanine."""
    proline, branched = restypes == PROLINE, np.isin(restypes, [LETTERS.index("I"), LETTERS.index("V")])
    cases = [restypes == GLYCINE, proline & after_cis_peptide, proline, before_proline, branched]
    return np.select(cases, list(range(1, len(CONTOUR_NAMES))), 0)


def contour_score(contour: np.ndarray, phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """MolProbity's score, from 0 to 1: the share of Top8000 residues that lie where the plot is emptier than here."""
    table = ramachandran_contours()
    (i, u), (j, v) = (np.divmod((np.degrees(torsion) + 179) / 2, 1) for torsion in (phi, psi))
    i, j = i.astype(int), j.astype(int)
    low, high = (
        (1 - v) * table[contour, row % 180, j % 180] + v * table[contour, row % 180, (j + 1) % 180]
        for row in (i, i + 1)
    )
    return (1 - u) * low + u * high


def z_class(restypes: np.ndarray, before_proline: np.ndarray, after_cis_peptide: np.ndarray) -> np.ndarray:
    """For Rama-Z: one class for each type, then for other types before proline, and for cis-proline."""
    general = before_proline & (restypes != GLYCINE) & (restypes != PROLINE)
    return np.where(
        (restypes == PROLINE) & after_cis_peptide, len(LETTERS) + 1, np.where(general, len(LETTERS), restypes)
    )


def rama_z(secondary: np.ndarray, classes: np.ndarray, phi: np.ndarray, psi: np.ndarray) -> float:
    """How typical φ and ψ are, in standard deviations of well-refined chains (Hooft et al. 1997, Sobolev et al. 2020).

    Each residue is scored by how crowded the plot is there, for its `z_class` in a helix (0), strand (1) or loop (2).
    """
    table = _z_table()
    crowding = table["z"][secondary, classes, z_bin(phi), z_bin(psi)].mean(dtype=float)
    return float((crowding - table["mean"]) / table["sigma"])


@cache
def _z_table() -> dict[str, np.ndarray]:
    return read_table("rama_z")


def z_bin(torsion: np.ndarray) -> np.ndarray:
    return np.rint((torsion + np.pi) * (Z_BINS / (2 * np.pi))).astype(int) % Z_BINS
