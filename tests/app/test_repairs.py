from dataclasses import replace

import numpy as np
import pytest
from PyQt6.QtCore import QPointF, Qt
from scipy.spatial.transform import Rotation

from conformations import with_loop_pushed_out
from cryomend.library.demo import demo_files
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.geometry import dihedrals
from cryomend.model.model import concatenate, rename_chains
from cryomend.model.selection import select_residues

CONTROL = Qt.KeyboardModifier.ControlModifier


def errors(model, truth):
    return np.linalg.norm(model.xyz[model.atoms_named("CA")] - truth.xyz[truth.atoms_named("CA")], axis=1)


def turned(model, atoms, start, end, degrees):
    axis, xyz = model.xyz[end] - model.xyz[start], model.xyz.copy()
    turn = Rotation.from_rotvec(np.radians(degrees) * axis / np.linalg.norm(axis))
    xyz[atoms] = model.xyz[start] + turn.apply(xyz[atoms] - model.xyz[start])
    return replace(model, xyz=xyz)


def test_list_sequence_plot_and_view_share_one_selection(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    window, document, theme = user.window, user.document, user.window.theme
    worst = window.segments.rows[0]
    assert worst.first <= 10 <= worst.last and worst.text
    user.press("6")
    assert user.share_like(theme.problem) > 0.0005 and user.share_like(theme.selected) == 0
    unselected = user.pixels(window.sequence)

    user.click_row(window.segments.list, 0)
    assert document.segment == worst[:2] and user.share_like(theme.selected) > 0.001
    assert (
        np.linalg.norm(
            user.view.camera.centre - document.model.xyz[document.selection[document.model.residue_of_atom]].mean(0)
        )
        < 4
    )
    assert (user.pixels(window.sequence) != unselected).any()

    user.drag(window.sequence, window.sequence.position_of(30), window.sequence.position_of(33))
    assert document.segment == (30, 33) and window.segments.list.currentRow() == -1
    user.press("Space")
    assert document.segment == (34, 34)
    user.press("Shift+Space", "Shift+Space", "Shift+Right")
    assert document.segment == (32, 33)

    user.press("Ctrl+5")
    user.settle()
    plot = window.curves.along
    user.click(plot.viewport(), plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(20, 0.5))))
    user.settle()
    assert document.segment == (20, 20)
    assert user.view.camera.centre == pytest.approx(document.model.xyz[document.model.atoms_named("CA")[20]])
    assert user.share_like(theme.accent, user.pixels(window.curves.fsc)) > 0.002
    user.press("N")
    assert window.segments.list.currentRow() == 0 and document.segment == worst[:2]


def test_a_rebuild_is_compared_rejected_accepted_rescored_and_undone(user, files, bent, protein, resolution):
    user.open(bent, files.map, resolution=resolution)
    document, start = user.document, user.document.model
    fit = document.scores.figures["cc_mask"]
    user.press("N", "R")
    user.settle()
    assert user.window.segments.offers.list.topLevelItemCount() >= 2 and user.window.repairs.offers[0].better
    new = user.picture()
    assert user.share_like(user.window.theme.ghost, new) > 0 and document.model is start
    user.press("O")
    assert document.shown is start and (user.picture() != new).any()
    user.press("Down")
    assert (user.picture() == new).all()
    user.press("Esc")
    assert document.shown is start and not user.window.segments.offers.isVisible()

    user.click(user.window.segments.buttons["rebuild"])
    user.settle()
    user.press("Return")
    user.settle()
    assert errors(document.model, protein)[8:13].max() < 1 < errors(start, protein)[8:13].min()
    assert document.scores.figures["cc_mask"] > fit and document.scores.tracks["error"][10] < 0.5
    user.press("Ctrl+Z")
    assert document.model is start and document.scores.figures["cc_mask"] == fit


def test_a_register_slip_takes_three_actions_from_the_list(user, files):
    demo = demo_files()
    truth, start = read_model(demo.reference), read_model(demo.model)
    helix = select_residues(truth, "B:120-142")[truth.residue_of_atom]
    only_slipped, chain = replace(truth, xyz=np.where(helix[:, None], start.xyz, truth.xyz)), truth.chain == "B"
    write_model(only_slipped.keep_residues(chain), files.model)
    user.open(files.model, demo.map, resolution=demo.resolution)
    user.press("Ctrl+T")
    user.settle()
    truth = truth.keep_residues(chain)
    slipped = select_residues(truth, "B:126-136")
    assert errors(user.document.model, truth)[slipped].min() > 2
    index = next(i for i, row in enumerate(user.window.segments.rows) if slipped[row.first : row.last + 1].sum() > 5)
    assert "shifted by 1" in user.window.segments.rows[index].text
    user.click_row(user.window.segments.list, index)
    user.press("A")
    user.settle()
    user.press("Return")
    assert errors(user.document.model, truth)[slipped].max() < 1.2


