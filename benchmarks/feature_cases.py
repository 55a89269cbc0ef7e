"""The inputs of features.py, and the checks that a feature did its work on them.

Copies of the demo's deposited model are given errors that nothing was tuned on, and a simulated map.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from size import lattice, simulate

from cryomend import Model, read_model, write_model
from cryomend.model.poses import each_moved, superposition

SEED = 20270102
# Residue numbers, in every chain: a helix that slips by one, the joints at its ends, and a loop to delete.
SLIP, JOINT, LOOP = (57, 70), 5, (113, 119)
SLIPPED_SELECTION = f"A:{SLIP[0]}-{SLIP[1]}"
STARTS = {"dock": "displaced.cif", "complete": "gapped.cif", "fit_b": "flat.cif"}
"""Every other feature starts from ROUGH."""
ROUGH = "rough.cif"


def write_case(copies: int, folder: Path) -> Model:
    """Writes map.mrc and the starts, and returns the truth."""
    truth, random = lattice(copies)[1], np.random.default_rng(SEED)
    simulate(truth, folder, seed=SEED)
    warp = 0.6 * np.sin(truth.xyz @ random.normal(0, 0.1, (3, 3)))
    flat = replace(truth, b=np.full(truth.atom_count, 60.0))
    for name, model in {
        ROUGH: replace(flat, xyz=_slipped(truth) + warp),
        STARTS["dock"]: replace(truth, xyz=Rotation.random(rng=random).apply(truth.xyz.copy()) + 15),
        STARTS["complete"]: truth.keep_residues(~_within(truth, LOOP)),
        STARTS["fit_b"]: flat,
    }.items():
        write_model(model, folder / name)
    return truth


def share_right(feature: str, truth: Model, result: Path) -> float:
    """From 0 to 1, how much of its work `feature` did, by the file that it left beside the starts."""
    slipped = _within(truth, SLIP)
    if feature == "report":
        return float("<svg" in result.read_text(encoding="utf-8"))
    if feature in ("validate", "triage"):
        residues = json.loads(result.read_text(encoding="utf-8"))["residues"]
        flagged = np.array([(residue["error_probability"] or 0) > 0.5 for residue in residues])
        return min(flagged[slipped].mean(), 1 - flagged[~_within(truth, SLIP, JOINT)].mean())
    model = read_model(result)
    if feature == "fit_b":
        return np.corrcoef(model.b, truth.b)[0, 1]
    if feature in ("open", "export", "save", "load"):
        return float(np.allclose(model.xyz, read_model(result.with_name(ROUGH)).xyz))
    judged = {"complete": _within(truth, LOOP), "register": slipped & (truth.chain == "A"), "refine": slipped}
    found = dict(zip(map(model.label, range(model.residue_count)), model.xyz[model.atoms_named("CA")], strict=True))
    residues = np.flatnonzero(judged.get(feature, ~truth.hetero))
    xyz = np.array([found.get(truth.label(residue), np.full(3, np.inf)) for residue in residues])
    return np.mean(np.linalg.norm(xyz - truth.xyz[truth.atoms_named("CA")[residues]], axis=1) < 1.5)


def _within(model: Model, numbers: tuple[int, int], margin: int = 0) -> np.ndarray:
    return (model.number >= numbers[0] - margin) & (model.number <= numbers[1] + margin)


def _slipped(model: Model) -> np.ndarray:
    """Each residue of the slip takes the place of the next, and those of the joints go part of the way."""
    frames = model.xyz[np.column_stack([model.atoms_named(name) for name in ("N", "CA", "C")])]
    onwards = each_moved(model.xyz, superposition(frames, np.roll(frames, -1, axis=0))[model.residue_of_atom])
    share = np.interp(model.number, (SLIP[0] - JOINT, *SLIP, SLIP[1] + JOINT), (0, 1, 1, 0))
    return model.xyz + share[model.residue_of_atom, None] * (onwards - model.xyz)
