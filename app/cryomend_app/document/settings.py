"""The user's choices about the picture and about jobs. Projects store these fields by name: add, but never rename."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from cryomend.errors import InputError
from cryomend.jobs.catalogue import MAX_COPIES, MAX_SEED, Effort
from cryomend.maps.density_map import RESOLUTION_RANGE

Colouring = Literal["correlation", "error", "qscore", "b", "movement", "chain"]
Surface = Literal["glass", "mesh", "solid"]
Extent = Literal["automatic", "whole", "model", "centre"]
Drawing = Literal["automatic", "sticks", "ribbon", "hidden"]
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
Coordinate = Annotated[float, Meta(ge=-1e7, le=1e7)]
Vector = tuple[Coordinate, Coordinate, Coordinate]

RADIUS_RANGE = (4.0, 60.0)
MOST_RUNNERS_UP = 99
FILE_OPTIONS = {
    "sequence": ("Sequence", "A FASTA file of the target, to build, or to thread and complete"),
    "alignment": ("Alignment", "Your own alignment of the model with the target, as FASTA"),
    "pae": ("Predicted errors", "A predictor's PAE file, to find domains"),
    "exclude_fragments": ("Exclude fragments", "A file of PDB ids that may not supply fragments"),
}
"""The options that name one file, each with its title and purpose."""


@dataclass(frozen=True)
class MapStyle:
    level: Number
    colour: Annotated[str, Meta(pattern="^#[0-9a-f]{6}$")]
    visible: bool = True


@dataclass(frozen=True)
class Viewpoint:
    centre: Vector
    turn: Vector
    """A rotation vector."""
    zoom: Annotated[float, Meta(ge=1, le=1e7)]
    slab: Annotated[float, Meta(ge=1, le=1e7)]


@dataclass(frozen=True)
class Look:
    colouring: Colouring = "correlation"
    surface: Surface = "glass"
    extent: Extent = "automatic"
    drawing: Drawing = "automatic"
    radius: Annotated[float, Meta(ge=RADIUS_RANGE[0], le=RADIUS_RANGE[1])] = 10.0
    close_up: bool = False
    depth_cueing: bool = True
    mates: bool = True
    outline_problems: bool = True
    maps: dict[str, MapStyle] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    resolution: Annotated[float, Meta(ge=RESOLUTION_RANGE[0], le=RESOLUTION_RANGE[1])] | None = None
    effort: Effort = "standard"
    symmetry: str = ""
    only_selection: bool = False
    freeze: str = ""
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 0
    copies: Annotated[int, Meta(ge=1, le=MAX_COPIES)] = 1
    ensemble: Annotated[int, Meta(ge=0, le=MOST_RUNNERS_UP)] = 0
    full_map_pass: bool = False
    trim: bool = False
    sequence: str = ""
    alignment: str = ""
    pae: str = ""
    exclude_fragments: str = ""
    restraints: tuple[str, ...] = ()
    build_side_chains: bool = False


def parse_resolution(text: str) -> float:
    return parse_length(text, "resolution", *RESOLUTION_RANGE)


def parse_length(text: str, what: str, least: float, most: float) -> float:
    """Ångströms as people type them: 3.8, 3,8 or 3.8 Å."""
    try:
        value = float(text.strip().lower().removesuffix("å").removesuffix("a").replace(",", "."))
    except ValueError:
        value = -1.0
    if not least <= value <= most:
        raise InputError(f"“{text}” is not a usable {what}. Give ångströms, from {least:g} to {most:g}.")
    return value
