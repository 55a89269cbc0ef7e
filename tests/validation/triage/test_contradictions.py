from dataclasses import replace

import numpy as np
import pytest

import cryomend
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.placement.map_scale import magnification
from cryomend.sequence.alignment import letters_of


@pytest.fixture(scope="module")
def haemoglobin():
    files = cryomend.demo_files()
    return cryomend.read_model(files.model.with_name("haemoglobin_5ni1.pdb")), cryomend.read_map(files.map)


def notes_of(model, density, resolution):
    return " ".join(cryomend.validate(model, density, resolution, depth="quick").notes)


def test_true_inputs_draw_no_remark(haemoglobin):
    assert "looks" not in (notes := notes_of(*haemoglobin, 3.2)) and "contradicts" not in notes


@pytest.mark.parametrize("factor", [0.95, 0.975, 1.025, 1.05])
def test_the_error_of_a_voxel_size_is_measured(haemoglobin, factor):
    model, _ = haemoglobin
    density = simulate_map(model, 4.0, noise=1.0)
    docked = replace(model, xyz=model.xyz + (factor - 1) * model.xyz.mean(0))
    assert magnification(model, Target(density, 4.0)) == 1
    assert magnification(docked, Target(density.with_voxel_size(factor * density.voxel[0]), 4.0)) == pytest.approx(
        factor, abs=0.005
    )


def test_a_wrong_voxel_size_is_named_before_refining(haemoglobin):
    model, density = haemoglobin
    updates, progress = [], None

    def listen(update):
        updates.append(update)
        if update.stage.startswith("Settling"):
            progress.stop.set()

    progress = cryomend.Progress(listen)
    with pytest.raises(cryomend.Cancelled):
        start = replace(model, xyz=model.xyz + 0.04 * model.xyz.mean(0))
        cryomend.refine(start, density, 3.3, voxel_size=1.04 * density.voxel[0], progress=progress)
    (remark,) = [update.remark for update in updates if update.remark]
    assert float(remark.split("--voxel-size ")[1].rstrip(".")) == pytest.approx(density.voxel[0], rel=0.008)


def test_a_wrong_resolution_is_remarked_on(protein):
    assert "looks finer than 5 Å" in notes_of(protein, simulate_map(protein, 3.0, noise=0.5), 5.0)
    coarse = simulate_map(protein, 5.0, voxel=1.0)
    noise = np.random.default_rng(0).normal(0, 0.3 * coarse.values.std(), coarse.values.shape).astype(np.float32)
    assert "looks coarser than 3 Å" in notes_of(protein, replace(coarse, values=coarse.values + noise), 3.0)


def test_a_paralog_is_not_passed_as_the_protein(haemoglobin):
    model, density = haemoglobin
    beta = letters_of(model.residue_name[(model.chain == "B") & ~model.hetero])
    result = cryomend.refine(
        model.keep_residues(model.chain == "A"), density, 3.2, sequence={"beta": beta}, effort="quick"
    )
    assert "contradicts the sequence of chain A" in result.summary()
