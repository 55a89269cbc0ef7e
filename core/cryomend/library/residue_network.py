"""A network that reads the density in a residue's own frame: whether it lies right, its type, and its neighbours."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cryomend.compiled import kernel
from cryomend.library.fragments import BOND_LENGTHS
from cryomend.library.tables import read_table
from cryomend.maps.flattening import FlatMap
from cryomend.model.geometry import placed_atoms
from cryomend.model.poses import moved, residue_frames

EXACT, WITHIN_1, WITHIN_2, ORIENTED = range(4)
TOLERANCES = np.array([(1.0, np.radians(30)), (1.0, np.inf), (2.0, np.inf), (2.0, np.radians(60))])
"""For each `correctness` logit: how far in Å a true Cα may lie, and by how much its frame may be turned."""
NEXT, PREVIOUS = range(2)
STEP_COUNT = 216
INPUT_COUNT = 896
OUTPUT_COUNTS = (4, 12, 20, 2 * STEP_COUNT)
NORM_EPSILON = 1e-6

_AT_ALPHA, _AT_CARBON, _AT_NITROGEN = np.radians([111.0, 116.6, 121.6])
RESTING_BACKBONE = np.array(
    [BOND_LENGTHS[0] * np.array([np.cos(_AT_ALPHA), np.sin(_AT_ALPHA), 0]), (0, 0, 0), *[(BOND_LENGTHS[1], 0, 0)] * 2]
)
"""What the offsets of N, CA, C and O start from, in the frame. That of O starts from C."""
# By judgement: how much a turn counts against a shift, and how far a neighbour may be from a step's end.
_ARM, _STEP_WIDTH, _ANY_STEP = 1.3, 0.7, 1e-4
_BATCH = 96  # residues, so that a layer's inputs stay in the cache


class Reading(NamedTuple):
    """What the map says at each of some residues. All but `correctness` are of the nearest true residue, if any."""

    correctness: np.ndarray
    """(residues, 4) logits: see `TOLERANCES`."""
    backbone: np.ndarray
    """(residues, 4, 3): where N, CA, C and O should be. Bond lengths are not kept."""
    restype: np.ndarray
    """(residues, 20) ln probabilities, which include how common each type is: see `restype_prior`."""
    steps: np.ndarray
    """(residues, 2, STEP_COUNT) ln probabilities of `step_torsions`, to the NEXT and to the PREVIOUS residue."""


def read_residues(flat: FlatMap, backbone: np.ndarray) -> Reading:
    """Read the map at each N, CA and C of `backbone` (residues, 3 or more, 3)."""
    frames = residue_frames(backbone)
    correctness, offsets, restype, steps = (np.empty((len(frames), count), np.float32) for count in OUTPUT_COUNTS)
    for first in range(0, len(frames), _BATCH):
        rows = slice(first, first + _BATCH)
        outputs = np.split(_forward(inputs_at(flat, frames[rows])), np.cumsum(OUTPUT_COUNTS[:-1]), 1)
        correctness[rows], offsets[rows], restype[rows] = outputs[0], outputs[1], _log_softmax(outputs[2])
        steps[rows] = _log_softmax(outputs[3].reshape(-1, STEP_COUNT)).reshape(-1, 2 * STEP_COUNT)
    atoms = moved(RESTING_BACKBONE + offsets.reshape(-1, 4, 3), frames)
    return Reading(correctness, atoms, restype, steps.reshape(-1, 2, STEP_COUNT))


def restype_prior() -> np.ndarray:
    """(20,) ln of each type's share in proteins. Take it from `Reading.restype` to score a known sequence."""
    return _weights()["restype_prior"]


def step_torsions() -> np.ndarray:
    """(STEP_COUNT, 3): ψ, ω and φ across the peptide of each step, in the chain's order whichever way it is taken."""
    return _weights()["step_torsions"]


