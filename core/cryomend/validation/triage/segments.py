"""Doubtful residues merged into segments, each with a reason and a repair."""

import numpy as np

from cryomend.library.amino_acids import PROLINE
from cryomend.model.along_chain import gaussian_mean, mask_of, runs_with_core, split_into_runs, stretches
from cryomend.model.chains import is_amino_acid
from cryomend.model.names import is_water
from cryomend.validation.findings import PROBABLY_WRONG, Findings, Repair, Segment
from cryomend.validation.scores.torsions import Torsions
from cryomend.validation.triage.density_evidence import Evidence
from cryomend.validation.triage.plain_faults import ADVICE, least_probability, plain_segments, worst_first

# Set by judgement. They choose only the segments' ends and words, never a probability.
_DOUBTFUL = 0.3
_LONGEST_BRIDGE, _LONGEST = 2, 25  # residues: sound ones in a row within a segment, and a whole segment
_ONE_SLIP = 0.6  # the share of a long run that must agree on a shift for it to stay whole
_EMPTY = 0.35  # of the density at the model's better residues
_SHORTEST_SLIP = 4  # residues
_MOVED = 2.0  # Å
_CLEAR_EXCESS = 0.25  # in measures that are logarithms
_OF_UNKNOWN = "Build it again with the right sequence, or leave it unnamed"


def find_segments(
    fit: Findings, probability: np.ndarray, evidence: Evidence, torsions: Torsions
) -> tuple[Segment, ...]:
    """Runs of doubtful residues that hold a probably wrong one, and every plain fault that they leave out."""
    model = fit.model
    stretch, amino = stretches(model), is_amino_acid(model)
    unknown = amino & (model.residue_name == "UNK") & ~fit.unsupported
    doubtful = (probability > _DOUBTFUL) & ~is_water(model) & ~fit.unsupported & ~unknown
    # Empty space suits whichever register has the smallest side chains, which is no sign of a slip.
    shifts = np.where(gaussian_mean(evidence["main_chain_density"], stretch, 1.5) > _EMPTY, evidence["likely_shift"], 0)
    if "shift" in evidence:
        shifts = np.where(evidence["shift"] != 0, evidence["shift"], shifts)
    runs = [
        piece
        for run in split_into_runs(doubtful, stretch + np.cumsum(fit.unsupported | unknown), _LONGEST_BRIDGE)
        for piece in _short_pieces(run, probability, shifts)
        if (probability[piece] > PROBABLY_WRONG).any()
    ]
    segments = []
    for run in runs:
        first, last = int(run[0]), int(run[-1])
        span = slice(first, last + 1)
        here = {name: values[span] for name, values in evidence.items()}
        shift = _agreed_shift(shifts[span])
        if shift:
            diagnosis: tuple[str, Repair] = (f"Sequence probably shifted by {abs(shift)}", "register")
        else:
            diagnosis = _diagnose(here, torsions, span) if amino[first] else _diagnose_other(here)
        segments.append(Segment(first, last, float(probability[run].max()), *diagnosis, ADVICE[diagnosis[1]], shift))
    for first, last in runs_with_core(unknown, unknown, stretch):
        worst = float(probability[first : last + 1].max())
        segments.append(Segment(first, last, worst, "Its sequence is uncertain, so it is UNK", "relax", _OF_UNKNOWN))
    listed = mask_of([(segment.first, segment.last) for segment in segments], len(stretch))
    left_out = (least_probability(model, fit.cc, fit.unsupported) > 0) & ~listed
    return worst_first(model, [*segments, *plain_segments(model, probability * left_out, fit.unsupported)], probability)


def _short_pieces(run: np.ndarray, probability: np.ndarray, shifts: np.ndarray) -> list[np.ndarray]:
    """`run` cut at its dips into pieces that can be inspected and rebuilt. One register error stays whole."""
    shift = _agreed_shift(shifts[run])
    if len(run) <= _LONGEST or (shift and np.mean(shifts[run] == shift) > _ONE_SLIP):
        return [run]
    first = len(run) // 4
    inside_slip = (shifts[run] != 0) & (shifts[run] == np.roll(shifts[run], 1))
    cut = first + int((probability[run] + inside_slip)[first:-first].argmin())
    return _short_pieces(run[:cut], probability, shifts) + _short_pieces(run[cut:], probability, shifts)


def _agreed_shift(shifts: np.ndarray) -> int:
    """The register shift that enough of a segment's residues agree on, or 0."""
    values, counts = np.unique(shifts[shifts != 0], return_counts=True)
    agreed = len(values) and counts.max() >= max(_SHORTEST_SLIP, len(shifts) / 3)
    return int(values[counts.argmax()]) if agreed else 0


def _diagnose(here: Evidence, torsions: Torsions, span: slice) -> tuple[str, Repair]:
    mean = {name: float(values.mean()) for name, values in here.items()}
    length = span.stop - span.start
    if "distance" in here and here["distance"].max() > _MOVED and mean["gain"] > 0:
        return f"Another path, up to {here['distance'].max():.0f} Å away, fits the map better", "rebuild"
    if mean["main_chain_density"] < _EMPTY:
        return "The backbone lies outside the density", "rebuild"
    odd_peptide = torsions.twisted[span] | (torsions.cis[span] & (torsions.restype[span] != PROLINE))
    if length <= 3 and odd_peptide.any():
        return "A peptide bond is cis or twisted", "flip"
    if length >= _SHORTEST_SLIP and mean["side_chain_misfit"] > max(mean["main_chain_misfit"], _CLEAR_EXCESS):
        return "The side chains do not match their density, as when the sequence is out of register", "register"
    if torsions.ramachandran_outlier[span].any() or mean["strain"] > _CLEAR_EXCESS:
        return "The backbone is strained, as if forced into the density", "rebuild"
    if mean["unexplained_density"] > np.log(3):
        return "Density beside it is left unexplained", "rebuild"
    return "It fits the map poorly", "rebuild"


def _diagnose_other(here: Evidence) -> tuple[str, Repair]:
    empty = here["main_chain_density"].mean() < _EMPTY
    return "It lies outside the density" if empty else "It fits the map poorly", "relax"
