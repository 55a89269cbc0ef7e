"""The bundled example: one αβ half of human haemoglobin (EMD-3488, PDB 5NI1)."""

from pathlib import Path
from typing import NamedTuple

from cryomend.library.tables import resource_path


class Demo(NamedTuple):
    model: Path
    """A start with wrong loops, a slipped helix and default side chains."""
    map: Path
    reference: Path
    """The deposited model, to compare results with."""
    resolution: float


def demo_files() -> Demo:
    folder = resource_path("demo")
    return Demo(folder / "haemoglobin_start.pdb", folder / "haemoglobin.mrc", folder / "haemoglobin_5ni1.pdb", 3.2)
