import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import mrcfile
import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLabel

from cryomend.maps.mrc import write_map
from cryomend.model.formats.io import write_model
from cryomend_app.files.project import load_project
from cryomend_app.files.reading import other_half


def roles(user):
    return {each.name: each.role for each in user.document.state.maps}


def test_an_empty_window_invites_a_drop_and_opens_the_demo(user):
    assert user.window.welcome.invitation.isVisible()
    user.click(user.button("Try the demo"))
    user.settle()
    assert user.window.workspace.isVisible() and user.document.options.resolution == 3.2
    assert user.share_like(user.window.theme.view, within=6) < 0.8
    assert user.window.segments.list.count() >= 3


def test_files_open_from_the_menu_and_undo_closes_them(user, files, protein):
    user.answer(files.model)
    user.menu("File", "Open")
    user.settle()
    assert np.allclose(user.document.model.xyz, protein.xyz, atol=1e-3)
    user.press("Ctrl+Z")
    assert user.document.model is None and user.window.welcome.isVisible()


def test_the_first_contour_holds_the_atoms_and_little_else(user, files, protein, density):
    user.drop(files.map, files.model)
    level = user.document.look.maps[user.window.maps.current.key].level
    at_atoms = density.values[tuple(np.round((protein.xyz - density.origin) / density.voxel).astype(int).T)]
    assert (at_atoms > level).mean() > 0.6
    assert (density.values > level).sum() * density.voxel.prod() < 17 * protein.atom_count


@pytest.mark.parametrize(
    ("name", "role", "partner"),
    [
        ("run_half1_class001_unfil.mrc", "half1", "run_half2_class001_unfil.mrc"),
        ("J42_006_volume_map_half_B.mrc", "half2", "J42_006_volume_map_half_A.mrc"),
        ("emd_3488_half_map_1.map.gz", "half1", "emd_3488_half_map_2.map.gz"),
        ("halfmap2.mrc", "half2", "halfmap1.mrc"),
    ],
)
def test_half_maps_are_known_by_the_names_that_programs_give_them(name, role, partner):
    assert other_half(Path(name)) == (role, Path(partner))


@pytest.mark.parametrize("name", ["half_binned.mrc", "half12.mrc", "map_1.mrc"])
def test_other_names_are_not_half_maps(name):
    assert other_half(Path(name)) is None


def test_one_half_map_brings_its_partner_a_resolution_and_a_free_fsc(user, files, resolution):
    user.drop(files.model, files.map, files.half_b)
    assert roles(user) == {"map.mrc": "main", "run_half1.mrc": "half1", "run_half2.mrc": "half2"}
    assert float(user.window.refine_panel.resolution.text()) == pytest.approx(resolution, abs=0.4)
    assert user.window.segments.quality.tiles["fsc_average"][0].text() == "Free FSC"
    assert [style.visible for style in user.document.look.maps.values()].count(True) == 1


def test_one_map_under_both_names_is_refused(user, files):
    shutil.copy(files.half_a, files.half_b)
    user.drop(files.model, files.half_a, files.half_b)
    assert user.heard("hold the same map", error=True) and not roles(user)


def test_a_second_map_is_offered_as_a_test_map(user, files, tmp_path, resolution):
    user.open(files.model, files.map, resolution=resolution)
    user.drop(shutil.copy(files.half_a, tmp_path / "mask.mrc"))
    assert not user.heard("only on view")
    user.press("Ctrl+Z")
    user.drop(shutil.copy(files.half_b, tmp_path / "unmasked.mrc"))
    user.click(user.button("Use as test map"))
    user.settle()
    assert "free" in user.document.scores.curves
    user.choose(user.window.contents.role, "Refine against")
    assert roles(user) == {"map.mrc": "view", "unmasked.mrc": "main"}


