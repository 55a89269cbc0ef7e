"""Giving a homolog or a partial model the target's residues and numbers."""

import numpy as np

from cryomend.editing.atoms import mutate
from cryomend.editing.merge import merge_pieces
from cryomend.errors import InputError
from cryomend.library.amino_acids import LETTERS, NAMES
from cryomend.model.along_chain import stretch_numbers
from cryomend.model.chains import inline_bonds, is_amino_acid, joined_to_next
from cryomend.model.model import Model, relabelled, with_header
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.chain_matching import Chain, Match, Records

_TRIM = 2
"""Residues dropped on each side of an insertion or deletion, where an alignment is least sure."""
_SHORTEST_STRETCH = 3
# In Å: how far one residue can carry the chain, and the most between bonded Cα.
_RISE, _BONDED = 3.2, 4.3
_CAP_ATOMS = 4
_RARE_LETTERS = {"U": "SEC", "O": "PYL"}


class NoMatch(InputError):
    """No chain resembles any sequence."""


def thread_sequence(
    model: Model, sequences: Records, alignment: Records | None = None
) -> tuple[Model, tuple[str, ...]]:
    """Each protein chain with the residues of the sequence that it matches best, numbered by it from 1.

    No Cα moves. Residues round insertions and deletions are left out, so that the gaps can be built in the map, and
    `header.sequences` says what is missing. `alignment` has gapped rows for chains and their targets.
    """
    protein, joined, ca = is_amino_acid(model), joined_to_next(model), model.xyz[model.atoms_named("CA")]
    names, number = model.residue_name.astype("U8"), model.number.copy()
    insertion, kept = model.insertion.copy(), np.ones(model.residue_count, bool)
    targets, lengths, notes = {}, {}, []
    to_previous, to_next = inline_bonds(model)
    matches: dict[bytes, Match | None] = {}
    for name, amino_acids in model.by_chain(protein).items():
        chain = Chain(model, amino_acids, ca, joined)
        if (key := chain.restypes.tobytes() + chain.number.tobytes()) not in matches:
            matches[key] = (alignment and chain.match_in(alignment, sequences)) or chain.best_match(sequences)
        if (match := matches[key]) is None:
            notes.append(f"Chain {name} matches no given sequence, and is left as it is.")
            continue
        place = _trimmed(chain, match.place, (to_previous & to_next)[np.minimum(chain.residues + 1, len(kept) - 1)])
        residues, target = chain.residues[place >= 0], np.array([name_of(letter) for letter in match.letters], "U8")
        place = place[place >= 0]
        letters = np.array(list(match.letters))[place]
        # A modified residue of the right parent stays, and so does whatever stands at an X.
        stays = (np.array(list(letters_of(names[residues])), str) == letters) | ~np.isin(letters, list(LETTERS))
        stays |= _known_to_be_unknown(model.header.sequences.get(name, ()), target)[place] & (names[residues] == "UNK")
        target[place[stays]] = names[residues[stays]]
        kept[np.setdiff1d(chain.residues, residues)] = False
        names[residues], number[residues], insertion[residues] = target[place], place + 1, ""
        inline = (to_previous & np.roll(kept, 1) | to_next & np.roll(kept, -1)) & (model.chain == name)
        sequence: list[tuple[str, ...]] = [(each,) for each in target.tolist()]
        for residue in np.flatnonzero(inline).tolist():
            sides = to_previous[residue] and kept[residue - 1], to_next[residue] and kept[residue + 1]
            number[residue], span = _place_in_line(model, residue, number, *sides)
            if span and span[0] >= 0 and span[-1] < len(target):
                sequence[span[0] : span[-1] + 1] = [(str(names[residue]),), *[()] * (len(span) - 1)]
        others = np.flatnonzero(~protein & ~inline & (model.chain == name))
        if len(others) and number[others].min() <= len(target):
            number[others] += len(target) + 1 - number[others].min()
            notes.append(f"The ligands and waters of chain {name} are now numbered from {len(target) + 1}.")
        targets[name], lengths[name] = tuple(each for held in sequence for each in held), len(target)
        by_user = " by your alignment" if match.evidence == np.inf else ""
        notes.append(
            f"Chain {name} is {match.identity:.0%} identical to {match.name or 'the sequence'}{by_user}: "
            f"{len(residues)} of its {len(chain.residues)} residues are kept, for a sequence of {len(target)}."
        )
    if alignment and not any(match and match.evidence == np.inf for match in matches.values()):
        raise InputError(
            "The alignment does not pair a chain of the model with the target. One row must be the model's own "
            "sequence, and another the target's."
        )
    if not targets or not kept.any():
        raise NoMatch(
            "No chain of the model resembles any given sequence. Check that they are of the same family; for a very "
            "distant homolog give an alignment, and for a stretch of unknown residues use `register`."
        )
    ends = np.array([lengths.get(chain, 0) for chain in model.chain.tolist()])
    surplus = (model.atom_name == "OXT") & (protein & (number < ends))[model.residue_of_atom]
    threaded = mutate(model.keep_atoms(~surplus), names, joined).keep_residues(kept)
    threaded = relabelled(threaded, number=number[kept], insertion=insertion[kept])
    threaded, merges = merge_pieces(with_header(threaded, sequences=targets))
    untouched = {chain: each for chain, each in model.header.sequences.items() if chain not in targets}
    return with_header(threaded, sequences={**untouched, **threaded.header.sequences}), (*notes, *merges)


