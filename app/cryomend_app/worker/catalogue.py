"""The jobs that the window can start, and the command that does the same."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from cryomend.jobs import catalogue

JOBS = {name: job for name, job in catalogue.JOBS.items() if name != "batch"} | {
    "symmetry": catalogue.JobKind("Find symmetry", "Look for a point group in the map", [])
}
_OWN = {"model", "models", "out", "json", "csv", "report", "maps", "ensemble", "unit_only", "depth"}
"""The window holds the model itself, and has its own ways to write results."""


def keywords_for(job: str, choices: dict[str, Any]) -> dict[str, Any]:
    """The choices that this job takes and that are not its defaults."""
    chosen = {name: choices.get(name) for name in JOBS[job].options if name not in _OWN}
    return {name: value for name, value in chosen.items() if value and value != catalogue.DEFAULTS.get(name)}


def command_line(job: str, models: list[Path], keywords: dict[str, Any]) -> str:
    """Quoted for this system's shell."""
    words = ["cryomend", job.replace("_", "-")]
    words += [word for model in models for word in ["--model"] * (job == "build") + [str(model)]]
    words += [str(keywords["map"])] if "map" in keywords else []
    for name, value in keywords.items():
        flag = "--" + name.replace("_", "-")
        if name == "restraints":
            words += [word for file in value for word in (flag, file)]
        elif name != "map":
            words += [flag, *(() if value is True else map(str, value if isinstance(value, tuple) else (value,)))]
    if job != "validate":
        words += ["--out", f"{job}_out.cif"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
