"""Where a model lacks residues of its sequence, and placeholders for them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import gemmi
import numpy as np

from cryomend.model.chains import is_amino_acid, joined_to_next, with_joins
from cryomend.model.model import Model, concatenate

_BACKBONE = np.array(["N", "CA", "C", "O"])
_PLACEHOLDER = np.array([(-1.2, 0.8, 0.0), (0.0, 0.0, 0.0), (1.2, 0.9, 0.1), (1.3, 2.1, 0.3)])


class Gap(NamedTuple):
    before: int
    """The residue that it follows, or -1 at the N terminus."""
    after: int
    names: tuple[str, ...]
    numbers: tuple[int, ...]


def find_gaps(model: Model) -> list[Gap]:
    """Gaps whose residues can be numbered in step with their neighbours, and termini."""
    amino, joined, gaps = is_amino_acid(model), joined_to_next(model), []
    for chain, sequence in model.header.sequences.items():
        residues = np.flatnonzero(amino & (model.chain == chain))
        if not len(residues):
            continue
        names = [name.split(",")[0] for name in sequence]
        place, taken = _places(model, residues, names, joined), set(model.number[model.chain == chain].tolist())
        residues, place = residues[place >= 0], place[place >= 0]
        for before, after, start, end in zip(
            [-1, *residues], [*residues, -1], [-1, *place], [*place, len(names)], strict=True
        ):
            count = end - start - 1
            if count <= 0 or before == after or (before >= 0 and joined[before]):
                continue
            first = int(model.number[before] + 1 if before >= 0 else model.number[after] - count)
            numbers = tuple(range(first, first + count))
            if taken.isdisjoint(numbers):
                gaps.append(Gap(int(before), int(after), tuple(names[start + 1 : end]), numbers))
    return gaps


def _places(model: Model, residues: np.ndarray, sequence: list[str], joined: np.ndarray) -> np.ndarray:
    """Each residue's index in `sequence`, or -1: by its number where that fits throughout, or else by alignment."""
    names, steps = model.residue_name[residues], model.number[residues] - model.number[residues[0]]
    if (np.diff(steps) > 0).all():
        letters = np.array(sequence)
        for offset in sorted(range(len(sequence) - steps[-1]), key=lambda n: n != model.number[residues[0]] - 1):
            if (letters[steps + offset] == names).all():
                return steps + offset
    free_gaps = [0 if n == 0 or not joined[residues[n - 1]] else -10 for n in range(len(residues))] + [0]
    alignment = gemmi.align_string_sequences(sequence, names.tolist(), free_gaps)
    in_sequence = np.array([letter != "-" for letter in alignment.add_gaps("x" * len(sequence), 1)])
    in_model = np.array([letter != "-" for letter in alignment.add_gaps("x" * len(names), 2)])
    return np.where(in_sequence, np.cumsum(in_sequence) - 1, -1)[in_model]


def with_placeholders(model: Model, gaps: list[Gap]) -> tuple[Model, np.ndarray]:
    """The model with a backbone, joined to its neighbours but not yet placed, for each residue of `gaps`.

    Also returns each residue's index in `model`, or -1.
    """
    alpha, joined = model.atoms_named("CA"), joined_to_next(model)
    parts, order, joins = [model], [np.arange(model.residue_count, dtype=float)], [joined]
    for gap in gaps:
        count, anchor = len(gap.names), max(gap.before, gap.after)
        start, end = (model.xyz[alpha[anchor if side < 0 else side]] for side in (gap.before, gap.after))
        centres = np.linspace(start + 0.7, end - 0.9, count + 2)[1:-1]
        part = model.take_residues(np.zeros(0, int))
        parts.append(
            replace(
                part,
                xyz=(centres[:, None] + _PLACEHOLDER).reshape(-1, 3),
                b=np.full(4 * count, model.b[alpha[anchor]]),
                occupancy=np.ones(4 * count),
                atom_name=np.tile(_BACKBONE, count),
                element=np.tile(_BACKBONE.astype("U1"), count),
                altloc=np.full(4 * count, ""),
                charge=np.zeros(4 * count, model.charge.dtype),
                residue_start=4 * np.arange(count + 1),
                residue_name=np.array(gap.names),
                chain=np.full(count, model.chain[anchor]),
                number=np.array(gap.numbers),
                insertion=np.full(count, ""),
                hetero=np.zeros(count, bool),
            )
        )
        order.append(np.full(count, gap.before + 0.3 if gap.before >= 0 else gap.after - 0.3))
        joins.append(np.append(np.ones(count - 1, bool), gap.after >= 0))
        if gap.before >= 0:
            joined[gap.before] = True
    sorted_residues = np.argsort(np.concatenate(order), kind="stable")
    whole, joined = concatenate(parts).take_residues(sorted_residues), np.concatenate(joins)[sorted_residues]
    whole = whole.keep_atoms(~((whole.atom_name == "OXT") & joined[whole.residue_of_atom]))
    return with_joins(whole, joined), np.where(sorted_residues < model.residue_count, sorted_residues, -1)
