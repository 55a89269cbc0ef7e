import gemmi
import numpy as np
import pytest

from cryomend.compiled import kernel
from cryomend.model.geometry import bond_angles, dihedrals, place_atom, placed_atoms


@kernel
def place_fourth(xyz, length, angle, torsion):
    place_atom(xyz, 0, 1, 2, 3, length, angle, torsion)


def test_measures_agree_with_gemmi_and_placing_undoes_them():
    for xyz in np.random.default_rng(0).normal(size=(20, 4, 3)):
        points = [gemmi.Position(*row) for row in xyz]
        internal = points[2].dist(points[3]), gemmi.calculate_angle(*points[1:]), gemmi.calculate_dihedral(*points)
        assert (bond_angles(*xyz[1:]), dihedrals(*xyz)) == pytest.approx(internal[1:])
        assert placed_atoms(*xyz[:3], *internal) == pytest.approx(xyz[3])
        rebuilt = xyz * [[1], [1], [1], [0]]
        place_fourth(rebuilt, *internal)
        assert rebuilt == pytest.approx(xyz)
