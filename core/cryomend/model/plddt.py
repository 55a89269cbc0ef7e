"""Whether a B column holds a predictor's confidence. It is decided once for a file, by what that declares first."""

import re
from typing import Literal

import numpy as np
import scipy

from cryomend.model.chains import is_polymer
from cryomend.model.model import Model

RECORD = "cryomend B column holds {}"
_FIRST_ATOM = re.compile(r"^(?:ATOM|HETATM)", re.MULTILINE)
_REFINED = re.compile(
    r"^REMARK   3 +(?:PROGRAM|REFINEMENT)|^_refine\.|X-RAY DIFFRACTION|ELECTRON MICROSCOPY", re.MULTILINE
)
_PREDICTED = re.compile(r"plddt|alphafold|esmfold|colabfold|openfold|boltz", re.IGNORECASE)
_FEWEST_RESIDUES, _NEIGHBOURHOOD = 20, 10.0
# By judgement, in correlation with the number of neighbours: B factors give under 0, and pLDDT about 0.5.
_RISES_INWARDS, _WORTH_OF_SKEW = 0.15, 0.1


def declared_b_column(text: str) -> Literal["", "B factors", "pLDDT"]:
    """A refinement outranks a prediction, whose title it may have kept."""
    if RECORD.format("B factors") in text:
        return "B factors"
    if RECORD.format("pLDDT") in text or "\n_ma_qa_metric" in text:
        return "pLDDT"
    first_atom = _FIRST_ATOM.search(text)
    records = text[: first_atom.start()] if first_atom else text
    if _REFINED.search(records):
        return "" if "cryomend" in records.lower() else "B factors"  # 0.2.0 did not say, and `dock` keeps pLDDT
    return "pLDDT" if _PREDICTED.search(records) else ""


def plddt_of(model: Model) -> np.ndarray | None:
    """Each residue's pLDDT from 0 to 1, NaN outside the polymers; or None if the B column holds something else."""
    polymer, b, declared = is_polymer(model), model.b[model.central_atoms], model.header.b_column
    if declared == "B factors" or not polymer.any() or np.ptp(b[polymer]) == 0 or b[polymer].min() < 0:
        return None
    value = b if b[polymer].max() <= 1 else b / 100
    if declared == "pLDDT" or _looks_like_plddt(
        model.xyz[model.central_atoms[polymer]], value[polymer], model.chain[polymer]
    ):
        return np.where(polymer & (value <= 1), value, np.nan)
    return None


def _looks_like_plddt(xyz: np.ndarray, value: np.ndarray, chain: np.ndarray) -> bool:
    """Both may lie between 0 and 100, but B is highest on the surface. pLDDT is in the core, and has a low tail."""
    if len(value) < _FEWEST_RESIDUES or not 0.4 < value.max() <= 1 or value.std() < 0.002:
        return False
    neighbours = scipy.spatial.KDTree(xyz).query_ball_point(xyz, _NEIGHBOURHOOD, return_length=True)
    which = np.unique(chain, return_inverse=True)[1]
    value, neighbours = (each - (np.bincount(which, each) / np.bincount(which))[which] for each in (value, neighbours))
    correlation = np.mean(value * neighbours) / max(value.std() * neighbours.std(), 1e-9)
    low_tail = max(-np.mean(value**3) / max(value.std(), 1e-9) ** 3, 0)
    return bool(correlation + _WORTH_OF_SKEW * low_tail > _RISES_INWARDS)