def stepped(backbone: np.ndarray, torsions: np.ndarray, direction: int) -> np.ndarray:
    """N, CA and C of the NEXT or PREVIOUS residue, across peptides of `torsions` (..., 3). The two broadcast."""
    order = slice(None, None, 1 if direction == NEXT else -1)
    n_alpha, alpha_c, c_n = BOND_LENGTHS
    lengths = [c_n, *[n_alpha, alpha_c][order]]
    angles = [*[_AT_CARBON, _AT_NITROGEN][order], _AT_ALPHA]
    atoms = [backbone[..., atom, :] for atom in range(3)][order]
    for length, angle, torsion in zip(lengths, angles, np.moveaxis(torsions, -1, 0)[order], strict=True):
        atoms.append(placed_atoms(atoms[-3], atoms[-2], atoms[-1], length, angle, torsion))
    return np.stack(atoms[3:][order], -2)


def pose_keys(backbone: np.ndarray) -> np.ndarray:
    """(..., 9): points whose distance, in Å, says how unlike two residues' poses are."""
    frames = residue_frames(backbone)
    return np.concatenate([frames[..., :3, 3], _ARM * frames[..., :3, 0], _ARM * frames[..., :3, 1]], -1)


@cache
def step_backbones() -> np.ndarray:
    """(2, STEP_COUNT, 3, 3): the NEXT and the PREVIOUS residue, in a residue's own frame."""
    return np.array([stepped(RESTING_BACKBONE[:3], step_torsions(), direction) for direction in (NEXT, PREVIOUS)])


def step_odds(steps: np.ndarray, backbone: np.ndarray, neighbour: np.ndarray, direction: int) -> np.ndarray:
    """ln of the share of each residue's `steps` that lead to about where its `neighbour` is. It is 0 at best."""
    frames = residue_frames(backbone)
    keys = pose_keys((neighbour[:, :3] - frames[:, None, :3, 3]) @ frames[:, :3, :3]).astype(np.float32)
    ideal = pose_keys(step_backbones()[direction]).astype(np.float32)
    squared = (keys**2).sum(1)[:, None] + (ideal**2).sum(1) - 2 * _linear(keys, ideal)
    return np.log(np.exp(steps - squared / (2 * _STEP_WIDTH**2)).sum(1) + _ANY_STEP)


@cache
def sample_points() -> np.ndarray:
    """(3, points): a ball of about 9.5 Å round a point between Cα and Cβ, in the residue's frame.

    The lattice is body-centred cubic, which needs the fewest points for a given resolution.
    """
    corners = 2 * (np.indices((13, 13, 13)).reshape(3, -1).T - 6)
    lattice = np.concatenate([corners, corners + 1])
    # In tenths of an ångström, so that rounding cannot change the choice.
    squared_distance = ((10 * lattice - (-3, -4, -9)) ** 2).sum(1)
    nearest = np.argsort(squared_distance, kind="stable")[: INPUT_COUNT - 1]
    return np.ascontiguousarray(lattice[np.sort(nearest)].T, np.float32)


def inputs_at(flat: FlatMap, frames: np.ndarray) -> np.ndarray:
    """(frames, INPUT_COUNT): the density at `sample_points`, 0 outside the map, and then the resolution."""
    density, points = flat.density, sample_points()
    to_voxels = frames[:, :3].copy()
    to_voxels[:, :, 3] -= density.origin
    to_voxels = np.nan_to_num(to_voxels / density.voxel[:, None], nan=-1).clip(-1e6, 1e6).astype(np.float32, order="C")
    values = np.ascontiguousarray(density.values, np.float32).view()
    values.flags.writeable = False
    inputs = np.empty((len(frames), INPUT_COUNT), np.float32)
    _interpolate(values, to_voxels, points, np.empty_like(points), inputs)
    inputs[:, -1] = np.log(flat.resolution / 4)
    return inputs


