"""Menu commands: each has one action, which its menu entry, key, toolbar button and panel button all share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PyQt6.QtCore import QEvent, QObject, Qt, pyqtSignal
from PyQt6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence
from PyQt6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QMenu, QWidget

from cryomend.errors import CryomendError
from cryomend_app.panels.widgets import icon, tip


class Commands(QObject):
    about_to_run = pyqtSignal()
    field_entered = pyqtSignal()
    """The focus should leave the field, or the next single-letter key would be typed into it."""

    def __init__(self, window: QWidget, refused: Callable[[CryomendError, Callable[[], Any]], None]) -> None:
        """`refused` hears of a command that could not run, with the means to try it again."""
        super().__init__(window)
        self._window, self._refused = window, refused
        self.actions: dict[str, QAction] = {}
        self._rules: list[Callable[[], None]] = []

    def __getitem__(self, name: str) -> QAction:
        return self.actions[name]

    def attempt(self, run: Callable[[], Any]) -> None:
        self.about_to_run.emit()
        try:
            run()
        except CryomendError as error:
            self._refused(error, run)
        self.refresh()

    def add(
        self,
        menu: QMenu,
        name: str,
        text: str,
        run: Callable[[], Any],
        *keys: str,
        purpose: str = "",
        enabled: Callable[[], object] | None = None,
        checked: Callable[[], object] | None = None,
        picture: str = "",
    ) -> QAction:
        action = self.actions[name] = QAction(text, self._window)
        action.setShortcuts([QKeySequence(key) for key in keys])
        native = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(tip((purpose or action.iconText()) + (f"  ({native})" if keys else "")))
        action.setStatusTip(purpose)
        action.triggered.connect(lambda: self.attempt(run))
        if picture:
            action.setIcon(icon(picture))
            action.setIconVisibleInMenu(False)
        if enabled:
            self._rules.append(lambda: action.setEnabled(bool(enabled())))
        if checked:
            action.setCheckable(True)
            self._rules.append(lambda: action.setChecked(bool(checked())))
        menu.addAction(action)
        return action

    def add_choice(
        self,
        menu: QMenu,
        name: str,
        names: Mapping[Any, str],
        get: Callable[[], Any],
        put: Callable[[Any], Any],
        keys: str = "",
    ) -> None:
        def is_chosen(value: Any) -> bool:
            return get() == value

        group = QActionGroup(self)
        for index, (value, text) in enumerate(names.items()):
            run, checked = partial(put, value), partial(is_chosen, value)
            group.addAction(self.add(menu, f"{name}:{value}", text, run, *keys[index : index + 1], checked=checked))

    def refresh(self) -> None:
        for rule in self._rules:
            rule()

    def lend_keys(self, _: QWidget | None, widget: QWidget | None) -> None:
        """Called when the focus moves to `widget`."""
        if widget is not None and widget.window() is self._window:
            widget.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Space and Enter are shortcuts, but a focused button or field must still get them."""
        if not isinstance(event, QKeyEvent):
            return False
        enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        field = isinstance(watched, QLineEdit | QAbstractSpinBox) or (
            isinstance(watched, QComboBox) and watched.isEditable()
        )
        if event.type() == QEvent.Type.ShortcutOverride:
            if (field and enter) or (
                isinstance(watched, QAbstractButton | QComboBox) and event.key() == Qt.Key.Key_Space
            ):
                event.accept()
        elif event.type() == QEvent.Type.KeyRelease and field and enter:
            self.field_entered.emit()
        return False
