"""The different molecules that a FASTA file or some models describe, and the chain names that were meant for them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.chain_matching import Records

# As in the PDB's "6YYT_2|Chains B, D[auth E]|…", and in "A", "chain A", "1abc_A" and "1abc:A".
_LISTED = re.compile(r"\bChains? ((?:\w{1,4}(?:\[auth \w{1,4}\])?(?:, )?)+)\|")
_ALONE = re.compile(r"(?:[Cc]hain[ _]?|\d\w{3}[_:])?([A-Za-z])(?:\s.*)?")
_LONGEST_GAP = 1000  # residues: a greater step in a model's numbers marks a fused protein


class Entity(NamedTuple):
    name: str
    letters: str
    chain_names: tuple[str, ...]

    @property
    def is_nucleic(self) -> bool:
        return (
            set(self.letters) <= set("ACGTUNX")
            and len(set(self.letters) & set("CGTU")) > 1
            or set(self.letters) <= set("TU")
        )


def entities_of(records: Records) -> list[Entity]:
    """A sequence that is given once for each copy counts once."""
    names: dict[str, list[str]] = {}
    for name, letters in records:
        names.setdefault(letters, []).append(name)
    return [
        Entity(
            given[0] or f"sequence {number}", letters, tuple(chain for name in given for chain in _chain_names(name))
        )
        for number, (letters, given) in enumerate(names.items(), 1)
    ]


def records_of(models: Iterable[Model]) -> list[tuple[str, str]]:
    """Each protein chain's sequence record or, without one, its residues with an X for each number that they skip."""
    records = []
    for model in models:
        for chain, residues in model.by_chain(is_amino_acid(model)).items():
            names = np.array(model.header.sequences.get(chain, ()), str)
            if not len(names):
                steps = np.diff(model.number[residues], prepend=model.number[residues[0]] - 1)
                place = np.cumsum(np.where((steps > 0) & (steps < _LONGEST_GAP), steps, 1)) - 1
                names = np.full(place[-1] + 1, "UNK", "U8")
                names[place] = model.residue_name[residues]
            if set(letters := letters_of(names)) - set("XAG"):
                records.append((f"chain {chain}", letters))
    return records


def _chain_names(header: str) -> list[str]:
    if listed := _LISTED.search(header):
        return [re.findall(r"\w+", each)[-1] for each in listed[1].split(", ") if each]
    return [alone[1]] if (alone := _ALONE.fullmatch(header)) else []
