"""Long jobs, one at a time, and what becomes of their results."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend.model.selection import describe_selection
from cryomend.progress import Update
from cryomend_app.controllers.notices import Notices
from cryomend_app.controllers.scoring import offer_symmetry
from cryomend_app.document.document import Document, HistoryEntry, State
from cryomend_app.preferences import Preferences
from cryomend_app.worker import tasks
from cryomend_app.worker.catalogue import JOBS, command_line, keywords_for
from cryomend_app.worker.map_files import MapFiles
from cryomend_app.worker.process import COMPILING, Task, Worker
from cryomend_app.worker.server import Failure

UNSAVED_MODEL = Path("model.cif")
"""Stands in a command line for a model that has been changed since it was opened."""
FAR = 5.0
"""Ångströms that a job must move the model's centre for the view to go after it."""


@dataclass(eq=False)
class QueuedJob:
    kind: str
    title: str
    target: MapFiles
    keywords: dict[str, Any]
    runners_up: int
    source: Path | None
    """A start other than the document's model."""
    command: str = ""
    status: Literal["Waiting", "Running", "Done", "Stopped", "Failed"] = "Waiting"
    stage: str = "Starting"
    fraction: float = 0.0
    seconds: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)
    """Seconds, and the correlation reached by then."""
    history: list[tuple[float, float]] = field(default_factory=list)
    """Seconds, and the share done by then."""
    state: State = field(default_factory=State)
    """The document's, when the job's turn came."""
    cc_before: float | None = None
    """As the window showed it."""
    best: Model | None = None
    started_at: float = 0.0

    @property
    def start(self) -> Model | None:
        return self.state.model

    def result(self, model: Model, remark: str = "") -> HistoryEntry:
        if self.kind == "build" and "near" not in self.keywords:
            return HistoryEntry(self.title + remark, model, command=self.command)
        entry = HistoryEntry.of(self.title + remark, self.state, model=model, command=self.command, moved=())
        return replace(entry, opened_model=None, model_path=self.source) if self.source else entry

    @property
    def seconds_left(self) -> float | None:
        if self.status != "Running" or self.fraction < 0.05:
            return None
        # The rate of the latter part alone, since the first may have gone on compiling.
        seconds, fraction = next(point for point in self.history if point[1] >= self.fraction / 3)
        if fraction >= self.fraction:
            return None
        ends_at = self.seconds + (1 - self.fraction) * (self.seconds - seconds) / (self.fraction - fraction)
        return max(1.0, ends_at - (time.monotonic() - self.started_at))


