from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned
from cryomend.model.formats.io import read_model
from cryomend_app.scene.cartoon import ARROW_HALF_WIDTH, HELIX, LOOP, NUCLEIC, STRAND, Trace, cartoon_mesh
from cryomend_app.scene.draw_maps import contour_in_sphere
from cryomend_app.scene.draw_model import _cartoon, _mates
from cryomend_app.scene.sticks import drawn_bonds, stick_mesh
from cryomend_app.scene.surface import contour, contour_within, resampled_around

CENTRE = np.array([12.3, -4.1, 30.7])


@pytest.fixture(scope="module")
def ball():
    """Its contour at level -r² is the sphere of radius r, on a grid of unequal voxels."""
    voxel, origin = np.array([1.0, 1.3, 1.6]), np.array([-3.0, -21.0, 12.5])
    points = origin + np.moveaxis(np.indices((32, 28, 24)), 0, -1) * voxel
    return DensityMap(-((points - CENTRE) ** 2).sum(axis=-1).astype(np.float32), voxel, origin)


def faces_outwards(mesh):
    a, b, c = mesh.points[mesh.cells].transpose(1, 0, 2)
    return (np.einsum("ij,ij->i", np.cross(b - a, c - a), mesh.normals[mesh.cells].sum(axis=1)) > -1e-6).mean()


@pytest.mark.parametrize("lines", [False, True])
def test_contours_lie_where_the_density_is(ball, lines):
    zone = contour_in_sphere(resampled_around(ball, CENTRE + 1, 9, 0.5), -25, lines, CENTRE + 1, 9)
    for mesh, radius, within in ((contour(ball, -25, lines), 5, 0.07), (zone, 5, 0.02)):
        assert np.linalg.norm(mesh.points - CENTRE, axis=1) == pytest.approx(radius, abs=within)
    assert contour(binned(ball, 2), -64).points.mean(axis=0) == pytest.approx(CENTRE, abs=0.25)


def test_contours_face_outwards_with_true_normals(ball):
    mesh = contour(ball, -25)
    assert faces_outwards(mesh) == 1
    assert np.einsum("ij,ij->i", mesh.normals, (mesh.points - CENTRE) / 5).min() > 0.98


def test_noise_is_drawn_with_a_bounded_number_of_triangles():
    noise = DensityMap(np.random.default_rng(0).normal(size=(40, 40, 40)).astype(np.float32), np.ones(3), np.zeros(3))
    assert len(contour(noise, 0).cells) > 100_000 > 5000 >= len(contour_within(noise, 0, False, 5000).cells) > 0


def test_a_binned_map_still_shows_what_is_above_the_level(density):
    level, coarse = float(np.quantile(density.values, 0.995)), binned(density, 3)
    naive, matched = contour(coarse, level), contour_within(density, level, False, 10**6, coarse)
    assert len(matched.cells) > max(3 * len(naive.cells), 100)


def test_a_cartoon_has_helices_arrows_and_loops_along_the_backbone(protein):
    trace = Trace.of(protein)
    mesh = cartoon_mesh(protein, trace, (8, 12))
    rings = mesh.points.reshape(len(trace.atoms), 9, 12, 3)
    half_width = np.linalg.norm(rings[:, :, 0] - rings[:, :, 6], axis=-1) / 2
    assert np.median(half_width[trace.shape == HELIX]) > 3 * np.median(half_width[trace.shape == LOOP])
    strands = np.count_nonzero(np.diff(trace.shape == STRAND, append=False) & (trace.shape == STRAND))
    assert np.isclose(half_width, ARROW_HALF_WIDTH, atol=0.01).sum() == strands >= 2
    assert np.linalg.norm(rings[:, 4].mean(axis=1) - protein.xyz[trace.atoms], axis=1).max() < 1.5
    assert faces_outwards(mesh) > 0.98


def test_no_ribbon_or_stick_crosses_a_gap(protein):
    cut = protein.keep_residues((np.arange(protein.residue_count) < 8) | (np.arange(protein.residue_count) > 14))
    mesh = cartoon_mesh(cut, Trace.of(cut), (8, 12))
    assert KDTree(cut.xyz[cut.atoms_named("CA")]).query(mesh.points)[0].max() < 3.2
    residues = cut.residue_of_atom[drawn_bonds(cut, np.arange(cut.atom_count))]
    assert [7, 8] not in residues.tolist() and [6, 7] in residues.tolist()


def test_sticks_join_bonded_atoms_but_not_colliding_ones(protein):
    rings = (
        np.isin(protein.residue_name, ("PRO", "PHE", "TYR", "HIS", "TRP")).sum() + (protein.residue_name == "TRP").sum()
    )
    everything = np.arange(protein.atom_count)
    assert len(drawn_bonds(protein, everything)) == protein.atom_count - 1 + rings
    xyz, beta = protein.xyz.copy(), protein.atoms_named("CB")
    near, far = beta[beta >= 0][[2, -2]]
    xyz[far] = xyz[near] + 0.8
    assert [near, far] not in drawn_bonds(replace(protein, xyz=xyz), everything).tolist()
    assert faces_outwards(stick_mesh(protein, everything, 0.2)) == 1


def test_models_of_one_residue_or_of_alpha_carbons_draw(protein):
    one = protein.keep_residues(np.arange(protein.residue_count) == 3)
    assert not len(cartoon_mesh(one, Trace.of(one), (8, 12)).cells)
    alphas = protein.keep_atoms(protein.atom_name == "CA")
    mesh = cartoon_mesh(alphas, Trace.of(alphas), (8, 12))
    assert len(np.unique(mesh.owner)) == protein.residue_count and np.isfinite(mesh.points).all()


def test_nucleic_acids_have_a_plate_on_each_base(public_files):
    model = read_model(public_files / "bench" / "data" / "polymerase" / "reference.pdb")
    trace = Trace.of(model)
    bases = model.atoms_named("C5")[model.residue_of_atom[trace.atoms[trace.shape == NUCLEIC]]]
    assert len(bases) > 40
    assert KDTree(cartoon_mesh(model, trace, (4, 8)).points).query(model.xyz[bases])[0].max() < 0.5


def test_no_mate_is_drawn_over_the_unit(protein):
    operators = np.array([np.eye(4), np.eye(4)])
    operators[1, 0, 3] = 100
    for mesh in _mates(_cartoon(protein, False), operators):
        assert mesh.points[:, 0].min() > protein.xyz[:, 0].max() + 20
