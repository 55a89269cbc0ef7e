"""Difference, sharpened and model maps. A difference map on show follows the model and the map that it is of."""

from functools import partial

from cryomend.errors import InputError
from cryomend_app.controllers.maps import Maps
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.first_level import first_level
from cryomend_app.document.open_map import Contents, OpenMap
from cryomend_app.worker import tasks
from cryomend_app.worker.process import Task, Worker
from cryomend_app.worker.tasks import Subject

NAMES = {"difference": "Difference map", "sharpened": "Sharpened map", "model": "Model map"}
DIFFERENCE_LEVEL = 3.0
"""In σ, which is the difference map's unit: the level that crystallographers use."""


class ComputedMaps:
    def __init__(self, document: Document, maps: Maps, notices: Notices, worker: Worker) -> None:
        self._document, self._maps, self._notices, self._worker = document, maps, notices, worker
        self._followed: Subject | None = None
        self._task: Task | None = None
        document.changed.connect(self._follow)

    def add(self, kind: str) -> None:
        """For a difference map that is there already, show or hide it."""
        if kind == "difference" and (old := self._find(kind)):
            self._maps.set_visible(old.key, not self._document.look.maps[old.key].visible)
            return
        subject = Subject.of(self._document)
        self._notices.hinted.emit(f"Computing the {NAMES[kind].lower()}…")
        done = partial(self._take, kind, subject)
        self._worker.submit(Task(tasks.computed_map, (subject, kind), done, self._notices.fail))

    def _subject(self) -> Subject | None:
        try:
            return Subject.of(self._document)
        except InputError:
            return None

    def _find(self, kind: str) -> OpenMap | None:
        return next((each for each in self._document.state.maps if each.name == NAMES[kind] and not each.path), None)

    def _take(self, kind: str, subject: Subject, contents: Contents) -> None:
        document, old = self._document, self._find(kind)
        if not (now := self._subject()) or now.maps != subject.maps:  # its maps have been closed or changed meanwhile
            self._notices.hinted.emit("")
            return
        added = OpenMap(NAMES[kind], "difference" if kind == "difference" else "view", None, contents)
        kept = tuple(each for each in document.state.maps if each is not old)
        if kind == "difference":
            self._followed = subject
        else:
            for each in kept:
                document.set_map_style(
                    each.key, visible=each.role == "difference" and document.look.maps[each.key].visible
                )
        level = DIFFERENCE_LEVEL if kind == "difference" else first_level(contents, "view", subject.model)
        self._maps.add_style(added, level, visible=True)
        document.edit(f"Add the {NAMES[kind].lower()}", maps=(*kept, added))
        self._maps.make_current(added.key)
        self._notices.hinted.emit(
            "Green: density that the model lacks. Magenta: atoms that the map lacks." if kind == "difference" else ""
        )

    def _follow(self) -> None:
        document, shown = self._document, self._find("difference")
        if shown and document.look.maps[shown.key].visible and (subject := self._subject()) != self._followed:
            self._followed = subject
            self._worker.drop(self._task)
            if subject:
                done = partial(document.refresh_map, shown.key)
                self._task = self._worker.submit(Task(tasks.computed_map, (subject, "difference"), done))
