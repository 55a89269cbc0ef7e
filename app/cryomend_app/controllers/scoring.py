"""Scores the model whenever it, its maps or its settings change."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend_app.background import single_shot
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.scores import Scores
from cryomend_app.preferences import Preferences
from cryomend_app.worker import tasks
from cryomend_app.worker.map_files import MapFiles
from cryomend_app.worker.process import COMPILING, Task, Worker
from cryomend_app.worker.server import Failure

PAUSE_BEFORE_DEEP = 3000
"""Milliseconds without an edit before the slow search for better registers and loops takes the cores."""
REMEMBERED = 30
"""How many models' scores are kept, so that undo brings them back at once."""


def offer_symmetry(found: tasks.Finished, document: Document, notices: Notices) -> None:
    notices.tell(found.headline, (f"Use {found.symmetry}", partial(document.set_options, symmetry=found.symmetry)))


class Scoring(QObject):
    status_changed = pyqtSignal()
    voxel_size_offered = pyqtSignal(str, float)
    dock_offered = pyqtSignal(str)
    mates_appeared = pyqtSignal()

    def __init__(self, document: Document, notices: Notices, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker(self, patience=10.0)
        self._status = ""
        self._document, self._notices, self._preferences = document, notices, preferences
        self._subject: tuple[Model, MapFiles, bool] | None = None
        self._known: dict[tuple[Model, MapFiles, bool], Scores] = {}
        self._task: Task | None = None
        self._held = False
        self._said: set[object] = set()
        self._deepen = single_shot(self, PAUSE_BEFORE_DEEP, self._look_deeper)
        document.state_changed.connect(self._consider)
        document.options_changed.connect(self._consider)
        document.replaced.connect(self._forget)
        self.worker.compiling_changed.connect(self.status_changed)

    @property
    def status(self) -> str:
        """Why the scores on show are missing or not final, if so."""
        return f"{COMPILING}…" if self.worker.compiling else self._status

    def hold(self, held: bool) -> None:
        """Leave the cores to a job or a repair."""
        if held != self._held:
            self._held, scores = held, self._document.scores
            if self._subject in self._known and scores and not scores.deep:
                self.worker.drop(self._task)
                self._show(self._known[self._subject])

    def take(self, target: MapFiles, scores: Scores) -> None:
        """Scores that a validation job has found."""
        if self._subject and self._subject[:2] == (scores.model, target):
            self.worker.drop(self._task)
            self._show(scores)

    def close(self) -> None:
        self._deepen.stop()
        self.worker.close()

    def _forget(self) -> None:
        self._said.clear()
        self._known.clear()

    def _consider(self) -> None:
        document, before = self._document, self._subject
        try:
            target = MapFiles.of(document)
            assert document.model
            self._subject = (document.model, target, document.state.saw_test_map)
        except InputError as missing:
            self._subject = None
            self._set_status(str(missing))
        if self._subject == before and (document.scores or self._task):
            return
        self._deepen.stop()
        self.worker.drop(self._task)
        self._task = None
        if not before or not self._subject or before[1] != self._subject[1]:
            document.show(scores=None, operators=None)
        if self._subject in self._known:
            self._show(self._known[self._subject])
        elif self._subject:
            self._ask(deep=False)

    def _look_deeper(self) -> None:
        """First for a symmetry to offer, once for each map."""
        assert self._subject
        model, target, _ = self._subject

        def triage() -> None:
            if not self._document.mostly_wrong():  # such a model needs refining, whatever a search would add
                self._ask(deep=True)

        if target.symmetry or target.fingerprints in self._said:
            triage()
            return

        def offer(found: tasks.Finished) -> None:
            self._said.add(target.fingerprints)
            if found.symmetry:
                offer_symmetry(found, self._document, self._notices)
            triage()

        self._task = self.worker.submit(
            Task(tasks.find_symmetry, (model, target), offer, lambda _: offer(tasks.Finished("")))
        )

    def _ask(self, deep: bool) -> None:
        assert self._subject
        self._set_status("Looking for better registers and loops…" if deep else "Scoring…")
        earlier = self._document.scores.sealed if self._document.scores and not deep else None
        arguments = (*self._subject, earlier, deep, self._preferences.threads)
        self._task = self.worker.submit(Task(tasks.score, arguments, self._done, self._failed, gives_way=deep))

    def _done(self, found: tasks.Scored) -> None:
        assert self._subject
        model, target, _ = self._subject
        for note in found.notes:
            if note not in self._said and note not in model.header.notes:
                self._said.add(note)
                self._notices.tell(note)
        if found.misfit and target not in self._said:
            self._said.add(target)
            if found.voxel_size:
                self.voxel_size_offered.emit(found.misfit, found.voxel_size)
            else:
                self.dock_offered.emit(found.misfit)
        if found.scores is None:
            self._document.show(scores=None, operators=None)
            self._set_status(found.misfit)
            return
        self._show(found.scores.of(model))

    def _show(self, scores: Scores) -> None:
        assert self._subject
        self._known = dict([*self._known.items(), (self._subject, scores)][-REMEMBERED:])
        results = tuple(
            replace(each, figures=scores.figures) if each.model is scores.model else each
            for each in self._document.results
        )
        had_mates = self._document.operators is not None
        self._document.show(scores=scores, operators=scores.operators, results=results)
        if scores.operators is not None and not had_mates:
            self.mates_appeared.emit()
        self._set_status("")
        if scores.deep or self._held or not self._preferences.searches_when_idle:
            self._deepen.stop()
        else:
            self._deepen.start()

    def _failed(self, failure: Failure) -> None:
        if self._subject not in self._known:
            self._document.show(scores=None, operators=None)
        self._set_status("" if self._document.scores else failure.message)
        if failure.message not in self._said:
            self._said.add(failure.message)
            self._notices.fail(failure)

    def _set_status(self, status: str) -> None:
        self._status = status
        self.status_changed.emit()
