import numpy as np
import pytest

from cryomend.library.amino_acids import NAMES
from cryomend.library.rotamers import backbone_bin, rotamers


def test_helical_valine_is_trans_as_in_the_source():
    library = rotamers()
    best = (*backbone_bin(np.radians([-60, -40])), library.first[NAMES.index("VAL")])
    assert np.exp(-library.energy[best]) == pytest.approx(0.928, abs=0.03)
    assert np.degrees([library.chi[best][0], library.sigma[best][0]]) == pytest.approx([171.2, 5.1], abs=0.7)


def test_each_kind_is_a_sorted_distribution_in_every_bin():
    library = rotamers()
    assert library.sigma.min() > 0
    for name, energy in zip(NAMES, np.split(library.energy, library.first[1:-1], axis=2), strict=True):
        assert (np.diff(energy) >= 0).all()
        assert np.exp(-energy).sum(2) == pytest.approx(float(name not in ("ALA", "GLY")), abs=0.04)
