import inspect
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPoint
from PyQt6.QtWidgets import QApplication, QLineEdit, QSpinBox
from scipy.spatial.transform import Rotation

import cryomend
from cryomend.cli.main import main
from cryomend.maps.fingerprint import having_seen
from cryomend.maps.mrc import write_map
from cryomend.maps.simulate import simulate_map
from cryomend.model.formats.io import read_model, write_model
from cryomend.sequence.alignment import letters_of
from cryomend.symmetry.assembly import assembly_of
from cryomend_app.document.settings import Options
from cryomend_app.scene.colours import track
from cryomend_app.worker.catalogue import JOBS, keywords_for
from cryomend_app.worker.map_files import MapFiles
from cryomend_app.worker.tasks import run_job


def errors(model, truth):
    return np.linalg.norm(model.xyz[model.atoms_named("CA")] - truth.xyz[truth.atoms_named("CA")], axis=1)


def statuses(user):
    return [job.status for job in user.window.jobs.jobs]


@pytest.fixture
def ready(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    user.choose(user.window.refine_panel.effort, "Quick")
    return user


def test_open_refine_recolour_inspect_and_export(user, files, bent, protein, resolution, tmp_path):
    user.drop(bent, files.map)
    window, document, start = user.window, user.document, user.document.model
    user.choose(window.refine_panel.effort, "Quick")
    user.press("Ctrl+6")
    user.click(window.refine_panel.refine)
    user.reply(resolution)
    user.wait(lambda: document.live is not None)
    assert document.model is start and window.refine_panel.stop.isVisible()
    user.settle()
    assert errors(document.model, protein).max() < 1.2 and statuses(user) == ["Done"]
    assert user.share_like(window.theme.accent, user.pixels(window.jobs_panel.plot)) > 0.001
    now, was = (part.text().removeprefix("was ") for part in window.segments.quality.tiles["cc_mask"][1:])
    assert user.heard(f"the correlation went from {was} to {now}.")
    before = user.picture()
    user.choose("colouring", "B factor")
    assert (user.picture() != before).any()
    user.answer(tmp_path / "refined.cif")
    user.press("Ctrl+E")
    user.settle()
    assert read_model(tmp_path / "refined.cif").xyz == pytest.approx(document.model.xyz, abs=1e-3)

    refined = document.model
    user.press("Ctrl+3")
    user.click_row(window.results.list, 0)
    without = user.share_like(window.theme.ghost)
    user.click(window.results.overlay)
    assert user.share_like(window.theme.ghost) > without + 0.0002
    user.click(window.results.use)
    assert document.model is start
    user.press("Ctrl+Z")
    assert document.model is refined


@pytest.mark.skipif(sys.platform == "win32", reason="the test splits the line as a POSIX shell does")
def test_a_job_on_a_selection_and_its_command_line_give_one_model(ready, tmp_path, monkeypatch):
    user, start = ready, ready.document.model
    user.select("A:7-18")
    user.click(
        user.window.refine_panel.only_selection, user.window.refine_panel.only_selection.rect().topLeft() + QPoint(8, 8)
    )
    user.menu("Jobs", "Options")
    user.enter(user.dialog.findChild(QSpinBox, "seed"), 5)
    user.press("Ctrl+R", "Ctrl+6")
    user.settle()
    outside = ~user.document.selection[start.residue_of_atom]
    assert np.array_equal(user.document.model.xyz[outside], start.xyz[outside])
    user.click(user.window.jobs_panel.copy)
    words = shlex.split(QApplication.clipboard().text())
    monkeypatch.chdir(tmp_path)
    assert {"--seed", "--select", "--effort"} <= set(words) and main(words[1:]) == 0
    assert read_model(words[-1]).xyz == pytest.approx(user.document.model.xyz, abs=1e-3)


def test_stopping_is_at_once_and_keeps_the_best_so_far_and_the_queue_goes_on(ready):
    user = ready
    user.choose(user.window.refine_panel.effort, "Thorough")
    user.click(user.window.refine_panel.refine)
    user.menu("Jobs", "Fit B factors")
    user.wait(lambda: user.document.live is not None and user.window.jobs.running.seconds_left)
    assert statuses(user) == ["Running", "Waiting"]
    best = user.document.live
    user.click(user.window.refine_panel.stop)
    assert statuses(user) == ["Stopped", "Running"] and user.document.model is best
    user.settle()
    assert np.array_equal(user.document.model.xyz, best.xyz) and not np.array_equal(user.document.model.b, best.b)


def test_a_result_never_overwrites_an_edit(ready, protein):
    user = ready
    user.select("A:40-42")
    user.menu("Jobs", "Fit B factors")
    user.press("Del")
    edited = user.document.model
    user.settle()
    assert user.document.model is edited and user.heard("your edits stand")
    user.click(user.button("Use the result"))
    assert user.document.model.residue_count == protein.residue_count


def test_a_crashed_worker_takes_nothing_with_it(ready):
    user, state = ready, ready.document.state
    user.click(user.window.refine_panel.refine)
    user.menu("Jobs", "Fit B factors")
    user.window.jobs.worker.process.kill()
    user.wait(lambda: statuses(user)[0] == "Failed")
    assert user.heard("ended unexpectedly", error=True) and user.document.state is state
    user.settle()
    assert statuses(user) == ["Failed", "Done"]


def test_complete_builds_a_gap_from_a_dropped_sequence(user, files, protein, resolution, tmp_path):
    (tmp_path / "target.fasta").write_text(letters_of(protein.residue_name))
    write_model(protein.keep_residues(np.abs(np.arange(protein.residue_count) - 11) > 1), files.model)
    user.open(files.model, files.map, tmp_path / "target.fasta", resolution=resolution)
    user.menu("Jobs", "Complete")
    user.settle()
    assert errors(user.document.model, protein).max() < 1.5


def test_the_register_test_ranks_the_right_register_first(user, files, protein, resolution):
    user.open(files.model, files.map, resolution=resolution)
    user.choose(user.window.refine_panel.effort, "Quick")
    user.menu("Jobs", "Register test")
    assert user.heard("needs a selection", error=True)
    user.select("A:8-17")
    user.menu("Jobs", "Register test")
    user.settle()
    assert errors(user.document.model, protein).max() < 1.2 and len(user.document.results) >= 4


@pytest.mark.parametrize("scale", [1, 0], ids=["pLDDT", "zeros"])
def test_the_window_scores_a_model_with_no_b_factors_as_python_does(user, files, protein, plddt, resolution, scale):
    write_model(replace(protein, b=scale * plddt), files.model)
    user.open(files.model, files.map, resolution=resolution)
    user.menu("Map", "Model's own map")
    user.settle()
    expected = cryomend.validate(files.model, files.map, resolution, depth="quick", maps=files.map.parent / "maps")
    assert user.document.scores.figures["cc_mask"] == pytest.approx(expected.cc_mask, abs=1e-4)
    assert user.document.scores.tracks["error"] == pytest.approx(expected.error_probability, abs=1e-3)
    assert (track(user.document, user.document.model, "b")[1].title == "pLDDT") == bool(scale)
    calculated = cryomend.read_map(files.map.parent / "maps" / "model.mrc").values
    assert np.allclose(user.window.maps.current.contents.density.values, calculated, atol=1e-4)


def test_a_model_that_has_seen_the_test_map_is_not_validated_as_if_it_had_not(user, files, resolution):
    user.open(files.model, files.half_a, resolution=resolution)
    user.document.edit("Refine", model=having_seen(user.document.model, cryomend.read_map(files.map)))
    user.press("Ctrl+T")
    user.settle()
    assert user.heard("to inspect. Not cross-validated: the model was fitted to map.mrc") and user.document.scores.deep
    assert user.window.segments.quality.tiles["fsc_average"][0].text() == "FSC"


def test_warming_up_ends_and_lets_the_idle_triage_begin(user, files, resolution):
    user.window.preferences.set("deep", "yes")
    user.window.warm_up()
    user.open(files.model, files.map, resolution=resolution)
    user.wait(lambda: user.document.scores.deep)
    user.window.preferences.set("deep", "no")


def test_many_starts_are_refined_into_the_results(ready, bent, protein):
    user, start = ready, ready.document.model
    user.answer(bent)
    user.menu("Jobs", "Refine many starts")
    user.settle()
    assert user.document.model is start and errors(user.document.results[-1].model, protein).max() < 1.2


def test_symmetry_is_offered_its_mates_are_shown_and_export_writes_them(user, files, protein, resolution, tmp_path):
    unit = replace(protein, xyz=protein.xyz - protein.xyz.mean(axis=0) + (24, 0, 0))
    operators = np.tile(np.eye(4), (3, 1, 1))
    operators[:, :3, :3] = Rotation.from_euler("z", [[0], [120], [240]], degrees=True).as_matrix()
    ring = assembly_of(unit, operators)
    grid = cryomend.DensityMap(np.zeros((80, 80, 48), np.float32), np.full(3, 1.2), -1.2 * np.array([40, 40, 24]))
    write_model(unit, files.model)
    write_map(simulate_map(ring, resolution, noise=0.3, grid=grid), files.map)
    user.window.preferences.set("deep", "yes")
    user.open(files.model, files.map, resolution=resolution)
    user.window.preferences.set("deep", "no")
    user.wait(lambda: user.heard("C3"))
    user.press("Esc")
    user.menu("Jobs", "Find symmetry")
    user.settle()
    user.click(user.button("Use C3"))
    user.settle()
    user.press("H", "Home")
    with_mates = user.share_like(user.window.theme.view, within=5)
    user.menu("View", "Symmetry mates")
    assert 1 - with_mates > 2 * (1 - user.share_like(user.window.theme.view, within=5))
    user.answer(tmp_path / "ring.cif")
    user.press("Ctrl+E")
    user.answer(tmp_path / "unit.cif")
    user.menu("File", "Export one unit with its symmetry")
    user.settle()
    assert read_model(tmp_path / "ring.cif").atom_count == ring.atom_count
    assert len(read_model(tmp_path / "unit.cif").header.operators) == 3

    user.answer(tmp_path / "ring.cryomend")
    user.press("Ctrl+S", "Ctrl+W")
    user.drop(tmp_path / "ring.cryomend")
    user.answer(tmp_path / "again.cif")
    user.press("Ctrl+E")
    user.settle()
    assert read_model(tmp_path / "again.cif").atom_count == ring.atom_count


def test_threading_a_tagged_sequence_keeps_the_selection_the_marks_and_the_movement(ready, protein, tmp_path):
    user, start = ready, ready.document.model
    user.select("A:30-33")
    user.press("C")
    (tmp_path / "tagged.fasta").write_text("MHHHHHHSSG" + letters_of(protein.residue_name))
    user.drop(tmp_path / "tagged.fasta")
    user.menu("Jobs", "Complete")
    user.settle()
    model = user.document.model
    assert model.range_label(*user.document.segment) == user.window.segments.rows[-1].title == "A:39-42"
    assert np.nanmedian(track(user.document, model, "movement")[0]) < 0.01 and model is not start


def test_using_a_result_takes_its_name_too(user, files, bent):
    user.drop(files.model, bent)
    user.press("Ctrl+3")
    user.click_row(user.window.results.list, 1)
    user.click(user.window.results.use)
    assert user.window.windowTitle().startswith("bent") and not user.document.modified
    assert not track(user.document, user.document.model, "movement")[0].any()


def test_the_scheduler_setting_reaches_the_job(ready):
    from distributed import LocalCluster

    user = ready
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        user.menu("Edit", "Settings")
        user.enter(user.dialog.findChild(QLineEdit, "scheduler"), cluster.scheduler_address)
        user.click(user.window.refine_panel.refine)
        user.window.preferences.set("scheduler", "")
        user.settle()
        assert statuses(user) == ["Done"] and cluster.scheduler.n_tasks > 0
        assert f"--scheduler {cluster.scheduler_address}" in user.window.jobs.jobs[0].command


@pytest.mark.parametrize("job", sorted(JOBS.keys() - {"symmetry"}))
def test_the_window_reaches_every_option_of_every_job(job):
    from_the_window = {
        *vars(Options()),
        *MapFiles.__annotations__,
        "select",
        "near",
        "threads",
        "scheduler",
        "checkpoints",
    }
    reached = keywords_for(job, dict.fromkeys(from_the_window, "given"))
    written_by_the_window = {"out", "json", "csv", "report", "maps", "ensemble", "unit_only", "validate", "depth"}
    options = set(inspect.signature(getattr(cryomend, job)).parameters) - {"model", "models", "progress"}
    assert options - written_by_the_window == set(reached)


def test_the_log_says_where_trajectories_differ_though_no_runner_up_is_kept(ready, monkeypatch):
    def disagreeing(*arguments, **options):
        result = refine(*arguments, **options)
        return replace(result, spread=3.0 * (np.arange(result.unit.residue_count) == 9))

    refine, document = cryomend.refine, ready.document
    monkeypatch.setattr(cryomend, "refine", disagreeing)
    maps = MapFiles.of(document)
    options = {"resolution": maps.resolution, "effort": "quick"}
    finished = run_job(cryomend.Progress(), "refine", document.model, maps, options, runners_up=0)
    assert f"The trajectories differ by over 2 Å at {document.model.label(9)}." in finished.summary
