from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from cryomend.maps.density_map import DensityMap
from cryomend.validation.scores.q_score import q_scores


def dense_q_score(atom, xyz, density):
    """The definition with 400 points a shell, each shell weighted alike."""
    directions = np.random.default_rng(0).normal(size=(200, 3))
    directions = np.vstack([directions, -directions]) / np.tile(np.linalg.norm(directions, axis=1), 2)[:, None]
    others, rows = KDTree(np.delete(xyz, atom, 0)), []
    for radius in np.arange(21) / 10:
        points = xyz[atom] + radius * directions
        points = points[others.query(points)[0] >= 0.9 * radius]
        values = map_coordinates(density.values, ((points - density.origin) / density.voxel).T, order=1)
        rows += [(value, np.exp(-0.5 * (radius / 0.4) ** 2), 1 / len(values)) for value in values]
    value, reference, weight = np.transpose(rows)
    covariance = np.cov(value, reference, aweights=weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def test_agrees_with_dense_sampling(protein, density):
    atoms = np.arange(0, protein.atom_count, 7)
    error = q_scores(protein.xyz, density)[atoms] - [dense_q_score(atom, protein.xyz, density) for atom in atoms]
    assert abs(error.mean()) < 0.015
    assert error.std() < 0.05


def test_the_reference_gaussian_scores_one_and_its_negative_minus_one():
    squared = ((np.indices((61, 61, 61)) - 30) ** 2).sum(0) * 0.1**2
    peak = DensityMap(np.exp(-squared / (2 * 0.4**2)), np.full(3, 0.1), np.full(3, -3.0))
    assert q_scores(np.zeros((1, 3)), peak) == pytest.approx(1, abs=1e-3)
    assert q_scores(np.zeros((1, 3)), replace(peak, values=5 - peak.values)) == pytest.approx(-1, abs=1e-3)


def test_flat_or_absent_density_scores_zero(protein, density):
    assert not q_scores(protein.xyz + 500, density).any()
    assert not q_scores(protein.xyz, replace(density, values=np.full(density.values.shape, 0.3))).any()


def test_mean_agrees_with_coot_1_3(protein, density):
    """Its result, from benchmarks/agreement.py."""
    assert protein.residue_mean(q_scores(protein.xyz, density, sigma=0.6)).mean() == pytest.approx(0.7356, abs=0.01)
