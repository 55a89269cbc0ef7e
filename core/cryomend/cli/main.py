"""The command line. Each command hands its options, under the same names, to the job of the same name."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import cryomend
from cryomend.cli import options as o
from cryomend.errors import Cancelled, CryomendError, InputError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@dataclass(frozen=True)
class Desktop:
    """What the command line asks of the window's package, which it may not import."""

    open_demo: Callable[[], int]
    find_problem: Callable[[], str | None]


def main(arguments: Sequence[str], desktop: Desktop | None = None) -> int:
    """Run a command, and return its exit code: 2 for bad input, 1 for another failure and 130 if interrupted."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy console has no Å
    # Our own threads fill the cores. This takes effect only because numpy is not imported yet.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    try:
        app(list(arguments), prog_name="cryomend", obj=desktop)
    except SystemExit as end:
        return int(end.code or 0)
    except CryomendError as error:
        print(f"cryomend: {error}", file=sys.stderr)
        return 130 if isinstance(error, Cancelled) else 2 if isinstance(error, InputError) else 1
    except MemoryError:
        print("cryomend: Out of memory. Use --symmetry or fewer --threads, or work on one part.", file=sys.stderr)
        return 1
    return 0


def command_names() -> list[str]:
    return list(typer.main.get_group(app).commands)


def _run(job: str, arguments: dict[str, Any]) -> None:
    from cryomend.cli.display import shown_progress

    plain = {name: value.value if isinstance(value, Enum) else value for name, value in arguments.items()}
    if job in ("refine", "demo") and plain.get("threads") != 1:
        from cryomend.refinement.warm_up import compile_ahead

        compile_ahead()
    with shown_progress() as progress:
        result = getattr(cryomend, job)(**{k: v for k, v in plain.items() if v is not None}, progress=progress)
    print(result.summary())


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cryomend {cryomend.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Turn a rough protein model and a 3-5 Å cryo-EM map into an accurate atomic model.

    With no command, `cryomend [FILE...]` opens the window on any models, maps or saved project.
    """


@app.command()
def refine(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    out: o.Out,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    full_map_pass: Annotated[
        bool, Option("--full-map-pass", help="End against the full map, which gives up cross-validation.")
    ] = False,
    voxel_size: o.VoxelSize = None,
    sequence: o.Sequence = None,
    alignment: o.Alignment = None,
    symmetry: o.Symmetry = None,
    unit_only: o.UnitOnly = False,
    select: o.Select = None,
    freeze: o.Freeze = None,
    pae: o.Pae = None,
    restraints: o.Restraints = None,
    exclude_fragments: o.ExcludeFragments = None,
    effort: o.EffortOption = o.Effort.standard,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
    checkpoints: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished rounds here. By default, beside --out until the end.")
    ] = None,
    ensemble: o.Ensemble = None,
    json: o.Json = None,
) -> None:
    """Place, rebuild and relax a model in a map, and fit its B factors."""
    _run("refine", locals())


@app.command()
def validate(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    symmetry: o.Symmetry = None,
    restraints: o.Restraints = None,
    depth: Annotated[
        o.Depth, Option(help="fit: correlations and FSC. quick: also geometry and triage. deep: also a trial rebuild.")
    ] = o.Depth.deep,
    threads: o.Threads = None,
    json: o.Json = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write tables: residues here, the rest beside it.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a report as one HTML file.")] = None,
    maps: Annotated[Path | None, Option(metavar="FOLDER", help="Write sharpened, difference and model maps.")] = None,
) -> None:
    """Score any program's model, and list where it is probably wrong."""
    _run("validate", locals())


@app.command()
def dock(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    out: o.Out,
    copies: Annotated[int, Option(metavar="N", help="How many copies to place.")] = 1,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    json: o.Json = None,
) -> None:
    """Search the whole map for a rigid model."""
    _run("dock", locals())


@app.command()
def complete(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    out: o.Out,
    sequence: o.Sequence = None,
    alignment: o.Alignment = None,
    select: Annotated[str | None, Option(metavar="RESIDUES", help="Build only beside these.")] = None,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    symmetry: o.Symmetry = None,
    unit_only: o.UnitOnly = False,
    restraints: o.Restraints = None,
    exclude_fragments: o.ExcludeFragments = None,
    effort: o.EffortOption = o.Effort.standard,
    seed: o.Seed = 0,
    json: o.Json = None,
) -> None:
    """Build the gaps and ends that the map shows, and leave the rest."""
    _run("complete", locals())


@app.command()
def register(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    select: Annotated[str, Option(metavar="RESIDUES", help="One stretch of chain, such as A:12-40.")],
    out: o.Out,
    sequence: Annotated[
        Path | None, Option(metavar="FASTA", help="The sequence to thread, if not the chain's.")
    ] = None,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    symmetry: o.Symmetry = None,
    unit_only: o.UnitOnly = False,
    restraints: o.Restraints = None,
    exclude_fragments: o.ExcludeFragments = None,
    effort: o.EffortOption = o.Effort.standard,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    ensemble: o.Ensemble = None,
    json: o.Json = None,
) -> None:
    """Rank a segment's registers, in both directions."""
    _run("register", locals())


@app.command()
def fit_b(
    model: o.Model,
    map: o.Map = None,
    *,
    resolution: o.Resolution = None,
    out: o.Out,
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    symmetry: o.Symmetry = None,
    unit_only: o.UnitOnly = False,
    select: o.Select = None,
    freeze: o.Freeze = None,
    json: o.Json = None,
) -> None:
    """Fit B factors, and move nothing."""
    _run("fit_b", locals())


@app.command()
def batch(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="The starts, as PDB or mmCIF files.")],
    *,
    map: Annotated[Path | None, Option("--map", metavar="MAP", help="The map. Optional with --half-maps.")] = None,
    resolution: o.Resolution = None,
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where the models and their ranking go.")],
    test_map: o.TestMap = None,
    half_maps: o.HalfMaps = None,
    voxel_size: o.VoxelSize = None,
    sequence: o.Sequence = None,
    symmetry: o.Symmetry = None,
    unit_only: o.UnitOnly = False,
    restraints: o.Restraints = None,
    exclude_fragments: o.ExcludeFragments = None,
    effort: o.EffortOption = o.Effort.standard,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Refine many starts against one map, and rank them."""
    _run("batch", locals())


@app.command()
def demo(
    context: typer.Context,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FOLDER", help="Refine into this folder, with no window.")
    ] = None,
    effort: o.EffortOption = o.Effort.standard,
    threads: o.Threads = None,
) -> None:
    """Open the bundled haemoglobin example."""
    if out is not None:
        _run("demo", {"out": out, "effort": effort, "threads": threads})
    elif context.obj is None:
        raise InputError("The window is not available here. Give --out FOLDER.")
    else:
        raise typer.Exit(context.obj.open_demo())


@app.command()
def doctor(context: typer.Context) -> None:
    """Check the installation, and print remedies."""
    from cryomend.cli.doctor import examine

    findings = examine(context.obj and context.obj.find_problem)
    for finding in findings:
        print(f"{'ok     ' if finding.healthy else 'PROBLEM'}  {finding.subject}: {finding.detail}")
    raise typer.Exit(0 if all(finding.healthy for finding in findings) else 1)
