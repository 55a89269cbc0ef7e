"""Building the atoms that amino acids lack."""

import math

import numpy as np

from cryomend.library.amino_acids import GLYCINE, LETTERS, MAX_ATOMS, PROLINE
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains, side_chain_geometry
from cryomend.model.along_chain import runs_with_core, stretch_numbers
from cryomend.model.geometry import dihedrals, placed_atoms
from cryomend.topology.backbone import backbone_from_trace

# The slots of the branch point, its stem and its two equivalent atoms.
_BRANCHES = {LETTERS.index("V"): (4, 1, 5, 6), LETTERS.index("L"): (5, 4, 6, 7)}
_USUAL_PHI, _USUAL_PSI = math.radians(-70), math.radians(140)  # for chain ends, where there is none to measure
_CARBONYL_LENGTH, _CARBONYL_ANGLE = 1.23, math.radians(120.6)  # C=O and CA-C=O of a typical peptide


def completed(xyz: np.ndarray, restypes: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Amino acids (residues, 14, 3), by slot with NaN for missing atoms, made whole, L and named by convention.

    Each needs its Cα. Those that are not standard get a backbone only.
    """
    xyz = xyz.copy()
    restypes = np.where(restypes < 0, GLYCINE, restypes)
    # Where the stand-in backbone of a trace disagrees with a side chain, it is the side chain that gives way.
    _complete_backbone(xyz, joined)
    xyz[_volumes(xyz, (1, 0, 2, 4)) < 0, 4:] = np.nan
    for restype, slots in _BRANCHES.items():
        swapped = np.flatnonzero((restypes == restype) & (_volumes(xyz, slots) > 0))
        xyz[swapped[:, None], slots[2:]] = xyz[swapped[:, None], slots[:1:-1]]
    geometry = side_chain_geometry()
    missing = np.isnan(xyz[..., 0]) & (np.arange(MAX_ATOMS) < geometry.atom_count[restypes, None])
    rows = np.flatnonzero(missing.any(1))
    if len(rows):
        nitrogen, alpha, carbon = xyz[rows, 0], xyz[rows, 1], xyz[rows, 2]
        phi = np.where(joined[rows - 1], dihedrals(xyz[rows - 1, 2], nitrogen, alpha, carbon), _USUAL_PHI)
        psi = dihedrals(nitrogen, alpha, carbon, xyz[rows, 3]) + math.pi
        known = dihedrals(*np.moveaxis(xyz[rows[:, None, None], geometry.chi_atoms[restypes[rows]]], 2, 0))
        chi = np.where(np.isnan(known), likeliest_chi(restypes[rows], phi, psi), known)
        ring = restypes[rows] == PROLINE
        chi[ring, 1] = -np.copysign(chi[ring, 1], chi[ring, 0])  # the two alternate in sign round the ring
        built = build_side_chains(restypes[rows], xyz[rows, :4], chi)
        # An atom that turns with a guessed χ cannot stay where it was.
        guessed = np.logical_or.accumulate(np.isnan(known), axis=1)
        which = geometry.chi_of_atom[restypes[rows]]
        loose = missing[rows] | ((which >= 0) & np.take_along_axis(guessed, which, 1))
        each = np.arange(len(rows))
        for slot in range(4, MAX_ATOMS):
            stem = geometry.parents[restypes[rows], slot, 2]
            loose[:, slot] |= (stem >= 0) & loose[each, stem] & guessed.any(1)
            placed = xyz[rows, stem] + built[:, slot] - built[each, stem]
            xyz[rows, slot] = np.where(loose[:, slot, None], placed, xyz[rows, slot])
    return xyz


def _volumes(xyz: np.ndarray, slots: tuple[int, ...]) -> np.ndarray:
    a, b, c = (xyz[:, slot] - xyz[:, slots[0]] for slot in slots[1:])
    return (np.cross(a, b) * c).sum(1)


def _complete_backbone(xyz: np.ndarray, joined: np.ndarray) -> None:
    traced = np.isnan(xyz[:, [0, 2], 0]).any(1)
    for first, last in runs_with_core(np.ones_like(traced), traced, stretch_numbers(joined)):
        backbone = xyz[first : last + 1, :4]
        built = backbone_from_trace(backbone[:, 1])
        built[~np.isnan(backbone[:, 2, 0]), 3] = np.nan
        backbone[:] = np.where(np.isnan(backbone), built, backbone)
    bare = np.flatnonzero(np.isnan(xyz[:, 3, 0]))
    nitrogen, alpha, carbon = xyz[bare, 0], xyz[bare, 1], xyz[bare, 2]
    psi = np.where(joined[bare], dihedrals(nitrogen, alpha, carbon, xyz[(bare + 1) % len(xyz), 0]), _USUAL_PSI)
    xyz[bare, 3] = placed_atoms(nitrogen, alpha, carbon, _CARBONYL_LENGTH, _CARBONYL_ANGLE, psi + math.pi)
