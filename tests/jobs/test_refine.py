"""Whole refinements, from the files that users bring."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import cryomend
from cryomend.maps.simulate import simulate_map
from cryomend.model.model import Header, Model, concatenate, rename_chains
from cryomend.refinement.run import Run
from cryomend.sequence.alignment import letters_of
from cryomend.validation.scores.geometry import measure_geometry


def refine(model, density, **options):
    return cryomend.refine(model, density, 3.5, **{"effort": "quick"} | options)


def alpha(model):
    return model.xyz[(model.atom_name == "CA") & (model.element == "C")]


def errors(model, truth):
    return np.linalg.norm(alpha(model) - alpha(truth), axis=1)


def residue(name, number, atoms):
    count, names = len(atoms), np.array(list(atoms))
    elements = np.array([atom.rstrip("0123456789") for atom in atoms])
    per_atom = (np.array(list(atoms.values()), float), np.full(count, 55.0), np.ones(count), names, elements)
    per_residue = (np.array([value]) for value in (name, "A", number, "", True))
    return Model(*per_atom, np.full(count, ""), np.zeros(count, np.int8), np.array([0, count]), *per_residue)


@pytest.fixture(scope="module")
def rough(protein):
    """The hairpin's turn is pushed 3 Å aside."""
    push = 3 * np.exp(-(((protein.number - 32) / 3) ** 2))[protein.residue_of_atom, None]
    return replace(protein, xyz=protein.xyz + push * (0.6, 0, 0.8))


@pytest.fixture(scope="module")
def refined(rough, half_maps):
    return refine(rough, None, half_maps=half_maps)


def test_a_rough_model_is_mended_and_cross_validated(protein, rough, refined):
    assert errors(rough, protein).max() > 2.5 > 1 > errors(refined.model, protein).max()
    assert refined.after.free_fsc > refined.before.free_fsc
    assert refined.model.atom_name.tolist() == protein.atom_name.tolist()
    assert pickle.loads(pickle.dumps(refined)).summary() == refined.summary()


def test_the_test_map_and_the_number_of_threads_steer_nothing(rough, half_maps, refined):
    noise = np.random.default_rng(0).standard_normal(half_maps[0].values.shape, np.float32)
    result = refine(rough, half_maps[0], test_map=replace(half_maps[0], values=noise), threads=1)
    np.testing.assert_array_equal(result.model.xyz, refined.model.xyz)
    assert abs(result.after.free_fsc) < 0.1


def test_a_pass_against_a_cropped_full_map_is_labelled(tmp_path, protein, rough, density, half_maps):
    result = refine(
        rough, density.around(protein.xyz, 6), half_maps=half_maps, full_map_pass=True, json=tmp_path / "a.json"
    )
    assert errors(result.model, protein).max() < 1
    assert result.after.free_fsc is None and "no longer cross-validated" in result.summary()
    assert "no longer cross-validated" in " ".join(json.loads((tmp_path / "a.json").read_text())["notes"])


def test_the_b_column_does_not_decide_the_result(rough, density, plddt):
    zero, percent, share = (refine(replace(rough, b=b), density) for b in (plddt * 0, plddt, plddt / 100))
    np.testing.assert_allclose(percent.model.xyz, share.model.xyz, atol=1e-3)
    assert errors(zero.model, percent.model).mean() < 0.2
    assert "pLDDT" in percent.notes[0] and not zero.notes


def test_frozen_residues_stay_exactly(rough, density):
    result = refine(rough, density, select="A:25-40", freeze="A:26")
    moved = (result.model.xyz != rough.xyz).any(1) | (result.model.b != rough.b)
    assert set(rough.number[rough.residue_of_atom[moved]].tolist()) == {25, *range(27, 41)}


def test_a_distant_model_is_docked_first(protein, density):
    result = refine(replace(protein, xyz=Rotation.from_rotvec([1, 2, 0]).apply(protein.xyz.copy()) + 200), density)
    assert "docked" in result.notes[0] and errors(result.model, protein).max() < 1


@pytest.mark.parametrize("kind", ["mirrored", "noise"])
def test_no_model_is_made_of_the_wrong_map(tmp_path, protein, density, kind):
    values = np.random.default_rng(0).permuted(density.values) if kind == "noise" else density.values[::-1]
    with pytest.raises(cryomend.PlacementError, match="hand" if kind == "mirrored" else "fits nowhere"):
        refine(protein, replace(density, values=values), out=tmp_path / "out.cif")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kept", [["CA"], ["N", "CA", "C", "O"]], ids=["Cα", "backbone"])
