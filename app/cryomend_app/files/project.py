"""Project files.

A project is a zip archive of `project.json` and `.npy` arrays, and holds no pickle. Models and computed maps are
inside it. Maps that came from files are referred to, by a path relative to the project and by an absolute one.
"""

import lzma
import math
import os
import tokenize
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from cryomend.errors import InputError
from cryomend.files import atomic_path, reading
from cryomend.maps.density_map import VOXEL_RANGE, DensityMap
from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import read_map
from cryomend.model.formats.archive import model_from_arrays, model_to_arrays
from cryomend.model.model import Model
from cryomend.model.movement import MovedStretch
from cryomend_app.document.document import HistoryEntry, Mark, Project, State
from cryomend_app.document.open_map import Contents, OpenMap, Role
from cryomend_app.document.settings import FILE_OPTIONS, Look, Options, Vector, Viewpoint
from cryomend_app.files import migrations

SUFFIX = ".cryomend"
VERSION = 2
MOST_BYTES = 8 << 30
MOST_JSON_BYTES = 16 << 20
_INDEX = "project.json"
# What zipfile, numpy's header parser and msgspec raise on damaged input.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, OSError, LookupError,
    tokenize.TokenError, SyntaxError, TypeError, AttributeError, OverflowError, ValueError, msgspec.DecodeError,
)  # fmt: skip
_Index = Annotated[int, msgspec.Meta(ge=0)]
_Spacing = Annotated[float, msgspec.Meta(ge=VOXEL_RANGE[0], le=VOXEL_RANGE[1])]


class _Version(msgspec.Struct):
    cryomend_project: int


class _Map(msgspec.Struct):
    key: str
    name: str
    role: Role
    file: str | None = None
    fingerprint: str = ""
    grid: tuple[tuple[_Spacing, _Spacing, _Spacing], Vector] | None = None
    """The voxel size and origin of a map that the project holds itself."""


class _Moved(msgspec.Struct):
    selection: str
    distance: float
    before: _Index


class _Origin(msgspec.Struct):
    """What the present model and each result share."""

    opened_model: _Index | None
    model_file: str | None
    moved: list[_Moved]


class _Result(_Origin):
    label: str
    model: _Index
    figures: dict[str, float]
    command: str


class _Stored(_Origin):
    cryomend_project: int
    model: _Index | None
    saved_as: str | None
    voxel_size: _Spacing | None
    maps: Annotated[list[_Map], msgspec.Meta(max_length=1000)]
    marks: tuple[Mark, ...]
    results: list[_Result]
    look: Look
    options: Options
    viewpoint: Viewpoint | None
    relative: dict[str, str]
    """For each file named above, its path from the project's folder."""


def save_project(project: Project, path: Path) -> None:
    state, options = project.state, project.options
    holders: list[State | HistoryEntry] = [state, *project.results]
    held = [model for each in holders for model in (each.model, each.opened_model, *(s.before for s in each.moved))]
    models = list(dict.fromkeys(filter(None, held)))
    number: dict[Model | None, int] = {model: index for index, model in enumerate(models)}

    def origin(holder: State | HistoryEntry) -> tuple[int | None, str | None, list[_Moved]]:
        moved = [_Moved(each.selection, each.distance, number[each.before]) for each in holder.moved]
        return number.get(holder.opened_model), _text(holder.model_path), moved

    arrays = {f"models/{number[m]}/{name}": array for m in models for name, array in model_to_arrays(m).items()}
    maps = []
    for index, each in enumerate(state.maps):
        maps.append(_Map(each.key, each.name, each.role, _text(each.path), each.fingerprint))
        if each.path is None and each.contents:
            density = each.contents.density
            maps[-1].grid, arrays[f"maps/{index}"] = (density.voxel.tolist(), density.origin.tolist()), density.values
    files = [*(each.model_path for each in holders), *(each.path for each in state.maps), *options.restraints]
    files += [getattr(options, name) for name in FILE_OPTIONS]
    stored = _Stored(
        *origin(state),
        cryomend_project=VERSION,
        model=number.get(state.model),
        saved_as=_text(project.path),
        voxel_size=state.voxel_size,
        maps=maps,
        marks=state.marks,
        results=[_Result(*origin(r), r.label, number[r.model], _finite(r.figures), r.command) for r in project.results],
        look=replace(project.look, maps={each.key: project.look.maps[each.key] for each in state.maps}),
        options=options,
        viewpoint=project.viewpoint,
        relative={str(file): _relative(Path(file), path.absolute().parent) for file in files if file},
    )
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(_INDEX, msgspec.json.format(msgspec.json.encode(stored)))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_project(path: Path) -> Project:
    with reading(path) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                return _load(archive, path)
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not a cryomend project, or is damaged ({error}). Open an earlier copy."
            ) from None


