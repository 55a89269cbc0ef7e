import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cryomend.library.amino_acids import restypes_of
from cryomend.library.demo import demo_files
from cryomend.library.substitution import substitution_scores
from cryomend.model.formats.io import read_model


def test_a_bare_trace_prefers_its_own_sequence_in_its_own_register_and_in_any_frame():
    model = read_model(demo_files().reference)
    ca, restypes = model.xyz[model.atom_name == "CA"][:141], restypes_of(model.residue_name[:141])
    scores = substitution_scores(np.full(141, -1), ca)
    own, *shifted = (scores[np.arange(141), np.roll(restypes, shift)].sum() for shift in range(141))
    assert own > max(shifted) + 5
    turned = substitution_scores(np.full(141, -1), Rotation.random(rng=0).apply(ca) + 50)
    assert turned == pytest.approx(scores, abs=1e-3)
