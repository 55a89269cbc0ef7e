"""What φ and ψ are likely: a smooth energy to minimise, and MolProbity's contours to judge by."""

from functools import cache

import numpy as np

from cryomend.library.amino_acids import GLYCINE, LETTERS, PROLINE
from cryomend.library.tables import read_table

BEFORE_PROLINE = 20
CIS_PROLINE = 40
CONTOUR_NAMES = ("general", "glycine", "cis-proline", "trans-proline", "pre-proline", "isoleucine or valine")
FAVOURED = 0.02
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


def energy_class(kinds: np.ndarray, before_proline: np.ndarray, after_cis_peptide: np.ndarray) -> np.ndarray:
    return np.where((kinds == PROLINE) & after_cis_peptide, CIS_PROLINE, kinds + BEFORE_PROLINE * before_proline)


def contour_class(kinds: np.ndarray, before_proline: np.ndarray, after_cis_peptide: np.ndarray) -> np.ndarray:
    """Each residue's index in `CONTOUR_NAMES`. A kind of -1 is judged like alanine."""
    proline, branched = kinds == PROLINE, np.isin(kinds, [LETTERS.index("I"), LETTERS.index("V")])
    cases = [kinds == GLYCINE, proline & after_cis_peptide, proline, before_proline, branched]
    return np.select(cases, [1, 2, 3, 4, 5], 0)


def contour_score(contour: np.ndarray, phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """MolProbity's score of each residue, to be compared with `FAVOURED` and `ALLOWED[contour]`."""
    table = ramachandran_contours()
    (i, u), (j, v) = (np.divmod((np.degrees(torsion) + 179) / 2, 1) for torsion in (phi, psi))
    i, j = i.astype(int), j.astype(int)
    low, high = (
        (1 - v) * table[contour, row % 180, j % 180] + v * table[contour, row % 180, (j + 1) % 180]
        for row in (i, i + 1)
    )
    return (1 - u) * low + u * high
