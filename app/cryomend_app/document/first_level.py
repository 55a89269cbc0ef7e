"""The contour level that a map opens at. The thresholds were chosen by eye."""

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.model.model import Model
from cryomend.model.names import HYDROGENS
from cryomend_app.document.binning import sampled_values
from cryomend_app.document.open_map import Contents, Role

ENCLOSED_VOLUME = 5.0
"""Cubic ångströms for each atom inside the first contour: about a third of a protein's, at which side chains show."""


def first_level(contents: Contents, role: Role, model: Model | None) -> float:
    """A contour level at which the molecule shows and the noise does not."""
    if role == "difference":
        values = sampled_values(contents.density)
        return 3.5 * float(values[values != 0].std()) if values.any() else 1.0
    if model is not None:
        level = _level_enclosing(contents.density, model.xyz[~np.isin(model.element, HYDROGENS)])
        if level is not None and level > contents.mean + 0.5 * contents.sigma:
            return level
    values = sampled_values(contents.density)
    median, top = np.percentile(values, [50, 99.9])
    noise = 1.4826 * np.median(np.abs(values - median))  # σ, from the median deviation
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
