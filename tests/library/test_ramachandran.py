import numpy as np
import pytest

from cryomend.library.amino_acids import PROLINE, restypes_of
from cryomend.library.ramachandran import (
    ALLOWED,
    FAVOURED,
    contour_class,
    contour_score,
    energy_class,
    ramachandran_energy,
)


def test_contours_give_molprobitys_scores():
    scores = contour_score(np.zeros(2, int), np.radians([-119, 59]), np.radians([131, 41]))
    assert scores == pytest.approx([0.56, 0.22], abs=0.005)
    assert contour_score(np.zeros(2, int), np.array([-np.pi, np.pi]), np.full(2, 2.8)).std() < 1e-9


def test_glycine_and_proline_keep_their_contours_before_proline():
    restypes = restypes_of(["GLY", "PRO", "PRO", "VAL", "VAL", "MSE"])
    before, cis = np.array([[1, 1, 1, 1, 0, 0], [0, 1, 0, 0, 1, 0]], bool)
    assert contour_class(restypes, before, cis).tolist() == [1, 2, 3, 4, 5, 0]
    assert energy_class(restypes[:5], before[:5], cis[:5]).tolist() == [25, 40, 32, 37, 17]


def test_the_energy_is_a_density_whose_every_well_is_allowed_and_nearly_always_favoured():
    energy = ramachandran_energy()
    assert np.exp(-energy).sum((1, 2)) * np.radians(5) ** 2 == pytest.approx(1, abs=0.01)
    steps = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    index, phi, psi = np.nonzero(np.all([energy <= np.roll(energy, step, (1, 2)) for step in steps], axis=0))
    contour = contour_class(np.where(index == 40, PROLINE, index % 20), index // 20 == 1, index == 40)
    score = contour_score(contour, np.radians(5 * phi - 180), np.radians(5 * psi - 180))
    assert (score >= ALLOWED[contour]).all()
    assert (score >= FAVOURED).mean() > 0.9