def test_missing_atoms_are_built(protein, density, kept):
    result = refine(protein.keep_atoms(np.isin(protein.atom_name, kept)), density)
    assert result.model.atom_count == protein.atom_count
    assert errors(result.model, protein).mean() < 0.5


def test_an_untidy_model_comes_out_whole(tmp_path, protein):
    """Odd numbers, UNK, a gap that the numbers hide, two conformers, a hydrogen, a water and an unknown ligand."""
    model = protein.keep_residues((protein.number < 40) | (protein.number > 43))
    number = np.r_[-3:10, 10, 10, 10, 9990:10022]
    model = replace(
        model,
        number=number,
        insertion=np.where(np.isin(np.arange(48), [14, 15]), np.where(np.arange(48) == 14, "A", "B"), ""),
        residue_name=np.where(np.arange(48) == 2, "UNK", model.residue_name),
    )
    serine = model.take_residues(np.array([4]))
    atoms = [0, 1, 2, 3, 4, 5, 5, 1]
    serine = replace(
        serine,
        xyz=serine.xyz[atoms] + np.outer([0, 0, 0, 0, 0, 0, 1, 0.6], (-1.0, -0.9, 0.9)),
        b=serine.b[atoms],
        charge=serine.charge[atoms],
        occupancy=np.array([1, 1, 1, 1, 1, 0.6, 0.4, 1]),
        altloc=np.array([""] * 5 + ["A", "B", ""]),
        atom_name=np.append(serine.atom_name[atoms[:-1]], "HA"),
        element=np.append(serine.element[atoms[:-1]], "H"),
        residue_start=np.array([0, 8]),
    )
    corner = protein.xyz[protein.xyz[:, 0].argmax()] + (4, 0, 0)
    ring = {f"C{n + 1}": corner + 1.39 * np.array([0, np.cos(n * np.pi / 3), np.sin(n * np.pi / 3)]) for n in range(6)}
    water = {"O": max(protein.xyz[protein.atom_name == "O"], key=lambda xyz: xyz[1]) + (0, 2.8, 0)}
    parts = [model.take_residues(np.arange(4)), serine, model.take_residues(np.arange(5, 48))]
    truth = concatenate([*parts, residue("A1ZZZ", 20001, ring), residue("HOH", 20002, water)])
    cryomend.write_model(replace(truth, xyz=truth.xyz + 0.7), tmp_path / "in.cif")

    result = refine(tmp_path / "in.cif", simulate_map(truth, 3.5, noise=0.5), out=tmp_path / "out.pdb")
    written = cryomend.read_model(tmp_path / "out.pdb")
    for name in ("number", "insertion", "residue_name", "atom_name", "altloc", "occupancy"):
        np.testing.assert_array_equal(getattr(written, name), getattr(truth, name), name)
    assert errors(written, truth).max() < 1
    peptides = np.linalg.norm(
        written.xyz[written.atoms_named("C")[:47]] - written.xyz[written.atoms_named("N")[1:48]], axis=1
    )
    assert np.flatnonzero(np.abs(peptides - 1.33) > 0.06).tolist() == [37] and peptides[37] > 4
    ligand = written.xyz[-7:-1]
    np.testing.assert_allclose(np.linalg.norm(ligand - np.roll(ligand, 3, 0), axis=1), 2.78, atol=0.08)
    assert sum("A1ZZZ" in note and "PDB format" not in note for note in result.notes) == 1
    assert np.linalg.norm(written.xyz[-1] - truth.xyz[-1]) < 1.1


def test_a_sequence_renumbers_and_completes_while_selections_keep_the_input_numbers(protein, density):
    partial = protein.keep_residues((protein.number < 30) | (protein.number > 33))
    partial = replace(partial, number=partial.number + 100, header=Header())
    sequences = {"another chain": "mwwkpprrwwkpprr*", "target": letters_of(protein.residue_name).lower()}
    result = refine(partial, density, sequence=sequences, freeze="A:102-110")
    assert result.model.number.tolist() == list(range(1, 53))
    assert (errors(result.model, protein) == 0).tolist() == [True] * 9 + [False] * 43
    assert errors(result.model, protein).max() < 1.5


