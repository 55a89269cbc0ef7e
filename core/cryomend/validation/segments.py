"""Doubtful residues merged into segments, each with a reason and a repair."""

import numpy as np

from cryomend.library.amino_acids import PROLINE
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.validation.along_chain import stretches
from cryomend.validation.density_evidence import Evidence
from cryomend.validation.result import PROBABLY_WRONG, WATER, Repair, Segment
from cryomend.validation.torsions import Torsions

_DOUBTFUL = 0.3
_LONGEST_BRIDGE = 2
# These choose only the words, never a probability.
_EMPTY = 0.35
_SHORTEST_SLIP = 4
_MOVED = 2.0
_CLEAR_EXCESS = 0.25

_ADVICE: dict[Repair, str] = {
    "rebuild": "Rebuild it from fragments",
    "register": "Test its registers",
    "relax": "Relax it",
    "flip": "Flip the peptide, or rebuild it",
    "delete": "Rebuild it, and trim it if no density turns up",
}


def find_segments(model: Model, probability: np.ndarray, evidence: Evidence, torsions: Torsions) -> tuple[Segment, ...]:
    """Runs of doubtful residues that hold a probably wrong one, in order of how many wrong residues each should hold."""
    stretch, amino = stretches(model), is_amino_acid(model)
    doubtful = np.flatnonzero((probability > _DOUBTFUL) & ~np.isin(model.residue_name, WATER))
    breaks = (np.diff(doubtful) > _LONGEST_BRIDGE + 1) | (np.diff(stretch[doubtful]) > 0)
    runs = [run for run in np.split(doubtful, np.flatnonzero(breaks) + 1) if (probability[run] > PROBABLY_WRONG).any()]
    segments = []
    for run in sorted(runs, key=lambda run: -probability[run].sum()):
        first, last = int(run[0]), int(run[-1])
        span = slice(first, last + 1)
        at_end = np.count_nonzero(stretch[max(first - 1, 0) : last + 2] == stretch[first]) < last - first + 3
        here = {name: values[span] for name, values in evidence.items()}
        shift = _shift(here)
        if shift:
            diagnosis: tuple[str, Repair] = (f"Sequence probably shifted by {abs(shift)}", "register")
        else:
            diagnosis = _diagnose(here, torsions, span, at_end) if amino[first] else _diagnose_other(here)
        segments.append(Segment(first, last, float(probability[run].max()), *diagnosis, _ADVICE[diagnosis[1]], shift))
    return tuple(segments)


def _shift(here: Evidence) -> int:
    """The register shift that a run of the segment's residues agree on, or 0."""
    shifts = here.get("shift", np.zeros(0, int))
    values, counts = np.unique(shifts[shifts != 0], return_counts=True)
    agreed = len(values) and counts.max() >= max(_SHORTEST_SLIP, len(shifts) / 3)
    return int(values[counts.argmax()]) if agreed else 0


def _diagnose(here: Evidence, torsions: Torsions, span: slice, at_end: bool) -> tuple[str, Repair]:
    mean = {name: float(values.mean()) for name, values in here.items()}
    length = span.stop - span.start
    if "distance" in here and here["distance"].max() > _MOVED and mean["gain"] > 0:
        return f"Another path, up to {here['distance'].max():.0f} Å away, fits the map better", "rebuild"
    if mean["main_chain_density"] < _EMPTY:
        return "The backbone lies outside the density", "delete" if at_end else "rebuild"
    odd_peptide = torsions.twisted[span] | (torsions.cis[span] & (torsions.kind[span] != PROLINE))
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