def test_relaxing_brings_a_nudged_segment_back(user, files, protein, resolution):
    nudged = select_residues(protein, "A:12-15")[protein.residue_of_atom]
    write_model(replace(protein, xyz=protein.xyz + 0.5 * nudged[:, None]), files.model)
    user.open(files.model, files.map, resolution=resolution)
    user.select("A:12-15")
    user.press("X")
    user.settle()
    user.click(user.window.segments.offers.accept)
    assert errors(user.document.model, protein)[user.document.selection].max() < 0.5


def test_rotamers_are_stepped_through_with_one_key(user, files, protein, resolution):
    residue = int(np.flatnonzero(np.isin(protein.residue_name, ("PHE", "TYR")))[0])
    chi = [protein.atoms_named(name)[residue] for name in ("N", "CA", "CB", "CG")]
    ring = (protein.residue_of_atom == residue) & ~np.isin(protein.atom_name, ("N", "CA", "C", "O", "CB"))
    write_model(turned(protein, ring, chi[1], chi[2], 120), files.model)
    user.open(files.model, files.map, resolution=resolution)
    user.select(protein.label(residue))
    user.press("T")
    user.settle()
    best = user.document.shown
    user.press("T")
    assert np.abs(user.document.shown.xyz - best.xyz)[ring].max() > 0.5
    user.press(",", "Return")
    assert np.cos(dihedrals(*user.document.model.xyz[chi]) - dihedrals(*protein.xyz[chi])) > 0.9


def test_a_flipped_peptide_is_flipped_back(user, files, protein, resolution):
    alpha, oxygen = protein.atoms_named("CA"), protein.atoms_named("O")[10]
    peptide = [protein.atoms_named("C")[10], oxygen, protein.atoms_named("N")[11]]
    write_model(turned(protein, peptide, alpha[10], alpha[11], 180), files.model)
    user.open(files.model, files.map, resolution=resolution)
    user.select(protein.label(10))
    user.press("F")
    user.settle()
    user.press("Return")
    assert np.linalg.norm(user.document.model.xyz[oxygen] - protein.xyz[oxygen]) < 1


def test_deleted_residues_are_built_again(user, files, protein, resolution):
    user.open(files.model, files.map, resolution=resolution)
    user.select("A:11-14")
    user.press("Del")
    assert user.document.model.residue_count == protein.residue_count - 4
    user.press("B")
    user.settle()
    user.press("Return")
    built = user.document.model
    assert (built.residue_name == protein.residue_name).all() and (built.number == protein.number).all()
    assert errors(built, protein).max() < 1.2


def test_building_a_gap_honours_freeze_and_does_not_take_plddt_for_b(user, files, protein, plddt, resolution):
    write_model(replace(protein, b=plddt), files.model)
    user.open(files.model, files.map, resolution=resolution)
    user.select("A:11-14")
    user.press("Del")
    before = user.document.model
    user.document.set_options(freeze="A")
    user.press("B")
    user.settle()
    assert user.heard("free to change", error=True) and not user.window.repairs.offers
    user.document.set_options(freeze="A:1-10")
    user.press("B")
    user.settle()
    user.press("Return")
    built, frozen = user.document.model, slice(before.residue_start[9])
    assert np.array_equal(built.xyz[frozen], before.xyz[frozen]) and errors(built, protein).max() < 1.2
    assert np.array_equal(built.b[before.atom_index_in(built)], before.b)


