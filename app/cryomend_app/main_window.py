"""Lays out the panels, and wires them to the services."""

from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QApplication, QMenu, QPlainTextEdit, QStackedWidget

from cryomend.errors import CryomendError
from cryomend.jobs import warm_up
from cryomend_app import menus
from cryomend_app.background import single_shot
from cryomend_app.controllers.scoring import MISFIT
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
from cryomend_app.services import Services
from cryomend_app.worker.process import Task

HINT = "Drag to turn · wheel to zoom · click an atom to centre it · N for the next segment · F1 for all keys"


class MainWindow(Services):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__(preferences)
        self.setAcceptDrops(True)
        self._warming = False
        self._close_again = single_shot(self, 100, self.close)
        menus.build_menus(self)
        self._make_panels()
        self._connect()
        self.set_habits(preferences.text("habits"))
        if not self.restoreGeometry(preferences.layout("window")) and (screen := QApplication.primaryScreen()):
            room = screen.availableGeometry()
            self.resize(room.size() if room.width() <= 1600 else room.size() * 0.85)
        self._refresh()
        self.files.offer_recovery()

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
        self.notices.withdrawn.connect(self.notice_bar.withdraw)
        self.notices.logged.connect(self.log.appendPlainText)
        self.view.stage.background.failed.connect(self.notices.fail)
        for signal in (document.changed, repairs.changed, jobs.changed):
            signal.connect(self._refresh)
        document.replaced.connect(self.notice_bar.dismiss_all)
        document.selection_changed.connect(repairs.prepare)
        self.commands.field_entered.connect(self.view.setFocus)
        self.commands.about_to_run.connect(self.refine_panel.take_fields)
        self.opener.opened.connect(partial(self.view.show_all, turn=True))
        self.opener.voxel_size_needed.connect(self.ask_voxel_size)
        self.scoring.misfit_found.connect(self._offer_remedy)
        self.scoring.mates_appeared.connect(self.view.show_mates)
        jobs.scored.connect(self.scoring.take)
        jobs.flip_wanted.connect(self.opener.flip_maps)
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
        super().set_theme(name)
        self.sequence.theme = self.curves.theme = self.jobs_panel.theme = self.theme
        self.curves.refresh()
        self.jobs_panel.refresh()

    def set_habits(self, habits: str) -> None:
        super().set_habits(habits)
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

    def _offer_remedy(self, why: str, size: float | None) -> None:
        resize = (f"Use {size or 0:g} Å", partial(self.opener.set_voxel_size, size))
        placing = [(title, self.commands[f"job {title.lower()}"].trigger) for title in ("Dock", "Build")]
        self.notices.tell(why, *[resize] if size else placing, topic=MISFIT)

    def _pull(self, atom: int, xyz: Any) -> None:
        try:
            self.repairs.pull(atom, xyz)
        except CryomendError as error:
            self.pointer.let_go()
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