def test_bad_files_get_plain_messages_and_the_work_stays(user, files, tmp_path):
    user.drop(files.model, files.map)
    before = user.document.state
    bad = {
        "cut.mrc": files.map.read_bytes()[:3000],
        "cut.pdb.gz": gzip.compress(files.model.read_bytes())[:200],
        "empty.cif": b"",
        "noise.cryomend": b"PK not a project",
        "picture.png": b"\x89PNG\r\n\x1a\n\0\0",
        "letters.fasta": b">a\nAC?DE\n",
    }
    for name, data in bad.items():
        (tmp_path / name).write_bytes(data)
    for name in (*bad, "absent.pdb"):
        user.drop(tmp_path / name)
        assert user.heard(name, error=True)
    assert user.document.state is before and not user.document.options.sequence


def test_names_from_files_stay_text(user, files, tmp_path):
    name = "&lt;b&gt; R&D.pdb"
    user.drop(shutil.copy(files.model, tmp_path / name), tmp_path / "<h1>x.mrc")
    showing = [each for each in user.window.findChildren(QLabel) if name in each.text() or "<h1>" in each.text()]
    assert len(showing) >= 2 and all(each.textFormat() == Qt.TextFormat.PlainText for each in showing)


def test_a_wrong_voxel_size_is_named_and_the_override_holds_for_every_map(user, files, density, resolution):
    write_map(density.with_voxel_size(0.8 * density.voxel[0]), files.map)
    user.open(files.model, files.map, resolution=resolution)
    offer = next(notice for notice in user.said if "voxel size" in notice.text)
    user.click(user.button(offer.offers[0][0]))
    user.settle()
    assert user.document.scores.figures["cc_mask"] > 0.8
    user.drop(shutil.copy(files.map, files.map.with_name("later.mrc")))
    for each in user.document.state.maps:
        assert each.contents.density.voxel == pytest.approx(density.voxel, rel=0.01)


def test_a_map_with_no_cell_asks_for_its_voxel_size(user, files):
    with mrcfile.open(files.map, "r+") as file:
        file.header.cella = (0, 0, 0)
    user.drop(files.map)
    user.reply("1,25")
    user.settle()
    assert user.window.maps.current.contents.density.voxel == pytest.approx([1.25] * 3)


def test_a_model_outside_its_map_is_offered_docking(user, files, protein, resolution):
    write_model(replace(protein, xyz=protein.xyz + 200), files.model)
    user.open(files.model, files.map, resolution=resolution)
    assert user.document.scores is None
    user.menu("Jobs", "Dock")
    assert [notice.offers[0][0] for notice in user.window.notice_bar.shown.values()] == ["Dock"]
    user.settle()
    assert not any(notice.offers for notice in user.window.notice_bar.shown.values())
    user.press("Ctrl+Z")
    user.settle()
    user.click(user.button("Dock"))
    user.settle()
    assert np.abs(user.document.model.xyz - protein.xyz).max() < 1
    assert np.linalg.norm(user.view.camera.centre - protein.xyz.mean(axis=0)) < 10


def test_a_model_that_brings_its_own_map_is_not_judged_against_the_old_one(user, files, bent, tmp_path):
    user.drop(files.model, files.map)
    user.enter(user.window.refine_panel.symmetry.lineEdit(), "C4")
    assert user.document.options.symmetry == "C4"
    user.drop(bent, shutil.copy(files.half_a, tmp_path / "new.mrc"))
    assert roles(user) == {"new.mrc": "main"} and not user.document.options.symmetry


def test_a_map_with_two_origins_is_shown_where_a_later_model_fits(user, files, density, tmp_path):
    with mrcfile.open(files.map, "r+") as file:
        file.nstart, file.header.origin = np.round(density.origin / density.voxel).astype(int).tolist(), (90, 80, 70)
    user.drop(files.map)
    user.drop(files.model)
    user.answer(tmp_path / "work.cryomend")
    user.press("Ctrl+S")
    for maps in (user.document.state.maps, load_project(tmp_path / "work.cryomend").state.maps):
        assert [each.role for each in maps] == ["main"]
        assert maps[0].contents.density.origin == pytest.approx(density.origin, abs=density.voxel[0] / 2)


def test_a_sequence_file_becomes_the_target(user, files, tmp_path):
    (tmp_path / "target.fasta").write_text(">a\nACDEFGHIK\n")
    user.drop(files.model, tmp_path / "target.fasta")
    assert user.document.options.sequence == str(tmp_path / "target.fasta")
