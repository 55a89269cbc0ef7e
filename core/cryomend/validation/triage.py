"""The probability that each residue is over 2 Å off: logistic regression on evidence, smoothed along the chain."""

from __future__ import annotations

import json
from functools import cache

import numpy as np
from scipy.special import expit

from cryomend.library.amino_acids import PROLINE
from cryomend.library.ramachandran import energy_class, ramachandran_energy
from cryomend.library.tables import resource_path
from cryomend.maps.density_map import DensityMap
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.secondary import secondary_structure
from cryomend.validation.along_chain import distance_to_end, gaussian_mean, stretches
from cryomend.validation.density_evidence import Evidence, density_evidence
from cryomend.validation.geometry import Geometry

WINDOWS = (0.0, 1.5, 4.0)
"""Each measure counts three times: at the residue, and averaged along the chain with these σ, in residues."""


def gather_evidence(
    model: Model, geometry: Geometry, density: DensityMap, resolution: float, operators: np.ndarray
) -> Evidence:
    return density_evidence(model, density, resolution, operators) | geometry_evidence(model, geometry)


def geometry_evidence(model: Model, geometry: Geometry) -> Evidence:
    """Each measure less the model's mean, since programs restrain geometry so differently."""
    torsions = geometry.torsions
    judged = np.isfinite(torsions.phi + torsions.psi) & (torsions.kind >= 0)
    classes = energy_class(torsions.kind, np.roll(torsions.kind == PROLINE, -1), torsions.cis)[judged]
    bins = [np.rint(np.degrees(angle[judged]) / 5 + 36).astype(int) % 72 for angle in (torsions.phi, torsions.psi)]
    backbone = np.full(model.residue_count, np.nan)
    backbone[judged] = np.minimum(ramachandran_energy()[classes, *bins], 8) / 4
    measures = {
        "unlikely_backbone": backbone,
        "unlikely_side_chain": np.minimum(torsions.rotamer_strain, 1.5),
        "strain": np.log(geometry.strain + 0.2 * geometry.strain.mean() + 0.02),
        "clashes": np.log1p(geometry.clashes),
    }
    known = {name: np.isfinite(values) for name, values in measures.items()}
    relative = {
        name: np.where(known[name], values - values[known[name]].sum() / max(known[name].sum(), 1), 0)
        for name, values in measures.items()
    }
    to_end = distance_to_end(stretches(model))
    secondary = secondary_structure(model)
    return relative | {"helix": secondary == "H", "strand": secondary == "E", "chain_end": np.exp(-to_end / 3)}


def design_matrix(evidence: Evidence, names: list[str], stretch: np.ndarray) -> np.ndarray:
    """(residues, names × windows)."""
    values = np.array([evidence[name] for name in names], float)
    return np.stack([gaussian_mean(values, stretch, width) for width in WINDOWS], 1).reshape(-1, len(stretch)).T


def log_odds(evidence: Evidence, stretch: np.ndarray, parameters: dict) -> np.ndarray:
    weights = parameters["weights"]
    return design_matrix(evidence, list(weights), stretch) @ np.ravel(list(weights.values())) + parameters["bias"]


def error_probability(model: Model, evidence: Evidence) -> np.ndarray:
    """1 / (1 + exp(-bias - Σ weight × measure)): the probability that each residue is over 2 Å from its place.

    Amino acids are judged on all the evidence there is, and other residues on their density alone.
    """
    parameters, stretch = fitted_parameters(), stretches(model)
    protein = log_odds(evidence, stretch, parameters["deep" if "distance" in evidence else "quick"])
    return expit(np.where(is_amino_acid(model), protein, log_odds(evidence, stretch, parameters["density"])))


@cache
def fitted_parameters() -> dict[str, dict]:
    """Written by resources/scripts/fit_triage.py."""
    return json.loads(resource_path("triage.json").read_text(encoding="utf-8"))
