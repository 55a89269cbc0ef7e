"""Three-vectors as tuples, which kernels keep in registers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cryomend.compiled import inline

Vector = tuple[float, float, float]
Frame = tuple[Vector, Vector, Vector, Vector]
"""An origin and three axes."""

DEGENERATE = 1e-6
"""Added to squared lengths. It bounds the gradients of angles and torsions of atoms on one point or line."""

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uintp  # type: ignore[assignment]
"""An unsigned index spares numba the test for counting from the end."""


@inline
def at(xyz: np.ndarray, atom: int) -> Vector:
    row = unsigned(atom)
    return xyz[row, 0], xyz[row, 1], xyz[row, 2]


@inline
def put(xyz: np.ndarray, atom: int, v: Vector) -> None:
    row = unsigned(atom)
    xyz[row, 0], xyz[row, 1], xyz[row, 2] = v


@inline
def push(gradient: np.ndarray, atom: int, v: Vector, factor: float) -> None:
    row = unsigned(atom)
    gradient[row, 0] += factor * v[0]
    gradient[row, 1] += factor * v[1]
    gradient[row, 2] += factor * v[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scaled(v: Vector, factor: float) -> Vector:
    return factor * v[0], factor * v[1], factor * v[2]


@inline
def blend(a: Vector, of_a: float, b: Vector, of_b: float) -> Vector:
    return of_a * a[0] + of_b * b[0], of_a * a[1] + of_b * b[1], of_a * a[2] + of_b * b[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def unit(v: Vector) -> Vector:
    return scaled(v, 1 / math.sqrt(dot(v, v) + 1e-12))


@inline
def squared_distance(a: Vector, b: Vector) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@inline
def frame_at(origin: Vector, behind: Vector, further: Vector) -> Frame:
    """The frame in which `behind` is on the negative x axis and `further` in the xy plane, at positive y."""
    along = unit(minus(origin, behind))
    normal = unit(cross(minus(behind, further), along))
    return origin, along, cross(normal, along), normal


@inline
def placed(frame: Frame, local: Vector) -> Vector:
    return blend(blend(frame[0], 1.0, frame[1], local[0]), 1.0, blend(frame[2], local[1], frame[3], local[2]), 1.0)


@inline
def within(frame: Frame, point: Vector) -> Vector:
    """The inverse of `placed`."""
    offset = minus(point, frame[0])
    return dot(offset, frame[1]), dot(offset, frame[2]), dot(offset, frame[3])


@inline
def dihedral(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[float, float, Vector, Vector, Vector]:
    """The angle's cosine and sine, and its gradient at a, b and d. That at c makes the sum zero."""
    first, axis, last = minus(b, a), minus(c, b), minus(d, c)
    m, n = cross(first, axis), cross(axis, last)
    mm, nn, aa = dot(m, m) + DEGENERATE, dot(n, n) + DEGENERATE, dot(axis, axis) + DEGENERATE
    length, scale = math.sqrt(aa), 1 / math.sqrt(mm * nn)
    of_m, of_n = -length * nn * scale * scale, length * mm * scale * scale
    at_a, at_d = scaled(m, of_m), scaled(n, of_n)
    at_b = blend(at_a, -1 - dot(first, axis) / aa, at_d, dot(last, axis) / aa)
    return dot(m, n) * scale, length * dot(first, n) * scale, at_a, at_b, at_d


@inline
def push_dihedral(
    gradient: np.ndarray, a: int, b: int, c: int, d: int, at_a: Vector, at_b: Vector, at_d: Vector, slope: float
) -> None:
    push(gradient, a, at_a, slope)
    push(gradient, b, at_b, slope)
    push(gradient, c, blend(blend(at_a, 1.0, at_b, 1.0), 1.0, at_d, 1.0), -slope)
    push(gradient, d, at_d, slope)


@inline
def torsion_angle(xyz: np.ndarray, a: int, b: int, c: int, d: int) -> float:
    cosine, sine, _, _, _ = dihedral(at(xyz, a), at(xyz, b), at(xyz, c), at(xyz, d))
    return math.atan2(sine, cosine)
