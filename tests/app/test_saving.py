import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPointF

from cryomend.maps.mrc import read_map
from cryomend.model.formats.io import read_model
from cryomend.model.movement import MovedStretch
from cryomend_app.document.document import HistoryEntry
from cryomend_app.document.settings import FILE_OPTIONS, Options
from cryomend_app.files.project import load_project
from cryomend_app.platform_setup import probe_opengl


def delete_some(user):
    user.select("A:5-7")
    user.press("Del")
    user.settle()


def test_every_change_can_be_undone_and_redone(user, files):
    states = [user.document.state]
    for change in (
        lambda: user.drop(files.model),
        lambda: user.drop(files.map),
        lambda: delete_some(user),
        lambda: user.press("C"),
        lambda: user.choose(user.window.contents.role, "View only"),
        lambda: user.click(user.window.contents.close_buttons[user.window.maps.current.key]),
    ):
        change()
        assert user.document.state is not states[-1]
        states.append(user.document.state)
    for state in states[-2::-1]:
        user.press("Ctrl+Z")
        assert user.document.state is state
    for state in states[1:]:
        user.press("Ctrl+Shift+Z")
        assert user.document.state is state


def test_a_project_reopens_from_the_recent_list_as_it_looked(user, files, tmp_path):
    user.drop(files.model, files.map)
    delete_some(user)
    user.press("Shift+C")
    user.reply("looked fine")
    user.press("M", "+", "4", "Ctrl+Shift+A", "Left")
    before, model = user.picture(), user.document.model
    user.answer(tmp_path / "my work")
    user.press("Ctrl+S")
    assert not user.document.modified
    user.press("Ctrl+W")
    user.click(user.button(f"my work  ·  {tmp_path.name}"))
    assert np.abs(user.picture() - before).mean() < 0.2
    assert np.array_equal(user.document.model.xyz, model.xyz)
    assert user.window.segments.rows[0].text == "looked fine"


def test_everything_that_a_project_holds_comes_back_through_the_window(user, files, tmp_path):
    user.open(files.model, files.map, files.half_a, resolution=3.7)
    delete_some(user)
    user.press("C")
    moved = (MovedStretch("A:1-52", 9.0, replace(user.document.model, xyz=user.document.model.xyz + 9)),)
    user.document.use(HistoryEntry.of("Refine", user.document.state, moved=moved))
    (fasta := tmp_path / "target.fasta").write_text("ACD")
    named = dict.fromkeys(FILE_OPTIONS, str(fasta))
    options = Options(3.7, "thorough", "auto", True, "A:1", 3, 2, 4, True, True, **named)
    user.document.set_options(**vars(options))
    user.document.set_look(colouring="b", surface="solid", extent="model", drawing="sticks", radius=7.0, mates=False)
    user.settle()
    look, rows, results = user.document.look, user.window.segments.rows, user.document.results
    user.answer(tmp_path / "work.cryomend")
    user.press("Ctrl+S", "Ctrl+W")
    user.click(user.button(f"work  ·  {tmp_path.name}"))
    user.settle()
    user.press("Home")  # any command reads the fields
    assert (user.document.options, user.document.look) == (options, replace(look, close_up=False))
    assert [row[:4] for row in user.window.segments.rows] == [row[:4] for row in rows] and len(rows) >= 2
    assert [(each.label, each.model_path) for each in user.document.results] == [
        (r.label, files.model) for r in results
    ]
    assert not user.document.modified


def test_recovery_remembers_the_project(user, new_user, files, tmp_path):
    other = new_user(tmp_path)
    other.drop(files.model)
    other.answer(tmp_path / "mine.cryomend")
    other.press("Ctrl+S")
    delete_some(other)
    other.wait(lambda: other.window.files.autosave.idle)
    [copy] = (tmp_path / "autosave").glob("*.cryomend")
    shutil.copy(copy, copy.with_name("left.cryomend"))
    other.document.reset()
    other.window.files.offer_recovery()
    other.click(other.button("Recover"))
    other.settle()
    assert other.window.windowTitle().startswith("mine •")
    other.press("Ctrl+S", "Ctrl+Q")
    assert load_project(tmp_path / "mine.cryomend").state.model.residue_count == 49


def test_a_missing_map_is_named_and_can_be_found(user, files, tmp_path):
    user.drop(files.model, files.map)
    user.answer(tmp_path / "work.cryomend")
    user.press("Ctrl+S", "Ctrl+W")
    renamed = shutil.move(files.map, tmp_path / "renamed.mrc")
    user.drop(tmp_path / "work.cryomend")
    assert user.heard("map.mrc was not found", error=True) and user.document.model
    user.answer(renamed)
    user.click(user.button("Find it…"))
    user.settle()
    assert [(each.path, each.role) for each in user.document.state.maps] == [(renamed, "main")]


