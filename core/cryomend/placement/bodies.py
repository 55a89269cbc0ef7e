"""Rigid bodies of weighted points that climb a map, alone or tied by springs."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import kernel, routine
from cryomend.energy.minimiser.lbfgs import Descent, advance, lowest, new_descent, restart
from cryomend.energy.spline import Grid, read_cubic
from cryomend.energy.terms.covalent import stretch
from cryomend.energy.vectors import at, blend, cross, dot, minus, push, put, scaled
from cryomend.maps.density_map import DensityMap
from cryomend.model.poses import each_moved, poses_about

# In Å; and the gain in fit, for each step, under which a climb ends.
_LONGEST_STEP = 1.0
_CONVERGED = 2e-5


class Springs(NamedTuple):
    """Each costs stiffness × give² × ln(1 + (stretch / give)²), and so lets go once stretched by more than `give`."""

    ends: np.ndarray
    """(springs, 2) indices of points."""
    length: np.ndarray
    stiffness: np.ndarray
    give: np.ndarray
    pushes_only: np.ndarray


_UNTIED = Springs(np.zeros((0, 2), np.int64), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, bool))


class _Bodies(NamedTuple):
    first: np.ndarray
    arm: np.ndarray
    """Each point, from its body's centre."""
    weight: np.ndarray
    turn_scale: np.ndarray
    """Makes a unit of rotation move a body's points about as far as a unit of translation."""
    mobility: np.ndarray
    start_arm: np.ndarray
    xyz: np.ndarray
    force: np.ndarray


def climb(
    density: DensityMap, xyz: np.ndarray, weight: np.ndarray, poses: np.ndarray, steps: int = 30
) -> tuple[np.ndarray, np.ndarray]:
    """Fit one body from each of (starts, 4, 4) `poses`. Returns the poses and the map's weighted mean at each."""
    first = np.array([0, len(xyz)])
    fitted, energy = climb_together(density, xyz, weight, first, np.ones(1), _UNTIED, poses[:, None], steps)
    return fitted[:, 0], -energy / weight.sum()


