import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cryomend.errors import InputError
from cryomend.symmetry.description import parse_symmetry
from cryomend.symmetry.groups import Placed, conventional_axes


def contains(operators, others):
    return (np.abs(others[:, None] - operators).max((2, 3)).min(1) < 1e-4).all()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (" c24 ", "C24"),
        ("D7", "D7"),
        ("i2", "I"),
        ("None", "C1"),
        ("Helical: \N{MINUS SIGN}1.2°, 4.75 Å, c2", "helical:-1.2,4.75,C2"),
        ("helical:22.03,-1.408", "helical:-22.03,1.408"),
    ],
)
def test_symmetry_as_people_type_it(text, name):
    assert parse_symmetry(text).name == name


@pytest.mark.parametrize("text", ["C0", "C999999", "D", "I5", "P21", "helical:22", "helical:22,0", "helical:22,03,1,4"])
def test_what_is_no_symmetry_is_quoted_back(text):
    with pytest.raises(InputError, match=text):
        parse_symmetry(text)


@pytest.mark.parametrize("name", ["C2", "C24", "D2", "D7", "T", "O", "I"])
def test_point_groups_are_closed_and_like_scipy_s(name):
    operators = Placed(parse_symmetry(name), Rotation.random(rng=0).as_matrix(), np.array([5.0, 6, 7])).operators()
    np.testing.assert_array_equal(operators[0], np.eye(4))
    assert contains(operators, operators @ operators[-1]) and contains(operators, np.linalg.inv(operators))
    angles = np.sort(Rotation.from_matrix(operators[:, :3, :3]).magnitude())
    np.testing.assert_allclose(angles, np.sort(Rotation.create_group(name).magnitude()), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("D7", [(2, (1, 0, 0))]),
        ("D7", [(2, (0, 1, 0))]),
        ("T", [(3, (0, 0, 1)), (2, (0, 2**0.5, 1))]),
        ("T", [(2, (0, 0, 1)), (3, (1, 1, 1))]),
        ("O", [(4, (1, 0, 0)), (3, (1, 1, 1))]),
        ("I", [(2, (1, 0, 0)), (2, (0, 0, 1)), (5, (0, 1, 1.618034))]),
        ("I", [(2, (1, 0, 0)), (2, (0, 0, 1)), (5, (1, 0, 1.618034))]),
        ("I", [(5, (0, 0, 1)), (2, (0, 1, 0)), (5, (2, 0, 1))]),
        ("I", [(5, (0, 0, 1)), (2, (0, 1, 0)), (5, (-2, 0, 1))]),
    ],
)
def test_the_usual_conventions_are_among_those_tried(name, axes):
    turns = Rotation.from_rotvec([2 * np.pi / order * np.array(axis) / np.linalg.norm(axis) for order, axis in axes])
    settings = (Placed(parse_symmetry(name), frame, np.zeros(3)) for frame in conventional_axes(name[0]))
    assert any(contains(placed.operators()[:, :3, :3], turns.as_matrix()) for placed in settings)


def test_a_positive_twist_is_right_handed():
    operators = Placed(parse_symmetry("helical:90,5,C2"), np.eye(3), np.zeros(3)).operators(2)
    assert len(operators) == 10 and contains(operators, np.linalg.inv(operators))
    operators = Placed(parse_symmetry("helical:90,5"), np.eye(3), np.zeros(3)).operators()
    np.testing.assert_allclose(operators[1] @ [1, 0, 0, 1], [0, 1, 5, 1], atol=1e-9)
