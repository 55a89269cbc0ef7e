"""The `demo` job: the bundled example, refined with no window."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cryomend.files import PathLike, atomic_path, make_folder
from cryomend.jobs.refine import refine
from cryomend.jobs.result import Result
from cryomend.library.demo import demo_files
from cryomend.progress import Progress


def demo(
    out: PathLike | None = None,
    *,
    effort: str = "standard",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Refine the example. The folder `out` gets refined.cif, refined.json, report.html and copies of the inputs."""
    files = demo_files()
    run = partial(refine, files.model, files.map, files.resolution, effort=effort, threads=threads, progress=progress)
    if out is None:
        return run()
    make_folder(out)
    for source in (files.model, files.map):
        if not (copy := Path(out, source.name)).exists():
            with atomic_path(copy) as temporary:
                temporary.write_bytes(source.read_bytes())
    result = run(out=Path(out, "refined.cif"), json=Path(out, "refined.json"))
    assert result.validation is not None
    result.validation.save_report(report := Path(out, "report.html"))
    return replace(result, written=(*result.written, report))
