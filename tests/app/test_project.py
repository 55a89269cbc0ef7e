import io
import json
import shutil
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cryomend.errors import InputError
from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import read_map, write_map
from cryomend.model.model import ATOM_FIELDS, RESIDUE_FIELDS
from cryomend.model.movement import MovedStretch
from cryomend_app.document.document import HistoryEntry, Mark, Project, State
from cryomend_app.document.open_map import Contents, OpenMap
from cryomend_app.document.settings import Look, MapStyle, Options, Viewpoint
from cryomend_app.files.project import load_project, save_project

NOTE = "β turn, <b>fine</b>"
VERSION_1 = Path(__file__).parent / "data" / "version_1" / "work.cryomend"


def make_project(folder, protein, density):
    (folder / "maps").mkdir(parents=True)
    small = density.box(np.array(density.values.shape) // 2 - 4, np.array([8, 9, 10]))
    write_map(small, path := folder / "maps" / "map.mrc")
    (folder / "target.fasta").write_text("ACDEF\n")
    maps = (
        OpenMap("map.mrc", "main", path, Contents.of(read_map(path)), fingerprint(read_map(path)), "first"),
        OpenMap("Difference map", "difference", None, Contents.of(small), key="second"),
    )
    opened = protein.keep_residues(np.arange(protein.residue_count) < 6)
    edited = replace(opened, xyz=opened.xyz + 1 / 3)
    mark, moved = Mark(*opened.residue_id[[1, 3]].tolist(), NOTE), (MovedStretch("A:1-6", 4.5, opened),)
    state = State(edited, opened, folder / "model.pdb", maps, None, (mark,), moved)
    return Project(
        state,
        (
            HistoryEntry.of_file(opened, state.model_path),
            HistoryEntry.of("Refine", state, figures={"cc_mask": 0.8}, command="cryomend refine"),
        ),
        Look(
            "error",
            "mesh",
            close_up=True,
            maps={"first": MapStyle(0.25, "#8fb0d6"), "second": MapStyle(3.0, "#2fbf71", False)},
        ),
        Options(3.5, "quick", "C4", freeze="A:1", seed=7, sequence=str(folder / "target.fasta")),
        Viewpoint((1.0, 2.0, 3.0), (0.1, 0.2, 0.3), 9.0, 7.0),
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory, protein, density):
    folder = tmp_path_factory.mktemp("project")
    save_project(project := make_project(folder, protein, density), folder / "work.cryomend")
    return project, folder / "work.cryomend"


def rewritten(source, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path := source.with_name("changed.cryomend"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def opens_or_is_refused(path):
    try:
        project = load_project(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        save_project(project, path)
        assert load_project(path).look == project.look


def test_a_project_comes_back_exactly(saved):
    before, after = saved[0], load_project(saved[1])
    assert (after.look, after.options, after.viewpoint, after.notes) == (
        before.look,
        before.options,
        before.viewpoint,
        (),
    )
    assert after.state.marks == before.state.marks
    for holder in (after.state, after.results[1]):
        assert [(each.selection, each.distance, each.before) for each in holder.moved] == [
            ("A:1-6", 4.5, holder.opened_model)
        ]
        assert holder.model_path == before.state.model_path
    for name in ATOM_FIELDS + RESIDUE_FIELDS:
        np.testing.assert_array_equal(getattr(after.state.model, name), getattr(before.state.model, name))
    assert [each.model for each in after.results] == [after.state.opened_model, after.state.model]
    assert after.results[1].figures == {"cc_mask": 0.8}
    for new, old in zip(after.state.maps, before.state.maps, strict=True):
        assert np.array_equal(new.contents.density.values, old.contents.density.values) and new.role == old.role
        assert np.array_equal(new.contents.density.origin, old.contents.density.origin)


def test_a_project_of_version_1_opens():
    """Users' projects must open in every later version, so this file is never written again."""
    project = load_project(VERSION_1)
    model = project.state.model
    ends = model.residue_id[np.isin(model.number, (2, 4))].tolist()
    assert not project.notes and project.state.marks == (Mark(*ends, NOTE),)
    assert [each.name for each in model.header.maps_seen] == ["the full map"] and project.results[1].model is model
    assert not project.state.opened_model.header.maps_seen
    assert [each.opened_model for each in project.results] == [project.state.opened_model] * 2
    assert project.state.model.xyz - project.state.opened_model.xyz == pytest.approx(1 / 3)
    assert [each.contents.density.values.shape for each in project.state.maps] == [(8, 9, 10)] * 2
    assert (project.options.resolution, project.options.symmetry, project.look.colouring) == (3.5, "C4", "error")
    assert project.look.maps["first"].level == 0.25 and project.results[1].label == "Refine"


def test_a_project_survives_being_moved_with_or_without_its_maps(tmp_path, protein, density):
    old, new = tmp_path / "old", tmp_path / "elsewhere" / "new"
    save_project(make_project(old, protein, density), old / "work.cryomend")
    assert load_project(shutil.copy(old / "work.cryomend", tmp_path / "alone.cryomend")).state.maps[0].contents
    shutil.move(old, new)
    moved = load_project(new / "work.cryomend")
    assert moved.state.maps[0].path == new / "maps" / "map.mrc" and moved.options.sequence == str(new / "target.fasta")
    shutil.move(new / "maps" / "map.mrc", new / "map.mrc")
    assert load_project(new / "work.cryomend").state.maps[0].path == new / "map.mrc"


def test_another_map_of_the_same_name_is_not_taken_and_the_reference_is_kept(tmp_path, protein, density):
    save_project(make_project(tmp_path, protein, density), path := tmp_path / "work.cryomend")
    real = shutil.move(tmp_path / "maps" / "map.mrc", tmp_path / "aside.mrc")
    write_map(density, tmp_path / "maps" / "map.mrc")
    project = load_project(path)
    assert project.state.model and project.state.maps[0].contents is None and "is not the map" in project.notes[0]
    save_project(project, path)
    shutil.move(real, tmp_path / "maps" / "map.mrc")
    assert load_project(path).state.maps[0].contents


def test_a_newer_format_is_named(saved):
    with pytest.raises(InputError, match="format 99, from a newer cryomend"):
        load_project(rewritten(saved[1], lambda members: members.update({"project.json": b'{"cryomend_project": 99}'})))


def test_a_pickle_in_a_project_is_never_run(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.save(stream := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load_project(rewritten(saved[1], lambda members: members.update({"models/0/xyz.npy": stream.getvalue()})))
    assert not (tmp_path / "sprung").exists()


def test_false_sizes_are_refused_without_taking_the_memory(saved):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**8, 3)}
    )
    for name, data in (("models/0/xyz.npy", header.getvalue()), ("project.json", b" " * (20 << 20))):
        path = rewritten(saved[1], lambda members, change={name: data}: members.update(change))  # noqa: B006
        tracemalloc.start()
        with pytest.raises(InputError):
            load_project(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
        tracemalloc.stop()


@settings(max_examples=150)
@given(st.data())
def test_damaged_bytes_open_or_are_refused(saved, data):
    damaged = bytearray(saved[1].read_bytes())
    # The archive's directory, at the end, steers the reader.
    places = st.integers(0, len(damaged) - 1) | st.integers(len(damaged) - 2500, len(damaged) - 1)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=6)):
        damaged[place] = value
    (path := saved[1].with_name("damaged.cryomend")).write_bytes(damaged[: data.draw(st.none() | places)])
    opens_or_is_refused(path)


@settings(max_examples=150)
@given(st.data())
def test_damaged_arrays_open_or_are_refused(saved, data):
    def damage(members):
        name = data.draw(st.sampled_from(sorted(members)))
        place = data.draw(st.integers(0, min(len(members[name]), 400)))
        piece = data.draw(st.binary(min_size=1, max_size=4))
        members[name] = members[name][:place] + piece + members[name][place + len(piece) :]

    opens_or_is_refused(rewritten(saved[1], damage))


@settings(max_examples=250)
@given(st.data())
def test_wrong_values_in_the_index_open_or_are_refused(saved, data):
    values = st.sampled_from(
        [None, True, -1, 0, 99, 1e308, 10**30, "", ".", "/", "\0", "x" * 5000, [], {}, [[]], [1, 2, 3]]
    )

    def damage(members):
        index = holder = json.loads(members["project.json"])
        while True:
            key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 3))):
                break
            holder = holder[key]
        holder[key] = data.draw(values)
        members["project.json"] = json.dumps(index).encode()

    opens_or_is_refused(rewritten(saved[1], damage))
