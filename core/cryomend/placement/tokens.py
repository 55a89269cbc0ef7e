"""Which row of a predictor's matrix is each residue's, where the file does not say.

Predictors lay out their chains in order and number each from 1. A standard residue is one token, and so is each heavy
atom of a ligand. A modified residue is one token to Boltz-2, and one an atom to Chai and AlphaFold 3.
"""

from typing import NamedTuple

import numpy as np

from cryomend.model.chains import is_polymer
from cryomend.model.model import Model
from cryomend.model.names import STANDARD_RESIDUES, heavy_atom_counts, is_water

# By judgement: errors in Å between successive tokens that mean a bond, and a chain's end.
_BONDED, _APART = 4.0, 10.0
_FEWEST_SHARED = 5  # residues of one number and name that make two chains copies


class _Chain(NamedTuple):
    residues: np.ndarray
    rows: np.ndarray
    """Counted from the chain's first token."""
    size: int
    """The fewest tokens that it had. Trimming its end may have hidden more."""
    names: dict[int, str]
    """By number. A ligand has none."""


def token_rows(model: Model, error: np.ndarray) -> np.ndarray | None:
    """A row for each residue, of use for the polymer ones. None if no layout fits the matrix, or several do."""
    polymer, size = is_polymer(model), len(error)
    atoms = heavy_atom_counts(model)
    standard = polymer & np.isin(model.residue_name, STANDARD_RESIDUES)
    ligands = np.where(polymer | is_water(model), 0, atoms)
    with_ligands, by_atom = polymer + ligands, np.where(polymer & ~standard, atoms, polymer + ligands)
    conventions = polymer.astype(int), with_ligands, by_atom
    for tokens in conventions:
        if tokens.sum() == size:  # whole, however it is numbered
            return np.cumsum(tokens) - tokens
    if not polymer.any() or (model.number[polymer] < 1).any() or (model.insertion[polymer] != "").any():
        return None

    layouts = [_chains(model, polymer, tokens) for tokens in conventions]
    steps = np.minimum(error.diagonal(1), error.diagonal(-1))
    pieces = np.diff([0, *np.flatnonzero(steps > _APART) + 1, size])
    for sizes_of in (_own_sizes, _sizes_of_longest_copies):
        for chains in layouts:
            if sum(sizes := sizes_of(chains)) == size:
                return _rows(model, chains, sizes)
    if (with_ligands != by_atom).any():  # only the total could have told how the modified residues were counted
        return None
    for chains in layouts:
        if len(pieces) == len(chains) and (pieces >= _own_sizes(chains)).all():
            return _rows(model, chains, pieces.tolist())

    chains = layouts[1]
    polymers = [chain for chain in chains if chain.names]
    if len(polymers) == 1 or sum(_own_sizes(polymers)) > size:
        # The file is of one chain, which the model holds once, in copies or in parts; or that chain came first.
        first = model.chain[0] == "A" and (len(polymers) == 1 or 2 * max(_own_sizes(polymers)) > size)
        alone = chains[0].names and (len(pieces) == 1 or first)
        agree = all(_shared(one, other) >= 0 for one in polymers for other in polymers)
        return model.number - 1 if alone and agree and model.number[polymer].max() <= size else None
    each, rest = divmod(size - ligands.sum(), len(polymers))
    sizes = [int(each) if chain.names else chain.size for chain in chains]
    bonded = steps[np.minimum(np.cumsum(sizes)[:-1], size - 1) - 1] < min(_BONDED, np.median(error) / 2)
    copies = all(_shared(polymers[0], chain) >= _FEWEST_SHARED for chain in polymers)
    # With room for one more copy, the model may have lost a whole chain.
    fits = size / (len(polymers) + 1) < max(_own_sizes(polymers)) <= each
    return _rows(model, chains, sizes) if copies and fits and not rest and not bonded.any() else None


def _chains(model: Model, polymer: np.ndarray, tokens: np.ndarray) -> list[_Chain]:
    chains = []
    for name in dict.fromkeys(model.chain.tolist()):
        if len(residues := np.flatnonzero(polymer & (model.chain == name))):
            numbers, extra = model.number[residues], tokens[residues] - 1
            names = dict(zip(numbers.tolist(), model.residue_name[residues].tolist(), strict=True))
            sequence = dict(enumerate(model.header.sequences.get(name, ()), 1))
            size = max(sequence if names.items() <= sequence.items() else names) + int(extra.sum())
            chains.append(_Chain(residues, numbers - 1 + np.cumsum(extra) - extra, size, names))
        if size := int(tokens[~polymer & (model.chain == name)].sum()):
            chains.append(_Chain(residues[:0], residues[:0], size, {}))
    return chains


def _shared(first: _Chain, second: _Chain) -> int:
    """How many numbers both chains have, or -1 if they name one differently."""
    numbers = first.names.keys() & second.names.keys()
    return len(numbers) if all(first.names[number] == second.names[number] for number in numbers) else -1


def _own_sizes(chains: list[_Chain]) -> list[int]:
    return [chain.size for chain in chains]


def _sizes_of_longest_copies(chains: list[_Chain]) -> list[int]:
    return [max(c.size for c in chains if c is chain or _shared(chain, c) >= _FEWEST_SHARED) for chain in chains]


def _rows(model: Model, chains: list[_Chain], sizes: list[int]) -> np.ndarray:
    rows = np.full(model.residue_count, -1)
    for chain, start in zip(chains, np.cumsum([0, *sizes]), strict=False):
        rows[chain.residues] = start + chain.rows
    return rows
