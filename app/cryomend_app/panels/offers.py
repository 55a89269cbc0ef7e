"""A repair's alternatives, which take the place of the repair buttons while they are on offer."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QProgressBar, QTreeWidgetItem, QWidget

from cryomend.jobs.answers import Offer
from cryomend_app.controllers.repairs import OLD, Repairs
from cryomend_app.panels.commands import Commands
from cryomend_app.panels.widgets import ElidedLabel, action_button, column, label, row, table, tip
from cryomend_app.worker.process import COMPILING

MOST_ROWS = 5


class OffersPanel(QWidget):
    appeared = pyqtSignal()
    finished = pyqtSignal()

    def __init__(self, repairs: Repairs, commands: Commands) -> None:
        super().__init__()
        self._repairs = repairs
        self._listed: list[Offer] = []
        self._title, self._remark, self._busy = ElidedLabel(kind="strong"), label(kind="muted"), QProgressBar()
        self._busy.setRange(0, 0)
        self.list = table("Alternative", "Gain")
        self.list.setHeaderHidden(True)
        self.list.setToolTip(
            tip("Each alternative's gain in fit and geometry over the model as it is, in kT. Higher is better.")
        )
        self.list.itemSelectionChanged.connect(lambda: repairs.show(self.list.currentIndex().row() + OLD))
        self.accept = action_button(commands["accept"], "Accept", "primary")
        self._flip = action_button(commands["flip offer"], "Old/new")
        self.reject = action_button(commands["reject"], "Reject")
        self.setLayout(
            column(
                self._title,
                self._busy,
                self.list,
                self._remark,
                row(self.accept, self._flip, self.reject, spacing=4),
                spacing=5,
                margin=0,
            )
        )
        repairs.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        repairs, offers = self._repairs, self._repairs.offers
        if not offers and self.list.hasFocus():
            self.finished.emit()
        self._title.setText(repairs.title)
        self._busy.setVisible(not offers)
        self.list.setVisible(bool(offers))
        self.list.blockSignals(True)
        if offers is not self._listed:
            self._listed = offers
            self.list.clear()
            for name, gain in [
                ("As it is", ""),
                *((each.label, each.score) for each in offers),
            ]:
                item = QTreeWidgetItem(self.list, [name, gain])
                item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setToolTip(0, tip(name))
            self.list.setFixedHeight(min(len(offers) + 1, MOST_ROWS) * self.list.sizeHintForRow(0) + 4 if offers else 0)
        self.list.setCurrentItem(self.list.topLevelItem(repairs.index - OLD))
        self.list.blockSignals(False)
        better = any(each.better for each in offers)
        searching = f"{COMPILING}…" if repairs.worker.compiling else "Searching…"
        self._remark.setText(
            searching if not offers else "↑ ↓ compare · Enter · Esc" if better else "None scores better."
        )
        appears = bool(offers) and not self.accept.isVisibleTo(self)
        for each in (self.accept, self._flip):
            each.setVisible(bool(offers))
        self.setVisible(bool(offers) or repairs.searching)
        if self.isVisibleTo(self.parentWidget()) and not self.isVisible():
            self.appeared.emit()
        if appears:
            self.list.setFocus()
