"""What must be settled before Qt starts."""

from __future__ import annotations

import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from cryomend.cli.main import limit_library_threads

if TYPE_CHECKING:
    from PyQt6.QtGui import QSurfaceFormat

COMMAND_LINE_WORKS = "The commands that need no window, such as `cryomend refine`, still work."
NO_DISPLAY = (
    "There is no display to open a window on: DISPLAY is not set. Log in to a desktop or connect with `ssh -Y`. "
    + COMMAND_LINE_WORKS
)
NO_OPENGL = (
    "The window needs OpenGL 3.2, which this display does not offer. Update the graphics driver, or install Mesa's "
    "software renderer (Debian and Ubuntu: `sudo apt install libgl1 libegl1 libgl1-mesa-dri libglx-mesa0`). "
    + COMMAND_LINE_WORKS
)
NO_QT = (
    "Qt could not start: {cause}\nIf the display is reachable, a system library is missing. On Debian and Ubuntu: "
    "`sudo apt install libgl1 libegl1 libxkbcommon-x11-0 libdbus-1-3 libfontconfig1 libxcb-cursor0 libxcb-icccm4 "
    "libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 libxcb-image0 libxcb-render-util0 libxcb-randr0`. "
    + COMMAND_LINE_WORKS
)
PATIENCE = 60.0


def prepare_process() -> None:
    os.environ["QT_API"] = "pyqt6"
    limit_library_threads()  # workers inherit this
    # X11, through XWayland if need be: the embedded view crashes under Wayland in some versions of pyvistaqt.
    if (
        sys.platform == "linux"
        and os.environ.get("DISPLAY")
        and os.environ.get("QT_QPA_PLATFORM", "wayland").startswith("wayland")
    ):
        os.environ["QT_QPA_PLATFORM"] = "xcb"


def surface_format() -> QSurfaceFormat:
    from PyQt6.QtGui import QSurfaceFormat

    wanted = QSurfaceFormat()
    wanted.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    wanted.setVersion(3, 2)
    return wanted


class OpenGLProbe:
    """Tries Qt and OpenGL in a child process, because both abort the process that they fail in."""

    def __init__(self) -> None:
        prepare_process()
        context = multiprocessing.get_context("spawn")
        self._answers, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_try_opengl, args=(sender,), daemon=True)
        self._process.start()
        sender.close()

    def problem(self) -> str | None:
        """Waits for the answer: what is wrong and how to mend it, or None."""
        try:
            return self._answers.recv() if self._answers.poll(PATIENCE) else NO_QT.format(cause="it did not answer.")
        except (EOFError, OSError):
            return NO_OPENGL
        finally:
            self._process.kill()
            self._process.join()
            self._answers.close()


def probe_opengl() -> str | None:
    return OpenGLProbe().problem()


def _try_opengl(answers: Connection) -> None:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        answers.send(NO_DISPLAY)
        return
    try:
        from PyQt6.QtCore import QtMsgType, qInstallMessageHandler
        from PyQt6.QtGui import QGuiApplication, QOpenGLContext
    except ImportError as error:
        answers.send(NO_QT.format(cause=error))
        return
    said: list[str] = []

    def listen(kind: QtMsgType, _: object, message: str | None) -> None:
        said.append(message or "")
        if kind == QtMsgType.QtFatalMsg:
            answers.send(
                NO_OPENGL if QGuiApplication.platformName() and "GL" in said[-1] else NO_QT.format(cause=said[0])
            )
            os._exit(1)

    qInstallMessageHandler(listen)
    application = QGuiApplication(["cryomend"])
    context = QOpenGLContext(application)
    context.setFormat(surface_format())
    usable = context.create() and not context.isOpenGLES() and context.format().version() >= (3, 2)
    answers.send(None if usable else NO_OPENGL)
