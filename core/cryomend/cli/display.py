"""A job's progress and result in a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from cryomend.progress import Progress, Update

COMPILING = "Compiling for this computer. Later runs skip this."


class CompileNotice(event.Listener):
    """Speaks once, when numba first compiles a kernel instead of loading it from the cache."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._first = say, threading.Lock()

    def on_start(self, _: event.Event) -> None:
        if self._first.acquire(blocking=False):
            self._say(COMPILING)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A bar on standard error or, if that is not a terminal, a line for each stage."""
    with (
        _bar() if sys.stderr.isatty() else _lines() as (listener, say),
        event.install_listener("numba:compile", CompileNotice(say)),
    ):
        yield Progress(listener)


Outputs = tuple[Callable[[Update], None], Callable[[str], None]]


@contextmanager
def _bar() -> Iterator[Outputs]:
    from rich import console, progress

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description:<34}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[fit]}"),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("Reading", total=1.0, fit="")

        def show(update: Update) -> None:
            bar.update(task, description=update.stage, completed=update.fraction)
            if update.remark:
                bar.console.print(update.remark, markup=False)
            if update.correlation is not None:
                bar.update(task, fit=f"CC {update.correlation:.3f}")

        yield show, bar.console.print


@contextmanager
def _lines() -> Iterator[Outputs]:
    shown: set[tuple[str, int]] = set()

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def show(update: Update) -> None:
        if update.remark:
            say(update.remark)
        if (step := (update.stage, int(update.fraction * 10))) not in shown:
            shown.add(step)
            say(f"{update.fraction:4.0%}  {update.stage}")

    yield show, say
