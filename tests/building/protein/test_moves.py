import numba
import numpy as np
import pytest

from conformations import conformation_of, slipped
from cryomend.building.protein import beam, fragment_fit, moves
from cryomend.building.protein.slips import find_slips
from cryomend.building.survey import Survey, need
from cryomend.energy.minimiser.lbfgs import new_descent
from cryomend.engine.settle import settle
from cryomend.library.fragments import fragment_library
from cryomend.refinement import warm_up


@pytest.fixture(scope="module")
def right(protein, density):
    return conformation_of(protein, density)


def omit_map(c, first, last):
    return moves.omit_map_for(c, first, last, np.ones(len(c.xyz)))


def best_error(backbones, truth):
    return np.linalg.norm(backbones[:, :, 1] - truth[:, 1], axis=-1).max(1).min()


@pytest.mark.parametrize("first, last", [(3, 16), (26, 37), (38, 47), (0, 5), (46, 51)])
def test_growth_finds_the_chain_again(right, first, last):
    grown = moves.grown_backbones(right, first, last, omit_map(right, first, last), 4, np.random.default_rng(0))
    assert best_error(grown, right.backbone(first, last)) < 2


@pytest.mark.parametrize("first, last", [(2, 18), (27, 35)])
def test_fitted_fragments_find_the_chain_again(right, first, last):
    arguments = omit_map(right, first, last), fragment_library(), np.random.default_rng(0)
    fitted = moves.fragment_backbones(right, first, last, *arguments)
    assert len(fitted) == moves.FRAGMENTS_FITTED
    assert best_error(fitted[:4], right.backbone(first + 1, last - 1)) < 1.2


def test_a_fragment_s_gradient_agrees_with_finite_differences(right):
    first, last, library = 20, 28, fragment_library()
    backbone, classes = right.backbone(first, last), moves.ramachandran_classes(right, first, last)
    window = fragment_fit.new_window(omit_map(right, first, last), right.restype[first : last + 1], classes, backbone)
    piece, row = fragment_fit.new_piece(9), np.argmax(library.run >= 9)
    piece.torsions[:], piece.angles[:] = library.torsions[row : row + 9], library.angles[row : row + 9]
    piece.seed[:], piece.rotamer[:] = backbone[4, :3], window.shapes.first[window.restypes]
    energy = numba.njit(lambda *arguments: fragment_fit.fragment_energy(*arguments))
    point, gradient, *_ = new_descent(len(piece.scale))
    point[:] = np.random.default_rng(0).normal(0, 1, len(point))
    steps = 1e-2 * np.eye(len(point))
    numerical = [energy(window, piece, point + s, gradient) - energy(window, piece, point - s, gradient) for s in steps]
    energy(window, piece, point, gradient)
    assert gradient == pytest.approx(np.array(numerical) / 2e-2, abs=2e-3 * np.abs(gradient).max())


def test_a_slip_is_doubted_and_named(protein, density, right):
    c = conformation_of(slipped(protein, 6, 16, 1), density)
    settle(c)
    survey = Survey(c)
    slip = find_slips(c, survey.profile)[0]
    assert slip.shift == -1 and 5 <= slip.first < slip.last <= 18
    assert survey.doubt[8:15].mean() > 0.5 > 3 * survey.doubt[25:].mean()
    assert need(survey.doubt) > 1.5 * need(Survey(right).doubt)


def test_compiling_ahead_uses_the_signatures_that_a_search_does(right):
    """Otherwise a first run would compile these kernels twice."""
    moves.grown_backbones(right, 5, 13, omit_map(right, 5, 13), 1, np.random.default_rng(0))
    moves.fragment_backbones(right, 5, 13, omit_map(right, 5, 13), fragment_library(), np.random.default_rng(0))
    warm_up.compile_search()
    assert len(beam.grow_beam.signatures) == len(fragment_fit._fit_each.signatures) == 1
