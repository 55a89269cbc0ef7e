"""Lists of the pairs that the moving atoms take part in. Residues are screened first, as spheres."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, kernel, routine
from cryomend.energy.system import BACKBONE_ACCEPTOR, BACKBONE_DONOR, FAR_BONDS, Atoms
from cryomend.energy.terms.hydrogen_bonds import LONGEST
from cryomend.energy.terms.sterics import contact_distance
from cryomend.energy.vectors import Vector, at, put, signed, squared_distance, unsigned

FIXED, MOVING, MIRRORED = range(3)
"""An atom's state. A mirrored atom is the symmetry copy of a moving one."""
# In Å: the margin of the lists, and an upper bound on contact distances without and with hydrogens.
SKIN = 0.9
_LONGEST_CONTACT = (4.0, 4.7)
# Atoms four bonds apart come nearer than the radii that stand in for their hydrogens.
_RELIEF_AT_FOUR_BONDS = 0.3


class Nearby(NamedTuple):
    """The atoms round one residue, laid out so that vector instructions measure many distances at a time."""

    atom: np.ndarray
    position: np.ndarray
    """(3, n), in single precision."""
    squared: np.ndarray
    """Their distances from the point last given to `select_nearby`."""
    selected: np.ndarray


class Pairs(NamedTuple):
    overlap_start: np.ndarray
    overlap: np.ndarray
    steric: np.ndarray
    contact: np.ndarray
    hydrogen_bond: np.ndarray
    counts: np.ndarray
    """How many rows of `steric` and of `hydrogen_bond` are in use."""
    spheres: np.ndarray
    near_residues: np.ndarray
    nearby: Nearby
    separation: np.ndarray


def new_pairs(atoms: int, residues: int, reach: float) -> Pairs:
    """Room for twice the pairs of a packed protein. Any beyond that, in a collapsed model, are left out."""
    return Pairs(
        np.empty(atoms + 1, np.int64),
        np.empty(int(atoms * 0.3 * reach**3) + 1000, np.uint32),
        np.empty((60 * atoms + 1000, 2), np.uint32),
        np.empty(60 * atoms + 1000),
        np.empty((3 * atoms + 100, 2), np.uint32),
        np.zeros(2, np.int64),
        np.empty((residues, 4)),
        np.empty(residues + 1, np.int64),
        Nearby(
            np.empty(atoms + 1, np.uint32),
            np.empty((3, atoms + 1), np.float32),
            np.empty(atoms, np.float32),
            np.empty(atoms + 1, np.uint32),
        ),
        np.full(atoms, FAR_BONDS, np.uint8),
    )


@routine
def enclose_residues(residue_start: np.ndarray, xyz: np.ndarray, spheres: np.ndarray) -> None:
    for residue in range(len(spheres)):
        first, end = residue_start[residue], residue_start[residue + 1]
        centre, squared = at(xyz, min(first + 4, end - 1) if end - first < 9 else first + 5), 0.0
        for atom in range(first, end):
            squared = max(squared, squared_distance(centre, at(xyz, atom)))
        put(spheres, residue, centre)
        spheres[residue, 3] = math.sqrt(squared)


@kernel
def mark_near(
    start: np.ndarray, xyz: np.ndarray, residues: np.ndarray, reach: float, spheres: np.ndarray, near: np.ndarray
) -> None:
    """Mark the residues that have an atom within `reach` of the mask `residues`."""
    enclose_residues(start, xyz, spheres)
    for residue in range(len(residues)):
        for other in range(len(residues) if residues[residue] else 0):
            limit = spheres[residue, 3] + spheres[other, 3] + reach
            if not near[other] and squared_distance(at(spheres, residue), at(spheres, other)) < limit * limit:
                for a in range(start[residue], start[residue + 1]):
                    for b in range(start[other], start[other + 1]):
                        near[other] |= squared_distance(at(xyz, a), at(xyz, b)) < reach * reach


@routine
def add_nearby(nearby: Nearby, count: int, first: int, end: int, centre: Vector, reach: float, xyz: np.ndarray) -> int:
    """Append those of the atoms `first` to `end` that are within `reach` of `centre`, and return the new count."""
    for atom in range(first, end):
        point, n = at(xyz, atom), unsigned(count)
        nearby.atom[n] = atom
        nearby.position[0, n], nearby.position[1, n], nearby.position[2, n] = point
        count += squared_distance(centre, point) < reach * reach
    return count


@routine
def select_nearby(nearby: Nearby, first: int, end: int, point: Vector, reach: float) -> int:
    """Fill `selected` with those of the entries `first` to `end` within `reach` of `point`, and return how many."""
    x, y, z, limit = np.float32(point[0]), np.float32(point[1]), np.float32(point[2]), np.float32(reach * reach)
    xs, ys, zs, squared = nearby.position[0], nearby.position[1], nearby.position[2], nearby.squared
    for n in range(end):
        squared[n] = (xs[n] - x) ** 2 + (ys[n] - y) ** 2 + (zs[n] - z) ** 2
    found = 0
    for n in range(first, end):
        nearby.selected[unsigned(found)] = n
        found += squared[unsigned(n)] < limit
    return found


@routine
def mark_bonded(start: np.ndarray, bonded: np.ndarray, atom: int, separation: np.ndarray, on: bool) -> None:
    for row in range(start[atom], start[atom + 1]):
        separation[bonded[unsigned(row), 0]] = bonded[unsigned(row), 1] if on else FAR_BONDS