def test_symmetry_writes_the_assembly_or_one_unit(tmp_path, protein, rough):
    shift = (-protein.xyz[:, 0].min() + 3, -protein.xyz[:, 1].mean(), -protein.xyz[:, 2].mean())
    unit = replace(protein, xyz=protein.xyz + shift)
    dimer = concatenate([unit, rename_chains(replace(unit, xyz=unit.xyz * (-1, -1, 1)), {"A": "B"})])
    grid = cryomend.DensityMap(np.zeros((72, 48, 48), np.float32), np.full(3, 1.1), -1.1 * np.array([36, 24, 24]))
    density = simulate_map(dimer, 3.5, noise=0.5, grid=grid)
    result = refine(
        replace(rough, xyz=rough.xyz + shift), density, symmetry="C2", out=tmp_path / "a.cif", unit_only=True
    )
    assert errors(result.model, dimer).max() < 1
    assert result.model.chain.tolist() == dimer.chain.tolist()

    assert "2 copies" in cryomend.fit_b(tmp_path / "a.cif", density, 3.5).notes[0]
    again = cryomend.fit_b(tmp_path / "a.cif", density, 3.5, symmetry="model")
    np.testing.assert_allclose(again.model.xyz, result.model.xyz, atol=0.01)


def test_a_killed_job_resumes_to_the_same_model(tmp_path, files):
    script = (
        "import os, sys, cryomend\n"
        "progress = cryomend.Progress(lambda update: update.fraction > 0.8 and os._exit(9))\n"
        "cryomend.refine(*sys.argv[1:3], 3.5, out=sys.argv[3], effort='quick', progress=progress)"
    )
    out, checkpoints = tmp_path / "out.cif", tmp_path / "out.cif.checkpoints"
    assert subprocess.run([sys.executable, "-c", script, files.model, files.map, out], check=False).returncode == 9
    saved = {path: path.stat().st_mtime_ns for path in checkpoints.iterdir()}
    assert saved and not out.exists()

    resumed = refine(files.model, files.map, checkpoints=checkpoints)
    assert {path: path.stat().st_mtime_ns for path in saved} == saved
    assert any("checkpoints" in note for note in resumed.notes)
    np.testing.assert_array_equal(resumed.model.xyz, refine(files.model, files.map).model.xyz)
    refine(files.model, files.map, out=out)
    assert out.exists() and not checkpoints.exists()


def test_the_ensemble_is_written_once(tmp_path, rough, density):
    result = refine(rough, density, ensemble=tmp_path / "models", out=tmp_path / "a.pdb", effort="standard")
    assert [path.name for path in result.written[:2]] == ["a.pdb", "model_01.pdb"]
    np.testing.assert_allclose(cryomend.read_model(result.written[1]).xyz, result.ensemble[0].xyz, atol=1e-3)
    assert 0 < np.median(result.spread) < 1
    with pytest.raises(cryomend.InputError, match="already holds an ensemble"):
        refine(rough, density, ensemble=tmp_path / "models")


def test_a_selection_keeps_the_b_column_outside_it(rough, density, plddt):
    outside = ((rough.number < 25) | (rough.number > 40))[rough.residue_of_atom]
    for b in (plddt, plddt * 0):
        model = refine(replace(rough, b=b), density, select="A:25-40").model
        np.testing.assert_array_equal(model.b[outside], b[outside])
        assert (model.b != b)[~outside].all()


@pytest.mark.parametrize("full_map_pass", [False, True])
def test_the_ensemble_is_relaxed_once_it_is_asked_for(rough, half_maps, monkeypatch, full_map_pass):
    polish, polished = Run.polish, []
    monkeypatch.setattr(Run, "polish", lambda run, progress: (polished.append(run), polish(run, progress)))
    result = refine(rough, None, half_maps=half_maps, effort="standard", full_map_pass=full_map_pass, validate=True)
    assert result.as_json()["residues"][0]["ensemble_spread"] > 0
    assert len(polished) == 1 + full_map_pass
    assert len(result.ensemble) > 1 and result.ensemble is result.ensemble
    assert len(polished) > 1 + full_map_pass
    best = measure_geometry(result.model)
    for geometry in map(measure_geometry, result.ensemble):
        assert geometry.bond_rmsd < 1.3 * best.bond_rmsd and geometry.clashscore < best.clashscore + 5
