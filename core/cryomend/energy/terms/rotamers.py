"""Rotamer restraints on the χ of side chains, and cis or trans on ω. Each is held to the nearest minimum."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.terms.ramachandran import padded
from cryomend.energy.vectors import torsion_angle
from cryomend.library.amino_acids import LETTERS
from cryomend.library.ramachandran import ramachandran_energy
from cryomend.library.rotamers import BINS, rotamers
from cryomend.library.side_chains import side_chain_geometry

TORSIONS_OF_A_RESIDUE = 5
"""Rows of the rotamer table for each residue: four χ, then the ω that follows."""
RAREST = 5.0
"""Rotamers this many kT above the likeliest are not used: MolProbity calls most of them outliers."""
# The library's sparse bins have spreads too narrow to be trusted.
_LEAST_SIGMA = math.radians(8)
# The library cuts the last χ of a flat group into narrow bins, which are not minima.
_LEAST_FLAT_SIGMA, _FLAT_ENDED = math.radians(18), "DEFHNQWY"
# The spread of ω in high-resolution structures.
_OMEGA_SIGMA = math.radians(6)
CIS_PROLINE_ENERGY, CIS_ENERGY = 3.0, 8.0
"""-ln of the shares of cis bonds in the PDB: 5% before proline and 0.03% elsewhere."""


class TorsionLibrary(NamedTuple):
    ramachandran: np.ndarray
    first: np.ndarray
    energy: np.ndarray
    chi: np.ndarray
    stiffness: np.ndarray
    """1 / σ² of each χ."""
    chi_count: np.ndarray
    chi_period: np.ndarray


@cache
def torsion_library() -> TorsionLibrary:
    library, geometry = rotamers(), side_chain_geometry()
    least = np.full((len(LETTERS), 4), _LEAST_SIGMA, np.float32)
    flat = [LETTERS.index(letter) for letter in _FLAT_ENDED]
    least[flat, geometry.chi_count[flat] - 1] = _LEAST_FLAT_SIGMA
    stiffness = 1 / np.maximum(library.sigma, np.repeat(least, np.diff(library.first), 0)) ** 2
    return TorsionLibrary(
        padded(ramachandran_energy()),
        library.first,
        library.energy,
        library.chi,
        stiffness,
        geometry.chi_count,
        geometry.chi_period,
    )


@inline
def angle_bin(angle: float) -> int:
    return int(angle * (BINS / (2 * math.pi)) + 4.5 * BINS + 0.5) % BINS


@routine
def backbone_bins(backbone: np.ndarray, residue: int, xyz: np.ndarray) -> tuple[int, int]:
    """The rotamer library's bins. At a chain's end, the missing torsion is taken as extended."""
    before = backbone[residue, 0]
    n = backbone[residue, 1]
    ca = backbone[residue, 2]
    c = backbone[residue, 3]
    after = backbone[residue, 4]
    phi = torsion_angle(xyz, before, n, ca, c) if before >= 0 else -1.5
    psi = torsion_angle(xyz, n, ca, c, after) if after >= 0 else 2.4
    return angle_bin(phi), angle_bin(psi)


@inline
def _restrain(table: np.ndarray, row: int, angle: float, stiffness: float, period: float) -> None:
    table[row, 0], table[row, 1] = math.cos(angle), math.sin(angle)
    table[row, 2], table[row, 3] = stiffness, round(2 * math.pi / period)


@routine
def choose_rotamer(
    library: TorsionLibrary,
    restype: int,
    backbone: np.ndarray,
    residue: int,
    atoms: np.ndarray,
    table: np.ndarray,
    xyz: np.ndarray,
) -> float:
    """Put the residue's χ in the rotamer that explains them best, and return that rotamer's energy."""
    count, row = library.chi_count[restype], TORSIONS_OF_A_RESIDUE * residue
    if count == 0:
        return 0.0
    i, j = backbone_bins(backbone, residue, xyz)
    for k in range(row, row + count):
        table[k, 0] = torsion_angle(xyz, atoms[k, 0], atoms[k, 1], atoms[k, 2], atoms[k, 3])
    first = library.first[restype]
    best, lowest = first, math.inf
    for column in range(first, library.first[restype + 1]):
        energy = np.float64(library.energy[i, j, column])
        if energy > min(lowest, library.energy[i, j, first] + RAREST):
            break
        for k in range(count):
            turns = (table[row + k, 0] - library.chi[i, j, column, k]) / library.chi_period[restype, k]
            away = (turns - math.floor(turns + 0.5)) * library.chi_period[restype, k]
            energy += 0.5 * library.stiffness[i, j, column, k] * away * away
        if energy < lowest:
            best, lowest = column, energy
    for k in range(count):
        _restrain(
            table, row + k, library.chi[i, j, best, k], library.stiffness[i, j, best, k], library.chi_period[restype, k]
        )
    return library.energy[i, j, best] - library.energy[i, j, first]


@routine
def choose_peptide(
    cis_energy: np.ndarray, residue: int, atoms: np.ndarray, table: np.ndarray, xyz: np.ndarray
) -> float:
    """Hold the bond after `residue` cis or trans, and return the choice's energy, which is 0 for trans."""
    row = TORSIONS_OF_A_RESIDUE * residue + 4
    omega = abs(torsion_angle(xyz, atoms[row, 0], atoms[row, 1], atoms[row, 2], atoms[row, 3]))
    cis = omega < math.pi / 2 and cis_energy[residue] < math.inf
    _restrain(table, row, 0.0 if cis else math.pi, _OMEGA_SIGMA**-2, 2 * math.pi)
    return cis_energy[residue] if cis else 0.0
