import numpy as np

from cryomend.library.demo import demo_files
from cryomend.maps.correlation import cc_mask
from cryomend.maps.mrc import read_map
from cryomend.model.chains import joined_to_next
from cryomend.model.formats.io import read_model


def test_the_start_is_a_whole_chain_that_needs_rebuilding():
    demo = demo_files()
    start, reference, density = read_model(demo.model), read_model(demo.reference), read_map(demo.map)
    error = np.linalg.norm(start.xyz - reference.xyz, axis=1)[start.atom_name == "CA"]
    assert np.mean(error > 2) > 0.15
    assert np.array_equal(joined_to_next(start), joined_to_next(reference))
    assert cc_mask(reference, density, demo.resolution) > 0.8 > 0.6 > cc_mask(start, density, demo.resolution)