@kernel
def _interpolate(
    values: np.ndarray, to_voxels: np.ndarray, points: np.ndarray, position: np.ndarray, inputs: np.ndarray
) -> None:
    nx, ny, nz = values.shape
    one = np.uintp(1)
    for frame in range(len(to_voxels)):
        for axis in range(3):
            a, b, c, shift = to_voxels[frame, axis]
            for point in range(points.shape[1]):
                position[axis, point] = a * points[0, point] + b * points[1, point] + c * points[2, point] + shift
        for point in range(points.shape[1]):
            x, y, z = position[0, point], position[1, point], position[2, point]
            if not (0 <= x < nx - 1 and 0 <= y < ny - 1 and 0 <= z < nz - 1):
                inputs[frame, point] = 0
                continue
            i, j, k = np.uintp(np.int32(x)), np.uintp(np.int32(y)), np.uintp(np.int32(z))
            x, y, z = x - np.floor(x), y - np.floor(y), z - np.floor(z)
            v00, v01 = values[i, j, k], values[i, j + one, k]
            v10, v11 = values[i + one, j, k], values[i + one, j + one, k]
            v00 += z * (values[i, j, k + one] - v00)
            v01 += z * (values[i, j + one, k + one] - v01)
            v10 += z * (values[i + one, j, k + one] - v10)
            v11 += z * (values[i + one, j + one, k + one] - v11)
            v00 += y * (v01 - v00)
            v10 += y * (v11 - v10)
            inputs[frame, point] = v00 + x * (v10 - v00)


@cache
def _weights() -> dict[str, np.ndarray]:
    return {name: array.astype(np.float32) for name, array in read_table("residue_network").items()}


def _forward(inputs: np.ndarray) -> np.ndarray:
    """Residual SwiGLU blocks (Shazeer 2020)."""
    weights = _weights()
    state = _linear(inputs, weights["first"]) + weights["first_bias"]
    for up, up_bias, down in zip(weights["up"], weights["up_bias"], weights["down"], strict=True):
        gate, value = np.split(_linear(_rms_norm(state), up) + up_bias, 2, 1)
        half = 0.5 * gate
        state += _linear(half * (1 + np.tanh(half)) * value, down)
    return _linear(_rms_norm(state), weights["last"]) + weights["last_bias"]


def _linear(inputs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """inputs @ matrix.T. BLAS would round it differently on each number of threads."""
    outputs = np.empty((len(inputs), len(matrix)), np.float32)
    _multiply(inputs, matrix, outputs)
    return outputs


@kernel
def _multiply(inputs: np.ndarray, matrix: np.ndarray, outputs: np.ndarray) -> None:
    """In tiles of three rows by four columns, whose sums stay in registers. Every layer's width divides by four."""
    last = len(inputs) - 1
    for j in range(0, len(matrix), 4):
        for a in range(0, len(inputs), 3):
            b, c = min(a + 1, last), min(a + 2, last)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
            for k in range(inputs.shape[1]):
                w0, w1, w2, w3 = matrix[j, k], matrix[j + 1, k], matrix[j + 2, k], matrix[j + 3, k]
                x, y, z = inputs[a, k], inputs[b, k], inputs[c, k]
                a0, a1, a2, a3 = a0 + x * w0, a1 + x * w1, a2 + x * w2, a3 + x * w3
                b0, b1, b2, b3 = b0 + y * w0, b1 + y * w1, b2 + y * w2, b3 + y * w3
                c0, c1, c2, c3 = c0 + z * w0, c1 + z * w1, c2 + z * w2, c3 + z * w3
            outputs[a, j], outputs[a, j + 1], outputs[a, j + 2], outputs[a, j + 3] = a0, a1, a2, a3
            outputs[b, j], outputs[b, j + 1], outputs[b, j + 2], outputs[b, j + 3] = b0, b1, b2, b3
            outputs[c, j], outputs[c, j + 1], outputs[c, j + 2], outputs[c, j + 3] = c0, c1, c2, c3


def _rms_norm(state: np.ndarray) -> np.ndarray:
    return state / np.sqrt((state * state).mean(1, keepdims=True) + NORM_EPSILON)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
