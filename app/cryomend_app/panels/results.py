"""The history of models, to overlay on the present one, compare with it, or go back to."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QFont
from PyQt6.QtWidgets import QTreeWidgetItem, QWidget

from cryomend.model.movement import movement
from cryomend_app.document.document import Document, HistoryEntry
from cryomend_app.files.exports import Exports
from cryomend_app.panels.widgets import button, column, label, row, table, tip

FIGURES = {"cc_mask": "CC", "fsc_average": "FSC", "fsc_average_free": "Free"}


class ResultsPanel(QWidget):
    def __init__(self, document: Document, exports: Exports) -> None:
        super().__init__()
        self._document, self._listed = document, ()
        self.list = table("Model", *FIGURES.values())
        self.list.itemSelectionChanged.connect(self._describe)
        self._about = label(kind="muted", wrap=True)
        self.overlay = button("Overlay", self._toggle_overlay, tooltip="Draw it in violet over the present model")
        self.overlay.setCheckable(True)
        self.use = button("Use", lambda: document.use(document.results[self._row]), tooltip="Make it the present model")
        self.export = button("Export…", lambda: exports.model(self._chosen()))
        self.setLayout(column(self.list, self._about, row(self.overlay, self.use, self.export), margin=10))
        for signal in (document.results_changed, document.state_changed, document.shown_changed):
            signal.connect(self._refresh)
        self._describe()

    @property
    def _row(self) -> int:
        return self.list.currentIndex().row()

    def _chosen(self) -> HistoryEntry | None:
        results = self._document.results
        return results[self._row] if 0 <= self._row < len(results) else None

    def _refresh(self) -> None:
        document, results = self._document, self._document.results
        if self._listed == (results, document.model, document.overlay):
            return
        self._listed = (results, document.model, document.overlay)  # type: ignore[assignment]
        current = self.list.currentIndex().row() if len(results) == self.list.topLevelItemCount() else len(results) - 1
        self.list.clear()
        for each in results:
            figures = each.figures
            item = QTreeWidgetItem(
                self.list, [each.label, *(f"{figures[key]:.3f}" if key in figures else "" for key in FIGURES)]
            )
            item.setToolTip(0, tip(f"{each.label}\n{each.command}".strip()))
            font = QFont(self.font())
            font.setBold(each.model is document.model)
            item.setData(0, Qt.ItemDataRole.FontRole, font)
        tested = any("fsc_average_free" in each.figures for each in results)
        self.list.setColumnHidden(2, tested)
        self.list.setColumnHidden(3, not tested)
        self.list.setCurrentItem(self.list.topLevelItem(current))
        self._describe()

    def _describe(self) -> None:
        chosen, model = self._chosen(), self._document.model
        other = chosen is not None and chosen.model is not model
        overlaid = chosen is not None and chosen.model is self._document.overlay
        self.overlay.setEnabled(other or overlaid)
        self.overlay.setChecked(overlaid)
        self.use.setEnabled(other)
        self.export.setEnabled(chosen is not None)
        if chosen and model and other:
            moved = movement(chosen.model, model)
            moved = moved[moved >= 0]
            rms = (moved**2).mean() ** 0.5 if len(moved) else 0
            self._about.setText(
                f"Against the present model: {rms:.2f} Å RMS over {len(moved):,} residues, "
                f"with {(moved > 2).sum():,} over 2 Å apart."
            )
        else:
            self._about.setText("This is the present model." if chosen else "Each job's model is kept here.")

    def _toggle_overlay(self) -> None:
        if chosen := self._chosen():
            self._document.set_overlay(None if self._document.overlay is chosen.model else chosen.model)
