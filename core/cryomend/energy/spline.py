"""Reading a grid between its points: by cubic B-spline with a gradient, or linearly where speed matters more."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from cryomend.compiled import inline
from cryomend.energy.vectors import Vector

# The four basis functions as polynomials in the fraction: a row for each power, highest first.
BASIS = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
BASIS_SLOPE = BASIS[:3] * [[3], [2], [1]]
SLICES = 4
"""Maps of different B that a grid holds at each point. Four points of four slices fill one vector register."""


class Grid(NamedTuple):
    values: np.ndarray
    """(x, y, z, slices) float32 spline coefficients."""
    origin: Vector
    per_angstrom: Vector


def _contraction(slices: int) -> Any:
    """The 4 × 4 × 4 sum in explicit vector instructions, which LLVM does not find in numba's loops."""
    width, single, index = 4 * slices, ir.FloatType(), ir.IntType(32)
    vector = ir.VectorType(single, width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, corner, stride_x, stride_y, fractions, mixes, row = arguments
        flags = ("fast",)

        def load(number: int, array: Any, offset: Any) -> Any:
            data = context.make_array(signature.args[number])(context, builder, array).data
            return builder.load(builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), align=4)

        def lane(source: Any, which: int) -> Any:
            return builder.shuffle_vector(source, source, ir.Constant(ir.VectorType(index, width), [which] * width))

        def add_product(total: Any, a: Any, b: Any) -> Any:
            product = builder.fmul(a, b, flags=flags)
            return product if total is None else builder.fadd(total, product, flags=flags)

        def weights(axis: int, polynomial: np.ndarray) -> Any:
            fraction = builder.fptrunc(builder.extract_value(fractions, axis), single)
            fraction = lane(builder.insert_element(ir.Constant(vector, None), fraction, index(0)), 0)
            result, *rest = (ir.Constant(vector, np.repeat(power, slices).tolist()) for power in polynomial)
            for coefficients in rest:
                result = add_product(coefficients, result, fraction)
            return result

        (wx, dx), (wy, dy), (wz, dz) = ((weights(axis, BASIS), weights(axis, BASIS_SLOPE)) for axis in range(3))
        plain = along_x = along_y = None
        for i in range(4):
            plane = plane_slope = None
            for j in range(4):
                offset = builder.add(builder.mul(stride_x, corner.type(i)), builder.mul(stride_y, corner.type(j)))
                line = load(0, values, builder.add(corner, offset))
                plane = add_product(plane, line, lane(wy, j * slices))
                plane_slope = add_product(plane_slope, line, lane(dy, j * slices))
            plain = add_product(plain, plane, lane(wx, i * slices))
            along_x = add_product(along_x, plane, lane(dx, i * slices))
            along_y = add_product(along_y, plane_slope, lane(wx, i * slices))
        if slices > 1:
            mix = load(5, mixes, builder.mul(row, row.type(width)))
            wz, dz = add_product(None, wz, mix), add_product(None, dz, mix)
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(single, [single, vector]), f"llvm.vector.reduce.fadd.v{width}f32"
        )
        sums = [
            builder.fpext(builder.call(reduce, [single(0), add_product(None, a, b)], fastmath=flags), ir.DoubleType())
            for a, b in ((plain, wz), (along_x, wz), (along_y, wz), (plain, dz))
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    def contract(typing, values, corner, stride_x, stride_y, fractions, mixes, row):  # type: ignore[no-untyped-def]
        if values.dtype != types.float32 or mixes.dtype != types.float32 or values.layout != "C":
            raise TypingError("A grid must be contiguous float32.")
        whole = types.intp
        return types.UniTuple(types.float64, 4)(values, whole, whole, whole, fractions, mixes, whole), generate

    return intrinsic(contract)


_contract_one, _contract_slices = _contraction(1), _contraction(SLICES)


@inline
def _locate(grid: Grid, point: Vector) -> tuple[int, Vector]:
    """The flat index of the grid point below `point` and the fractions past it. The index is -1 near an edge."""
    x = (point[0] - grid.origin[0]) * grid.per_angstrom[0]
    y = (point[1] - grid.origin[1]) * grid.per_angstrom[1]
    z = (point[2] - grid.origin[2]) * grid.per_angstrom[2]
    nx, ny, nz, _ = grid.values.shape
    if not ((x >= 1) & (x < nx - 2) & (y >= 1) & (y < ny - 2) & (z >= 1) & (z < nz - 2)):
        return -1, (0.0, 0.0, 0.0)
    i, j, k = int(x), int(y), int(z)
    return (i * ny + j) * nz + k, (x - i, y - j, z - k)


@inline
def read_slices(grid: Grid, point: Vector, mixes: np.ndarray, level: int) -> tuple[float, Vector]:
    """Value and gradient of the slices, weighted by row `level` of `mixes`, which repeats them four times."""
    cell, fractions = _locate(grid, point)
    if cell < 0:
        return 0.0, (0.0, 0.0, 0.0)
    row = grid.values.shape[2] * SLICES
    plane = grid.values.shape[1] * row
    value, x, y, z = _contract_slices(
        grid.values, (cell - 1) * SLICES - plane - row, plane, row, fractions, mixes, level
    )
    return value, (x * grid.per_angstrom[0], y * grid.per_angstrom[1], z * grid.per_angstrom[2])


@inline
def read_cubic(grid: Grid, point: Vector) -> tuple[float, Vector]:
    """Value and gradient of a grid of one slice."""
    cell, fractions = _locate(grid, point)
    if cell < 0:
        return 0.0, (0.0, 0.0, 0.0)
    row = grid.values.shape[2]
    plane = grid.values.shape[1] * row
    value, x, y, z = _contract_one(grid.values, cell - 1 - plane - row, plane, row, fractions, grid.values, 0)
    return value, (x * grid.per_angstrom[0], y * grid.per_angstrom[1], z * grid.per_angstrom[2])


@inline
def read_linear(grid: Grid, point: Vector) -> float:
    """A rough value of a grid of one slice."""
    cell, (x, y, z) = _locate(grid, point)
    if cell < 0:
        return 0.0
    flat = grid.values.flat
    row = grid.values.shape[2]
    far = cell + grid.values.shape[1] * row
    low = (1 - y) * ((1 - x) * flat[cell] + x * flat[far]) + y * ((1 - x) * flat[cell + row] + x * flat[far + row])
    cell, far = cell + 1, far + 1
    high = (1 - y) * ((1 - x) * flat[cell] + x * flat[far]) + y * ((1 - x) * flat[cell + row] + x * flat[far + row])
    return low + z * (high - low)
