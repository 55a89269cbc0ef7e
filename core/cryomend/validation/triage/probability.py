"""The probability that each residue is over 2 Å off: a small network on evidence, smoothed along the chain."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cryomend.library.amino_acids import PROLINE
from cryomend.library.ramachandran import energy_class, ramachandran_energy
from cryomend.library.tables import read_table
from cryomend.model.along_chain import distance_to_end, gaussian_mean, stretches
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.secondary import secondary_structure
from cryomend.validation.scores.geometry import Geometry
from cryomend.validation.triage.density_evidence import Evidence

WINDOWS = (0.0, 1.5, 4.0, 10.0)
"""Each measure counts four times: at the residue, and averaged along the chain with these σ, in residues."""
_MOST_UNUSUAL = 5.0


def geometry_evidence(model: Model, geometry: Geometry) -> Evidence:
    """Each measure less the model's mean, since programs restrain geometry so differently."""
    torsions = geometry.torsions
    judged = np.isfinite(torsions.phi + torsions.psi) & (torsions.restype >= 0)
    classes = energy_class(torsions.restype, np.roll(torsions.restype == PROLINE, -1), torsions.cis)[judged]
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


class Network(NamedTuple):
    """A logistic regression, with a few hidden units beside it for what depends on two measures at once."""

    names: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    """Of each column of the design matrix."""
    direct: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    def inputs(self, evidence: Evidence, stretch: np.ndarray) -> np.ndarray:
        """Standardised, kept near the range that was fitted, and followed by a 1."""
        columns = (design_matrix(evidence, self.names.tolist(), stretch) - self.mean) / self.spread
        return np.column_stack([columns.clip(-_MOST_UNUSUAL, _MOST_UNUSUAL), np.ones(len(stretch))])

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.direct + np.tanh(inputs @ self.hidden) @ self.output

    def probability(self, model: Model, evidence: Evidence) -> np.ndarray:
        return expit(self.log_odds(self.inputs(evidence, stretches(model))))


def error_probability(model: Model, evidence: Evidence) -> np.ndarray:
    """The probability that each residue is over 2 Å from its place.

    Amino acids are judged on all the evidence there is, and other residues on their density alone.
    """
    protein = fitted_network("deep" if "distance" in evidence else "quick").probability(model, evidence)
    return np.where(is_amino_acid(model), protein, fitted_network("density").probability(model, evidence))


@cache
def fitted_network(level: str) -> Network:
    """Written by resources/scripts/fit_triage.py."""
    table = read_table("triage")
    return Network(*(table[f"{level}_{field}"] for field in Network._fields))
