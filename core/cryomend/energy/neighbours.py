"""Lists of the pairs that the moving atoms take part in. Residues are screened first, as spheres."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import bare_kernel, inline, routine
from cryomend.energy.hydrogen_bonds import LONGEST
from cryomend.energy.sterics import contact_distance
from cryomend.energy.system import BACKBONE_ACCEPTOR, BACKBONE_DONOR, FAR_BONDS, Atoms
from cryomend.energy.vectors import at, put, signed, squared_distance

FIXED, MOVING, MIRRORED = range(3)
"""An atom's state. A mirrored atom is the symmetry copy of a moving one."""
SKIN = 0.9
_LONGEST_CONTACT = (4.0, 4.7)
# Atoms four bonds apart come nearer than the radii that stand in for their hydrogens.
_RELIEF_AT_FOUR_BONDS = 0.3


class Pairs(NamedTuple):
    overlap_start: np.ndarray
    overlap: np.ndarray
    steric: np.ndarray
    contact: np.ndarray
    hydrogen_bond: np.ndarray
    counts: np.ndarray
    """How many rows of `steric` and of `hydrogen_bond` are in use."""
    spheres: np.ndarray
    nearby: np.ndarray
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
        np.empty(residues, np.int64),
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


@bare_kernel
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
def mark_bonded(start: np.ndarray, bonded: np.ndarray, atom: int, separation: np.ndarray, on: bool) -> None:
    for row in range(start[atom], start[atom + 1]):
        separation[bonded[row, 0]] = bonded[row, 1] if on else FAR_BONDS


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
            if hydrogens and bonds + hydrogens > 4 and count < len(pairs.contact):
                contact = contact_distance(
                    atoms.radius[1, a] + atoms.radius[1, b], atoms.polarity[a], atoms.polarity[b]
                )
                if squared_distance(at(xyz, a), at(xyz, b)) < (contact + SKIN) ** 2:
                    pairs.steric[count, 0], pairs.steric[count, 1], pairs.contact[count] = a, b, contact
                    count += 1
    pairs.counts[0] = count


@routine
def find_pairs(
    atoms: Atoms, moving: np.ndarray, state: np.ndarray, reach: float, fine: int, xyz: np.ndarray, pairs: Pairs
) -> None:
    """List each pair once. `moving` is in order. With `fine`, hydrogens take part."""
    start, spheres, counts = atoms.residue_start, pairs.spheres, pairs.counts
    enclose_residues(start, xyz, spheres)
    close = _LONGEST_CONTACT[fine] + SKIN
    furthest = max(reach, close)
    counts[0] = counts[1] = 0
    overlaps, residue, nearby = 0, -1, 0
    for n in range(len(moving)):
        atom = signed(moving[n])
        if atom >= start[residue + 1]:
            while atom >= start[residue + 1]:
                residue += 1
            nearby = 0
            for other in range(len(spheres)):
                limit = spheres[residue, 3] + spheres[other, 3] + furthest
                pairs.nearby[nearby] = other
                wanted = (other >= residue) | (state[start[other]] != MOVING)
                nearby += wanted & (squared_distance(at(spheres, residue), at(spheres, other)) < limit * limit)
        here = at(xyz, atom)
        pairs.overlap_start[n] = first = overlaps
        for slot in range(nearby):
            other = pairs.nearby[slot]
            if squared_distance(here, at(spheres, other)) < (spheres[other, 3] + furthest) ** 2:
                for partner in range(atom + 1 if other == residue else start[other], start[other + 1]):
                    pairs.overlap[overlaps] = partner
                    within = squared_distance(here, at(xyz, partner)) < furthest * furthest
                    overlaps += within & (overlaps < len(pairs.overlap) - 1)
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, pairs.separation, True)
        for slot in range(first, overlaps):
            partner = signed(pairs.overlap[slot])
            squared, bonds = squared_distance(here, at(xyz, partner)), signed(pairs.separation[partner])
            if squared > close * close or bonds < 3:
                continue
            if fine:
                _add_hydrogen_contacts(atoms, atom, partner, bonds, xyz, pairs)
            if bonds == 3:
                continue
            contact = heavy_contact(atoms.radius, atoms.polarity, atom, partner, bonds, fine)
            if squared < (contact + SKIN) ** 2 and counts[0] < len(pairs.contact):
                pairs.steric[counts[0], 0], pairs.steric[counts[0], 1] = atom, partner
                pairs.contact[counts[0]] = contact
                counts[0] += 1
            roles = atoms.role[atom] | atoms.role[partner]
            bondable = roles == BACKBONE_DONOR | BACKBONE_ACCEPTOR and bonds > 4 and squared < (LONGEST + SKIN) ** 2
            if bondable and counts[1] < len(pairs.hydrogen_bond):
                donor_first = atoms.role[atom] == BACKBONE_DONOR
                pairs.hydrogen_bond[counts[1], 0] = atom if donor_first else partner
                pairs.hydrogen_bond[counts[1], 1] = partner if donor_first else atom
                counts[1] += 1
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, pairs.separation, False)
    pairs.overlap_start[len(moving)] = overlaps
