"""Opens whatever files the user gives, on a thread, and works out what each is for."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.errors import InputError
from cryomend.files import plain_suffix, read_text
from cryomend.maps.density_map import DensityMap
from cryomend.maps.mrc import UnknownVoxelSize, is_map, read_map
from cryomend.model.fasta import read_fasta
from cryomend.model.io import read_model
from cryomend.model.model import Model
from cryomend_app.background import Background
from cryomend_app.document.document import Document, Result, State
from cryomend_app.document.open_map import Contents, OpenMap, Role, fingerprint, first_level
from cryomend_app.document.settings import RESOLUTION_RANGE
from cryomend_app.maps import Maps
from cryomend_app.notices import Notices
from cryomend_app.work import tasks
from cryomend_app.work.worker import Task, Worker

SEQUENCE_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".seq")
PAE_SUFFIXES = (".json", ".npz")
# RELION's run_half1_class001_unfil, cryoSPARC's volume_map_half_A, EMDB's emd_3488_half_map_1.
_HALF = re.compile(r"half[_ .-]?(?:map)?[_ .-]?([12ab])(?![a-z0-9])", re.IGNORECASE)
_OTHER_HALF = dict(zip("12abAB", "21baBA", strict=True))


@dataclass(eq=False)
class _Opened:
    """What reading has found, none of which is in the document yet."""

    model: Model | None = None
    model_path: Path | None = None
    maps: list[OpenMap] = field(default_factory=list)
    levels: dict[str, float] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    other_models: list[Model] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[tuple[Path, InputError]] = field(default_factory=list)


class Opener(QObject):
    opened = pyqtSignal()
    """Something new is there to frame."""
    voxel_size_needed = pyqtSignal(str, list)
    """Why, and the files to open once it is known."""

    def __init__(self, document: Document, maps: Maps, notices: Notices, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.background.failed.connect(notices.fail)
        self._document, self._maps, self._notices, self._worker = document, maps, notices, worker
        self._proposed: float | None = None

    def open(self, paths: list[Path], resolution: float | None = None) -> None:
        self._notices.hinted.emit(f"Opening {', '.join(path.name for path in paths)}…")
        absolute = [path.absolute() for path in paths]
        self.background.run(lambda: _read(absolute, self._document.state), partial(self._take, resolution))

    def set_voxel_size(self, size: float | None, then_open: list[Path] | None = None) -> None:
        """For every map, now and later. None goes back to what the headers say. Computed maps are closed."""

        def reread() -> tuple[OpenMap, ...]:
            state = self._document.state
            return tuple(
                replace(each, contents=Contents.of(_placed(read_map(each.path, size), state.model)[0]))
                if each.contents
                else each
                for each in state.maps
                if each.path
            )

        def take(maps: tuple[OpenMap, ...]) -> None:
            self._document.edit("Set the voxel size", voxel_size=size, maps=maps)
            self.opened.emit()
            if then_open:
                self.open(then_open)
            else:
                self._propose_resolution()

        self.background.run(reread, take)

    def _take(self, resolution: float | None, found: _Opened) -> None:
        document, state = self._document, self._document.state
        changes: dict[str, object] = {}
        if found.model and found.model_path:
            if state.model and all(result.model is not state.model for result in document.results):
                document.remember(
                    Result(f"Before opening {found.model_path.name}", state.model, saw_test_map=state.saw_test_map)
                )
            for model in (found.model, *found.other_models):
                document.remember(Result(model.header.name, model, opened=True))
            changes |= {
                "model": found.model,
                "opened_model": found.model,
                "model_path": found.model_path,
                "saw_test_map": False,
            }
        if found.maps:
            changes["maps"] = self._with_maps(found)
        if changes:
            document.edit("Open", **changes)
        if found.model or (found.maps and not state.maps):
            self.opened.emit()
        if restraints := found.options.pop("restraints", None):
            found.options["restraints"] = tuple(dict.fromkeys((*document.options.restraints, *restraints)))  # type: ignore[misc]
        document.set_options(**found.options, **({"resolution": resolution} if resolution else {}))
        if any(each.role == "half2" for each in found.maps):
            self._propose_resolution()
        self._notices.hinted.emit("")
        if found.notes:
            self._notices.tell(" ".join(found.notes))
        for each in found.maps:
            if (
                each.role == "view"
                and each.key not in {old.key for old in state.maps}
                and "mask" not in each.name.lower()
            ):
                self._offer_roles(each)
        unsized = [(path, error) for path, error in found.errors if isinstance(error, UnknownVoxelSize)]
        if unsized:
            self.voxel_size_needed.emit(str(unsized[0][1]).split(" Give ")[0], [path for path, _ in unsized])
        for _, error in found.errors:
            if not isinstance(error, UnknownVoxelSize):
                self._notices.fail(error)

    def _with_maps(self, found: _Opened) -> tuple[OpenMap, ...]:
        """One map shows at first. New half maps take over from old ones."""
        maps = {each.key: each for each in self._document.state.maps}
        for added in sorted(found.maps, key=lambda each: each.role != "main"):
            styles = self._document.look.maps
            visible = added.role in ("main", "view") or not any(styles[key].visible for key in maps)
            rivals = {"half1": ("half1",), "half2": ("half2", "test")}.get(added.role, ())
            maps = {key: replace(old, role="view") if old.role in rivals else old for key, old in maps.items()}
            self._maps.add_style(
                added, found.levels[added.key], visible and not (added.role == "view" and len(found.maps) > 1)
            )
            maps[added.key] = added
        return tuple(maps.values())

    def _offer_roles(self, added: OpenMap) -> None:
        self._notices.tell(
            f"{added.name} is only on view. An independent map of the same molecule can test the fit.",
            ("Use as test map", partial(self._maps.set_role, "test", added.key)),
            ("Refine against it", partial(self._maps.set_role, "main", added.key)),
        )

    def _propose_resolution(self) -> None:
        state = self._document.state
        first, second = state.map_for("half1"), state.map_for("half2")
        if not first or not second:
            return

        def propose(resolution: float | None) -> None:
            if self._document.state.map_for("half1") is not first:
                return
            if resolution is None or not RESOLUTION_RANGE[0] <= resolution <= RESOLUTION_RANGE[1]:
                self._notices.tell("The half maps give no usable resolution. Enter it under Refine.")
                return
            resolution = round(resolution, 2)
            text = f"{first.name} and {second.name} are paired. Their FSC falls to 0.143 at {resolution:g} Å."
            use = partial(self._document.set_options, resolution=resolution)
            if self._document.options.resolution in (None, self._proposed, resolution):
                use()
                self._notices.tell(text)
            else:
                self._notices.tell(text, (f"Use {resolution:g} Å", use))
            self._proposed = resolution

        self._worker.submit(
            Task(tasks.half_map_resolution, (first.path, second.path, state.voxel_size), propose, self._notices.fail)
        )


def other_half(path: Path) -> tuple[Role, Path] | None:
    """Which half a file's name says that it is, and the name that its partner would have."""
    if not (matches := list(_HALF.finditer(path.name))):
        return None
    match = matches[-1]
    name = path.name[: match.start(1)] + _OTHER_HALF[match[1]] + path.name[match.end(1) :]
    return "half1" if match[1] in "1aA" else "half2", path.with_name(name)


