"""Giving a homolog or a partial model the target's residues and numbers."""

import numpy as np

from cryomend.editing.atoms import mutate
from cryomend.errors import InputError
from cryomend.library.amino_acids import LETTERS, NAMES
from cryomend.model.along_chain import stretch_numbers
from cryomend.model.chains import is_amino_acid, joined_to_next
from cryomend.model.model import Model, relabelled, with_header
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.chain_matching import Chain, Match, Records

_TRIM = 2
"""Residues dropped on each side of an insertion or deletion, where an alignment is least sure."""
_SHORTEST_STRETCH = 3
# In Å: how far one residue can carry the chain, and the most between bonded Cα.
_RISE, _BONDED = 3.2, 4.3
_RARE_LETTERS = {"U": "SEC", "O": "PYL"}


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
    targets, notes = {}, []
    matches: dict[bytes, Match | None] = {}
    for name, amino_acids in model.by_chain(protein).items():
        chain = Chain(model, amino_acids, ca, joined)
        if (key := chain.restypes.tobytes() + chain.number.tobytes()) not in matches:
            matches[key] = (alignment and chain.match_in(alignment, sequences)) or chain.best_match(sequences)
        if (match := matches[key]) is None:
            notes.append(f"Chain {name} matches no given sequence, and is left as it is.")
            continue
        place = _trimmed(chain, match.place)
        residues, target = chain.residues[place >= 0], np.array([_name_of(letter) for letter in match.letters], "U8")
        place = place[place >= 0]
        letters = np.array(list(match.letters))[place]
        # A modified residue of the right parent stays, and so does whatever stands at an X.
        stays = (np.array(list(letters_of(names[residues])), str) == letters) | ~np.isin(letters, list(LETTERS))
        target[place[stays]] = names[residues[stays]]
        kept[np.setdiff1d(chain.residues, residues)] = False
        names[residues], number[residues], insertion[residues] = target[place], place + 1, ""
        others = np.flatnonzero(~protein & (model.chain == name))
        if len(others) and number[others].min() <= len(target):
            number[others] += len(target) + 1 - number[others].min()
            notes.append(f"The ligands and waters of chain {name} are now numbered from {len(target) + 1}.")
        targets[name] = tuple(target.tolist())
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
        raise InputError(
            "No chain of the model resembles any given sequence. Check that they are of the same family; for a very "
            "distant homolog give an alignment, and for a stretch of unknown residues use `register`."
        )
    ends = np.array([len(targets.get(chain, ())) for chain in model.chain.tolist()])
    surplus = (model.atom_name == "OXT") & (protein & (number < ends))[model.residue_of_atom]
    threaded = mutate(model.keep_atoms(~surplus), names, joined).keep_residues(kept)
    threaded = relabelled(threaded, number=number[kept], insertion=insertion[kept])
    return with_header(threaded, sequences={**model.header.sequences, **targets}), tuple(notes)


def _name_of(letter: str) -> str:
    return NAMES[LETTERS.index(letter)] if letter in LETTERS else _RARE_LETTERS.get(letter, "UNK")


def _trimmed(chain: Chain, place: np.ndarray) -> np.ndarray:
    """`place` without the residues beside each insertion or deletion, and as many more as it takes to close a gap."""
    place = place.copy()
    stretch = stretch_numbers(chain.joined)

    def seams() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        used = np.flatnonzero(place >= 0)
        a, b = used[:-1], used[1:]
        distance, steps = np.linalg.norm(chain.ca[a] - chain.ca[b], axis=1), place[b] - place[a]
        whole = (b - a == 1) & (steps == 1) & (chain.joined[a] | (distance < _BONDED))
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
