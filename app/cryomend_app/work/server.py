"""The worker process's side: run each task that arrives, and send back how it goes."""

from __future__ import annotations

import os
import queue
import signal
import threading
import time
import traceback
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

from cryomend.errors import Cancelled, CryomendError
from cryomend.progress import Progress, Update

STOP = "stop"
COMPILING = "Compiling (first run only)"
UPDATE_INTERVAL = 0.1


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""
    """A traceback, where the fault is ours."""
    stopped: bool = False


def serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in the terminal is the window's to handle
    tasks: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, tasks), daemon=True).start()
    from numba.core.event import install_listener  # not at the top: the window imports this module too

    from cryomend.cli.display import CompileNotice

    while True:
        (function, arguments), stop = tasks.get()
        reporter = _Reporter(connection)
        try:
            with install_listener("numba:compile", CompileNotice(reporter.compiling)):
                result = function(Progress(reporter, stop), *arguments)
            connection.send(result)
        except CryomendError as error:
            connection.send(Failure(str(error), stopped=isinstance(error, Cancelled)))
        except MemoryError:
            connection.send(Failure("There is not enough memory. Crop the map, or work on a selection."))
        except Exception as error:
            connection.send(Failure(f"Something went wrong inside cryomend: {error!r}", traceback.format_exc()))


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


class _Reporter:
    """Passes updates on, but for those that come too fast to read and hold nothing new."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self._last, self._sent_at = Update("", 0.0), 0.0

    def compiling(self, _: str) -> None:
        self(Update(COMPILING, self._last.fraction))

    def __call__(self, update: Update) -> None:
        with self._lock:
            news = update.model is not None or update.correlation is not None or update.stage != self._last.stage
            if news or time.monotonic() > self._sent_at + UPDATE_INTERVAL:
                self._connection.send(update)
                self._last, self._sent_at = replace(update, model=None), time.monotonic()
