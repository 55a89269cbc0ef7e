import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cryomend.library.amino_acids import restypes_of
from cryomend.library.demo import demo_files
from cryomend.library.residue_network import (
    NEXT,
    ORIENTED,
    PREVIOUS,
    STEP_COUNT,
    WITHIN_1,
    inputs_at,
    read_residues,
    restype_prior,
    sample_points,
    step_torsions,
    stepped,
)
from cryomend.maps.flattening import flattened
from cryomend.maps.mrc import read_map
from cryomend.maps.resample import values_at
from cryomend.model.formats.io import read_model
from cryomend.model.geometry import dihedrals
from cryomend.model.poses import moved, residue_frames


def backbone_of(model):
    return np.stack([model.xyz[model.atom_name == name] for name in ("N", "CA", "C", "O")], 1)


def distances(first, second):
    return np.linalg.norm(first - second, axis=-1)


@pytest.fixture(scope="module")
def flat(density, resolution):
    return flattened(density, resolution)


@pytest.fixture(scope="module")
def backbone(protein):
    return backbone_of(protein)


@pytest.fixture(scope="module")
def reading(flat, backbone):
    return read_residues(flat, backbone)


def test_the_inputs_are_the_density_in_each_frame_and_zero_outside(flat, backbone):
    frames = residue_frames(np.concatenate([backbone, backbone + 15, backbone - 15]))
    expected = values_at(flat.density, moved(sample_points().T, frames).reshape(-1, 3)).reshape(len(frames), -1)
    assert (expected == 0).any()
    assert inputs_at(flat, frames)[:, :-1] == pytest.approx(expected, abs=1e-3)


def test_steps_with_the_true_torsions_reach_the_neighbours(backbone):
    atoms = np.concatenate([backbone[:-1, :3], backbone[1:, :3]], 1)
    torsions = dihedrals(atoms[:, :3], atoms[:, 1:4], atoms[:, 2:5], atoms[:, 3:])
    assert distances(stepped(backbone[:-1], torsions, NEXT), backbone[1:, :3]).mean() < 0.15
    assert distances(stepped(backbone[1:], torsions, PREVIOUS), backbone[:-1, :3]).mean() < 0.15


def test_probabilities_add_up(reading):
    assert step_torsions().shape == (STEP_COUNT, 3)
    for logarithms in (reading.restype, reading.steps, restype_prior()):
        assert np.exp(logarithms).sum(-1) == pytest.approx(1, abs=1e-4)


def test_the_likeliest_steps_lead_along_the_chain(reading, backbone):
    torsions = step_torsions()[reading.steps.argmax(-1)]
    assert np.median(distances(stepped(backbone, torsions[:, NEXT], NEXT)[:-1], backbone[1:, :3])) < 0.5
    assert np.median(distances(stepped(backbone, torsions[:, PREVIOUS], PREVIOUS)[1:], backbone[:-1, :3])) < 0.5


def test_shifted_residues_are_doubted_and_drawn_back(flat, backbone, reading):
    shifted = read_residues(flat, backbone + Rotation.random(len(backbone), rng=0).apply([1.3, 0, 0])[:, None])
    assert np.mean(reading.correctness[:, WITHIN_1] > 0) > 0.9 and np.mean(shifted.correctness[:, WITHIN_1] > 0) < 0.2
    assert np.median(distances(shifted.backbone, backbone), 0).max() < 0.7


def test_a_reversed_chain_is_not_oriented(flat, backbone, reading):
    assert np.mean(reading.correctness[:, ORIENTED] > 0) > 0.9
    assert np.mean(read_residues(flat, backbone[:, 2::-1]).correctness[:, ORIENTED] > 0) < 0.1


def test_noise_and_empty_space_hold_few_residues(density, resolution, flat, backbone):
    noise = replace(density, values=np.random.default_rng(0).standard_normal(density.values.shape, np.float32))
    assert np.mean(read_residues(flattened(noise, resolution), backbone).correctness[:, WITHIN_1] > 0) < 0.1
    assert (read_residues(flat, backbone + 1e4).correctness < 0).all()


def test_types_are_read_from_an_experimental_map():
    demo = demo_files()
    model = read_model(demo.reference)
    restype = restypes_of(model.residue_name)
    reading = read_residues(flattened(read_map(demo.map), demo.resolution), backbone_of(model))
    assert np.mean(reading.restype.argmax(1) == restype[restype >= 0]) > 0.55


def test_any_number_of_residues_is_read_alike(flat, backbone, reading):
    assert read_residues(flat, backbone[:0]).steps.shape == (0, 2, STEP_COUNT)
    many = read_residues(flat, np.tile(backbone, (11, 1, 1)))
    for alone, among_many in zip(reading, many, strict=True):
        assert among_many[-len(backbone) :] == pytest.approx(alone, abs=1e-4)


def test_the_number_of_threads_changes_no_bit(flat, backbone):
    script = (
        "import pickle, sys, zlib; from cryomend.library.residue_network import read_residues;"
        "print([zlib.crc32(array) for array in read_residues(*pickle.load(sys.stdin.buffer))])"
    )
    arguments = pickle.dumps((flat, np.tile(backbone, (6, 1, 1))))
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            input=arguments,
            env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads),
        )
        for threads in "12"
    )
    assert one == two
