import json

import pytest

import cryomend


def test_starts_are_ranked_and_a_bad_one_stops_nothing(files, tmp_path, protein):
    starts = [tmp_path / folder / "model.pdb" for folder in ("partial", "broken")] + [files.model]
    for path in starts[:2]:
        path.parent.mkdir()
    cryomend.write_model(protein.keep_residues(protein.number < 40), starts[0])
    starts[1].write_text("")
    halves, out = (files.half_a, files.half_b), tmp_path / "ranked"
    result = cryomend.batch(starts, resolution=3.5, half_maps=halves, out=out, effort="quick")

    record = json.loads((out / "ranking.json").read_text())
    assert [entry["name"] for entry in record["ranked"]] == list(result.ranked) == ["3_model", "1_model"]
    assert "no atoms" in record["failed"]["2_model"] and "test map" in result.summary()
    assert cryomend.read_model(out / "1_model_refined.cif").residue_count == 38


def test_no_start_is_overwritten_by_another_one(files, tmp_path):
    other = tmp_path / "model_refined.cif"
    other.write_text("an earlier result, now a start")
    with pytest.raises(cryomend.InputError, match="one of the inputs"):
        cryomend.batch([files.model, other], files.map, 3.5, out=tmp_path)