class JobQueue(QObject):
    changed = pyqtSignal()
    scored = pyqtSignal(object, object)
    """The target and the scores of a validation."""
    moved_far = pyqtSignal()
    flip_wanted = pyqtSignal(HistoryEntry)
    """The user wants the maps in the other hand, with this result."""

    def __init__(self, document: Document, notices: Notices, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs: list[QueuedJob] = []
        self.running: QueuedJob | None = None
        self.worker = Worker(self, patience=2.0)
        self._document, self._notices, self._preferences = document, notices, preferences
        self._task: Task | None = None
        self.worker.compiling_changed.connect(self.changed)
        document.replaced.connect(self._forget)

    @property
    def stage(self) -> str:
        """What the running job is doing."""
        return COMPILING if self.worker.compiling else self.running.stage if self.running else ""

    def add(
        self, kind: str, source: Path | None = None, on_selection: bool = False, near: np.ndarray | None = None
    ) -> None:
        """Options and the selection count as they are now. The model counts as it is when the job's turn comes."""
        document, options, title = self._document, self._document.options, JOBS[kind].title
        if not document.model and kind != "build":
            raise InputError(tasks.NO_MODEL)
        target = MapFiles.of(document)
        choices = (
            vars(options)
            | target.keywords()
            | {name: self._preferences.text(name) for name in ("scheduler", "checkpoints")}
        )
        choices["threads"] = self._preferences.threads
        if near is not None:
            choices["near"], title = tuple(near.round(1).tolist()), "Build here"
        if (
            document.model
            and "select" in JOBS[kind].options
            and not source
            and (on_selection or options.only_selection or kind == "register")
        ):
            if not document.selection.any():
                raise InputError(f"{title} needs a selection. Drag over the sequence, or click a segment.")
            choices["select"] = describe_selection(document.model, document.selection)
            title += f" {choices['select']}"
        title += f" {source.name}" if source else ""
        job = QueuedJob(kind, title, target, keywords_for(kind, choices), options.ensemble, source)
        self.jobs.append(job)
        self._spell(job)
        self._start_next()

    def stop(self, job: QueuedJob | None = None) -> None:
        """Takes effect at once, while the worker winds down or is killed. The best model so far is kept."""
        job = job or self.running
        if job and job.status == "Waiting":
            job.status = "Stopped"
            self.changed.emit()
        elif job and job is self.running:
            self.worker.drop(self._task)
            if job.best and job.best is not job.start:
                self._keep(job, job.result(job.best, ", stopped"), "Stopped, with the best model so far.")
            self._end(job, "Stopped")

    def stop_all(self) -> None:
        for job in reversed(self.jobs):
            self.stop(job)

    def _spell(self, job: QueuedJob) -> None:
        if job.kind != "symmetry":
            files = [each.model_path if each.model is each.opened_model else None for each in self._starts(job)]
            job.command = command_line(job.kind, [job.source or file or UNSAVED_MODEL for file in files], job.keywords)

    def _starts(self, job: QueuedJob) -> list[HistoryEntry]:
        parts = self._document.parts
        return parts if job.kind == "build" and "near" not in job.keywords else parts[:1]

    def _start_next(self) -> None:
        job = next((job for job in self.jobs if job.status == "Waiting"), None)
        if job and not self.running:
            job.status, job.state, job.started_at = "Running", self._document.state, time.monotonic()
            self._spell(job)
            if (scores := self._document.scores) and scores.model is job.start and not job.source:
                job.cc_before = scores.figures["cc_mask"]
                job.curve.append((0.0, job.cc_before))
            self.running = job
            function, arguments = self._call_for(job)
            callbacks = partial(self._done, job), partial(self._failed, job), partial(self._update, job)
            self._task = self.worker.submit(Task(function, arguments, *callbacks))
        self.changed.emit()

    def _call_for(self, job: QueuedJob) -> tuple[Callable[..., tasks.Finished], tuple]:
        if job.kind == "build":
            keywords = job.keywords | {"models": [each.model for each in self._starts(job)]}
            return tasks.run_job, (job.kind, None, job.target, keywords, 0)
        assert job.start
        if task := {"symmetry": tasks.find_symmetry, "validate": tasks.validate}.get(job.kind):
            return task, (tasks.Subject(job.start, job.target, job.keywords.get("threads")),)
        return tasks.run_job, (job.kind, job.source or job.start, job.target, job.keywords, job.runners_up)

    def _update(self, job: QueuedJob, update: Update) -> None:
        job.stage, job.fraction, job.seconds = update.stage, update.fraction, time.monotonic() - job.started_at
        job.history.append((job.seconds, job.fraction))
        if update.correlation is not None:
            job.curve.append((job.seconds, update.correlation))
        if update.model is not None and job.kind != "validate":
            job.best = update.model
            if self._owns_model(job):
                self._document.set_live(update.model)
        self.changed.emit()

    def _done(self, job: QueuedJob, finished: tasks.Finished) -> None:
        self._notices.logged.emit(f"{job.title}\n{finished.summary}".strip())
        if "cc_mask" in finished.figures:
            job.curve.append((time.monotonic() - job.started_at, finished.figures["cc_mask"]))
        if finished.scores:
            assert job.start
            self.scored.emit(job.target, replace(finished.scores, model=job.start))
        if finished.symmetry:
            offer_symmetry(finished, self._document, self._notices)
        elif finished.model:
            for label, model in finished.runners_up:
                self._document.remember(job.result(model, f": {label}"))
            result = replace(job.result(finished.model), figures=finished.figures, moved=finished.moved)
            before, after = job.cc_before or finished.cc_before, finished.figures["cc_mask"]
            headline = f"Done: the correlation went from {before:.2f} to {after:.2f}. {finished.headline}"
            if job.kind == "build":
                headline = f"Built, with a correlation of {after:.2f}. {finished.headline}"
            if finished.mirrored:
                self._document.remember(result)
                self._notices.tell(headline, ("Flip the maps, and use it", partial(self.flip_wanted.emit, result)))
            else:
                self._keep(job, replace(result, opened_model=finished.start or result.opened_model), headline.strip())
        else:
            self._notices.tell(finished.headline)
        self._end(job, "Done")

    def _failed(self, job: QueuedJob, failure: Failure) -> None:
        if job.best and job.best is not job.start:
            self._document.remember(job.result(job.best, ", unfinished"))
        self._notices.fail(failure)
        self._end(job, "Failed")

    def _owns_model(self, job: QueuedJob) -> bool:
        """Whether nothing has been edited, or is being edited, since the job began."""
        return not job.source and self._document.model is job.start and self._document.preview is None

    def _keep(self, job: QueuedJob, result: HistoryEntry, headline: str) -> None:
        self._document.remember(result)
        if self._owns_model(job):
            self._document.use(result)
            self._notices.tell(headline)
            if (
                job.start
                and "near" not in job.keywords
                and abs(result.model.xyz.mean(axis=0) - job.start.xyz.mean(axis=0)).max() > FAR
            ):
                self.moved_far.emit()
        else:
            reason = "" if job.source else " You edited the model meanwhile, and your edits stand."
            use = ("Use the result", partial(self._document.use, result))
            self._notices.tell(f"{job.title} is under Results.{reason} {headline}", use)

    def _end(self, job: QueuedJob, status: Literal["Done", "Stopped", "Failed"]) -> None:
        job.status, job.seconds = status, time.monotonic() - job.started_at
        job.state, job.best, self.running, self._task = State(), None, None, None
        self._document.set_live(None)
        self._start_next()

    def _forget(self) -> None:
        self.worker.drop(self._task)
        self.jobs, self.running, self._task = [], None, None
        self.changed.emit()
