"""Making, copying and joining the tables of a topology."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cryomend.topology.topology import Topology

_LAYOUT: dict[str, tuple[tuple[int, ...], type]] = {
    "bonds": ((2,), np.int32),
    "bond_targets": ((2,), np.float64),
    "distances": ((2,), np.int32),
    "distance_targets": ((2,), np.float64),
    "angles": ((3,), np.int32),
    "angle_targets": ((2,), np.float64),
    "torsions": ((4,), np.int32),
    "torsion_targets": ((3,), np.float64),
    "hydrogens": ((3,), np.int32),
    "hydrogen_offsets": ((3,), np.float64),
    "hydrogen_radius": ((), np.float64),
    "radius": ((), np.float64),
    "polarity": ((), np.int32),
}
_VALUES_OF = {
    "bonds": ("bond_targets",),
    "distances": ("distance_targets",),
    "angles": ("angle_targets",),
    "torsions": ("torsion_targets",),
    "hydrogens": ("hydrogen_offsets", "hydrogen_radius"),
}


def tables(**given: Any) -> Topology:
    """A topology with the given tables, and the rest empty."""
    return Topology(
        *(
            np.ascontiguousarray(given.get(name, ()), dtype).reshape(-1, *shape)
            for name, (shape, dtype) in _LAYOUT.items()
        )
    )


def targets(*columns: Any) -> np.ndarray:
    """Arrays and constants side by side."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def tiled(template: Topology, atoms: np.ndarray) -> Topology:
    """The template's terms for each row of `atoms` (copies, template atoms), but those that need an atom of -1."""
    copied = {}
    for name, value_names in _VALUES_OF.items():
        local = getattr(template, name)
        indices = atoms[:, local].reshape(-1, local.shape[1])
        whole = np.flatnonzero((indices >= 0).all(1))
        copied[name] = indices[whole]
        copied |= {values: getattr(template, values)[whole % max(len(local), 1)] for values in value_names}
    return tables(**copied)


def restricted(topology: Topology, atoms: np.ndarray, copy: np.ndarray) -> Topology:
    """The topology of `atoms`. Symmetry copies only follow, so they keep just their bonds and hydrogens."""
    parts = []
    for number in np.unique(copy):
        kept: dict[str, np.ndarray] = {}
        index = np.full(len(topology.radius), -1)
        index[atoms[copy == number]] = np.flatnonzero(copy == number)
        for name in ("bonds", "hydrogens") if number else _VALUES_OF:
            table = getattr(topology, name)
            rows = np.flatnonzero(index[table[:, 0]] >= 0)
            rows = rows[(index[table[rows]] >= 0).all(1)]
            kept |= {name: index[table[rows]]} | {each: getattr(topology, each)[rows] for each in _VALUES_OF[name]}
        parts.append(tables(**kept))
    return merged(parts, topology.radius[atoms], topology.polarity[atoms])


def terms_where(topology: Topology, wanted: Callable[[np.ndarray], Any]) -> Topology:
    """The terms for whose rows of atoms `wanted` holds."""
    rows = {name: wanted(getattr(topology, name)) for name in _VALUES_OF}
    return tables(**{each: getattr(topology, each)[rows[name]] for name in rows for each in (name, *_VALUES_OF[name])})


def bonded_to(topology: Topology, pairs: list[tuple[int, int]]) -> dict[int, dict[int, float]]:
    """For the atoms in `pairs`, the atoms that `topology` bonds them to and the lengths of those bonds."""
    rows = np.flatnonzero(np.isin(topology.bonds, pairs).any(1))
    found: dict[int, dict[int, float]] = {}
    for (first, second), length in zip(topology.bonds[rows].tolist(), topology.bond_targets[rows, 0], strict=True):
        found.setdefault(first, {})[second] = found.setdefault(second, {})[first] = length
    return found


def merged(parts: Iterable[Topology], radius: np.ndarray, polarity: np.ndarray) -> Topology:
    whole = dict(zip(Topology._fields, map(np.concatenate, zip(tables(), *parts, strict=True)), strict=True))
    order = np.argsort(whole["hydrogens"][:, 0], kind="stable")
    whole |= {name: whole[name][order] for name in ("hydrogens", *_VALUES_OF["hydrogens"])}
    return tables(**whole | {"radius": radius, "polarity": polarity})
