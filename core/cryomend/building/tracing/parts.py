"""The models that a user gives for a map: those that already lie in it, and the pieces of all that are sought."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.editing.merge import merge_pieces
from cryomend.editing.residues import copy_as, delete
from cryomend.editing.thread import NoMatch, thread_sequence
from cryomend.model.chains import is_amino_acid, is_nucleotide, is_polymer
from cryomend.model.model import Model, concatenate, unused_chain_names, with_header
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.entities import Entity

_SAME_RESIDUE = 2.5  # Å between central atoms


class Piece(NamedTuple):
    """One protein chain of a part, or all its nucleic acids, with the ligands that are nearest."""

    part: int
    model: Model


def threaded(part: Model, entities: Sequence[Entity]) -> tuple[Model, tuple[str, ...]]:
    """Its protein chains with the residues and numbers of the sequences that they match, if any."""
    if not entities or not is_amino_acid(part).any():
        return part, ()
    try:
        model, notes = thread_sequence(part, [entity[:2] for entity in entities])
        return model, tuple(f"{part.header.name or 'A part'}: {note}" for note in notes if " 100% " not in note)
    except NoMatch:
        return part, (f"{part.header.name or 'A part'} matches no given sequence, and keeps its own.",)


def places_of(model: Model, entities: Sequence[Entity]) -> tuple[np.ndarray, np.ndarray]:
    """Each residue's entity and place in it, or -1, for a model that has been threaded. UNK stands for any letter."""
    entity = np.full(model.residue_count, -1)
    for chain, residues in model.by_chain(is_amino_acid(model)).items():
        record, number = letters_of(np.array(model.header.sequences.get(chain, ()), str)), model.number[residues]
        if (
            record.strip("X")
            and len(np.unique(number)) == len(number)
            and 1 <= number.min() <= number.max() <= len(record)
        ):
            pattern = re.compile(record.replace("X", "."))
            entity[residues] = next(
                (index for index, each in enumerate(entities) if pattern.fullmatch(each.letters)), -1
            )
    return entity, np.where(entity >= 0, model.number - 1, -1)


def pieces_of(parts: Sequence[Model]) -> list[Piece]:
    pieces = []
    for index, part in enumerate(parts):
        polymer, centres = is_polymer(part), part.xyz[part.central_atoms]
        if polymer.any():
            group = np.where(is_nucleotide(part), "", part.chain)[polymer]
            group = group[np.asarray(KDTree(centres[polymer]).query(centres)[1])]
            pieces += [
                Piece(index, with_own_sequences(delete(part, group != name))) for name in dict.fromkeys(group.tolist())
            ]
    return pieces


def with_own_sequences(model: Model) -> Model:
    """Without the records of chains that it lacks, or of copies that it is no longer among."""
    sequences = {chain: names for chain, names in model.header.sequences.items() if chain in model.chain}
    return with_header(model, sequences=sequences, operators=None)


def beside(others: Model | None, model: Model) -> Model:
    """`model` without what `others` already have in the same place, and with chain names that they do not use."""
    if others is None:
        return model
    distance = KDTree(others.xyz[others.central_atoms]).query(model.xyz[model.central_atoms])[0]
    model = with_own_sequences(delete(model, np.asarray(distance) < _SAME_RESIDUE))
    used, own = set(others.chain.tolist()), dict.fromkeys(model.chain.tolist())
    fresh = unused_chain_names(used | set(own))
    return copy_as(model, {chain: next(fresh) for chain in own if chain in used}) if model.residue_count else model


def combined(models: Sequence[Model]) -> tuple[Model | None, list[str]]:
    """One model, in which earlier ones have the first claim. Pieces of one protein become one chain."""
    whole = None
    for model in models:
        whole = concatenate([whole, beside(whole, model)]) if whole else model
    return merge_pieces(whole) if whole else (None, [])
