"""Starts the window."""

from __future__ import annotations

import gc
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from cryomend_app.platform_setup import OpenGLProbe, surface_format

if TYPE_CHECKING:
    from PyQt6.QtWidgets import QApplication

WARM_UP_AFTER = 1500
"""Milliseconds, so that the workers do not delay the first picture."""


def run(files: list[Path], demo: bool) -> int:
    """Show the window until it is closed, and return the exit code."""
    probe = OpenGLProbe()
    gc.disable()  # imports make little garbage, so looking for it only delays the first picture
    try:
        from cryomend_app.main_window import MainWindow  # imported while the probe runs
    except ImportError:
        if problem := probe.problem():
            return _refuse(problem)
        raise
    if problem := probe.problem():
        return _refuse(problem)
    from cryomend_app.background import single_shot
    from cryomend_app.preferences import Preferences

    application = make_application()
    window = MainWindow(Preferences(platformdirs.user_config_path("cryomend", appauthor=False)))
    # PyQt aborts on an exception in a slot unless a hook takes it, and the user's work would go too.
    sys.excepthook = lambda _, error, __: window.notices.fail(error)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if demo:
        window.files.open_demo()
    window.files.open(files)
    window.show()
    gc.freeze()  # a full collection through all that is imported would stall the window
    gc.enable()
    single_shot(window, WARM_UP_AFTER, window.warm_up).start()
    return application.exec()


def make_application() -> QApplication:
    from PyQt6.QtGui import QSurfaceFormat
    from PyQt6.QtWidgets import QApplication

    from cryomend_app.panels.widgets import icon

    QSurfaceFormat.setDefaultFormat(surface_format())
    application = QApplication(["cryomend"])
    application.setStyle("Fusion")
    application.setApplicationName("cryomend")
    application.setDesktopFileName("cryomend")
    application.setWindowIcon(icon("cryomend"))
    return application


def _refuse(problem: str) -> int:
    print(f"cryomend: {problem}", file=sys.stderr)
    return 1
