"""The whole energy of some residues in fixed surroundings, and its minimisation in Cartesian space."""

from typing import NamedTuple

import numpy as np

from cryomend.compiled import kernel, routine
from cryomend.energy.likelihood import DensityScore
from cryomend.energy.minimiser.active import (
    ANGLES,
    LENGTHS,
    MOVED,
    RAMACHANDRAN,
    RIDING,
    ROTAMERS,
    SPRINGS,
    TORSIONS,
    Active,
    activate,
    choose_rotamers,
    new_active,
)
from cryomend.energy.minimiser.lbfgs import Descent, begin_step, end_step, new_descent, pace, restart
from cryomend.energy.minimiser.neighbours import SKIN, Pairs, find_pairs, new_pairs
from cryomend.energy.minimiser.stiffness import (
    Stiffness,
    add_restraints,
    add_sideways,
    choose_atoms,
    clear,
    factorise,
    make_room,
    new_stiffness,
    solve,
)
from cryomend.energy.system import Mates, Restraints, System
from cryomend.energy.terms.covalent import angle_energy, length_energy, torsion_energy
from cryomend.energy.terms.density import density_energy
from cryomend.energy.terms.hydrogen_bonds import hydrogen_bond_energy
from cryomend.energy.terms.ramachandran import ramachandran_term
from cryomend.energy.terms.rotamers import TorsionLibrary
from cryomend.energy.terms.sterics import pass_hydrogen_forces, place_hydrogens, steric_energy
from cryomend.energy.terms.tethers import position_energy, spring_energy
from cryomend.energy.vectors import at, dot, put, squared_distance

# These gave the fastest descent of whole chains and of spliced windows, in a simulated and an experimental map.
_LONGEST_STEP, _STEPS_PER_MATRIX = 0.8, 6
_SOFTEST, _SIDEWAYS = 12.0, 100.0
"""The preconditioner's, in kT/Å², where bonds have their true stiffness."""


class Weights(NamedTuple):
    """At 1, a term is its -ln p in kT."""

    density: float = 1.0
    lengths: float = 1.0
    angles: float = 1.0
    torsions: float = 1.0
    rotamers: float = 1.0
    ramachandran: float = 1.0
    sterics: float = 1.0
    """kT for an overlap of 1 Å."""
    hydrogen_bonds: float = 1.0
    """kT for a perfect bond."""
    springs: float = 1.0
    flatness: float = 0.0
    """Of the Ramachandran peaks, in square radians."""
    hydrogens: int = 0
    """1 for sterics with riding hydrogens."""


class Fields(NamedTuple):
    """What acts on the molecule from outside."""

    score: DensityScore
    scattering: np.ndarray
    level: np.ndarray
    anchors: np.ndarray
    springs: Restraints


class Scratch(NamedTuple):
    active: Active
    pairs: Pairs
    descent: Descent
    gradient: np.ndarray
    listed_at: np.ndarray
    stiffness: Stiffness


def new_scratch(system: System, fields: Fields) -> Scratch:
    atoms, residues = len(system.atoms.role), len(system.residues.restype)
    with_hydrogens = len(system.atoms.polarity)
    pairs = new_pairs(atoms, residues, max(fields.score.reach, 6.0))
    return Scratch(
        new_active(system, fields.springs),
        pairs,
        new_descent(3 * atoms),
        np.zeros((with_hydrogens, 3)),
        np.zeros((atoms, 3)),
        new_stiffness(atoms),
    )


@routine
def place_mates(mates: Mates, xyz: np.ndarray) -> None:
    for row in range(len(mates.atom)):
        source, matrix = at(xyz, mates.source[row]), mates.operators[mates.operator[row]]
        for axis in range(3):
            xyz[mates.atom[row], axis] = dot(at(matrix, axis), source) + matrix[axis, 3]


@routine
def _stiffen(
    system: System, anchors: np.ndarray, weights: Weights, active: Active, xyz: np.ndarray, matrix: Stiffness
) -> None:
    rows, counts = active.rows, active.counts
    moved, bonds = rows[MOVED][: counts[MOVED]], rows[LENGTHS][: counts[LENGTHS]]
    terms = (
        (system.lengths.atoms, system.lengths.table[:, 1], bonds, weights.lengths),
        (system.angles.atoms, system.angles.table[:, 1], rows[ANGLES][: counts[ANGLES]], weights.angles),
        (system.torsions.atoms, system.torsions.table[:, 2], rows[TORSIONS][: counts[TORSIONS]], weights.torsions),
        (
            system.residues.rotamer_atoms,
            active.rotamer_table[:, 2],
            rows[ROTAMERS][: counts[ROTAMERS]],
            weights.rotamers,
        ),
    )
    choose_atoms(matrix, moved)
    for atoms, _, some, _ in terms:
        make_room(matrix, atoms, some)
    clear(matrix, moved, anchors, 1 + _SOFTEST * weights.lengths**0.5)
    for atoms, stiffness, some, weight in terms:
        add_restraints(matrix, atoms, stiffness, some, weight, xyz)
    add_sideways(matrix, system.lengths.atoms, bonds, _SIDEWAYS * weights.lengths**0.5)
    factorise(matrix, len(moved))


