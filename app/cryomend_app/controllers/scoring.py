"""Scores the model whenever it, its maps or its settings change."""

from dataclasses import replace
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import InputError
from cryomend.jobs.answers import Scored, Scores
from cryomend_app.background import single_shot
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.preferences import Preferences
from cryomend_app.worker import tasks
from cryomend_app.worker.map_files import MapFiles
from cryomend_app.worker.process import COMPILING, Task, Worker
from cryomend_app.worker.server import Failure
from cryomend_app.worker.tasks import Subject

PAUSE_BEFORE_DEEP = 3000
"""Milliseconds without an edit before the slow search for better registers and loops takes the cores."""
MISFIT = "misfit"
"""The topic of the notice that the model does not fit."""
REMEMBERED = 30
"""How many models' scores are kept, so that undo brings them back at once."""


def offer_symmetry(found: tasks.Finished, document: Document, notices: Notices) -> None:
    notices.tell(found.headline, (f"Use {found.symmetry}", partial(document.set_options, symmetry=found.symmetry)))


class Scoring(QObject):
    status_changed = pyqtSignal()
    misfit_found = pyqtSignal(str, object)
    """Why, and the voxel size that would mend it, if one would."""
    mates_appeared = pyqtSignal()

    def __init__(self, document: Document, notices: Notices, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker(self, patience=10.0)
        self._status = ""
        self._document, self._notices, self._preferences = document, notices, preferences
        self._subject: Subject | None = None
        self._known: dict[Subject, Scores] = {}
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
            self._subject = Subject.of(document)
        except InputError as missing:
            self._subject = None
            self._set_status(str(missing))
        if self._subject == before and (document.scores or self._task):
            return
        self._deepen.stop()
        self.worker.drop(self._task)
        self._task = None
        self._notices.withdrawn.emit(MISFIT)  # the scoring that follows says it again, if it still holds
        if not before or not self._subject or before.maps != self._subject.maps:
            document.set_scores(None)
        if self._subject in self._known:
            self._show(self._known[self._subject])
        elif self._subject:
            self._ask(deep=False)

    def _look_deeper(self) -> None:
        """First for a symmetry to offer, once for each map."""
        assert self._subject
        target = self._subject.maps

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
            Task(tasks.find_symmetry, (self._subject,), offer, lambda _: offer(tasks.Finished("")))
        )

    def _ask(self, deep: bool) -> None:
        assert self._subject
        self._set_status("Looking for better registers and loops…" if deep else "Scoring…")
        earlier = self._document.scores.sealed if self._document.scores and not deep else None
        arguments = (self._subject._replace(threads=self._preferences.threads), "score", earlier, deep)
        self._task = self.worker.submit(Task(tasks.ask, arguments, self._done, self._failed, gives_way=deep))

    def _done(self, found: Scored) -> None:
        assert self._subject
        model, target = self._subject[:2]
        for note in found.notes:
            if note not in self._said and note not in model.header.notes:
                self._said.add(note)
                self._notices.tell(note)
        if found.misfit and (found.scores is None or target not in self._said):
            self._said.add(target)
            self.misfit_found.emit(found.misfit, found.voxel_size)
        if found.scores is None:
            self._document.set_scores(None)
            self._set_status(found.misfit)
            return
        self._show(replace(found.scores, model=model))

    def _show(self, scores: Scores) -> None:
        assert self._subject
        self._known = dict([*self._known.items(), (self._subject, scores)][-REMEMBERED:])
        had_mates = self._document.operators is not None
        self._document.set_scores(scores)
        if scores.operators is not None and not had_mates:
            self.mates_appeared.emit()
        self._set_status("")
        if scores.deep or self._held or not self._preferences.searches_when_idle:
            self._deepen.stop()
        else:
            self._deepen.start()

    def _failed(self, failure: Failure) -> None:
        if self._subject not in self._known:
            self._document.set_scores(None)
        self._set_status("" if self._document.scores else failure.message)
        if failure.message not in self._said:
            self._said.add(failure.message)
            self._notices.fail(failure)

    def _set_status(self, status: str) -> None:
        self._status = status
        self.status_changed.emit()
