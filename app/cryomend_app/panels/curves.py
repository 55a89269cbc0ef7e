"""The FSC curves, and a score along the whole model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from cryomend_app.controllers.navigation import Navigation
from cryomend_app.document.document import Document
from cryomend_app.panels.widgets import row
from cryomend_app.scene.colours import Scale, track
from cryomend_app.theme import Theme

if TYPE_CHECKING:
    from cryomend_app.panels.plot import Plot

SHADES = 12


class CurvesPanel(QWidget):
    def __init__(self, document: Document, navigation: Navigation, theme: Theme) -> None:
        super().__init__()
        self._document, self._navigation, self.theme = document, navigation, theme
        self.fsc: Plot | None = None
        self.along: Plot | None = None
        self._drawn: tuple = ()
        self._layout = row()
        self._layout.setContentsMargins(4, 6, 10, 0)
        self.setLayout(self._layout)
        document.changed.connect(self.refresh)

    def showEvent(self, _: QShowEvent | None) -> None:
        if self.fsc is None:
            from cryomend_app.panels.plot import Plot  # pyqtgraph would delay the first picture

            self.fsc, self.along = Plot("Resolution (Å)", "FSC"), Plot("", "")
            self.along.scene().sigMouseClicked.connect(self._clicked)
            self.along.setToolTip("Click to go to a residue")
            self._layout.addWidget(self.fsc, 2)
            self._layout.addWidget(self.along, 3)
        self.refresh()

    def refresh(self) -> None:
        document = self._document
        wanted = (
            document.model,
            document.scores,
            document.overlay,
            document.look.colouring,
            document.segment,
            self.theme,
        )
        if self.fsc and self.along and self.isVisible() and wanted != self._drawn:
            self._drawn = wanted
            self._draw_fsc(self.fsc)
            self._draw_track(self.along)

    def _draw_fsc(self, plot: Plot) -> None:
        plot.begin(self.theme)
        plot.setYRange(0, 1.1, padding=0)
        plot.getAxis("left").setTicks([[(value, f"{value:g}") for value in (0, 0.5, 1)]])
        if not (scores := self._document.scores):
            return
        plot.setXRange(0, scores.frequency[-1])
        plot.getAxis("bottom").setTicks([[(x, f"{1 / x:.2g}") for x in np.linspace(0, scores.frequency[-1], 5)[1:]]])
        kinds = {
            "half_maps": ("Half maps", self.theme.muted),
            "work": ("Work", self.theme.accent),
            "free": ("Free", self.theme.problem),
        }
        for key, (name, colour) in kinds.items():
            if key in scores.curves:
                plot.curve(
                    scores.frequency, scores.curves[key], colour, name if len(scores.curves) > 1 else "Model and map"
                )

    def _draw_track(self, plot: Plot) -> None:
        document, model = self._document, self._document.model
        found = model and (track(document, model, document.look.colouring) or track(document, model, "correlation"))
        plot.titles["bottom"] = f"{found[1].title} by residue" if found else ""
        plot.begin(self.theme)
        if not model or not found:
            return
        values, scale = found
        # One item for each of a few shades draws far faster than a brush for each bar.
        shade = np.round(scale.share(values) * (SHADES - 1))
        for index, colour in enumerate(Scale("", 0, SHADES - 1).colours(np.arange(SHADES))):
            if len(residues := np.flatnonzero(shade == index)):
                plot.bars(residues, values[residues], tuple(colour.tolist()))
        high = max(scale.good, scale.bad)
        top = max(high, np.nanmax(values, initial=0)) if high > 1 else 1
        plot.setXRange(-0.5, model.residue_count - 0.5, padding=0.02)
        plot.setYRange(0, 1.1 * top, padding=0)
        plot.getAxis("left").setTicks([[(value, f"{value:.3g}") for value in (0, top / 2, top)]])
        if segment := document.segment:
            plot.band(segment[0] - 0.5, segment[1] + 0.5, self.theme.selected)
        marks = np.linspace(0, model.residue_count, 6, endpoint=False).astype(int)
        plot.getAxis("bottom").setTicks([[(int(residue), model.label(residue)) for residue in marks]])

    def _clicked(self, event: Any) -> None:
        if self.along and (model := self._document.model):
            x = self.along.getViewBox().mapSceneToView(event.scenePos()).x()
            residue = int(np.clip(round(x), 0, model.residue_count - 1))
            self._navigation.go_to(residue, residue)
