"""Messages for the user, which never block the window."""

from collections.abc import Callable
from dataclasses import dataclass

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend_app.worker.server import Failure

# The core's messages name options of the command line.
_IN_THE_WINDOW = {
    " with --voxel-size": " under Map > Voxel size",
    "such as --voxel-size": "such as",
    " with --resolution": " under Refine",
    " with --half-maps": "",
    " with --model": "",
    "from a --model": "from a model",
    "--trim removes": "Shift+Del removes",
    "--build-side-chains builds them": "T builds one, and Options all",
    "--symmetry model": "The symmetry “model”",
}


@dataclass(frozen=True)
class Notice:
    text: str
    error: bool = False
    offers: tuple[tuple[str, Callable[[], None]], ...] = ()
    """Buttons, each a label and what it does."""
    details: str = ""
    topic: str = ""
    """By which it can be withdrawn."""


class Notices(QObject):
    posted = pyqtSignal(Notice)
    withdrawn = pyqtSignal(str)
    """A topic whose notices are no longer true."""
    logged = pyqtSignal(str)
    hinted = pyqtSignal(str)
    """A passing remark for the status bar."""

    def tell(
        self,
        text: str,
        *offers: tuple[str, Callable[[], None]],
        error: bool = False,
        details: str = "",
        topic: str = "",
    ) -> None:
        for flag, words in _IN_THE_WINDOW.items():
            text = text.replace(flag, words)
        self.posted.emit(Notice(text, error, offers, details, topic))
        self.logged.emit(f"{text}\n{details}".strip())

    def fail(self, cause: Failure | BaseException) -> None:
        failure = cause if isinstance(cause, Failure) else Failure.of(cause)
        self.tell(failure.message, error=True, details=failure.details)
