"""The jobs that the window can start, what each takes, and the command that does the same."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any, NamedTuple


class JobKind(NamedTuple):
    title: str
    purpose: str
    takes: tuple[str, ...]


_MAPS = ("map", "resolution", "test_map", "half_maps", "voxel_size")
_SEARCH = ("symmetry", "select", "sequence", "restraints", "exclude_fragments", "effort", "seed")
JOBS = {
    "refine": JobKind(
        "Refine",
        "Place, rebuild and relax the model in the map, and fit its B factors",
        (
            *_MAPS,
            *_SEARCH,
            "alignment",
            "freeze",
            "trim",
            "pae",
            "full_map_pass",
            "threads",
            "scheduler",
            "checkpoints",
        ),
    ),
    "dock": JobKind("Dock", "Search the whole map for the model, as a rigid body", (*_MAPS, "copies", "threads")),
    "fit_b": JobKind("Fit B factors", "Fit B factors, and move nothing", (*_MAPS, "symmetry", "select", "freeze")),
    "complete": JobKind(
        "Complete", "Build the gaps and ends that the map shows", (*_MAPS, *_SEARCH, "alignment", "threads")
    ),
    "register": JobKind(
        "Register test",
        "Rank every register of the selected segment, in both directions",
        (*_MAPS, *_SEARCH, "threads"),
    ),
    "validate": JobKind(
        "Validate",
        "Score the model, and search for better registers and loops",
        (*_MAPS, "symmetry", "restraints", "threads"),
    ),
    "symmetry": JobKind("Find symmetry", "Look for a point group in the map", ()),
}
_DEFAULTS = {"effort": "standard", "seed": 0, "copies": 1}


def keywords_for(job: str, choices: dict[str, Any]) -> dict[str, Any]:
    """The choices that this job takes and that are not its defaults."""
    return {name: value for name in JOBS[job].takes if (value := choices.get(name)) and value != _DEFAULTS.get(name)}


def command_line(job: str, model: Path, keywords: dict[str, Any]) -> str:
    """Quoted for this system's shell."""
    words = ["cryomend", job.replace("_", "-"), str(model), *([str(keywords["map"])] if "map" in keywords else [])]
    for name, value in keywords.items():
        flag = "--" + name.replace("_", "-")
        if name == "restraints":
            words += [word for file in value for word in (flag, file)]
        elif name != "map":
            words += [flag, *(() if value is True else map(str, value if isinstance(value, tuple) else (value,)))]
    if job != "validate":
        words += ["--out", f"{job}_out.cif"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
