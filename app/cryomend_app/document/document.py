"""Everything that is open. Views subscribe to its signals."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.jobs.answers import Problem, Scores
from cryomend.model.along_chain import mask_of
from cryomend.model.model import Model, find_in
from cryomend.model.movement import MovedStretch
from cryomend_app.document.open_map import Contents, OpenMap, Role
from cryomend_app.document.residues import runs, still_moved
from cryomend_app.document.settings import FILE_OPTIONS, Look, Options, Viewpoint

MOSTLY_WRONG, FEW_RESIDUES = 0.3, 40
"""By judgement: flags on more than this share of the model, and on more than a few residues, call for a refinement."""
ResidueId = Annotated[int, Meta(ge=0, le=2**53)]


@dataclass(frozen=True)
class Mark:
    """A stretch that the user has checked, by the ids of its ends."""

    first: ResidueId
    last: ResidueId
    note: str = ""


@dataclass(frozen=True, eq=False)
class State:
    """The part of a document that undo restores."""

    model: Model | None = None
    opened_model: Model | None = None
    """The model as its file had it."""
    model_path: Path | None = None
    maps: tuple[OpenMap, ...] = ()
    voxel_size: float | None = None
    marks: tuple[Mark, ...] = ()
    moved: tuple[MovedStretch, ...] = ()
    """What the last refinement moved far."""

    def map_for(self, *roles: Role) -> OpenMap | None:
        """The map with the first of these roles that one has."""
        return next((each for role in roles for each in self.maps if each.role == role and each.contents), None)


@dataclass(frozen=True, eq=False)
class HistoryEntry:
    """A model in the history."""

    label: str
    model: Model
    figures: dict[str, float] = field(default_factory=dict)
    command: str = ""
    moved: tuple[MovedStretch, ...] = ()
    opened_model: Model | None = None
    model_path: Path | None = None
    """As in `State`: what the model came from."""

    @staticmethod
    def of(label: str, state: State, **changes: Any) -> HistoryEntry:
        assert state.model
        entry = HistoryEntry(label, state.model, {}, "", state.moved, state.opened_model, state.model_path)
        return replace(entry, **changes)

    @staticmethod
    def of_file(model: Model, path: Path) -> HistoryEntry:
        return HistoryEntry(model.header.name, model, opened_model=model, model_path=path)


@dataclass(frozen=True, eq=False)
class Project:
    state: State
    results: tuple[HistoryEntry, ...]
    look: Look
    options: Options
    viewpoint: Viewpoint | None = None
    path: Path | None = None
    """Where the user keeps it, which a recovered copy must remember."""
    notes: tuple[str, ...] = ()
    """What went amiss on opening it."""


class Document(QObject):
    state_changed = pyqtSignal()
    options_changed = pyqtSignal()
    selection_changed = pyqtSignal()
    look_changed = pyqtSignal()
    scores_changed = pyqtSignal()
    results_changed = pyqtSignal()
    shown_changed = pyqtSignal()
    """The preview, the live model or the overlay."""
    changed = pyqtSignal()
    """Any of those did, or the document was saved."""
    replaced = pyqtSignal()
    """Another project, or none, has taken this one's place."""

    def __init__(self) -> None:
        super().__init__()
        self._clear()
        self._signals = (
            self.options_changed, self.state_changed, self.selection_changed, self.look_changed, self.scores_changed,
            self.results_changed, self.shown_changed,
        )  # fmt: skip
        for signal in self._signals:
            signal.connect(self.changed)

    def _clear(self) -> None:
        self.state, self.look, self.options = State(), Look(), Options()
        self.path: Path | None = None
        self.results: tuple[HistoryEntry, ...] = ()
        self.selection = np.zeros(0, bool)
        self.scores: Scores | None = None
        self.overlay: Model | None = None
        self.preview: Model | None = None
        """A repair that is on offer, or a pull in progress."""
        self.pulling = False
        self.live: Model | None = None
        """The running job's best model so far."""
        self._past: list[tuple[str, State]] = []
        self._future: list[tuple[str, State]] = []
        self._saved: tuple | None = self.contents

    def reset(self, project: Project | None = None, path: Path | None = None, saved: bool = True) -> None:
        self._clear()
        if project:
            self.state, self.results, self.look, self.options = (
                project.state,
                project.results,
                project.look,
                project.options,
            )
        self.selection = np.zeros(self.model.residue_count if self.model else 0, bool)
        self.path, self._saved = path, self.contents if saved else None
        self.replaced.emit()
        for signal in self._signals:
            signal.emit()

    @property
    def operators(self) -> np.ndarray | None:
        """Where symmetry puts the mates that the model itself lacks."""
        return self.scores.operators if self.scores else None

    @property
    def model(self) -> Model | None:
        return self.state.model

    @property
    def name(self) -> str:
        """A stem for the files that are saved from here."""
        work = self.state.map_for("main", "half1")
        path = self.path or self.state.model_path or (work.path if work else None)
        return Path(path.name.removesuffix(".gz").removesuffix(".bz2")).stem if path else "untitled"

    @property
    def input_files(self) -> list[Path]:
        options = self.options
        named = (*(getattr(options, name) for name in FILE_OPTIONS), *options.restraints)
        models = (self.state.model_path, *(each.model_path for each in self.results))
        return [Path(file) for file in (*models, *(each.path for each in self.state.maps), *named) if file]

    @property
    def parts(self) -> list[HistoryEntry]:
        """What Build starts from: the model, and the latest that came of each other file."""
        others = {
            each.model_path: each for each in self.results if each.model_path not in (None, self.state.model_path)
        }
        return [HistoryEntry.of("The model", self.state), *others.values()] if self.model else []

    @property
    def shown(self) -> Model | None:
        return self.preview or self.live or self.model

    @property
    def steady(self) -> Model | None:
        """The shown model, for what is too slow to build again at each step of a pull."""
        return self.model if self.pulling else self.shown

    @property
    def contents(self) -> tuple:
        """Equal for two moments if no work was done between them."""
        return self.state, self.options, *(result.model for result in self.results)

    @property
    def modified(self) -> bool:
        """Whether closing would lose work. Files that were merely opened are no work."""
        if (
            self.path is None
            and self._saved is not None
            and self.model is self.state.opened_model
            and not self.state.marks
        ):
            return not all(result.model is result.opened_model for result in self.results)
        return self.contents != self._saved

    def mark_saved(self, path: Path) -> None:
        self.path, self._saved = path, self.contents
        self.changed.emit()

    def edit(self, label: str, **changes: Any) -> None:
        """Change fields of the state, as one step to undo."""
        self._past.append((label, self.state))
        self._future.clear()
        self._become(replace(self.state, **changes))

    @property
    def undo_label(self) -> str | None:
        return self._past[-1][0] if self._past else None

    @property
    def redo_label(self) -> str | None:
        return self._future[-1][0] if self._future else None

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, source: list[tuple[str, State]], target: list[tuple[str, State]]) -> None:
        if source:
            label, state = source.pop()
            target.append((label, self.state))
            self._become(state)

    def _become(self, state: State) -> None:
        before, self.state = self.state, state
        if state.model is not before.model:
            self.preview = self.live = None
            if state.model and before.model and state.opened_model is before.opened_model:
                self.selection = state.model.carried(self.selection, before.model, False)
            else:
                self.selection = np.zeros(state.model.residue_count if state.model else 0, bool)
                self.scores = None
        self.state_changed.emit()

    def refresh_map(self, key: str, contents: Contents) -> None:
        """New values for a map that follows the model. That is neither a step to undo nor work to save."""
        saved = self.contents == self._saved
        maps = tuple(replace(each, contents=contents) if each.key == key else each for each in self.state.maps)
        self.state = replace(self.state, maps=maps)
        if saved:
            self._saved = self.contents
        self.look_changed.emit()

    def set_look(self, **changes: Any) -> None:
        self.look = replace(self.look, **changes)
        self.look_changed.emit()

    def set_map_style(self, key: str, **changes: Any) -> None:
        self.set_look(maps=self.look.maps | {key: replace(self.look.maps[key], **changes)})

    def set_options(self, **changes: Any) -> None:
        if (options := replace(self.options, **changes)) != self.options:
            self.options = options
            self.options_changed.emit()

    def set_scores(self, scores: Scores | None) -> None:
        """The history's entry for the scored model takes its figures."""
        self.scores = scores
        if scores:
            self.results = tuple(
                replace(each, figures=scores.figures) if each.model is scores.model else each for each in self.results
            )
            self.results_changed.emit()
        self.scores_changed.emit()

    def set_preview(self, model: Model | None, pulling: bool = False) -> None:
        self.preview, self.pulling = model, pulling
        self.shown_changed.emit()

    def set_live(self, model: Model | None) -> None:
        self.live = model
        self.shown_changed.emit()

    def set_overlay(self, model: Model | None) -> None:
        self.overlay = model
        self.shown_changed.emit()

    def remember(self, result: HistoryEntry) -> None:
        self.results = (*self.results, result)
        self.results_changed.emit()

    def use(self, result: HistoryEntry) -> None:
        origin = {"opened_model": result.opened_model, "model_path": result.model_path}
        self.edit(result.label, model=result.model, moved=result.moved, **origin)

    def select(self, mask: np.ndarray) -> None:
        self.selection = mask
        self.selection_changed.emit()

    def select_range(self, first: int, last: int) -> None:
        index = np.arange(len(self.selection))
        self.select((index >= min(first, last)) & (index <= max(first, last)))

    @property
    def segment(self) -> tuple[int, int] | None:
        """The selection's first and last residue, if it is one stretch of one chain."""
        found = runs(self.model, self.selection) if self.model and self.selection.any() else []
        return found[0] if len(found) == 1 else None

    def checked(self) -> list[tuple[int, int, Mark]]:
        """The marks whose ends the model still has, with those ends' indices."""
        if not self.model or not (marks := self.state.marks):
            return []
        return _marked_stretches(self.model, marks)

    def mark_over(self, first: int, last: int) -> Mark | None:
        """The mark that covers most of a stretch: a problem's ends shift a little from one scoring to the next."""
        for start, end, mark in self.checked():
            if min(last, end) - max(first, start) + 1 > (last - first + 1) / 2:
                return mark
        return None

    def problems(self) -> list[Problem]:
        """The latest scores' problems, worst first, in the indices of the present model."""
        if not self.scores or not self.model:
            return []
        new_index, problems = self.scores.model.index_in(self.model), []
        for problem in self.scores.problems:
            here = new_index[problem.first : problem.last + 1]
            if len(left := here[here >= 0]):
                problems.append(problem._replace(first=int(left.min()), last=int(left.max())))
        return problems

    def open_problems(self) -> list[Problem]:
        return [problem for problem in self.problems() if not self.mark_over(problem.first, problem.last)]

    def moves(self) -> list[tuple[int, int, MovedStretch]]:
        """The stretches that still lie far from their start and are not yet checked, with their ends' indices."""
        found = still_moved(self.model, self.state.moved) if self.model and self.state.moved else ()
        return [each for each in found if not self.mark_over(*each[:2])]

    def unseen(self) -> np.ndarray:
        """For each residue, whether it is in an open problem that the map shows nothing of."""
        runs = [(each.first, each.last) for each in self.open_problems() if each.repair == "delete"]
        return mask_of(runs, len(self.selection))

    def flagged(self) -> np.ndarray:
        """For each residue, whether it is in an open problem."""
        return mask_of([(each.first, each.last) for each in self.open_problems()], len(self.selection))

    def mostly_wrong(self) -> bool:
        """Whether there is too much to repair by hand, or to outline."""
        return self.flagged().sum() > max(MOSTLY_WRONG * len(self.selection), FEW_RESIDUES)


@lru_cache(maxsize=2)
def _marked_stretches(model: Model, marks: tuple[Mark, ...]) -> list[tuple[int, int, Mark]]:
    ends = find_in(np.array([(mark.first, mark.last) for mark in marks]).ravel(), model.residue_id).reshape(-1, 2)
    return [(first, last, mark) for (first, last), mark in zip(ends.tolist(), marks, strict=True) if 0 <= first <= last]
