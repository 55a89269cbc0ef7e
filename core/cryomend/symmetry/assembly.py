"""Between a whole assembly and one unit of it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.editing.residues import copy_as, delete
from cryomend.errors import InputError
from cryomend.model.chains import is_polymer
from cryomend.model.model import Model, concatenate, unused_chain_names, with_header
from cryomend.model.poses import moved

# A chain lies on another if this share of its residues is this close to one. Across an interface under 15% are.
_SAME_RESIDUE, _SAME_CHAIN = 3.5, 0.5
_SAME_LIGAND = 1.5  # Å between centres: no two molecules come so close
_SAMPLES = 60  # residues that stand for a chain, by judgement


def unit_of(model: Model, operators: np.ndarray, near: np.ndarray) -> Model:
    """`model` without the chains and ligands that are copies of others. Of each, the one closest to `near` stays."""
    centres, chains = model.residue_mean(model.xyz), model.by_chain(is_polymer(model))
    keep = np.zeros(model.residue_count, bool)
    waiting = sorted(chains, key=lambda chain: np.linalg.norm(centres[chains[chain]].mean(0) - near).round(1))
    while waiting:
        chain = waiting.pop(0)
        keep[chains[chain]] = True
        tree = KDTree(centres[chains[chain]])
        if _overlap(tree, centres[chains[chain]], operators[1:]).max(initial=0) > _SAME_CHAIN:
            raise InputError(
                f"Chain {chain} lies on its own symmetry copy, so it is not part of one unit. "
                "Give each subunit a chain of its own, or refine without symmetry."
            )
        waiting = [c for c in waiting if _overlap(tree, centres[chains[c]], operators[1:]).max() <= _SAME_CHAIN]

    others = np.flatnonzero(~is_polymer(model))
    if len(others):
        remoteness = KDTree(centres[keep]).query(centres[others])[0] if keep.any() else np.zeros(len(others))
        in_dropped_chain = ~np.isin(model.chain[others], model.chain[keep])
        tree, copied = KDTree(centres[others]), np.zeros(len(others), bool)
        for index in np.lexsort((np.asarray(remoteness), in_dropped_chain)):
            if not copied[index]:
                keep[others[index]] = True
                lengths, twins = map(np.asarray, tree.query(moved(centres[others[[index]]], operators[1:])[:, 0]))
                alike = model.residue_name[others[twins]] == model.residue_name[others[index]]
                copied[twins[alike & (lengths < _SAME_LIGAND)]] = True
    unit = delete(model, ~keep)
    shares = 1 / coinciding_copies(unit, operators).sum(0)[unit.residue_of_atom]
    sequences = {chain: names for chain, names in model.header.sequences.items() if chain in unit.chain}
    return replace(with_header(unit, sequences=sequences), occupancy=np.minimum(unit.occupancy, shares))


def coinciding_copies(model: Model, operators: np.ndarray) -> np.ndarray:
    """(operators, residues): whether the operator leaves the residue in place, as it does an ion on an axis."""
    fixed = np.zeros((len(operators), model.residue_count), bool)
    fixed[0] = True
    others = np.flatnonzero(~is_polymer(model))
    centres = model.residue_mean(model.xyz)[others]
    fixed[:, others] = np.linalg.norm(moved(centres, operators) - centres, axis=-1) < _SAME_LIGAND
    return fixed


def assembly_of(unit: Model, operators: np.ndarray, like: Model | None = None) -> Model:
    """Every copy of `unit`, which comes first. A copy that lies on a chain of `like` takes that chain's name."""
    if len(operators) == 1:
        return unit
    fixed = coinciding_copies(unit, operators)
    repeated = np.zeros_like(fixed)
    for residue in np.flatnonzero(fixed[1:].any(0)):
        places = moved(unit.xyz[unit.residue_of_atom == residue].mean(0)[None], operators)[:, 0]
        same = np.linalg.norm(places[:, None] - places, axis=-1) < _SAME_LIGAND
        repeated[:, residue] = same.argmax(1) < np.arange(len(places))
    occupancy = np.minimum(unit.occupancy * fixed.sum(0)[unit.residue_of_atom], np.maximum(unit.occupancy, 1))
    unit = replace(unit, occupancy=occupancy, header=replace(unit.header, operators=None))
    names = {(0, chain): chain for chain in unit.chain.tolist() if chain.isascii() and chain.isalnum()}
    if like is not None:
        names |= _inherited_names(unit, operators, like)
    fresh = unused_chain_names(set(names.values()))
    copies = []
    for number, xyz in enumerate(moved(unit.xyz, operators)):
        copy = replace(unit, xyz=xyz).keep_residues(~repeated[number])
        chains = dict.fromkeys(copy.chain.tolist())
        if chains:
            copies.append(copy_as(copy, {chain: names.get((number, chain)) or next(fresh) for chain in chains}))
    return concatenate(copies)


def _inherited_names(unit: Model, operators: np.ndarray, like: Model) -> dict[tuple[int, str], str]:
    """By operator and chain of `unit`, the name of the chain of `like` on which that copy lies."""
    own, theirs = unit.by_chain(is_polymer(unit)), like.by_chain(is_polymer(like))
    free = [name for name in theirs if name not in unit.chain and name.isascii() and name.isalnum()]
    if not free or not own:
        return {}
    centres, their_centres = unit.residue_mean(unit.xyz), like.residue_mean(like.xyz)
    middles = moved(np.array([centres[residues].mean(0) for residues in own.values()]), operators[1:])
    names: dict[tuple[int, str], str] = {}
    for name in free:
        xyz = their_centres[theirs[name]]
        number, index = np.unravel_index(np.linalg.norm(middles - xyz.mean(0), axis=-1).argmin(), middles.shape[:2])
        chain = list(own)[index]
        if _overlap(KDTree(xyz), centres[own[chain]], operators[[number + 1]])[0] > _SAME_CHAIN:
            names.setdefault((int(number) + 1, chain), name)
    return names


def _overlap(tree: KDTree, centres: np.ndarray, operators: np.ndarray) -> np.ndarray:
    """For each operator, the share of `centres` that it puts on a point of `tree`."""
    sample = centres[:: max(1, len(centres) // _SAMPLES)]
    return np.isfinite(tree.query(moved(sample, operators), distance_upper_bound=_SAME_RESIDUE)[0]).mean(1)
