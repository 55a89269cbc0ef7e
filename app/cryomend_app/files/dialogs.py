"""Asks for files, starting in the folder that was used last."""

import re
from pathlib import Path

from PyQt6.QtWidgets import QFileDialog, QMessageBox, QWidget

from cryomend.files import plain_suffix
from cryomend_app.panels.widgets import tip
from cryomend_app.preferences import Preferences

_SUFFIX = re.compile(r"\*(\.\w+)")


class FileDialogs:
    def __init__(self, window: QWidget, preferences: Preferences) -> None:
        self._window, self._preferences = window, preferences

    def to_open(self, title: str, filters: list[str]) -> list[Path]:
        names, _ = QFileDialog.getOpenFileNames(self._window, title, str(self._folder), ";;".join(filters))
        if names:
            self._preferences.set("folder", str(Path(names[0]).parent))
        return [Path(name) for name in names]

    def to_save(self, title: str, stem: str, filters: list[str]) -> Path | None:
        """A name with none of the filters' extensions gets the chosen filter's."""
        name, chosen = QFileDialog.getSaveFileName(self._window, title, str(self._folder / stem), ";;".join(filters))
        if not name:
            return None
        path = Path(name)
        self._preferences.set("folder", str(path.parent))
        if plain_suffix(path) in _SUFFIX.findall(" ".join(filters)):
            return path
        path = path.with_name(path.name + _SUFFIX.findall(chosen or filters[0])[0])
        # The dialog asked about the name without its extension.
        question = (self._window, title, tip(f"{path.name} exists. Replace it?"))
        return None if path.exists() and QMessageBox.question(*question) != QMessageBox.StandardButton.Yes else path

    @property
    def _folder(self) -> Path:
        folder = Path(self._preferences.text("folder", "."))
        return folder if folder.is_dir() else Path.cwd()
