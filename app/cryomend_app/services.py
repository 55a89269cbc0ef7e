"""The document, its controllers, and the commands that need several of them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtWidgets import QMainWindow

from cryomend.errors import CryomendError
from cryomend.maps.density_map import VOXEL_RANGE
from cryomend_app.controllers.computed_maps import ComputedMaps
from cryomend_app.controllers.job_queue import JobQueue
from cryomend_app.controllers.maps import Maps
from cryomend_app.controllers.navigation import Navigation
from cryomend_app.controllers.notices import Notices
from cryomend_app.controllers.repairs import Repairs
from cryomend_app.controllers.scoring import Scoring
from cryomend_app.document.document import Document
from cryomend_app.document.settings import parse_length, parse_resolution
from cryomend_app.files.dialogs import FileDialogs
from cryomend_app.files.exports import MODEL_FILTERS, Exports
from cryomend_app.files.opening import Opener
from cryomend_app.files.project_files import ProjectFiles
from cryomend_app.panels import dialogs
from cryomend_app.panels.commands import Commands
from cryomend_app.panels.notice_bar import NoticeBar
from cryomend_app.panels.widgets import label
from cryomend_app.panels.workspace import Workspace
from cryomend_app.preferences import Preferences
from cryomend_app.scene.pointer import HABITS, Pointer
from cryomend_app.scene.view import View
from cryomend_app.theme import THEMES, Theme, apply_theme, style_sheet
from cryomend_app.worker.map_files import NoResolution


class Services(QMainWindow):
    """The window as its menus know it."""

    workspace: Workspace
    notice_bar: NoticeBar

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self._use_theme(THEMES.get(preferences.text("theme"), THEMES["dark"]))
        document, notices = self.document, self.notices = Document(), Notices()
        self.commands = Commands(self, self._refused)
        self.view = View(document, self.theme)
        self.pointer = Pointer(self.view, label(kind="floating"))
        self.navigation = Navigation(document, self.view, notices)
        self.maps = Maps(document, notices, self)
        self.jobs = JobQueue(document, notices, self.preferences, self)
        self.scoring = Scoring(document, notices, self.preferences, self)
        self.repairs = Repairs(document, notices, self.preferences, self)
        self.computed_maps = ComputedMaps(document, self.maps, notices, self.scoring.worker)
        self.opener = Opener(document, self.maps, notices, self.scoring.worker, self)
        self._dialogs = FileDialogs(self, self.preferences)
        self.exports = Exports(document, self.view, self.maps, self._dialogs, notices, self.scoring.worker, self)
        self.files = ProjectFiles(
            self, document, self.view, self.opener, self._dialogs, notices, self.preferences, self.jobs
        )

    def set_theme(self, name: str) -> None:
        self.preferences.set("theme", name)
        self._use_theme(THEMES[name])
        self.view.set_theme(self.theme)

    def set_habits(self, habits: str) -> None:
        self.pointer.habits = habits if habits in HABITS else "chimerax"
        self.preferences.set("habits", self.pointer.habits)

    def apply_suggestion(self) -> None:
        if (kind := self.repairs.suggestion()) == "refine":
            self.jobs.add("refine", on_selection=True)
        elif kind in ("delete", "start"):
            self.commands[kind].trigger()
        else:
            self.repairs.ask(kind)

    def toggle_pulling(self) -> None:
        self.pointer.pull_mode = not self.pointer.pull_mode
        self.notices.hinted.emit(
            "Drag an atom to pull it. Esc lets go, and Undo takes a pull back." * self.pointer.pull_mode
        )
        self.repairs.prepare()

    def escape(self) -> None:
        if self.repairs.active:
            self.repairs.reject()
        else:
            self.notice_bar.dismiss_all()
        self.view.setFocus()

    def refine_many(self) -> None:
        for path in self._dialogs.to_open(
            "Refine many starts", ["Models (*.pdb* *.ent *.cif *.mmcif *.gz)", *MODEL_FILTERS]
        ):
            self.jobs.add("refine", path)

    def ask_voxel_size(
        self, why: str = "Leave it empty to go by the maps' headers.", paths: list[Path] | None = None
    ) -> None:
        def apply(text: str) -> None:
            if text or not paths:
                self.opener.set_voxel_size(parse_length(text, "voxel size", *VOXEL_RANGE) if text else None, paths)

        size = self.document.state.voxel_size
        self._ask(
            "Voxel size", f"{why}\n\nThe voxel size of every map, in ångströms:", f"{size:g}" if size else "", apply
        )

    def _ask(self, title: str, question: str, text: str, apply: Callable[[str], None]) -> None:
        dialogs.ask_text(self, title, question, text, lambda answer: self.commands.attempt(partial(apply, answer)))

    def _refused(self, error: CryomendError, again: Callable[[], Any]) -> None:
        def go_on(text: str) -> None:
            self.document.set_options(resolution=parse_resolution(text))
            again()

        if isinstance(error, NoResolution):
            self._ask(
                "Resolution", "The map's resolution, in ångströms, as your processing program reported it:", "", go_on
            )
        else:
            self.notices.fail(error)

    def _use_theme(self, theme: Theme) -> None:
        self.theme = theme
        apply_theme(theme)
        self.setStyleSheet(style_sheet(theme))
