"""Puts the parts together."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QApplication, QMainWindow, QMenu, QPlainTextEdit, QStackedWidget

from cryomend.errors import CryomendError
from cryomend_app import menus
from cryomend_app.background import single_shot
from cryomend_app.controllers.computed_maps import ComputedMaps
from cryomend_app.controllers.job_queue import JobQueue
from cryomend_app.controllers.maps import Maps
from cryomend_app.controllers.navigation import Navigation
from cryomend_app.controllers.notices import Notices
from cryomend_app.controllers.repairs import Repairs
from cryomend_app.controllers.scoring import Scoring
from cryomend_app.document.document import Document
from cryomend_app.document.settings import VOXEL_RANGE, parse_length, parse_resolution
from cryomend_app.files.dialogs import FileDialogs
from cryomend_app.files.exports import MODEL_FILTERS, Exports
from cryomend_app.files.opening import Opener
from cryomend_app.files.project_files import ProjectFiles
from cryomend_app.panels import dialogs
from cryomend_app.panels.commands import Commands
from cryomend_app.panels.contents import ContentsPanel
from cryomend_app.panels.curves import CurvesPanel
from cryomend_app.panels.jobs import JobsPanel
from cryomend_app.panels.notice_bar import NoticeBar
from cryomend_app.panels.refine import RefinePanel
from cryomend_app.panels.results import ResultsPanel
from cryomend_app.panels.segments import SegmentsPanel
from cryomend_app.panels.sequence import SequencePanel
from cryomend_app.panels.welcome import Welcome
from cryomend_app.panels.widgets import column, holding, label
from cryomend_app.panels.workspace import Workspace
from cryomend_app.preferences import Preferences
from cryomend_app.scene.pointer import HABITS, Pointer
from cryomend_app.scene.view import View
from cryomend_app.theme import THEMES, apply_theme, style_sheet
from cryomend_app.worker import warm_up
from cryomend_app.worker.map_files import NoResolution
from cryomend_app.worker.process import Task

HINT = "Drag to turn · wheel to zoom · click an atom to centre it · N for the next segment · F1 for all keys"


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self.theme = THEMES.get(preferences.text("theme"), THEMES["dark"])
        apply_theme(self.theme)
        self.setStyleSheet(style_sheet(self.theme))
        self.setAcceptDrops(True)
        self._warming = False
        self._close_again = single_shot(self, 100, self.close)
        self._make_services()
        menus.build_menus(self)
        self._make_panels()
        self._connect()
        self.set_habits(preferences.text("habits"))
        if not self.restoreGeometry(preferences.layout("window")) and (screen := QApplication.primaryScreen()):
            room = screen.availableGeometry()
            self.resize(room.size() if room.width() <= 1600 else room.size() * 0.85)
        self._refresh()
        self.files.offer_recovery()

    def _make_services(self) -> None:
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

    def _make_panels(self) -> None:
        document, commands = self.document, self.commands
        self.toolbar = menus.build_toolbar(self)
        self.addToolBar(self.toolbar)
        self.contents = ContentsPanel(document, self.maps)
        self.refine_panel = RefinePanel(document, self.jobs, commands, self.notices)
        self.segments = SegmentsPanel(document, self.navigation, self.repairs, self.scoring, commands)
        self.results = ResultsPanel(document, self.exports)
        self.sequence = SequencePanel(document, self.theme)
        self.curves = CurvesPanel(document, self.navigation, self.theme)
        self.jobs_panel = JobsPanel(self.jobs, self.theme)
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)
        self.workspace = Workspace(
            holding(column(self.contents, self.refine_panel, None, spacing=14, margin=10)),
            self.view,
            {"Segments": self.segments, "Results": self.results},
            {"Sequence": self.sequence, "Curves": self.curves, "Jobs": self.jobs_panel, "Log": self.log},
            self.preferences,
        )
        self.welcome = Welcome(commands["open"], commands["demo"], lambda path: self.files.open([path]))
        self.welcome.list_recent(self.preferences.recent)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.workspace)
        self.setCentralWidget(self._pages)
        self.notice_bar = NoticeBar(self.welcome)
        self._hint = label(HINT, "muted")
        self._hint.setIndent(8)
        if status := self.statusBar():
            status.addWidget(self._hint)
            status.setSizeGripEnabled(False)
            self.notices.hinted.connect(lambda text: status.showMessage(text, 0 if text.endswith("…") else 6000))

    def _connect(self) -> None:
        document, repairs, jobs, attempt = self.document, self.repairs, self.jobs, self.commands.attempt
        self.notices.posted.connect(self.notice_bar.post)
        self.notices.logged.connect(self.log.appendPlainText)
        self.view.stage.background.failed.connect(self.notices.fail)
        for signal in (document.changed, repairs.changed, jobs.changed):
            signal.connect(self._refresh)
        document.replaced.connect(self.notice_bar.dismiss_all)
        document.selection_changed.connect(repairs.prepare)
        self.commands.field_entered.connect(self.view.setFocus)
        self.commands.about_to_run.connect(self.refine_panel.take_fields)
        self.opener.opened.connect(partial(self.view.show_all, turn=True))
        self.opener.voxel_size_needed.connect(self._ask_voxel_size_for)
        self.scoring.voxel_size_offered.connect(
            lambda why, size: self.notices.tell(why, (f"Use {size:g} Å", partial(self.opener.set_voxel_size, size)))
        )
        self.scoring.dock_offered.connect(
            lambda why: self.notices.tell(why, ("Dock", self.commands["job dock"].trigger))
        )
        self.scoring.mates_appeared.connect(self.view.show_mates)
        jobs.scored.connect(self.scoring.take)
        jobs.moved_far.connect(self.view.show_all)
        self.segments.offers.appeared.connect(partial(self.workspace.open_page, "Segments"))
        self.segments.offers.finished.connect(self.view.setFocus)
        self.sequence.chosen.connect(self.view.show_selection)
        self.pointer.contoured.connect(self.maps.step_level)
        self.pointer.pulled.connect(lambda atom, xyz: attempt(partial(self._pull, atom, xyz)))
        self.pointer.released.connect(repairs.release)
        repairs.pull_lost.connect(self.pointer.let_go)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self.commands.lend_keys)

    @property
    def idle(self) -> bool:
        """Whether nothing is being read, written, computed or drawn."""
        threads = (self.opener.background, self.exports, self.view)
        return all(part.idle for part in (*threads, self.jobs.worker, self.scoring.worker, self.repairs.worker))

    def set_theme(self, name: str) -> None:
        self.theme = self.sequence.theme = self.curves.theme = self.jobs_panel.theme = THEMES[name]
        self.preferences.set("theme", name)
        apply_theme(self.theme)
        self.setStyleSheet(style_sheet(self.theme))
        self.view.set_theme(self.theme)
        self.curves.refresh()
        self.jobs_panel.refresh()

    def set_habits(self, habits: str) -> None:
        self.pointer.habits = habits if habits in HABITS else "chimerax"
        self.preferences.set("habits", self.pointer.habits)
        self._hint.setText(HINT.replace("wheel", "right drag") if habits == "coot" else HINT)

    def warm_up(self) -> None:
        """Start the workers while the user is still choosing files or looking."""

        def ended(_: object) -> None:
            self._warming = False
            self.repairs.worker.submit(Task(warm_up.for_repairs))
            self._refresh()

        # Meanwhile the idle triage and the repair worker wait, or on a first run all three would compile the same.
        self._warming = True
        self.scoring.worker.submit(Task(warm_up.for_scoring))
        self.jobs.worker.submit(Task(warm_up.for_jobs, (self.preferences.threads,), ended, ended, gives_way=True))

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

    def ask_voxel_size(self) -> None:
        self._ask_voxel_size_for("Leave it empty to go by the maps' headers.", [])

    def _ask_voxel_size_for(self, why: str, paths: list[Path]) -> None:
        def apply(text: str) -> None:
            if text or not paths:
                self.opener.set_voxel_size(parse_length(text, "voxel size", *VOXEL_RANGE) if text else None, paths)

        size = self.document.state.voxel_size
        self._ask(
            "Voxel size", f"{why}\n\nThe voxel size of every map, in ångströms:", f"{size:g}" if size else "", apply
        )

    def _ask(self, title: str, question: str, text: str, apply: Callable[[str], None]) -> None:
        dialogs.ask_text(self, title, question, text, lambda answer: self.commands.attempt(partial(apply, answer)))

    def _pull(self, atom: int, xyz: Any) -> None:
        try:
            self.repairs.pull(atom, xyz)
        except CryomendError as error:
            self.pointer.let_go()
            self.notices.fail(error)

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

    def _refresh(self) -> None:
        document = self.document
        empty = document.model is None and not document.state.maps
        if empty != self.toolbar.isHidden() or empty != (self._pages.currentWidget() is self.welcome):
            self.toolbar.setVisible(not empty)
            self._hint.setVisible(not empty)
            self._pages.setCurrentWidget(self.welcome if empty else self.workspace)
            self.notice_bar.float_over(self.welcome if empty else self.view)
            self.welcome.list_recent(self.preferences.recent)
            (self.welcome if empty else self.view).setFocus()
        self.setWindowTitle("cryomend" if empty else f"{document.name}{' •' * document.modified} – cryomend")
        self.scoring.hold(self._warming or self.jobs.running is not None or self.repairs.active)
        self.commands.refresh()

    def createPopupMenu(self) -> QMenu | None:
        """Qt's own would offer to hide the toolbar, with no way back."""
        return None

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_paths(event):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event:
            self.files.open(_dropped_paths(event))
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would have the file manager delete the files
            event.accept()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """Waits for any file that is being exported."""
        if event and not self.exports.idle:
            self._close_again.start()
            event.ignore()
            return
        if event and not self.files.may_close():
            event.ignore()
            return
        self.preferences.set("layout/window", self.saveGeometry())
        self.workspace.remember_layout()
        self.shut_down()

    def shut_down(self) -> None:
        threads = (self.opener.background, self.exports.background, self.files.autosave)
        for part in (*threads, self.jobs.worker, self.repairs.worker, self.scoring):
            part.close()
        self.view.shut_down()


def _dropped_paths(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
