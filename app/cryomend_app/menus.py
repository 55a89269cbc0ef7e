"""Every command of the window, in the order of its menus, and the toolbar."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from cryomend_app.controllers.repairs import REPAIRS
from cryomend_app.document.document import Document
from cryomend_app.document.edits import delete_selection, delete_unseen, mark_selection
from cryomend_app.panels import dialogs
from cryomend_app.panels.widgets import choose, chooser, label, literal
from cryomend_app.scene.colours import COLOURING_NAMES
from cryomend_app.scene.pointer import HABITS
from cryomend_app.services import Services
from cryomend_app.worker.catalogue import JOBS

SURFACES = {"glass": "Surface", "mesh": "Mesh", "solid": "Solid"}
EXTENTS = {
    "automatic": "Zoned in close-ups",
    "whole": "Whole map",
    "model": "Near the model",
    "centre": "Round the centre",
}
DRAWINGS = {"automatic": "Ribbon, with sticks in close-ups", "ribbon": "Ribbon", "sticks": "Sticks", "hidden": "Hidden"}
COMPUTED_MAPS = {"difference": "&Difference map", "sharpened": "&Sharpened map", "model": "&Model's own map"}
JOB_KEYS = {"refine": ("Ctrl+R",), "build": ("Ctrl+B",), "validate": ("Ctrl+T",)}


def build_menus(window: Services) -> None:
    bar = window.menuBar()
    assert bar
    for title, fill in (
        ("&File", _file), ("&Edit", _edit), ("&View", _view), ("&Go", _go), ("&Map", _map),
        ("&Repair", _repair), ("&Jobs", _jobs), ("&Help", _help),
    ):  # fmt: skip
        menu = QMenu(title, bar)
        bar.addMenu(menu)
        fill(window, menu)


def build_toolbar(window: Services) -> QToolBar:
    commands, document, bar = window.commands, window.document, QToolBar("Toolbar")
    bar.setObjectName("toolbar")
    bar.setMovable(False)
    bar.setIconSize(QSize(17, 17))
    bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def add(name: str, text: str = "") -> None:
        button = QToolButton()
        commands[name].setIconText(text or name)
        button.setDefaultAction(commands[name])
        button.setToolButtonStyle(bar.toolButtonStyle() if text else Qt.ToolButtonStyle.ToolButtonIconOnly)
        button.setIconSize(bar.iconSize())
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        bar.addWidget(button)

    def add_chooser(field: str, names: dict, tooltip: str) -> None:
        box = chooser(names, partial(_set_look, window, field), tooltip)
        box.setObjectName(field)
        document.look_changed.connect(lambda: choose(box, getattr(document.look, field)))
        bar.addWidget(box)

    for name, text in (("open", "Open"), ("save", "Save"), ("export", "Export")):
        add(name, text)
    bar.addSeparator()
    add("undo")
    add("redo")
    bar.addSeparator()
    bar.addWidget(label("Colour ", "muted"))
    add_chooser("colouring", COLOURING_NAMES, "What the model's colours show (keys 1 to 6)")
    bar.addWidget(label("   Map ", "muted"))
    add_chooser("surface", SURFACES, "How maps are drawn (M)")
    add_chooser("extent", EXTENTS, "How much of each map is drawn")
    bar.addSeparator()
    add("overview", "Overview")
    add("pull", "Pull")
    spacer = QWidget()
    spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    bar.addWidget(spacer)
    add("image", "Image")
    return bar


def _set_look(window: Services, field: str, value: Any) -> None:
    window.document.set_look(**{field: value})


def _look_choice(window: Services, menu: QMenu, title: str, field: str, names: dict, keys: str = "") -> None:
    look = lambda: getattr(window.document.look, field)  # noqa: E731
    window.commands.add_choice(_submenu(menu, title), field, names, look, partial(_set_look, window, field), keys)


def _look_switch(window: Services, menu: QMenu, text: str, field: str) -> None:
    def is_on() -> bool:
        return getattr(window.document.look, field)

    window.commands.add(menu, field, text, lambda: _set_look(window, field, not is_on()), checked=is_on)


def _submenu(menu: QMenu, title: str) -> QMenu:
    made = QMenu(title, menu)
    menu.addMenu(made)
    return made


def _file(window: Services, menu: QMenu) -> None:
    add, document, files, exports = partial(window.commands.add, menu), window.document, window.files, window.exports

    def model() -> object:
        return document.model

    def anything() -> object:
        return document.model or document.state.maps

    def scores() -> object:
        return document.scores

    add("open", "&Open…", files.choose, "Ctrl+O", purpose="Open models, maps, a sequence or a project", picture="open")
    recent = _submenu(menu, "Open &recent")

    def list_recent() -> None:
        recent.clear()
        for path in window.preferences.recent:
            recent.addAction(literal(str(path)), partial(files.open, [path]))
        recent.setEnabled(not recent.isEmpty())

    menu.aboutToShow.connect(list_recent)
    add("demo", "Open the &demo", files.open_demo, purpose="Haemoglobin at 3.2 Å, with a model that needs rebuilding")
    menu.addSeparator()
    add(
        "save",
        "&Save project",
        files.save,
        "Ctrl+S",
        purpose="Save everything, to reopen later",
        enabled=anything,
        picture="save",
    )
    add("save as", "Save project &as…", partial(files.save, ask=True), "Ctrl+Shift+S", enabled=anything)
    menu.addSeparator()
    add(
        "export",
        "&Export model…",
        exports.model,
        "Ctrl+E",
        purpose="Write the model as mmCIF or PDB",
        enabled=model,
        picture="export",
    )
    add(
        "export unit",
        "Export one &unit with its symmetry…",
        exports.unit,
        enabled=lambda: document.model and document.options.symmetry,
    )
    add("report", "Export validation re&port…", exports.report, purpose="As HTML, JSON or CSV", enabled=scores)
    add("script", "Export segments &for ChimeraX or Coot…", exports.script, enabled=document.problems)
    add(
        "export map",
        "Export the current &map…",
        exports.map,
        enabled=lambda: window.maps.current and window.maps.current.contents,
    )
    add(
        "image",
        "Save &image…",
        exports.image,
        "Ctrl+I",
        purpose="Save the view at high resolution",
        enabled=anything,
        picture="image",
    )
    menu.addSeparator()
    add("close", "&Close project", files.close, "Ctrl+W", enabled=anything)
    add("quit", "&Quit", window.close, "Ctrl+Q")


def _edit(window: Services, menu: QMenu) -> None:
    add, document = partial(window.commands.add, menu), window.document
    undo = add("undo", "&Undo", document.undo, "Ctrl+Z", enabled=lambda: document.undo_label, picture="undo")
    redo = add(
        "redo", "&Redo", document.redo, "Ctrl+Shift+Z", "Ctrl+Y", enabled=lambda: document.redo_label, picture="redo"
    )

    def name_steps() -> None:
        undo.setText("&Undo" + (f": {literal(document.undo_label)}" if document.undo_label else ""))
        redo.setText("&Redo" + (f": {literal(document.redo_label)}" if document.redo_label else ""))

    document.state_changed.connect(name_steps)
    menu.addSeparator()
    add(
        "select none",
        "Select &nothing",
        lambda: document.select(document.selection & False),
        "Ctrl+Shift+A",
        enabled=lambda: document.selection.any(),
    )
    menu.addSeparator()
    add(
        "settings",
        "&Settings…",
        lambda: dialogs.edit_settings(window, window.preferences),
        "Ctrl+,",
        purpose="Cores, cluster and checkpoints",
    )


def _view(window: Services, menu: QMenu) -> None:
    add, view = partial(window.commands.add, menu), window.view
    add("overview", "&Overview", view.show_all, "Home", "V", purpose="Show the whole model", picture="whole")
    add("zoom in", "Zoom &in", lambda: view.move_to(view.destination.zoomed(0.8)), "PgUp")
    add("zoom out", "Zoom ou&t", lambda: view.move_to(view.destination.zoomed(1.25)), "PgDown")
    add("clip less", "Thicker sla&b", lambda: view.move_to(view.destination.clipped(1.2)), "Shift+PgUp")
    add("clip more", "Thi&nner slab", lambda: view.move_to(view.destination.clipped(1 / 1.2)), "Shift+PgDown")
    menu.addSeparator()
    _look_choice(window, menu, "&Colour by", "colouring", COLOURING_NAMES, "123456")
    _look_choice(window, menu, "Draw the &model as", "drawing", DRAWINGS)
    _look_switch(window, menu, "Outline the &segments to inspect", "outline_problems")
    _look_switch(window, menu, "Symmetry m&ates", "mates")
    _look_switch(window, menu, "&Depth cueing", "depth_cueing")
    menu.addSeparator()
    themes = {"dark": "&Dark", "light": "&Light"}
    window.commands.add_choice(_submenu(menu, "T&heme"), "theme", themes, lambda: window.theme.name, window.set_theme)
    window.commands.add_choice(
        _submenu(menu, "Mo&use"), "habits", HABITS, lambda: window.pointer.habits, window.set_habits
    )
    add(
        "panels",
        "&Panels",
        lambda: window.workspace.toggle_panels(),
        "F11",
        checked=lambda: window.workspace.panels_shown,
    )
    add("layout", "&Reset the layout", lambda: window.workspace.reset_layout())


def _go(window: Services, menu: QMenu) -> None:
    document, go = window.document, window.navigation
    add = partial(window.commands.add, menu, enabled=lambda: document.model)

    def step_problem(step: int) -> None:
        window.repairs.reject()
        go.step_problem(step)

    def open_page(page: str) -> None:  # the menus are built before the workspace
        window.workspace.open_page(page)

    add("next problem", "&Next segment to inspect", partial(step_problem, 1), "N")
    add("previous problem", "&Previous segment to inspect", partial(step_problem, -1), "Shift+N")
    add("next residue", "Next &residue", partial(go.step_residue, 1), "Space")
    add("previous residue", "Previous r&esidue", partial(go.step_residue, -1), "Shift+Space")
    add("go to", "&Go to or select…", lambda: dialogs.ask_residues(window, go.go_to_text), "Ctrl+G")
    menu.addSeparator()
    add("focus view", "3D &view", window.view.setFocus, "Ctrl+1")
    for number, page in enumerate(("Segments", "Results", "Sequence", "Curves", "Jobs", "Log"), 2):
        add(f"focus {page.lower()}", page, partial(open_page, page), f"Ctrl+{number}")


def _map(window: Services, menu: QMenu) -> None:
    document, maps = window.document, window.maps
    add = partial(window.commands.add, menu, enabled=lambda: maps.current)
    add("level up", "&Raise the contour", partial(maps.step_level, 1), "+", "=")
    add("level down", "&Lower the contour", partial(maps.step_level, -1), "-")
    add("wider", "&Widen the zone", partial(maps.step_radius, 2), "]")
    add("narrower", "&Narrow the zone", partial(maps.step_radius, -2), "[")
    add(
        "mesh",
        "Surface or m&esh",
        lambda: document.set_look(surface="glass" if document.look.surface == "mesh" else "mesh"),
        "M",
    )
    add("hide map", "Show or &hide", maps.toggle_current, "H")
    add("next map", "Ne&xt map", maps.next_current, "Shift+M")
    _look_choice(window, menu, "Dr&aw as", "surface", SURFACES)
    _look_choice(window, menu, "Ex&tent", "extent", EXTENTS)
    menu.addSeparator()
    for kind, text in COMPUTED_MAPS.items():
        keys = ("D",) if kind == "difference" else ()
        add(
            f"{kind} map",
            text,
            partial(window.computed_maps.add, kind),
            *keys,
            enabled=lambda: document.model and maps.current,
        )
    menu.addSeparator()
    add("voxel size", "&Voxel size…", window.ask_voxel_size, purpose="Override the voxel size of every map")


def _repair(window: Services, menu: QMenu) -> None:
    document, repairs = window.document, window.repairs
    add = partial(window.commands.add, menu, enabled=lambda: document.selection.any())
    mark = partial(mark_selection, document)

    def delete(edit: Callable[[Document], None]) -> None:
        edit(document)
        window.notices.hinted.emit(f"{document.undo_label}: Undo brings it back")

    add("suggested", "&Apply the suggested repair", window.apply_suggestion, "A")
    for kind, repair in REPAIRS.items():
        add(kind, repair.title, partial(repairs.ask, kind), repair.key, purpose=repair.purpose)
    add("delete", "&Delete residues", partial(delete, delete_selection), "Del", "Backspace",
        purpose="Delete the selected residues")  # fmt: skip
    add("trim", "Remove all that the map does not s&how", partial(delete, delete_unseen), "Shift+Del",
        enabled=lambda: document.unseen().any())  # fmt: skip
    add("start", "Compare with the &start", repairs.compare_with_start, "S",
        purpose="Offer a stretch that Refine moved far as it was before", enabled=repairs.move)  # fmt: skip
    add("pull", "&Pull atoms", window.toggle_pulling, "P", purpose="Drag atoms through the map. Ctrl+drag always does",
        enabled=lambda: document.model, checked=lambda: window.pointer.pull_mode, picture="pull")  # fmt: skip
    menu.addSeparator()
    offered = partial(add, enabled=lambda: repairs.offers)
    offered("next offer", "&Next alternative", partial(repairs.step, 1), ".")
    offered("previous offer", "Pre&vious alternative", partial(repairs.step, -1), ",")
    offered("flip offer", "&Old or new", repairs.flip, "O")
    offered("accept", "Acc&ept", repairs.accept, "Return", "Enter")
    add("reject", "Re&ject, or dismiss messages", window.escape, "Esc", enabled=None)
    menu.addSeparator()
    add("mark", "Mark as &checked", mark, "C", purpose="Take a segment off the list, or put it back")
    add(
        "note",
        "Mark &with a note…",
        lambda: dialogs.ask_note(window, document, mark),
        "Shift+C",
        enabled=lambda: document.segment,
    )


def _jobs(window: Services, menu: QMenu) -> None:
    def has_model() -> object:
        return window.document.model

    def has_map() -> object:
        return window.document.state.maps

    add = partial(window.commands.add, menu, enabled=has_model)
    for kind, job in JOBS.items():
        needed = has_map if kind == "build" else has_model
        keys = JOB_KEYS.get(kind, ())
        add(f"job {kind}", job.title, partial(window.jobs.add, kind), *keys, purpose=job.purpose, enabled=needed)
    add("build here", "Build &here", lambda: window.jobs.add("build", near=window.view.destination.centre), "Shift+B",
        purpose="Trace the unexplained density at the centre of the view", enabled=has_map)  # fmt: skip
    add(
        "batch",
        "Refine &many starts…",
        window.refine_many,
        purpose="Refine other model files against this map, to compare under Results",
    )
    menu.addSeparator()
    add(
        "options",
        "&Options…",
        lambda: dialogs.edit_options(window, window.document),
        purpose="Sequence, frozen residues, restraints and more",
        enabled=lambda: has_model() or has_map(),
    )
    add(
        "stop",
        "&Stop",
        window.jobs.stop,
        "Ctrl+.",
        purpose="Stop, and keep the best model so far",
        enabled=lambda: window.jobs.running,
    )


def _help(window: Services, menu: QMenu) -> None:
    add = partial(window.commands.add, menu)
    add("keys", "&Keys and mouse", lambda: dialogs.show_keys(window), "F1")
    add("about", "&About cryomend", lambda: dialogs.show_about(window))
