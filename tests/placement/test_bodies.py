import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cryomend.compiled import kernel
from cryomend.energy.minimiser.lbfgs import new_descent
from cryomend.energy.spline import Grid
from cryomend.maps.density_map import DensityMap
from cryomend.model.poses import each_moved
from cryomend.placement.bodies import Springs, _Bodies, _evaluate, climb_together

random = np.random.default_rng(0)
DENSITY = DensityMap(random.normal(size=(20, 22, 24)).astype(np.float32), np.array([2.0, 1.9, 1.8]), np.full(3, -20.0))
FIRST, XYZ, WEIGHT = np.array([0, 4, 9]), random.normal(size=(9, 3)) * 3, random.random(9)
SPRINGS = Springs(
    np.array([[0, 5], [3, 8]]), np.array([2.0, 0.0]), np.array([0.5, 0.2]), np.array([1.0, 30.0]), np.zeros(2, bool)
)


@kernel
def evaluate(grid, bodies, springs, frames, descent):
    return _evaluate(grid, bodies, springs, frames, descent)


def test_the_gradient_matches_finite_differences_far_from_the_starting_pose():
    grid = Grid(DENSITY.values[..., None], tuple(DENSITY.origin), tuple(1 / DENSITY.voxel))
    bodies = _Bodies(FIRST, XYZ, WEIGHT, np.array([0.3, 0.5]), np.ones(2), XYZ, *np.empty((2, 9, 3)))
    frames, descent, point = np.ones((2, 4, 3)), new_descent(12), np.random.default_rng(1).normal(size=12)

    def energy(at):
        descent.point[:] = at
        return evaluate(grid, bodies, SPRINGS, frames, descent)

    numeric = [(energy(point + step) - energy(point - step)) / 2e-3 for step in 1e-3 * np.eye(12)]
    energy(point)
    assert descent.gradient == pytest.approx(numeric, abs=2e-3)


def test_the_poses_returned_have_the_energy_returned_and_fixed_bodies_stay():
    poses = np.tile(np.eye(4), (1, 2, 1, 1))
    poses[0, :, :3, :3] = Rotation.random(2, 2).as_matrix()
    fitted, energy = climb_together(DENSITY, XYZ, WEIGHT, FIRST, np.array([1, 0]), SPRINGS, poses, 40)
    xyz = each_moved(XYZ, np.repeat(fitted[0], np.diff(FIRST), axis=0))
    values = ndimage.map_coordinates(DENSITY.values, ((xyz - DENSITY.origin) / DENSITY.voxel).T, prefilter=False)
    stretch = np.linalg.norm(xyz[SPRINGS.ends[:, 0]] - xyz[SPRINGS.ends[:, 1]], axis=1) - SPRINGS.length
    springs = SPRINGS.stiffness * SPRINGS.give**2 * np.log1p((stretch / SPRINGS.give) ** 2)
    assert energy[0] == pytest.approx(springs.sum() - WEIGHT @ values, abs=1e-4)
    assert energy[0] < climb_together(DENSITY, XYZ, WEIGHT, FIRST, np.array([1, 0]), SPRINGS, poses, 1)[1][0] - 1
    assert fitted[0, 1] == pytest.approx(poses[0, 1])
