"""The queue, the chosen job's live curve, and its command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QApplication, QLineEdit, QTreeWidgetItem, QWidget

from cryomend_app.controllers.job_queue import UNSAVED_MODEL, JobQueue, QueuedJob
from cryomend_app.panels.widgets import button, column, row, table, tip
from cryomend_app.theme import Theme

if TYPE_CHECKING:
    from cryomend_app.panels.plot import Plot


class JobsPanel(QWidget):
    def __init__(self, jobs: JobQueue, theme: Theme) -> None:
        super().__init__()
        self._jobs, self.theme = jobs, theme
        self.plot: Plot | None = None
        self.list = table("Job", "Status", "Time")
        self.list.currentItemChanged.connect(self._show_chosen)
        self.command = QLineEdit()
        self.command.setReadOnly(True)
        self.command.setPlaceholderText("Each job's command line appears here")
        self.command.setToolTip(tip(f"{UNSAVED_MODEL} stands for the edited model: export it under that name first."))
        self.copy = button("Copy", self._copy, tooltip="Copy the command line")
        self.stop = button("Stop", lambda: jobs.stop(self._chosen()), tooltip="Stop this job, or take it off the queue")
        self._layout = row(column(self.list, row(self.command, self.copy, self.stop)))
        self._layout.setContentsMargins(8, 6, 8, 6)
        self._layout.setStretch(0, 3)
        self.setLayout(self._layout)
        jobs.changed.connect(self.refresh)

    def showEvent(self, _: QShowEvent | None) -> None:
        if self.plot is None:
            from cryomend_app.panels.plot import Plot  # pyqtgraph would delay the first picture

            self.plot = Plot("Seconds", "Correlation")
            self._layout.addWidget(self.plot, 2)
        self.refresh()

    def refresh(self) -> None:
        jobs = self._jobs.jobs
        if self.list.topLevelItemCount() > len(jobs):
            self.list.clear()
        for index, job in enumerate(jobs):
            if (item := self.list.topLevelItem(index)) is None:
                item = QTreeWidgetItem(self.list)
                self.list.setCurrentItem(item)
            running = f"{job.fraction:.0%}  {self._jobs.stage}" if job.status == "Running" else job.status
            spent = "" if job.status in ("Waiting", "Running") else duration(job.seconds)
            for place, text in enumerate((job.title, running, time_left(job) or spent)):
                item.setText(place, text)
        self._show_chosen()

    def _chosen(self) -> QueuedJob | None:
        index = self.list.currentIndex().row()
        return self._jobs.jobs[index] if 0 <= index < len(self._jobs.jobs) else None

    def _show_chosen(self) -> None:
        job = self._chosen()
        if (command := job.command if job else "") != self.command.text():
            self.command.setText(command)
            self.command.setCursorPosition(0)
        self.copy.setEnabled(bool(command))
        self.stop.setEnabled(job is not None and job.status in ("Waiting", "Running"))
        if self.plot and self.isVisible():
            self.plot.begin(self.theme)
            self.plot.setYRange(0, 1.1, padding=0)
            self.plot.getAxis("left").setTicks([[(value, f"{value:g}") for value in (0, 0.5, 1)]])
            if job := self._jobs.running if job and job.status == "Waiting" else job:
                self.plot.curve([x for x, _ in job.curve], [y for _, y in job.curve], self.theme.accent, dots=True)

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(self.command.text())


def time_left(job: QueuedJob) -> str:
    return f"about {duration(seconds)} left" if (seconds := job.seconds_left) else ""


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
