import numpy as np
import pytest

from cryomend.energy.terms.b_restraint import BRestraint


def test_value_is_the_papers_sum():
    restraint = BRestraint(np.array([[0.0, 0, 0], [2, 0, 0], [9, 0, 0]]), np.zeros(3, int))
    assert restraint.evaluate(np.array([30.0, 50, 400]))[0] == pytest.approx(20**2 / (80 * 2))


def test_gradient_and_stiffness_match_finite_differences(protein):
    random = np.random.default_rng(0)
    restraint = BRestraint(protein.xyz, protein.residue_of_atom)
    b, step = random.uniform(20, 200, protein.atom_count), random.normal(0, 1e-3, protein.atom_count)
    change = restraint.evaluate(b + step)[0] - restraint.evaluate(b - step)[0]
    assert change / 2 == pytest.approx(restraint.evaluate(b)[1] @ step, rel=1e-6)
    flat = np.full(protein.atom_count, 80.0)
    assert restraint.evaluate(flat + step)[1] == pytest.approx(restraint.stiffness(flat) @ step, abs=1e-7)
