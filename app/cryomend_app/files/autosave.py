"""Keeps a copy of unsaved work, to offer at the next start if this window never gets to close."""

import uuid
from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QLockFile, QObject

from cryomend.errors import InputError
from cryomend_app.background import Background, single_shot
from cryomend_app.document.document import Document, Project
from cryomend_app.files.project import SUFFIX, save_project

DELAY = 1500


class Autosave(QObject):
    def __init__(self, document: Document, folder: Path, project: Callable[[], Project], parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self._document, self._folder, self._project = document, folder, project
        self._path = folder / f"{uuid.uuid4().hex}{SUFFIX}"
        self._lock = _lock_of(self._path)
        self._written: tuple | None = None
        self._timer = single_shot(self, DELAY, self._write)
        document.changed.connect(self._consider)

    @property
    def idle(self) -> bool:
        return self.background.idle and not self._timer.isActive()

    def abandoned(self) -> list[Path]:
        """Copies whose windows have died, newest first."""
        found = [path for path in self._folder.glob(f"*{SUFFIX}") if path != self._path and _is_free(path)]
        return sorted(found, key=lambda path: -path.stat().st_mtime)

    def adopt(self, path: Path) -> None:
        """Make a recovered copy this window's own, so that the work is on the disk at every moment."""
        self._lock.tryLock(0)
        self.background.run(lambda: path.replace(self._path), lambda _: None)

    def close(self) -> None:
        self._timer.stop()
        self.background.close()
        self._path.unlink(missing_ok=True)
        self._lock.unlock()

    def _wanted(self) -> tuple | None:
        return self._document.contents if self._document.modified else None

    def _consider(self) -> None:
        if self._wanted() != self._written and not self._timer.isActive():
            self._timer.start()

    def _write(self) -> None:
        self._written = self._wanted()
        if self._written is None:
            self.background.run(lambda: self._path.unlink(missing_ok=True), lambda _: None, "copy")
            return
        project = self._project()
        self.background.run(lambda: self._save(project), lambda _: None, "copy")

    def _save(self, project: Project) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            save_project(project, self._path)
        except (OSError, InputError) as error:
            raise InputError(f"Autosave is not working, so save often. {error}") from None


def _lock_of(path: Path) -> QLockFile:
    lock = QLockFile(f"{path}.lock")
    lock.setStaleLockTime(0)  # stale only once its process is gone, however old
    return lock


def _is_free(path: Path) -> bool:
    lock = _lock_of(path)
    free = lock.tryLock(0)
    lock.unlock()
    return free
