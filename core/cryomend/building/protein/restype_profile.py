"""Which types of side chain the density allows at each residue."""

from functools import cache

import numpy as np

from cryomend.building.protein.growth_steps import SideChains, side_chain_shapes
from cryomend.compiled import kernel
from cryomend.energy.likelihood import LEVELS, USUAL_LEVEL
from cryomend.energy.omit_map import make_omit_map
from cryomend.energy.overlap import PROFILE_BINS
from cryomend.energy.spline import Grid, read_cubic
from cryomend.energy.vectors import at, frame_at, placed, squared_distance
from cryomend.engine.conformation import Conformation
from cryomend.library.amino_acids import CA, CB, C, N

WORST_FIT = 10.0
"""In kT. A rigid rotamer can miss the right density, so no one residue may count for more."""
_LEVEL = USUAL_LEVEL + 1
_SIDE_PRESENCE = 0.8  # the neighbours' side chains may be wrong too


def restype_profile(c: Conformation, amino: np.ndarray) -> np.ndarray:
    """For each of the residues `amino`, the energy of each type's best side chain there, above the best type's."""
    presence = np.where(c.slot > CB, _SIDE_PRESENCE, 1.0)
    own, score = c.xyz[c.atom(CA, amino)], c.fields.score
    omit_map = make_omit_map(c.fields, c.xyz, presence, own.min(0) - 9, own.max(0) + 9, _LEVEL, 1.0, 0.0)
    profile = np.zeros((len(amino), 20))
    overlap = score.profiles[_LEVEL : _LEVEL + LEVELS]
    strength = presence * c.fields.scattering
    _score_restypes(
        omit_map.grid,
        side_chain_shapes(),
        overlap,
        score.reach,
        strength,
        c.fields.level,
        amino,
        c.start,
        c.xyz,
        profile,
    )
    squared, restype = _side_chain_pairs()
    bins = np.minimum((squared * PROFILE_BINS / score.reach**2).astype(int), PROFILE_BINS - 1)
    profile += np.bincount(restype, score.profiles[2 * _LEVEL, bins], 20)
    return np.minimum(profile - profile.min(1, keepdims=True), WORST_FIT)


@cache
def _side_chain_pairs() -> tuple[np.ndarray, np.ndarray]:
    """Squared distances between all the atoms of each type's commonest side chain, and the type of each."""
    shapes, squared, restypes = side_chain_shapes(), [], []
    for restype in np.flatnonzero(shapes.atom_count >= 0):
        atoms = np.vstack([shapes.beta[restype], shapes.atoms[shapes.first[restype], : shapes.atom_count[restype]]])
        squared.append(((atoms[:, None] - atoms) ** 2).sum(-1).ravel())
        restypes.append(np.full(len(atoms) ** 2, restype))
    return np.concatenate(squared), np.concatenate(restypes)


@kernel
def _score_restypes(
    omit_map: Grid,
    shapes: SideChains,
    overlap: np.ndarray,
    reach: float,
    strength: np.ndarray,
    level: np.ndarray,
    residues: np.ndarray,
    start: np.ndarray,
    xyz: np.ndarray,
    profile: np.ndarray,
) -> None:
    """`omit_map` has the whole model in it, so each residue's present side chain is taken out again here."""
    for row, residue in enumerate(residues):
        first = start[residue]
        frame = frame_at(at(xyz, first + CA), at(xyz, first + N), at(xyz, first + C))
        for restype in range(20):
            lowest = np.inf
            for rotamer in range(shapes.first[restype], max(shapes.first[restype + 1], shapes.first[restype] + 1)):
                energy = shapes.energy[rotamer] if shapes.atom_count[restype] > 0 else 0.0
                for atom in range(-1, shapes.atom_count[restype]):
                    point = placed(frame, at(shapes.atoms[rotamer], atom) if atom >= 0 else at(shapes.beta, restype))
                    energy += read_cubic(omit_map, point)[0]
                    for old in range(first + CB, start[residue + 1]):
                        position = min(
                            squared_distance(point, at(xyz, old)) * PROFILE_BINS / reach**2, PROFILE_BINS - 1
                        )
                        energy -= 2 * strength[old] * overlap[level[old], int(position)]
                lowest = min(lowest, energy)
            profile[row, restype] = lowest