def _load(archive: zipfile.ZipFile, path: Path) -> Project:
    if archive.getinfo(_INDEX).file_size > MOST_JSON_BYTES or sum(m.file_size for m in archive.infolist()) > MOST_BYTES:
        raise InputError(
            f"{path} unpacks to more than a project may hold ({MOST_BYTES >> 30} GB). Is it the right file?"
        )
    text = archive.read(_INDEX)
    if (version := msgspec.json.decode(text, type=_Version).cryomend_project) > VERSION:
        raise InputError(f"{path} is in project format {version}, from a newer cryomend. Upgrade to open it.")
    fields, saw_test_map = msgspec.json.decode(text), set[int]()
    if version < 2:
        saw_test_map = migrations.to_version_2(fields)
    stored = msgspec.convert(fields, _Stored)
    if {each.key for each in stored.maps} != stored.look.maps.keys() or len(stored.maps) != len(stored.look.maps):
        raise ValueError("its maps and their styles differ")

    def places(file: str) -> list[Path]:
        """Beside the project as before, in the project's own folder, or where it was."""
        relative = Path(stored.relative.get(file, file))
        folder = path.absolute().parent
        return [Path(os.path.normpath(folder / relative)), folder / relative.name, Path(file)]

    def located(file: str) -> str:
        return file and str(next((place for place in places(file) if place.is_file()), file))

    @cache
    def model(number: int) -> Model:
        found = _model(archive, number)
        return migrations.having_seen_the_full_map(found) if number in saw_test_map else found

    def origin(holder: _Origin) -> dict[str, Any]:
        return {
            "opened_model": None if holder.opened_model is None else model(holder.opened_model),
            "model_path": Path(located(holder.model_file)) if holder.model_file else None,
            "moved": tuple(MovedStretch(each.selection, each.distance, model(each.before)) for each in holder.moved),
        }

    present = None if stored.model is None else model(stored.model)
    maps, notes = [], []
    for index, each in enumerate(stored.maps):
        if each.file:
            found, note = _find_map(each, places(each.file), stored.voxel_size, present)
            notes += [note] if note else []
        else:
            found = OpenMap(each.name, each.role, None, Contents.of(_stored_map(archive, index, each)), key=each.key)
        maps.append(found)
    files = {name: located(getattr(stored.options, name)) for name in FILE_OPTIONS}
    return Project(
        State(present, maps=tuple(maps), voxel_size=stored.voxel_size, marks=stored.marks, **origin(stored)),
        tuple(HistoryEntry(r.label, model(r.model), r.figures, r.command, **origin(r)) for r in stored.results),
        stored.look,
        replace(stored.options, restraints=tuple(map(located, stored.options.restraints)), **files),  # type: ignore[arg-type]
        stored.viewpoint,
        Path(stored.saved_as) if stored.saved_as else None,
        tuple(notes),
    )


def _finite(figures: dict[str, float]) -> dict[str, float]:
    return {key: float(value) for key, value in figures.items() if math.isfinite(value)}


def _text(path: Path | None) -> str | None:
    return None if path is None else str(path)


def _relative(file: Path, folder: Path) -> str:
    if file.absolute().drive != folder.drive:
        return file.name
    return Path(os.path.relpath(file, folder)).as_posix()


def _find_map(stored: _Map, places: list[Path], voxel_size: float | None, model: Model | None) -> tuple[OpenMap, str]:
    """A file of the same name may be another map, as in every RELION job's folder, so its contents must match."""
    cause = "was not found"
    for place in dict.fromkeys(place for place in places if place.is_file()):
        try:
            density = read_map(place, voxel_size)
        except InputError as error:
            cause = f"cannot be opened ({error})"
            continue
        if fingerprint(density) == stored.fingerprint:
            contents, _ = Contents.placed(density, model)
            return OpenMap(stored.name, stored.role, place, contents, stored.fingerprint, stored.key), ""
        cause = f"is not the map that is now at {place}"
    missing = OpenMap(stored.name, stored.role, places[-1], None, stored.fingerprint, stored.key)
    return missing, f"The project's map {stored.name} {cause}. Open it from where it is now."


def _model(archive: zipfile.ZipFile, index: int) -> Model:
    folder = f"models/{index}/"
    names = [name for name in archive.namelist() if name.startswith(folder)]
    model = model_from_arrays({name.removeprefix(folder).removesuffix(".npy"): _array(archive, name) for name in names})
    if not model.atom_count:
        raise ValueError("a model has no atoms")
    return model


def _stored_map(archive: zipfile.ZipFile, index: int, stored: _Map) -> DensityMap:
    values = _array(archive, f"maps/{index}.npy")
    if (
        not stored.grid
        or values.ndim != 3
        or values.dtype.kind != "f"
        or not values.size
        or not (np.abs(values) < 1e15).all()
    ):
        raise ValueError(f"{stored.name} is not a map")
    return DensityMap(values, np.array(stored.grid[0]), np.array(stored.grid[1]), stored.name)


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """numpy takes the memory that a header claims before reading, so the claim is checked first."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if not dtype.itemsize or math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} is not as long as it says")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
