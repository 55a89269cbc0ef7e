"""Frames in simulated maps, right and wrong, with what the residue network should say of each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit
from training_maps import random_part, random_resolution, simulated_map
from training_structures import Structure

from cryomend.library.residue_network import (
    NEXT,
    ORIENTED,
    OUTPUT_COUNTS,
    PREVIOUS,
    RESTING_BACKBONE,
    STEP_COUNT,
    TOLERANCES,
    inputs_at,
    stepped,
)
from cryomend.maps.flattening import FlatMap, flattened
from cryomend.model.poses import moved, residue_frames

Forward = Callable[[np.ndarray], np.ndarray]
UNKNOWN = -1
_FRAMES_PER_RESIDUE = 2
_WALKERS_PER_RESIDUE, _STRIDES, _STEPPING = 0.5, 5, 0.2
# Each kind's share, and the standard deviations along an axis of its shift (Å) and of its turn (degrees).
_JITTERS = np.array([(0.2, 0.1, 3), (0.3, 0.28, 8), (0.23, 0.55, 15), (0.15, 1.0, 28), (0.12, 0.7, 25)])
_REVERSED = len(_JITTERS) - 1
_ON_ANY_ATOM, _IN_SOLVENT = 0.12, 0.03  # frames for each jittered one
_FURTHEST_PULL, _WIDEST_PULL = 3.0, np.radians(90)  # beyond these, nothing says where an atom should go


class Examples(NamedTuple):
    inputs: np.ndarray
    correct: np.ndarray
    offsets: np.ndarray
    """(frames, 4, 3)"""
    offset_known: np.ndarray
    restype: np.ndarray
    steps: np.ndarray
    """(frames, 2). This and `restype` may be UNKNOWN."""


def common_steps(structures: list[Structure], rng: np.random.Generator) -> np.ndarray:
    """(STEP_COUNT, 3): k-means centres of ψ, ω and φ. Crowded regions count for less, or helices would take most."""
    torsions = np.concatenate([structure.peptide for structure in structures])
    torsions = torsions[np.isfinite(torsions).all(1)]
    torsions[:, 1] = np.where(np.cos(torsions[:, 1]) > 0, 0, np.pi)
    cells, counts = np.unique(np.rint(np.degrees(torsions) / 6) % 60, axis=0, return_counts=True)
    cells, weight = np.radians(6 * cells), counts**0.7
    centres = cells[rng.choice(len(cells), STEP_COUNT, replace=False, p=weight / weight.sum())]
    for _ in range(60):
        sums = 1e-6 * np.exp(1j * centres)
        np.add.at(sums, nearest_steps(cells, centres), weight[:, None] * np.exp(1j * cells))
        centres = np.angle(sums)
    return centres


def nearest_steps(torsions: np.ndarray, steps: np.ndarray) -> np.ndarray:
    ours, theirs = (np.hstack([np.cos(angles), np.sin(angles)]) * [1, 2, 1, 1, 2, 1] for angles in (torsions, steps))
    return np.where(np.isfinite(torsions).all(1), (np.nan_to_num(ours) @ theirs.T).argmax(1), UNKNOWN)


def endless_examples(
    structures: list[Structure], steps: np.ndarray, rng: np.random.Generator, network: Forward
) -> Iterator[Examples]:
    """Those of one new map after another."""
    weight = np.array([structure.novelty.sum() for structure in structures])
    weight = np.maximum(weight, weight.mean() / 4)
    while True:
        part = random_part(structures[rng.choice(len(structures), p=weight / weight.sum())], rng)
        resolution = random_resolution(rng)
        flat = flattened(simulated_map(part, resolution, rng), resolution)
        frames = random_frames(part, rng)
        walk = [(frames, inputs_at(flat, frames))]
        wrong = ~answers(part, frames, steps)[0][:, ORIENTED].astype(bool)
        odds = np.where(wrong, 1, 0.1)
        count = int(_WALKERS_PER_RESIDUE / _FRAMES_PER_RESIDUE * len(frames))
        chosen = rng.choice(len(frames), count, replace=False, p=odds / odds.sum())
        walk += strides(flat, frames[chosen], walk[0][1][chosen], steps, network, rng)
        frames, inputs = map(np.concatenate, zip(*walk, strict=True))
        yield Examples(inputs, *answers(part, frames, steps))


def strides(
    flat: FlatMap, frames: np.ndarray, inputs: np.ndarray, steps: np.ndarray, network: Forward, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Frames and their inputs, as a search meets them: where the network itself leads, and most where it is fooled."""
    local_steps = np.array([stepped(RESTING_BACKBONE[:3], steps, direction) for direction in (NEXT, PREVIOUS)])
    for _ in range(_STRIDES if len(frames) else 0):
        correctness, offsets, _, logits = np.split(network(inputs), np.cumsum(OUTPUT_COUNTS[:-1]), 1)
        frames = residue_frames(moved(RESTING_BACKBONE + offsets.reshape(-1, 4, 3), frames))
        appeal = expit(correctness[:, ORIENTED].astype(float)).clip(0.02, 0.3)
        parent = rng.choice(len(frames), len(frames), p=appeal / appeal.sum())
        direction = rng.integers(2, size=len(frames))
        logits = logits.reshape(-1, 2, STEP_COUNT)[parent, direction]
        step = (0.7 * logits + rng.gumbel(size=logits.shape)).argmax(1)
        frames = frames[parent]
        going = rng.random(len(frames)) < _STEPPING
        going[np.setdiff1d(np.arange(len(frames)), np.unique(parent, return_index=True)[1])] = True
        frames[going] = residue_frames(moved(local_steps[direction, step], frames))[going]
        yield frames, (inputs := inputs_at(flat, frames))


