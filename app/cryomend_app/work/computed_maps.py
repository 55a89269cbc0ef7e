"""Difference, sharpened and model maps. A difference map on show follows the model as it is edited."""

from __future__ import annotations

from functools import partial

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend_app.document.document import Document
from cryomend_app.document.open_map import Contents, OpenMap, first_level
from cryomend_app.maps import Maps
from cryomend_app.notices import Notices
from cryomend_app.work import tasks
from cryomend_app.work.target import Target
from cryomend_app.work.worker import Task, Worker

NAMES = {"difference": "Difference map", "sharpened": "Sharpened map", "model": "Model map"}


class ComputedMaps:
    def __init__(self, document: Document, maps: Maps, notices: Notices, worker: Worker) -> None:
        self._document, self._maps, self._notices, self._worker = document, maps, notices, worker
        self._followed: Model | None = None
        self._task: Task | None = None
        document.changed.connect(self._follow)

    def add(self, kind: str) -> None:
        """For a difference map that is there already, show or hide it."""
        if kind == "difference" and (old := self._find(kind)):
            self._maps.set_visible(old.key, not self._document.look.maps[old.key].visible)
            return
        arguments = (kind, self._document.model, Target.of(self._document))
        self._notices.hinted.emit(f"Computing the {NAMES[kind].lower()}…")
        done = partial(self._take, kind, self._document.model)
        self._worker.submit(Task(tasks.computed_map, arguments, done, self._notices.fail))

    def _find(self, kind: str) -> OpenMap | None:
        return next((each for each in self._document.state.maps if each.name == NAMES[kind] and not each.path), None)

    def _take(self, kind: str, model: Model | None, contents: Contents) -> None:
        document, old = self._document, self._find(kind)
        if document.model is None:
            return
        added = OpenMap(NAMES[kind], "difference" if kind == "difference" else "view", None, contents)
        kept = tuple(each for each in document.state.maps if each is not old)
        if kind == "difference":
            self._followed = model
        else:
            for each in kept:
                document.set_map_style(
                    each.key, visible=each.role == "difference" and document.look.maps[each.key].visible
                )
        self._maps.add_style(added, 3.0 if kind == "difference" else first_level(contents, "view", model), visible=True)
        document.edit(f"Add the {NAMES[kind].lower()}", maps=(*kept, added))
        self._maps.make_current(added.key)
        self._notices.hinted.emit(
            "Green: density that the model lacks. Magenta: atoms that the map lacks." if kind == "difference" else ""
        )

    def _follow(self) -> None:
        document, shown = self._document, self._find("difference")
        if not shown or not document.look.maps[shown.key].visible or document.model is self._followed:
            return
        self._followed = document.model
        self._worker.drop(self._task)
        try:
            arguments = ("difference", document.model, Target.of(document))
        except InputError:
            return
        self._task = self._worker.submit(Task(tasks.computed_map, arguments, partial(document.refresh_map, shown.key)))
