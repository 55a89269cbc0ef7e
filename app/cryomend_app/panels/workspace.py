"""The view with its panels round it, whose sizes are remembered."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QScrollArea, QSplitter, QTabWidget, QWidget

from cryomend_app.preferences import Preferences


class Workspace(QSplitter):
    def __init__(
        self,
        left: QWidget,
        view: QWidget,
        right: dict[str, QWidget],
        below: dict[str, QWidget],
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self._preferences, self._laid_out = preferences, False
        self.panels_shown = True
        self._left = QScrollArea()
        self._left.setWidget(left)
        self._left.setWidgetResizable(True)
        self._left.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._left.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._left.setMinimumWidth(left.minimumSizeHint().width() + 10)
        self._right, self._below, self._pages = _tabs(right), _tabs(below), right | below
        self._middle = QSplitter(Qt.Orientation.Vertical)
        for splitter, parts, stretching in (
            (self._middle, (view, self._below), 0),
            (self, (self._left, self._middle, self._right), 1),
        ):
            for part in parts:
                splitter.addWidget(part)
            splitter.setHandleWidth(1)
            splitter.setStretchFactor(stretching, 1)
            splitter.setCollapsible(stretching, False)

    def open_page(self, name: str) -> None:
        if not self.panels_shown:
            self.toggle_panels()
        for tabs in (self._right, self._below):
            if tabs.indexOf(self._pages[name]) >= 0:
                tabs.setCurrentWidget(self._pages[name])
        getattr(self._pages[name], "list", self._pages[name]).setFocus()

    def toggle_panels(self) -> None:
        self.remember_layout()
        self.panels_shown = not self.panels_shown
        for panel in (self._left, self._right, self._below):
            panel.setVisible(self.panels_shown)

    def reset_layout(self) -> None:
        line, large = self.fontMetrics().height(), self.height() > 1000
        left, right, below = (round(line * lines) for lines in ((19, 23, 15) if large else (16.5, 19, 11)))
        self.setSizes([left, self.width() - left - right, right])
        self._middle.setSizes([self.height() - below, below])

    def remember_layout(self) -> None:
        if self._laid_out and self.panels_shown:
            self._preferences.set("layout/columns", self.saveState())
            self._preferences.set("layout/rows", self._middle.saveState())

    def showEvent(self, _: QShowEvent | None) -> None:
        if not self._laid_out:
            self._laid_out = True
            if not (
                self.restoreState(self._preferences.layout("columns"))
                and self._middle.restoreState(self._preferences.layout("rows"))
            ):
                self.reset_layout()


def _tabs(pages: dict[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget()
    for name, page in pages.items():
        tabs.addTab(page, name)
    if bar := tabs.tabBar():
        bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return tabs
