"""The moves of chain growth: peptides and side chains in the frame of what is already placed."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cryomend.energy.terms.rotamers import CIS_PROLINE_ENERGY
from cryomend.library.amino_acids import GLYCINE, PROLINE
from cryomend.library.fragments import BOND_LENGTHS
from cryomend.library.ramachandran import BEFORE_PROLINE, ramachandran_energy
from cryomend.library.rotamers import backbone_bin, likeliest_chi, rotamers
from cryomend.library.side_chains import build_side_chains, side_chain_geometry
from cryomend.model.geometry import placed_atoms

FORWARD, BACKWARD = range(2)
VARIANTS = 4
"""Sets of steps, each shifted against the last, so that a repeated search does not repeat its rounding."""
# Standard peptide geometry, in Å and radians.
CARBONYL_LENGTH, CARBONYL_ANGLE = 1.231, np.radians(120.5)
_AT_ALPHA, _AT_CARBON, _AT_NITROGEN = np.radians([111.0, 116.6, 121.6])
# A Fibonacci lattice, whose points are about 19° apart in φ and ψ.
_LATTICE, _LATTICE_STRIDE = 377, 233
MOST_STEPS = 2 * _LATTICE
# In kT above the likeliest φ and ψ.
_RAREST_STEP = 6.5
# For each type, and in kT above its likeliest.
_MOST_ROTAMERS, _RAREST_ROTAMER = 12, 3.5
# φ and ψ of a helix, a strand and polyproline.
_TYPICAL_BACKBONES = np.radians([(-63, -42), (-120, 135), (-70, 140)])


class Steps(NamedTuple):
    first: np.ndarray
    """Ramachandran class c has steps first[c] to first[c + 1]."""
    points: np.ndarray
    """(steps, 6, 3): the middle of the C-N bond, the peptide's four new atoms, and Cβ."""
    energy: np.ndarray


class SideChains(NamedTuple):
    """The common rotamers of each type, in the frame of Cα, N and C."""

    first: np.ndarray
    atom_count: np.ndarray
    """Beyond Cβ; -1 for glycine."""
    beta: np.ndarray
    atoms: np.ndarray
    energy: np.ndarray


def _start(length: float, earlier_length: float, angle: float) -> np.ndarray:
    """Three atoms that end at the origin along x, in the xy plane: the frame of `growth`."""
    behind = np.array([-length, 0, 0])
    return np.array([behind + earlier_length * np.array([np.cos(angle), np.sin(angle), 0]), behind, np.zeros(3)])


@cache
def growth_steps(direction: int, variant: int) -> Steps:
    index, shift = np.arange(_LATTICE), (variant % VARIANTS) * np.array([0.027, 0.013])
    torsions = np.column_stack([index, index * _LATTICE_STRIDE]) / _LATTICE
    tables = ramachandran_energy()[: 2 * BEFORE_PROLINE]
    cells = np.rint((torsions + shift) * tables.shape[1]).astype(int) % tables.shape[1]
    phi, psi = np.tile((cells * (2 * np.pi / tables.shape[1]) - np.pi).T, 2)
    omega = np.repeat([np.pi, 0.0], _LATTICE)
    energy = np.tile(tables[:, cells[:, 0], cells[:, 1]] - tables.min((1, 2))[:, None], 2)
    classes = np.arange(len(tables))
    may_be_cis = classes >= BEFORE_PROLINE if direction == FORWARD else classes % BEFORE_PROLINE == PROLINE
    energy[:, _LATTICE:] += np.where(may_be_cis, CIS_PROLINE_ENERGY, np.inf)[:, None]
    n_alpha, alpha_c, c_n = BOND_LENGTHS
    if direction == FORWARD:
        before, n, alpha = _start(n_alpha, c_n, _AT_NITROGEN)
        first = c = placed_atoms(before, n, alpha, alpha_c, _AT_ALPHA, phi)
        second = placed_atoms(n, alpha, c, c_n, _AT_CARBON, psi)
        reached = placed_atoms(alpha, c, second, n_alpha, _AT_NITROGEN, omega)
        oxygen = placed_atoms(n, alpha, c, CARBONYL_LENGTH, CARBONYL_ANGLE, psi + np.pi)
    else:
        after, c, alpha = _start(alpha_c, c_n, _AT_CARBON)
        first = n = placed_atoms(after, c, alpha, n_alpha, _AT_ALPHA, psi)
        second = placed_atoms(c, alpha, n, c_n, _AT_NITROGEN, phi)
        reached = placed_atoms(alpha, n, second, alpha_c, _AT_CARBON, omega)
        oxygen = placed_atoms(n, reached, second, CARBONYL_LENGTH, CARBONYL_ANGLE, np.pi)
    backbone = np.stack(np.broadcast_arrays(n, alpha, c, c), 1)
    beta = build_side_chains(np.zeros(len(phi), int), backbone, np.zeros((len(phi), 4)))[:, 4]
    points = np.stack([(first + second) / 2, first, oxygen, second, reached, beta], 1)
    which, step = np.nonzero(energy < _RAREST_STEP)
    return Steps(np.searchsorted(which, np.arange(len(tables) + 1)), points[step], energy[which, step].astype(float))


