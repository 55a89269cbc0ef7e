"""An atomic model as arrays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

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


@dataclass(frozen=True)
class Header:
    """What a file says besides its atoms."""

    name: str = ""
    links: tuple[Link, ...] = ()
    sequences: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each chain's full sequence as residue names, where known."""
    notes: tuple[str, ...] = ()
    """Choices made on reading that the user should hear of."""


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
