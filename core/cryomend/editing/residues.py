"""Deleting, inserting and copying residues."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.library.amino_acids import BACKBONE
from cryomend.model.chains import joined_to_next, with_joins
from cryomend.model.model import Model, concatenate, rename_chains, residue_keys, with_header
from cryomend.model.residue_ids import ids_beside, ids_of_chains, ids_of_labels

_PLACEHOLDER = np.array([(-1.2, 0.8, 0.0), (0.0, 0.0, 0.0), (1.2, 0.9, 0.1), (1.3, 2.1, 0.3)])


class Gap(NamedTuple):
    before: int
    """The residue that it follows, or -1 at the N terminus."""
    after: int
    names: tuple[str, ...]
    numbers: tuple[int, ...]


def delete(model: Model, residues: np.ndarray) -> Model:
    """`model` without the mask `residues` and their links. The chain is broken where they were, and nowhere else."""
    rest = model.keep_residues(~residues)
    present = set(residue_keys(rest))
    links = tuple(link for link in model.header.links if present >= {link.first.residue, link.second.residue})
    return with_joins(with_header(rest, links=links), (joined_to_next(model) & ~np.roll(residues, -1))[~residues])


def bare_residues(backbone: np.ndarray, names: np.ndarray, chain: np.ndarray, number: np.ndarray, b: float) -> Model:
    """Newly built amino acids, of which N, CA, C and O are at `backbone` (residues, 4, 3)."""
    count = len(backbone)
    atom_names = np.tile(BACKBONE, count)
    return Model(
        xyz=backbone.reshape(-1, 3),
        b=np.full(4 * count, b),
        occupancy=np.ones(4 * count),
        atom_name=atom_names,
        element=atom_names.astype("U1"),
        altloc=np.full(4 * count, ""),
        charge=np.zeros(4 * count),
        residue_start=4 * np.arange(count + 1),
        residue_name=names,
        chain=chain,
        number=number,
        insertion=np.full(count, ""),
        hetero=np.zeros(count, bool),
        displacement=np.full(count, np.inf),
    )


def insert(model: Model, gaps: Sequence[Gap]) -> Model:
    """`model` with a backbone, joined to its neighbours but not yet placed, for each residue of `gaps`."""
    alpha, joined = model.atoms_named("CA"), joined_to_next(model)
    parts, order, joins = [model], [np.arange(model.residue_count, dtype=float)], [joined]
    labels = ids_of_labels(model.chain, model.number, model.insertion)
    for gap in gaps:
        count, anchor = len(gap.names), max(gap.before, gap.after)
        start, end = (model.xyz[alpha[anchor if side < 0 else side]] for side in (gap.before, gap.after))
        centres = np.linspace(start + 0.7, end - 0.9, count + 2)[1:-1]
        labelled = np.array(gap.names), np.full(count, model.chain[anchor]), np.array(gap.numbers)
        part = bare_residues(centres[:, None] + _PLACEHOLDER, *labelled, model.b[alpha[anchor]])
        parts.append(replace(part, residue_id=ids_beside(part.residue_id, labels[[anchor]], model.residue_id[anchor])))
        order.append(np.full(count, gap.before + 0.3 if gap.before >= 0 else gap.after - 0.3))
        joins.append(np.append(np.ones(count - 1, bool), gap.after >= 0))
        if gap.before >= 0:
            joined[gap.before] = True
    sorted_residues = np.argsort(np.concatenate(order), kind="stable")
    whole, joined = concatenate(parts).take_residues(sorted_residues), np.concatenate(joins)[sorted_residues]
    return with_joins(whole.keep_atoms(~((whole.atom_name == "OXT") & joined[whole.residue_of_atom])), joined)


def copy_as(model: Model, chains: dict[str, str]) -> Model:
    """Another molecule like `model`, whose chains have other names."""
    copy = rename_chains(model, chains)
    return replace(copy, residue_id=model.residue_id ^ ids_of_chains(model.chain) ^ ids_of_chains(copy.chain))
