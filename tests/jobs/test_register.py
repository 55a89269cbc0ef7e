from dataclasses import replace

import numpy as np
import pytest

import cryomend


def test_a_right_register_wins_and_the_rest_are_ranked(tmp_path, protein, density):
    start = replace(protein, xyz=protein.xyz + 0.3)
    result = cryomend.register(start, density, 3.5, select="A:7-18", effort="quick", out=tmp_path / "a.cif")
    gains = [gain for _, gain in result.ranking]
    assert len(result.ensemble) == len(gains) > 2 and gains == sorted(gains, reverse=True)
    assert result.ranking[0][0] in result.summary()
    written = cryomend.read_model(tmp_path / "a.cif")
    assert np.linalg.norm(written.xyz - protein.xyz, axis=1)[protein.atom_name == "CA"].max() < 1


@pytest.mark.parametrize("select", ["A:7-9", "A:7-12,A:20-30"])
def test_only_one_stretch_can_be_registered(protein, density, select):
    with pytest.raises(cryomend.InputError, match="one stretch"):
        cryomend.register(protein, density, 3.5, select=select)
