"""The symmetry that a model states in its records, or shows in its copies of a chain."""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cryomend.model.chains import is_polymer
from cryomend.model.model import Model
from cryomend.model.poses import moved
from cryomend.symmetry.description import POLYHEDRAL, Symmetry
from cryomend.symmetry.groups import Placed, axes_along

# Set by judgement, for copies that were built or refined apart. The map then checks what is found.
_SAME_PLACE, _SAME_SHAPE = 3.0, 4.0  # Å: between the centres of two chains, and their RMSD
_SAME_TURN = math.radians(4)
_LEAST_RISE = 0.3  # Å: copies that differ by less are level


def symmetry_of_model(model: Model) -> Placed | None:
    """The exact point group or helix that is closest to the model's operators, if they form one."""
    middle = model.xyz.mean(0)
    if model.header.operators is not None:
        return _as_point_group(model.header.operators, middle) or _as_helix(model.header.operators, middle)
    operators, shares = _between_copies(model)
    whole = _as_point_group(operators[shares == 1], middle)
    helix = _as_helix(operators[shares >= 0.5], middle) if ((shares >= 0.5) & (shares < 1)).sum() > 1 else None
    if whole is None or (helix and whole.symmetry == Symmetry("C", helix.symmetry.order)):
        return helix
    return whole


def _between_copies(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Operators from one chain to each of its copies, and the share of all chains that each puts on another."""
    polymer = np.flatnonzero(is_polymer(model))
    xyz = model.xyz[model.central_atoms]
    chains: dict[str, dict[tuple, int]] = {}
    labels = zip(model.number[polymer].tolist(), model.residue_name[polymer].tolist(), strict=True)
    for residue, chain, label in zip(polymer.tolist(), model.chain[polymer].tolist(), labels, strict=True):
        chains.setdefault(chain, {})[label] = residue
    if not chains:
        return np.eye(4)[None], np.ones(1)
    centres = np.array([xyz[list(residues.values())].mean(0) for residues in chains.values()])
    sizes = np.array([len(residues) for residues in chains.values()])
    remoteness = np.linalg.norm(centres - centres.mean(0), axis=1)
    reference = list(chains.values())[np.where(sizes >= 0.8 * sizes.max(), remoteness, np.inf).argmin()]
    operators = [np.eye(4)]
    for residues in chains.values():
        pairs = np.array([(residue, residues[label]) for label, residue in reference.items() if label in residues])
        if residues is not reference and len(pairs) >= max(4, 0.7 * len(reference)):
            here, there = xyz[pairs.T]
            turn, misfit = Rotation.align_vectors(there - there.mean(0), here - here.mean(0))
            if misfit / math.sqrt(len(pairs)) < _SAME_SHAPE:
                operator = np.eye(4)
                operator[:3, :3], operator[:3, 3] = turn.as_matrix(), there.mean(0) - turn.apply(here.mean(0))
                operators.append(operator)
    # A small error in a turn grows with the distance from the chain that gave it.
    tolerance = _SAME_PLACE + 0.05 * np.linalg.norm(centres - xyz[list(reference.values())].mean(0), axis=1)
    return np.array(operators), (KDTree(centres).query(moved(centres, np.array(operators)))[0] < tolerance).mean(1)


def _as_point_group(operators: np.ndarray, middle: np.ndarray) -> Placed | None:
    count = len(operators)
    if count < 2:
        return None
    centre = moved(middle[None], operators).mean((0, 1))
    if np.abs(moved(centre[None], operators) - centre).max() > 2 * _SAME_PLACE:
        return None
    turns = Rotation.from_matrix(operators[1:, :3, :3])
    families = [Symmetry("C", count), *([Symmetry("D", count // 2)] if count % 2 == 0 else [])]
    families += [POLYHEDRAL[family] for family, size in (("T", 12), ("O", 24), ("I", 60)) if size == count]
    for symmetry in families:
        main = np.abs(turns.magnitude() - 2 * math.pi / symmetry.order).argmin()
        direction = turns.as_rotvec()[main]
        if symmetry.family == "C":  # a large turn defines its axis better than a small one
            direction = turns.as_rotvec()[turns.magnitude().argmax()]
        if not direction.any():
            return None
        start = Placed(symmetry, axes_along(direction), centre)
        spins = [start] if symmetry.family == "C" else start.spins(max(20, 720 // symmetry.order))
        misfits = [_misfit(placed, operators) for placed in spins]
        if min(misfits) < min(2 * _SAME_TURN, math.pi / symmetry.order):
            return spins[int(np.argmin(misfits))]
    return None


def _misfit(placed: Placed, operators: np.ndarray) -> float:
    """The largest angle from one of the exact group's turns to the nearest of those given."""
    traces = placed.operators()[:, :3, :3].reshape(-1, 9) @ operators[:, :3, :3].reshape(-1, 9).T
    return math.acos(np.clip((traces.max(1).min() - 1) / 2, -1, 1))


def _as_helix(operators: np.ndarray, middle: np.ndarray) -> Placed | None:
    if len(operators) < 3:
        return None
    rotations, shifts = operators[:, :3, :3], moved(middle[None], operators)[:, 0] - middle
    vectors = Rotation.from_matrix(rotations).as_rotvec()
    direction = np.linalg.svd(vectors if np.abs(vectors).max() > 0.005 else shifts, full_matrices=False)[2][0]
    axes = axes_along(direction)
    local = axes.T @ rotations @ axes
    twists, rises = np.arctan2(local[:, 1, 0], local[:, 0, 0]), shifts @ direction
    level = np.abs(rises) < _LEAST_RISE
    if level.all() or (local[:, 2, 2] < math.cos(_SAME_TURN)).any():
        return None
    step = np.where(level, np.inf, np.abs(rises)).argmin()
    order, twist, rise = int(level.sum()), twists[step] * np.sign(rises[step]), abs(rises[step])
    counts = np.round(rises / rise)
    sector = 2 * math.pi / order
    errors = (twists - counts * twist + sector / 2) % sector - sector / 2
    twist, rise = twist + errors @ counts / (counts @ counts), rises @ counts / (counts @ counts)
    if np.abs(errors).max() > 2 * _SAME_TURN or np.abs(rises - counts * rise).max() > _SAME_PLACE / 3:
        return None
    across = (shifts - np.outer(rises, direction)).ravel()
    centre = middle + np.linalg.lstsq((np.eye(3) - rotations).reshape(-1, 3), across, rcond=0.05)[0]
    twist = math.degrees((twist + sector / 2) % sector - sector / 2)
    return Placed(Symmetry("H", order, round(twist, 3), round(float(rise), 3)), axes, centre)