def climb_together(
    density: DensityMap,
    xyz: np.ndarray,
    weight: np.ndarray,
    first: np.ndarray,
    mobility: np.ndarray,
    springs: Springs,
    poses: np.ndarray,
    steps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the springs' cost less Σ weight × map, from each set of (starts, bodies, 4, 4) `poses`.

    Body b is points first[b] to first[b + 1], and stays where its `mobility` is 0. Returns the poses and the energies.
    """
    sizes = np.diff(first)
    centre = np.add.reduceat(xyz, first[:-1]) / sizes[:, None]
    arm = xyz - np.repeat(centre, sizes, axis=0)
    radius = np.sqrt(np.add.reduceat((arm**2).sum(1), first[:-1]) / sizes + 1)
    bodies = _Bodies(first, arm, weight, 0.6 / radius, mobility.astype(float), *np.empty((3, len(xyz), 3)))
    frames = np.concatenate([poses[..., :3, :3], each_moved(centre, poses)[..., None, :]], axis=-2)
    energy, variables = np.empty(len(poses)), np.empty((len(poses), 6 * len(sizes)))
    descent = new_descent(variables.shape[1])
    tolerance = _CONVERGED * max(weight.sum(), len(sizes))
    grid = Grid(density.values[..., None], tuple(density.origin.tolist()), tuple((1 / density.voxel).tolist()))
    _climb(grid, bodies, springs, frames, steps, tolerance, descent, variables, energy)
    shift, turn = np.moveaxis(variables.reshape(len(poses), -1, 2, 3), 2, 0)
    rotations = _cayley(turn * bodies.turn_scale[:, None]) @ poses[..., :3, :3]
    return poses_about(centre, rotations, frames[..., 3, :] + shift), energy


def _cayley(turn: np.ndarray) -> np.ndarray:
    """The rotation of the quaternion (1, turn)."""
    skew = np.cross(np.eye(3), turn[..., None, :])
    return np.eye(3) + 2 * (skew + skew @ skew) / (1 + (turn**2).sum(-1))[..., None, None]


@routine
def _evaluate(grid: Grid, bodies: _Bodies, springs: Springs, frames: np.ndarray, descent: Descent) -> float:
    first, _, weight, turn_scale, mobility, start_arm, xyz, force = bodies
    x, gradient = descent.point, descent.gradient
    energy = 0.0
    for body in range(len(mobility)):
        v, scale = 6 * body, turn_scale[body]
        centre = (frames[body, 3, 0] + x[v], frames[body, 3, 1] + x[v + 1], frames[body, 3, 2] + x[v + 2])
        turn = (scale * x[v + 3], scale * x[v + 4], scale * x[v + 5])
        factor = 2 / (1 + dot(turn, turn))
        for point in range(first[body], first[body + 1]):
            arm = at(start_arm, point)
            across = cross(turn, arm)
            position = blend(blend(centre, 1.0, arm, 1.0), 1.0, blend(across, 1.0, cross(turn, across), 1.0), factor)
            put(xyz, point, position)
            value, slope = read_cubic(grid, position) if weight[point] else (0.0, (0.0, 0.0, 0.0))
            energy -= weight[point] * value
            put(force, point, scaled(slope, -weight[point]))
    for spring in range(len(springs.length)):
        a, b = springs.ends[spring, 0], springs.ends[spring, 1]
        distance, along = stretch(at(xyz, a), at(xyz, b))
        excess, give = distance - springs.length[spring], springs.give[spring]
        if excess > 0 and springs.pushes_only[spring]:
            continue
        slack = 1 + (excess / give) ** 2
        energy += springs.stiffness[spring] * give * give * math.log(slack)
        pull = 2 * springs.stiffness[spring] * excess / slack
        push(force, a, along, pull)
        push(force, b, along, -pull)
    for body in range(len(mobility)):
        v, scale = 6 * body, turn_scale[body]
        centre = (frames[body, 3, 0] + x[v], frames[body, 3, 1] + x[v + 1], frames[body, 3, 2] + x[v + 2])
        turn = (scale * x[v + 3], scale * x[v + 4], scale * x[v + 5])
        total = torque = (0.0, 0.0, 0.0)
        for point in range(first[body], first[body + 1]):
            total = blend(total, 1.0, at(force, point), mobility[body])
            torque = blend(torque, 1.0, cross(minus(at(xyz, point), centre), at(force, point)), mobility[body])
        factor = 2 * scale / (1 + dot(turn, turn))
        gradient[v], gradient[v + 1], gradient[v + 2] = total
        gradient[v + 3], gradient[v + 4], gradient[v + 5] = blend(torque, factor, cross(torque, turn), factor)
    return energy


@kernel
def _climb(
    grid: Grid,
    bodies: _Bodies,
    springs: Springs,
    frames: np.ndarray,
    steps: int,
    tolerance: float,
    descent: Descent,
    variables: np.ndarray,
    energy: np.ndarray,
) -> None:
    for start in range(len(frames)):
        for body in range(len(bodies.mobility)):
            frame = frames[start, body]
            for point in range(bodies.first[body], bodies.first[body + 1]):
                for axis in range(3):
                    bodies.start_arm[point, axis] = dot(at(frame, axis), at(bodies.arm, point))
        for index in range(len(descent.point)):
            descent.point[index] = 0
        restart(descent, len(descent.point), 4 * len(bodies.mobility) / len(bodies.arm))
        for _ in range(steps):
            value = _evaluate(grid, bodies, springs, frames[start], descent)
            if advance(descent, value, _LONGEST_STEP) < tolerance:
                break
        energy[start] = lowest(descent)
        for index in range(len(descent.best)):
            variables[start, index] = descent.best[index]
