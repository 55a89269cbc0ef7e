"""Reads whatever files the user gives, and works out what each is for."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from cryomend.errors import InputError
from cryomend.files import plain_suffix, read_text
from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import is_map, read_map
from cryomend.model.formats.io import read_model
from cryomend.model.model import Model
from cryomend.sequence.fasta import read_fasta
from cryomend_app.document.document import State
from cryomend_app.document.first_level import first_level
from cryomend_app.document.open_map import Contents, OpenMap, Role

SEQUENCE_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".seq")
PAE_SUFFIXES = (".json", ".npz", ".npy")
# RELION's run_half1_class001_unfil, cryoSPARC's volume_map_half_A, EMDB's emd_3488_half_map_1.
_HALF = re.compile(r"half[_ .-]?(?:map)?[_ .-]?([12ab])(?![a-z0-9])", re.IGNORECASE)
_OTHER_HALF = dict(zip("12abAB", "21baBA", strict=True))


@dataclass(eq=False)
class Opened:
    """What reading has found, none of which is in the document yet."""

    model: Model | None = None
    model_path: Path | None = None
    afresh: bool = False
    """Whether a model came with maps of its own, which then replace the open ones."""
    maps: list[OpenMap] = field(default_factory=list)
    levels: dict[str, float] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    restraints: list[str] = field(default_factory=list)
    other_models: dict[Path, Model] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[tuple[Path, InputError]] = field(default_factory=list)


def other_half(path: Path) -> tuple[Role, Path] | None:
    """Which half a file's name says that it is, and the name that its partner would have."""
    if not (matches := list(_HALF.finditer(path.name))):
        return None
    match = matches[-1]
    name = path.name[: match.start(1)] + _OTHER_HALF[match[1]] + path.name[match.end(1) :]
    return "half1" if match[1] in "1aA" else "half2", path.with_name(name)


def is_mask(name: str) -> bool:
    """As mask.mrc is, and postprocess_masked.mrc is not."""
    return "mask" in re.split(r"[^a-z]+", name.lower())


def read_files(paths: list[Path], state: State) -> Opened:
    found = Opened()
    for path in paths:
        if not is_map(path):
            try:
                _read_text_file(path, found)
            except InputError as error:
                found.errors.append((path, error))
    partners = [half[1] for path in paths if is_map(path) and (half := other_half(path)) and half[1].is_file()]
    given = {path.name for path in paths}
    model = found.model or state.model
    wanted = [*filter(is_map, paths), *(partner for partner in partners if partner.name not in given)]
    found.afresh = bool(found.model and wanted and not {each.path for each in state.maps} & set(wanted))
    if found.afresh:
        state = replace(state, maps=())
    elif found.model:
        wanted += [each.path for each in state.maps if each.path and each.contents and each.contents.disputed]
    for path in dict.fromkeys(wanted):
        try:
            _read_map_file(path, state, model, found)
        except InputError as error:
            found.errors.append((path, error))
    _pair_halves(found, state)
    found.afresh &= bool(found.maps)
    for each in found.maps:
        assert each.contents
        found.levels[each.key] = first_level(each.contents, each.role, model)
    return found


def _read_text_file(path: Path, found: Opened) -> None:
    if plain_suffix(path) in SEQUENCE_SUFFIXES:
        found.notes.append(f"Build and Refine will use the {len(read_fasta(path))} sequence(s) of {path.name}.")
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
            found.restraints.append(str(path))
            return
        found.notes += model.header.notes
        if found.model:
            found.other_models[path] = model
            found.notes.append(f"One model is open at a time: {path.name} is under Results, and Build uses it too.")
        else:
            found.model, found.model_path = model, path


def _read_map_file(path: Path, state: State, model: Model | None, found: Opened) -> None:
    density = read_map(path, state.voxel_size)
    mark = fingerprint(density)
    same = next(
        (each for each in state.maps if each.path == path or (not each.contents and each.fingerprint == mark)), None
    )
    if same and same.contents and same.fingerprint == mark and not (found.model and same.contents.disputed):
        found.notes.append(f"{path.name} is open already.")
        return
    contents, notes = Contents.placed(density, model)
    found.notes += notes
    opened = OpenMap(path.name, "view", path, contents, mark)
    if same:
        opened = replace(opened, role=same.role, key=same.key)
    elif not other_half(path) and not is_mask(path.name):
        taken = any(each.role == "main" and each.contents for each in (*state.maps, *found.maps))
        opened = replace(opened, role="view" if taken else "main")
    found.maps.append(opened)


def _pair_halves(found: Opened, state: State) -> None:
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
