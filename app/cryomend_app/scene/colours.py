"""Colour scales. All run from blue to orange, which colour-blind readers tell apart, and warm means look here."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cryomend.model.model import Model
from cryomend.model.movement import movement
from cryomend.model.plddt import plddt_of
from cryomend_app.document.document import Document
from cryomend_app.document.settings import Colouring

COLOURING_NAMES: dict[Colouring, str] = {
    "correlation": "Local correlation",
    "error": "Error probability",
    "qscore": "Q-score",
    "b": "B factor",
    "movement": "Movement",
    "chain": "Chain",
}
UNITS = {"b": " (Å²)", "movement": " (Å)"}


def rgb(*colours: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


RAMP = rgb("#2f8fdd", "#7cc7e8", "#f3ecc4", "#fbae4b", "#e8491d")
# Paul Tol's "light" scheme, made for colour-blind readers.
CHAINS = rgb("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00")
# Green for density that the model lacks and magenta for atoms that the map lacks: Coot's red is lost on many readers.
MISSING, SURPLUS = "#2fbf71", "#e24ac4"
NO_VALUE = rgb("#9aa3b0")[0]
ELEMENTS = {
    "N": "#3d55f0", "O": "#f0283c", "S": "#f2d024", "P": "#ff9020", "SE": "#ffa100", "FE": "#d9692e",
    "ZN": "#9496c8", "MG": "#6ad43a", "CA": "#4cc24c", "MN": "#9c7ac7", "CL": "#3ed43e", "F": "#90e050",
}  # fmt: skip
OTHER_ELEMENT = "#c88ad6"
_plddt = lru_cache(maxsize=2)(plddt_of)


@dataclass(frozen=True)
class Scale:
    title: str
    good: float
    bad: float

    def share(self, values: np.ndarray) -> np.ndarray:
        """From 0 for good to 1 for bad."""
        return np.clip((values - self.good) / (self.bad - self.good), 0, 1)

    def colours(self, values: np.ndarray) -> np.ndarray:
        place = np.nan_to_num(self.share(values)) * (len(RAMP) - 1)
        mixed = np.column_stack([np.interp(place, np.arange(len(RAMP)), channel) for channel in RAMP.T])
        return np.where(np.isfinite(values)[:, None], mixed, NO_VALUE).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Swatches:
    title: str
    colours: dict[str, np.ndarray]


def track(document: Document, model: Model, colouring: Colouring) -> tuple[np.ndarray, Scale] | None:
    """A value for each residue of `model` and the scale to show it on, or None if there are no such values yet."""
    title, scores = COLOURING_NAMES[colouring] + UNITS.get(colouring, ""), document.scores
    if colouring == "b" and (plddt := _plddt(model)) is not None:
        return 100 * plddt, Scale("pLDDT", 90, 50)
    if colouring == "b":
        values = model.residue_mean(model.b)
        low, high = np.round(np.percentile(np.nan_to_num(values), [3, 97]) / 10) * 10
        return values, Scale(title, low, max(high, low + 10))
    if colouring == "movement":
        return movement(document.overlay or document.state.opened_model or model, model), Scale(title, 0, 4)
    if not scores or colouring not in scores.tracks:
        return None
    values = model.carried(scores.tracks[colouring], scores.model, np.nan)
    if colouring == "error":
        return values, Scale(title, 0, 1)
    # What a right model scores depends on the map, so the good end follows the model's better residues.
    top = np.nanpercentile(values, 75) if np.isfinite(values).any() else 0
    good = round(max(top, 0.7 if colouring == "correlation" else 0.4) * 20) / 20
    return values, Scale(title, good, good - 0.4)


def chain_colours(model: Model) -> tuple[np.ndarray, Swatches]:
    """A colour for each residue, and the key to them."""
    names, first, which = np.unique(model.chain, return_index=True, return_inverse=True)
    colours = CHAINS[np.argsort(np.argsort(first)) % len(CHAINS)]
    title = "Chain" if len(names) <= len(CHAINS) else f"Chain (first {len(CHAINS)} of {len(names)})"
    return colours[which], Swatches(
        title, {str(names[index]): colours[index] for index in np.argsort(first)[: len(CHAINS)]}
    )


def by_element(elements: np.ndarray, carbon: np.ndarray) -> np.ndarray:
    """The usual colours of elements, with each carbon in the colour that `carbon` has for it.

    Carbons are paled a little, or the ends of the scales would pass for oxygen and nitrogen.
    """
    symbols, which = np.unique(elements, return_inverse=True)
    usual = rgb(*(ELEMENTS.get(symbol, OTHER_ELEMENT) for symbol in symbols)).reshape(-1, 3)[which]
    return np.where((elements == "C")[:, None], carbon + (255 - carbon) // 6, usual)
