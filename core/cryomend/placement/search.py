"""Finding where one rigid body fits: near where it is, or anywhere in a map."""

from contextlib import closing

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cryomend.compiled import kernel
from cryomend.executor.cores import spread
from cryomend.maps.density_map import DensityMap
from cryomend.model.poses import moved, poses_about
from cryomend.placement.bodies import climb
from cryomend.placement.fit_map import FitMaps
from cryomend.placement.points import Points
from cryomend.progress import Progress

# In Å between the centres that the scan tries: within the reach of a climb in the coarse map.
_STEP = 2.6
# How many points stand for a body at each stage.
_SCAN_POINTS, _COARSE_POINTS, _FINE_POINTS = 160, 300, 2500
_SWINGS = 1500
# Centres and rotations taken at a time. A chunk's sums stay in the fastest cache.
_CHUNK = 512
_BATCH = 256
# A signed byte then holds five standard deviations.
_LEVELS_PER_SIGMA = 24
# An RMS distance in Å.
_SAME_POSE = 2.0
_SPIRAL_ROOT = 1.533751168755204  # of x⁴ = x + 4
CONVINCING = 8.5
"""A z-score. Searches of other proteins' maps stayed under 7, and those of mirrored maps nearly always under 8."""
BEYOND_DOUBT = 12.0
"""The z-score from which the other hand need not be tried."""


def spread_rotations(count: int) -> np.ndarray:
    """(count, 3, 3), evenly spread by a super-Fibonacci spiral (Alexa 2022)."""
    step = np.arange(count) + 0.5
    inner, outer = np.sqrt(step / count), np.sqrt(1 - step / count)
    a, b = 2 * np.pi * step / np.sqrt(2), 2 * np.pi * step / _SPIRAL_ROOT
    quaternions = np.column_stack([inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)])
    return Rotation.from_quat(quaternions).as_matrix()


def fit_of(density: DensityMap, points: Points) -> float:
    """The map's weighted mean at the points, as they lie."""
    return float(climb(density, points.xyz, points.weight, np.eye(4)[None], 1)[1][0])


