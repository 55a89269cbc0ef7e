"""Getting about: every list, track, plot and key selects residues and flies to them through here."""

import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend.model.selection import select_residues
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.residues import residue_text
from cryomend_app.scene.view import View


class Navigation:
    def __init__(self, document: Document, view: View, notices: Notices) -> None:
        self._document, self._view, self._notices = document, view, notices
        self._selected_in: Model | None = None

    def go_to(self, first: int, last: int) -> None:
        self._selected_in = self._document.model
        self._document.select_range(first, last)
        self._view.show_selection()

    def go_to_text(self, text: str) -> None:
        """A selection such as A:12-40,B. A bare number is looked for in the selected chain."""
        model, text = self._document.model, text.strip()
        if model is None or not text:
            return
        if ":" not in text and text.lstrip("-")[:1].isdigit() and text not in model.chain:
            text = f"{model.chain[self._document.selection.argmax()]}:{text}"
        try:
            self._document.select(select_residues(model, text))
        except InputError as error:
            self._notices.fail(error)
        else:
            self._view.show_selection()

    def step_residue(self, step: int) -> None:
        """From the selection's end, or from the residue at the centre of the view."""
        if (model := self._document.model) is None:
            return
        if len(selected := np.flatnonzero(self._document.selection)):
            residue = int(np.clip(selected[-1 if step > 0 else 0] + step, 0, model.residue_count - 1))
        else:
            residue = int(np.linalg.norm(model.xyz[model.central_atoms] - self._view.camera.centre, axis=1).argmin())
        self.go_to(residue, residue)
        self._notices.hinted.emit(residue_text(model, residue))

    def step_problem(self, step: int) -> None:
        problems, selection = self._document.open_problems(), self._document.selection
        if not problems:
            self._notices.hinted.emit("No segment is left to inspect.")
            return
        here = [index for index, each in enumerate(problems) if selection[each.first : each.last + 1].any()]
        if here and self._selected_in is self._document.model:
            problem = problems[(here[0] + step) % len(problems)]
        else:  # a repair has reordered the list
            problem = problems[min(range(len(problems)), key=lambda index: index in here)]
        self.go_to(problem.first, problem.last)
