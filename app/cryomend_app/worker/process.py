"""The window's handle on a worker process."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.progress import Update
from cryomend_app.background import single_shot
from cryomend_app.worker.server import STOP, Compiling, Failure, serve

COMPILING = "Compiling (first run only)"
CRASHED = Failure(
    "The worker process ended unexpectedly, perhaps for lack of memory. Your work is untouched, so you can try again."
)


def ignore(*_: object) -> None:
    pass


@dataclass(eq=False)
class Task:
    """A call of `function(progress, *arguments)` in the worker."""

    function: Callable[..., Any]
    arguments: tuple = ()
    done: Callable[[Any], None] = ignore
    failed: Callable[[Failure], None] = ignore
    updated: Callable[[Update], None] = ignore
    gives_way: bool = False
    """Work that nobody asked for: it is stopped for any other task, and begun again afterwards."""
    dropped: bool = False


class Worker(QObject):
    """Runs tasks in order in one process, which starts when first needed and again after it dies."""

    compiling_changed = pyqtSignal()
    _received = pyqtSignal(object, object)

    def __init__(self, parent: QObject, patience: float) -> None:
        """A task that takes more than `patience` seconds to stop is killed with its process."""
        super().__init__(parent)
        self.process: Any = None
        self.compiling = False
        self._connection: Connection | None = None
        self._reader: threading.Thread | None = None
        self._sender = ThreadPoolExecutor(1)
        self._waiting: list[Task] = []
        self._running: Task | None = None
        self._closed = False
        self._overdue = single_shot(self, round(1000 * patience), lambda: self.process.kill())
        self._received.connect(self._receive)

    @property
    def idle(self) -> bool:
        return self._running is None and not self._waiting

    def submit(self, task: Task) -> Task:
        self._waiting.append(task)
        if self._running and self._running.gives_way and not task.gives_way:
            self._ask_to_stop()
        self._start_next()
        return task

    def drop(self, task: Task | None) -> None:
        """Stop a task, or take it off the queue. None of its callbacks is called again."""
        if task is None or task.dropped:
            return
        task.dropped = True
        if task in self._waiting:
            self._waiting.remove(task)
        elif task is self._running:
            self._ask_to_stop()
            self._overdue.start()

    def close(self) -> None:
        self._closed, self._running = True, None
        self._waiting.clear()
        self._overdue.stop()
        self._end_process()
        self._sender.shutdown()

    def _ask_to_stop(self) -> None:
        assert self._connection
        self._sender.submit(self._connection.send, STOP)

    def _start_next(self) -> None:
        if self._running or not self._waiting or self._closed:
            return
        if self._connection is None:
            self._start_process()
        assert self._connection
        self._running = task = min(self._waiting, key=lambda each: each.gives_way)
        self._waiting.remove(task)
        self._sender.submit(self._send, self._connection, task)

    def _start_process(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self._reader = threading.Thread(target=self._read, args=(self._connection,), daemon=True)
        self._reader.start()

    def _end_process(self) -> None:
        if self._connection and self._reader:
            self.process.kill()
            self.process.join()
            self._reader.join()
            self._sender.submit(self._connection.close)
        self._connection = None

    def _send(self, connection: Connection, task: Task) -> None:
        with suppress(OSError):  # the reader reports a dead process
            connection.send((task.function, task.arguments))

    def _read(self, connection: Connection) -> None:
        try:
            while True:
                self._received.emit(connection, connection.recv())
        except (EOFError, OSError):
            self._received.emit(connection, CRASHED)

    def _receive(self, connection: Connection, message: Any) -> None:
        task = self._running
        if connection is not self._connection:
            return
        if isinstance(message, Update):
            if task and not task.dropped:
                task.updated(message)
            return
        if isinstance(message, Compiling):
            self._set_compiling(message.begun)
            return
        if message is CRASHED:
            self._end_process()
            self._set_compiling(False)
        self._running = None
        self._overdue.stop()
        try:
            if task and not task.dropped:
                self._conclude(task, message)
        finally:
            self._start_next()

    def _conclude(self, task: Task, outcome: Any) -> None:
        if not isinstance(outcome, Failure):
            task.done(outcome)
        elif outcome.stopped and task.gives_way:
            self._waiting.append(task)
        else:
            task.failed(outcome)

    def _set_compiling(self, compiling: bool) -> None:
        self.compiling = compiling
        self.compiling_changed.emit()
