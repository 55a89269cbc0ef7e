"""What the user does to open maps."""

from dataclasses import replace

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.open_map import RIVALS, ROLE_NAMES, OpenMap, Role
from cryomend_app.document.settings import RADIUS_RANGE, MapStyle
from cryomend_app.scene.colours import MISSING

COLOURS = ("#9dbbe0", "#d9b36c", "#b79ad9", "#6fc2b5", "#d98f9f", "#a9b3bf")
LEVEL_STEP = 0.06
"""Of the level's height over the mean, so that a step looks the same whatever the map's scale and box."""


class Maps(QObject):
    """The current map is the one whose level the histogram, the keys and the wheel set."""

    current_changed = pyqtSignal()

    def __init__(self, document: Document, notices: Notices, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._notices, self._key = document, notices, ""

    @property
    def current(self) -> OpenMap | None:
        maps, styles = self._document.state.maps, self._document.look.maps
        return min(maps, key=lambda each: (each.key != self._key, not styles[each.key].visible), default=None)

    def make_current(self, key: str) -> None:
        self._key = key
        self.current_changed.emit()

    def next_current(self) -> None:
        if current := self.current:
            maps = self._document.state.maps
            self.set_visible(maps[(maps.index(current) + 1) % len(maps)].key, True)

    def toggle_current(self) -> None:
        if current := self.current:
            self._key = current.key
            self._document.set_map_style(current.key, visible=not self._document.look.maps[current.key].visible)

    def set_visible(self, key: str, visible: bool) -> None:
        self._key = key if visible else ""
        self._document.set_map_style(key, visible=visible)

    def set_level(self, level: float) -> None:
        if current := self.current:
            self._document.set_map_style(current.key, level=float(level), visible=True)

    def step_level(self, steps: float) -> None:
        if (current := self.current) and (contents := current.contents):
            level = self._document.look.maps[current.key].level
            self.set_level(level + steps * LEVEL_STEP * max(abs(level - contents.mean), contents.sigma))
            self._notices.hinted.emit(f"{current.name}: level {self._document.look.maps[current.key].level:.4g}")

    def step_radius(self, step: float) -> None:
        radius = min(max(self._document.look.radius + step, RADIUS_RANGE[0]), RADIUS_RANGE[1])
        self._document.set_look(radius=radius)
        self._notices.hinted.emit(f"Close-ups show the map within {radius:g} Å")

    def set_role(self, role: Role, key: str | None = None) -> None:
        """A map that held the role gives it up."""
        maps = self._document.state.maps
        chosen = next((each for each in maps if each.key == key), None) if key else self.current
        if chosen and chosen.role != role:
            maps = tuple(
                replace(each, role=role if each is chosen else "view" if each.role in RIVALS[role] else each.role)
                for each in maps
            )
            self._document.edit(f"Use {chosen.name} as: {ROLE_NAMES[role]}", maps=maps)

    def close(self, key: str) -> None:
        self._document.edit("Close map", maps=tuple(each for each in self._document.state.maps if each.key != key))

    def add_style(self, added: OpenMap, level: float, visible: bool) -> None:
        """Every map needs a style before it joins the state. Styles outlive their maps, for undo."""
        styles = self._document.look.maps
        colour = MISSING if added.role == "difference" else COLOURS[len(styles) % len(COLOURS)]
        self._document.set_look(maps={added.key: MapStyle(level, colour, visible)} | styles)
