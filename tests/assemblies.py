"""Symmetric assemblies of a small unit, whose copies touch without clashing."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cryomend.maps.density_map import DensityMap
from cryomend.maps.simulate import simulate_map
from cryomend.model.poses import moved
from cryomend.symmetry.assembly import assembly_of
from cryomend.symmetry.description import parse_symmetry
from cryomend.symmetry.groups import Placed

CENTRE = np.array([130.0, 110.0, 90.0])


def closest_contact(unit, operators):
    return KDTree(unit.xyz).query(moved(unit.xyz, operators[1:]), distance_upper_bound=8)[0].min()


def packed_unit(protein, name, axes=None, steps=12):
    """(unit, operators): of a few poses, the one that comes closest to the centre before its copies meet."""
    operators = Placed(parse_symmetry(name), np.eye(3), np.zeros(3)).operators(steps)
    random = np.random.default_rng(1)
    best = (150.0, None)
    for turn in Rotation.random(12, rng=random):
        direction = random.normal(size=3) * [1, 1, name[0] in "DTOI"]
        xyz = turn.apply(protein.xyz - protein.xyz.mean(0))
        for step in (8, 2, 0.25):
            while True:
                trial = xyz + (best[0] - step) * direction / np.linalg.norm(direction)
                if closest_contact(replace(protein, xyz=trial), operators) < 3.7:
                    break
                best = (best[0] - step, trial)
    axes = np.eye(3) if axes is None else axes
    operators = Placed(parse_symmetry(name), axes, CENTRE).operators(steps)
    return replace(protein, xyz=best[1] @ axes.T + CENTRE), operators


def assembly_map(unit, operators, resolution, offset=(0, 0, 0), height=None):
    """A noisy map whose middle voxel is `offset` from the centre. `height` cuts a filament short, as a box does."""
    whole, voxel = assembly_of(unit, operators), resolution / 2.8
    half = np.ceil((np.abs(whole.xyz - CENTRE).max(0) + np.abs(offset) + 9) / voxel / 4).astype(int) * 4
    grid = DensityMap(np.zeros(2 * half, np.float32), np.full(3, voxel), CENTRE + offset - half * voxel, "test.mrc")
    density = simulate_map(whole, resolution, noise=0.5, grid=grid)
    if height:
        kept = int(height / 2 / voxel)
        density = density.box(np.array([0, 0, half[2] - kept]), 2 * np.array([*half[:2], kept]))
    return replace(density, name="test.mrc")


def bent(model, size, seed=0):
    """The model displaced by a smooth wave, by `size` Å RMS."""
    random = np.random.default_rng(seed)
    shift = np.sin(model.xyz @ random.normal(0, 0.12, (3, 3)) + random.uniform(0, 6, 3))
    return replace(model, xyz=model.xyz + shift * size / np.sqrt((shift**2).sum(1).mean()))
