import numba
import numpy as np
import pytest
from scipy import ndimage

from conformations import conformation_of
from cryomend.energy.likelihood import LEVELS, USUAL_LEVEL, b_per_level
from cryomend.energy.minimiser.minimise import Weights
from cryomend.energy.spline import Grid, read_cubic, read_linear, read_slices
from cryomend.maps.model_density import Scatterers

DENSITY = Weights(1.0, *[0.0] * 8)


@numba.njit
def readings(sliced, single, mixes, point):
    return read_slices(sliced, point, mixes, 1), read_cubic(single, point), read_linear(single, point)


def test_splines_agree_with_scipy_and_with_finite_differences():
    generator = np.random.default_rng(0)
    values, mixes = generator.normal(size=(9, 8, 7, 4)).astype("f4"), generator.normal(size=(2, 4)).astype("f4")
    mixed, origin, per_angstrom = values @ mixes[1], (1.0, -2.0, 3.0), (0.9, 1.1, 1.3)
    grids = Grid(values, origin, per_angstrom), Grid(mixed[..., None].copy(), origin, per_angstrom)

    def expected(point, order):
        return ndimage.map_coordinates(
            mixed, ((point - origin) * per_angstrom)[:, None], float, order, prefilter=False
        )[0]

    for point in generator.uniform(1.1, 4.9, (20, 3)) / per_angstrom + origin:
        sliced, single, linear = readings(*grids, np.tile(mixes, 4), tuple(point))
        slope = [(expected(point + step, 3) - expected(point - step, 3)) / 2e-4 for step in 1e-4 * np.eye(3)]
        for value, gradient in (sliced, single):
            assert [value, *gradient] == pytest.approx([expected(point, 3), *slope], abs=1e-4)
        assert linear == pytest.approx(expected(point, 1), abs=1e-5)
    for outside in ((-50.0, 0.0, 5.0), (3.0, 0.0, np.nan)):
        assert readings(*grids, np.tile(mixes, 4), outside) == ((0, (0, 0, 0)), (0, (0, 0, 0)), 0)


@pytest.mark.parametrize("levels", ["usual", "varied"])
def test_the_fast_score_ranks_moves_as_the_likelihood_in_fourier_space_does(protein, density, resolution, levels):
    level = np.full(protein.atom_count, USUAL_LEVEL) if levels == "usual" else protein.residue_of_atom // 5 % LEVELS
    c = conformation_of(protein, density, level=level)
    scaled, box = c.likelihood.scaled, c.likelihood.box
    atoms = Scatterers(box, np.full(len(c.xyz), "C"), c.fields.scattering)
    b = (level - USUAL_LEVEL) * b_per_level(resolution)
    scale, residual = scaled.compare(atoms.structure_factors(c.xyz, b))
    weight = box.multiplicity * box.interpolate(0.5 * scaled.filled / np.maximum(box.power(residual), 0.05))
    generator, start, energies = np.random.default_rng(0), c.xyz.copy(), []
    for residue in range(0, 48, 2):
        c.adopt(start)
        atoms_moved = c.atoms(residue, residue + 2)
        c.adopt(start[atoms_moved] + generator.normal(0, 1.0, 3), atoms_moved)
        exact = weight @ np.abs(scaled.observed - scale * atoms.structure_factors(c.xyz, b)) ** 2
        energies.append((exact, c.minimise(c.own, DENSITY, 0)))
    exact, fast = np.transpose(energies)
    assert np.corrcoef(exact, fast)[0, 1] > 0.95
    assert np.polyfit(exact, fast, 1)[0] == pytest.approx(1, abs=0.3)
