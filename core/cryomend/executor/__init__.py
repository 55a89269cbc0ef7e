"""Runs a job's independent tasks: on this machine's threads or on a Dask cluster, with checkpoints."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cryomend.errors import InputError
from cryomend.executor.checkpoints import Checkpoints
from cryomend.executor.cores import usable_cores
from cryomend.files import PathLike
from cryomend.progress import Progress

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_POLL_SECONDS = 0.05


class Executor:
    """`scheduler` is the address of a Dask scheduler. `checkpoints` is a folder for the results of finished tasks.

    Tasks and results are data that `plain_data` can carry. A task's result must depend on nothing but the task.
    """

    def __init__(
        self, threads: int | None = None, scheduler: str | None = None, checkpoints: PathLike | None = None
    ) -> None:
        self._pool = _cluster(scheduler) if scheduler else _Threads(threads or usable_cores())
        self._checkpoints = None if checkpoints is None else Checkpoints(Path(checkpoints))
        self.resumed = 0
        """How many results came from checkpoints."""

    @property
    def workers(self) -> int:
        """How many tasks run at once."""
        return self._pool.workers

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def map(
        self,
        function: Callable[[Task, threading.Event], Answer],
        tasks: Sequence[Task],
        progress: Progress | None = None,
        stage: str = "Refining",
    ) -> list[Answer]:
        """`function(task, stop)` for each task, in order. It should return or raise soon after `stop` is set."""
        progress = progress or Progress()
        progress.report(stage, 0)
        checkpoints = self._checkpoints
        keys = checkpoints.keys(function, tasks) if checkpoints else []
        results: dict[int, Answer] = checkpoints.load(keys) if checkpoints else {}
        self.resumed += len(results)
        waiting = [index for index in range(len(tasks)) if index not in results]
        finished: queue.SimpleQueue = queue.SimpleQueue()

        def finish(index: int, future: Any) -> None:
            finished.put((index, future))

        with self._pool.running(function, [tasks[index] for index in waiting]) as futures:
            for index, future in zip(waiting, futures, strict=True):
                future.add_done_callback(partial(finish, index))
            while len(results) < len(tasks):
                progress.check()
                try:
                    index, future = finished.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    if self.workers == 0:
                        progress.report("Waiting for the cluster's workers", len(results) / len(tasks))
                    continue
                results[index] = self._pool.result(future)
                if checkpoints:
                    checkpoints.save(keys[index], results[index])
                progress.report(stage, len(results) / len(tasks))
        return [results[index] for index in range(len(tasks))]


class _Threads:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    @contextmanager
    def running(self, function: Callable, tasks: list) -> Iterator[list[Future]]:
        stop, pool = threading.Event(), ThreadPoolExecutor(self.workers)
        try:
            yield [pool.submit(function, task, stop) for task in tasks]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def result(self, future: Future) -> Any:
        return future.result()

    def close(self) -> None:
        pass


def _cluster(address: str) -> Any:
    try:
        from cryomend.executor.cluster import Cluster
    except ImportError as error:
        raise InputError(f"A scheduler needs Dask ({error}). Install cryomend with its [cluster] extra.") from error
    return Cluster(address)
