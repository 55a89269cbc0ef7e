"""No density and low correlation, which need no fitted weights and are listed at every depth, for any residue."""

import numpy as np

from cryomend.maps.visibility import correlation_along_chain
from cryomend.model.along_chain import runs_with_core, stretches
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.names import is_water
from cryomend.validation.findings import Repair, Segment

# By judgement. Such a residue may be right by luck, but nothing in the map says so.
_LOW_CORRELATION = 0.3
_BY_CORRELATION, _OF_THE_UNSEEN = ((0.1, _LOW_CORRELATION), (0.8, 0.5)), 0.8

ADVICE: dict[Repair, str] = {
    "rebuild": "Rebuild it from fragments",
    "register": "Test its registers",
    "relax": "Relax it",
    "flip": "Flip the peptide, or rebuild it",
    "delete": "Remove it, unless it belongs in density nearby",
}


def least_probability(model: Model, correlation: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The least error probability that each residue may be given: 0, or from 0.5 up."""
    local = correlation_along_chain(model, correlation)
    return np.where(unseen, _OF_THE_UNSEEN, np.interp(local, *_BY_CORRELATION) * (local < _LOW_CORRELATION))


def plain_segments(model: Model, probability: np.ndarray, unseen: np.ndarray) -> tuple[Segment, ...]:
    """The runs that are `unseen`, and the other runs that have a `probability`."""
    water = is_water(model)
    with_the_last = water & np.roll(water, 1) & (model.chain == np.roll(model.chain, 1))
    stretch = np.cumsum(np.append(0, np.diff(stretches(model))) * ~with_the_last)
    amino, poor, found = is_amino_acid(model), (probability > 0) & ~unseen, []
    for mask, reason in ((unseen, "The map shows nothing here"), (poor, "Its correlation with the map is low")):
        for first, last in runs_with_core(mask, mask, stretch):
            repair: Repair = "delete" if mask is unseen else "rebuild" if amino[first] else "relax"
            found.append(
                Segment(first, last, float(probability[first : last + 1].max()), reason, repair, ADVICE[repair])
            )
    return worst_first(model, found, probability)


def worst_first(model: Model, segments: list[Segment], probability: np.ndarray) -> tuple[Segment, ...]:
    """By how many wrong residues each should hold, with waters last."""
    water = is_water(model)
    return tuple(sorted(segments, key=lambda one: (water[one.first], -probability[one.first : one.last + 1].sum())))
