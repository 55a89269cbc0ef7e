"""What the residue network reads in the map at each residue."""

import numpy as np
from scipy.special import log_expit, softmax

from cryomend.library.amino_acids import restypes_of
from cryomend.library.residue_network import (
    EXACT,
    NEXT,
    ORIENTED,
    PREVIOUS,
    WITHIN_1,
    read_residues,
    restype_prior,
    step_odds,
)
from cryomend.maps.flattening import flattened
from cryomend.maps.target import Target
from cryomend.model.along_chain import gaussian_mean, stretches
from cryomend.model.chains import is_amino_acid, joined_to_next
from cryomend.model.model import Model

# These are set by judgement. The triage was fitted with them, so fit it again after a change.
_MARGIN = 14.0  # Å of map round the model
_LONGEST_SHIFT = 4
_MOST_FROM_A_RESIDUE = 3.0
_WINDOW = 4.0  # residues: the σ over which a shift's gains are averaged
_CLEAR_WIN = 0.3  # log odds for each residue: enough to name the shift


def network_evidence(model: Model, target: Target) -> dict[str, np.ndarray]:
    atoms = np.column_stack([model.atoms_named(name) for name in ("N", "CA", "C")])
    judged = is_amino_acid(model) & (atoms >= 0).all(1)
    backbone, count = model.xyz[atoms], model.residue_count
    odds, measures = np.zeros((count, 20)), np.zeros((5, count))
    if judged.any():
        flat = flattened(target.density.around(model.xyz, _MARGIN), target.resolution)
        reading = read_residues(flat, backbone[judged])
        odds[judged] = np.logaddexp(reading.restype - restype_prior(), -_MOST_FROM_A_RESIDUE)
        bonded = joined_to_next(model) & judged & np.roll(judged, -1)
        steps = [
            step_odds(reading.steps[:, direction], backbone[judged], np.roll(backbone, -side, 0)[judged], direction)
            * linked[judged]
            for direction, side, linked in ((NEXT, 1, bonded), (PREVIOUS, -1, np.roll(bonded, 1)))
        ]
        measures[:, judged] = [
            np.clip(reading.correctness[:, EXACT], -5, 5),
            np.clip(reading.correctness[:, WITHIN_1], -5, 5),
            np.log(0.05 - log_expit(reading.correctness[:, ORIENTED])),
            np.log(0.2 + np.linalg.norm(reading.backbone[:, :3] - backbone[judged], axis=-1).mean(1)),
            np.mean(steps, 0),
        ]
    names = ("looks_exact", "looks_near", "looks_wrong", "drawn_away", "steps_fit")
    return dict(zip(names, measures, strict=True)) | _register_evidence(model, odds, judged)


def _register_evidence(model: Model, odds: np.ndarray, judged: np.ndarray) -> dict[str, np.ndarray]:
    """Whether the density beside each Cα is that of its own amino acid, or of one a few places along the sequence."""
    restype, stretch, position = restypes_of(model.residue_name), stretches(model), np.arange(model.residue_count)
    judged = judged & (restype >= 0)
    own = odds[position, restype] * judged
    shifts, margins = np.r_[-_LONGEST_SHIFT:0, 1 : _LONGEST_SHIFT + 1], []
    for shift in shifts:
        other = np.clip(position + shift, 0, len(position) - 1)
        usable = judged & (other == position + shift) & (stretch[other] == stretch) & (restype[other] >= 0)
        margins.append(np.where(usable, odds[position, restype[other]], 0) - own)
    smoothed = gaussian_mean(np.array(margins), stretch, _WINDOW)
    best = smoothed.max(0)
    return {
        "own_restype_fits": own,
        "right_restype_would_fit": (softmax(odds + restype_prior(), axis=1) * odds).sum(1) * judged,
        "other_register_wins": np.logaddexp(0, 4 * np.minimum(best, 1.5)) / 4,
        "likely_shift": np.where(best > _CLEAR_WIN, shifts[smoothed.argmax(0)], 0),
    }
