"""The command line. Each command hands its options, under the same names, to the job of the same name."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

import cryomend
from cryomend.cli.options import ABOUT_FILES, parameters
from cryomend.errors import Cancelled, CryomendError, InputError
from cryomend.jobs.catalogue import JOBS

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


for _name, _kind in JOBS.items():
    app.command(
        _name.replace("_", "-"),
        params=parameters(_name, _kind.options),
        help=f"{_kind.purpose}.\n\n{ABOUT_FILES}",
        short_help=f"{_kind.purpose}.",
    )(lambda job=_name, **options: _run(job, options))


@app.command("demo", params=parameters("demo", ["out", "effort", "threads"]))
@click.pass_obj
def open_demo(desktop: Desktop | None, /, **options: Any) -> int:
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
