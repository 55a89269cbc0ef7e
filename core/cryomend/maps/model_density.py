"""The structure factors and the density of atoms that scatter electrons, and gradients with respect to the atoms.

An element's form factor is taken as carbon's times the one Gaussian that best turns carbon's into it out to the
resolution. Each atom is then one separable Gaussian on a grid, and carbon's curve is applied after the transform.
"""

from functools import lru_cache

import gemmi
import numpy as np

from cryomend.compiled import inline, kernel
from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.model.model import Model

# On a grid of `FourierBox.fine_shape`, a Gaussian of B = 9 d² has aliases of exp(-6.75) of its value at the limit d.
_SHARPEST_B_PER_SQUARED_RESOLUTION = 9.0
_REACH_IN_SIGMAS = 4.3  # where a Gaussian is down to 1e-4 of its peak


def form_factor(element: str, s2: np.ndarray) -> np.ndarray:
    """Σ a exp(-b s²/4) from International Tables C, 4.3.2.2. Untabulated elements count as carbon."""
    table = gemmi.Element(element if 0 < gemmi.Element(element).atomic_number <= 98 else "C").c4322
    return np.asarray(sum(a * np.exp(-b / 4 * s2) for a, b in zip(table.a, table.b, strict=True)))


@lru_cache(maxsize=1024)
def _relative_to_carbon(element: str, resolution: float) -> tuple[float, float]:
    s2 = np.linspace(0, 1 / resolution, 16) ** 2
    slope, intercept = np.polyfit(s2, np.log(form_factor(element, s2) / form_factor("C", s2)), 1)
    return float(np.exp(intercept)), float(-4 * slope)


