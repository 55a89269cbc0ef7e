"""A small pyqtgraph plot in the window's colours."""

from typing import Any

import pyqtgraph as pg
from PyQt6.QtCore import Qt

from cryomend_app.theme import Theme


class Plot(pg.PlotWidget):
    def __init__(self, across: str, up: str) -> None:
        super().__init__(enableMenu=False)
        self.titles = {"bottom": across, "left": up}
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(160, 60)
        self.key = self.addLegend(offset=(4, -2), verSpacing=-9)

    def begin(self, theme: Theme) -> None:
        self.clear()
        self.setBackground(theme.panel)
        self.key.setLabelTextColor(theme.muted)
        for side, title in self.titles.items():
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme.faint)
            axis.setTextPen(theme.muted)
            axis.setLabel(title, color=theme.muted)

    def curve(self, x: Any, y: Any, colour: str, name: str | None = None, dots: bool = False) -> None:
        marks = {"symbol": "o", "symbolSize": 5, "symbolBrush": colour, "symbolPen": None} if dots else {}
        self.plot(x, y, pen=pg.mkPen(colour, width=2), name=name, antialias=True, **marks)

    def bars(self, x: Any, height: Any, colours: Any) -> None:
        self.addItem(pg.BarGraphItem(x=x, height=height, width=1.0, brush=colours, pen=pg.mkPen(None)))

    def band(self, low: float, high: float, colour: str) -> None:
        region = pg.LinearRegionItem((low, high), movable=False, brush=colour + "50", pen=colour)
        self.addItem(region, ignoreBounds=True)
