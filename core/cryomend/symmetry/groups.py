"""The operators of a symmetry whose axes have a place in space."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from cryomend.symmetry.description import Symmetry

_GOLDEN = (1 + math.sqrt(5)) / 2
# With the main axis on z: the angle from it, in the yz plane, of a twofold axis that generates the rest of the group.
_TWOFOLD_TILT = {"D": math.pi / 2, "T": math.acos(3**-0.5), "O": math.pi / 4, "I": math.atan(1 / _GOLDEN)}


@dataclass(frozen=True, eq=False)
class Placed:
    """A symmetry with its main axis along the third column of `axes`, through `centre`."""

    symmetry: Symmetry
    axes: np.ndarray
    centre: np.ndarray

    def operators(self, steps: int = 1) -> np.ndarray:
        """(copies, 4, 4), the identity first. A helix goes `steps` each way."""
        symmetry = self.symmetry
        rotations = point_group(symmetry.family, symmetry.order)
        rises = np.zeros(len(rotations))
        if symmetry.family == "H":
            counts = np.array(sorted(range(-steps, steps + 1), key=lambda step: (abs(step), -step)))
            rises = np.repeat(counts * symmetry.rise, len(rotations))
            rotations = (about_z(np.radians(counts * symmetry.twist))[:, None] @ rotations).reshape(-1, 3, 3)
        operators = np.tile(np.eye(4), (len(rotations), 1, 1))
        operators[1:, :3, :3] = self.axes @ rotations[1:] @ self.axes.T
        operators[:, :3, 3] = self.centre - operators[:, :3, :3] @ self.centre + rises[:, None] * self.axes[:, 2]
        return operators

    def nudged(self, turn: np.ndarray, shift: np.ndarray) -> Placed:
        """Moved by a rotation vector and a shift, both in its own axes."""
        axes = self.axes @ Rotation.from_rotvec(turn).as_matrix()
        return replace(self, axes=axes, centre=self.centre + self.axes @ shift)

    def level_with(self, point: np.ndarray) -> Placed:
        """With its centre slid along the main axis to be nearest to `point`."""
        return replace(self, centre=self.centre + self.axes[:, 2] * ((point - self.centre) @ self.axes[:, 2]))

    def spins(self, count: int) -> list[Placed]:
        """`count` evenly spaced turns about the main axis, over all that give different operators."""
        period = 2 * math.pi / self.symmetry.order / (2 if self.symmetry.family == "D" else 1)
        return [replace(self, axes=self.axes @ turn) for turn in about_z(np.arange(count) * period / count)]

    def describe(self) -> str:
        direction = self.axes[:, 2] * np.sign(self.axes[np.abs(self.axes[:, 2]).argmax(), 2])
        along = "xyz"[direction.argmax()] if direction.max() > 1 - 1e-9 else _triple(direction, 3)
        return f"{self.symmetry.name} with its axis along {along} through {_triple(self.centre, 2)} Å"


@cache
def point_group(family: str, order: int) -> np.ndarray:
    """Rotation matrices, the identity first, with the main axis on z."""
    main = about_z(2 * math.pi * np.arange(order) / order)
    if family not in _TWOFOLD_TILT:
        return main
    tilt = _TWOFOLD_TILT[family]
    twofold = Rotation.from_rotvec(math.pi * np.array([0, math.sin(tilt), math.cos(tilt)])).as_matrix()
    if family == "D":
        return np.concatenate([main, main @ twofold])
    group = main
    for _ in range(3):
        grown = np.concatenate([group, (main[:, None] @ twofold @ group).reshape(-1, 3, 3)])
        same = np.einsum("aij,bij->ab", grown, grown) > 2.99
        group = grown[same.argmax(1) == np.arange(len(grown))]
    return group


def conventional_axes(family: str) -> list[np.ndarray]:
    """The orientations that reconstruction programs use, each also after quarter turns about z.

    They include RELION's Dn (a twofold on x) and cryoSPARC's (on y), their T (a threefold on z), T with its twofolds
    on x, y and z, and I1 to I4.
    """
    tilts = [np.eye(3)]
    if family in "TI":
        tilts.append(Rotation.from_rotvec([_TWOFOLD_TILT[family], 0, 0]).as_matrix())
    if family == "T":
        tilts[-1] = about_z(np.array([math.pi / 4]))[0] @ tilts[-1]
    turns = about_z(np.arange(4 if family in "DTI" else 1) * math.pi / 2)
    return [turn @ tilt for tilt in tilts for turn in turns]


def axes_along(direction: np.ndarray) -> np.ndarray:
    """Right-handed axes whose third is `direction`."""
    z = direction / np.linalg.norm(direction)
    x = np.cross(np.eye(3)[np.abs(z).argmin()], z)
    x /= np.linalg.norm(x)
    return np.column_stack([x, np.cross(z, x), z])


def about_z(angles: np.ndarray) -> np.ndarray:
    return Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()


def _triple(vector: np.ndarray, digits: int) -> str:
    return "(" + ", ".join(f"{round(value, digits) + 0.0:.{digits}f}" for value in vector) + ")"
