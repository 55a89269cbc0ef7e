"""The Refine and Build buttons, and their few controls."""

from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QMenu, QProgressBar, QPushButton, QWidget

from cryomend.errors import InputError
from cryomend_app.controllers.job_queue import JobQueue
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document
from cryomend_app.document.settings import FILE_OPTIONS, Options, parse_resolution
from cryomend_app.panels.commands import Commands
from cryomend_app.panels.jobs import time_left
from cryomend_app.panels.widgets import ElidedLabel, action_button, choose, chooser, column, holding, label, row, tip
from cryomend_app.worker.catalogue import JOBS

EFFORTS = {"quick": "Quick", "standard": "Standard", "thorough": "Thorough"}
SYMMETRIES = ("None", "auto", "model", "C2", "C3", "C4", "C6", "D2", "D7", "T", "O", "I")


class RefinePanel(QWidget):
    def __init__(self, document: Document, jobs: JobQueue, commands: Commands, notices: Notices) -> None:
        super().__init__()
        self._document, self._jobs, self._notices = document, jobs, notices
        self.resolution = QLineEdit()
        self.resolution.setPlaceholderText("such as 3.8")
        self.resolution.setToolTip(tip("The map's resolution in ångströms. Half maps fill it in."))
        self.resolution.editingFinished.connect(self.take_fields)
        self.effort = chooser(EFFORTS, lambda effort: document.set_options(effort=effort), "How long to search")
        self.symmetry = QComboBox()
        self.symmetry.setEditable(True)
        self.symmetry.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.symmetry.setCompleter(None)
        self.symmetry.addItems(SYMMETRIES)
        self.symmetry.setToolTip(
            tip("Type any Cn, Dn, T, O, I or helical:TWIST,RISE[,Cn].\nauto looks in the map, model in the model.")
        )
        self.symmetry.activated.connect(self.take_fields)
        if field := self.symmetry.lineEdit():
            field.editingFinished.connect(self.take_fields)
        self.only_selection = QCheckBox("Selection only")
        self.only_selection.setToolTip(tip("Jobs change only the selected residues"))
        self.only_selection.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.only_selection.clicked.connect(lambda on: document.set_options(only_selection=on))
        form = QFormLayout()
        form.setVerticalSpacing(5)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for title, control in (
            ("Resolution (Å)", self.resolution),
            ("Effort", self.effort),
            ("Symmetry", self.symmetry),
        ):
            form.addRow(title, control)
        self._in_use = label(kind="muted", wrap=True)

        self.refine = action_button(commands["job refine"], "Refine", "primary")
        self.build = action_button(commands["job build"], "Build", "primary")
        self.build_too = action_button(commands["job build"], "Build")
        others, menu = QPushButton("Other jobs"), QMenu(self)
        menu.addActions(
            [commands[f"job {kind}"] for kind in JOBS if kind != "refine"] + [commands["build here"], commands["batch"]]
        )
        others.setMenu(menu)
        others.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.stop = action_button(commands["stop"], "Stop")
        self._stage, self._left, self._bar = ElidedLabel(), ElidedLabel(kind="muted"), QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setRange(0, 1000)
        status = row(column(self._stage, self._left, spacing=0), self.stop)
        status.setStretch(0, 1)
        self._progress = holding(column(self._bar, status))
        options = row(self.only_selection, None, action_button(commands["options"], "Options…", "link"))
        self.setLayout(
            column(
                label("Refine", "heading"),
                form,
                options,
                self._in_use,
                self.refine,
                self.build,
                self.build_too,
                others,
                self._progress,
            )
        )
        document.options_changed.connect(self._show_options)
        document.changed.connect(self._show_buttons)
        jobs.changed.connect(self._show_progress)
        self._show_options()
        self._show_buttons()
        self._show_progress()

    def take_fields(self) -> None:
        """Also called before any command, which must see what has been typed but not yet entered."""
        text, typed = self.resolution.text().strip(), self.resolution.isModified()
        self.resolution.setModified(False)
        changes: dict[str, object] = {}
        # The focus can leave a field before it has heard of new options, and its old text must not undo them.
        if (symmetry := self.symmetry.currentText().strip()) != self._symmetry_shown:
            changes["symmetry"] = "" if symmetry.lower() in ("none", "c1") else symmetry
        if typed:
            try:
                changes["resolution"] = parse_resolution(text) if text else None
            except InputError as error:
                changes["resolution"] = None
                self._notices.fail(error)
        self._document.set_options(**changes)
        self._show_options()

    def _show_options(self) -> None:
        options = self._document.options
        self.resolution.setText(f"{options.resolution:g}" if options.resolution else "")
        choose(self.effort, options.effort)
        self._symmetry_shown: str = options.symmetry or "None"
        self.symmetry.setEditText(self._symmetry_shown)
        self.only_selection.setChecked(options.only_selection)
        self._in_use.setText(_in_use(options))
        self._in_use.setVisible(bool(self._in_use.text()))

    def _show_buttons(self) -> None:
        """With no model, Build takes the place of Refine. With one, it is offered beside a sequence or other parts."""
        document = self._document
        parts = len(document.parts)
        self.refine.setVisible(parts > 0)
        self.build.setVisible(not parts)
        self.build_too.setVisible(parts > 1 or (parts == 1 and bool(document.options.sequence)))
        self.build_too.setText(f"Build from {parts} models" if parts > 1 else "Build the rest")

    def _show_progress(self) -> None:
        job = self._jobs.running
        self._progress.setVisible(job is not None)
        self.refine.setText("Queue a refinement" if job else "Refine")
        if job:
            waiting = sum(each.status == "Waiting" for each in self._jobs.jobs)
            self._bar.setValue(round(1000 * job.fraction))
            self._stage.setText(self._jobs.stage)
            self._left.setText((time_left(job) or job.title) + (f", {waiting} waiting" if waiting else ""))


def _in_use(options: Options) -> str:
    """The folded-away options that are set, so that none acts unseen."""
    parts = [
        f"{title}: {Path(file).name}" for name, (title, _) in FILE_OPTIONS.items() if (file := getattr(options, name))
    ]
    parts += [f"Restraints: {Path(file).name}" for file in options.restraints]
    if options.freeze:
        parts.append(f"Frozen: {options.freeze}")
    if options.full_map_pass:
        parts.append("Ends against the full map")
    if options.trim:
        parts.append("Removes what is not seen")
    if options.build_side_chains:
        parts.append("Builds all side chains")
    if options.copies > 1:
        parts.append(f"Docks {options.copies} copies")
    return "\n".join(part if len(part) < 34 else part[:32] + "…" for part in parts)
