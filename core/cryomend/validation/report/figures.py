"""The one list of whole-model figures, and of tracks by residue, that every output is written from."""

import math
from typing import Any, NamedTuple

import numpy as np

from cryomend.model.names import heavy_atom_counts
from cryomend.symmetry.assembly import coinciding_copies
from cryomend.validation.findings import Findings
from cryomend.validation.scores import q_score

_OF_ASSEMBLY = ("copies", "assembly_residue_count", "assembly_heavy_atom_count")


class Figure(NamedTuple):
    key: str
    label: str
    value: float | None
    digits: int

    @property
    def text(self) -> str:
        return f"{self.value:,.{self.digits}f}"


def figures(result: Findings) -> list[Figure]:
    """Every key is always there. The value is None where it could not be computed."""
    model, curves, geometry = result.model, result.curves, result.geometry
    free, limit = curves.free, f"{result.resolution:g} Å"
    phase_error = None if curves.phase_error is None else curves.average(curves.phase_error)
    wrong = None if result.depth == "fit" else result.probably_wrong.sum()
    atoms = heavy_atom_counts(model)
    # An ion on an axis is in the assembly fewer times.
    copies = len(result.operators) // coinciding_copies(model, result.operators).sum(0)
    unit = ", one unit" if len(result.operators) > 1 else ""
    rows = [
        ("resolution", "Resolution used (Å)", result.resolution, 2),
        ("half_map_resolution", "Half-map resolution, FSC 0.143 (Å)", curves.half and curves.half.resolution, 2),
        ("model_resolution", "Map-model resolution, FSC 0.5 (Å)", result.model_resolution, 2),
        ("residue_count", f"Residues{unit}", model.residue_count, 0),
        ("heavy_atom_count", f"Non-hydrogen atoms{unit}", atoms.sum(), 0),
        ("copies", "Copies of the unit", len(result.operators), 0),
        ("assembly_residue_count", "Residues, whole assembly", copies.sum(), 0),
        ("assembly_heavy_atom_count", "Non-hydrogen atoms, whole assembly", copies @ atoms, 0),
        ("mean_b", "Mean B factor (Å²)", model.b.mean(), 1),
        ("cc_mask", "CC_mask", result.cc_mask, 3),
        ("cc_mask_free", "CC_mask, test map", result.cc_mask_free, 3),
        ("fsc_average", f"FSC-average to {limit}", result.fsc_average, 3),
        ("fsc_average_free", f"FSC-average to {limit}, test map", result.fsc_average_free, 3),
        ("integrated_fsc", f"Integrated FSC, 10 to {limit}", curves.integrated(curves.work), 3),
        ("integrated_fsc_free", "Integrated FSC, test map", None if free is None else curves.integrated(free), 3),
        ("phase_error", f"Expected phase error to {limit} (°)", phase_error, 1),
        ("q_score", f"Q-score, σ {q_score.SIGMA} Å", result.mean_qscore, 3),
        ("bond_rmsd", "Bond length RMSD (Å)", geometry and geometry.bond_rmsd, 4),
        ("angle_rmsd", "Bond angle RMSD (°)", geometry and geometry.angle_rmsd, 2),
        ("molprobity_score", "MolProbity-style score", geometry and geometry.molprobity_score, 2),
        ("clashscore", "Clashscore, with riding hydrogens", geometry and geometry.clashscore, 1),
        ("rotamer_outliers", "Rotamer outliers (%)", geometry and geometry.rotamer_outliers, 2),
        ("ramachandran_favoured", "Ramachandran favoured (%)", geometry and geometry.ramachandran_favoured, 2),
        ("ramachandran_allowed", "Ramachandran allowed (%)", geometry and geometry.ramachandran_allowed, 2),
        ("ramachandran_outliers", "Ramachandran outliers (%)", geometry and geometry.ramachandran_outliers, 2),
        ("rama_z", "Rama-Z", geometry and geometry.rama_z, 1),
        ("cis_prolines", f"Cis prolines{unit}", geometry and geometry.cis_prolines, 0),
        ("cis_non_prolines", f"Other cis peptides{unit}", geometry and geometry.cis_non_prolines, 0),
        ("twisted_peptides", f"Twisted peptides{unit}", geometry and geometry.twisted_peptides, 0),
        ("probably_wrong", f"Residues probably over 2 Å off{unit}", wrong, 0),
    ]
    return [Figure(key, label, json_value(value), digits) for key, label, value, digits in rows]


def table(result: Findings) -> list[tuple[str, str]]:
    rows = []
    for figure in figures(result):
        if figure.key == "model_resolution" and figure.value is None:
            rows.append((figure.label, f"< {result.resolution:.2f}" if _stays_above_half(result) else "none"))
        elif figure.value is not None and (len(result.operators) > 1 or figure.key not in _OF_ASSEMBLY):
            rows.append((figure.label, figure.text))
    return rows


def notes(result: Findings) -> list[str]:
    """The validation's own, and what a reader of the figures must be told."""
    told = list(result.notes)
    if result.model_resolution is None and _stays_above_half(result):
        told.append(
            f"The map-model FSC is still above 0.5 at {result.resolution:g} Å and as far as it was followed, so the "
            "map-model resolution is finer than that and has no figure."
        )
    elif result.model_resolution is None:
        told.append("The map-model FSC never reaches 0.5, so there is no map-model resolution: the model fits poorly.")
    if len(result.operators) > 1:
        told.append(
            f"Counts and scores are of one unit, unless they name the assembly of {len(result.operators)} copies."
        )
    return told


def _stays_above_half(result: Findings) -> bool:
    """Of a curve that never falls through 0.5: whether that is because it is above."""
    curves = result.curves
    return bool((curves.work if curves.free is None else curves.free)[-1] >= 0.5)


def residue_tracks(result: Findings) -> dict[str, np.ndarray]:
    model, absent = result.model, np.full(result.model.residue_count, np.nan)
    tracks = {
        "chain": model.chain,
        "number": np.char.add(model.number.astype(str), model.insertion),
        "name": model.residue_name,
        "cc": result.cc,
        "error_probability": result.error_probability,
        "cc_free": absent if result.cc_free is None else result.cc_free,
        "q_score": result.qscore,
        "b": model.residue_mean(model.b),
    }
    if geometry := result.geometry:
        tracks |= {
            "ramachandran_outlier": geometry.torsions.ramachandran_outlier,
            "rotamer_outlier": geometry.torsions.rotamer_outlier,
            "cis_peptide": geometry.torsions.cis,
            "twisted_peptide": geometry.torsions.twisted,
            "clashes": geometry.clashes,
        }
    return tracks | {"unsupported": result.unsupported}


def curve_tracks(result: Findings) -> dict[str, np.ndarray]:
    curves = result.curves
    tracks = {"resolution": 1 / curves.frequency, "coefficients": curves.counts.astype(int), "work": curves.work}
    if curves.half and curves.free is not None and curves.phase_error is not None:
        tracks |= {
            "free": curves.free,
            "half_maps": curves.half.at(curves.frequency),
            "phase_error": curves.phase_error,
        }
    return tracks


def json_value(value: object) -> Any:
    """A Python value fit for JSON: rounded, and None for NaN."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None
    return value
