from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from cryomend.maps.correlation import cc_mask, residue_correlation
from cryomend.maps.model_density import map_and_model
from cryomend.maps.resample import on_grid


def test_residue_correlation_equals_a_direct_one(protein, density, resolution):
    calculated = on_grid(map_and_model(protein, density, resolution)[1], density)
    voxels = KDTree(density.origin + np.indices(density.values.shape).reshape(3, -1).T * density.voxel)
    expected = []
    for atoms in np.split(protein.xyz, protein.residue_start[1:-1]):
        near = list(set().union(*voxels.query_ball_point(atoms, 2.5)))
        expected.append(np.corrcoef(density.values.ravel()[near], calculated.values.ravel()[near])[0, 1])
    assert residue_correlation(protein, density, resolution) == pytest.approx(expected, abs=1e-3)


def test_scores_ignore_the_maps_scale_and_offset(protein, density, resolution):
    rescaled = replace(density, values=density.values * 1e-4 + 3e-3)
    assert cc_mask(protein, rescaled, resolution) == pytest.approx(cc_mask(protein, density, resolution), abs=1e-4)


def test_a_model_outside_the_map_scores_zero(protein, density, resolution):
    away = replace(protein, xyz=protein.xyz + 300)
    assert cc_mask(away, density, resolution) == 0
    assert not residue_correlation(away, density, resolution).any()
