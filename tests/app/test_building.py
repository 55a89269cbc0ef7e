import shlex

import numpy as np
import pytest

from building_cases import right_share, tumbled
from cryomend.cli.main import main
from cryomend.editing.residues import delete
from cryomend.maps.mrc import read_map, write_map
from cryomend.model.formats.io import read_model, write_model
from cryomend.sequence.alignment import letters_of


@pytest.fixture
def fasta(protein, tmp_path):
    path = tmp_path / "construct.fasta"
    path.write_text(f">Q\nMHHHHHHSSG{letters_of(protein.residue_name)}\n")
    return path


def open_quickly(user, resolution, *paths):
    user.open(*paths, resolution=resolution)
    user.choose(user.window.refine_panel.effort, "Quick")
    return user.window.refine_panel


def test_a_map_and_a_fasta_file_offer_build(user, files, fasta, protein, resolution, tmp_path, monkeypatch):
    panel, document = open_quickly(user, resolution, files.map, fasta), user.document
    assert not panel.refine.isVisible()
    empty = user.picture()
    user.click(panel.build)
    user.wait(lambda: document.live is not None)
    assert document.model is None
    user.wait(lambda: user.view.drawn is not None)
    assert document.model is None
    user.settle()
    assert right_share(document.model, protein) > 0.9 and set(document.model.chain) == {"Q"}
    assert document.scores.model is document.model and panel.refine.isVisible() and user.heard("Built, with")
    assert (user.picture() != empty).any()

    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(document.results[-1].command)[1:]) == 0
    assert read_model("build_out.cif").xyz == pytest.approx(document.model.xyz, abs=1e-3)

    built = document.model
    user.answer(tmp_path / "built.cryomend")
    user.press("Ctrl+S")
    user.settle()
    user.press("Ctrl+Z")
    assert document.model is None and panel.build.isVisible()
    user.press("Ctrl+Y")
    user.press("Ctrl+W")
    user.drop(tmp_path / "built.cryomend")
    assert document.model is not built and np.array_equal(document.model.xyz, built.xyz)


def test_stop_keeps_the_chains_found_so_far(user, files, fasta, protein, resolution):
    panel = open_quickly(user, resolution, files.map, fasta)
    user.choose(panel.effort, "Thorough")
    user.press("Ctrl+B")
    user.wait(lambda: user.document.live is not None)
    user.click(panel.stop)
    user.settle()
    assert user.window.jobs.jobs[0].status == "Stopped" and right_share(user.document.model, protein) > 0.7


def test_several_models_are_parts(user, files, fasta, protein, hairpin, resolution, tmp_path):
    write_model(tumbled(protein, 1), tmp_path / "predicted.pdb")
    write_model(hairpin, tmp_path / "absent.pdb")
    open_quickly(user, resolution, tmp_path / "absent.pdb", tmp_path / "predicted.pdb", files.map, fasta)
    user.click(user.button("Build from 2 models"))
    user.settle()
    assert right_share(user.document.model, protein) > 0.9 and user.heard("No place was found for absent.pdb")


def test_build_here_adds_what_is_missing_and_moves_little_else(user, files, fasta, protein, resolution, tmp_path):
    write_model(delete(protein, np.arange(protein.residue_count) >= 32), tmp_path / "partial.pdb")
    open_quickly(user, resolution, tmp_path / "partial.pdb", files.map, fasta)
    start = user.document.model
    user.select(start.label(31))
    user.press("Shift+B")
    user.settle()
    built = user.document.model
    assert right_share(built, protein) > 0.9
    stays = start.residue_of_atom < 31
    assert np.array_equal(built.xyz[start.atom_index_in(built)[stays]], start.xyz[stays])


def test_unknown_backbone_is_listed(user, files, resolution):
    user.click(open_quickly(user, resolution, files.map).build)
    user.settle()
    assert set(user.document.model.residue_name) == {"UNK"}
    assert any("sequence is uncertain" in row.text for row in user.window.segments.rows)


def test_a_mirrored_map_is_flipped_on_request(user, density, fasta, protein, resolution, tmp_path):
    write_map(density.mirrored(), tmp_path / "mirrored.mrc")
    user.click(open_quickly(user, resolution, tmp_path / "mirrored.mrc", fasta).build)
    user.settle()
    assert user.heard("it is mirrored") and user.document.model is None
    user.click(user.button("Flip the maps, and use it"))
    user.settle()
    assert np.array_equal(read_map(tmp_path / "mirrored_flipped.mrc").values, density.values)
    assert right_share(user.document.model, protein) > 0.9 and user.document.scores.figures["cc_mask"] > 0.7
