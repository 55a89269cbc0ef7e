"""Writes models, maps, reports, scripts and images. None may replace a file that was opened."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject

from cryomend.errors import InputError
from cryomend.files import atomic_path, check_output, write_text
from cryomend.maps.mrc import write_map
from cryomend.model.formats.io import write_model
from cryomend_app.background import Background
from cryomend_app.controllers.maps import Maps
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document, HistoryEntry
from cryomend_app.files.dialogs import FileDialogs
from cryomend_app.files.scripts import chimerax_script, coot_script
from cryomend_app.scene.view import View
from cryomend_app.worker import tasks
from cryomend_app.worker.process import Task, Worker

MODEL_FILTERS = ["mmCIF (*.cif *.mmcif)", "PDB (*.pdb *.ent)"]
IMAGE_WIDTH = 3600
"""Pixels: a full page's width at over 400 to the inch."""


class Exports(QObject):
    def __init__(
        self,
        document: Document,
        view: View,
        maps: Maps,
        dialogs: FileDialogs,
        notices: Notices,
        worker: Worker,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.background.failed.connect(notices.fail)
        self._document, self._view, self._maps = document, view, maps
        self._dialogs, self._notices, self._worker = dialogs, notices, worker
        self._with_the_worker = 0

    @property
    def idle(self) -> bool:
        return self.background.idle and not self._with_the_worker

    def model(self, entry: HistoryEntry | None = None) -> None:
        document, source = self._document, entry or self._document.state
        if source.model and (path := self._ask("Export the model", "_mended", MODEL_FILTERS)):
            if document.options.symmetry:
                subject = tasks.Subject.of(document)._replace(model=source.model)
                self._in_worker(path, tasks.ask, subject, "write_assembly", path, source.opened_model)
                return
            # Giving the resolution records a refinement in the file, which a model as opened has not had.
            resolution = None if source.model is source.opened_model else document.options.resolution
            self._write(path, partial(write_model, source.model, path, resolution))

    def unit(self) -> None:
        subject = tasks.Subject.of(self._document)
        if path := self._ask("Export one unit with its symmetry", "_unit", MODEL_FILTERS):
            self._in_worker(path, tasks.ask, subject, "write_unit", path)

    def report(self) -> None:
        scores = self._document.scores
        if not scores or scores.model is not self._document.model:
            raise InputError("The model is still being scored. Try again in a moment.")
        if path := self._ask(
            "Export the validation report",
            "_report",
            ["Web page (*.html)", "JSON (*.json)", "Table by residue (*.csv)"],
        ):
            self._in_worker(path, tasks.write_report, scores.sealed, path)

    def script(self) -> None:
        model = self._document.model
        if model and (path := self._ask("Export the segments", "_segments", ["ChimeraX (*.cxc)", "Coot (*.py)"])):
            script = coot_script if path.suffix.lower() == ".py" else chimerax_script
            self._write(path, partial(write_text, path, script(model, self._document.open_problems())))

    def map(self) -> None:
        current = self._maps.current
        if current and current.contents:
            ending = "_copy" if current.path else "_" + current.name.split()[0].lower()
            if path := self._ask(f"Export {current.name}", ending, ["MRC (*.mrc *.map)"]):
                self._write(path, partial(write_map, current.contents.density, path))

    def image(self) -> None:
        if not (path := self._ask("Save the view", "", ["PNG (*.png)", "JPEG (*.jpg *.jpeg)"])):
            return
        image = self._view.image(max(2, IMAGE_WIDTH / self._view.width()))

        def write() -> None:
            with atomic_path(path) as temporary:
                if not image.save(str(temporary), path.suffix[1:], -1 if path.suffix.lower() == ".png" else 95):
                    raise InputError(f"Cannot write {path}. Choose another place, and end the name in .png.")

        self._write(path, write)

    def _ask(self, title: str, ending: str, filters: list[str]) -> Path | None:
        path = self._dialogs.to_save(title, self._document.name + ending, filters)
        if path:
            try:
                check_output(path, self._document.input_files)
            except InputError as error:
                self._notices.fail(error)
                return None
        return path

    def _write(self, path: Path, write: Callable[[], tuple[str, ...] | None]) -> None:
        self.background.run(write, partial(self._written, path))

    def _in_worker(self, path: Path, function: Callable, *arguments: object) -> None:
        def ended(report: Callable, outcome: object) -> None:
            self._with_the_worker -= 1
            report(outcome)

        self._with_the_worker += 1
        self._notices.hinted.emit(f"Writing {path.name}…")
        done, failed = partial(ended, partial(self._written, path)), partial(ended, self._notices.fail)
        self._worker.submit(Task(function, arguments, done, failed))

    def _written(self, path: Path, notes: tuple[str, ...] | None) -> None:
        self._notices.hinted.emit("")
        self._notices.tell(" ".join([f"Wrote {path.name} in {path.parent}.", *(notes or ())]))
