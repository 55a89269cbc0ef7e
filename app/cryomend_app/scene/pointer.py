"""The mouse and the arrow keys in the 3D view. No event reaches VTK, whose own keys would quit or redraw the window."""

import numpy as np
from PyQt6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent
from PyQt6.QtWidgets import QApplication, QLabel

from cryomend_app.document.residues import residue_text
from cryomend_app.scene.colours import Scale
from cryomend_app.scene.view import View

HABITS = {"chimerax": "ChimeraX: wheel zooms, right drag pans", "coot": "Coot: wheel contours, right drag zooms"}
RADIANS_PER_PIXEL = 0.008
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
Button, Modifier = Qt.MouseButton, Qt.KeyboardModifier


class Pointer(QObject):
    contoured = pyqtSignal(float)
    pulled = pyqtSignal(int, object)
    """An atom of the document's model, and where the pointer holds it."""
    released = pyqtSignal()

    def __init__(self, view: View, hover: QLabel) -> None:
        super().__init__(view)
        self.habits, self.pull_mode, self.hover = "chimerax", False, hover
        self._view = view
        self._pressed_at = self._last = QPointF()
        self._dragged = self._pulls = False
        self._held: tuple[int, np.ndarray] | None = None
        hover.setParent(view)
        hover.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        hover.hide()
        view.canvas.installEventFilter(self)

    def let_go(self) -> None:
        self._held = self._view.spring = None
        self._view.refresh()

    def eventFilter(self, _: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QMouseEvent):
            if event.type() == QEvent.Type.MouseButtonRelease:
                self._release(event)
            elif event.type() != QEvent.Type.MouseMove:
                self._press(event)
            elif event.buttons() == Button.NoButton:
                self._name_atom(event.position())
            else:
                self._drag(event)
            return True
        if isinstance(event, QWheelEvent):
            self._wheel(event)
            return True
        if isinstance(event, QKeyEvent) and event.type() != QEvent.Type.ShortcutOverride:
            if event.type() == QEvent.Type.KeyPress:
                self._key(event)
            return event.key() not in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab) or event.type() == QEvent.Type.KeyRelease
        if event and event.type() == QEvent.Type.Leave:
            self.hover.hide()
        return False

    def _press(self, event: QMouseEvent) -> None:
        view = self._view
        view.setFocus()
        self.hover.hide()
        self._pressed_at = self._last = event.position()
        self._dragged = self._pulls = False
        self._held = None
        pulls = event.button() == Button.LeftButton and (
            self.pull_mode or Modifier.ControlModifier in event.modifiers()
        )
        if pulls and view.drawn and view.drawn.model is view.document.model:
            atom = view.atom_at(event.position())
            self._held = None if atom is None else (atom, view.drawn.model.xyz[atom])
            self._pulls = atom is not None

    def _drag(self, event: QMouseEvent) -> None:
        view, position = self._view, event.position()
        whole = position - self._pressed_at
        self._dragged |= whole.manhattanLength() >= QApplication.startDragDistance() / 2
        if not self._dragged or (self._pulls and not self._held):
            return
        step, self._last = position - self._last, position
        if self._held:
            atom, start = self._held
            view.spring = atom, start + view.camera.displacement(whole.x(), whole.y(), view.size_in_pixels)
            self.pulled.emit(*view.spring)
            view.keep_moving()
        elif Button.RightButton in event.buttons() and self.habits == "coot":
            view.move_to(view.camera.zoomed(1.005 ** -(step.x() + step.y())))
        elif Button.LeftButton not in event.buttons() or Modifier.ShiftModifier in event.modifiers():
            view.pan(step.x(), step.y())
        else:
            view.move_to(view.camera.turned(step.x() * RADIANS_PER_PIXEL, step.y() * RADIANS_PER_PIXEL))

    def _release(self, event: QMouseEvent) -> None:
        view, document = self._view, self._view.document
        held = self._held
        self.let_go()
        if self._dragged:
            if held:
                self.released.emit()
            return
        atom = view.atom_at(event.position())
        if event.button() == Button.RightButton or atom is None or not view.drawn or not document.model:
            return
        model = view.drawn.model
        residue = int(model.index_in(document.model)[model.residue_of_atom[atom]])
        if residue >= 0 and Modifier.ShiftModifier in event.modifiers() and document.selection.any():
            ends = [*np.flatnonzero(document.selection)[[0, -1]], residue]
            document.select_range(min(ends), max(ends))
            return
        if residue >= 0:
            document.select_range(residue, residue)
        view.centre_on(model.xyz[atom])

    def _wheel(self, event: QWheelEvent) -> None:
        view, notches = self._view, (event.angleDelta().y() or event.angleDelta().x()) / 120
        if Modifier.ShiftModifier in event.modifiers():
            view.move_to(view.destination.clipped(1.12**notches))
        elif (Modifier.ControlModifier in event.modifiers()) != (self.habits == "coot"):
            self.contoured.emit(notches)
            view.keep_moving()
        else:
            view.move_to(view.destination.zoomed(1.15**-notches))

    def _key(self, event: QKeyEvent) -> None:
        view = self._view
        if event.key() in _ARROWS:
            right, down = _ARROWS[Qt.Key(event.key())]
            if Modifier.ShiftModifier in event.modifiers():
                view.pan(20 * right, 20 * down)
            else:
                view.move_to(view.destination.turned(0.12 * right, 0.12 * down))

    def _name_atom(self, position: QPointF) -> None:
        view = self._view
        atom = view.atom_at(position)
        self.hover.setVisible(atom is not None)
        view.canvas.setCursor(
            Qt.CursorShape.OpenHandCursor if self.pull_mode and atom is not None else Qt.CursorShape.ArrowCursor
        )
        if atom is None or not view.drawn:
            return
        model = view.drawn.model
        residue = model.residue_of_atom[atom]
        text = f"{residue_text(model, residue)}  {model.atom_name[atom]} {model.altloc[atom]}".rstrip()
        if isinstance(view.drawn.key, Scale) and view.drawn.values is not None:
            text += f"\n{view.drawn.key.title}: {view.drawn.values[residue]:.2f}".replace("nan", "none")
        self.hover.setText(text)
        self.hover.adjustSize()
        corner = position.toPoint() + QPoint(14, 16)
        self.hover.move(
            min(corner.x(), view.width() - self.hover.width()), min(corner.y(), view.height() - self.hover.height())
        )
