from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QTextBrowser

from cryomend.maps.mrc import write_map
from cryomend.model.formats.io import write_model
from cryomend_app.document.document import Project
from cryomend_app.document.settings import Look, Options
from cryomend_app.scene.colours import MISSING, SURPLUS

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def level(user):
    return user.document.look.maps[user.window.maps.current.key].level


def covered(user):
    return 1 - user.share_like(user.window.theme.view, within=5)


def test_the_contour_follows_the_histogram_the_field_and_the_keys(user, files):
    user.drop(files.map)
    histogram, first, area = user.window.contents.histogram, level(user), covered(user)
    user.drag(histogram, QPointF(100, 20), QPointF(histogram.width() * 0.85, 20))
    assert level(user) > first and 0 < covered(user) < 0.7 * area
    user.enter(user.window.contents.level, 0.125)
    assert level(user) == 0.125
    user.press("+")
    assert level(user) > 0.125
    user.press("-", "-")
    assert level(user) < 0.125
    user.click(user.window.contents.visible[user.window.maps.current.key])
    assert covered(user) == 0


def test_a_map_draws_as_a_surface_a_mesh_or_a_zone(user, files):
    user.drop(files.model, files.map)
    user.menu("View", "Draw the model as", "Hidden")
    user.choose("surface", "Solid")
    solid = covered(user)
    user.choose("extent", "Round the centre")
    zone = covered(user)
    user.press("[", "[")
    assert 0 < covered(user) < zone < 0.7 * solid
    user.choose("extent", "Whole map")
    user.press("M")
    assert 0.2 * solid < covered(user) < 0.95 * solid


def test_near_the_model_hides_density_that_is_not(user, files, protein):
    write_model(protein.keep_residues(np.arange(protein.residue_count) < 12), files.model)
    user.drop(files.model, files.map)
    user.press("PgDown", "PgDown", "PgDown")
    whole = covered(user)
    user.choose("extent", "Near the model")
    assert 0 < covered(user) < 0.75 * whole


