"""A map's values, with the contour level to drag."""

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PyQt6.QtWidgets import QWidget

from cryomend_app.document.open_map import Contents
from cryomend_app.document.settings import MapStyle

MARGIN = 6


class Histogram(QWidget):
    dragged = pyqtSignal(float)

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(52)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setToolTip("Drag to set the contour level (+ and −)")
        self._shown: tuple[Contents, MapStyle] | None = None

    def show_map(self, contents: Contents, style: MapStyle) -> None:
        if self._shown != (contents, style):
            self._shown = (contents, style)
            self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self._shown:
            span = self._shown[0].edges[[0, -1]]
            self.dragged.emit(float(np.interp(event.position().x(), (MARGIN, self.width() - MARGIN), span)))

    def paintEvent(self, _: QPaintEvent | None) -> None:
        if not self._shown:
            return
        contents, style = self._shown
        height, palette = self.height(), self.palette()
        xs = np.linspace(MARGIN, self.width() - MARGIN, len(contents.counts))
        ys = height - 1 - (height - 8) * np.log1p(contents.counts) / np.log1p(contents.counts.max())
        outline = QPolygonF([QPointF(xs[0], height - 1), *map(QPointF, xs, ys), QPointF(xs[-1], height - 1)])
        level = float(np.interp(style.level, contents.edges[[0, -1]], xs[[0, -1]]))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(palette.base())
            painter.drawRoundedRect(QRectF(self.rect()), 5, 5)
            painter.setBrush(palette.alternateBase())
            painter.drawPolygon(outline)
            painter.setClipRect(QRectF(level, 0, self.width(), height))
            painter.setBrush(QColor(style.colour))
            painter.drawPolygon(outline)
            painter.setClipping(False)
            painter.setPen(QPen(palette.accent(), 2))
            painter.setBrush(palette.accent())
            painter.drawLine(QPointF(level, 6), QPointF(level, height - 1))
            painter.drawEllipse(QPointF(level, 6), 3.5, 3.5)
