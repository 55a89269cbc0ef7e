"""Making one chain of pieces that are numbered by the same sequence."""

from dataclasses import replace

import numpy as np

from cryomend.editing.residues import delete
from cryomend.model.chains import could_bridge, inline_bonds, is_amino_acid, is_polymer, joined_to_next, with_joins
from cryomend.model.model import Model, concatenate, relabelled, with_header
from cryomend.sequence.alignment import letters_of

_MOST_SHARED, _SAME_PLACE = 5, 3.0  # residues that two pieces may both have, and how far apart in Å


def graft(model: Model, donor: Model, residues: np.ndarray) -> Model:
    """`model` with the mask `residues` of `donor`, each in the chain and at the number that it has there."""
    both = concatenate([model, with_header(donor.keep_residues(residues), sequences={})])
    own, donated = joined_to_next(model), joined_to_next(donor)
    bonded_after = np.append(own, donated[residues])
    bonded_before = np.append(np.roll(own, 1), np.roll(donated, 1)[residues])
    order = _by_number(both, both.chain[model.residue_count])
    whole, new = both.take_residues(order), order >= model.residue_count
    next_in_turn = np.append((np.diff(whole.number) == 1) & (whole.chain[1:] == whole.chain[:-1]), False)
    seam = next_in_turn & (new & bonded_after[order] | np.roll(new & bonded_before[order], -1))
    return with_joins(whole, joined_to_next(whole) | seam)


def extended(model: Model, more: Model) -> Model:
    """`model` with residues that are numbered by their sequences, in its chains or new ones.

    They bond in turn, and a frozen residue that one is bonded to may now move.
    """
    both = concatenate([model, more])
    _, first, chain = np.unique(both.chain, return_index=True, return_inverse=True)
    in_order = np.isin(both.chain, more.chain) & np.append(_in_chain(model), np.ones(more.residue_count, bool))
    order = np.lexsort((both.number * in_order, ~in_order, first[chain]))
    whole, new = both.take_residues(order), order >= model.residue_count
    next_in_turn = np.append((np.diff(whole.number) == 1) & (whole.chain[1:] == whole.chain[:-1]), False)
    seam = (new | np.roll(new, -1)) & is_amino_acid(whole) & np.roll(is_amino_acid(whole), -1)
    joined = np.where(seam, next_in_turn, joined_to_next(whole))
    whole = replace(whole, movable=whole.movable | seam & joined | np.roll(seam & joined, 1))
    return with_joins(whole.keep_atoms(~((whole.atom_name == "OXT") & joined[whole.residue_of_atom])), joined)


def merge_pieces(model: Model) -> tuple[Model, list[str]]:
    """Chains of one sequence become one where they fill each other's gaps, as an automatic builder's pieces do."""
    notes, alike = [], dict[str, list[str]]()
    for chain, names in model.header.sequences.items():
        alike.setdefault(letters_of(np.array(names)), []).append(chain)
    for letters, chains in (each for each in alike.items() if len(each[1]) > 1):
        pieces = model.by_chain(is_amino_acid(model) & np.isin(model.chain, chains))
        for group in _groups(model, pieces, len(letters)):
            model = _merged(model, group)
            notes.append(f"Chains {', '.join(group)} are pieces of one protein, and are now chain {group[0]}.")
    return model, notes


def _groups(model: Model, pieces: dict[str, np.ndarray], length: int) -> list[list[str]]:
    """Each piece joins the one whose end is nearest, if all of both then fit together."""
    least = min(map(len, pieces.values()), default=0)
    pieces = {chain: each for chain, each in pieces.items() if len(each) + least <= length + _MOST_SHARED}
    seams = [(_seam(model, pieces[a], pieces[b]), a, b) for a in pieces for b in pieces if a < b]
    group = {chain: [chain] for chain in pieces}
    for length_of_seam, a, b in sorted(seams):
        if np.isfinite(length_of_seam) and group[a] is not group[b]:
            here, there = (np.concatenate([pieces[chain] for chain in group[each]]) for each in (a, b))
            if np.isfinite(_seam(model, here, there)):
                group |= dict.fromkeys(together := group[a] + group[b], together)
    distinct = {id(each): each for each in group.values() if len(each) > 1}.values()
    return [sorted(each, key=lambda chain: model.number[pieces[chain]].min()) for each in distinct]


def _seam(model: Model, first: np.ndarray, second: np.ndarray) -> float:
    """The shortest distance across a seam between two sets of residues, or infinity if they cannot be one chain."""
    _, here, there = np.intersect1d(model.number[first], model.number[second], return_indices=True)
    xyz = model.xyz[model.central_atoms]
    apart = np.linalg.norm(xyz[first[here]] - xyz[second[there]], axis=1)
    if len(apart) > _MOST_SHARED or (apart > _SAME_PLACE).any():
        return np.inf
    both = np.append(first, np.delete(second, there))
    order = np.argsort(model.number[both], kind="stable")
    seams = [(both[a], both[b]) for a, b in zip(order, order[1:], strict=False) if (a < len(first)) != (b < len(first))]
    if not all(could_bridge(model, a, b, len(xyz) + model.number[b]) for a, b in seams):
        return np.inf
    return min((float(np.linalg.norm(xyz[a] - xyz[b])) for a, b in seams), default=0.0)


def _merged(model: Model, chains: list[str]) -> Model:
    member, in_chain = np.isin(model.chain, chains), _in_chain(model)
    residues = np.flatnonzero(member & in_chain)
    twice = member & in_chain
    twice[residues[np.unique(model.number[residues], return_index=True)[1]]] = False
    number, others = model.number.copy(), np.flatnonzero(member & ~in_chain)
    if len(np.unique(number[others])) < len(others):
        number[others] = number[others].min() + np.arange(len(others))
    model = delete(model, twice)
    model = relabelled(model, chain=np.where(member[~twice], chains[0], model.chain), number=number[~twice])
    model = model.take_residues(_by_number(model, chains[0]))
    in_turn = {frozenset(((chains[0], n, "C"), (chains[0], n + 1, "N"))) for n in model.number.tolist()}
    links = (
        link
        for link in model.header.links
        if link.kind != "covalent"
        or frozenset((end.chain, end.number, end.atom_name) for end in (link.first, link.second)) not in in_turn
    )
    sequences = {chain: names for chain, names in model.header.sequences.items() if chain not in chains[1:]}
    return with_header(model, links=tuple(links), sequences=sequences)


def _in_chain(model: Model) -> np.ndarray:
    return is_polymer(model) | np.logical_or(*inline_bonds(model))


def _by_number(model: Model, chain: str) -> np.ndarray:
    """An order of the residues in which those of `chain` are together and by number, with its ligands last."""
    own = np.flatnonzero(model.chain == chain)
    others = np.flatnonzero(model.chain != chain)
    in_chain = _in_chain(model)[own]
    ranked = own[np.lexsort((model.number[own] * in_chain, ~in_chain))]
    return np.concatenate([others[others < own[0]], ranked, others[others > own[0]]])
