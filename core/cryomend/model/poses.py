"""Rigid moves. A pose is a (4, 4) matrix, and so is a symmetry operator."""

import numpy as np


def moved(xyz: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """`xyz` (n, 3) under one pose, or (poses, n, 3) under several."""
    return xyz @ pose[..., :3, :3].swapaxes(-1, -2) + pose[..., None, :3, 3]


def each_moved(xyz: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Each position under its own pose."""
    return np.einsum("...ij,...j->...i", poses[..., :3, :3], xyz) + poses[..., :3, 3]


def poses_about(centre: np.ndarray, rotations: np.ndarray, destination: np.ndarray) -> np.ndarray:
    """The poses that turn about `centre` by (..., 3, 3) `rotations` and carry it to `destination`."""
    poses = np.zeros((*rotations.shape[:-2], 4, 4))
    poses[..., :3, :3], poses[..., 3, 3] = rotations, 1
    poses[..., :3, 3] = destination - each_moved(centre, poses)
    return poses


def superposition(xyz: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The poses that best carry sets of points (..., n, 3) on to their targets (Kabsch 1976)."""
    centre, destination = xyz.mean(-2), target.mean(-2)
    u, _, vt = np.linalg.svd(target.swapaxes(-1, -2) @ (xyz - centre[..., None, :]))
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return poses_about(centre, u @ vt, destination)


def residue_frames(backbone: np.ndarray) -> np.ndarray:
    """From N, Cα and C (..., 3, 3), the poses that put the origin on Cα, C along x and N in the xy plane."""
    along, towards = backbone[..., 2, :] - backbone[..., 1, :], backbone[..., 0, :] - backbone[..., 1, :]
    normal = np.cross(along, towards)
    axes = np.stack([along, np.cross(normal, along), normal], -1)
    return poses_about(np.zeros(3), axes / (np.linalg.norm(axes, axis=-2, keepdims=True) + 1e-9), backbone[..., 1, :])
