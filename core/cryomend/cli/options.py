"""Arguments and options that commands share. Each has the name of the jobs' parameter that it fills."""

from pathlib import Path
from typing import Any

import click

_PATH = click.Path(readable=False, path_type=Path)  # the jobs check paths, and name the remedy


def option(names: str, metavar: str, text: str, kind: Any = _PATH, **details: Any) -> click.Option:
    """An option that takes a value, by default a path."""
    return click.Option(names.split(), type=kind, metavar=metavar, help=text, show_default=True, **details)


def choice(name: str, choices: tuple[str, ...], default: str, text: str) -> click.Option:
    return click.Option([name], type=click.Choice(choices), default=default, help=text, show_default=True)


def flag(name: str, text: str) -> click.Option:
    return click.Option([name], is_flag=True, help=text)


MODEL_AND_MAP = (click.Argument(["model"], type=_PATH), click.Argument(["map"], type=_PATH, required=False))
MODELS = click.Argument(["models"], type=_PATH, nargs=-1, required=True, metavar="MODEL...")
ABOUT_FILES = "MODEL is a PDB or mmCIF file. MAP is an MRC or CCP4 map, and optional with --half-maps."

MAPS = (
    option("--resolution -r", "Å", "The map's resolution. Optional with --half-maps.", float),
    option("--test-map", "MAP", "An independent map, used only to score the result."),
    option("--half-maps", "A B", "Work against half map A, and score against B.", nargs=2),
    option("--voxel-size", "Å", "Override the voxel size of every map.", float),
)

SEQUENCE = option("--sequence", "FASTA", "The target's sequences, to thread and complete.")
TARGET = (SEQUENCE, option("--alignment", "FASTA", "Your own alignment of the model with the target."))
SYMMETRY = option(
    "--symmetry", "GROUP", "C4, D7, T, O, I or helical:TWIST,RISE[,Cn]; auto finds it in the map, model in MODEL.", str
)
ASSEMBLY = (SYMMETRY, flag("--unit-only", "With symmetry, write one unit and its operators."))
PARTS = (
    option("--select", "RESIDUES", "Change only these, such as A:12-40,B.", str),
    option("--freeze", "RESIDUES", "Leave these as they are.", str),
)
RESTRAINTS = option("--restraints", "CIF", "A ligand's dictionary. May be repeated.", multiple=True)

EFFORT = choice("--effort", ("quick", "standard", "thorough"), "standard", "How long to search.")
SEARCH = (
    RESTRAINTS,
    option("--exclude-fragments", "FILE", "PDB ids that may not supply fragments."),
    EFFORT,
    option("--seed", "N", "A seed gives the same model on any number of threads.", int, default=0),
)
THREADS = option("--threads", "N", "Cores to use. By default, all.", int)
SCHEDULER = option("--scheduler", "ADDRESS", "Send the work to this Dask scheduler.", str)

OUT = option("--out -o", "FILE", "The model to write, ending in .cif or .pdb.", required=True)
ENSEMBLE = option("--ensemble", "FOLDER", "Write the runners-up here, best first.")
JSON = option("--json", "FILE", "Write scores for the model and each residue.")
