"""Between a whole assembly and one unit of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.editing.merge import graft
from cryomend.editing.residues import copy_as, delete
from cryomend.errors import InputError
from cryomend.model.chains import atom_address, is_polymer
from cryomend.model.formats.declared_links import linked_atoms
from cryomend.model.model import Link, Model, concatenate, relabelled, residue_keys, unused_chain_names, with_header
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


def _counterparts(
    model: Model, unit: Model, operators: np.ndarray
) -> Iterator[tuple[np.ndarray, str, int, np.ndarray]]:
    """For each chain that `unit` lacks: its residues, the unit's chain that it repeats, what to add to its numbers to
    get that chain's, and the operator that takes it there."""
    centres, own_centres, own = (
        model.residue_mean(model.xyz),
        unit.residue_mean(unit.xyz),
        unit.by_chain(is_polymer(unit)),
    )
    trees = {name: KDTree(own_centres[residues]) for name, residues in own.items()}
    for chain, residues in model.by_chain(is_polymer(model)).items():
        if chain not in own:
            overlaps = np.array([_overlap(tree, centres[residues], operators) for tree in trees.values()])
            twin, copy = np.unravel_index(overlaps.argmax(), overlaps.shape)
            name = list(own)[twin]
            nearest = own[name][trees[name].query(moved(centres[residues], operators[copy]))[1]]
            offsets, counts = np.unique(unit.number[nearest] - model.number[residues], return_counts=True)
            yield residues, name, int(offsets[counts.argmax()]), operators[copy]


def with_all_copies_hold(
    unit: Model, model: Model, operators: np.ndarray, frozen: np.ndarray
) -> tuple[Model, np.ndarray]:
    """`unit` with the residues that only other copies in `model` have, and a mask of those.

    A residue may move if it may in any copy, unless one of them is `frozen`.
    """
    alone, locked = unit, unit.residue_id[unit.carried(frozen, model, False)]
    for residues, chain, offset, operator in _counterparts(model, alone, operators):
        copy = model.take_residues(residues)
        copy = relabelled(
            replace(copy, xyz=moved(copy.xyz, operator)),
            chain=np.full(len(residues), chain),
            number=copy.number + offset,
        )
        index = {key: residue for residue, key in enumerate(residue_keys(unit))}
        twins = np.array([index.get(key, -1) for key in residue_keys(copy)])
        movable = unit.movable.copy()
        movable[twins[(twins >= 0) & copy.movable]] = True
        locked = np.append(locked, np.where(twins >= 0, unit.residue_id[twins], copy.residue_id)[frozen[residues]])
        unit = replace(unit, movable=movable)
        if (twins < 0).any():
            unit = graft(unit, copy, twins < 0)
    return replace(unit, movable=unit.movable & ~np.isin(unit.residue_id, locked)), unit.index_in(alone) < 0


def gathered(model: Model, operators: np.ndarray, fixed: np.ndarray) -> Model:
    """`model` with each chain in the copy where it touches most of those before. Chains with `fixed` residues stay."""
    xyz, centres = model.xyz.copy(), model.residue_mean(model.xyz)
    chains = sorted(model.by_chain(np.ones_like(fixed)).values(), key=lambda own: (not fixed[own].any(), -len(own)))
    for count, residues in enumerate(chains):
        if count and not fixed[residues].any():
            tree = KDTree(centres[np.concatenate(chains[:count])])
            distance = np.asarray(tree.query(moved(centres[residues], operators))[0])
            operator = operators[np.mean(distance**-2.0, 1).argmax()]
            atoms = model.atoms_of(residues)
            centres[residues], xyz[atoms] = moved(centres[residues], operator), moved(xyz[atoms], operator)
    return replace(model, xyz=xyz)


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
    unit = replace(with_header(unit, operators=None), occupancy=occupancy)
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
    return _with_links_between_copies(concatenate(copies), unit, operators)


def _with_links_between_copies(assembly: Model, unit: Model, operators: np.ndarray) -> Model:
    links = {frozenset((link.first, link.second)): link for link in assembly.header.links if not link.across}
    if bonds := [(first, second, link.kind) for first, second, link in linked_atoms(unit) if link.across]:
        tree = KDTree(assembly.xyz)
        for first, second, kind in bonds:
            here, there = (moved(unit.xyz[[atom]], operators)[:, 0] for atom in (first, second))
            lengths = np.linalg.norm(here[:, None] - there, axis=-1) + np.diag(np.full(len(here), np.inf))
            for one, other in np.argwhere(lengths < lengths.min() + 0.01):
                atoms = np.asarray(tree.query([here[one], there[other]])[1])
                a, b = (atom_address(assembly, atom) for atom in atoms)
                links[frozenset((a, b))] = Link(a, b, kind)
    return with_header(assembly, links=tuple(links.values()))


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
