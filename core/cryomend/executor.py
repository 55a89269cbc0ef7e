"""Runs a job's independent tasks."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from cryomend.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor:
    def __init__(self, threads: int | None = None) -> None:
        self.workers = threads or os.cpu_count() or 1

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def map(
        self,
        function: Callable[[Task, threading.Event], Result],
        tasks: Sequence[Task],
        progress: Progress | None = None,
        stage: str = "Refining",
    ) -> list[Result]:
        progress = progress or Progress()
        stop = threading.Event()
        with ThreadPoolExecutor(self.workers) as pool:
            futures = [pool.submit(function, task, stop) for task in tasks]
            pending: set[Any] = set(futures)
            try:
                while pending:
                    done, pending = wait(pending, 0.05, FIRST_COMPLETED)
                    progress.check()
                    for future in done:
                        future.result()
                        progress.report(stage, 1 - len(pending) / len(futures))
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]
