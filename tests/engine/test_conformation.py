import numpy as np
import pytest

from conformations import conformation_of
from cryomend.engine.weights import SEARCH
from cryomend.library.amino_acids import CA


@pytest.fixture
def c(protein, density):
    return conformation_of(protein, density)


def test_a_trial_goes_back_to_where_it_began(c):
    start = c.snapshot()
    with c.trial(start + 0.5):
        assert np.array_equal(c.xyz, start + 0.5)
        with c.trial():
            c.minimise(c.own, SEARCH, 5)
            minimised = c.snapshot()
        assert np.array_equal(c.xyz, start + 0.5) and not np.array_equal(minimised, c.xyz)
    assert np.array_equal(c.xyz, start)


def test_a_trial_that_fails_goes_back_too(c):
    start = c.snapshot()
    with pytest.raises(ZeroDivisionError), c.trial():
        c.adopt(start + 1)
        raise ZeroDivisionError
    assert np.array_equal(c.xyz, start)


def test_coordinates_cannot_be_written_directly(c):
    for xyz in (c.xyz, c.snapshot()):
        with pytest.raises(ValueError, match="read-only"):
            xyz[0] = 0


def test_a_tether_draws_its_atoms_until_it_is_released(c):
    alpha, anchors = c.atom(CA, np.array([30])), c.fields.anchors.copy()
    assert c.model.atom_name[alpha].tolist() == ["CA"]
    place = c.xyz[alpha] + (1, 0, 0)
    release = c.tether(alpha, 500.0, 4.0, place)
    c.minimise(c.own, SEARCH, 30)
    assert np.linalg.norm(c.xyz[alpha] - place) < 0.2
    release()
    assert np.array_equal(c.fields.anchors, anchors)
