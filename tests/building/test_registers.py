"""The paper's fibre experiment: a lone helix whose sequence reads nearly the same both ways."""

from dataclasses import replace

import numpy as np
import pytest

import cryomend
from conformations import alpha_errors, conformation_of, slipped, with_trace
from cryomend.building.repairs import Repairer
from cryomend.engine.settings import Settings
from cryomend.engine.weights import POLISH
from cryomend.library.amino_acids import LETTERS, NAMES
from cryomend.maps.simulate import simulate_map

SEQUENCE = "AEKLSAYQLAEFAELKYASLKEA"


def helix(protein, letters, reverse=False, slide=0):
    step = np.arange(len(letters)) + slide
    turn = np.radians(99.5) * step
    alphas = np.column_stack([2.28 * np.cos(turn), 2.28 * np.sin(turn), 1.51 * step])[:: -1 if reverse else 1]
    names = np.array([NAMES[LETTERS.index(letter)] for letter in letters])
    chain = replace(
        protein.take_residues(np.arange(len(letters))), residue_name=names, number=np.arange(len(names)) + 1
    )
    return with_trace(chain, alphas)


@pytest.fixture(scope="module")
def fibre(protein):
    rough = helix(protein, SEQUENCE)
    c = conformation_of(rough, simulate_map(rough, 4.3), 4.3)
    c.place_hydrogens()
    c.minimise(c.own, POLISH._replace(density=0.05), 300)
    truth = replace(c.model, xyz=c.xyz.copy(), b=np.full(len(c.xyz), 80.0))
    return truth, simulate_map(truth, 4.3, noise=1.73)


@pytest.mark.parametrize("reverse, slide", [(False, 1), (True, 0), (True, -2)])
def test_the_right_threading_wins(protein, fibre, reverse, slide):
    truth, density = fibre
    result = cryomend.register(helix(protein, SEQUENCE, reverse, slide), density, 4.3, select="A", effort="quick")
    assert np.median(alpha_errors(result.model, truth)) < 0.7
    assert result.ranking[0][0].startswith("backwards" if reverse else "forwards")
    assert result.ranking[0][1] - result.ranking[1][1] > 5
    assert {label.split(",")[0] for label, _ in result.ranking} == {"forwards", "backwards"}


@pytest.mark.parametrize("before, after", [("", ""), ("MGSDWPNTRVIHGCDNPTW", "GPDWNRTVHICMGNDPS")])
def test_an_ideal_helix_takes_a_sequence(protein, fibre, before, after):
    truth, density = fibre
    ideal = helix(protein, "A" * len(SEQUENCE), reverse=True)
    sequence = {"fibre": before + SEQUENCE + after}
    model = cryomend.register(ideal, density, 4.3, select="A", sequence=sequence, effort="quick").model
    assert model.residue_name.tolist() == truth.residue_name.tolist()
    assert model.number[0] == len(before) + 1
    assert np.median(alpha_errors(model, truth)) < 0.7


def test_a_slip_inside_a_chain_is_undone_from_a_selection_that_only_overlaps_it(protein, target):
    best = Repairer(slipped(protein, 6, 16, 1), target, Settings()).registers(11, 19)[0]
    assert best.label.endswith("shifted by −1") and best.gain > 0
    assert np.mean(alpha_errors(best.model, protein) < 1) > 0.9