@cache
def side_chain_shapes() -> SideChains:
    library, geometry = rotamers(), side_chain_geometry()
    restypes, chis, energies = [], [], []
    for restype in np.flatnonzero(geometry.chi_count):
        bins = (*backbone_bin(_TYPICAL_BACKBONES).T, slice(library.first[restype], library.first[restype + 1]))
        energy = (library.energy[bins] - library.energy[bins][:, :1]).ravel()
        chi, kept = library.chi[bins].reshape(-1, 4), np.zeros((0, 4))
        for row in np.argsort(energy, kind="stable"):
            turns = (kept - chi[row]) / geometry.chi_period[restype]
            apart = np.abs(turns - np.rint(turns)) * geometry.chi_period[restype]
            new = (apart[:, :3].max(1, initial=0) > np.radians(45)).all()
            if new and len(kept) < _MOST_ROTAMERS and energy[row] < _RAREST_ROTAMER:
                kept = np.vstack([kept, chi[row]])
                restypes.append(restype)
                chis.append(chi[row])
                energies.append(energy[row])
    _, n, alpha = _start(BOND_LENGTHS[0], 0, 0)
    c = BOND_LENGTHS[1] * np.array([-np.cos(_AT_ALPHA), np.sin(_AT_ALPHA), 0])
    backbone = np.array([n, alpha, c, c])
    atoms = build_side_chains(np.array(restypes), np.tile(backbone, (len(restypes), 1, 1)), np.array(chis))[:, 5:]
    beta = build_side_chains(np.arange(20), np.tile(backbone, (20, 1, 1)), np.zeros((20, 4)))[:, 4]
    beta[GLYCINE] = 0
    return SideChains(
        np.searchsorted(restypes, np.arange(21)),
        geometry.atom_count.astype(np.int64) - 5,
        beta,
        np.ascontiguousarray(atoms),
        np.array(energies, float),
    )


@cache
def typical_distances() -> np.ndarray:
    """(20, 14, n): squared distances from each atom of a residue in a strand to the atoms round it; NaN for none."""
    chain = list(_start(BOND_LENGTHS[1], BOND_LENGTHS[0], _AT_ALPHA))
    turns = zip(
        np.roll(BOND_LENGTHS, 1), (_AT_CARBON, _AT_NITROGEN, _AT_ALPHA), np.radians([140, 180, -90]), strict=True
    )
    for step in list(turns) * 3:
        chain.append(placed_atoms(chain[-3], chain[-2], chain[-1], *step))
    n, alpha, c = np.reshape(chain, (-1, 3, 3)).transpose(1, 0, 2)
    oxygen = placed_atoms(n[1:], alpha[:-1], c[:-1], CARBONYL_LENGTH, CARBONYL_ANGLE, np.pi)
    backbone, restypes = np.stack([n[:-1], alpha[:-1], c[:-1], oxygen], 1), np.arange(20)
    own = build_side_chains(
        restypes, np.tile(backbone[1], (20, 1, 1)), likeliest_chi(restypes, *_TYPICAL_BACKBONES[[2] * 20].T)
    )
    every = np.concatenate([own, np.tile(backbone[::2].reshape(-1, 3), (20, 1, 1))], 1)
    return ((own[:, :, None] - every[:, None]) ** 2).sum(-1)
