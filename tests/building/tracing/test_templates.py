import numpy as np
from scipy.spatial.transform import Rotation

from cryomend.building.tracing.templates import bent_on_to
from cryomend.model.poses import each_moved, moved, superposition


def test_a_template_follows_a_hinge_and_ignores_a_slip(protein):
    domain = protein.xyz[protein.central_atoms] - protein.xyz.mean(0)
    centres = np.vstack([domain, domain + (40, 0, 0)])
    truth = np.vstack([domain, Rotation.from_euler("z", 20, True).apply(domain) + (40, 0, 0)])
    truth = Rotation.random(rng=0).apply(truth) + 50
    anchors = np.flatnonzero(np.arange(len(centres)) % 26 > 5)
    traced = truth[anchors]
    traced[10:16] = truth[anchors[10:16] + 2]
    bent = each_moved(centres, bent_on_to(centres, anchors, traced))
    rigid = moved(centres, superposition(centres, truth))
    errors, of_rigid = (np.linalg.norm(each - truth, axis=1) for each in (bent, rigid))
    assert errors.mean() < of_rigid.mean() / 4 and errors[anchors[10:16]].max() < 1


def test_another_fold_is_refused(protein):
    centres = protein.xyz[protein.central_atoms]
    assert bent_on_to(centres, np.arange(len(centres)), np.random.default_rng(0).permutation(centres)) is None
