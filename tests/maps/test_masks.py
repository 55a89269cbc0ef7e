from dataclasses import replace

import gemmi
import numpy as np
import pytest
from scipy.spatial import KDTree

from cryomend.maps.density_map import DensityMap
from cryomend.maps.masks import burial, distance_to_atoms, molecular_mask
from cryomend.model.formats.convert import to_gemmi


def test_distances_equal_a_tree_search_even_for_atoms_outside(protein, density):
    grid = density.box(np.array([15, 0, 10]), np.array([12, 30, 14]))
    points = grid.origin + np.indices(grid.values.shape).reshape(3, -1).T * grid.voxel
    expected = np.minimum(KDTree(protein.xyz).query(points)[0], 5.0)
    assert distance_to_atoms(grid, protein.xyz, 5.0).ravel() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("voxel", [0.55, 0.8, 1.2])
def test_molecular_mask_equals_gemmis(protein, voxel):
    grid = DensityMap(np.zeros((1, 1, 1)), np.full(3, voxel), np.zeros(3)).around(protein.xyz, 6)
    solvent = gemmi.FloatGrid(*grid.values.shape)
    solvent.set_unit_cell(gemmi.UnitCell(*(grid.voxel * grid.values.shape), 90, 90, 90))
    solvent.spacegroup = gemmi.SpaceGroup("P1")
    structure = to_gemmi(replace(protein, xyz=protein.xyz - grid.origin))
    gemmi.SolventMasker(gemmi.AtomicRadiiSet.Cctbx).put_mask_on_float_grid(solvent, structure[0])
    mask = molecular_mask(grid, protein.xyz, protein.element)
    assert np.sum(mask != (solvent.array == 0)) < 0.01 * mask.sum()


def test_burial_is_one_inside_a_block_as_dense_as_protein_and_half_on_its_face():
    xyz = np.random.default_rng(0).uniform(0, 60, (int(0.058 * 60**3), 3))
    packed, central = burial(xyz), (np.abs(xyz[:, :2] - 30) < 12).all(1)
    assert packed[central & (np.abs(xyz[:, 2] - 30) < 12)].mean() == pytest.approx(1, abs=0.07)
    assert packed[central & (xyz[:, 2] < 1)].mean() == pytest.approx(0.5, abs=0.08)
