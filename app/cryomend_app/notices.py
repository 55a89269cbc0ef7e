"""Messages for the user, which never block the window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from traceback import format_exception

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import CryomendError
from cryomend_app.work.server import Failure

# The core's messages name options of the command line.
_IN_THE_WINDOW = {
    " with --voxel-size": " under Map > Voxel size",
    "such as --voxel-size": "such as",
    " with --resolution": " under Refine",
    " with --half-maps": "",
    "--symmetry model": "The symmetry “model”",
}


@dataclass(frozen=True)
class Notice:
    text: str
    error: bool = False
    offers: tuple[tuple[str, Callable[[], None]], ...] = ()
    """Buttons, each a label and what it does."""
    details: str = ""


class Notices(QObject):
    posted = pyqtSignal(Notice)
    logged = pyqtSignal(str)
    hinted = pyqtSignal(str)
    """A passing remark for the status bar."""

    def tell(self, text: str, *offers: tuple[str, Callable[[], None]], error: bool = False, details: str = "") -> None:
        for flag, words in _IN_THE_WINDOW.items():
            text = text.replace(flag, words)
        self.posted.emit(Notice(text, error, offers, details))
        self.logged.emit(f"{text}\n{details}".strip())

    def fail(self, cause: Failure | BaseException) -> None:
        if isinstance(cause, Failure):
            self.tell(cause.message, error=True, details=cause.details)
        elif isinstance(cause, CryomendError):
            self.tell(str(cause), error=True)
        else:
            details = "".join(format_exception(cause))
            self.tell(f"Something went wrong inside cryomend: {cause!r}", error=True, details=details)
