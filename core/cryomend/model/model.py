"""An atomic model as arrays."""

from __future__ import annotations

import itertools
import string
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

ATOM_FIELDS = ("xyz", "b", "occupancy", "atom_name", "element", "altloc", "charge")
RESIDUE_FIELDS = ("residue_name", "chain", "number", "insertion", "hetero")


@dataclass(frozen=True)
class AtomAddress:
    chain: str
    number: int
    insertion: str
    atom_name: str
    altloc: str = ""


@dataclass(frozen=True)
class Link:
    """A bond between residues that the file declares. `kind` is "covalent", "disulfide" or "metal"."""

    first: AtomAddress
    second: AtomAddress
    kind: str


class SeenMap(NamedTuple):
    fingerprint: str
    name: str


@dataclass(frozen=True)
class Header:
    """What a file says besides its atoms."""

    name: str = ""
    links: tuple[Link, ...] = ()
    sequences: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each chain's full sequence as residue names, where known."""
    notes: tuple[str, ...] = ()
    """Choices made on reading that the user should hear of."""
    operators: np.ndarray | None = field(default=None, compare=False)
    """(copies, 4, 4), the identity first: the copies that the file's NCS or assembly records ask for."""
    metadata: str = ""
    """The file's other records, as an mmCIF block, to be written out again."""
    maps_seen: tuple[SeenMap, ...] = ()
    """The maps that the model has been fitted to."""


@dataclass(frozen=True, eq=False)
class Model:
    """Atoms in file order, grouped into residues. Never changed in place: `dataclasses.replace` makes a new one."""

    xyz: np.ndarray
    """(atoms, 3) float64, in ångströms."""
    b: np.ndarray
    occupancy: np.ndarray
    atom_name: np.ndarray
    element: np.ndarray
    """Upper-case symbols."""
    altloc: np.ndarray
    """Empty where the atom has one position."""
    charge: np.ndarray
    residue_start: np.ndarray
    """(residues + 1,): residue r holds atoms residue_start[r] to residue_start[r + 1]."""
    residue_name: np.ndarray
    chain: np.ndarray
    number: np.ndarray
    insertion: np.ndarray
    """Empty where there is no insertion code."""
    hetero: np.ndarray
    header: Header = field(default_factory=Header)

    @property
    def atom_count(self) -> int:
        return len(self.xyz)

    @property
    def residue_count(self) -> int:
        return len(self.residue_name)

    @cached_property
    def residue_of_atom(self) -> np.ndarray:
        return np.repeat(np.arange(self.residue_count), np.diff(self.residue_start))

    def atoms_named(self, name: str) -> np.ndarray:
        """For each residue, the index of its first atom called `name`, or -1."""
        found = np.full(self.residue_count, -1)
        atoms = np.flatnonzero(self.atom_name == name)[::-1]
        found[self.residue_of_atom[atoms]] = atoms
        return found

    def residue_mean(self, per_atom: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(per_atom, self.residue_start[:-1]).T / np.diff(self.residue_start)).T

    def range_label(self, first: int, last: int) -> str:
        """Residues `first` to `last` of one chain, as a selection spells them."""
        return self.label(first) + (f"-{self.number[last]}{self.insertion[last]}" if last > first else "")

    def label(self, residue: int) -> str:
        """A residue as selections spell it, such as A:52B."""
        return f"{self.chain[residue]}:{self.number[residue]}{self.insertion[residue]}"

    def keep_atoms(self, keep: np.ndarray) -> Model:
        """The atoms of a boolean mask, without the residues that it empties."""
        counts = np.bincount(self.residue_of_atom[keep], minlength=self.residue_count)
        fields = {name: getattr(self, name)[keep] for name in ATOM_FIELDS}
        fields |= {name: getattr(self, name)[counts > 0] for name in RESIDUE_FIELDS}
        return replace(self, residue_start=np.append(0, np.cumsum(counts[counts > 0])), **fields)

    def keep_residues(self, keep: np.ndarray) -> Model:
        return self.keep_atoms(keep[self.residue_of_atom])

    def atoms_of(self, residues: np.ndarray) -> np.ndarray:
        """The indices of the atoms of the residues with these indices, in this order."""
        return ranges(self.residue_start[:-1][residues], self.residue_start[1:][residues])

    def take_residues(self, residues: np.ndarray) -> Model:
        """The residues with these indices, in this order."""
        start, atoms = np.append(0, np.cumsum(np.diff(self.residue_start)[residues])), self.atoms_of(residues)
        fields = {name: getattr(self, name)[atoms] for name in ATOM_FIELDS}
        fields |= {name: getattr(self, name)[residues] for name in RESIDUE_FIELDS}
        return replace(self, residue_start=start, **fields)


def ranges(first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The numbers from each of `first` up to its `end`, in one array."""
    return np.repeat(end - np.cumsum(end - first), end - first) + np.arange((end - first).sum())


def concatenate(models: Sequence[Model]) -> Model:
    """The residues of `models` in turn, with all their links and sequences. Chain names are left as they are."""
    fields = {name: np.concatenate([getattr(model, name) for model in models]) for name in ATOM_FIELDS + RESIDUE_FIELDS}
    sizes = np.concatenate([np.diff(model.residue_start) for model in models])
    header = replace(
        models[0].header,
        links=tuple(dict.fromkeys(link for model in models for link in model.header.links)),
        sequences={chain: names for model in models for chain, names in model.header.sequences.items()},
    )
    return Model(residue_start=np.append(0, np.cumsum(sizes)), header=header, **fields)


def rename_chains(model: Model, names: dict[str, str]) -> Model:
    """`model` with the chains in `names` renamed, in its links and sequences too."""

    def renamed(address: AtomAddress) -> AtomAddress:
        return replace(address, chain=names.get(address.chain, address.chain))

    header = replace(
        model.header,
        links=tuple(Link(renamed(link.first), renamed(link.second), link.kind) for link in model.header.links),
        sequences={names.get(chain, chain): sequence for chain, sequence in model.header.sequences.items()},
    )
    return replace(model, chain=np.array([names.get(chain, chain) for chain in model.chain.tolist()]), header=header)


def unused_chain_names(used: Collection[str]) -> Iterator[str]:
    """Names of letters and digits, shortest first, that are not in `used`."""
    symbols = string.ascii_uppercase + string.ascii_lowercase + string.digits
    for length in itertools.count(1):
        yield from (name for name in map("".join, itertools.product(symbols, repeat=length)) if name not in used)