def _read(paths: list[Path], state: State) -> _Opened:
    found = _Opened()
    for path in paths:
        if not is_map(path):
            try:
                _read_text_file(path, found)
            except InputError as error:
                found.errors.append((path, error))
    partners = [half[1] for path in paths if is_map(path) and (half := other_half(path)) and half[1].is_file()]
    given = {path.name for path in paths}
    model = found.model or state.model
    for path in dict.fromkeys(
        [*filter(is_map, paths), *(partner for partner in partners if partner.name not in given)]
    ):
        try:
            _read_map_file(path, state, model, found)
        except InputError as error:
            found.errors.append((path, error))
    _pair_halves(found, state)
    for each in found.maps:
        assert each.contents
        found.levels[each.key] = first_level(each.contents, each.role, model)
    return found


def _read_text_file(path: Path, found: _Opened) -> None:
    if plain_suffix(path) in SEQUENCE_SUFFIXES:
        found.notes.append(f"Refine will thread and complete the {len(read_fasta(path))} sequence(s) of {path.name}.")
        found.options["sequence"] = str(path)
    elif plain_suffix(path) in PAE_SUFFIXES and path.is_file():
        found.notes.append(f"Refine will read {path.name} as the predicted aligned errors.")
        found.options["pae"] = str(path)
    else:
        try:
            model = read_model(path)
        except InputError:
            if plain_suffix(path) != ".cif" or "_chem_comp_bond.value_dist" not in read_text(path):
                raise
            found.notes.append(f"{path.name} will supply restraints.")
            found.options["restraints"] = (*found.options.get("restraints", ()), str(path))  # type: ignore[misc]
            return
        found.notes += model.header.notes
        if found.model:
            found.other_models.append(model)
            found.notes.append(f"One model is open at a time: {path.name} is under Results, to overlay or use.")
        else:
            found.model, found.model_path = model, path


def _read_map_file(path: Path, state: State, model: Model | None, found: _Opened) -> None:
    density = read_map(path, state.voxel_size)
    mark = fingerprint(density)
    same = next(
        (each for each in state.maps if each.path == path or (not each.contents and each.fingerprint == mark)), None
    )
    if same and same.contents and same.fingerprint == mark:
        found.notes.append(f"{path.name} is open already.")
        return
    density, notes = _placed(density, model)
    found.notes += notes
    opened = OpenMap(path.name, "view", path, Contents.of(density), mark)
    if same:
        opened = replace(opened, role=same.role, key=same.key)
    elif not other_half(path) and "mask" not in re.split(r"[^a-z]+", path.name.lower()):
        taken = any(each.role == "main" and each.contents for each in (*state.maps, *found.maps))
        opened = replace(opened, role="view" if taken else "main")
    found.maps.append(opened)


def _placed(density: DensityMap, model: Model | None) -> tuple[DensityMap, tuple[str, ...]]:
    if density.other_origin is None or model is None:
        return density, ()
    from cryomend.jobs.inputs import settle_origin  # slow to import, and seldom needed

    return settle_origin(model, density, 5.0)


def _pair_halves(found: _Opened, state: State) -> None:
    """Two maps whose names differ only in the half become the half maps, if they pass the checks."""
    by_name = {each.name: each for each in (*state.maps, *found.maps) if each.contents and each.path}
    for first in list(by_name.values()):
        half = other_half(Path(first.name))
        second = by_name.get(half[1].name) if half and half[0] == "half1" else None
        if not second or not {first, second} & set(found.maps):
            continue
        from cryomend.jobs.inputs import check_half_maps  # slow to import

        assert first.contents and second.contents and second.path
        found.maps = [each for each in found.maps if each not in (first, second)]
        try:
            found.notes += check_half_maps(first.contents.density, second.contents.density)
        except InputError as error:
            found.errors.append((second.path, error))
        else:
            found.maps += [replace(first, role="half1"), replace(second, role="half2")]
    usable = any(each.role in ("main", "half1") and each.contents for each in (*state.maps, *found.maps))
    if found.maps and not usable:
        found.maps[0] = replace(found.maps[0], role="main")
