"""Validation of a model that is already in its map."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.maps.surroundings import with_neighbouring_copies
from cryomend.maps.target import Target
from cryomend.model.chains import is_amino_acid
from cryomend.model.conformers import main_conformer
from cryomend.model.model import Model
from cryomend.model.names import HYDROGENS
from cryomend.progress import Progress
from cryomend.validation.findings import Depth, Findings
from cryomend.validation.fit import assess_fit
from cryomend.validation.scores.cross_validation import Curves, MaskedModel
from cryomend.validation.scores.geometry import Geometry, measure_geometry
from cryomend.validation.scores.q_score import Q_SCORE_REACH, q_scores
from cryomend.validation.triage.contradictions import resolution_remarks, sequence_remarks
from cryomend.validation.triage.density_evidence import Evidence, density_evidence
from cryomend.validation.triage.network_evidence import network_evidence
from cryomend.validation.triage.plain_faults import least_probability
from cryomend.validation.triage.probability import error_probability, geometry_evidence
from cryomend.validation.triage.segments import find_segments
from cryomend.validation.triage.trial import trial_evidence, trial_refinement

# Set by judgement.
_PAST_THE_LIMIT = 1.4  # how far past the stated frequency the model's resolution is sought
_EDIT_REACH = 5.0  # Å from a changed atom, within which an earlier deep triage no longer holds
_UNMOVED = 0.05  # Å


def assess_model(
    model: Model,
    target: Target,
    depth: Depth = "deep",
    settings: Settings | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    fit: Findings | None = None,
) -> Findings:
    """Score `model`, one unit of the target's operators. The triage never reads the test map.

    `fit` is what `assess_fit` gives, for a caller that has it already.
    """
    settings, progress = settings or Settings(), progress or Progress()
    progress.report("Scoring", 0)
    result = fit or assess_fit(model, target)
    if depth == "fit":
        return result
    widest = _widest_curves(result, target)
    scored = heavy_atoms(model)
    surrounded, _ = with_neighbouring_copies(scored.xyz, target.operators, Q_SCORE_REACH)
    q = q_scores(surrounded, target.density, scored.atom_count)
    progress.report("Checking geometry", 0.03)
    geometry = measure_geometry(model, settings.restraint_files)
    progress.report("Looking for errors", 0.06)
    evidence = all_evidence(scored, geometry, target, result.density_level if scored is model else None)
    if depth == "deep" and is_amino_acid(model).any():
        with nullcontext(executor) if executor else Executor() as workers:
            trial = trial_refinement(model, target, settings, workers, progress.part(0.1, 0.95))
        of_trial = all_evidence(heavy_atoms(trial), measure_geometry(trial, settings.restraint_files), target)
        evidence |= trial_evidence(model, evidence, trial, of_trial, error_probability(trial, of_trial))
    probability = np.maximum(
        error_probability(model, evidence), least_probability(model, result.cc, result.unsupported)
    )
    return replace(
        result,
        depth=depth,
        model_resolution=widest.model_resolution,
        qscore=scored.residue_mean(q),
        mean_qscore=float(q.mean()),
        geometry=geometry,
        error_probability=probability,
        segments=find_segments(result, probability, evidence, geometry.torsions),
        evidence=evidence,
        notes=result.notes + geometry.notes + _remarks(result, widest, evidence),
    )


def reassess_model(previous: Findings, model: Model, target: Target, settings: Settings | None = None) -> Findings:
    """Score `model` after a local edit of `previous.model`. What a deep triage found away from the edit is kept."""
    result = assess_model(model, target, depth="quick", settings=settings)
    if previous.depth != "deep":
        return result
    before = _untouched_residues(model, previous.model)

    def merged(old: np.ndarray, new: np.ndarray | float) -> np.ndarray:
        return np.where(before >= 0, old[before], new)

    least = least_probability(model, result.cc, result.unsupported)
    probability = np.maximum(merged(previous.error_probability, result.error_probability), least)
    evidence = {name: merged(old, result.evidence.get(name, 0)) for name, old in previous.evidence.items()}
    assert result.geometry
    segments = find_segments(result, probability, evidence, result.geometry.torsions)
    return replace(result, depth="deep", error_probability=probability, evidence=evidence, segments=segments)


def contradictions(fit: Findings, target: Target) -> tuple[str, ...]:
    """The remarks that `assess_model` makes on the resolution and the sequence, without the rest of its work."""
    return _remarks(fit, _widest_curves(fit, target), network_evidence(heavy_atoms(fit.model), target))


def all_evidence(heavy: Model, geometry: Geometry, target: Target, level: np.ndarray | None = None) -> Evidence:
    """For the `heavy_atoms` of a model. `level` is their `density_level`, if that is known."""
    return density_evidence(heavy, target, level) | network_evidence(heavy, target) | geometry_evidence(heavy, geometry)


def _remarks(fit: Findings, widest: Curves, evidence: Evidence) -> tuple[str, ...]:
    return resolution_remarks(widest, fit.resolution, fit.map_name or "the map") + sequence_remarks(fit.model, evidence)


def _widest_curves(fit: Findings, target: Target) -> Curves:
    if fit.model_resolution is not None:
        return fit.curves
    return MaskedModel(fit.model, replace(target, resolution=fit.resolution / _PAST_THE_LIMIT)).curves(
        target.test_map or target.density
    )


def heavy_atoms(model: Model) -> Model:
    """The conformer that refinement works on, without hydrogens. A residue that has nothing of it stays whole."""
    keep = main_conformer(model) & ~np.isin(model.element, HYDROGENS)
    keep |= ~np.logical_or.reduceat(keep, model.residue_start[:-1])[model.residue_of_atom]
    return model if keep.all() else model.keep_atoms(keep)


def _untouched_residues(model: Model, before: Model) -> np.ndarray:
    """For each residue its index in `before`, or -1 if an atom near it has come, gone or moved."""
    match = model.atom_index_in(before)
    same = (match >= 0) & (np.linalg.norm(model.xyz - before.xyz[match], axis=1) < _UNMOVED)
    changed = KDTree(np.concatenate([model.xyz[~same], np.delete(before.xyz, match[same], 0)]))
    touched = np.isfinite(changed.query(model.xyz, distance_upper_bound=_EDIT_REACH)[0])
    return np.where(np.logical_or.reduceat(touched, model.residue_start[:-1]), -1, model.index_in(before))
