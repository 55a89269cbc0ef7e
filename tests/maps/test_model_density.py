from dataclasses import replace

import gemmi
import numpy as np
import pytest

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.maps.model_density import Scatterers, form_factor, map_and_model, structure_factors
from cryomend.model.formats.convert import to_gemmi


@pytest.mark.parametrize(("resolution", "tolerance"), [(2.0, 0.015), (3.5, 0.003), (6.0, 0.001)])
def test_structure_factors_equal_gemmis_direct_sum(protein, resolution, tolerance):
    random = np.random.default_rng(0)
    element = protein.element.astype("U2")
    element[:4] = "FE", "P", "H", "MG"
    model = replace(
        protein, element=element, b=random.uniform(0, 200, len(element)), occupancy=random.uniform(0.5, 1, len(element))
    )
    grid = DensityMap(np.zeros((48, 50, 60), np.float32), np.array([0.9, 0.95, 0.8]), np.array([3.0, -7.0, 11.0]))
    box = FourierBox(grid, resolution)
    chosen = random.choice(len(box.s2), 200)
    calculator = gemmi.StructureFactorCalculatorE(gemmi.UnitCell(*box.cell, 90, 90, 90))
    shifted = to_gemmi(replace(model, xyz=model.xyz - grid.origin))
    direct = np.conj(
        [calculator.calculate_sf_from_model(shifted[0], hkl) for hkl in np.array(box.hkl).T[chosen].tolist()]
    )
    assert np.abs(structure_factors(model, box)[chosen] - direct).sum() < tolerance * np.abs(direct).sum()


def test_gradient_matches_finite_differences(protein, density, resolution):
    box = FourierBox(density, resolution)
    atoms, target = Scatterers(box, protein.element), box.transform(density.values)
    point = np.column_stack([protein.xyz, protein.b])
    gradient = atoms.gradient(protein.xyz, protein.b, target)

    def value(at):
        return np.sum(
            box.multiplicity * (atoms.structure_factors(at[:, :3], at[:, 3]) * target.conj()).real, dtype=float
        )

    for column, size in enumerate((0.03, 0.03, 0.03, 1.0)):
        step = np.zeros_like(point)
        step[:, column] = size * np.sign(gradient[:, column])
        assert (value(point + step) - value(point - step)) / 2 == pytest.approx(np.sum(gradient * step), rel=0.01)


def test_density_holds_the_models_scattering(protein, density, resolution):
    total = sum(form_factor(element, np.zeros(())) for element in protein.element)
    calculated = map_and_model(protein, density, resolution)[1]
    assert calculated.values.sum() * density.voxel.prod() == pytest.approx(total, rel=0.01)


def test_an_unknown_element_scatters_as_carbon():
    s2 = np.array([0.0, 0.1])
    assert np.array_equal(form_factor("X", s2), form_factor("C", s2))
