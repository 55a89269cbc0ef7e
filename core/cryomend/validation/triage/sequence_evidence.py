"""Whether the density beside each Cα is that of its own amino acid, or of one a few places along the sequence.

`refinement.restype_profile` asks the same of the search's own energy. This one judges any program's model without the
engine, and stays as the triage's weights were fitted to it, however the search is tuned.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp, softmax

from cryomend.library.amino_acids import LETTERS, restypes_of
from cryomend.library.rotamers import backbone_bin, rotamers
from cryomend.library.side_chains import build_side_chains
from cryomend.maps.density_map import DensityMap
from cryomend.model.along_chain import gaussian_mean, stretches
from cryomend.model.model import Model
from cryomend.validation.scores.torsions import atoms_in_slots

_BETA = 4  # the slot of Cβ
_IDEAL_BACKBONE = np.array([[-0.525, 1.363, 0], [0, 0, 0], [1.526, 0, 0], [2.15, 1.06, 0]])
# The rest are set by judgement. The triage was fitted with them, so fit it again after a change.
_LONGEST_SHIFT = 4
_ROTAMERS, _RAREST = 8, 3.0  # the most rotamers of a type to try, and how far in -ln p they may be behind its first
_BACKBONE_OF_ROTAMERS = np.radians([-90, 140])
# The map is misread by rigid rotamers on an inexact backbone, so its word is tempered and no residue counts for much.
_TEMPER, _MOST_FROM_A_RESIDUE = 0.5, 3.0
_WINDOW = 4.0  # residues: the σ over which a shift's gains are averaged
_CLEAR_WIN = 0.4  # log odds for each residue: enough to name the shift
_RESIDUES_AT_ONCE = 500  # to bound the memory


class Gain(NamedTuple):
    """Atoms added at x raise the log likelihood by 2 Σ `residual`(x) - Σ Σ `overlap`(|x - x'|)."""

    residual: DensityMap
    radii: np.ndarray
    overlap: np.ndarray


def sequence_evidence(model: Model, gain: Gain, strength: np.ndarray) -> dict[str, np.ndarray]:
    """`strength` is each atom's scattering against that of the atom which `gain` describes."""
    restype, stretch, position = restypes_of(model.residue_name), stretches(model), np.arange(model.residue_count)
    slots = atoms_in_slots(model, restype)
    judged = (restype >= 0) & np.isfinite(slots[:, :3]).all((1, 2))
    odds = np.zeros((model.residue_count, len(LETTERS)))
    level = model.residue_mean(strength)
    for rows in np.array_split(np.flatnonzero(judged), 1 + judged.sum() // _RESIDUES_AT_ONCE):
        odds[rows] = _log_odds_of_kinds(slots[rows], level[rows], gain)
    own = odds[position, restype]
    shifts, margins = np.r_[-_LONGEST_SHIFT:0, 1 : _LONGEST_SHIFT + 1], []
    for shift in shifts:
        other = np.clip(position + shift, 0, len(position) - 1)
        usable = judged & (other == position + shift) & (stretch[other] == stretch) & (restype[other] >= 0)
        margins.append(np.where(usable, odds[position, restype[other]], 0) - own)
    smoothed = gaussian_mean(np.array(margins), stretch, _WINDOW)
    best = smoothed.max(0)
    return {
        "own_kind_fits": own,
        "right_kind_would_fit": (softmax(odds, axis=1) * odds).sum(1),
        "other_register_wins": np.logaddexp(0, 4 * np.minimum(best, 1.5)) / 4,
        "likely_shift": np.where(best > _CLEAR_WIN, shifts[smoothed.argmax(0)], 0),
    }


def _log_odds_of_kinds(slots: np.ndarray, strength: np.ndarray, gain: Gain) -> np.ndarray:
    """(residues, 20): how much better each type's best rotamer explains the map than an average type's."""
    local, rotamer, restype, rarity = _templates()
    along, towards = slots[:, 2] - slots[:, 1], slots[:, 0] - slots[:, 1]
    normal = np.cross(along, towards)
    axes = np.stack([along, np.cross(normal, along), normal], 1)
    points = local @ (axes / (np.linalg.norm(axes, axis=2, keepdims=True) + 1e-9)) + slots[:, None, 1]
    grid = gain.residual
    index = np.moveaxis((points - grid.origin) / grid.voxel, -1, 0)
    density = ndimage.map_coordinates(grid.values, index, np.float64, order=1)
    for slot in range(_BETA, slots.shape[1]):  # give back what the side chain that is there now explains
        there = np.isfinite(slots[:, slot, 0])
        apart = points[there] - slots[there, slot, None]
        density[there] += strength[there, None] * np.interp(
            np.einsum("rpx,rpx->rp", apart, apart), gain.radii**2, gain.overlap
        )
    member = (rotamer[:, None] == np.arange(len(restype))).astype(float)
    between = np.interp(np.linalg.norm(local[:, None] - local, axis=-1), gain.radii, gain.overlap)
    own_overlap = np.einsum("pr,pr->r", member, between @ member)
    score = _TEMPER * strength[:, None] * (2 * density @ member - strength[:, None] * own_overlap) - rarity
    best = np.maximum.reduceat(score, np.searchsorted(restype, np.arange(len(LETTERS))), axis=1)
    odds = best - logsumexp(best, axis=1, keepdims=True) + np.log(len(LETTERS))
    return np.logaddexp(odds, -_MOST_FROM_A_RESIDUE)


@cache
def _templates() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The common rotamers' atoms with Cα at the origin and C along x; each atom's rotamer; their types and rarities."""
    library, where = rotamers(), tuple(backbone_bin(_BACKBONE_OF_ROTAMERS))
    restypes, chi, rarity = [], [], []
    for restype, (first, end) in enumerate(zip(library.first, library.first[1:], strict=False)):
        energy = library.energy[where][first : min(end, first + _ROTAMERS)]
        common = np.flatnonzero(energy - energy[:1] < _RAREST)
        restypes += [restype] * max(len(common), 1)
        chi += list(library.chi[where][first + common]) or [np.zeros(4)]
        rarity += list(0.5 * (energy - energy[:1])[common]) or [0]
    backbone = np.broadcast_to(_IDEAL_BACKBONE, (len(restypes), 4, 3))
    atoms = build_side_chains(np.array(restypes), backbone, np.array(chi))[:, _BETA:]
    used = np.isfinite(atoms[..., 0])
    return atoms[used], np.nonzero(used)[0], np.array(restypes), np.array(rarity)
