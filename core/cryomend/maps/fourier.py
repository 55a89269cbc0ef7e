"""The Fourier coefficients of a box out to a resolution, their shells, and the correlation in each shell."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import fft

from cryomend.maps.density_map import DensityMap

# A shell is one reciprocal step wide, within bounds set by judgement.
_FEWEST_SHELLS, _MOST_SHELLS = 8, 60
_SAMPLES_PER_RESOLUTION = 3.0


class FourierBox:
    """The coefficients of `grid`'s cell from the first beyond F(000) out to `resolution`, as flat arrays.

    They are the half that `rfftn` keeps, in its sign convention and with the origin at the first voxel, scaled by the
    voxel's volume so that they do not depend on the sampling. Shells are of equal width in 1/d and never empty.
    """

    def __init__(self, grid: DensityMap, resolution: float) -> None:
        self.grid = grid
        self.shape = grid.values.shape
        self.cell = np.array(self.shape) * grid.voxel
        self.resolution = max(resolution, 2 * float(grid.voxel.min()))
        reach = np.minimum((self.cell / self.resolution).astype(int), (np.array(self.shape) - 1) // 2)
        axes = [np.arange(-reach[0], reach[0] + 1), np.arange(-reach[1], reach[1] + 1), np.arange(reach[2] + 1)]
        x, y, z = np.ix_(*((axis / edge).astype(np.float32) ** 2 for axis, edge in zip(axes, self.cell, strict=True)))
        s2 = x + y + z
        inside = np.nonzero((s2 > 0) & (s2 <= self.resolution**-2))
        self.hkl = tuple(axis[index] for axis, index in zip(axes, inside, strict=True))
        self.s2: np.ndarray = s2[inside]
        """1/d² of each coefficient."""
        self.multiplicity = np.where(self.hkl[2] > 0, np.float32(2), np.float32(1))
        """2 where a coefficient also stands for its Friedel mate."""
        s = np.sqrt(self.s2)
        wanted = int(np.clip(self.cell.min() / self.resolution, _FEWEST_SHELLS, _MOST_SHELLS))
        shell = np.minimum((s * (wanted * self.resolution)).astype(np.intp), wanted - 1)
        self.shell = (np.cumsum(np.bincount(shell) > 0) - 1)[shell]
        self.counts = np.bincount(self.shell, self.multiplicity)
        self.frequency = self.shell_mean(s)
        """Mean 1/d of each shell."""
        samples = np.ceil(self.cell * _SAMPLES_PER_RESOLUTION / self.resolution)
        self.fine_shape = tuple(fft.next_fast_len(int(count), real=True) for count in samples)
        """A sampling of the cell on which atoms can be drawn and splines read."""
        self._positions: dict[tuple[int, ...], np.ndarray] = {}

    @cached_property
    def observed(self) -> np.ndarray:
        """The coefficients of `grid` itself."""
        return self.transform(self.grid.values)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """The coefficients of `values`, which may sample the cell on any grid that is fine enough."""
        coefficients = fft.rfftn(values.astype(np.float32, copy=False)).ravel()[self._position(values.shape)]
        return coefficients * np.float32(self.cell.prod() / values.size)

    def spread(self, coefficients: np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """A value for each coefficient, laid out as `rfftn` lays out a grid of `shape`, with zeros elsewhere."""
        shape = shape or self.shape
        full = np.zeros((*shape[:2], shape[2] // 2 + 1), coefficients.dtype)
        full.ravel()[self._position(shape)] = coefficients
        return full

    def synthesise(self, coefficients: np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """The inverse of `transform`."""
        shape = shape or self.shape
        scaled = (coefficients * np.float32(np.prod(shape) / self.cell.prod())).astype(np.complex64, copy=False)
        return fft.irfftn(self.spread(scaled, shape), shape, overwrite_x=True)

    def to_map(self, coefficients: np.ndarray, name: str = "") -> DensityMap:
        return replace(self.grid, values=self.synthesise(coefficients), name=name)

    def shell_mean(self, per_coefficient: np.ndarray) -> np.ndarray:
        return np.bincount(self.shell, per_coefficient * self.multiplicity) / self.counts

    def cross_power(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.shell_mean(first.real * second.real + first.imag * second.imag)

    def power(self, coefficients: np.ndarray) -> np.ndarray:
        return self.cross_power(coefficients, coefficients)

    def fsc(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Re Σ F₁ F₂* / √(Σ|F₁|² Σ|F₂|²) in each shell, and 0 where either is empty."""
        return ratio(self.cross_power(first, second), np.sqrt(self.power(first) * self.power(second)))

    def interpolate(self, per_shell: np.ndarray) -> np.ndarray:
        """A curve given by shell, read at each coefficient."""
        return np.interp(self.s2, self.frequency**2, per_shell).astype(np.float32)

    def amplitude(self, coefficients: np.ndarray) -> np.ndarray:
        """The RMS amplitude round each coefficient: smooth in 1/d, and never 0."""
        power = self.power(coefficients)
        return np.exp(0.5 * self.interpolate(np.log(np.maximum(power, 1e-12 * power.max() + 1e-40))))

    def _position(self, shape: tuple[int, ...]) -> np.ndarray:
        if shape not in self._positions:
            self._positions[shape] = np.ravel_multi_index(self.hkl, (*shape[:2], shape[2] // 2 + 1), mode="wrap")
        return self._positions[shape]


def resolution_at(frequency: np.ndarray, curve: np.ndarray, threshold: float) -> float | None:
    """Where a curve that has been above `threshold` first falls below it, in ångströms. None if it never does."""
    above = curve >= threshold
    falls = np.flatnonzero(above[:-1] & ~above[1:])
    if not len(falls):
        return None
    shells = [falls[0] + 1, falls[0]]
    return float(1 / np.interp(threshold, curve[shells], frequency[shells]))


def resolution_past_dips(frequency: np.ndarray, curve: np.ndarray, threshold: float) -> float | None:
    """The same, passing over dips that later shells more than make up for. A model without its neighbours has them."""
    excess = np.cumsum((curve - threshold) * frequency**2)
    last_good = int(np.where(curve >= threshold, excess, -np.inf).argmax())
    return resolution_at(frequency[last_good:], curve[last_good:], threshold)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and 0 where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
