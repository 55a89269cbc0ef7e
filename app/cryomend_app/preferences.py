"""What belongs to the user and the machine, and so is remembered between runs but stays out of projects."""

from pathlib import Path

from PyQt6.QtCore import QByteArray, QSettings

MOST_RECENT = 6


class Preferences:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stored = QSettings(str(folder / "window.ini"), QSettings.Format.IniFormat)

    def text(self, name: str, default: str = "") -> str:
        return str(self._stored.value(name, default))

    def layout(self, name: str) -> QByteArray:
        stored = self._stored.value(f"layout/{name}")
        return stored if isinstance(stored, QByteArray) else QByteArray()

    def set(self, name: str, value: str | QByteArray | list[str]) -> None:
        self._stored.setValue(name, value)
        self._stored.sync()

    @property
    def threads(self) -> int | None:
        text = self.text("threads")
        return int(text) or None if text.isdecimal() else None

    @property
    def searches_when_idle(self) -> bool:
        return self.text("deep", "yes") == "yes"

    @property
    def recent(self) -> list[Path]:
        return [Path(path) for path in self._stored.value("recent", [], list) if Path(path).is_file()]

    def add_recent(self, path: Path) -> None:
        paths = dict.fromkeys([path.absolute(), *self.recent])
        self.set("recent", [str(each) for each in paths][:MOST_RECENT])
