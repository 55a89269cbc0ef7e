"""A small protein and maps simulated from it. Models and maps are never changed in place, so tests share them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from cryomend.maps.mrc import write_map
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.formats.io import read_model, write_model

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def resolution():
    return 3.5


@pytest.fixture(scope="session")
def protein():
    """One chain of 52 complete residues with no hydrogens: a helix and a β hairpin."""
    return read_model(Path(__file__).parent / "data" / "small.pdb")


@pytest.fixture(scope="session")
def hairpin():
    """An RNA of 17 nucleotides: five base pairs and a loop."""
    return read_model(Path(__file__).parent / "data" / "hairpin.pdb")


@pytest.fixture(scope="session")
def density(protein, resolution):
    """A slightly noisy map of `protein`, in a box that is not a cube and does not start at zero."""
    return simulate_map(protein, resolution, noise=0.5)


@pytest.fixture(scope="session")
def target(density, resolution):
    return Target(density, resolution)


@pytest.fixture(scope="session")
def half_maps(protein, resolution):
    return tuple(simulate_map(protein, resolution, noise=1.0, seed=seed) for seed in (1, 2))


@pytest.fixture(scope="session")
def plddt(protein):
    """A B column as a predictor writes it: high in the core, with a tail of low values on the outside."""
    distance = np.linalg.norm(protein.residue_mean(protein.xyz) - protein.xyz.mean(0), axis=1)
    return (98 - 60 * (distance / distance.max()) ** 4)[protein.residue_of_atom]


@pytest.fixture
def files(tmp_path, protein, density, half_maps):
    """The paths of the above in a fresh folder: .model, .map, .half_a and .half_b."""
    paths = SimpleNamespace(
        model=tmp_path / "model.pdb",
        map=tmp_path / "map.mrc",
        half_a=tmp_path / "run_half1.mrc",
        half_b=tmp_path / "run_half2.mrc",
    )
    write_model(protein, paths.model)
    for values, path in zip((density, *half_maps), (paths.map, paths.half_a, paths.half_b), strict=True):
        write_map(values, path)
    return paths


@pytest.fixture(scope="session")
def public_files():
    """A folder of larger public models and maps, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "formats").is_dir():
        pytest.skip("the optional folder of public models and maps is absent")
    return folder
