"""What an empty window shows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QFrame, QLabel

from cryomend_app.panels.widgets import action_button, button, column, empty_out, label, row


class Welcome(QFrame):
    def __init__(self, open_files: QAction, demo: QAction, open_project: Callable[[Path], None]) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self._open_project, self._recent = open_project, column(spacing=0)
        self.demo = action_button(demo, "Try the demo")
        self.demo.setStyleSheet("padding: 5px 14px")
        self.invitation = _centred("Drop a map here, with a model or its sequences", "large")
        zone = QFrame()
        zone.setObjectName("dropZone")
        zone.setMinimumWidth(560)
        zone.setLayout(
            column(
                self.invitation,
                _centred("MRC or CCP4, with PDB, mmCIF or FASTA. Add half maps if you have them.", "muted"),
                row(None, action_button(open_files, "Open files…", "primary"), self.demo, None, spacing=10),
                spacing=16,
                margin=44,
            )
        )
        title = _centred("cryomend", "title")
        purpose = _centred("Build or mend an atomic model in a cryo-EM map, and see what is still wrong.", "muted")
        self.setLayout(column(None, column(title, purpose), row(None, zone, None), self._recent, None, spacing=26))

    def list_recent(self, paths: list[Path]) -> None:
        empty_out(self._recent)
        if paths:
            self._recent.addWidget(_centred("Recent projects", "heading"))
        for path in paths:
            link = button(f"{path.stem}  ·  {path.parent.name}", partial(self._open_project, path), "link", str(path))
            self._recent.addWidget(link, alignment=Qt.AlignmentFlag.AlignHCenter)


def _centred(text: str, kind: str) -> QLabel:
    made = label(text, kind)
    made.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return made
