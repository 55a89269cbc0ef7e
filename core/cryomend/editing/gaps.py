"""Where a model lacks residues of its sequence."""

import gemmi
import numpy as np

from cryomend.editing.residues import Gap
from cryomend.model.chains import inline_bonds, is_amino_acid, joined_to_next
from cryomend.model.model import Model


def find_gaps(model: Model) -> list[Gap]:
    """Gaps whose residues can be numbered in step with their neighbours, and termini."""
    amino, joined, gaps = is_amino_acid(model), joined_to_next(model), []
    inline = np.logical_or(*inline_bonds(model))
    for chain, sequence in model.header.sequences.items():
        residues = np.flatnonzero((amino | inline & np.isin(model.residue_name, sequence)) & (model.chain == chain))
        if not len(residues):
            continue
        names = [name.split(",")[0] for name in sequence]
        place, taken = _places(model, residues, names, joined), set(model.number[model.chain == chain].tolist())
        residues, place = residues[place >= 0], place[place >= 0]
        for before, after, start, end in zip(
            [-1, *residues], [*residues, -1], [-1, *place], [*place, len(names)], strict=True
        ):
            count = end - start - 1
            before, after = (side if amino[side] else -1 for side in (before, after))  # nothing grows from the others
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
