"""What is open: the model, the maps and their contour levels."""

from functools import partial

from PyQt6.QtCore import QLocale, Qt
from PyQt6.QtGui import QColor, QDoubleValidator, QIcon, QPixmap
from PyQt6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSizePolicy, QToolButton, QWidget

from cryomend_app.controllers.maps import Maps
from cryomend_app.document.document import Document
from cryomend_app.document.open_map import ROLE_NAMES, OpenMap
from cryomend_app.panels.histogram import Histogram
from cryomend_app.panels.widgets import (
    ElidedLabel,
    choose,
    chooser,
    column,
    empty_out,
    holding,
    icon_button,
    label,
    literal,
    row,
    tip,
)


class ContentsPanel(QWidget):
    def __init__(self, document: Document, maps: Maps) -> None:
        super().__init__()
        self._document, self._maps = document, maps
        self._listed: tuple[OpenMap, ...] | None = None
        self._rows = column(spacing=0)
        self.visible: dict[str, QCheckBox] = {}
        self.names: dict[str, QToolButton] = {}
        self.close_buttons: dict[str, QToolButton] = {}
        self._model_name, self._model_size = ElidedLabel(), ElidedLabel(kind="muted")
        self.histogram = Histogram()
        self.histogram.dragged.connect(maps.set_level)
        self.level = QLineEdit()
        validator = QDoubleValidator(-1e30, 1e30, 12, self)
        validator.setLocale(QLocale.c())
        self.level.setValidator(validator)
        self.level.setAccessibleName("Contour level")
        self.level.setMaximumWidth(84)
        self.level.editingFinished.connect(self._take_level)
        self._sigmas, self._grid = label(kind="muted"), ElidedLabel(kind="muted")
        self.role: QComboBox = chooser(ROLE_NAMES, maps.set_role, "What jobs use this map for")
        self.role.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._overridden = label("The voxel size is overridden.", "muted")
        self._details = holding(
            column(
                self.histogram,
                row(label("Level"), self.level, self._sigmas, None),
                row(label("Use"), self.role),
                self._grid,
                self._overridden,
            )
        )
        self._no_map = label("Drop a map on the window, or use Open.", "muted", wrap=True)
        model = column(label("Model", "heading"), self._model_name, self._model_size, spacing=2)
        self.setLayout(
            column(
                model, column(label("Maps", "heading"), self._no_map, self._rows, self._details, spacing=4), spacing=12
            )
        )
        for signal in (document.state_changed, document.look_changed, maps.current_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        state, look, current = self._document.state, self._document.look, self._maps.current
        if model := state.model:
            name = state.model_path.name if state.model_path else model.header.name
            self._model_name.setText(name or "Built from the map")
            self._model_name.setToolTip(tip(str(state.model_path or "")))
            self._model_size.setText(f"{model.residue_count:,} residues, {model.atom_count:,} atoms")
        else:
            self._model_name.clear()
            self._model_size.setText("Drop one here, or press Build.")
        self._model_name.setVisible(model is not None)
        if state.maps != self._listed:
            self._list(state.maps)
        for key, box in self.visible.items():
            box.setChecked(look.maps[key].visible)
            self.names[key].setChecked(current is not None and key == current.key)
        self._no_map.setVisible(not state.maps)
        self._details.setVisible(bool(current and current.contents))
        if current and (contents := current.contents):
            style, density = look.maps[current.key], contents.density
            self.histogram.show_map(contents, style)
            if not self.level.isModified():
                self.level.setText(f"{style.level:.4g}")
            sigmas = f"{(style.level - contents.mean) / contents.sigma:.1f} σ"
            self._sigmas.setText("σ, up and down" if current.role == "difference" and not current.path else sigmas)
            choose(self.role, current.role)
            self.role.setEnabled(current.path is not None)
            voxel = " × ".join(dict.fromkeys(f"{size:.4g}" for size in density.voxel))
            self._grid.setText(f"{' × '.join(map(str, density.values.shape))} voxels of {voxel} Å")
            self._overridden.setVisible(state.voxel_size is not None)

    def _list(self, maps: tuple[OpenMap, ...]) -> None:
        self._listed = maps
        empty_out(self._rows)
        self.visible, self.names, self.close_buttons = {}, {}, {}
        for each in maps:
            box = self.visible[each.key] = QCheckBox()
            box.setAccessibleName(f"Show {each.name}")
            box.setToolTip("Show or hide")
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.clicked.connect(partial(self._maps.set_visible, each.key))
            name = self.names[each.key] = QToolButton()
            text = each.name + ("" if each.contents else " (missing)")
            name.setText(literal(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, 165)))
            name.setToolTip(tip(f"{each.path or each.name}\n{ROLE_NAMES[each.role]}"))
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(self._document.look.maps[each.key].colour))
            name.setIcon(QIcon(swatch))
            name.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            name.setCheckable(True)
            name.clicked.connect(lambda _, key=each.key: self._maps.make_current(key))
            self.close_buttons[each.key] = icon_button("close", partial(self._maps.close, each.key), "Close this map")
            layout = row(box, name, self.close_buttons[each.key], spacing=0)
            layout.setStretch(1, 1)
            self._rows.addWidget(holding(layout))

    def _take_level(self) -> None:
        if self.level.isModified():
            self.level.setModified(False)
            self._maps.set_level(QLocale.c().toDouble(self.level.text())[0])
