"""The few figures that say how good the model is, and how they have changed."""

from PyQt6.QtWidgets import QGridLayout, QWidget

from cryomend_app.document.document import Document
from cryomend_app.panels import dialogs
from cryomend_app.panels.widgets import ElidedLabel, button, column, label, row, tip

TILES = {
    "cc_mask": ("CC mask", "The correlation of model and map round the atoms. Higher is better."),
    "fsc_average": ("FSC", "The FSC-average of model and map, out to the resolution. Higher is better."),
    "molprobity_score": ("Geometry", "A MolProbity-style score of clashes, rotamers and backbone. Under 2 is good."),
}
FREE = ("fsc_average_free", "Free FSC", "The FSC-average against the map that refinement never saw. Higher is better.")


class QualityPanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, grid = document, QGridLayout()
        grid.setVerticalSpacing(0)
        self.tiles = {key: (label(kind="muted"), label(kind="large"), label(kind="muted")) for key in TILES}
        for place, tile in enumerate(self.tiles.values()):
            grid.setColumnStretch(place, 1)
            for line, part in enumerate(tile):
                grid.addWidget(part, line, place)
        self.verdict = ElidedLabel(kind="muted")
        self._all = button("All figures", self._show_all, "link")
        footer = row(self.verdict, self._all)
        footer.setStretch(0, 1)
        self.setLayout(column(grid, footer, spacing=2))
        document.scores_changed.connect(self._refresh)
        document.state_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        document, scores = self._document, self._document.scores
        now = scores.figures if scores else {}
        start = next((each for each in document.results if each.model is document.state.opened_model), None)
        before = start.figures if start and scores and scores.model is not start.model else {}
        for key, (name, value, earlier) in self.tiles.items():
            title, meaning = TILES[key]
            if key == "fsc_average" and FREE[0] in now:
                key, title, meaning = FREE
            name.setText(title)
            value.setText(f"{now[key]:.2f}" if key in now else "–")
            earlier.setText(f"was {before[key]:.2f}" if key in before else "")
            for part in (name, value):
                part.setToolTip(tip(meaning))
        self.verdict.setText(scores.verdict.split(":")[0] if scores else "")
        self.verdict.setToolTip(tip(scores.verdict if scores else ""))
        self._all.setEnabled(scores is not None)

    def _show_all(self) -> None:
        if scores := self._document.scores:
            dialogs.show_figures(self, dict(scores.table), scores.verdict)
