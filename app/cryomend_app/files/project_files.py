"""Opening, saving, closing and recovering projects, without ever losing work."""

import time
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject
from PyQt6.QtWidgets import QMessageBox, QWidget

import cryomend
from cryomend.errors import InputError
from cryomend.files import check_output, plain_suffix
from cryomend_app.controllers.job_queue import JobQueue
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document, Project
from cryomend_app.files.autosave import Autosave
from cryomend_app.files.dialogs import FileDialogs
from cryomend_app.files.opening import Opener
from cryomend_app.files.project import SUFFIX, load_project, save_project
from cryomend_app.preferences import Preferences
from cryomend_app.scene.view import View

Button = QMessageBox.StandardButton
OPEN_FILTERS = [
    "Models, maps, sequences and projects "
    f"(*.pdb* *.ent *.cif *.mmcif *.mrc *.map *.ccp4 *.gz *.bz2 *.fasta *.fa *.json *{SUFFIX})",
    "All files (*)",
]


class ProjectFiles(QObject):
    def __init__(
        self, window: QWidget, document: Document, view: View, opener: Opener, dialogs: FileDialogs, notices: Notices,
        preferences: Preferences, jobs: JobQueue,
    ) -> None:  # fmt: skip
        super().__init__(window)
        self._window, self._document, self._view, self._opener = window, document, view, opener
        self._dialogs, self._notices, self._preferences, self._jobs = dialogs, notices, preferences, jobs
        self.autosave = Autosave(document, preferences.folder / "autosave", self._project, self)
        self.autosave.background.failed.connect(notices.fail)

    def choose(self) -> None:
        self.open(self._dialogs.to_open("Open", OPEN_FILTERS))

    def open(self, paths: list[Path]) -> None:
        project = next((path for path in paths if plain_suffix(path) == SUFFIX), None)
        others = [path for path in paths if plain_suffix(path) != SUFFIX]
        if project:
            self._opener.background.run(partial(load_project, project), partial(self._take, project.absolute(), others))
        elif others:
            self._opener.open(others)

    def open_demo(self) -> None:
        if self.close():
            demo = cryomend.demo_files()
            self._opener.open([demo.model, demo.map], demo.resolution)

    def save(self, ask: bool = False) -> bool:
        document, path = self._document, self._document.path
        if ask or path is None:
            path = self._dialogs.to_save("Save the project", document.name, [f"cryomend project (*{SUFFIX})"])
        if path is None:
            return False
        try:
            check_output(path, document.input_files)
            save_project(self._project(), path)
        except InputError as error:
            self._notices.fail(error)
            return False
        document.mark_saved(path)
        self._preferences.add_recent(path)
        self._notices.hinted.emit(f"Saved {path}")
        return True

    def close(self) -> bool:
        if allowed := self.may_close():
            self._document.reset()
        return allowed

    def may_close(self) -> bool:
        running = self._jobs.running is not None
        if not self._document.modified and not running:
            return True
        text = "A job is still running, and will be stopped. " * running + "Save your work as a project first?"
        answer = QMessageBox.warning(
            self._window, "Unsaved work", text, Button.Save | Button.Discard | Button.Cancel, Button.Save
        )
        if answer == Button.Save and running:
            self._jobs.stop_all()
        return answer == Button.Discard or (answer == Button.Save and self.save())

    def offer_recovery(self) -> None:
        for path in self.autosave.abandoned()[:1]:
            when = time.strftime("%d %B at %H:%M", time.localtime(path.stat().st_mtime)).lstrip("0")
            recover = partial(self._opener.background.run, partial(load_project, path), partial(self._recover, path))
            self._notices.tell(
                f"cryomend ended unexpectedly, with unsaved work from {when}.",
                ("Recover", recover),
                ("Discard", partial(self._discard, path)),
            )

    def _discard(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self.offer_recovery()

    def _project(self) -> Project:
        document = self._document
        return Project(
            document.state, document.results, document.look, document.options, self._view.viewpoint, document.path
        )

    def _take(self, path: Path, then_open: list[Path], project: Project) -> None:
        edited = self._document.path == path and self._document.modified
        if not self.may_close():
            return
        if edited and not self._document.modified:  # just saved over the file that was read
            self.open(then_open)
            return
        self._show(project, path)
        self._preferences.add_recent(path)
        self.open(then_open)

    def _recover(self, path: Path, project: Project) -> None:
        if self.may_close():
            self.autosave.adopt(path)
            self._show(project, project.path, saved=False)

    def _show(self, project: Project, path: Path | None, saved: bool = True) -> None:
        self._document.reset(project, path, saved)
        if project.viewpoint:
            self._view.restore(project.viewpoint)
        for note in project.notes:
            self._notices.tell(note, ("Find it…", self.choose), error=True)
