"""What a `build` says it has found, and what it has not."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from cryomend.building.tracing.parts import places_of
from cryomend.jobs.first_model import COARSEST_TRACED, FirstModel
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.selection import short_selection
from cryomend.sequence.entities import Entity

_MOST_LISTED, _LONGEST_NAME = 12, 40
_SAME_RESIDUE = 3.0  # Å


def nothing_found(first: FirstModel) -> str:
    target = first.target
    if first.request.near is not None:
        return "No unexplained chain could be traced there."
    parts = ", and no part fits it" * bool(first.request.parts)
    if target.resolution > COARSEST_TRACED:
        too_coarse = f"At {target.resolution:g} Å {target.name} is too coarse to trace{parts}."
        return f"{too_coarse} Give a model of each chain with --model."
    advice = " ".join(_untraced(first.request.nucleic)) or "Check the map, its resolution and its voxel size."
    return f"No protein chain could be traced in {target.name}, in either hand{parts}. {advice}"


def findings(first: FirstModel, model: Model, doubted: np.ndarray) -> list[str]:
    """`model` still has its best guesses for the names of the mask `doubted`."""
    request, notes, absent = first.request, [], []
    if first.mirrored:
        notes.append(
            f"The hand of {first.target.name} is wrong: it is mirrored. The model fits the map flipped along z."
        )
    named, sequence = is_amino_acid(model) & ~doubted, places_of(model, request.entities)[0]
    for index, entity in enumerate(request.entities):
        if chains := model.by_chain(named & (sequence == index)):
            counts = _listed([f"{len(residues)} in chain {chain}" for chain, residues in chains.items()])
            notes.append(f"Of the {len(entity.letters)} residues of {_name(entity)}, built {counts}.")
        else:
            absent.append(_name(entity))
    if absent and len(absent) == len(request.entities):
        notes.append(
            f"No given sequence fits the side chains in {first.target.name}. Check that they are this molecule's."
        )
    elif absent and request.near is None:
        notes.append(f"Not found in the map: {_listed(absent)}.")
    parts = [
        part.header.name or f"part {index + 1}" for index, part in enumerate(request.parts) if not first.found[index]
    ]
    if parts:
        notes.append(f"No place was found for {_listed(parts)}.")
    if doubted.any():
        notes.append(
            f"{doubted.sum()} residues are UNK, since their sequence is uncertain: {short_selection(model, doubted)}."
        )
    if count := len(first.draft.tracer.cut_off):
        notes.append(
            f"Left out {count} neighbouring cop{'ies' if count > 1 else 'y'} that the edge of the map cuts through."
        )
    built = KDTree(model.xyz[model.central_atoms])
    for unknown in request.unknown:
        if (lost := np.asarray(built.query(unknown.xyz[unknown.central_atoms])[0]) > _SAME_RESIDUE).any():
            notes.append(f"The map shows no chain at the given UNK residues {short_selection(unknown, lost)}.")
    return notes + _untraced(request.nucleic)


def _untraced(nucleic: Sequence[Entity]) -> list[str]:
    names = _listed([*map(_name, nucleic)])
    return [f"RNA and DNA are placed only from a --model, so these were not traced: {names}."] if nucleic else []


def _name(entity: Entity) -> str:
    return f"'{entity.name[:_LONGEST_NAME]}{'…' * (len(entity.name) > _LONGEST_NAME)}'"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_LISTED]) + f" and {len(items) - _MOST_LISTED} more" * (len(items) > _MOST_LISTED)
