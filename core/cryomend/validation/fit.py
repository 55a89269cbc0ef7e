"""How well a model fits its maps. Kept apart from the rest of validation, which is slower to import."""

import numpy as np

from cryomend.maps.correlation import cc_mask, correlation_of, local_moments
from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import on_grid
from cryomend.maps.target import Target
from cryomend.maps.visibility import density_level, unseen_residues
from cryomend.model.along_chain import gaussian_mean, stretches
from cryomend.model.model import Model
from cryomend.validation.findings import Findings
from cryomend.validation.scores.cross_validation import MaskedModel
from cryomend.validation.scores.verdict import judge_overfitting
from cryomend.validation.triage.plain_faults import least_probability, plain_segments

_SEGMENT_WIDTH = 1.5  # residues, by judgement: the σ of the window for correlation with the test map


def assess_fit(model: Model, target: Target) -> Findings:
    density, resolution, test_map = target.density, target.resolution, target.test_map
    masked = MaskedModel(model, target)
    curves, grid = masked.curves(density, test_map), masked.box.grid
    test = test_map and on_grid(test_map, grid)
    unknown = np.full(model.residue_count, np.nan)
    notes: tuple[str, ...] = ()
    if curves.half and curves.half.masked_before:
        notes += ("The two maps were masked tightly, so their FSC is flattered and gives no resolution.",)
    if np.ptp(model.b) == 0 or model.b.max() <= 1:
        notes += ("The model's B factors are not fitted ones, which lowers its scores. `fit-b` fits them.",)
    correlation = correlation_of(local_moments(grid, masked.model_map, model.xyz, model.residue_start))
    level = density_level(model, target)
    unseen = unseen_residues(model, level, correlation)
    return Findings(
        model=model,
        resolution=resolution,
        map_name=density.name,
        test_map_name=test_map.name if test_map else None,
        depth="fit",
        cc_mask=cc_mask(model, grid, resolution, masked.model_map),
        cc_mask_free=cc_mask(model, test, resolution, masked.model_map) if test else None,
        curves=curves,
        model_resolution=curves.model_resolution,
        verdict=judge_overfitting(curves, model, target),
        cc=correlation,
        cc_free=_segment_correlation(model, test, masked.model_map) if test else None,
        qscore=unknown,
        mean_qscore=np.nan,
        geometry=None,
        error_probability=unknown,
        segments=plain_segments(model, least_probability(model, correlation, unseen), unseen),
        density_level=level,
        unsupported=unseen,
        operators=target.operators,
        notes=notes,
    )


def _segment_correlation(model: Model, test: DensityMap, calculated: DensityMap) -> np.ndarray:
    moments = local_moments(test, calculated, model.xyz, model.residue_start)
    return correlation_of(gaussian_mean(moments.T, stretches(model), _SEGMENT_WIDTH).T)
