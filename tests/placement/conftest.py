import pytest

from cryomend.library.demo import demo_files
from cryomend.maps.mrc import read_map
from cryomend.model.formats.io import read_model


@pytest.fixture(scope="package")
def deposited():
    return read_model(demo_files().reference)


@pytest.fixture(scope="package")
def experimental_map():
    return read_map(demo_files().map)


@pytest.fixture(scope="package")
def alpha_chain(deposited):
    return deposited.keep_residues(deposited.chain == "A")