def test_each_colouring_repaints_the_model_and_its_legend(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    user.press("H")
    pictures, legends = [], []
    for name in ("Local correlation", "Error probability", "Q-score", "B factor", "Movement", "Chain"):
        user.choose("colouring", name)
        pictures.append(user.picture().tobytes())
        legends.append(user.pixels(user.view.legend).tobytes())
        assert name == "Chain" or user.view.legend.key.title.startswith(name)
    assert len(set(pictures)) == len(set(legends)) == 6


def test_high_b_factors_are_warm_and_low_ones_blue(user, files, protein):
    write_model(replace(protein, b=np.where(protein.residue_of_atom < 26, 20.0, 120.0)), files.model)
    user.drop(files.model)
    user.press("4")
    picture, alpha = user.picture(), protein.xyz[protein.atoms_named("CA")]
    warmth = []
    for point in map(user.on_screen, alpha):
        patch = picture[int(point.y()) - 2 : int(point.y()) + 3, int(point.x()) - 2 : int(point.x()) + 3]
        warmth.append((patch[..., 0] - patch[..., 2]).mean())
    assert np.median(warmth[:26]) < -30 and np.median(warmth[26:]) > 30


def test_hover_names_an_atom_and_a_click_centres_it_among_sticks(user, files, protein):
    user.drop(files.model)
    alpha = protein.atoms_named("CA")
    residue = int((protein.xyz[alpha] @ user.view.camera.axes[2]).argmax())
    point, oxygen = user.on_screen(protein.xyz[alpha[residue]]), "#c02030"
    assert user.share_like(oxygen) == 0
    user.mouse(user.view.canvas, "move", point, Qt.MouseButton.NoButton)
    assert user.window.pointer.hover.isVisible() and f"{protein.label(residue)}  CA" in user.window.pointer.hover.text()
    user.click(user.view.canvas, point)
    assert user.share_like(oxygen) > 0.0003
    assert user.document.segment == (residue, residue)
    assert user.view.camera.centre == pytest.approx(protein.xyz[alpha[residue]], abs=0.01)
    user.press("Home")
    assert user.share_like(oxygen) == 0


def test_the_mouse_turns_pans_zooms_and_clips(user, files):
    user.drop(files.model)
    view, start = user.view, QPointF(100, 100)
    before = view.camera
    front = before.centre + 10 * before.axes[2]
    middle = user.on_screen(front)
    user.drag(view.canvas, start, start + QPointF(40, 0))
    assert user.on_screen(front).x() > middle.x() + 5 and (view.camera.centre == before.centre).all()
    user.drag(view.canvas, start, start + QPointF(30, 20), modifier=SHIFT)
    assert (user.on_screen(before.centre) - middle - QPointF(30, 20)).manhattanLength() < 0.01
    area = covered(user)
    user.wheel(-3)
    assert (smaller := covered(user)) < 0.6 * area
    user.wheel(-20, SHIFT)
    assert covered(user) < 0.7 * smaller


def test_the_wheel_contours_with_the_habits_of_coot(user, files):
    user.drop(files.map)
    user.menu("View", "Mouse", "Coot: wheel contours, right drag zooms")
    first, zoom = level(user), user.view.camera.zoom
    user.wheel(1)
    assert level(user) > first and user.view.camera.zoom == zoom
    user.drag(user.view.canvas, QPointF(50, 50), QPointF(50, 150), Qt.MouseButton.RightButton)
    assert user.view.camera.zoom < zoom
    user.menu("View", "Mouse", "ChimeraX: wheel zooms, right drag pans")


def test_depth_cueing_dims_and_the_light_theme_lightens(user, files):
    user.drop(files.model)
    cued = user.picture().mean()
    user.menu("View", "Depth cueing")
    assert user.picture().mean() > cued
    dark = user.pixels(user.window.segments).mean()
    user.menu("View", "Theme", "Light")
    light, white = user.pixels(user.window.segments).mean(), user.share_like("#ffffff", within=2)
    user.menu("View", "Theme", "Dark")
    assert dark < 60 and light > 200 and white > 0.5


def test_the_keys_of_vtk_do_nothing(user, files):
    user.drop(files.model, files.map)
    before = user.picture()
    user.press("Q", "E", "W", "S")
    assert user.window.isVisible() and (user.picture() == before).all()


def test_the_difference_map_has_two_colours_and_follows_edits(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    user.press("6", "H", "D")
    picture = user.picture()
    assert user.share_like(MISSING, picture, 70) > 0.001 and user.share_like(SURPLUS, picture, 70) > 0.001
    before = user.window.maps.current.contents
    user.select("A:30-40")
    user.press("Del")
    user.settle()
    after = user.window.maps.current.contents
    assert after.density.values.max() > 2 and after is not before


def test_the_difference_map_follows_the_map_that_is_refined_against(user, files, half_maps, resolution, tmp_path):
    write_map(half_maps[0], tmp_path / "other.mrc")
    user.open(files.model, files.map, tmp_path / "other.mrc", resolution=resolution)
    user.press("D")
    user.settle()
    before = user.document.state.map_for("difference").contents.density.values
    user.click(user.button("Refine against it"))
    user.settle()
    assert not np.array_equal(user.document.state.map_for("difference").contents.density.values, before)


def test_a_computed_map_is_not_added_to_other_work_that_was_opened_meanwhile(user, files, resolution):
    user.open(files.model, files.map, resolution=resolution)
    without_maps = replace(user.document.state, maps=())
    user.window.commands["sharpened map"].trigger()
    user.document.reset(Project(without_maps, (), Look(), Options()))
    user.settle()
    assert not user.document.state.maps


def test_a_closed_map_leaves_no_layer_behind(user, files):
    counts = set()
    for _ in range(2):
        user.drop(files.map)
        counts.add(len(user.view.stage.layers))
        user.press("Ctrl+W")
    assert len(counts) == 1


def test_an_image_is_saved_larger_than_the_screen(user, files, tmp_path):
    user.drop(files.model)
    on_screen = user.pixels()
    user.answer(tmp_path / "figure")
    user.press("Ctrl+I")
    user.settle()
    image = QImage(str(tmp_path / "figure.png"))
    assert image.width() >= 3000
    height, width = on_screen.shape[:2]
    small = image.scaled(width, height, transformMode=Qt.TransformationMode.SmoothTransformation)
    small = small.convertToFormat(QImage.Format.Format_RGBA8888)
    shrunk = np.frombuffer(small.constBits().asstring(small.sizeInBytes()), np.uint8).reshape(height, width, 4)
    assert np.corrcoef(shrunk[60:, :, 2].ravel(), on_screen[60:, :, 2].ravel())[0, 1] > 0.95
    user.press("Esc")
    assert (user.pixels() == on_screen).all()


def test_the_page_of_keys_lists_every_shortcut_and_none_is_used_twice(user):
    actions = user.window.commands.actions.values()
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys))
    user.press("F1")
    words = user.dialog.findChild(QTextBrowser).toPlainText().splitlines()
    assert all(action.shortcut().toString() in words for action in actions if action.shortcuts())
