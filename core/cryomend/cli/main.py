"""The command line. Each command hands its options, under the same names, to the job of the same name."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

import cryomend
from cryomend.cli import options as o
from cryomend.errors import Cancelled, CryomendError, InputError

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


@dataclass(frozen=True)
class Desktop:
    """What the command line asks of the window's package, which it may not import."""

    open_demo: Callable[[], int]
    find_problem: Callable[[], str | None]


def main(arguments: Sequence[str], desktop: Desktop | None = None) -> int:
    """Run a command, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy console has no Å
    limit_library_threads()
    try:
        return app.main(arguments, "cryomend", standalone_mode=False, obj=desktop) or 0
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except click.Abort:
        return _INTERRUPTED
    except CryomendError as error:
        print(f"cryomend: {error}", file=sys.stderr)
        if isinstance(error, Cancelled):
            return _INTERRUPTED
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    except MemoryError:
        print("cryomend: Out of memory. Use --symmetry or fewer --threads, or work on one part.", file=sys.stderr)
        return _FAILED


def limit_library_threads() -> None:
    """Our own threads fill the cores. This takes effect only before numpy is imported."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def command_names() -> list[str]:
    return list(app.commands)


def _run(job: str, options: dict[str, Any]) -> None:
    from cryomend.cli.display import shown_progress

    given = {name: value for name, value in options.items() if value is not None}
    with shown_progress() as progress:
        result = getattr(cryomend, job)(**given, progress=progress)
    print(result.summary())


class _Commands(click.Group):
    def list_commands(self, _: click.Context) -> list[str]:
        """In the order of their definition, where click would sort them."""
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(cryomend.__version__, message="cryomend %(version)s")
def app() -> None:
    """Turn a rough protein model and a 3-5 Å cryo-EM map into an accurate atomic model.

    With no command, `cryomend [FILE...]` opens the window on any models, maps or saved project.
    """


def _add_job(name: str, summary: str, parameters: list[click.Parameter]) -> None:
    def run(**options: Any) -> None:
        _run(name.replace("-", "_"), options)

    app.command(name, params=parameters, help=f"{summary}\n\n{o.ABOUT_FILES}", short_help=summary)(run)


_add_job(
    "refine",
    "Place, rebuild and relax a model, and fit its B factors.",
    [
        *o.MODEL_AND_MAP,
        o.OUT,
        *o.MAPS,
        o.flag("--full-map-pass", "End against the full map, which gives up cross-validation."),
        *o.TARGET,
        *o.ASSEMBLY,
        *o.PARTS,
        o.flag("--trim", "Remove the residues that the map does not show."),
        o.option("--pae", "FILE", "A predictor's aligned errors, to find domains."),
        *o.SEARCH,
        o.THREADS,
        o.SCHEDULER,
        o.option("--checkpoints", "FOLDER", "Keep finished rounds here. By default, beside --out until the end."),
        o.ENSEMBLE,
        o.JSON,
    ],
)
_add_job(
    "validate",
    "Score any program's model, and list where it is probably wrong.",
    [
        *o.MODEL_AND_MAP,
        *o.MAPS,
        o.SYMMETRY,
        o.RESTRAINTS,
        o.choice(
            "--depth",
            ("fit", "quick", "deep"),
            "deep",
            "fit: correlations and FSC. quick: also geometry and triage. deep: also a trial rebuild.",
        ),
        o.THREADS,
        o.JSON,
        o.option("--csv", "FILE", "Write tables: residues here, the rest beside it."),
        o.option("--report", "FILE", "Write a report as one HTML file."),
        o.option("--maps", "FOLDER", "Write sharpened, difference and model maps."),
    ],
)
_add_job(
    "dock",
    "Search the whole map for a rigid model.",
    [
        *o.MODEL_AND_MAP,
        o.OUT,
        o.option("--copies", "N", "How many copies to place.", int, default=1),
        *o.MAPS,
        o.THREADS,
        o.JSON,
    ],
)
_add_job(
    "complete",
    "Build the gaps and ends that the map shows, and leave the rest.",
    [
        *o.MODEL_AND_MAP,
        o.OUT,
        *o.MAPS,
        *o.TARGET,
        o.option("--select", "RESIDUES", "Build only beside these.", str),
        *o.ASSEMBLY,
        *o.SEARCH,
        o.THREADS,
        o.JSON,
    ],
)
_add_job(
    "register",
    "Rank a segment's registers, in both directions.",
    [
        *o.MODEL_AND_MAP,
        o.option("--select", "RESIDUES", "One stretch of chain, such as A:12-40.", str, required=True),
        o.OUT,
        *o.MAPS,
        o.option("--sequence", "FASTA", "The sequence to thread, if not the chain's."),
        *o.ASSEMBLY,
        *o.SEARCH,
        o.THREADS,
        o.ENSEMBLE,
        o.JSON,
    ],
)
_add_job("fit-b", "Fit B factors, and move nothing.", [*o.MODEL_AND_MAP, o.OUT, *o.MAPS, *o.ASSEMBLY, *o.PARTS, o.JSON])
_add_job(
    "batch",
    "Refine many starts against one map, and rank them.",
    [
        o.MODELS,
        o.option("--map", "MAP", "The map. Optional with --half-maps."),
        o.option("--out -o", "FOLDER", "Where the models and their ranking go.", required=True),
        *o.MAPS,
        o.SEQUENCE,
        *o.ASSEMBLY,
        *o.SEARCH,
        o.THREADS,
        o.SCHEDULER,
    ],
)


@app.command(params=[o.option("--out -o", "FOLDER", "Refine into this folder, with no window."), o.EFFORT, o.THREADS])
@click.pass_obj
def demo(desktop: Desktop | None, /, **options: Any) -> int:
    """Open the bundled haemoglobin example."""
    if options["out"] is not None:
        _run("demo", options)
        return 0
    if desktop is None:
        raise InputError("The window is not available here. Give --out FOLDER.")
    return desktop.open_demo()


@app.command()
@click.pass_obj
def doctor(desktop: Desktop | None) -> int:
    """Check the installation, and print remedies."""
    from cryomend.cli.doctor import examine

    findings = examine(desktop.find_problem if desktop else None)
    for finding in findings:
        print(f"{'ok     ' if finding.healthy else 'PROBLEM'}  {finding.subject}: {finding.detail}")
    return 0 if all(finding.healthy for finding in findings) else _FAILED
