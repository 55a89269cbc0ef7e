"""Questions and pages in windows of their own."""

import html
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QMainWindow,
    QMenu,
    QMessageBox,
    QSpinBox,
    QTextBrowser,
    QWidget,
)

import cryomend
from cryomend.jobs.catalogue import MAX_COPIES, MAX_SEED
from cryomend_app.document.document import Document
from cryomend_app.document.settings import FILE_OPTIONS, MOST_RUNNERS_UP
from cryomend_app.panels.widgets import button, column, label, row, tip
from cryomend_app.preferences import Preferences

Standard = QDialogButtonBox.StandardButton
MOUSE = {
    "Drag, or the arrow keys": "Turn",
    "Shift+drag, or Shift+arrows": "Pan",
    "Right drag": "Pan (ChimeraX) or zoom (Coot)",
    "Wheel": "Zoom (ChimeraX) or contour (Coot)",
    "Ctrl+wheel": "The other of the two",
    "Shift+wheel": "Thicken or thin the slab",
    "Click an atom": "Select its residue and centre it",
    "Shift+click": "Extend the selection",
    "Ctrl+drag an atom": "Pull it",
}


def ask_text(parent: QWidget, title: str, question: str, text: str, answered: Callable[[str], Any]) -> None:
    field = QLineEdit(text)
    field.selectAll()
    _ask(parent, title, column(label(question, wrap=True), field), lambda: answered(field.text().strip()))


def ask_residues(parent: QWidget, go: Callable[[str], None]) -> None:
    ask_text(parent, "Go to", "A residue such as 52 or A:52, or a selection such as A:12-40,B", "", go)


def ask_note(parent: QWidget, document: Document, mark: Callable[[str], None]) -> None:
    old = document.segment and document.mark_over(*document.segment)
    ask_text(parent, "Mark as checked", "A note on this segment", old.note if old else "", mark)


def edit_options(parent: QWidget, document: Document) -> None:
    options, form = document.options, QFormLayout()
    files = {
        name: _file_field(form, name, title, purpose, getattr(options, name))
        for name, (title, purpose) in FILE_OPTIONS.items()
    }
    restraints = _file_field(
        form, "restraints", "Ligand restraints", "Dictionaries in CIF format", " | ".join(options.restraints), "files"
    )
    freeze = _text_field(form, "freeze", "Freeze", "Residues to leave as they are, such as A:12-40,B", options.freeze)
    numbers = {
        "copies": _number_field(form, "copies", "Copies to dock", 1, MAX_COPIES, options.copies),
        "ensemble": _number_field(form, "ensemble", "Runners-up to keep", 0, MOST_RUNNERS_UP, options.ensemble),
        "seed": _number_field(form, "seed", "Random seed", 0, MAX_SEED, options.seed),
    }
    full = QCheckBox("End against the full map, which gives up cross-validation")
    full.setChecked(options.full_map_pass)
    full.setEnabled(options.full_map_pass or document.state.map_for("half2") is not None)
    form.addRow("Half maps", full)
    trim = QCheckBox("After refining, remove what the map does not show")
    trim.setChecked(options.trim)
    form.addRow("Trim", trim)
    side_chains = QCheckBox("Build those that were cut back on purpose, too")
    side_chains.setChecked(options.build_side_chains)
    form.addRow("Side chains", side_chains)

    def apply() -> None:
        document.set_options(
            **{name: _absolute(field.text()) for name, field in files.items()},
            **{name: field.value() for name, field in numbers.items()},
            restraints=tuple(filter(None, map(_absolute, restraints.text().split("|")))),
            freeze=freeze.text().strip(),
            full_map_pass=full.isChecked(),
            trim=trim.isChecked(),
            build_side_chains=side_chains.isChecked(),
        )

    _ask(parent, "Options for jobs", form, apply, width=620)


def edit_settings(parent: QWidget, preferences: Preferences) -> None:
    form = QFormLayout()
    threads = _number_field(form, "threads", "Cores", 0, 4096, preferences.threads or 0)
    threads.setSpecialValueText("All")
    scheduler = _text_field(
        form, "scheduler", "Dask scheduler", "None: use this machine. Or tcp://host:8786", preferences.text("scheduler")
    )
    checkpoints = _file_field(
        form,
        "checkpoints",
        "Checkpoints",
        "A folder, so that a stopped refinement resumes",
        preferences.text("checkpoints"),
        "folder",
    )
    deep = QCheckBox("Search for better registers and loops while I am idle")
    deep.setChecked(preferences.searches_when_idle)
    form.addRow("Scores", deep)

    def apply() -> None:
        preferences.set("threads", str(threads.value()))
        preferences.set("scheduler", scheduler.text().strip())
        preferences.set("checkpoints", _absolute(checkpoints.text()))
        preferences.set("deep", "yes" if deep.isChecked() else "no")

    _ask(parent, "Settings", form, apply, width=600)


