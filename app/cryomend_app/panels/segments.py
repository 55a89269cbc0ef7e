"""The segments to inspect, worst first, and the buttons that repair the selection."""

from typing import NamedTuple

import numpy as np
from PyQt6.QtCore import QItemSelectionModel, QModelIndex, QRect, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QFont, QKeyEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from cryomend.model.selection import describe_selection
from cryomend_app.controllers.navigation import Navigation
from cryomend_app.controllers.repairs import REPAIRS, Repairs
from cryomend_app.controllers.scoring import Scoring
from cryomend_app.document.document import Document
from cryomend_app.panels.commands import Commands
from cryomend_app.panels.offers import OffersPanel
from cryomend_app.panels.quality import QualityPanel
from cryomend_app.panels.widgets import ElidedLabel, action_button, column, holding, label, row, tip
from cryomend_app.scene.colours import Scale

SUGGESTIONS = {
    "rebuild": "Rebuild it", "register": "Try the other registers", "relax": "Relax it",
    "flip": "Flip the peptide", "refine": "Refine it", "delete": "Remove it", "start": "Compare with the start",
}  # fmt: skip
Align = Qt.AlignmentFlag


class Row(NamedTuple):
    first: int
    last: int
    title: str
    text: str
    probability: float | None
    """None for what is not a problem."""
    advice: str = ""
    badge: str = "✓"
    """What stands in place of a probability."""


class SegmentsPanel(QWidget):
    def __init__(
        self, document: Document, navigation: Navigation, repairs: Repairs, scoring: Scoring, commands: Commands
    ) -> None:
        super().__init__()
        self._document, self._navigation, self._repairs, self._scoring = document, navigation, repairs, scoring
        self.rows: list[Row] = []
        self._source: tuple = ()
        self.quality = QualityPanel(document)
        self._heading, self.status = label(kind="heading"), label(kind="muted", wrap=True)
        self.list = _List()
        self.list.setAccessibleName("Segments to inspect")
        self.list.setItemDelegate(_RowPainter(self))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.itemSelectionChanged.connect(self._go)
        self.list.clicked.connect(self._go)

        self._selected = ElidedLabel(kind="heading")
        self.suggested = action_button(commands["suggested"], "", "primary")
        grid = QGridLayout()
        grid.setSpacing(4)
        names = {kind: (repair.title, repair.key) for kind, repair in REPAIRS.items()} | {
            "delete": ("Delete", "Del"),
            "mark": ("Checked", "C"),
        }
        self.buttons = {
            name: action_button(commands[name], text, "compact", key) for name, (text, key) in names.items()
        }
        for place, each in enumerate(self.buttons.values()):
            grid.addWidget(each, *divmod(place, 2))
        heading = row(self._heading, None, action_button(commands["next problem"], "Next (N)", "link"))
        self.offers, tools = (
            OffersPanel(repairs, commands),
            holding(column(self._selected, self.suggested, grid, spacing=5)),
        )
        repairs.changed.connect(lambda: tools.setVisible(not repairs.offers and not repairs.searching))
        self.trim = action_button(commands["trim"], "Remove all that the map does not show", "link")
        layout = column(
            self.quality, heading, self.list, self.trim, self.status, tools, self.offers, spacing=5, margin=10
        )
        layout.setStretch(2, 1)
        self.setLayout(layout)
        document.changed.connect(self._refresh)
        scoring.status_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        document, model = self._document, self._document.model
        self.list.blockSignals(True)
        if (document.state, document.scores) != self._source:
            self._source = (document.state, document.scores)
            self._fill()
        segment = document.segment
        current = next((index for index, each in enumerate(self.rows) if each[:2] == segment), -1)
        if current != self.list.currentRow() or (current >= 0 and not self.list.selectedItems()):
            self.list.setCurrentRow(current)
        self.list.blockSignals(False)

        count = sum(each.probability is not None for each in self.rows)
        self._heading.setText("Segments to inspect" + (f" ({count})" if document.scores else ""))
        advice = "Much looks wrong: press Refine first." if document.mostly_wrong() and not self._repairs.active else ""
        self.status.setText(
            self._scoring.status or (document.scores.outlook if document.scores and not count else advice)
        )
        self.trim.setVisible(bool(document.unseen().any()))
        self.status.setVisible(bool(self.status.text() and self.rows))
        if self.list.placeholder != self.status.text() and (viewport := self.list.viewport()):
            self.list.placeholder = self.status.text()
            viewport.update()
        chosen = (
            model
            and document.selection.any()
            and (model.range_label(*segment) if segment else describe_selection(model, document.selection))
        )
        self._selected.setText(f"Repair {chosen}" if chosen else "Select a segment to repair")
        self.suggested.setText(f"{SUGGESTIONS[self._repairs.suggestion()]}  (A)")

    def _fill(self) -> None:
        document, model, rows = self._document, self._document.model, []
        if model:
            rows += [
                Row(p.first, p.last, model.range_label(p.first, p.last), p.reason, p.probability, p.advice)
                for p in document.open_problems()
            ]
            rows += [
                Row(a, b, model.range_label(a, b), "Refine moved it far", None, badge=f"{move.distance:.0f} Å")
                for a, b, move in document.moves()
            ]
            rows += [
                Row(a, b, model.range_label(a, b), mark.note or "Checked", None) for a, b, mark in document.checked()
            ]
        if rows != self.rows:
            self.list.clear()
            self.rows = rows
            for each in rows:
                item = QListWidgetItem(f"{each.title}: {each.text}", self.list)
                chance = (
                    ""
                    if each.probability is None
                    else f"\nChance of being over 2 Å off: {each.probability:.0%}\n{each.advice}"
                )
                item.setToolTip(tip(each.text + chance))

    def _go(self) -> None:
        if self.list.selectedItems():
            chosen = self.rows[self.list.currentRow()]
            if chosen[:2] != self._document.segment:
                self._repairs.reject()
            self._navigation.go_to(chosen.first, chosen.last)


