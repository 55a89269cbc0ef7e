"""The worker process's side: run each task that arrives, and send back how it goes."""

from __future__ import annotations

import gc
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from traceback import format_exception

from cryomend.errors import Cancelled, CryomendError
from cryomend.progress import Progress, Update

STOP = "stop"
UPDATE_INTERVAL = 0.1
"""Seconds: about as fast as anyone can read a progress bar."""


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""
    """A traceback, where the fault is ours."""
    stopped: bool = False

    @staticmethod
    def of(error: BaseException) -> Failure:
        if isinstance(error, CryomendError):
            return Failure(str(error), stopped=isinstance(error, Cancelled))
        if isinstance(error, MemoryError):
            return Failure("There is not enough memory. Crop the map, or work on a selection.")
        return Failure(f"Something went wrong inside cryomend: {error!r}", "".join(format_exception(error)))


@dataclass(frozen=True)
class Compiling:
    """numba has begun, or has finished, compiling a kernel that is not in the cache."""

    begun: bool


def serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in the terminal is the window's to handle
    gc.set_threshold(200_000)  # as for the command line: see launch.py
    tasks: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, tasks), daemon=True).start()
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending:
            connection.send(message)

    _announce_compiling(send)
    while True:
        (function, arguments), stop = tasks.get()
        try:
            send(function(Progress(_Reporter(send), stop), *arguments))
        except Exception as error:
            send(Failure.of(error))


def _listen(connection: Connection, tasks: queue.SimpleQueue) -> None:
    stop = threading.Event()
    try:
        while True:
            if (message := connection.recv()) == STOP:
                stop.set()
            else:
                stop = threading.Event()
                tasks.put((message, stop))
    finally:
        os._exit(0)  # the window has gone, even if it was killed


def _announce_compiling(send: Callable[[object], None]) -> None:
    from numba.core import event  # not at the top: the window imports this module too

    class Announcer(event.Listener):
        depth = 0  # a kernel compiles those that it calls, all under numba's one lock

        def on_start(self, _: event.Event) -> None:
            self.depth += 1
            if self.depth == 1:
                send(Compiling(True))

        def on_end(self, _: event.Event) -> None:
            self.depth -= 1
            if self.depth == 0:
                send(Compiling(False))

    event.register("numba:compile", Announcer())


class _Reporter:
    """Passes updates on, but for those that come too fast to read and hold nothing new."""

    def __init__(self, send: Callable[[object], None]) -> None:
        self._send = send
        self._last, self._sent_at = Update("", 0.0), 0.0

    def __call__(self, update: Update) -> None:
        news = update.model is not None or update.correlation is not None or update.stage != self._last.stage
        if news or time.monotonic() > self._sent_at + UPDATE_INTERVAL:
            self._send(update)
            self._last, self._sent_at = replace(update, model=None), time.monotonic()
