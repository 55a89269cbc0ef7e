"""The jobs and what each takes, from which the command line and the window both make their lists. Quick to import."""

from typing import NamedTuple

from cryomend.engine.settings import Effort as Effort


class JobKind(NamedTuple):
    title: str
    purpose: str
    options: list[str]
    """The parameters of the function of the same name."""


_MAPS = "resolution test_map half_maps voxel_size"
_ASSEMBLY = "symmetry unit_only"
_SEARCH = "restraints exclude_fragments effort seed threads"
JOBS = {
    "refine": JobKind(
        "Refine",
        "Place, rebuild and relax a model, and fit its B factors",
        f"model map out {_MAPS} full_map_pass sequence alignment {_ASSEMBLY} select freeze trim "
        f"build_side_chains pae {_SEARCH} scheduler checkpoints ensemble json".split(),
    ),
    "build": JobKind(
        "Build",
        "Build a model from a map and its sequences, with or without parts",
        f"map out {_MAPS} sequence models near {_ASSEMBLY} {_SEARCH} scheduler checkpoints json".split(),
    ),
    "validate": JobKind(
        "Validate",
        "Score any program's model, and list where it is probably wrong",
        f"model map {_MAPS} symmetry restraints depth threads json csv report maps".split(),
    ),
    "dock": JobKind(
        "Dock", "Search the whole map for a rigid model", f"model map out copies select {_MAPS} threads json".split()
    ),
    "complete": JobKind(
        "Complete",
        "Build the gaps and ends that the map shows, and leave the rest",
        f"model map out {_MAPS} sequence alignment select {_ASSEMBLY} {_SEARCH} json".split(),
    ),
    "register": JobKind(
        "Register test",
        "Rank a segment's registers, in both directions",
        f"model map select out {_MAPS} sequence {_ASSEMBLY} {_SEARCH} ensemble json".split(),
    ),
    "fit_b": JobKind(
        "Fit B factors",
        "Fit B factors, and move nothing",
        f"model map out {_MAPS} {_ASSEMBLY} select freeze json".split(),
    ),
    "batch": JobKind(
        "Batch",
        "Refine many starts against one map, and rank them",
        f"models map out {_MAPS} sequence {_ASSEMBLY} {_SEARCH} scheduler".split(),
    ),
}
DEFAULTS = {"effort": "standard", "seed": 0, "copies": 1, "depth": "deep"}
MAX_COPIES, MAX_SEED = 1000, 2**31 - 1