@kernel
def minimise(
    system: System,
    library: TorsionLibrary,
    fields: Fields,
    weights: Weights,
    moving: np.ndarray,
    xyz: np.ndarray,
    steps: int,
    tolerance: float,
    work: Scratch,
) -> float:
    """Move the `moving` residues downhill, until a step gains under `tolerance` kT for each of their atoms.

    Returns the energy of all the terms that they take part in, and leaves its gradient in `work`. The hydrogens of the
    other residues must be in place.
    """
    active, pairs, descent, gradient, listed_at, stiffness = work
    atoms, residues, lengths, angles, torsions, mates = system
    activate(system, fields.springs, moving, active)
    rows, counts, share = active.rows, active.counts, active.share
    moved, riding = rows[MOVED][: counts[MOVED]], rows[RIDING][: counts[RIDING] * weights.hydrogens]
    restart(descent, 3 * len(moved), 1e-3)
    for n in range(len(moved)):
        for axis in range(3):
            descent.point[3 * n + axis] = xyz[moved[n], axis]
    step, stale, total, rotamers, stiffened = 0, True, 0.0, 0.0, -_STEPS_PER_MATRIX
    while True:
        place_mates(mates, xyz)
        place_hydrogens(atoms.hydrogen_parents, atoms.hydrogen_offsets, riding, xyz)
        if step == 0 or step >= steps:
            rotamers = weights.rotamers * choose_rotamers(residues, library, moving, xyz, active)
        if stale:
            find_pairs(atoms, moved, active.state, fields.score.reach, weights.hydrogens, xyz, pairs)
            for atom in moved:
                put(listed_at, atom, at(xyz, atom))
        for atom in moved:
            put(gradient, atom, (0.0, 0.0, 0.0))
        for row in riding:
            put(gradient, len(listed_at) + row, (0.0, 0.0, 0.0))
        total = rotamers + position_energy(fields.anchors, moved, xyz, gradient)
        total += density_energy(
            fields.score,
            fields.scattering,
            fields.level,
            moved,
            pairs.overlap_start,
            pairs.overlap,
            share,
            weights.density,
            xyz,
            gradient,
        )
        some = rows[LENGTHS][: counts[LENGTHS]]
        total += length_energy(lengths.atoms, lengths.table, some, weights.lengths, xyz, gradient)
        some = rows[ANGLES][: counts[ANGLES]]
        total += angle_energy(angles.atoms, angles.table, some, weights.angles, xyz, gradient)
        some = rows[TORSIONS][: counts[TORSIONS]]
        total += torsion_energy(torsions.atoms, torsions.table, some, weights.torsions, xyz, gradient)
        some = rows[ROTAMERS][: counts[ROTAMERS]]
        total += torsion_energy(residues.rotamer_atoms, active.rotamer_table, some, weights.rotamers, xyz, gradient)
        some = rows[RAMACHANDRAN][: counts[RAMACHANDRAN]]
        total += ramachandran_term(
            residues.backbone,
            active.ramachandran,
            library.ramachandran,
            some,
            weights.ramachandran,
            weights.flatness,
            xyz,
            gradient,
        )
        some = rows[SPRINGS][: counts[SPRINGS] if weights.springs else 0]
        total += spring_energy(fields.springs.atoms, fields.springs.table, some, weights.springs, xyz, gradient)
        bonds = pairs.hydrogen_bond[: pairs.counts[1]]
        total += hydrogen_bond_energy(bonds, atoms.carbonyl, share, weights.hydrogen_bonds, xyz, gradient)
        total += steric_energy(pairs.steric[: pairs.counts[0]], pairs.contact, share, weights.sterics, xyz, gradient)
        pass_hydrogen_forces(atoms.hydrogen_parents, atoms.hydrogen_offsets, riding, xyz, gradient)
        if step >= steps:
            return total
        for n in range(len(moved)):
            for axis in range(3):
                descent.gradient[3 * n + axis] = gradient[moved[n], axis]
        if begin_step(descent, total):
            if step - stiffened >= _STEPS_PER_MATRIX:
                _stiffen(system, fields.anchors, weights, active, xyz, stiffness)
                stiffened = step
            solve(stiffness, len(moved), descent.direction)
            end_step(descent, 1.0, _LONGEST_STEP)
        step = steps if pace(descent) < tolerance * len(moved) else step + 1
        # The last evaluation is the one reported, so its lists must be fresher.
        point, slack = (descent.point, SKIN) if step < steps else (descent.best, 0.25 * SKIN)
        stale = False
        for n in range(len(moved)):
            put(xyz, moved[n], (point[3 * n], point[3 * n + 1], point[3 * n + 2]))
            stale |= squared_distance(at(xyz, moved[n]), at(listed_at, moved[n])) > slack**2
