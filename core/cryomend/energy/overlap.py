"""K, the overlap of two atoms in the weighted map: a short radial function, fitted to the weights of the shells."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, kernel

KERNEL_BINS = 48
"""K is tabulated as a quadratic in each of these bins of r²."""
# A plain table of this many bins serves for drawing K on a grid.
PROFILE_BINS = 512
_TERMS = 5


class Kernels(NamedTuple):
    """Functions that end smoothly at `reach`, each a blend of the same few terms."""

    reach: float
    blends: np.ndarray
    """(kernels, terms)."""

    @classmethod
    def fitted(cls, reach: float, s: np.ndarray, spectra: np.ndarray, care: np.ndarray) -> "Kernels":
        """Those whose transforms are nearest to `spectra` (kernels, s), with errors weighted by `care`."""
        terms = cls(reach, np.eye(_TERMS)).spectra(s)
        return cls(reach, np.linalg.lstsq((terms * care).T, (spectra * care).T)[0].T)

    def values(self, squared: np.ndarray) -> np.ndarray:
        """(kernels, points), at r² = `squared` × reach²."""
        return self.blends @ (np.cos(np.outer(np.arange(_TERMS), np.pi * np.sqrt(squared))) * (1 - squared) ** 2)

    def spectra(self, s: np.ndarray) -> np.ndarray:
        r = (np.arange(48) + 0.5) * self.reach / 48
        return (self.values((r / self.reach) ** 2) * 4 * np.pi * r**2 * (r[1] - r[0])) @ np.sinc(2 * np.outer(r, s))

    def table(self) -> np.ndarray:
        values = self.values(np.linspace(0, 1, 2 * KERNEL_BINS + 1))
        start, middle, end = values[:, :-1:2], values[:, 1::2], values[:, 2::2]
        square = 2 * (start + end) - 4 * middle
        return np.stack([start, end - start - square, square, np.zeros_like(start)], -1).astype(np.float32)

    def profiles(self) -> np.ndarray:
        """The values at the middles of `PROFILE_BINS` bins of r², for `add_profiles`."""
        return self.values(profile_points()).astype(np.float32)


def profile_points() -> np.ndarray:
    return (np.arange(PROFILE_BINS) + 0.5) / PROFILE_BINS


@inline
def read_overlap(table: np.ndarray, levels: int, position: float) -> tuple[float, float]:
    """K and its slope at `position`, which is r² in bins and under `KERNEL_BINS`."""
    row, column = np.uintp(levels), np.uintp(np.int32(position))
    fraction = position - np.int32(position)
    linear, square = table[row, column, 1], fraction * table[row, column, 2]
    return table[row, column, 0] + fraction * (linear + square), linear + 2 * square


@kernel
def add_profiles(
    values: np.ndarray,
    origin: tuple[float, float, float],
    per_angstrom: tuple[float, float, float],
    xyz: np.ndarray,
    strength: np.ndarray,
    which: np.ndarray,
    profiles: np.ndarray,
    reach: float,
) -> None:
    """Add a radial function round each atom: row `which` of `profiles`, times `strength`."""
    (nx, ny, nz), (px, py, pz), per_bin = values.shape, per_angstrom, PROFILE_BINS / reach**2
    for atom in range(len(strength)):
        x, y, z = xyz[atom, 0] - origin[0], xyz[atom, 1] - origin[1], xyz[atom, 2] - origin[2]
        if strength[atom] == 0 or min(x, y, z) < -reach or max(x - nx / px, y - ny / py, z - nz / pz) > reach:
            continue
        factor, profile = np.float32(strength[atom]), profiles[which[atom]]
        # Every line has the same length, so its loop is never mispredicted. Beyond `reach` the profile is nil.
        low, high = max(0, math.ceil((z - reach) * pz)), min(nz, int((z + reach) * pz) + 1)
        first, step = low / pz - z, 1 / pz
        for i in range(max(0, math.ceil((x - reach) * px)), min(nx, int((x + reach) * px) + 1)):
            for j in range(max(0, math.ceil((y - reach) * py)), min(ny, int((y + reach) * py) + 1)):
                planar = (i / px - x) ** 2 + (j / py - y) ** 2
                if planar < reach * reach:
                    line = values[i, j]
                    squared = (planar + first**2) * per_bin
                    rise = (2 * first + step) * step * per_bin
                    for k in range(low, high):
                        line[np.uintp(k)] += factor * profile[np.uintp(min(int(squared), PROFILE_BINS - 1))]
                        squared, rise = squared + rise, rise + 2 * step * step * per_bin
