"""Small pieces that the panels share. Labels take plain text only, since they show names from users' files."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QAction, QIcon, QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHeaderView,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QTreeWidget,
    QWidget,
)

from cryomend_app.theme import ART


def icon(name: str) -> QIcon:
    return QIcon(str(ART / f"{name}.svg"))


def label(text: str = "", kind: str = "", wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("kind", kind)
    made.setWordWrap(wrap)
    return made


class ElidedLabel(QLabel):
    """One line that gives way in its middle when there is no room."""

    def __init__(self, kind: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, _: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width())
            painter.drawText(self.rect(), self.alignment(), text)


def tip(text: str) -> str:
    """A tooltip that shows `text` as it is."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def literal(text: str) -> str:
    """For buttons and menus, where & would mark a key."""
    return text.replace("&", "&&")


def button(text: str, pressed: Callable[[], Any], kind: str = "", tooltip: str = "") -> QPushButton:
    """A click leaves the focus where it was, so that Space goes on stepping along the chain."""
    made = QPushButton(literal(text))
    made.setProperty("kind", kind)
    made.setToolTip(tip(tooltip))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: pressed())
    return made


def action_button(action: QAction, text: str, kind: str = "", key: str = "") -> QPushButton:
    """With `key` shown faintly at its right."""
    made = button(text, action.trigger, kind)
    if key:
        made.setLayout(row(None, label(key + "  ", "muted")))
    made.setToolTip(action.toolTip())
    made.setEnabled(action.isEnabled())
    action.enabledChanged.connect(made.setEnabled)
    return made


def icon_button(name: str, pressed: Callable[[], Any], tooltip: str) -> QToolButton:
    made = QToolButton()
    made.setIcon(icon(name))
    made.setIconSize(QSize(13, 13))
    made.setToolTip(tip(tooltip))
    made.setAccessibleName(tooltip)
    made.clicked.connect(lambda: pressed())
    return made


def chooser(names: Mapping[Any, str], chosen: Callable[[Any], Any], tooltip: str) -> QComboBox:
    made = QComboBox()
    for value, name in names.items():
        made.addItem(name, value)
    made.setToolTip(tip(tooltip))
    made.setAccessibleName(tooltip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.activated.connect(lambda index: chosen(made.itemData(index)))
    return made


def table(*headings: str) -> QTreeWidget:
    """The first column takes the spare room."""
    made = QTreeWidget()
    made.setHeaderLabels(headings)
    made.setRootIsDecorated(False)
    made.setUniformRowHeights(True)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    made.setMinimumHeight(2 * made.fontMetrics().height())
    if header := made.header():
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return made


def choose(box: QComboBox, value: Any) -> None:
    box.setCurrentIndex(box.findData(value))


def row(*parts: QWidget | QLayout | None, spacing: int = 6) -> QBoxLayout:
    """Side by side. None is a stretch."""
    return _fill(QBoxLayout(QBoxLayout.Direction.LeftToRight), parts, spacing, 0)


def column(*parts: QWidget | QLayout | None, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _fill(QBoxLayout(QBoxLayout.Direction.TopToBottom), parts, spacing, margin)


def holding(layout: QLayout) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    return made


def empty_out(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def _fill(layout: QBoxLayout, parts: tuple, spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
