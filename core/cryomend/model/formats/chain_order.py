"""Chains as the chemistry has them, whatever the order, numbers and segment ids of the file."""

import itertools
import string
from dataclasses import replace

import numpy as np

from cryomend.model.chains import could_bridge, is_polymer, near_next
from cryomend.model.model import Model, rename_chains, unused_chain_names
from cryomend.model.selection import short_selection

# In residues, by judgement. A fusion partner is numbered far from its host, and its place in the file is the true one.
_LONGEST_GAP_IN_A_MOLECULE, _LONGEST_SORTED_GAP, _FUSION_JUMP = 30, 100, 200


def distinct_chains(model: Model, part: np.ndarray, segment: list[str]) -> tuple[Model, list[str]]:
    """`model` with a name for every chain and no residue number twice in one, and notes on what was renamed.

    `part` numbers each residue's run of records in the file, and `segment` is its segment id. Bonded residues stay in
    one chain.
    """
    fresh = unused_chain_names(set(model.chain.tolist()) | set(segment))
    runs, insertion = _runs(model, part, segment)
    chain = model.chain.tolist()
    taken: dict[str, set[tuple[int, str]]] = {}
    latest: dict[str, str] = {}
    notes, unnamed = [], ""
    for (first, numbers, apart), (end, *_) in itertools.pairwise([*runs, (len(chain), set(), False)]):
        given = chain[first] or (segment[first] if segment[first].isalnum() else "")
        if not given:
            given = unnamed = unnamed or next(fresh)
        if (
            first
            and segment[first] != segment[first - 1]
            and model.chain[first - 1] == model.chain[first]
            and _follows(model, first)
        ):
            given = chain[first - 1]
        choices = () if apart and given in taken else (given, latest.get(given))
        if (name := next((each for each in choices if each and numbers.isdisjoint(taken.get(each, ()))), None)) is None:
            name = latest[given] = next(fresh)
            cause = f"holds another molecule as segment {segment[first]}" if apart else "uses residue numbers twice"
            notes.append(f"Chain {given} {cause}, so its later part is now chain {name}.")
        taken.setdefault(name, set()).update(numbers)
        chain[first:end] = [name] * (end - first)
    if unnamed:
        notes.insert(0, f"The chain with no name is now chain {unnamed}.")
        model = rename_chains(model, {"": unnamed})
    changed, model = insertion != model.insertion, replace(model, chain=np.array(chain), insertion=insertion)
    if changed.any():
        notes.append(f"Residues whose numbers were taken got insertion codes: {short_selection(model, changed)}.")
    return model, notes


def chain_order(model: Model) -> np.ndarray:
    """The residues chain by chain. A piece that was written out of turn goes where its numbers and its ends put it."""
    polymer, bonded, order = is_polymer(model), near_next(model), []
    _, firsts, which = np.unique(model.chain, return_index=True, return_inverse=True)
    by_chain = np.argsort(firsts[which], kind="stable")
    for residues in np.split(by_chain, np.flatnonzero(np.diff(which[by_chain])) + 1):
        steps = np.diff(model.number[residues[polymer[residues]]])
        if (steps < 0).any():
            pieces = np.split(residues, np.flatnonzero(~bonded[residues[:-1]]) + 1)
            longest = 0 if steps.max() > _FUSION_JUMP + len(residues) else _LONGEST_SORTED_GAP
            chained = _chained(model, [piece for piece in pieces if polymer[piece].any()], longest)
            if (np.diff(chained) < 0).any():
                residues = np.append(chained, np.setdiff1d(residues, chained))
        order.append(residues)
    return np.concatenate(order)


def _chained(model: Model, pieces: list[np.ndarray], longest_gap: int) -> np.ndarray:
    blocks: list[list[np.ndarray]] = []
    for piece in sorted(pieces, key=lambda piece: (model.number[piece[0]], model.insertion[piece[0]])):
        if blocks and could_bridge(model, blocks[-1][-1][-1], piece[0], longest_gap):
            blocks[-1].append(piece)
        else:
            blocks.append([piece])
    return np.concatenate(sorted(map(np.concatenate, blocks), key=np.min))


def _follows(model: Model, residue: int) -> bool:
    return could_bridge(model, residue - 1, residue, _LONGEST_GAP_IN_A_MOLECULE)


def _runs(
    model: Model, part: np.ndarray, segment: list[str]
) -> tuple[list[tuple[int, set[tuple[int, str]], bool]], np.ndarray]:
    """Each run's first residue, its numbers and whether it is another polymer; and insertion codes for all."""
    alternative = np.add.reduceat(model.altloc != "", model.residue_start[:-1]) > 0
    bonded, polymer = np.roll(near_next(model), 1), is_polymer(model)
    keys = list(zip(model.number.tolist(), model.insertion.tolist(), strict=True))
    insertion = model.insertion.astype("U1")
    runs: list[tuple[int, set[tuple[int, str]], bool]] = []
    for residue, key in enumerate(keys):
        new_segment = residue > 0 and segment[residue] != segment[residue - 1]
        twice = bool(runs) and key in runs[-1][1] and not (alternative[residue] and key == keys[residue - 1])
        if bonded[residue] and twice:
            codes = (code for code in string.ascii_uppercase if (key[0], code) not in runs[-1][1])
            key = (key[0], next(codes, ""))
            insertion[residue], twice = key[1], not key[1]
        if not residue or twice or (not bonded[residue] and (new_segment or part[residue] != part[residue - 1])):
            polymers = residue > 0 and polymer[residue] and polymer[residue - 1]
            same_name = model.chain[residue] == model.chain[residue - 1]
            runs.append((residue, set(), bool(new_segment and polymers and same_name and not _follows(model, residue))))
        runs[-1][1].add(key)
    return runs, insertion
