from dataclasses import replace

import numpy as np
import pytest

import cryomend


def test_b_is_fitted_from_any_start_and_nothing_moves(protein, density, plddt):
    results = [cryomend.fit_b(replace(protein, b=b), density, 3.5) for b in (protein.b * 0, plddt, plddt / 100)]
    for result in results:
        np.testing.assert_array_equal(result.model.xyz, protein.xyz)
        np.testing.assert_allclose(result.model.b, results[0].model.b, atol=0.5)
        assert result.after.cc_mask > result.before.cc_mask
    assert np.corrcoef(protein.residue_mean(protein.b), protein.residue_mean(results[0].model.b))[0, 1] > 0.7


def test_frozen_residues_keep_their_b(protein, density):
    start = replace(protein, b=protein.b + 50)
    changed = cryomend.fit_b(start, density, 3.5, freeze="A:2-20").model.b != start.b
    assert set(protein.number[protein.residue_of_atom[changed]].tolist()) == set(range(21, 54))


def test_a_model_outside_its_map_is_refused(protein, density):
    with pytest.raises(cryomend.PlacementError, match="lies outside"):
        cryomend.fit_b(replace(protein, xyz=protein.xyz + 200), density, 3.5)


def test_saving_never_replaces_an_input(files):
    result, before = cryomend.fit_b(files.model, files.map, 3.5), files.model.read_bytes()
    with pytest.raises(cryomend.InputError, match="one of the inputs"):
        result.save(files.model)
    assert files.model.read_bytes() == before