def key_tables(window: QMainWindow) -> dict[str, dict[str, str]]:
    """For the mouse and for each menu, what each key does."""

    def keys_in(menu: QMenu, prefix: str = "") -> dict[str, str]:
        found: dict[str, str] = {}
        for action in menu.actions():
            if submenu := action.menu():
                found |= keys_in(submenu, action.iconText() + ": ")
            elif action.shortcuts():
                text = action.text().split(":")[0].replace("&", "").rstrip("…")
                found[action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)] = prefix + text
        return found

    bar = window.menuBar()
    assert bar
    return {"Mouse": MOUSE} | {action.iconText(): keys_in(menu) for action in bar.actions() if (menu := action.menu())}


def show_keys(window: QMainWindow) -> None:
    tables = key_tables(window)
    columns = (("Mouse", "Map", "Jobs", "Help"), ("Repair", "Edit", "File"), ("Go", "View"))
    cells = "".join(f"<td valign=top>{_tables({name: tables[name] for name in names})}</td>" for names in columns)
    _show_page(window, "Keys and mouse", f"<table width=100%><tr>{cells}</tr></table>", 1240, 600)


def show_figures(parent: QWidget, table: Mapping[str, str], verdict: str) -> None:
    _show_page(parent, "All figures", f"{_tables({'Model and map': table})}<p>{html.escape(verdict)}</p>", 520, 660)


def show_about(parent: QWidget) -> None:
    QMessageBox.about(
        parent,
        "About cryomend",
        f"cryomend {cryomend.__version__}\n\nRefines atomic models in cryo-EM maps, after DiMaio et al. 2015, "
        "Nature Methods 12:361.\n\nFree software under the GPL, version 3 or later, with no warranty.",
    )


def _tables(tables: Mapping[str, Mapping[str, str]]) -> str:
    rows, cell = [], "<td style='padding-right: 16px'>"
    for title, table in tables.items():
        rows.append(f"<tr><td colspan=2 style='padding-top: 8px'><b>{html.escape(title)}</b></td></tr>")
        rows += [f"<tr>{cell}{html.escape(a)}</td>{cell}{html.escape(b)}</td></tr>" for a, b in table.items()]
    return f"<table>{''.join(rows)}</table>"


def _show_page(parent: QWidget, title: str, page: str, width: int, height: int) -> None:
    dialog, browser = QDialog(parent), QTextBrowser()
    browser.setHtml(page)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLayout(column(browser, margin=8))
    dialog.resize(width, height)
    dialog.show()


def _ask(parent: QWidget, title: str, body: QLayout, accepted: Callable[[], Any], width: int = 440) -> None:
    dialog, buttons = QDialog(parent), QDialogButtonBox(Standard.Ok | Standard.Cancel)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLayout(column(body, buttons, spacing=14, margin=14))
    dialog.setMinimumWidth(width)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    dialog.accepted.connect(accepted)
    dialog.open()


def _text_field(form: QFormLayout, name: str, title: str, purpose: str, text: str, *beside: QWidget) -> QLineEdit:
    field = QLineEdit(text)
    field.setObjectName(name)
    field.setAccessibleName(title)
    field.setPlaceholderText(purpose)
    field.setToolTip(tip(purpose))
    form.addRow(title, row(field, *beside))
    return field


def _file_field(form: QFormLayout, name: str, title: str, purpose: str, text: str, kind: str = "file") -> QLineEdit:
    def browse() -> None:
        pick: dict[str, Callable[[], str]] = {
            "file": lambda: QFileDialog.getOpenFileName(field, title)[0],
            "files": lambda: " | ".join(QFileDialog.getOpenFileNames(field, title)[0]),
            "folder": partial(QFileDialog.getExistingDirectory, field, title),
        }
        field.setText(pick[kind]() or field.text())

    chooser = button("Choose…", browse)
    chooser.setAutoDefault(False)
    field = _text_field(form, name, title, purpose, text, chooser)
    return field


def _number_field(form: QFormLayout, name: str, title: str, least: int, most: int, value: int) -> QSpinBox:
    field = QSpinBox()
    field.setObjectName(name)
    field.setRange(least, most)
    field.setValue(value)
    field.setFixedWidth(110)
    form.addRow(title, field)
    return field


def _absolute(text: str) -> str:
    return str(Path(text.strip()).expanduser().absolute()) if text.strip() else ""
