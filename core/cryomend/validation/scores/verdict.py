"""Whether a model has been fitted to its map's noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.target import Target
from cryomend.model.formats.maps_seen import UNKNOWN_MAP
from cryomend.model.model import Model
from cryomend.validation.scores.cross_validation import Curves

# On simulated half maps at 3.3-6 Å, this line runs between the gaps that restrained refinement leaves (Coot, Servalcat
# with jelly-body restraints) and those of loose refinement (MDFF, Servalcat at too high a weight).
_GAP_PER_SQUARED_RESOLUTION = 0.003
# The standard deviation of the gap for true models on the same maps, times the root of their number of atoms.
_GAP_BY_CHANCE = 0.35
_NO_FIT = 0.15  # by judgement: an unrelated map gives about 0


@dataclass(frozen=True)
class Verdict:
    kind: Literal["sound", "unverified", "overfitted", "not_independent", "unrelated", "not_cross_validated"]
    text: str
    cross_validated: bool = False
    """Only where the model's record shows that it was fitted to the training map and no other."""


ONE_MAP = Verdict(
    "not_cross_validated",
    "Not cross-validated: with one map, a fit to noise looks like a fit to signal. Give half maps or a test map.",
)
TEST_MAP_USED = Verdict(
    "not_cross_validated",
    "No longer cross-validated: the model was refined against the full map, which contains the test map.",
)


def judge_overfitting(curves: Curves, model: Model, target: Target) -> Verdict:
    """Compare the gap between the work and free FSC-averages with what restrained refinement leaves."""
    resolution, test_map = target.resolution, target.test_map
    if curves.free is None or test_map is None:
        return TEST_MAP_USED if target.halves else ONE_MAP
    seen, training = model.header.maps_seen, fingerprint(target.density)
    others = [each for each in seen if each.fingerprint != training and each != UNKNOWN_MAP]
    known = [each.fingerprint for each in seen] == [training]
    work, free = curves.average(curves.work), curves.average(curves.free)
    limit = _GAP_PER_SQUARED_RESOLUTION * resolution**2 + _GAP_BY_CHANCE / np.sqrt(model.atom_count)
    fit = f"the FSC-average is {work:.3f} against the training map and {free:.3f} against the test map"
    usual = f"Well-restrained models at {resolution:g} Å show a gap of up to {limit:.3f}."
    if free < _NO_FIT:
        return Verdict(
            "unrelated", f"Not cross-validated: {fit}, so the test map does not show this model. Check the file."
        )
    if fingerprint(test_map) in dict(others):
        return Verdict("not_cross_validated", f"Not cross-validated: the model was fitted to the test map, and {fit}.")
    if others:
        cause = f"the model was fitted to {others[-1].name or 'another map'}, which may contain the test map"
        return Verdict("not_cross_validated", f"Not cross-validated: {cause}. {fit[0].upper()}{fit[1:]}.")
    if work - free > limit:
        remedy = (
            "Unless the test map is simply the noisier one, the model follows noise: refine with stronger restraints."
        )
        return Verdict("overfitted", f"Overfitted: {fit}. {usual} {remedy}", known)
    if free - work > limit:
        cause = "Either the model was refined against the test map, or that is the better map."
        return Verdict("not_independent", f"Overfitting cannot be judged: {fit}. {cause}")
    if curves.half and free - curves.average(np.sqrt(curves.half.at(curves.frequency))) > limit / 2 > work - free:
        cause = "That is more than a true model could reach, so it was probably refined against both halves."
        return Verdict("not_independent", f"Not cross-validated: {fit}. {cause}")
    if not known:
        cause = "its file does not record every map that it was fitted to, and a fit to the full map looks the same"
        return Verdict("unverified", f"No sign of overfitting: {fit}. {usual} It may not be cross-validated: {cause}.")
    return Verdict("sound", f"Not overfitted: {fit}. {usual} On record, it was fitted to the training map alone.", True)
