from dataclasses import replace

import pytest

import cryomend
from cryomend.engine.settings import Settings
from cryomend.jobs.inputs import Inputs
from cryomend.jobs.workbench import Workbench
from cryomend.maps.fingerprint import having_seen
from cryomend.maps.target import Target
from cryomend.model.formats.archive import model_from_arrays, model_to_arrays
from cryomend.model.formats.maps_seen import UNKNOWN_MAP


def verdict(model, half_maps, resolution):
    found = cryomend.validate(model, half_maps=half_maps, resolution=resolution, depth="fit").verdict
    return found.kind, found.cross_validated


@pytest.mark.parametrize("suffix", [".cif", ".pdb"])
def test_the_record_survives_files_until_another_program_moves_an_atom(protein, half_maps, tmp_path, suffix):
    model = having_seen(protein, replace(half_maps[0], name="my 'half' 1\n.mrc"))
    ((key, _),) = model.header.maps_seen
    cryomend.write_model(model, path := tmp_path / f"model{suffix}", 3.5)
    assert cryomend.read_model(path).header.maps_seen == ((key, "my _half_ 1_.mrc"),)
    assert model_from_arrays(model_to_arrays(model)).header.maps_seen == model.header.maps_seen
    x = f"{model.xyz[0, 0]:.3f}".rstrip("0")
    path.write_text(path.read_text().replace(x, x[:-1] + str((int(x[-1]) + 1) % 10), 1))
    assert cryomend.read_model(path).header.maps_seen[1:] == (UNKNOWN_MAP,)


@pytest.mark.parametrize("suffix", [".cif", ".pdb"])
def test_a_cryo_em_model_with_no_record_has_seen_an_unknown_map(protein, tmp_path, suffix):
    for resolution, seen in ((None, ()), (3.5, (UNKNOWN_MAP,))):
        cryomend.write_model(protein, path := tmp_path / f"model{suffix}", resolution)
        assert cryomend.read_model(path).header.maps_seen == seen


def test_only_a_model_fitted_to_the_training_map_alone_is_cross_validated(files, protein, half_maps, resolution):
    halves, out = (files.half_a, files.half_b), files.model.with_name("out.cif")
    assert verdict(protein, halves, resolution) == ("unverified", False)
    for maps, expected in (
        ({"half_maps": halves}, ("sound", True)),
        ({"half_maps": halves[::-1]}, ("not_cross_validated", False)),
        ({"half_maps": halves, "full_map_pass": True}, ("not_cross_validated", False)),
        ({"map": files.map}, ("not_cross_validated", False)),
    ):
        cryomend.refine(files.model, resolution=resolution, effort="quick", out=out, **maps)
        assert verdict(out, halves, resolution) == expected
    again = cryomend.fit_b(out, half_maps=halves, resolution=resolution)
    assert verdict(again.model, halves, resolution)[1] is False and "not cross-validated" in again.summary()
    bench = Workbench(Inputs(having_seen(protein, half_maps[0]), Target(half_maps[1], resolution)), Settings())
    repaired = bench.repair(cryomend.Progress(), 3, 6, "relax")[0]
    assert verdict(repaired.model, half_maps, resolution) == ("not_cross_validated", False)
