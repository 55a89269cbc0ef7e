"""The commands' arguments and options. Each has the name of the jobs' parameter that it fills."""

from pathlib import Path
from typing import Any, get_args

import click

from cryomend.jobs.catalogue import DEFAULTS, Effort

_PATH = click.Path(readable=False, path_type=Path)  # the jobs check paths, and name the remedy


def option(names: str, metavar: str, text: str, kind: Any = _PATH, **details: Any) -> click.Option:
    """An option that takes a value, by default a path."""
    return click.Option(names.split(), type=kind, metavar=metavar, help=text, show_default=True, **details)


def _choice(name: str, choices: tuple[str, ...], text: str) -> click.Option:
    return click.Option([f"--{name}"], type=click.Choice(choices), default=DEFAULTS[name], help=text, show_default=True)


def _flag(name: str, text: str) -> click.Option:
    return click.Option([name], is_flag=True, help=text)


ABOUT_FILES = "MODEL is a PDB or mmCIF file. MAP is an MRC or CCP4 map, and optional with --half-maps."
_SHARED = [
    click.Argument(["model"], type=_PATH),
    click.Argument(["map"], type=_PATH, required=False),
    click.Argument(["models"], type=_PATH, nargs=-1, required=True, metavar="MODEL..."),
    option("--out -o", "FILE", "The model to write, ending in .cif or .pdb.", required=True),
    option("--resolution -r", "Å", "The map's resolution. Optional with --half-maps.", float),
    option("--test-map", "MAP", "An independent map, used only to score the result."),
    option("--half-maps", "A B", "Work against half map A, and score against B.", nargs=2),
    option("--voxel-size", "Å", "Override the voxel size of every map.", float),
    _flag("--full-map-pass", "End against the full map, which gives up cross-validation."),
    option("--sequence", "FASTA", "The target's sequences, to thread and complete."),
    option("--alignment", "FASTA", "Your own alignment of the model with the target."),
    option(
        "--symmetry",
        "GROUP",
        "C4, D7, T, O, I or helical:TWIST,RISE[,Cn]; auto finds it in the map, model in MODEL.",
        str,
    ),
    _flag("--unit-only", "With symmetry, write one unit and its operators."),
    option("--select", "RESIDUES", "Change only these, such as A:12-40,B.", str),
    option("--freeze", "RESIDUES", "Leave these as they are.", str),
    _flag("--trim", "Remove the residues that the map does not show."),
    _flag("--build-side-chains", "Build side chains that were cut back on purpose, too."),
    option("--pae", "FILE", "A predictor's aligned errors, to find domains."),
    option("--copies", "N", "How many copies to place.", int, default=DEFAULTS["copies"]),
    option("--restraints", "CIF", "A ligand's dictionary. May be repeated.", multiple=True),
    option("--exclude-fragments", "FILE", "PDB ids that may not supply fragments."),
    _choice("effort", get_args(Effort), "How long to search."),
    _choice(
        "depth",
        ("fit", "quick", "deep"),
        "fit: correlations and FSC. quick: also geometry and triage. deep: also a trial rebuild.",
    ),
    option("--seed", "N", "A seed gives the same model on any number of threads.", int, default=DEFAULTS["seed"]),
    option("--threads", "N", "Cores to use. By default, all.", int),
    option("--scheduler", "ADDRESS", "Send the work to this Dask scheduler.", str),
    option("--checkpoints", "FOLDER", "Keep finished rounds here. By default, beside --out until the end."),
    option("--ensemble", "FOLDER", "Write the runners-up here, best first."),
    option("--json", "FILE", "Write scores for the model and each residue."),
    option("--csv", "FILE", "Write tables: residues here, the rest beside it."),
    option("--report", "FILE", "Write a report as one HTML file."),
    option("--maps", "FOLDER", "Write sharpened, difference and model maps."),
]
_OF_ONE_JOB = {
    "build": [
        option("--sequence", "FASTA", "The sequence of each different chain. By default, the models' own."),
        option(
            "--model models", "FILE", "A part, such as a prediction or a partial model. May be repeated.", multiple=True
        ),
        option("--near", "X Y Z", "Build only round this point, and leave the models as they are.", float, nargs=3),
    ],
    "dock": [option("--select", "RESIDUES", "Dock only these, as one body.", str)],
    "complete": [option("--select", "RESIDUES", "Build only beside these.", str)],
    "register": [
        option("--select", "RESIDUES", "One stretch of chain, such as A:12-40.", str, required=True),
        option("--sequence", "FASTA", "The sequence to thread, if not the chain's."),
    ],
    "batch": [
        option("--map", "MAP", "The map. Optional with --half-maps."),
        option("--out -o", "FOLDER", "Where the models and their ranking go.", required=True),
    ],
    "demo": [option("--out -o", "FOLDER", "Refine into this folder, with no window.")],
}


def parameters(job: str, names: list[str]) -> list[click.Parameter]:
    known = {each.name: each for each in (*_SHARED, *_OF_ONE_JOB.get(job, ()))}
    return [known[name] for name in names]
