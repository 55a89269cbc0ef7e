"""The minimiser's preconditioner: the second derivatives of the covalent terms, as a banded matrix in factors.

Bonds are a thousand times stiffer than the map, so plain L-BFGS spends its steps on them. With a gradient divided by
this matrix, a step turns torsions and carries bonded atoms along. Three to four times fewer steps then do the same.
"""

from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.terms.covalent import bend, stretch
from cryomend.energy.vectors import Vector, at, blend, cross, dihedral, dot, minus, push, put, scaled, unsigned

_BAND = 48
"""Atoms further apart in the list, as those of a disulfide are, are not coupled."""
_STILL = -1
_STIFFEST = 1e6
"""In kT/Å², a hundred times a bond. The torsion of atoms in a line has no limit, and would spoil the factors."""


class Stiffness(NamedTuple):
    """The lower triangle in blocks of 3 × 3. Row n is the `n`th moving atom, and starts at its own first column."""

    row_of_atom: np.ndarray
    first: np.ndarray
    offset: np.ndarray
    """Block (i, j) is the three rows of `blocks` from offset[i] + 3 j."""
    blocks: np.ndarray
    slopes: np.ndarray
    """The gradient of one restrained quantity at each of its atoms."""


def new_stiffness(atoms: int) -> Stiffness:
    row_of_atom, first, offset = np.zeros((3, atoms), np.int64)
    return Stiffness(row_of_atom, first, offset, np.empty((3 * (_BAND + 1) * atoms, 3)), np.zeros((4, 3)))


@routine
def choose_atoms(matrix: Stiffness, moving: np.ndarray) -> None:
    for atom in range(len(matrix.row_of_atom)):
        matrix.row_of_atom[atom] = _STILL
    for n in range(len(moving)):
        matrix.row_of_atom[moving[n]] = matrix.first[n] = n


@inline
def _span(matrix: Stiffness, atoms: np.ndarray, row: int) -> tuple[int, int]:
    low, high = len(matrix.first), _STILL
    for column in range(atoms.shape[1]):
        n = matrix.row_of_atom[atoms[row, column]]
        low, high = min(low, low if n == _STILL else n), max(high, n)
    return low, high


@routine
def make_room(matrix: Stiffness, atoms: np.ndarray, rows: np.ndarray) -> None:
    """Widen the band for these restraints."""
    for row in rows:
        low, high = _span(matrix, atoms, row)
        for column in range(atoms.shape[1] if high - low <= _BAND else 0):
            n = matrix.row_of_atom[atoms[row, column]]
            if n != _STILL:
                matrix.first[n] = min(matrix.first[n], low)


@routine
def clear(matrix: Stiffness, moving: np.ndarray, anchors: np.ndarray, softest: float) -> None:
    """Start from each atom's tether, and the stiffness `softest` that stands for the map and for contacts."""
    end = 0
    for n in range(len(moving)):
        matrix.offset[n] = end - 3 * matrix.first[n]
        start, end = end, end + 3 * (n + 1 - matrix.first[n])
        for line in range(start, end):
            put(matrix.blocks, line, (0.0, 0.0, 0.0))
        for axis in range(3):
            matrix.blocks[end - 3 + axis, axis] = softest + anchors[moving[n], 3]


@routine
def add_restraints(
    matrix: Stiffness, atoms: np.ndarray, stiffness: np.ndarray, rows: np.ndarray, weight: float, xyz: np.ndarray
) -> None:
    """Add the Gauss-Newton terms of lengths, angles or torsions, as `atoms` has two, three or four columns."""
    size, slopes, blocks = atoms.shape[1], matrix.slopes, matrix.blocks
    for row in rows:
        a, b, c = at(xyz, atoms[row, 0]), at(xyz, atoms[row, 1]), at(xyz, atoms[row, min(2, size - 1)])
        if size == 2:
            at_a = stretch(a, b)[1]
            at_b = at_last = scaled(at_a, -1.0)
        elif size == 3:
            _, at_a, at_last = bend(a, b, c)
            at_b = blend(at_a, -1.0, at_last, -1.0)
        else:
            _, _, at_a, at_b, at_last = dihedral(a, b, c, at(xyz, atoms[row, 3]))
        put(slopes, 0, at_a)
        put(slopes, 1, at_b)
        put(slopes, 2, minus(blend(at_a, -1.0, at_b, -1.0), at_last))
        put(slopes, size - 1, at_last)
        low, high = _span(matrix, atoms, row)
        steepness, coupled = dot(at_a, at_a) + dot(at_b, at_b) + dot(at_last, at_last), high - low <= _BAND
        k = min(weight * stiffness[row], _STIFFEST / (steepness + 1))
        for p in range(size):
            i = matrix.row_of_atom[atoms[row, p]]
            for q in range(size if i != _STILL else 0):
                j = matrix.row_of_atom[atoms[row, q]]
                if j == i or (coupled and 0 <= j < i):
                    for axis in range(3):
                        push(blocks, matrix.offset[i] + 3 * j + axis, at(slopes, q), k * slopes[p, axis])


