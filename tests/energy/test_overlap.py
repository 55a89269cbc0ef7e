import numpy as np
import pytest

from cryomend.energy.overlap import add_profiles, profile_points


@pytest.mark.parametrize("seed", range(3))
def test_profiles_are_drawn_round_atoms_inside_and_outside_the_grid(seed):
    random, reach, shape = np.random.default_rng(seed), 5.5, (9, 14, 11)
    origin, per_angstrom = random.normal(0, 20, 3), random.uniform(0.5, 1, 3)
    xyz, strength, which = origin + random.uniform(-8, 25, (60, 3)), random.uniform(0, 2, 60), random.integers(0, 2, 60)
    profiles = np.array([(1 - profile_points()) ** power for power in (2, 3)], np.float32)
    values = np.zeros(shape, np.float32)
    add_profiles(
        values,
        tuple(origin.tolist()),
        tuple(per_angstrom.tolist()),
        xyz,
        strength,
        which.astype(np.uint8),
        profiles,
        reach,
    )
    points = origin + np.moveaxis(np.indices(shape), 0, -1) / per_angstrom
    within = np.maximum(1 - ((points[..., None, :] - xyz) ** 2).sum(-1) / reach**2, 0)
    assert values.max() > 0.5
    assert values == pytest.approx(within ** (2 + which) @ strength, abs=0.015)