class Scatterers:
    """Atoms of fixed element and occupancy in a periodic box."""

    def __init__(self, box: FourierBox, element: np.ndarray, occupancy: np.ndarray | float = 1.0) -> None:
        self.box = box
        symbols, kind = np.unique(element, return_inverse=True)
        relative = np.array([_relative_to_carbon(str(symbol), box.resolution) for symbol in symbols]).reshape(-1, 2)
        self.weight = relative[kind, 0] * occupancy
        self._extra_b = relative[kind, 1]
        self._shape = box.fine_shape
        self._spacing = box.cell / self._shape
        self._carbon = form_factor("C", box.s2)
        self.mean_density = np.float32(self.weight.sum() * form_factor("C", np.zeros(())) / box.cell.prod())
        """F(000) over the volume, which the box's coefficients leave out."""

    def structure_factors(self, xyz: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Σ occupancy f(s) exp(-B s²/4) exp(-2πi s·(x - origin)) for each of the box's coefficients."""
        variance, correction = self._widths(b)
        values = np.zeros(self._shape, np.float32)
        _add_gaussians(values, self._spacing, xyz - self.box.grid.origin, variance, self.weight, self._scratch())
        return self.box.transform(values) * correction

    def gradient(self, xyz: np.ndarray, b: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(atoms, 4): the derivatives by x, y, z and B of Σ multiplicity Re(F conj(coefficients))."""
        variance, correction = self._widths(b)
        values = self.box.synthesise(coefficients * correction, self._shape)
        gradient = np.empty((len(xyz), 4))
        _overlap_gradient(values, self._spacing, xyz - self.box.grid.origin, variance, gradient, self._scratch())
        gradient[:, 3] /= 8 * np.pi**2
        return gradient * (self.weight * self._spacing.prod() * self.box.cell.prod())[:, None]

    def _scratch(self) -> np.ndarray:
        """Room for the three rows of `_profile` along each axis."""
        return np.empty((3, 3, max(self._shape)), np.float32)

    def _widths(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Variances that the grid can sample, and the factor that takes that blur away again."""
        total = b + self._extra_b
        blur = float(_SHARPEST_B_PER_SQUARED_RESOLUTION * self.box.resolution**2 - total.min(initial=1e3))
        return (total + blur) / (8 * np.pi**2), self._carbon * np.exp(blur / 4 * self.box.s2)


def structure_factors(model: Model, box: FourierBox) -> np.ndarray:
    return Scatterers(box, model.element, model.occupancy).structure_factors(model.xyz, model.b)


def map_and_model(model: Model, density: DensityMap, resolution: float) -> tuple[DensityMap, DensityMap]:
    """The box of `density` round the model, and the model's density on it."""
    margin = max(1.5 * resolution, 6.0)  # room for the atoms' tails and their first ripples
    box = FourierBox(density.around(model.xyz, margin), resolution)
    atoms = Scatterers(box, model.element, model.occupancy)
    calculated = box.to_map(atoms.structure_factors(model.xyz, model.b), "model")
    calculated.values[...] += atoms.mean_density
    return box.grid, calculated


@inline
def _profile(centre: float, variance: float, spacing: float, size: int, rows: np.ndarray) -> tuple[int, int]:
    """Fill `rows` with a normalised Gaussian along one axis, and with its derivatives by centre and by variance.

    Returns the first voxel that it reaches, and how many.
    """
    reach = _REACH_IN_SIGMAS * np.sqrt(variance)
    first = int(np.ceil((centre - reach) / spacing))
    count = min(int(np.floor((centre + reach) / spacing)) - first + 1, size)
    if count == size:
        first = int(np.ceil(centre / spacing - size / 2))
    offset = first * spacing - centre
    # Successive values of a Gaussian differ by factors that form a geometric series.
    value = np.exp(-0.5 * offset * offset / variance) / np.sqrt(2 * np.pi * variance)
    factor = np.exp(-(offset + 0.5 * spacing) * spacing / variance)
    decay = np.exp(-spacing * spacing / variance)
    for step in range(count):
        slope = offset / variance
        rows[0, step] = value
        rows[1, step] = value * slope
        rows[2, step] = value * 0.5 * (slope * slope - 1 / variance)
        value *= factor
        factor *= decay
        offset += spacing
    return first % size, count


@kernel
def _add_gaussians(
    values: np.ndarray, spacing: np.ndarray, xyz: np.ndarray, variance: np.ndarray, weight: np.ndarray, rows: np.ndarray
) -> None:
    nx, ny, nz = values.shape
    for atom in range(len(xyz)):
        x0, x_count = _profile(xyz[atom, 0], variance[atom], spacing[0], nx, rows[0])
        y0, y_count = _profile(xyz[atom, 1], variance[atom], spacing[1], ny, rows[1])
        z0, z_count = _profile(xyz[atom, 2], variance[atom], spacing[2], nz, rows[2])
        unwrapped = min(z_count, nz - z0)
        for i in range(x_count):
            x = np.uintp(x0 + i if x0 + i < nx else x0 + i - nx)
            along_x = np.float32(weight[atom]) * rows[0, 0, i]
            for j in range(y_count):
                y = np.uintp(y0 + j if y0 + j < ny else y0 + j - ny)
                along_xy = along_x * rows[1, 0, j]
                for k in range(unwrapped):
                    values[x, y, np.uintp(z0 + k)] += along_xy * rows[2, 0, k]
                for k in range(unwrapped, z_count):
                    values[x, y, z0 + k - nz] += along_xy * rows[2, 0, k]


@kernel
def _overlap_gradient(
    values: np.ndarray,
    spacing: np.ndarray,
    xyz: np.ndarray,
    variance: np.ndarray,
    gradient: np.ndarray,
    rows: np.ndarray,
) -> None:
    nx, ny, nz = values.shape
    for atom in range(len(xyz)):
        x0, x_count = _profile(xyz[atom, 0], variance[atom], spacing[0], nx, rows[0])
        y0, y_count = _profile(xyz[atom, 1], variance[atom], spacing[1], ny, rows[1])
        z0, z_count = _profile(xyz[atom, 2], variance[atom], spacing[2], nz, rows[2])
        unwrapped = min(z_count, nz - z0)
        by_x = by_y = by_z = by_variance = 0.0
        for i in range(x_count):
            x = np.uintp(x0 + i if x0 + i < nx else x0 + i - nx)
            for j in range(y_count):
                y = np.uintp(y0 + j if y0 + j < ny else y0 + j - ny)
                plain = slope = width = np.float32(0)
                for k in range(z_count):
                    value = values[x, y, np.uintp(z0 + k if k < unwrapped else z0 + k - nz)]
                    plain += value * rows[2, 0, k]
                    slope += value * rows[2, 1, k]
                    width += value * rows[2, 2, k]
                along_x, along_y = rows[0, 0, i], rows[1, 0, j]
                by_x += plain * rows[0, 1, i] * along_y
                by_y += plain * along_x * rows[1, 1, j]
                by_z += slope * along_x * along_y
                by_variance += plain * (rows[0, 2, i] * along_y + along_x * rows[1, 2, j]) + width * along_x * along_y
        gradient[atom, 0], gradient[atom, 1], gradient[atom, 2], gradient[atom, 3] = by_x, by_y, by_z, by_variance