@routine
def add_sideways(matrix: Stiffness, bonds: np.ndarray, rows: np.ndarray, stiffness: float) -> None:
    """Resist the turning of bonds a little: a step along the tangent stretches them."""
    for row in rows:
        i, j = matrix.row_of_atom[bonds[row, 0]], matrix.row_of_atom[bonds[row, 1]]
        i, j = max(i, j), min(i, j)
        for axis in range(3):
            matrix.blocks[matrix.offset[i] + 3 * i + axis, axis] += stiffness
            if j != _STILL:
                matrix.blocks[matrix.offset[j] + 3 * j + axis, axis] += stiffness
                if i - j <= _BAND:
                    matrix.blocks[matrix.offset[i] + 3 * j + axis, axis] -= stiffness


@inline
def _times(blocks: np.ndarray, block: int, v: Vector) -> Vector:
    return dot(at(blocks, block), v), dot(at(blocks, block + 1), v), dot(at(blocks, block + 2), v)


@routine
def factorise(matrix: Stiffness, size: int) -> None:
    """Into L D Lᵀ, with the inverse of D on the diagonal."""
    _, first, offset, blocks, _ = matrix
    for i in range(size):
        own = offset[i]
        for j in range(first[i], i):
            for k in range(max(first[i], first[j]), j):
                for axis in range(3):
                    push(
                        blocks,
                        own + 3 * j + axis,
                        _times(blocks, offset[j] + 3 * k, at(blocks, own + 3 * k + axis)),
                        -1.0,
                    )
        x, y, z = at(blocks, own + 3 * i), at(blocks, own + 3 * i + 1), at(blocks, own + 3 * i + 2)
        for j in range(first[i], i):
            block, inverse = own + 3 * j, offset[j] + 3 * j
            a = _times(blocks, inverse, at(blocks, block))
            b = _times(blocks, inverse, at(blocks, block + 1))
            c = _times(blocks, inverse, at(blocks, block + 2))
            x = minus(x, _times(blocks, block, a))
            y = minus(y, _times(blocks, block, b))
            z = minus(z, _times(blocks, block, c))
            put(blocks, block, a)
            put(blocks, block + 1, b)
            put(blocks, block + 2, c)
        scale = 1 / dot(x, cross(y, z))
        put(blocks, own + 3 * i, scaled(cross(y, z), scale))
        put(blocks, own + 3 * i + 1, scaled(cross(z, x), scale))
        put(blocks, own + 3 * i + 2, scaled(cross(x, y), scale))


@inline
def _read(flat: np.ndarray, n: int) -> Vector:
    return flat[unsigned(3 * n)], flat[unsigned(3 * n + 1)], flat[unsigned(3 * n + 2)]


@inline
def _write(flat: np.ndarray, n: int, v: Vector) -> None:
    flat[unsigned(3 * n)], flat[unsigned(3 * n + 1)], flat[unsigned(3 * n + 2)] = v


@routine
def solve(matrix: Stiffness, size: int, flat: np.ndarray) -> None:
    """Divide `flat`, which holds x, y and z of each moving atom, by the factorised matrix."""
    _, first, offset, blocks, _ = matrix
    for i in range(size):
        v = _read(flat, i)
        for j in range(first[i], i):
            v = minus(v, _times(blocks, offset[i] + 3 * j, _read(flat, j)))
        _write(flat, i, v)
    for i in range(size):
        _write(flat, i, _times(blocks, offset[i] + 3 * i, _read(flat, i)))
    for i in range(size - 1, -1, -1):
        x, y, z = _read(flat, i)
        for j in range(first[i], i):
            block = offset[i] + 3 * j
            pull = blend(blend(at(blocks, block), x, at(blocks, block + 1), y), 1.0, at(blocks, block + 2), z)
            _write(flat, j, minus(_read(flat, j), pull))
