"""Evidence from a trial refinement: a residue that a rebuild moves far, and improves, was in the wrong place."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from cryomend.engine.settings import Settings
from cryomend.errors import PlacementError
from cryomend.executor import Executor
from cryomend.maps.target import Target
from cryomend.model.along_chain import stretches
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.progress import Progress, Update
from cryomend.validation.triage.density_evidence import Evidence

# A model that cryomend refined should meet a search that goes another way than the one that made it.
_SEED_OFFSET = 7919
# These and the clips below are set by judgement. The triage was fitted with them, so fit it again after a change.
_SAME_PLACE = 1.8  # Å: under half the step from one Cα to the next
_WEAK = 0.7  # a density level: from less, a trial strays into any stronger density
_LONGEST_SHIFT = 8  # residues


def trial_refinement(model: Model, target: Target, settings: Settings, executor: Executor, progress: Progress) -> Model:
    """A morph and a quick refinement of a copy. Nothing is frozen, since the user's model is not changed."""
    # The whole engine, which a quick triage does without.
    from cryomend.placement.place import place_model
    from cryomend.refinement.protocol import refine_model

    if listener := progress.listener:  # the trial's stages and models are not the user's
        progress = replace(progress, listener=lambda update: listener(Update("Trying a rebuild", update.fraction)))
    model = model.without_annotations()
    with suppress(PlacementError):  # a model that barely fits is still judged, where it lies
        model = place_model(model, target, progress=progress.part(0, 0.1)).model
    untethered = replace(model, displacement=np.full(model.residue_count, np.inf))
    quick = replace(settings, effort="quick", seed=settings.seed + _SEED_OFFSET)
    return refine_model(untethered, target, quick, executor, progress.part(0.1, 1)).model


def trial_evidence(model: Model, evidence: Evidence, trial: Model, of_trial: Evidence, error: np.ndarray) -> Evidence:
    """`trial` has the residues of `model`; `of_trial` and `error` are its own evidence and error probabilities."""
    amino = is_amino_acid(model)
    before, after = (one.xyz[one.atoms_named("CA")] for one in (model, trial))
    distance = np.where(amino, np.linalg.norm(after - before, axis=1), 0)
    far, gain = expit(3 * (distance - _SAME_PLACE)), np.clip(of_trial["fit"] - evidence["fit"], -1, 1)
    error = np.log(error + 0.01) - np.log(1.01 - error)

    # A residue that lies where the trial has put another of its chain is out of register.
    gap, nearest = KDTree(after[amino]).query(before)
    nearest, stretch = np.flatnonzero(amino)[nearest], stretches(model)
    shift = nearest - np.arange(model.residue_count)
    slipped = amino & (gap < _SAME_PLACE) & (np.abs(shift) <= _LONGEST_SHIFT) & (stretch[nearest] == stretch)
    return {
        "distance": distance,
        "shift": np.where(slipped, shift, 0),
        "moved": np.log(np.minimum(distance, 5) + 0.3),
        "moved_far": far,
        "gain": gain,
        "gain_where_moved": gain * far,
        "side_chains_gain_where_moved": far
        * np.clip(of_trial["own_restype_fits"] - evidence["own_restype_fits"], -3, 3),
        "moved_from_weak_density": far * np.clip(1 - evidence["density_level"] / _WEAK, 0, 1),
        "moved_off_the_trace": np.log(np.clip(KDTree(before[amino]).query(after)[0], 2, 12) / 2) * amino,
        "trial_doubt": error,
        "trial_doubt_where_moved": error * far,
    }