def test_a_checked_segment_leaves_the_rounds_and_keeps_its_note(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    count = len(user.document.open_problems())
    user.press("N", "Shift+C")
    user.reply("weak density")
    assert len(user.document.open_problems()) == count - 1
    assert user.window.segments.rows[-1][3:5] == ("weak density", None)
    user.press("C")
    assert len(user.document.open_problems()) == count


def test_a_pulled_atom_and_its_neighbours_follow_live(user, files, protein, resolution):
    user.open(files.model, files.map, resolution=resolution)
    residue = int(np.flatnonzero(protein.residue_name == "LYS")[0])
    atom, start, canvas = protein.atoms_named("NZ")[residue], user.document.model, user.view.canvas
    user.select(protein.label(residue))
    user.view.move_to(user.view.camera.facing(start.xyz[start.residue_of_atom == residue]))
    user.settle()
    goal = start.xyz[atom] + 3 * user.view.camera.axes[1]

    def hold():
        user.mouse(canvas, "press", user.on_screen(start.xyz[atom]), modifier=CONTROL)
        user.mouse(canvas, "move", user.on_screen(goal), modifier=CONTROL)
        user.wait(lambda: np.linalg.norm(user.document.shown.xyz[atom] - goal) < 2.2)
        assert user.document.model is start

    hold()
    user.press("Esc")
    user.mouse(canvas, "release", user.on_screen(goal))
    user.settle()
    assert user.document.shown is start
    hold()
    user.mouse(canvas, "release", user.on_screen(goal))
    user.settle()
    pulled = user.document.model
    assert (
        np.linalg.norm(pulled.xyz[atom] - goal) < 2.2
        and np.linalg.norm(pulled.xyz[atom - 1] - start.xyz[atom - 1]) > 0.3
    )
    assert np.linalg.norm(pulled.xyz[atom] - pulled.xyz[atom - 1]) == pytest.approx(1.49, abs=0.15)
    user.press("Ctrl+Z")
    assert user.document.model is start


def test_the_panels_work_by_keyboard_alone(user, files, bent, resolution):
    user.open(bent, files.map, resolution=resolution)
    user.press("Ctrl+2", "Down")
    assert user.document.segment == user.window.segments.rows[0][:2]
    reached = set()
    for _ in range(60):
        user.press("Tab")
        reached.add(user.window.focusWidget())
    panel = user.window.refine_panel
    assert not {panel.resolution, panel.effort, panel.refine, user.window.sequence, user.view.canvas} - reached
    while user.window.focusWidget() is not user.window.segments.buttons["mark"]:
        user.press("Tab")
    user.press("Space")
    assert len(user.document.state.marks) == 1


def test_a_stretch_that_refine_moved_far_is_listed_and_can_be_put_back(user, files, protein, resolution, tmp_path):
    write_model(start := with_loop_pushed_out(protein, 29, 35), tmp_path / "start.pdb")
    user.open(tmp_path / "start.pdb", files.map, resolution=resolution)
    user.click(user.button("Refine"))
    user.settle()
    segments, refined = user.window.segments, user.document.model
    (place,) = [n for n, row in enumerate(segments.rows) if "moved" in row.text]
    assert segments.rows[place].first <= 32 <= segments.rows[place].last and errors(refined, protein).max() < 1.5

    user.click_row(segments.list, place)
    assert segments.suggested.text().startswith("Compare with the start")
    user.press("A")
    user.wait(lambda: user.window.repairs.offers)
    assert errors(user.document.shown, start)[32] < errors(refined, start)[32] / 2
    user.press("O")
    assert user.document.shown is refined
    user.press("O", "Return")
    assert errors(user.document.model, protein)[32] > 3
    assert not [row for row in segments.rows if "moved" in row.text]
    user.press("Ctrl+Z")
    assert user.document.model is refined and [row for row in segments.rows if "moved" in row.text]


def test_what_the_map_does_not_show_is_removed_one_stretch_or_all_at_once(user, files, protein, resolution, tmp_path):
    piece = protein.take_residues(np.arange(8))
    strays = [
        rename_chains(replace(piece, xyz=piece.xyz + shift), {piece.chain[0]: name})
        for name, shift in (("X", 30), ("Y", 45), ("Z", -30))
    ]
    write_model(concatenate([protein, *strays]), tmp_path / "strays.pdb")
    user.open(tmp_path / "strays.pdb", files.map, resolution=resolution)
    segments = user.window.segments
    assert [row.text for row in segments.rows] == ["The map shows nothing here"] * 3
    user.click_row(segments.list, 0)
    assert segments.suggested.text().startswith("Remove it")
    user.press("A")
    user.settle()
    assert user.document.model.residue_count == 52 + 16
    user.click(segments.trim)
    user.settle()
    assert user.document.model.residue_count == 52 and not segments.trim.isVisible()
