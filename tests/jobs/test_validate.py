import json
from dataclasses import replace

import pytest

import cryomend
from cryomend.errors import InputError
from cryomend.maps.correlation import cc_mask
from cryomend.maps.mrc import read_map


def test_writes_every_output(files, protein, resolution, tmp_path):
    outputs = {"json": "a.json", "csv": "a.csv", "report": "a.html", "maps": "maps"}
    outputs = {option: tmp_path / name for option, name in outputs.items()}
    result = cryomend.validate(
        files.model, half_maps=(files.half_a, files.half_b), resolution=resolution, depth="quick", **outputs
    )
    record = json.loads(outputs["json"].read_text())
    assert (record["verdict"], record["cross_validated"]) == ("unverified", False)  # the file has no record
    assert record["model_resolution"] < resolution
    assert {"chain", "number", "name", "cc", "error_probability"} <= record["residues"][0].keys()
    assert result.verdict.text in outputs["report"].read_text(encoding="utf-8")
    assert cc_mask(protein, read_map(tmp_path / "maps/model.mrc"), resolution) > 0.999
    assert cc_mask(protein, read_map(tmp_path / "maps/sharpened.mrc"), resolution) > 0.85
    assert abs(cc_mask(protein, read_map(tmp_path / "maps/difference.mrc"), resolution)) < 0.2


def test_the_depths_agree_on_what_they_share(protein, density, resolution):
    fit, quick = (cryomend.validate(protein, density, resolution, depth=depth).as_json() for depth in ("fit", "quick"))
    assert (fit["cc_mask"], fit["fsc"]) == (quick["cc_mask"], quick["fsc"])
    assert fit["clashscore"] is None and fit["residues"][0]["error_probability"] is None


def test_bad_requests_are_refused_before_anything_is_written(files, protein, resolution, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for options, message in (
        ({"depth": "full"}, "no depth"),
        ({"threads": -1}, "-1 threads"),
        ({"json": files.model}, "one of the inputs"),
        ({"json": tmp_path / "a_fsc.csv", "csv": tmp_path / "a.csv"}, "Two outputs"),
    ):
        with pytest.raises(InputError, match=message):
            cryomend.validate(files.model, files.map, resolution, **options)
    with pytest.raises(InputError, match="outside"):
        cryomend.validate(replace(protein, xyz=protein.xyz + 200), files.map, resolution, json=tmp_path / "a.json")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_input_among_the_maps_is_not_replaced(files, resolution, tmp_path):
    source = files.map.rename(tmp_path / "sharpened.mrc")
    with pytest.raises(InputError, match="one of the inputs"):
        cryomend.validate(files.model, source, resolution, maps=tmp_path)


def test_a_model_that_cryomend_refined_is_not_called_overfitted(protein, half_maps, resolution):
    refined = cryomend.refine(replace(protein, xyz=protein.xyz + 0.4), half_maps[0], resolution, effort="quick").model
    assert cryomend.validate(refined, half_maps=half_maps, resolution=resolution, depth="fit").verdict.kind == "sound"
