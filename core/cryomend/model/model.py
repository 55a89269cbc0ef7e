"""An atomic model as arrays."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np

from cryomend.errors import InputError
from cryomend.model.residue_ids import distinct, ids_of_labels

ATOM_FIELDS = ("xyz", "b", "occupancy", "atom_name", "element", "altloc", "charge")
ANNOTATIONS = {"movable": True, "confidence": np.nan, "displacement": 0.0}
"""What a job knows of each residue, with its value where nothing is known. Every edit carries them along."""
RESIDUE_FIELDS = ("residue_name", "chain", "number", "insertion", "hetero", "residue_id", *ANNOTATIONS)
_TYPES: dict[str, Any] = (
    dict.fromkeys(["xyz", "b", "occupancy", "confidence", "displacement"], float)
    | dict.fromkeys(["charge", "number", "residue_start", "residue_id"], np.int64)
    | dict.fromkeys(["hetero", "movable"], bool)
)
_UNSET: Any = None


@dataclass(frozen=True)
class AtomAddress:
    chain: str
    number: int
    insertion: str
    atom_name: str
    altloc: str = ""

    @property
    def residue(self) -> tuple[str, int, str]:
        return self.chain, self.number, self.insertion


@dataclass(frozen=True)
class Link:
    """A bond between residues that the file declares. `kind` is "covalent", "disulfide" or "metal"."""

    first: AtomAddress
    second: AtomAddress
    kind: str
    across: bool = False
    """Whether `second` is that atom in a symmetry copy."""


class SeenMap(NamedTuple):
    fingerprint: str
    name: str


@dataclass(frozen=True)
class Header:
    """What a file says besides its atoms."""

    name: str = ""
    links: tuple[Link, ...] = ()
    sequences: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each chain's full sequence as residue names, where known."""
    notes: tuple[str, ...] = ()
    """Choices made on reading that the user should hear of."""
    operators: np.ndarray | None = field(default=None, compare=False)
    """(copies, 4, 4), the identity first: the copies that the file's NCS or assembly records ask for."""
    metadata: str = ""
    """The file's other records, as an mmCIF block, to be written out again."""
    maps_seen: tuple[SeenMap, ...] = ()
    """The maps that the model has been fitted to."""
    b_column: Literal["", "B factors", "pLDDT"] = ""
    """What the file says that it holds."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sequences", MappingProxyType(dict(self.sequences)))
        if self.operators is not None:
            object.__setattr__(self, "operators", _frozen(self.operators, float))

    def __reduce__(self) -> tuple:
        return Header, tuple((vars(self) | {"sequences": dict(self.sequences)}).values())


@dataclass(frozen=True, eq=False)
class Model:
    """Atoms in file order, grouped into residues. Its arrays are read-only: `dataclasses.replace` makes a new one."""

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
    residue_id: np.ndarray = _UNSET
    """What tells a residue in a later model, however it has been renamed or renumbered. At first its label gives it."""
    movable: np.ndarray = _UNSET
    confidence: np.ndarray = _UNSET
    """A predictor's pLDDT from 0 to 1, or NaN."""
    displacement: np.ndarray = _UNSET
    """How far in Å a residue has been moved from where the user had it; infinite if it was built."""

    def __post_init__(self) -> None:
        start = self._keep("residue_start", (np.size(self.residue_start),))
        if not len(start) or start[0] != 0 or (start[1:] <= start[:-1]).any():
            raise InputError("A model's residue_start must rise from 0, since each residue has an atom.")
        for name in ATOM_FIELDS:
            self._keep(name, (int(start[-1]), 3) if name == "xyz" else (int(start[-1]),))
        for name in RESIDUE_FIELDS:
            if getattr(self, name) is None and name in ANNOTATIONS:
                object.__setattr__(self, name, np.full(len(start) - 1, ANNOTATIONS[name]))
            elif name == "residue_id" and self.residue_id is None:
                object.__setattr__(self, name, distinct(ids_of_labels(self.chain, self.number, self.insertion)))
            self._keep(name, (len(start) - 1,))

    def _keep(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        given, wanted = np.asarray(getattr(self, name)), _TYPES.get(name, str)
        readable = given.dtype.kind in ("U" if wanted is str else "biuf") or not given.size
        if given.shape != shape or not readable:
            raise InputError(
                f"A model's {name} must be {wanted.__name__} of shape {shape}, not {given.dtype} of {given.shape}."
            )
        object.__setattr__(self, name, _frozen(given, wanted))
        return getattr(self, name)

    def __reduce__(self) -> tuple:
        return Model, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def atom_count(self) -> int:
        return len(self.xyz)

    @property
    def residue_count(self) -> int:
        return len(self.residue_name)

    @cached_property
    def residue_of_atom(self) -> np.ndarray:
        return _frozen(np.repeat(np.arange(self.residue_count), np.diff(self.residue_start)), np.int64)

    @cached_property
    def _atoms_by_name(self) -> dict[str, np.ndarray]:
        return {}

    def atoms_named(self, name: str) -> np.ndarray:
        """For each residue, the index of its first atom called `name`, or -1."""
        if name not in self._atoms_by_name:
            found = np.full(self.residue_count, -1)
            atoms = np.flatnonzero(self.atom_name == name)[::-1]
            found[self.residue_of_atom[atoms]] = atoms
            self._atoms_by_name[name] = _frozen(found, np.int64)
        return self._atoms_by_name[name]

    def by_chain(self, residues: np.ndarray) -> dict[str, np.ndarray]:
        """The indices of the mask `residues` in each chain that has some, in the file's order."""
        names = dict.fromkeys(self.chain[residues].tolist())
        return {name: np.flatnonzero(residues & (self.chain == name)) for name in names}

    @cached_property
    def central_atoms(self) -> np.ndarray:
        """The atom that stands for each residue: its Cα, its C3', or else its first."""
        alpha, sugar = self.atoms_named("CA"), self.atoms_named("C3'")
        return _frozen(np.where(alpha >= 0, alpha, np.where(sugar >= 0, sugar, self.residue_start[:-1])), np.int64)

    def index_in(self, other: Model) -> np.ndarray:
        """For each residue, the index of the same residue in `other`, or -1."""
        if np.array_equal(self.residue_id, other.residue_id):
            return np.arange(self.residue_count)
        return find_in(self.residue_id, other.residue_id)

    def atom_index_in(self, other: Model) -> np.ndarray:
        """The same for each atom, by its name and conformer."""
        both = np.concatenate([np.char.add(np.char.add(one.atom_name, " "), one.altloc) for one in (self, other)])
        names, name = np.unique(both, return_inverse=True)
        keys = np.append(self.index_in(other)[self.residue_of_atom], other.residue_of_atom) * len(names) + name
        return find_in(keys[: self.atom_count], keys[self.atom_count :])

    def carried(self, values: np.ndarray, source: Model, absent: float | bool) -> np.ndarray:
        """One value for each residue of `source`, rearranged for the residues of this model."""
        index = self.index_in(source)
        return np.where(index >= 0, values[index], absent)

    def without_annotations(self, *names: str) -> Model:
        return replace(self, **dict.fromkeys(names or ANNOTATIONS, _UNSET))

    def distance(self, first: int, second: int) -> float:
        return math.dist(self.xyz[first], self.xyz[second])

    def residue_mean(self, per_atom: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(per_atom, self.residue_start[:-1]).T / np.diff(self.residue_start)).T

    def range_label(self, first: int, last: int) -> str:
        """Residues `first` to `last` of one chain, as a selection spells them."""
        return self.label(first) + (f"-{self.number[last]}{self.insertion[last]}" if last != first else "")

    def label(self, residue: int) -> str:
        """A residue as selections spell it, such as A:52B."""
        return f"{self.chain[residue]}:{self.number[residue]}{self.insertion[residue]}"

    def keep_atoms(self, keep: np.ndarray) -> Model:
        """The atoms of a boolean mask, without the residues that it empties."""
        counts = np.bincount(self.residue_of_atom[keep], minlength=self.residue_count)
        return self._of(keep, counts > 0, counts[counts > 0])

    def keep_residues(self, keep: np.ndarray) -> Model:
        return self.keep_atoms(keep[self.residue_of_atom])

    def atoms_of(self, residues: np.ndarray) -> np.ndarray:
        """The indices of the atoms of the residues with these indices, in this order."""
        return ranges(self.residue_start[:-1][residues], self.residue_start[1:][residues])

    def take_residues(self, residues: np.ndarray) -> Model:
        """The residues with these indices, in this order."""
        return self._of(self.atoms_of(residues), residues, np.diff(self.residue_start)[residues])

    def _of(self, atoms: np.ndarray, residues: np.ndarray, sizes: np.ndarray) -> Model:
        arrays = {name: getattr(self, name)[atoms] for name in ATOM_FIELDS}
        arrays |= {name: getattr(self, name)[residues] for name in RESIDUE_FIELDS}
        return replace(self, residue_start=np.append(0, np.cumsum(sizes)), **arrays)


def _frozen(values: np.ndarray, dtype: Any) -> np.ndarray:
    """A copy, unless nothing can write to `values`."""
    array = np.asarray(values, dtype)
    if array.flags.writeable or array.base is not None:
        array = array.copy()
        array.flags.writeable = False
    return array


def find_in(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The first index of each of `wanted` in `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


def ranges(first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The numbers from each of `first` up to its `end`, in one array."""
    return np.repeat(end - np.cumsum(end - first), end - first) + np.arange((end - first).sum())


def concatenate(models: Sequence[Model]) -> Model:
    """The residues of `models` in turn, with all their links and sequences. Chain names are left as they are."""
    arrays = {name: np.concatenate([getattr(model, name) for model in models]) for name in ATOM_FIELDS + RESIDUE_FIELDS}
    arrays["residue_id"] = distinct(arrays["residue_id"])
    sizes = np.concatenate([np.diff(model.residue_start) for model in models])
    header = replace(
        models[0].header,
        links=tuple(dict.fromkeys(link for model in models for link in model.header.links)),
        sequences={chain: names for model in models for chain, names in model.header.sequences.items()},
    )
    return Model(residue_start=np.append(0, np.cumsum(sizes)), header=header, **arrays)


def relabelled(model: Model, **labels: np.ndarray) -> Model:
    """`model` with another `chain`, `number` or `insertion` for each residue, in its links too."""
    new = replace(model, **labels)  # type: ignore[arg-type]
    index = {key: residue for residue, key in enumerate(residue_keys(model))} if model.header.links else {}

    def moved(end: AtomAddress) -> AtomAddress | None:
        if (residue := index.get(end.residue)) is None:
            return None
        return replace(
            end, chain=str(new.chain[residue]), number=int(new.number[residue]), insertion=str(new.insertion[residue])
        )

    ends = ((moved(link.first), moved(link.second), link) for link in model.header.links)
    return with_header(new, links=tuple(replace(link, first=a, second=b) for a, b, link in ends if a and b))


def rename_chains(model: Model, names: dict[str, str]) -> Model:
    """`model` with the chains in `names` renamed, in its links and sequences too."""
    renamed = relabelled(model, chain=np.array([names.get(chain, chain) for chain in model.chain.tolist()]))
    return with_header(
        renamed, sequences={names.get(chain, chain): each for chain, each in model.header.sequences.items()}
    )


def with_header(model: Model, **changes: Any) -> Model:
    return replace(model, header=replace(model.header, **changes))


def residue_keys(model: Model) -> list[tuple[str, int, str]]:
    """Each residue as a link addresses it."""
    return list(zip(model.chain.tolist(), model.number.tolist(), model.insertion.tolist(), strict=True))


def unused_chain_names(used: Collection[str]) -> Iterator[str]:
    """Names of letters and digits, shortest first, that are not in `used`."""
    symbols = string.ascii_uppercase + string.ascii_lowercase + string.digits
    for length in itertools.count(1):
        yield from (name for name in map("".join, itertools.product(symbols, repeat=length)) if name not in used)
