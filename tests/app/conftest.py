"""One real window for all tests, so that its workers stay warm, and a user who works it by mouse and keys."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PyQt6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeySequence, QMouseEvent, QWheelEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QFileDialog, QLineEdit

from cryomend.model.formats.io import write_model
from cryomend_app.platform_setup import prepare_process
from cryomend_app.preferences import Preferences
from cryomend_app.window import make_application

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 600  # seconds: the first run compiles the engine
_alive = []  # Qt objects must not be collected at a moment of Python's choosing


class User:
    def __init__(self, window):
        self.window, self.document, self.view = window, window.document, window.view
        self.said = []
        window.notices.posted.connect(self.said.append)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"timed out; the window said {self.said}"
            assert not any(notice.details for notice in self.said), self.said[-1].details
            QTest.qWait(5)

    def settle(self):
        QTest.qWait(1)
        self.wait(lambda: self.window.idle)

    def focus(self):
        """With no window manager, nothing gives the focus back after a dialog."""
        while popup := QApplication.activePopupWidget():
            popup.close()
        if QApplication.activeWindow() is not self.window:
            self.window.activateWindow()
            QTest.qWait(20)
            QApplication.setActiveWindow(self.window)

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        enter = QDragEnterEvent(QPoint(600, 300), Qt.DropAction.CopyAction, data, LEFT, NO_KEY)
        QApplication.sendEvent(self.window, enter)
        assert enter.isAccepted()
        QApplication.sendEvent(self.window, QDropEvent(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, NO_KEY))
        self.settle()

    def open(self, *paths, resolution=None):
        self.drop(*paths)
        if resolution:
            self.enter(self.window.refine_panel.resolution, resolution)
            self.settle()

    def press(self, *keys):
        for key in keys:
            if not QApplication.activeModalWidget():
                self.focus()
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                QApplication.focusWidget() or self.window, combination.key(), combination.keyboardModifiers()
            )

    def enter(self, field, text):
        """Click a field, type over what it holds, and press Enter."""
        QTest.mouseClick(field, LEFT)
        QTest.keyClick(field, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClicks(field, str(text))
        QTest.keyClick(field, Qt.Key.Key_Return)

    def click(self, widget, position=None, modifier=NO_KEY):
        QTest.qWait(1)
        assert widget.isVisible() and widget.isEnabled()
        position = position.toPoint() if isinstance(position, QPointF) else position
        QTest.mouseClick(widget, LEFT, modifier, position or widget.rect().center())

    def button(self, text, within=None):
        QTest.qWait(1)
        buttons = (within or self.window).findChildren(QAbstractButton)
        return next(each for each in buttons if each.isVisible() and each.text().replace("&", "") == text)

    def click_row(self, view, row):
        index = view.model().index(row, 0)
        view.scrollTo(index)
        self.click(view.viewport(), view.visualRect(index).center())

    def choose(self, box, text):
        box = self.window.findChild(QComboBox, box) if isinstance(box, str) else box
        self.click(box)
        self.wait(box.view().isVisible)
        QTest.keyClick(box.view(), Qt.Key.Key_Home)
        for _ in range(box.findText(text)):
            QTest.keyClick(box.view(), Qt.Key.Key_Down)
        QTest.keyClick(box.view(), Qt.Key.Key_Return)
        assert box.currentText() == text

    def menu(self, title, *entries):
        """Click a menu open, and go on by arrow keys: the mouse opens submenus only after a delay."""

        def find(menu, text):
            return next(each for each in menu.actions() if each.text().replace("&", "").rstrip("…") == text)

        self.focus()
        bar = self.window.menuBar()
        action = find(bar, title)
        middle = bar.actionGeometry(action).center()
        self.wait(lambda: action.menu().isVisible() or QTest.mouseClick(bar, LEFT, NO_KEY, middle))
        for entry in entries:
            menu = action.menu()
            action = find(menu, entry)
            assert action.isEnabled()
            for _ in menu.actions():
                if menu.activeAction() is not action:
                    QTest.keyClick(menu, Qt.Key.Key_Down)
            assert menu.activeAction() is action
            QTest.keyClick(menu, Qt.Key.Key_Return)

    def answer(self, *replies):
        """Reply to the next modal dialogs: a path for a file dialog, or the text of a button."""
        left, timer = list(replies), QTimer(self.window)

        def reply():
            dialog = QApplication.activeModalWidget()
            if dialog and isinstance(dialog, QFileDialog) == isinstance(left[0], Path):
                answer = left.pop(0)
                if not left:
                    timer.stop()
                if isinstance(answer, Path):
                    field = dialog.findChild(QLineEdit, "fileNameEdit")
                    field.setText(str(answer))  # as if pasted: typing would raise the list of completions
                    # From a timer of its own, since the reply may raise the next dialog.
                    QTimer.singleShot(0, lambda: QTest.keyClick(field, Qt.Key.Key_Return))
                else:
                    QTimer.singleShot(0, lambda: self.click(self.button(answer, dialog)))

        timer.timeout.connect(reply)
        timer.start(10)
        return left

    @property
    def dialog(self):
        return next(each for each in self.window.findChildren(QDialog) if each.isVisible())

    def reply(self, text):
        self.enter(self.dialog.findChild(QLineEdit), text)

    def select(self, text):
        self.press("Ctrl+G")
        self.reply(text)
        self.settle()

    def mouse(self, widget, kind, position, button=LEFT, modifier=NO_KEY):
        if kind == "press":  # through QTest, so that the click also moves the focus
            QTest.mousePress(widget, button, modifier, position.toPoint())
            return
        if kind == "release":
            QTest.mouseRelease(widget, button, modifier, position.toPoint())
            return
        none, on_screen = Qt.MouseButton.NoButton, widget.mapToGlobal(position)
        QApplication.sendEvent(widget, QMouseEvent(QEvent.Type.MouseMove, position, on_screen, none, button, modifier))

    def drag(self, widget, start, end, button=LEFT, modifier=NO_KEY):
        for kind, position in (("press", start), ("move", (start + end) / 2), ("move", end), ("release", end)):
            self.mouse(widget, kind, position, button, modifier)

    def wheel(self, notches, modifier=NO_KEY):
        at, phase = QPointF(50, 150), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), QPoint(0, 120 * notches), Qt.MouseButton.NoButton, modifier, phase, False)
        QApplication.sendEvent(self.view.canvas, event)

    def on_screen(self, xyz):
        return QPointF(*self.view.camera.project(xyz, self.view.size_in_pixels)[:2])

    def pixels(self, widget=None):
        """Rows of RGB, as they are on the screen."""
        self.settle()
        image = (widget or self.view).grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        data = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        return data.reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    def picture(self):
        """The view without its legend and notices."""
        self.settle()
        self.window.notice_bar.dismiss_all()
        return self.pixels(self.view.canvas)

    def share_like(self, colour, pixels=None, within=40):
        pixels = self.picture() if pixels is None else pixels
        return (np.abs(pixels - list(bytes.fromhex(colour[1:]))).max(axis=2) < within).mean()

    def heard(self, text, error=None):
        return any(text in notice.text and error in (None, notice.error) for notice in self.said)


@pytest.fixture(scope="session")
def application():
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        if not shutil.which("Xvfb"):
            pytest.skip("the window needs a display, and there is neither one nor Xvfb")
        # -terminate ends the server with its last client, which is this process.
        command = ["Xvfb", "-terminate", "-displayfd", "1", "-screen", "0", "1600x1000x24"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        os.environ["DISPLAY"] = f":{int(server.stdout.readline())}"
    prepare_process()
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeMenuBar)
    _alive.append(make_application())


@pytest.fixture(scope="session")
def new_user(application):
    """Opens a window whose preferences are in a given folder."""
    from cryomend_app.main_window import MainWindow

    def make(folder):
        preferences = Preferences(folder)
        preferences.set("deep", "no")
        window = MainWindow(preferences)
        _alive.append(window)
        if not preferences.layout("window"):
            window.resize(1100, 700)
        window.show()
        return User(window)

    return make


@pytest.fixture(scope="session")
def first_user(new_user, tmp_path_factory):
    made = new_user(tmp_path_factory.mktemp("preferences"))
    yield made
    made.window.shut_down()


@pytest.fixture
def user(first_user, monkeypatch):
    """At an empty window. An exception in a slot or a worker fails the test."""
    window, faults = first_user.window, []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: faults.append(error))
    first_user.said.clear()
    first_user.focus()
    yield first_user
    for dialog in window.findChildren(QDialog):
        dialog.reject()
    window.repairs.reject()
    window.document.reset()
    window.pointer.pull_mode = False
    window.workspace.open_page("Segments")
    window.workspace.open_page("Sequence")
    if faults:
        raise faults[0]
    assert not [notice.details for notice in first_user.said if notice.details]


@pytest.fixture
def bent(protein, tmp_path):
    """The file of `protein` with residues 8 to 14 pushed up to 4 Å out of the density."""
    push = np.interp(np.arange(protein.residue_count), [6, 9, 11, 14], [0, 4, 4, 0])[protein.residue_of_atom]
    outwards = protein.xyz[push == 4].mean(axis=0) - protein.xyz.mean(axis=0)
    write_model(
        replace(protein, xyz=protein.xyz + push[:, None] * outwards / np.linalg.norm(outwards)), tmp_path / "bent.pdb"
    )
    return tmp_path / "bent.pdb"