def _known_to_be_unknown(record: tuple[str, ...], target: np.ndarray) -> np.ndarray:
    """The places that a chain of this very sequence has as UNK, as `build` leaves those that it is unsure of."""
    unknown = np.array(record) == "UNK" if len(record) == len(target) else np.ones(len(target), bool)
    return unknown if not unknown.all() and (unknown | (np.array(record) == target)).all() else np.zeros_like(unknown)


def _place_in_line(
    model: Model, residue: int, number: np.ndarray, after_one: bool, before_one: bool
) -> tuple[int, range]:
    """The number of a chromophore or a cap between renumbered neighbours, and the letters that it stands for."""
    atoms = model.residue_start[residue + 1] - model.residue_start[residue]
    count = 0 if atoms <= _CAP_ATOMS else 3 if "CA3" in model.atom_name[model.residue_of_atom == residue] else 1
    first = number[residue - 1] if after_one else number[residue + 1] - 1 - count
    span = range(first, number[residue + 1] - 1 if before_one else first + count)
    return (span[len(span) // 2] + 1 if span else first + after_one), span


def name_of(letter: str) -> str:
    return NAMES[LETTERS.index(letter)] if letter in LETTERS else _RARE_LETTERS.get(letter, "UNK")


def _trimmed(chain: Chain, place: np.ndarray, bridged: np.ndarray) -> np.ndarray:
    """`place` without the residues beside each insertion or deletion, and as many more as it takes to close a gap.

    A residue is `bridged` to the next by one that is no amino acid.
    """
    place = place.copy()
    stretch = stretch_numbers(chain.joined)

    def seams() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        used = np.flatnonzero(place >= 0)
        a, b = used[:-1], used[1:]
        distance, steps = np.linalg.norm(chain.ca[a] - chain.ca[b], axis=1), place[b] - place[a]
        whole = (b - a == 1) & ((steps == 1) & (chain.joined[a] | (distance < _BONDED)) | bridged[a])
        return a[~whole], b[~whole], ((distance > _RISE * steps) | (steps == 1))[~whole]

    for a, b, _ in zip(*seams(), strict=True):
        if stretch[a] == stretch[b]:
            place[max(a + 1 - _TRIM, 0) : b + _TRIM] = -1
    while True:
        a, b, too_far = seams()
        # Scraps that trimming has left between two gaps would only pin them.
        scraps = [(i, j) for i, j in zip(b[:-1], a[1:], strict=True) if j - i + 1 < _SHORTEST_STRETCH]
        scraps = [(i, j) for i, j in scraps if chain.joined[i - 1] or chain.joined[j]]
        if not too_far.any() and not scraps:
            return place
        for first, last in [*zip(a[too_far], b[too_far], strict=True), *scraps]:
            place[first : last + 1] = -1