def random_frames(part: Structure, rng: np.random.Generator) -> np.ndarray:
    true = residue_frames(part.backbone[np.isfinite(part.backbone[:, 0, 0])])
    frames = np.repeat(true, _FRAMES_PER_RESIDUE, 0)
    count = len(frames)
    kind = rng.choice(len(_JITTERS), count, p=_JITTERS[:, 0])
    # Half a turn about the line that halves N-CA-C swaps N and C. Some then turn about the chain, to face Cβ's way.
    n, c = (atom / np.linalg.norm(atom) for atom in RESTING_BACKBONE[[0, 2]])
    roll = rng.uniform(0, 2, (count, 1)) * (n - c) / np.linalg.norm(n - c)
    reversal = Rotation.from_rotvec(np.pi * (n + c) / np.linalg.norm(n + c)) * Rotation.from_rotvec(roll)
    frames[kind == _REVERSED, :3, :3] @= reversal.as_matrix()[kind == _REVERSED]
    frames[:, :3, 3] += rng.normal(size=(count, 3)) * _JITTERS[kind, 1:2]
    frames[:, :3, :3] @= Rotation.from_rotvec(rng.normal(size=(count, 3)) * np.radians(_JITTERS[kind, 2:])).as_matrix()
    on_atoms = rng.choice(part.xyz, int(_ON_ANY_ATOM * count))
    in_solvent = rng.uniform(part.xyz.min(0) - 4, part.xyz.max(0) + 4, (int(_IN_SOLVENT * count), 3))
    places = np.concatenate([on_atoms + rng.normal(0, 0.5, on_atoms.shape), in_solvent])
    strays = np.tile(np.eye(4), (len(places), 1, 1))
    strays[:, :3, :3], strays[:, :3, 3] = Rotation.random(len(places), rng=rng).as_matrix(), places
    return np.concatenate([frames, strays])


def answers(part: Structure, frames: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, ...]:
    """All the fields of `Examples` but the inputs, from the true residue nearest to each frame."""
    amino_acids = np.flatnonzero(np.isfinite(part.backbone[:, 0, 0]))
    distance, nearest = KDTree(part.backbone[amino_acids, 1]).query(frames[:, :3, 3])
    residue = amino_acids[nearest]
    trace = (residue_frames(part.backbone[amino_acids])[nearest, :3, :3] * frames[:, :3, :3]).sum((1, 2))
    turn = np.arccos(np.clip((trace - 1) / 2, -1, 1))
    correct = (distance[:, None] < TOLERANCES[:, 0]) & (turn[:, None] < TOLERANCES[:, 1])
    oriented = correct[:, ORIENTED]
    offsets = (part.backbone[residue] - frames[:, None, :3, 3]) @ frames[:, :3, :3] - RESTING_BACKBONE
    offset_known = (distance < _FURTHEST_PULL)[:, None] & ((turn < _WIDEST_PULL)[:, None] | (np.arange(4) == 1))
    step = nearest_steps(part.peptide, steps)
    return (
        correct.astype(np.float32),
        offsets.astype(np.float32),
        offset_known.astype(np.float32),
        np.where(oriented, part.restype[residue], UNKNOWN),
        np.where(oriented[:, None], np.column_stack([step[residue], step[residue - 1]]), UNKNOWN),
    )