def search_nearby(maps: FitMaps, points: Points, reach: float, starts: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct poses and their fits, best first, from starts that turn and shift the points by up to about `reach`."""
    random = np.random.default_rng(0)
    turn, shift = random.normal(size=(2, starts, 3)) * np.linspace(0, 0.5 * reach, starts)[:, None]
    rotations = Rotation.from_rotvec(turn / points.radius).as_matrix()
    return refine_poses(maps, points, poses_about(points.centre, rotations, points.centre + shift), 2 + starts // 8)


def search_about(maps: FitMaps, points: Points, pivot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct poses and their fits, best first, from starts that swing the points about `pivot` by up to 120°."""
    rotations = spread_rotations(_SWINGS)
    poses = poses_about(pivot, rotations[np.trace(rotations, axis1=1, axis2=2) > 0], pivot)
    sample = points.thinned(_SCAN_POINTS // 2)
    poses, fits = climb(maps.coarse, sample.xyz, sample.weight, poses, 12)
    return refine_poses(maps, points, poses[np.argsort(-fits, kind="stable")[:60]], 15)


def search_everywhere(maps: FitMaps, points: Points, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Distinct poses and their fits, best first, from a scan of all rotations and translations."""
    # So many leave the nearest rotation under 2 Å from the right one, for a body of up to 20 Å radius.
    rotations = spread_rotations(int(np.clip(points.radius**3, 1500, 8000)))
    centres, scores = _scan(maps.coarse, points.thinned(_SCAN_POINTS).xyz - points.centre, rotations, progress)
    best = np.argsort(-scores, kind="stable")[:500]
    return refine_poses(maps, points, poses_about(points.centre, rotations[best], centres[best]), 60)


def refine_poses(maps: FitMaps, points: Points, poses: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit `poses` in the coarse map, and the best `keep` of them in the fine one."""
    for density, count in ((maps.coarse, _COARSE_POINTS), (maps.fine, _FINE_POINTS)):
        sample = points.thinned(max(count, int(points.size)))
        poses, fits = climb(density, sample.xyz, sample.weight, poses)
        order = np.argsort(-fits, kind="stable")
        kept = order[_distinct(moved(points.thinned(16).xyz, poses[order]), keep)]
        poses, fits = poses[kept], fits[kept]
    return poses, fits


def _distinct(placed: np.ndarray, count: int) -> list[int]:
    chosen: list[int] = []
    left = np.arange(len(placed))
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        left = left[((placed[left] - placed[left[0]]) ** 2).sum(2).mean(1) > _SAME_POSE**2]
    return chosen


def _scan(
    density: DensityMap, arms: np.ndarray, rotations: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """For each rotation of `arms`, the best centre on a lattice and the sum of the map at the points.

    The map is held as bytes on eight lattices, half a step apart, each flattened. A point then adds one run of bytes
    to the scores of a run of centres, which for so few points is several times faster than a Fourier transform.
    """
    shape = np.ceil(density.voxel * density.values.shape / _STEP).astype(int) + 2
    halves = ndimage.affine_transform(density.values, np.diag(_STEP / 2 / density.voxel), 0, tuple(2 * shape), order=1)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    margin = int(np.linalg.norm(arms, axis=1).max() / _STEP + 2) * strides.sum() + _CHUNK
    levels = np.clip(np.rint(halves * _LEVELS_PER_SIGMA), -127, 127).astype(np.int8)
    phases = levels.reshape(shape[0], 2, shape[1], 2, shape[2], 2).transpose(1, 3, 5, 0, 2, 4).reshape(8, -1)
    lattices = np.pad(phases, ((0, 0), (margin, margin)))
    contrast = ndimage.gaussian_filter(np.maximum(halves[::2, ::2, ::2], 0) ** 2, 6 / _STEP).ravel()
    chunks = np.unique(np.flatnonzero(contrast >= 0.25 * contrast.max()) // _CHUNK) * _CHUNK
    arms = arms[: len(arms) // 4 * 4]
    where, scores = np.zeros(len(rotations), np.int64), np.full(len(rotations), -(1 << 15), np.int64)

    def scan_batch(first: int) -> int:
        batch = slice(first, first + _BATCH)
        half_steps = np.rint(arms @ rotations[batch].swapaxes(1, 2) * (2 / _STEP)).astype(np.int64)
        offsets = (half_steps & 1) @ [4, 2, 1] * lattices.shape[1] + (half_steps >> 1) @ strides + margin
        _best_centres(lattices.ravel(), offsets, chunks, np.empty(_CHUNK, np.int16), where[batch], scores[batch])
        return first

    with closing(spread(scan_batch, range(0, len(rotations), _BATCH))) as scanned:
        for first in scanned:
            progress.report("Searching the map", first / len(rotations))
    index = np.column_stack(np.unravel_index(np.minimum(where, shape.prod() - 1), tuple(shape)))
    return density.origin + index * _STEP, scores


@kernel
def _best_centres(
    levels: np.ndarray, offsets: np.ndarray, chunks: np.ndarray, sums: np.ndarray, where: np.ndarray, best: np.ndarray
) -> None:
    for chunk in chunks:
        for rotation in range(len(offsets)):
            for i in range(len(sums)):
                sums[i] = 0
            for point in range(0, offsets.shape[1], 4):
                a, b = levels[chunk + offsets[rotation, point] :], levels[chunk + offsets[rotation, point + 1] :]
                c, d = levels[chunk + offsets[rotation, point + 2] :], levels[chunk + offsets[rotation, point + 3] :]
                for i in range(len(sums)):
                    sums[i] += a[i] + b[i] + c[i] + d[i]
            top = sums[0]
            for i in range(len(sums)):
                top = max(top, sums[i])
            if top > best[rotation]:
                for i in range(len(sums)):
                    if sums[i] == top:
                        best[rotation], where[rotation] = top, chunk + i
