"""Shows notices over the top of the view."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QEvent, QObject, Qt
from PyQt6.QtWidgets import QApplication, QFrame, QWidget

from cryomend_app.background import single_shot
from cryomend_app.controllers.notices import Notice
from cryomend_app.panels.widgets import button, column, icon_button, label, row

MOST_SHOWN = 3
MOST_CHARACTERS = 700


class NoticeBar(QWidget):
    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._layout = column(spacing=0)
        self.setLayout(self._layout)
        self.shown: dict[QFrame, Notice] = {}
        self._host = host
        self.float_over(host)

    def float_over(self, host: QWidget) -> None:
        self._host.removeEventFilter(self)
        self._host = host
        self.setParent(host)
        host.installEventFilter(self)
        self._fit()

    def post(self, notice: Notice) -> None:
        for frame in [frame for frame, old in self.shown.items() if old.text == notice.text]:
            self._remove(frame)
        if len(self.shown) >= MOST_SHOWN:
            self._remove(min(self.shown, key=lambda frame: self.shown[frame].error or bool(self.shown[frame].offers)))
        frame = QFrame()
        frame.setObjectName("notice")
        frame.setProperty("kind", "error" if notice.error else "")
        text = label(notice.text[:MOST_CHARACTERS] + "…" * (len(notice.text) > MOST_CHARACTERS), wrap=True)
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        text.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        buttons = [button(name, partial(self._take, frame, act)) for name, act in notice.offers]
        if notice.details and (clipboard := QApplication.clipboard()):
            buttons.append(button("Copy details", partial(clipboard.setText, notice.details)))
        layout = row(text, *buttons, icon_button("close", partial(self._remove, frame), "Dismiss (Esc)"))
        layout.setStretch(0, 1)
        layout.setContentsMargins(10, 6, 6, 6)
        frame.setLayout(layout)
        if not notice.error and not notice.offers:
            single_shot(frame, 6000 + 50 * len(notice.text), partial(self._remove, frame)).start()
        self.shown[frame] = notice
        self._layout.addWidget(frame)
        frame.show()
        self._fit()

    def withdraw(self, topic: str) -> None:
        for frame in [frame for frame, notice in self.shown.items() if notice.topic == topic]:
            self._remove(frame)

    def dismiss_all(self) -> None:
        for frame in list(self.shown):
            self._remove(frame)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def _take(self, frame: QFrame, act: Callable[[], None]) -> None:
        self._remove(frame)
        act()

    def _remove(self, frame: QFrame) -> None:
        if self.shown.pop(frame, None):
            self._layout.removeWidget(frame)
            frame.hide()
            frame.deleteLater()
            self._fit()

    def _fit(self) -> None:
        self.setGeometry(0, 0, self._host.width(), max(0, self._layout.totalHeightForWidth(self._host.width())))
        self.setVisible(bool(self.shown))
        self.raise_()
