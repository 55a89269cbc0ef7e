"""Backbone and side-chain torsions, and how likely they are."""

from dataclasses import dataclass

import numpy as np

from cryomend.library.amino_acids import MAX_ATOMS, PROLINE, restypes_of, slots_of
from cryomend.library.ramachandran import ALLOWED, FAVOURED, contour_class, contour_score
from cryomend.library.rotamers import backbone_bin, rotamers
from cryomend.library.side_chains import side_chain_geometry
from cryomend.model.chains import is_amino_acid, joined_to_next
from cryomend.model.geometry import dihedrals
from cryomend.model.model import Model

_PLANAR = np.radians(30)  # MolProbity's limit for a cis or trans peptide
# Chosen so that outliers agree best with those of cctbx's rotalyze on 37 models, good and bad.
_EXTRA_CHI_SIGMA = np.radians(8.0)
_TYPICAL_BACKBONES = np.radians([[-60, -40], [-120, 130], [-70, 140], [-90, 0], [-150, 160]])
_OUTLIER_ENERGY = np.array([np.inf, 3.8, 5.9, 7.9, 11.0])
"""By the number of χ."""


@dataclass(frozen=True, eq=False)
class Torsions:
    """By residue, in radians, with NaN where atoms are missing. `omega` is that of the peptide before the residue."""

    restype: np.ndarray
    phi: np.ndarray
    psi: np.ndarray
    omega: np.ndarray
    ramachandran_score: np.ndarray
    ramachandran_outlier: np.ndarray
    rotamer_strain: np.ndarray
    """The side chain's -ln likelihood, as a share of that at which it is an outlier."""

    @property
    def favoured(self) -> np.ndarray:
        return self.ramachandran_score >= FAVOURED

    @property
    def rotamer_outlier(self) -> np.ndarray:
        return self.rotamer_strain > 1

    @property
    def cis(self) -> np.ndarray:
        return np.abs(self.omega) <= _PLANAR

    @property
    def twisted(self) -> np.ndarray:
        return (np.abs(self.omega) > _PLANAR) & (np.abs(self.omega) < np.pi - _PLANAR)


def measure_torsions(model: Model) -> Torsions:
    restype, joined = restypes_of(model.residue_name), joined_to_next(model)
    slots = atoms_in_slots(model, restype)
    n, ca, c = slots[:, 0], slots[:, 1], slots[:, 2]
    before_ca, before_c = (np.roll(np.where(joined[:, None], atom, np.nan), 1, 0) for atom in (ca, c))
    phi = dihedrals(before_c, n, ca, c)
    psi = dihedrals(n, ca, c, np.where(joined[:, None], np.roll(n, -1, 0), np.nan))
    omega = dihedrals(before_ca, before_c, n, ca)

    judged = np.isfinite(phi + psi)
    contour = contour_class(restype, np.roll(restype == PROLINE, -1), np.abs(omega) < np.pi / 2)
    score = np.full(model.residue_count, np.nan)
    score[judged] = contour_score(contour[judged], phi[judged], psi[judged])
    return Torsions(restype, phi, psi, omega, score, score < ALLOWED[contour], _rotamer_strain(restype, slots))


def atoms_in_slots(model: Model, restype: np.ndarray) -> np.ndarray:
    """(residues, 14, 3): each amino acid's first conformer in the order of `ATOM_NAMES`, with NaN for what it lacks."""
    residue = model.residue_of_atom
    slot = slots_of(restype[residue], model.atom_name)
    atoms = np.flatnonzero((slot >= 0) & is_amino_acid(model)[residue])
    atoms = atoms[np.unique(residue[atoms] * MAX_ATOMS + slot[atoms], return_index=True)[1]]
    slots = np.full((model.residue_count, MAX_ATOMS, 3), np.nan)
    slots[residue[atoms], slot[atoms]] = model.xyz[atoms]
    return slots


def _rotamer_strain(restype: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """As in MolProbity the backbone is ignored: the library's wells at typical φ and ψ are pooled."""
    geometry, library = side_chain_geometry(), rotamers()
    phi_bins, psi_bins = backbone_bin(_TYPICAL_BACKBONES).T
    strain = np.full(len(restype), np.nan)
    for one in np.intersect1d(np.flatnonzero(geometry.chi_count), restype):
        rows, count = np.flatnonzero(restype == one), 1 if one == PROLINE else geometry.chi_count[one]
        chi = dihedrals(*(slots[rows][:, corner] for corner in geometry.chi_atoms[one, :count].T)).astype(np.float32)
        pooled = phi_bins, psi_bins, slice(library.first[one], library.first[one + 1])
        centre, sigma = (table[pooled][..., :count].reshape(-1, count) for table in (library.chi, library.sigma))
        period = geometry.chi_period[one, :count].astype(np.float32)
        turn = chi[:, None] - centre
        turn -= period * np.rint(turn / period)
        variance = sigma**2 + _EXTRA_CHI_SIGMA**2
        rarity = library.energy[pooled].ravel() + 0.5 * np.log(variance).sum(1)
        density = np.exp(rarity.min() - rarity - 0.5 * (turn**2 / variance).sum(-1)).sum(1)
        strain[rows] = -np.log(density / len(phi_bins) + 1e-30) / _OUTLIER_ENERGY[count]
    return strain
