"""Bonds from one symmetry unit to the next. They are found and restrained on a unit among pieces of its copies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.chains import joined_to_next, with_joins
from cryomend.model.formats.declared_links import linked_atoms
from cryomend.model.model import Model, concatenate, rename_chains, with_header
from cryomend.model.poses import moved
from cryomend.topology.build import build_topology
from cryomend.topology.links import Bond, as_links, declared_bonds, undeclared_bonds
from cryomend.topology.tables import terms_where
from cryomend.topology.topology import Topology

_TOUCHING, _SAME_ATOM = 2.6, 3.0  # Å: the longest bond that is sought, and how far copies in a rough assembly differ


class Across(NamedTuple):
    topology: Topology
    """Its atoms are those of the unit, and then those of the copies."""
    source: np.ndarray
    """For each atom of the copies, the one of the unit that it repeats."""
    xyz: np.ndarray
    """Where those lay at the start."""


def with_links_to_copies(unit: Model, whole: Model) -> Model:
    """`unit` with the bonds to its copies that its coordinates show, or that the `whole` assembly declares."""
    operators, tree = unit.header.operators, KDTree(unit.xyz)
    assert operators is not None
    touching = [
        np.isfinite(tree.query(moved(unit.xyz, each), distance_upper_bound=_TOUCHING)[0]) for each in operators[1:]
    ]
    # A residue's neighbours in the chain show whether its ends are free.
    residues = [np.convolve(unit.residue_mean(1.0 * atoms), np.ones(3))[1:-1] > 0 for atoms in touching]
    among, source = _among_copies(unit, residues)
    bonds = [
        Bond(min(a, b), source[max(a, b)], kind)
        for a, b, kind in (undeclared_bonds(among, declared_bonds(among)) if among is not unit else ())
        if kind != "metal" and min(a, b) < unit.atom_count <= max(a, b)
    ]
    kept = whole.atom_index_in(unit) if whole.header.links else np.zeros(0, int)
    for *ends, kind in declared_bonds(whole):
        own, other = sorted(ends, key=lambda atom: kept[atom] < 0)
        if kept[own] >= 0 > kept[other] and len(alike := np.flatnonzero(unit.atom_name == whole.atom_name[other])):
            distance = np.linalg.norm(moved(unit.xyz[alike], operators[1:]) - whole.xyz[other], axis=-1).min(0)
            if distance.min() < _SAME_ATOM:
                bonds.append(Bond(kept[own], alike[distance.argmin()], kind))
    links = [*unit.header.links, *(replace(each, across=True) for each in as_links(unit, bonds))]
    return with_header(
        unit, links=tuple({(frozenset((each.first, each.second)), each.across): each for each in links}.values())
    )


def topology_with_copies(
    model: Model, restraint_files: tuple[str, ...], joined: np.ndarray
) -> tuple[Topology, Across | None, tuple[str, ...]]:
    """As `build_topology`, and the restraints that reach into copies."""
    operators = model.header.operators
    ends = [(a, b, link.kind) for a, b, link in linked_atoms(model) if link.across] if operators is not None else []
    if not ends:
        topology, notes = build_topology(model, restraint_files, joined)
        return topology, None, notes
    assert operators is not None
    bonds = set()
    for a, b, kind in ends:
        copy = int(np.linalg.norm(moved(model.xyz[[b]], operators[1:])[:, 0] - model.xyz[a], axis=1).argmin())
        back = int(np.abs(operators[1:] @ operators[1 + copy] - np.eye(4)).sum((1, 2)).argmin())
        bonds |= {(a, b, copy, kind), (b, a, back, kind)}
    residues = np.zeros((len(operators) - 1, model.residue_count), bool)
    for _, other, copy, _ in bonds:
        residues[copy, model.residue_of_atom[other]] = True
    among, source = _among_copies(with_joins(model, joined), list(residues))
    copy_of = np.append(np.full(model.atom_count, -1), np.nonzero(residues[:, model.residue_of_atom])[0])
    bonded = [Bond(a, int(np.argmax((source == b) & (copy_of == copy))), kind) for a, b, copy, kind in sorted(bonds)]
    among = with_header(among, links=among.header.links + as_links(among, bonded))
    whole, notes = build_topology(among, restraint_files, joined_to_next(among))
    count = model.atom_count
    own = terms_where(whole, lambda atoms: (atoms < count).all(1))._replace(
        radius=whole.radius[:count], polarity=whole.polarity[:count]
    )
    reaching = terms_where(whole, lambda atoms: (atoms < count).any(1) & (atoms >= count).any(1))
    return own, Across(reaching, source[count:], among.xyz[count:]), notes


def _among_copies(unit: Model, residues: list[np.ndarray]) -> tuple[Model, np.ndarray]:
    """`unit` and those residues of each other copy, and for each atom its index in `unit`."""
    assert unit.header.operators is not None
    parts, source = [unit], [np.arange(unit.atom_count)]
    for number, (operator, wanted) in enumerate(zip(unit.header.operators[1:], residues, strict=True)):
        if wanted.any():
            part = with_header(unit.keep_residues(wanted), links=(), sequences={})
            names = {chain: f"{chain}/{number}" for chain in part.chain.tolist()}
            parts.append(rename_chains(replace(part, xyz=moved(part.xyz, operator)), names))
            source.append(np.flatnonzero(wanted[unit.residue_of_atom]))
    return concatenate(parts) if len(parts) > 1 else unit, np.concatenate(source)