def test_quitting_asks_first_and_the_layout_is_remembered(user, new_user, files, tmp_path):
    other = new_user(tmp_path)
    other.drop(files.model)
    handle = other.window.workspace.handle(2)
    other.drag(handle, QPointF(0, 100), QPointF(-40, 100))
    other.menu("View", "Theme", "Light")
    sizes = other.window.workspace.sizes()
    delete_some(other)
    other.answer("Cancel")
    other.press("Ctrl+Q")
    assert other.window.isVisible()
    other.answer("Save", tmp_path / "kept")
    other.press("Ctrl+Q")
    assert not other.window.isVisible()

    again = new_user(tmp_path)
    again.drop(tmp_path / "kept.cryomend")
    assert again.document.model.residue_count == other.document.model.residue_count
    assert again.window.workspace.sizes() == sizes and again.window.theme.name == "light"
    assert not again.window.files.autosave.abandoned()
    again.press("Ctrl+Q")
    user.window.set_theme("dark")
    assert not again.window.isVisible()


def test_quitting_waits_for_a_report_that_is_being_written(user, new_user, files, resolution, tmp_path):
    other = new_user(tmp_path)
    other.open(files.model, files.map, resolution=resolution)
    other.answer(tmp_path / "report.html")
    for command in [*["sharpened map"] * 40, "report"]:  # the maps keep the worker from it for a while
        other.window.commands[command].trigger()
    other.window.close()
    other.wait(lambda: not other.window.isVisible())
    assert "</html>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_autosave_recovers_from_a_kill(user, files, protein, tmp_path):
    """The real entry point runs in a process of its own, which is killed after an edit."""
    script = tmp_path / "doomed.py"
    script.write_text(
        textwrap.dedent(f"""
        import sys
        from pathlib import Path
        import platformdirs
        from PyQt6.QtCore import QTimer
        from PyQt6.QtWidgets import QApplication, QMainWindow
        from cryomend_app import window

        def edit():
            main = next(each for each in QApplication.topLevelWidgets() if isinstance(each, QMainWindow))
            if main.document.model and not main.document.modified:
                main.document.select_range(0, 9)
                main.commands["delete"].trigger()
            if main.document.modified and main.files.autosave.idle:
                print("edited", flush=True)
            else:
                QTimer.singleShot(20, edit)

        def with_an_edit(make=window.make_application):
            application = make()
            QTimer.singleShot(0, edit)
            return application

        if __name__ == "__main__":
            window.make_application = with_an_edit
            platformdirs.user_config_path = lambda *_, **__: Path({str(user.window.preferences.folder)!r})
            window.run([Path(sys.argv[1])], demo=False)
        """)
    )
    with subprocess.Popen([sys.executable, script, files.model], stdout=subprocess.PIPE, text=True) as doomed:
        try:
            assert doomed.stdout.readline() == "edited\n"
            assert not user.window.files.autosave.abandoned()
        finally:
            doomed.kill()
    user.window.files.offer_recovery()
    user.click(user.button("Recover"))
    user.settle()
    assert user.document.model.residue_count == protein.residue_count - 10 and user.document.modified
    user.wait(lambda: user.window.files.autosave.idle)
    assert not user.window.files.autosave.abandoned()


def test_the_model_is_exported_in_both_formats_but_never_over_an_input(user, files, protein, tmp_path):
    user.drop(files.model)
    delete_some(user)
    for typed, written in (("out.pdb", "out.pdb"), ("out_3.5", "out_3.5.cif")):
        user.answer(tmp_path / typed)
        user.click(user.button("Export"))
        user.settle()
        assert read_model(tmp_path / written).xyz == pytest.approx(user.document.model.xyz, abs=1e-3)
    user.answer(files.model, "Yes")
    user.press("Ctrl+E")
    user.settle()
    assert user.heard("one of the inputs", error=True) and read_model(files.model).atom_count == protein.atom_count


def test_reports_scripts_and_computed_maps_are_exported(user, files, bent, resolution, tmp_path):
    user.open(bent, files.map, resolution=resolution)
    worst = user.window.segments.rows[0].title
    for entry, name, expected in (
        ("Export validation report", "report.html", worst),
        ("Export validation report", "report.json", '"cc_mask"'),
        ("Export validation report", "report.csv", "error_probability"),
        ("Export segments for ChimeraX or Coot", "places.cxc", f"view /{worst}"),
        ("Export segments for ChimeraX or Coot", "places.py", worst),
    ):
        user.answer(tmp_path / name)
        user.menu("File", entry)
        user.settle()
        assert expected in (tmp_path / name).read_text(encoding="utf-8")
    for entry in ("Sharpened map", "Model's own map"):
        user.menu("Map", entry)
        user.settle()
        user.answer(path := tmp_path / f"{entry[0]}.mrc")
        user.menu("File", "Export the current map")
        user.settle()
        written, alpha = read_map(path), user.document.model.xyz[user.document.model.atoms_named("CA")]
        at_atoms = written.values[tuple(np.round((alpha - written.origin) / written.voxel).astype(int).T)]
        assert np.median(at_atoms) > written.values.mean() + 2 * written.values.std()


def test_the_probe_passes_here_and_names_what_is_missing_elsewhere(application, monkeypatch):
    assert probe_opengl() is None
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-platform")
    assert "Qt could not start" in probe_opengl()
    monkeypatch.setenv("QT_QPA_PLATFORM", "minimal")
    assert "OpenGL 3.2" in probe_opengl()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_command_says_so(files):
    bare = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")}
    done = subprocess.run(
        [sys.executable, "-m", "cryomend_app.launch", files.model], env=bare, capture_output=True, text=True
    )
    assert done.returncode == 1 and "no display" in done.stderr and "Traceback" not in done.stderr
