"""Which of the user's sequences each chain stands for, and which residue of it each of the chain's residues is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.structure_alignment import align_to_structure, restypes_of_letters

Records = Sequence[tuple[str, str]]
"""Names and letters, as `read_fasta` gives them."""

# In nats. Of 100 unrelated pairs none passed 11, and 99% of homologs of 15-35% identity passed 20.
_RELATED = 15.0
# A share of identical residues.
_SAME_PROTEIN = 0.9
_SHORTEST_MATCH = 5
MOST_CELLS = 60_000_000
"""Residues of a chain times letters of a sequence: 7,700 of each."""


class Match(NamedTuple):
    name: str
    letters: str
    place: np.ndarray
    """Each residue's index in `letters`, or -1."""
    identity: float
    evidence: float


class Chain:
    """The amino acids of one chain."""

    def __init__(self, model: Model, residues: np.ndarray, ca: np.ndarray, joined: np.ndarray) -> None:
        self.name, self.residues = str(model.chain[residues[0]]), residues
        self.ca, self.joined, self.number = ca[residues], joined[residues], model.number[residues]
        self.restypes = restypes_of_letters(letters_of(model.residue_name[residues]))

    def best_match(self, sequences: Records) -> Match | None:
        matches = [self._numbered(*record) for record in sequences]
        if not any(match and match.identity == 1 for match in matches):
            matches = [match or self._aligned(*record) for match, record in zip(matches, sequences, strict=True)]
        return max(filter(None, matches), key=lambda match: match.evidence, default=None)

    def match_in(self, alignment: Records, sequences: Records) -> Match | None:
        """By the user's alignment, in which one row is this chain. The target is the nearest other row as long."""
        bare = [(str(row), letters.replace("-", "")) for row, (_, letters) in enumerate(alignment)]
        own = self.best_match(bare)
        if own is None or own.identity < _SAME_PROTEIN:
            return None
        row = int(own.name)
        width = len(alignment[row][1])
        others = [other for other, (_, letters) in enumerate(alignment) if other != row and len(letters) == width]
        if not others:
            raise InputError(
                f"In the alignment, no other row is as long as that of chain {self.name} ({width} columns). Give the "
                "model's row and the target's in aligned FASTA, with '-' for gaps."
            )
        wanted = [other for other in others if any(bare[other][1] in letters for _, letters in sequences)]
        if sequences and not wanted:
            return None
        # In a file of pairs the partner is adjacent; in a multiple alignment the target comes first.
        paired = len({len(letters) for _, letters in alignment}) > 1 and row ^ 1 in (wanted or others)
        target = row ^ 1 if paired else (wanted or others)[0]
        whole = next((letters for _, letters in sequences if bare[target][1] in letters), bare[target][1])
        filled_own, filled_target = (np.array(list(alignment[index][1])) != "-" for index in (row, target))
        place = np.where(filled_target, np.cumsum(filled_target) - 1 + whole.index(bare[target][1]), -1)[filled_own]
        place = np.where(own.place >= 0, place[own.place], -1)
        return self._match(alignment[target][0], whole, place, np.inf) if (place >= 0).any() else None

    def _numbered(self, name: str, letters: str) -> Match | None:
        """A model of this very protein is matched by its numbers, which settle what letters cannot beside a gap."""
        target, steps = restypes_of_letters(letters), self.number - self.number[0]
        if (np.diff(steps) <= 0).any() or steps[-1] >= len(target):
            return None
        offsets = np.arange(len(target) - steps[-1])
        same = sum(
            (target[offsets + step] == restype) & (restype >= 0)
            for step, restype in zip(steps, self.restypes, strict=True)
        )
        offset = np.lexsort((offsets != self.number[0] - 1, -np.asarray(same)))[0]
        agrees = target[offset + steps] == self.restypes
        # A shifted tail shows as a run of mismatches, where point mutations stand alone.
        misses = np.convolve(~agrees & (self.restypes >= 0), np.ones(5), "full")
        match = self._match(name, letters, offset + steps, 3.0 * agrees.sum())
        return match if self._is_same_protein(match) and misses.max() < 3 else None

    def _aligned(self, name: str, letters: str) -> Match | None:
        if len(letters) * len(self.restypes) > MOST_CELLS:
            raise InputError(
                f"Chain {self.name} ({len(self.restypes)} residues) and the sequence '{name}' ({len(letters)}) are too "
                "long to align. Cut the sequence down to the part that the map shows."
            )
        match = self._match(
            name, letters, *align_to_structure(self.restypes, self.ca, self.joined, restypes_of_letters(letters))
        )
        return match if match.evidence > _RELATED or self._is_same_protein(match) else None

    def _is_same_protein(self, match: Match) -> bool:
        known = np.sum((match.place >= 0) & (self.restypes >= 0))
        return bool(match.identity >= _SAME_PROTEIN and known >= max(_SHORTEST_MATCH, np.sum(self.restypes >= 0) / 2))

    def _match(self, name: str, letters: str, place: np.ndarray, evidence: float) -> Match:
        known = (place >= 0) & (self.restypes >= 0)
        same = restypes_of_letters(letters)[place[known]] == self.restypes[known]
        return Match(name, letters, place, float(same.sum() / max(len(same), 1)), evidence)
