"""Triangles or lines, as arrays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

LEAN = 4


@dataclass(frozen=True, eq=False)
class Mesh:
    points: np.ndarray
    normals: np.ndarray
    cells: np.ndarray
    """(n, 3) triangles, anticlockwise seen from outside, or (n, 2) lines."""
    owner: np.ndarray
    """For each point, the atom whose colour it takes."""
    lean: np.ndarray
    """For each point, how far its colour leans to the residue before (to -LEAN) or after (to LEAN)."""

    @staticmethod
    def plain(points: np.ndarray, normals: np.ndarray, cells: np.ndarray, owner: np.ndarray | None = None) -> Mesh:
        owner = np.zeros(len(points), int) if owner is None else owner
        return Mesh(points, normals, cells, owner, np.zeros(len(points), np.int8))

    @staticmethod
    def empty() -> Mesh:
        return Mesh.plain(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.float32), np.zeros((0, 3), int))

    @staticmethod
    def of_copies(points: np.ndarray, normals: np.ndarray, cells: np.ndarray, owner: np.ndarray) -> Mesh:
        """Shapes with the same `cells`. `points` is (shapes, points of each, 3), and `owner` has one atom a shape."""
        count, size = points.shape[:2]
        return Mesh.plain(
            points.reshape(-1, 3).astype(np.float32),
            np.broadcast_to(normals, points.shape).reshape(-1, 3).astype(np.float32),
            (cells + size * np.arange(count)[:, None, None]).reshape(-1, cells.shape[1]),
            np.repeat(owner, size),
        )

    @staticmethod
    def joined(meshes: Iterable[Mesh]) -> Mesh:
        parts = [mesh for mesh in meshes if len(mesh.cells)]
        if len(parts) < 2:
            return parts[0] if parts else Mesh.empty()
        offsets = np.cumsum([0] + [len(part.points) for part in parts[:-1]])
        return Mesh(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.normals for part in parts]),
            np.concatenate([part.cells + offset for part, offset in zip(parts, offsets, strict=True)]),
            np.concatenate([part.owner for part in parts]),
            np.concatenate([part.lean for part in parts]),
        )

    def keep_points(self, keep: np.ndarray) -> Mesh:
        """The points of a boolean mask, and the cells that lie wholly among them."""
        cells = self.cells[np.logical_and.reduce([keep[corner] for corner in self.cells.T])]
        return Mesh(
            self.points[keep], self.normals[keep], (np.cumsum(keep) - 1)[cells], self.owner[keep], self.lean[keep]
        )

    def swollen(self, distance: float) -> Mesh:
        return replace(self, points=self.points + np.float32(distance) * self.normals)

    def moved(self, operator: np.ndarray) -> Mesh:
        rotation, shift = operator[:3, :3].astype(np.float32), operator[:3, 3].astype(np.float32)
        return replace(self, points=self.points @ rotation.T + shift, normals=self.normals @ rotation.T)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.maximum(np.einsum("...i,...i", vectors, vectors), 1e-12))[..., None]


def tube_cells(rings: int, sides: int) -> np.ndarray:
    """Triangles over `rings` rings of `sides` points, each ring anticlockwise round the tube's direction."""
    here = np.arange(sides) + sides * np.arange(rings - 1)[:, None]
    beside = np.roll(here, -1, axis=1)
    return np.stack([here, beside, beside + sides, here, beside + sides, here + sides], axis=-1).reshape(-1, 3)