class _List(QListWidget):
    placeholder = ""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.count() and (viewport := self.viewport()):
            with QPainter(viewport) as painter:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(
                    viewport.rect().adjusted(16, 0, -16, 0),
                    Align.AlignCenter | Qt.TextFlag.TextWordWrap,
                    self.placeholder,
                )

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Qt would skip the first row, which it makes current on focus without selecting it."""
        if event and event.key() == Qt.Key.Key_Down and not self.selectedItems():
            self.setCurrentRow(0, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        else:
            super().keyPressEvent(event)


class _RowPainter(QStyledItemDelegate):
    def __init__(self, panel: SegmentsPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        metrics, room = option.fontMetrics, QRect(0, 0, self._text_width(), 0)
        text = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, self._panel.rows[index.row()].text)
        return QSize(room.width(), metrics.height() + min(text.height(), 3 * metrics.height()) + 13)

    def _text_width(self) -> int:
        """With room for a scroll bar, so that rows keep their height when one appears."""
        return self._panel.list.width() - 28

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        assert painter
        each, palette, line = self._panel.rows[index.row()], option.palette, option.fontMetrics.height()
        body, muted = option.rect.adjusted(12, 5, -8, -5), palette.placeholderText().color()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if QStyle.StateFlag.State_Selected in option.state:
            tint = palette.accent().color()
            tint.setAlpha(50)
            painter.fillRect(option.rect, tint)
        colour = (
            muted
            if each.probability is None
            else QColor(*Scale("", 0, 1).colours(np.array([each.probability]))[0].tolist())
        )
        painter.fillRect(QRectF(option.rect.left() + 3, body.top() + 2, 3, body.height() - 4), colour)
        painter.setPen(muted)
        painter.drawText(
            body, Align.AlignRight, each.badge if each.probability is None else f"{min(each.probability, 0.99):.0%}"
        )
        painter.drawText(
            QRect(body.left(), body.top() + line + 1, self._text_width(), body.height() - line),
            Qt.TextFlag.TextWordWrap,
            each.text,
        )
        font = QFont(option.font)
        font.setBold(each.probability is not None)
        painter.setFont(font)
        painter.setPen(muted if each.probability is None else palette.text().color())
        painter.drawText(body, Align.AlignLeft, each.title)
        painter.restore()
