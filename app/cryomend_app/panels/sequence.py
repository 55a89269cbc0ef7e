"""The sequence, with a track for each score and a strip of the whole model above."""

from collections.abc import Iterator

import gemmi
import numpy as np
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PyQt6.QtWidgets import QToolTip, QWidget

from cryomend.model.model import Model
from cryomend.model.names import is_water
from cryomend_app.document.document import Document
from cryomend_app.document.residues import residue_text
from cryomend_app.document.settings import Colouring
from cryomend_app.panels.widgets import tip
from cryomend_app.scene.colours import Scale, track
from cryomend_app.theme import Theme

TRACKS: dict[Colouring, str] = {
    "correlation": "Correlation",
    "error": "Error",
    "qscore": "Q-score",
    "b": "B factor",
    "movement": "Moved",
}
STRIP, LEAST_TRACK = 9, 19
Align = Qt.AlignmentFlag


class SequencePanel(QWidget):
    chosen = pyqtSignal()
    """The user has finished selecting."""

    def __init__(self, document: Document, theme: Theme) -> None:
        super().__init__()
        self._document, self.theme = document, theme
        self._residues = np.zeros(0, int)
        """The residue in each column: all but waters."""
        self._tracks: dict[Colouring, tuple[np.ndarray, Scale]] = {}
        self._source: tuple = ()
        self._first, self._anchor, self._cursor = 0.0, 0, 0
        self._selecting = self._scrolling = False
        self._line = self.fontMetrics().height()
        self._cell = round(0.85 * self._line)
        self._gutter = self.fontMetrics().horizontalAdvance("Correlation") + 18
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Sequence")
        self.setMinimumHeight(self._tracks_top + 2 * LEAST_TRACK + 4)
        document.changed.connect(self._refresh)
        document.selection_changed.connect(self._reveal_selection)

    def position_of(self, residue: int) -> QPointF:
        """The middle of a residue's letter."""
        return QPointF(
            self._left(int(np.searchsorted(self._residues, residue))) + self._cell / 2,
            self._tracks_top - self._line / 2,
        )

    @property
    def _tracks_top(self) -> int:
        return STRIP + 10 + 2 * self._line

    @property
    def _columns_shown(self) -> float:
        return (self.width() - self._gutter - 8) / self._cell

    def _left(self, column: float) -> float:
        return self._gutter + (column - round(self._first)) * self._cell

    def _column_at(self, x: float) -> int:
        return int(np.clip((x - self._gutter) // self._cell + round(self._first), 0, len(self._residues) - 1))

    def _scroll_to(self, first: float) -> None:
        self._first = max(0.0, min(first, len(self._residues) - int(self._columns_shown)))
        self.update()

    def _refresh(self) -> None:
        document, model = self._document, self._document.model
        source = (document.state, document.scores, document.overlay, document.look.colouring)
        if source != self._source:
            if not self._source or self._source[0].opened_model is not document.state.opened_model:
                self._first = 0
            self._source = source
            self._residues = np.flatnonzero(~is_water(model)) if model else np.zeros(0, int)
            order = sorted(TRACKS, key=lambda name: name not in ("correlation", "error", document.look.colouring))
            self._tracks = {name: found for name in order if model and (found := track(document, model, name))}
            if "movement" in self._tracks and not self._tracks["movement"][0].any():
                del self._tracks["movement"]
            self._scroll_to(self._first)

    def _reveal_selection(self) -> None:
        self._refresh()
        columns = np.flatnonzero(self._document.selection[self._residues])
        if len(columns) and not self._selecting:
            if self._cursor not in columns or self._anchor not in columns:
                self._anchor, self._cursor = columns[0], columns[-1]
            if columns[0] < self._first or columns[-1] + 1 > self._first + self._columns_shown:
                self._scroll_to(columns[0] - max(2, (self._columns_shown - len(columns)) / 2))
        self.update()

    def _select_to(self, column: int, extend: bool) -> None:
        self._cursor = int(np.clip(column, 0, len(self._residues) - 1))
        self._anchor = min(self._anchor, len(self._residues) - 1) if extend else self._cursor
        self._document.select_range(self._residues[self._anchor], self._residues[self._cursor])

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if not event or not len(self._residues) or event.position().x() < self._gutter:
            return
        self._scrolling = event.position().y() < STRIP + 8
        self._selecting = not self._scrolling
        if self._selecting:
            self._select_to(
                self._column_at(event.position().x()), Qt.KeyboardModifier.ShiftModifier in event.modifiers()
            )
        else:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self._scrolling:
            share = (event.position().x() - self._gutter) / (self._columns_shown * self._cell)
            self._scroll_to(share * len(self._residues) - self._columns_shown / 2)
        elif event and self._selecting:
            x = event.position().x()
            self._scroll_to(self._first + (x > self.width()) - (x < self._gutter))
            self._select_to(self._column_at(x), extend=True)

    def mouseReleaseEvent(self, _: QMouseEvent | None) -> None:
        selected, self._selecting, self._scrolling = self._selecting, False, False
        if selected:
            self.chosen.emit()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and len(self._residues) and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            step = 1 if event.key() == Qt.Key.Key_Right else -1
            self._select_to(self._cursor + step, Qt.KeyboardModifier.ShiftModifier in event.modifiers())
            self.chosen.emit()
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            self._scroll_to(self._first - (event.angleDelta().x() or event.angleDelta().y()) / 20)

    def resizeEvent(self, _: QResizeEvent | None) -> None:
        self._scroll_to(self._first)
        self._reveal_selection()

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QHelpEvent) and len(self._residues) and (model := self._document.model):
            residue = self._residues[self._column_at(event.pos().x())]
            lines = [f"{scale.title}: {values[residue]:.2f}" for values, scale in self._tracks.values()]
            QToolTip.showText(event.globalPos(), tip("\n".join([residue_text(model, residue), *lines])), self)
            return True
        return super().event(event)

    def paintEvent(self, _: QPaintEvent | None) -> None:
        if not len(self._residues) or self._columns_shown < 1 or not (model := self._document.model):
            return
        first = round(self._first)
        columns = range(first, min(len(self._residues), first + int(self._columns_shown)))
        with QPainter(self) as painter:
            self._paint_strip(painter, columns)
            self._paint_marks(painter, columns)
            self._paint_letters(painter, model, columns)
            self._paint_tracks(painter, columns)

    def _paint_strip(self, painter: QPainter, columns: range) -> None:
        strip = QRectF(self._gutter, 5, int(self._columns_shown) * self._cell, STRIP)
        values, scale = self._tracks.get(self._document.look.colouring) or next(iter(self._tracks.values()))
        starts = np.unique(np.linspace(0, len(self._residues), 600, endpoint=False).astype(int))
        # A pixel shows the worst of its residues.
        worst = np.fmax.reduceat(scale.share(values[self._residues]), starts)
        pixels = Scale("", 0, 1).colours(worst).tobytes()
        painter.drawImage(strip, QImage(pixels, len(starts), 1, len(pixels), QImage.Format.Format_RGB888))
        step = strip.width() / len(self._residues)
        painter.setPen(QPen(QColor(self.theme.text), 2))
        painter.drawRect(QRectF(strip.left() + columns.start * step, 3, len(columns) * step, STRIP + 4))
        self._caption(painter, "All", 5 + (STRIP - self._line) / 2, self._line)

    def _paint_marks(self, painter: QPainter, columns: range) -> None:
        flagged = self._document.flagged()
        tint, top = QColor(self.theme.selected), self._tracks_top - self._line - 2
        tint.setAlphaF(0.2)
        for residue, left in self._places(columns):
            if self._document.selection[residue]:
                painter.fillRect(QRectF(left, top, self._cell, self.height() - top - 2), tint)
            if flagged[residue]:
                painter.fillRect(QRectF(left, self._tracks_top - 3, self._cell, 2), QColor(self.theme.problem))

    def _paint_letters(self, painter: QPainter, model: Model, columns: range) -> None:
        top, free_from = self._tracks_top - 2 * self._line - 2, 0.0
        shown = self._residues[columns.start : columns.stop]
        self._caption(
            painter,
            f"Chain {model.chain[shown[self._document.selection[shown].argmax()]]}",
            top + self._line,
            self._line,
        )
        for residue, left in self._places(columns):
            new_chain = residue > 0 and model.chain[residue] != model.chain[residue - 1]
            gap = residue > 0 and model.number[residue] - model.number[residue - 1] not in (0, 1)
            painter.setPen(
                QPen(QColor(self.theme.muted), 1, Qt.PenStyle.SolidLine if new_chain else Qt.PenStyle.DashLine)
            )
            if new_chain or gap:
                painter.drawLine(QPointF(left, top + self._line), QPointF(left, self.height() - 3))
            chain_ends = model.chain[min(residue + 2, model.residue_count - 1)] != model.chain[residue]
            if (new_chain or ((gap or model.number[residue] % 10 == 0) and not chain_ends)) and left >= free_from:
                text = model.label(residue) if new_chain else str(model.number[residue])
                painter.drawText(QRectF(left + 1, top, 200, self._line), Align.AlignLeft, text)
                free_from = left + self.fontMetrics().horizontalAdvance(text) + 5
            letter = gemmi.find_tabulated_residue(str(model.residue_name[residue])).one_letter_code.strip() or "•"
            painter.setPen(QColor(self.theme.text))
            painter.drawText(QRectF(left, top + self._line, self._cell, self._line), Align.AlignCenter, letter)

    def _paint_tracks(self, painter: QPainter, columns: range) -> None:
        room = self.height() - self._tracks_top - 4
        shown = list(self._tracks.items())[: room // LEAST_TRACK]
        height = min(room / len(shown), 40)
        for index, (name, (values, scale)) in enumerate(shown):
            bottom = self._tracks_top + (index + 1) * height
            self._caption(painter, scale.title if scale.title == "pLDDT" else TRACKS[name], bottom - height, height + 2)
            here = values[self._residues[columns.start : columns.stop]]
            bars = np.clip(np.nan_to_num(here) / max(scale.good, scale.bad, 1), 0, 1) * (height - 4) + 1
            for (_, left), bar, colour in zip(self._places(columns), bars, scale.colours(here).tolist(), strict=True):
                painter.fillRect(QRectF(left + 1, bottom - bar, self._cell - 2, bar), QColor(*colour))

    def _places(self, columns: range) -> Iterator[tuple[int, float]]:
        return ((int(self._residues[column]), self._left(column)) for column in columns)

    def _caption(self, painter: QPainter, text: str, top: float, height: float) -> None:
        painter.setPen(QColor(self.theme.accent if self.hasFocus() and text.startswith("Chain") else self.theme.muted))
        painter.drawText(QRectF(0, top, self._gutter - 8, height), Align.AlignRight | Align.AlignVCenter, text)
