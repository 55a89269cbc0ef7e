"""Short work on threads, with results delivered on the window's thread."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal


class _Request(NamedTuple):
    work: Callable[[], Any]
    deliver: Callable[[Any], None]


class Background(QObject):
    """Runs one request at a time, in order. A request replaces a waiting one with the same key: the newest wins."""

    failed = pyqtSignal(Exception)
    _finished = pyqtSignal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1)
        self._waiting: dict[Hashable, _Request] = {}
        self._running = self._closed = False
        self._finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    @property
    def idle(self) -> bool:
        return not self._running and not self._waiting

    def run(self, work: Callable[[], Any], deliver: Callable[[Any], None], key: Hashable = None) -> None:
        self._waiting[object() if key is None else key] = _Request(work, deliver)
        self._start_next()

    def close(self) -> None:
        """Waits for the request in hand, which may be writing a file. The rest are dropped."""
        self._closed = True
        self._waiting.clear()
        self._thread.shutdown()

    def _start_next(self) -> None:
        if self._waiting and not self._running and not self._closed:
            self._running = True
            request = self._waiting.pop(next(iter(self._waiting)))
            self._thread.submit(request.work).add_done_callback(lambda future: self._finished.emit(request, future))

    def _finish(self, request: _Request, future: Future) -> None:
        try:
            if self._closed:
                return
            if error := future.exception():
                self.failed.emit(error)
            else:
                request.deliver(future.result())
        finally:
            self._running = False
            self._start_next()


def single_shot(parent: QObject, milliseconds: int, slot: Callable[[], object]) -> QTimer:
    """A timer that calls `slot` once, that long after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(slot)
    return timer
