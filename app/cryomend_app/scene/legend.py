"""The key to the colours, painted over the view and onto saved images."""

import numpy as np
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from cryomend_app.scene.colours import RAMP, Scale, Swatches
from cryomend_app.theme import Theme


class Legend(QWidget):
    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.theme = theme
        self.key: Scale | Swatches | None = None
        line = self.fontMetrics().height()
        self.setFixedSize(13 * line, 3 * line + 14)

    def show_key(self, key: Scale | Swatches | None, theme: Theme) -> None:
        self.key, self.theme = key, theme
        self.setVisible(key is not None)
        self.update()

    def paintEvent(self, _: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            self.paint(painter)

    def paint(self, painter: QPainter) -> None:
        if self.key is None:
            return
        line, align = self.fontMetrics().height(), Qt.AlignmentFlag
        backing = QColor(self.theme.view)
        backing.setAlphaF(0.75)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self.font())
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(backing)
        painter.drawRoundedRect(QRectF(self.rect()), 6, 6)
        bar = QRectF(10, line + 10, self.width() - 20, line - 6)
        below = QRectF(bar.left(), bar.bottom() + 2, bar.width(), line)
        if isinstance(self.key, Scale):
            ends = sorted((self.key.good, self.key.bad))
            gradient = QLinearGradient(bar.topLeft(), bar.topRight())
            for index, colour in enumerate(RAMP if self.key.good < self.key.bad else RAMP[::-1]):
                gradient.setColorAt(index / (len(RAMP) - 1), QColor(*colour.tolist()))
            painter.setBrush(gradient)
            painter.drawRoundedRect(bar, 3, 3)
            painter.setPen(QColor(self.theme.muted))
            for side, value in zip(
                (align.AlignLeft, align.AlignHCenter, align.AlignRight), np.linspace(ends[0], ends[1], 3), strict=True
            ):
                painter.drawText(below, side, f"{round(value, 2) + 0:g}")
        else:
            width = bar.width() / max(len(self.key.colours), 2)
            painter.setPen(QColor(self.theme.muted))
            for index, (name, colour) in enumerate(self.key.colours.items()):
                left = bar.left() + index * width
                painter.fillRect(QRectF(left, bar.top(), width - 3, bar.height()), QColor(*colour.tolist()))
                painter.drawText(QRectF(left, below.top(), width - 3, line), align.AlignHCenter, name)
        painter.setPen(QColor(self.theme.text))
        painter.drawText(QRectF(10, 5, bar.width(), line), align.AlignLeft, self.key.title)