@inline
def heavy_contact(radius: np.ndarray, polarity: np.ndarray, first: int, second: int, bonds: int, fine: int) -> float:
    """The contact distance of two heavy atoms that are over three `bonds` apart."""
    contact = contact_distance(radius[fine, first] + radius[fine, second], polarity[first], polarity[second])
    return contact - _RELIEF_AT_FOUR_BONDS if bonds == 4 and not fine else contact


@routine
def _add_hydrogen_contacts(atoms: Atoms, first: int, second: int, bonds: int, xyz: np.ndarray, pairs: Pairs) -> None:
    """As MolProbity does, ignore a pair with a hydrogen in it that is four bonds apart or fewer."""
    start, offset, count = atoms.hydrogen_start, len(atoms.role), pairs.counts[0]
    for i in range(start[first] - 1, start[first + 1]):
        a = offset + i if i >= start[first] else first
        for j in range(start[second] - 1, start[second + 1]):
            b = offset + j if j >= start[second] else second
            hydrogens = (a >= offset) + (b >= offset)
            if hydrogens and bonds + hydrogens > 4 and count < len(pairs.contact) - 1:
                contact = contact_distance(
                    atoms.radius[1, a] + atoms.radius[1, b], atoms.polarity[a], atoms.polarity[b]
                )
                if squared_distance(at(xyz, a), at(xyz, b)) < (contact + SKIN) ** 2:
                    pairs.steric[count, 0], pairs.steric[count, 1], pairs.contact[count] = a, b, contact
                    count += 1
    pairs.counts[0] = count


@routine
def _gather_partners(
    start: np.ndarray, residue: int, state: np.ndarray, reach: float, xyz: np.ndarray, pairs: Pairs
) -> int:
    """The residue's own atoms, then those near it that have not had their turn: of later residues, or not moving."""
    spheres, found = pairs.spheres, 1
    centre, reach = at(spheres, residue), reach + spheres[residue, 3]
    pairs.near_residues[0] = residue
    for other in range(len(spheres)):
        pairs.near_residues[unsigned(found)] = other
        wanted = (other > residue) | (state[unsigned(start[other])] != MOVING)
        found += wanted & (squared_distance(centre, at(spheres, other)) < (reach + spheres[other, 3]) ** 2)
    count = 0
    for other in pairs.near_residues[:found]:
        count = add_nearby(pairs.nearby, count, start[other], start[other + 1], centre, reach, xyz)
    return count


@routine
def find_pairs(
    atoms: Atoms, moving: np.ndarray, state: np.ndarray, reach: float, fine: int, xyz: np.ndarray, pairs: Pairs
) -> None:
    """List each pair once. `moving` holds whole residues, in order. With `fine`, hydrogens take part."""
    start, counts, nearby = atoms.residue_start, pairs.counts, pairs.nearby
    enclose_residues(start, xyz, pairs.spheres)
    close = _LONGEST_CONTACT[fine] + SKIN
    furthest = max(reach, close)
    counts[0] = counts[1] = 0
    overlaps, residue, gathered = 0, -1, 0
    for n in range(len(moving)):
        atom = signed(moving[n])
        if atom >= start[residue + 1]:
            while atom >= start[residue + 1]:
                residue += 1
            gathered = _gather_partners(start, residue, state, furthest, xyz, pairs)
        found = select_nearby(nearby, atom + 1 - start[residue], gathered, at(xyz, atom), furthest)
        pairs.overlap_start[n], touching = overlaps, 0
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, pairs.separation, True)
        for entry in nearby.selected[: min(found, len(pairs.overlap) - overlaps)]:
            pairs.overlap[unsigned(overlaps)] = nearby.atom[entry]
            overlaps += 1
            nearby.selected[unsigned(touching)] = entry
            touching += (nearby.squared[entry] < close * close) & (pairs.separation[nearby.atom[entry]] > 3 - fine)
        for entry in nearby.selected[:touching]:
            partner, squared = signed(nearby.atom[entry]), nearby.squared[entry]
            bonds = signed(pairs.separation[partner])
            if fine:
                _add_hydrogen_contacts(atoms, atom, partner, bonds, xyz, pairs)
            if bonds == 3:
                continue
            contact = heavy_contact(atoms.radius, atoms.polarity, atom, partner, bonds, fine)
            row = unsigned(counts[0])
            pairs.steric[row, 0], pairs.steric[row, 1], pairs.contact[row] = atom, partner, contact
            counts[0] += (squared < (contact + SKIN) ** 2) & (counts[0] < len(pairs.contact) - 1)
            roles = atoms.role[atom] | atoms.role[partner]
            bondable = (roles == BACKBONE_DONOR | BACKBONE_ACCEPTOR) & (bonds > 4) & (squared < (LONGEST + SKIN) ** 2)
            if bondable and counts[1] < len(pairs.hydrogen_bond):
                donor_first = atoms.role[atom] == BACKBONE_DONOR
                pairs.hydrogen_bond[counts[1], 0] = atom if donor_first else partner
                pairs.hydrogen_bond[counts[1], 1] = partner if donor_first else atom
                counts[1] += 1
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, pairs.separation, False)
    pairs.overlap_start[len(moving)] = overlaps
