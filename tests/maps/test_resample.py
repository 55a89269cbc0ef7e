from dataclasses import replace

import numpy as np
import pytest

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned, on_grid
from cryomend.maps.simulate import simulate_map


def test_a_map_is_read_on_another_grid_by_position(protein):
    coarse, fine = (simulate_map(protein, 4.0, voxel=voxel) for voxel in (1.1, 0.83))
    assert np.corrcoef(on_grid(coarse, fine).values.ravel(), fine.values.ravel())[0, 1] > 0.995


@pytest.mark.parametrize("order", ["C", "F"])
def test_binning_keeps_a_slope_in_its_place(order):
    def heights(density):
        return (density.origin + np.indices(density.values.shape).transpose(1, 2, 3, 0) * density.voxel) @ [1, 2, 3]

    grid = DensityMap(np.zeros((9, 13, 17)), np.array([1.0, 1.1, 1.2]), np.array([5.0, -3, 2]))
    coarse = binned(replace(grid, values=np.asarray(heights(grid), order=order)), 3)
    assert coarse.values.shape == (3, 4, 5)
    assert coarse.values == pytest.approx(heights(coarse), abs=1e-4)
