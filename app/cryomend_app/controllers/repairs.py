"""Local repairs: ask for alternatives, flip through them, accept or reject. And pulling."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import InputError
from cryomend.jobs.answers import Offer, Problem
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.movement import MovedStretch
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.residues import residue_text
from cryomend_app.preferences import Preferences
from cryomend_app.worker import tasks
from cryomend_app.worker.process import Task, Worker
from cryomend_app.worker.server import Failure


class Repair(NamedTuple):
    title: str
    key: str
    purpose: str
    least: int
    """A shorter selection is widened to this many residues. Zero means that the repair is of one residue."""


REPAIRS = {
    "rebuild": Repair("Rebuild", "R", "Replace the segment with the fragments that fit best", 5),
    "register": Repair("Registers", "G", "Slide the sequence along the backbone", 11),
    "relax": Repair("Relax", "X", "Minimise the segment in the map", 3),
    "rotamer": Repair("Rotamers", "T", "Step through a side chain's rotamers", 0),
    "flip": Repair("Flip peptide", "F", "Turn over the peptide after a residue", 0),
    "gap": Repair("Build gap", "B", "Build the missing residues beside the selection", 1),
}
MOST_RESIDUES = 60
"""By judgement: a longer stretch is work for a job, which shows its progress."""
OLD = -1
"""The index of the model as it is, among the offers."""


class Repairs(QObject):
    changed = pyqtSignal()
    pull_lost = pyqtSignal()

    def __init__(self, document: Document, notices: Notices, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker(self, patience=4.0)
        self.title = ""
        self.offers: list[Offer] = []
        self.index = OLD
        self._document, self._notices, self._preferences = document, notices, preferences
        self._base: Model | None = None
        """The model that the offers or the pull started from."""
        self._asked: tuple | None = None
        self._task: Task | None = None
        self._last_new = 0
        self._pull: tuple[int, np.ndarray, tasks.Subject] | None = None
        self._released = False
        self._prepared: tuple | None = None
        self.worker.compiling_changed.connect(self.changed)
        document.state_changed.connect(self._drop_if_outdated)

    @property
    def searching(self) -> bool:
        return self._task is not None and self._pull is None

    @property
    def active(self) -> bool:
        return self._base is not None

    def prepare(self) -> None:
        """Have the worker load the map and its kernels while the user is still looking."""
        try:
            subject = self._subject()
        except InputError:
            return
        if subject != self._prepared and self.worker.idle:
            self._prepared = subject
            self.worker.submit(Task(tasks.ask, (subject, "prepare")))

    def problem(self) -> Problem | None:
        """The listed problem that is selected, or nearly: a new scoring may move its ends."""
        return next((each for each in self._document.problems() if self._is_selected(each.first, each.last)), None)

    def move(self) -> tuple[int, int, MovedStretch] | None:
        """The same among the stretches that the last refinement moved far."""
        return next((each for each in self._document.moves() if self._is_selected(*each[:2])), None)

    def _is_selected(self, first: int, last: int) -> bool:
        selection = self._document.selection
        return bool(2 * selection[first : last + 1].sum() > max(selection.sum(), last - first + 1))

    def suggestion(self) -> str:
        """A kind of repair, "delete", "start", or "refine" where the selection is more than a repair takes."""
        selection, problem, move = self._document.selection, self.problem(), self.move()
        if move and (not problem or move[:2] == self._document.segment):
            return "start"
        if problem and problem.repair == "delete":
            return "delete"
        if selection.sum() > MOST_RESIDUES or (selection.any() and not self._document.segment):
            return "refine"
        model = self._document.model
        if model and selection.any() and not is_amino_acid(model)[selection].any():
            return "relax"
        return problem.repair if problem else "rebuild"

    def ask(self, kind: str) -> None:
        """Asking again for what is on offer steps to the next alternative."""
        if self._asked == (kind, self._document.segment) and self.active:
            self.step(1)
            return
        opened = self._document.state.opened_model or self._document.model
        method, detail = ("build_gap", opened) if kind == "gap" else ("repair", kind)
        self._request(kind, REPAIRS[kind].title, self._subject(), *self._stretch(REPAIRS[kind]), method, detail)

    def compare_with_start(self) -> None:
        if move := self.move():
            self._request("start", "Put back", self._subject(), *move[:2], "put_back", move[2])

    def _request(
        self, kind: str, title: str, subject: tasks.Subject, first: int, last: int, method: str, detail: object
    ) -> None:
        document = self._document
        assert document.model
        self.reject()
        document.select_range(first, last)
        self._base, self._asked = document.model, (kind, document.segment)
        self.title = f"{title} {document.model.range_label(first, last)}"
        task = Task(tasks.ask, (subject, method, first, last, detail), self._offer, self._failed)
        self._task = self.worker.submit(task)
        self.changed.emit()

    def show(self, index: int) -> None:
        if self.offers:
            self.index, self._last_new = index, self._last_new if index == OLD else index
            self._document.set_preview(self._base if index == OLD else self.offers[index].model)
            self.changed.emit()

    def step(self, step: int) -> None:
        self.show((self.index + 1 + step) % (len(self.offers) + 1) + OLD)

    def flip(self) -> None:
        self.show(self._last_new if self.index == OLD else OLD)

    def accept(self) -> None:
        if self.offers:
            chosen, title = None if self.index == OLD else self.offers[self.index], self.title
            self.reject()
            if chosen:
                self._document.edit(title, model=chosen.model)
                self._notices.hinted.emit(f"{title}: {chosen.label}")

    def reject(self) -> None:
        self.worker.drop(self._task)
        if self._pull:
            self.pull_lost.emit()
        self._task = self._base = self._asked = self._pull = None
        self.offers, self.index = [], OLD
        self._document.set_preview(None)
        self.changed.emit()

    def pull(self, atom: int, xyz: np.ndarray) -> None:
        """The worker goes on relaxing towards the newest position until the atom is let go."""
        if self._pull is None:
            subject = self._subject()
            self.reject()
            self._base, self._released = self._document.model, False
            assert self._base
            self._document.select_range(*[int(self._base.residue_of_atom[atom])] * 2)
            self._pull = (atom, xyz, subject)
            self._send_pull(begin=True)
            self.changed.emit()
        else:
            self._pull = (atom, xyz, self._pull[2])
            if self._task is None:
                self._send_pull(begin=False)

    def release(self) -> None:
        self._released = True
        if self._pull and self._task is None:
            self._finish_pull()

    def _send_pull(self, begin: bool) -> None:
        assert self._pull
        atom, xyz, subject = self._pull
        arguments = (subject if begin else None, atom, xyz)
        self._task = self.worker.submit(Task(tasks.pull, arguments, partial(self._pulled, xyz), self._failed))

    def _pulled(self, towards: np.ndarray, step: tasks.PullStep) -> None:
        assert self._pull and self._base
        self._task = None
        self._document.set_preview(step.applied_to(self._document.preview or self._base), pulling=True)
        if towards is not self._pull[1] or not (step.settled or self._released):
            self._send_pull(begin=False)
        elif self._released:
            self._finish_pull()

    def _finish_pull(self) -> None:
        assert self._pull and self._base
        atom, base, pulled = self._pull[0], self._base, self._document.preview
        self.reject()
        self._document.edit(
            f"Pull {residue_text(base, base.residue_of_atom[atom])} {base.atom_name[atom]}", model=pulled
        )

    def _subject(self) -> tasks.Subject:
        options = self._document.options
        return tasks.Subject.of(self._document, self._preferences.threads)._replace(
            effort=options.effort, seed=options.seed, exclude_fragments=options.exclude_fragments, freeze=options.freeze
        )

    def _stretch(self, repair: Repair) -> tuple[int, int]:
        document, model = self._document, self._document.model
        if not model or not document.segment:
            raise InputError("Select one segment first: click it in the list, or drag over the sequence.")
        first, last = document.segment
        if not repair.least:
            if scores := document.scores:
                fit = model.carried(scores.tracks["correlation"], scores.model, np.nan)[first : last + 1]
                first += int(np.nan_to_num(fit, nan=np.inf).argmin())
            return first, first
        if last - first >= MOST_RESIDUES:
            raise InputError(
                f'Repairs take up to {MOST_RESIDUES} residues. For more, tick "Selection only" and press Refine.'
            )
        chain = np.flatnonzero((model.chain == model.chain[first]) & (model.hetero == model.hetero[first]))
        spare = max(0, repair.least - (last - first + 1))
        return int(max(chain[0], first - spare // 2)), int(max(last, min(chain[-1], last + (spare + 1) // 2)))

    def _offer(self, offers: list[Offer]) -> None:
        self._task = None
        if offers:
            self.offers = offers
            self.show(0)
        else:
            advice = "If the map shows nothing there, lower the contour (−), delete it (Del) or mark it as checked (C)."
            self._notices.tell(f"{self.title}: no alternative was found. {advice}")
            self.reject()

    def _failed(self, failure: Failure) -> None:
        self._task = None
        self.reject()
        self._notices.fail(failure)

    def _drop_if_outdated(self) -> None:
        if self.active and self._document.model is not self._base:
            self.reject()
