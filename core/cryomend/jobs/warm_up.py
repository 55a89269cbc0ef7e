"""What a process can do for later jobs while the user is still choosing files."""

from importlib import import_module

import cryomend
from cryomend.progress import Progress


def for_scoring(_: Progress) -> None:
    import_module("cryomend.jobs.workbench")


def for_repairs(_: Progress | None = None) -> None:
    from cryomend.refinement.warm_up import compile_search

    compile_search()


def for_jobs(progress: Progress, threads: int | None) -> None:
    """On a first run, a small refinement compiles every kernel, in the order that the user's own would."""
    from cryomend.compiled import awaits_caching
    from cryomend.energy.minimiser import minimise

    refine, demo = cryomend.refine, cryomend.demo_files()  # which imports the engine
    if awaits_caching(minimise.__name__):
        refine(
            demo.model, demo.map, demo.resolution, select="A:13-23", effort="quick", threads=threads, progress=progress
        )
