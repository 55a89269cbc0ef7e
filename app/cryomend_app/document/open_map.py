"""A map that is open, with what the window needs to draw it quickly."""

from __future__ import annotations

import hashlib
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cryomend.maps.density_map import DensityMap, check_finite
from cryomend.model.model import Model

Role = Literal["main", "half1", "half2", "test", "view", "difference"]
ROLE_NAMES: dict[Role, str] = {
    "main": "Refine against",
    "half1": "Half map 1",
    "half2": "Half map 2",
    "test": "Test map",
    "view": "View only",
    "difference": "Difference",
}
OVERVIEW_VOXELS = 204**3
ENCLOSED_VOLUME = 5.0
"""Cubic ångströms for each atom inside the first contour: about a third of a protein's, at which side chains show."""


@dataclass(frozen=True, eq=False)
class Contents:
    density: DensityMap
    overview: DensityMap
    """Binned until all of it contours at once."""
    counts: np.ndarray
    edges: np.ndarray
    """A histogram of the values."""
    mean: float
    sigma: float
    disputed: bool = False
    """Whether the header places the map in two ways, so that each new model must settle which."""

    @staticmethod
    def of(density: DensityMap) -> Contents:
        sample, overview = _sample(density), for_overview(density)
        for values in (overview.values, sample):  # the reader leaves a large map on the disk, unchecked
            check_finite(values, density.name)
        counts, edges = np.histogram(sample, 160)
        return Contents(density, overview, counts, edges, float(sample.mean()), float(sample.std()) or 1.0)

    @staticmethod
    def placed(density: DensityMap, model: Model | None) -> tuple[Contents, tuple[str, ...]]:
        """Where jobs would place it for `model`, with a note if there was a choice."""
        disputed, notes = density.other_origin is not None, tuple[str, ...]()
        if disputed and model:
            from cryomend.jobs.inputs import settle_origin  # slow to import, and seldom needed

            density, notes = settle_origin(model, density, 5.0)
        return replace(Contents.of(density), disputed=disputed), notes


@dataclass(frozen=True, eq=False)
class OpenMap:
    name: str
    role: Role
    path: Path | None
    """None for a map that was computed here, which a project then holds itself."""
    contents: Contents | None
    """None while a project's map cannot be found."""
    fingerprint: str = ""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


def fingerprint(density: DensityMap) -> str:
    """Tells maps apart without reading all of a large one. Projects store it, so it must never change."""
    step = 1 + max(density.values.shape) // 32
    values = density.values[::step, ::step, ::step].astype("<f4")
    return hashlib.sha256(repr(density.values.shape).encode() + values.tobytes()).hexdigest()[:16]


def for_overview(density: DensityMap) -> DensityMap:
    return binned(density, int(np.ceil((density.values.size / OVERVIEW_VOXELS) ** (1 / 3))))


def binned(density: DensityMap, factor: int) -> DensityMap:
    """The means of cubes of `factor` voxels a side, made a slice at a time: the map may be larger than memory."""
    if factor <= 1:
        return density
    order = np.argsort(np.abs(density.values.strides))[::-1]
    stored = density.values.transpose(order)
    shape = np.array(stored.shape) // factor
    means = np.empty(shape, np.float32)
    for index in range(shape[0]):
        slab = stored[index * factor : (index + 1) * factor, : shape[1] * factor, : shape[2] * factor]
        plane = slab.sum(axis=0, dtype=np.float32)
        rows = np.add.reduce([plane[offset::factor] for offset in range(factor)])
        means[index] = np.add.reduce([rows[:, offset::factor] for offset in range(factor)]) / factor**3
    origin = density.origin + density.voxel * (factor - 1) / 2
    return replace(density, values=means.transpose(np.argsort(order)), voxel=density.voxel * factor, origin=origin)


def matching_level(density: DensityMap, level: float, coarse: DensityMap) -> float:
    """The level of a binned copy that encloses as much as `level` does in `density`: binning lowers the peaks."""
    if coarse is density or not 0 < (below := (_sample(density) <= level).mean()) < 1:
        return level
    return float(np.quantile(_sample(coarse), below))


def first_level(contents: Contents, role: Role, model: Model | None) -> float:
    """A contour level at which the molecule shows and the noise does not."""
    if role == "difference":
        values = _sample(contents.density)
        return 3.5 * float(values[values != 0].std()) if values.any() else 1.0
    if model is not None:
        level = _level_enclosing(contents.density, model.xyz[model.element != "H"])
        if level is not None and level > contents.mean + 0.5 * contents.sigma:
            return level
    values = _sample(contents.density)
    median, top = np.percentile(values, [50, 99.9])
    noise = 1.4826 * np.median(np.abs(values - median))
    return float(min(median + max(4 * noise, 0.4 * (top - median)), top))


def _level_enclosing(density: DensityMap, xyz: np.ndarray) -> float | None:
    """The level that encloses ENCLOSED_VOLUME for each atom, of the space within a few ångströms of the atoms."""
    if not len(xyz):
        return None
    cell, random = 5.0, np.random.default_rng(0)
    cells = np.unique(np.floor(xyz / cell).astype(np.int32).view("V12")).view(np.int32).reshape(-1, 3)
    points = (cells[random.integers(len(cells), size=40_000)] + random.random((40_000, 3))) * cell
    voxels = np.round((points - density.origin) / density.voxel).astype(int)
    inside = ((voxels >= 0) & (voxels < density.values.shape)).all(axis=1)
    if inside.mean() < 0.5:
        return None
    share = min(0.5, ENCLOSED_VOLUME * len(xyz) / (len(cells) * cell**3))
    return float(np.quantile(density.values[tuple(voxels[inside].T)].astype(np.float32), 1 - share))


def _sample(density: DensityMap) -> np.ndarray:
    step = max(1, round((density.values.size / 1e6) ** (1 / 3)))
    return density.values[::step, ::step, ::step].astype(np.float32).ravel(order="K")
