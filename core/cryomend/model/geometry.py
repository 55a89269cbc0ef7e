"""Between angles and Cartesian coordinates."""

import math

import numpy as np

from cryomend.compiled import inline


@inline
def place_atom(xyz: np.ndarray, a: int, b: int, c: int, d: int, length: float, angle: float, torsion: float) -> None:
    """Set xyz[d] so that c-d is `length`, b-c-d is `angle` and a-b-c-d is `torsion`."""
    ux, uy, uz = xyz[c, 0] - xyz[b, 0], xyz[c, 1] - xyz[b, 1], xyz[c, 2] - xyz[b, 2]
    scale = 1.0 / math.sqrt(ux * ux + uy * uy + uz * uz + 1e-20)
    ux, uy, uz = ux * scale, uy * scale, uz * scale
    px, py, pz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
    nx, ny, nz = py * uz - pz * uy, pz * ux - px * uz, px * uy - py * ux
    scale = 1.0 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-20)
    nx, ny, nz = nx * scale, ny * scale, nz * scale
    along, across = -length * math.cos(angle), length * math.sin(angle)
    in_plane, out_of_plane = across * math.cos(torsion), across * math.sin(torsion)
    xyz[d, 0] = xyz[c, 0] + along * ux + in_plane * (ny * uz - nz * uy) + out_of_plane * nx
    xyz[d, 1] = xyz[c, 1] + along * uy + in_plane * (nz * ux - nx * uz) + out_of_plane * ny
    xyz[d, 2] = xyz[c, 2] + along * uz + in_plane * (nx * uy - ny * ux) + out_of_plane * nz


def placed_atoms(
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    length: np.ndarray | float,
    angle: np.ndarray | float,
    torsion: np.ndarray | float,
) -> np.ndarray:
    """`place_atom` for arrays of positions (..., 3), with nothing to compile."""
    axis = _unit(c - b)
    normal = _unit(np.cross(b - a, axis))
    length, angle, torsion = (np.asarray(value)[..., None] for value in (length, angle, torsion))
    across = np.cos(torsion) * np.cross(normal, axis) + np.sin(torsion) * normal
    return c + length * (np.sin(angle) * across - np.cos(angle) * axis)


def bond_angles(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """The angles a-b-c between arrays of positions (..., 3)."""
    return np.arccos(np.clip((_unit(a - b) * _unit(c - b)).sum(-1), -1, 1))


def dihedrals(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The torsions a-b-c-d between arrays of positions (..., 3), from -π to π."""
    axis = _unit(c - b)
    first, second = np.cross(b - a, axis), np.cross(axis, d - c)
    return np.arctan2((np.cross(first, second) * axis).sum(-1), (first * second).sum(-1))


def golden_spiral(heights: np.ndarray) -> np.ndarray:
    """Unit vectors at these z, each turned from the last by the golden angle. Even heights cover a sphere evenly."""
    azimuth, width = np.arange(len(heights)) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    return np.column_stack([width * np.cos(azimuth), width * np.sin(azimuth), heights])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-20)
