"""The whole energy of some residues in fixed surroundings, and its minimisation in Cartesian space."""

from typing import NamedTuple

import numpy as np

from cryomend.compiled import bare_kernel, routine
from cryomend.energy.covalent import angle_energy, length_energy, torsion_energy
from cryomend.energy.density import density_energy
from cryomend.energy.hydrogen_bonds import hydrogen_bond_energy
from cryomend.energy.lbfgs import Descent, begin_step, end_step, new_descent, pace, restart
from cryomend.energy.likelihood import DensityScore
from cryomend.energy.neighbours import FIXED, MIRRORED, MOVING, SKIN, Pairs, find_pairs, new_pairs
from cryomend.energy.ramachandran import ramachandran_term
from cryomend.energy.sterics import pass_hydrogen_forces, place_hydrogens, steric_energy
from cryomend.energy.stiffness import (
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
from cryomend.energy.system import Mates, Residues, Restraints, System
from cryomend.energy.tethers import position_energy, spring_energy
from cryomend.energy.vectors import at, dot, put, squared_distance
from cryomend.energy.wells import WELLS, TorsionLibrary, choose_peptide, choose_rotamer
from cryomend.library.amino_acids import PROLINE
from cryomend.library.ramachandran import CIS_PROLINE

_LONGEST_STEP = 0.8
_STEPS_PER_MATRIX = 6
# In kT/Å² at the bonds' true stiffness. These gave the fastest descent of whole chains and of spliced windows.
_SOFTEST, _SIDEWAYS = 12.0, 100.0
_LENGTHS, _ANGLES, _TORSIONS, _SPRINGS, _HYDROGENS, _WELLS, _RAMACHANDRAN, _MOVING = range(8)


class Weights(NamedTuple):
    """At 1, a term is its -ln p in kT."""

    density: float = 1.0
    lengths: float = 1.0
    angles: float = 1.0
    torsions: float = 1.0
    wells: float = 1.0
    ramachandran: float = 1.0
    sterics: float = 1.0
    """kT for an overlap of 1 Å."""
    hydrogen_bonds: float = 1.0
    """kT for a perfect bond."""
    springs: float = 1.0
    hydrogens: int = 0
    """1 for sterics with riding hydrogens."""


class Fields(NamedTuple):
    """What acts on the molecule from outside."""

    score: DensityScore
    scattering: np.ndarray
    level: np.ndarray
    anchors: np.ndarray
    springs: Restraints


class Active(NamedTuple):
    """The rows of each term that touch a moving atom."""

    moving: np.ndarray
    """The mask of residues that the rest was listed for."""
    rows: np.ndarray
    counts: np.ndarray
    state: np.ndarray
    share: np.ndarray
    """½ for a mirrored atom, since its pairs are also met from the other side."""
    well_table: np.ndarray
    ramachandran: np.ndarray


class Workspace(NamedTuple):
    active: Active
    pairs: Pairs
    descent: Descent
    gradient: np.ndarray
    listed_at: np.ndarray
    stiffness: Stiffness


def new_workspace(system: System, fields: Fields) -> Workspace:
    atoms, residues = len(system.atoms.role), len(system.residues.kind)
    with_hydrogens = len(system.atoms.polarity)
    terms = (system.lengths, system.angles, system.torsions, fields.springs)
    most = max(with_hydrogens, WELLS * residues, *(len(term.atoms) for term in terms))
    active = Active(
        np.zeros(residues, bool),
        np.zeros((8, most), np.uint32),
        np.zeros(8, np.int64),
        np.zeros(atoms, np.uint8),
        np.ones(with_hydrogens),
        np.zeros((WELLS * residues, 4)),
        system.residues.ramachandran.copy(),
    )
    pairs = new_pairs(atoms, residues, max(fields.score.reach, 6.0))
    return Workspace(
        active, pairs, new_descent(3 * atoms), np.zeros((with_hydrogens, 3)), np.zeros((atoms, 3)), new_stiffness(atoms)
    )


@routine
def place_mates(mates: Mates, xyz: np.ndarray) -> None:
    for row in range(len(mates.atom)):
        source, matrix = at(xyz, mates.source[row]), mates.operators[mates.operator[row]]
        for axis in range(3):
            xyz[mates.atom[row], axis] = dot(at(matrix, axis), source) + matrix[axis, 3]


@routine
def _touching(atoms: np.ndarray, state: np.ndarray, wanted: int, rows: np.ndarray) -> int:
    count = 0
    for row in range(len(atoms)):
        touched = 0
        for column in range(atoms.shape[1]):
            touched |= state[atoms[row, column]]
        rows[count] = row
        count += (touched & wanted) > 0
    return count


@routine
def _choose_wells(
    residues: Residues, library: TorsionLibrary, moving: np.ndarray, xyz: np.ndarray, active: Active
) -> float:
    """List the wells and Ramachandran rows of the moving residues, and return the energy of being in those wells."""
    total, wells, backbones, table = 0.0, 0, 0, active.well_table
    last = len(moving) - 1
    for residue in range(last + 1):
        kind, joined = residues.kind[residue], residues.joined[residue]
        follows = residue > 0 and residues.joined[residue - 1] and moving[residue - 1]
        if moving[residue] and kind >= 0:
            total += choose_rotamer(library, kind, residues.backbone, residue, residues.well_atoms, table, xyz)
            for k in range(library.chi_count[kind]):
                active.rows[_WELLS, wells] = WELLS * residue + k
                wells += 1
        bond_moves = joined and (moving[residue] or moving[residue + 1])
        if bond_moves:
            energy = choose_peptide(residues.cis_energy, residue, residues.well_atoms, table, xyz)
            total += energy
            after, cis_proline = (
                residues.ramachandran[residue + 1],
                energy > 0 and residues.kind[residue + 1] == PROLINE,
            )
            active.ramachandran[residue + 1] = CIS_PROLINE if cis_proline and after >= 0 else after
            active.rows[_WELLS, wells] = WELLS * residue + 4
            wells += 1
        if residues.ramachandran[residue] >= 0 and (bond_moves or follows):
            active.rows[_RAMACHANDRAN, backbones] = residue
            backbones += 1
    active.counts[_WELLS], active.counts[_RAMACHANDRAN] = wells, backbones
    return total


@routine
def _activate(system: System, springs: Restraints, moving: np.ndarray, active: Active) -> None:
    listed, rows, counts, state, share, _, _ = active
    start, mates, parents = system.atoms.residue_start, system.mates, system.atoms.hydrogen_parents
    changed = False
    for residue in range(len(moving)):
        changed |= moving[residue] != listed[residue]
        listed[residue] = moving[residue]
    if not changed:
        return
    count = 0
    for residue in range(len(moving)):
        for atom in range(start[residue], start[residue + 1]):
            state[atom], share[atom] = MOVING if moving[residue] else FIXED, 1.0
            rows[_MOVING, count] = atom
            count += moving[residue]
    for row in range(len(mates.atom)):
        if state[mates.source[row]] == MOVING:
            state[mates.atom[row]], share[mates.atom[row]] = MIRRORED, 0.5
    for row in range(len(parents)):
        share[len(state) + row] = share[parents[row, 0]]
    counts[_MOVING] = count
    counts[_LENGTHS] = _touching(system.lengths.atoms, state, MOVING, rows[_LENGTHS])
    counts[_ANGLES] = _touching(system.angles.atoms, state, MOVING, rows[_ANGLES])
    counts[_TORSIONS] = _touching(system.torsions.atoms, state, MOVING, rows[_TORSIONS])
    counts[_SPRINGS] = _touching(springs.atoms, state, MOVING, rows[_SPRINGS])
    counts[_HYDROGENS] = _touching(parents, state, MOVING | MIRRORED, rows[_HYDROGENS])


@routine
def _stiffen(
    system: System, anchors: np.ndarray, weights: Weights, active: Active, xyz: np.ndarray, matrix: Stiffness
) -> None:
    rows, counts = active.rows, active.counts
    moved, bonds = rows[_MOVING][: counts[_MOVING]], rows[_LENGTHS][: counts[_LENGTHS]]
    terms = (
        (system.lengths.atoms, system.lengths.table[:, 1], bonds, weights.lengths),
        (system.angles.atoms, system.angles.table[:, 1], rows[_ANGLES][: counts[_ANGLES]], weights.angles),
        (system.torsions.atoms, system.torsions.table[:, 2], rows[_TORSIONS][: counts[_TORSIONS]], weights.torsions),
        (system.residues.well_atoms, active.well_table[:, 2], rows[_WELLS][: counts[_WELLS]], weights.wells),
    )
    choose_atoms(matrix, moved)
    for atoms, _, some, _ in terms:
        make_room(matrix, atoms, some)
    clear(matrix, moved, anchors, 1 + _SOFTEST * weights.lengths**0.5)
    for atoms, stiffness, some, weight in terms:
        add_restraints(matrix, atoms, stiffness, some, weight, xyz)
    add_sideways(matrix, system.lengths.atoms, bonds, _SIDEWAYS * weights.lengths**0.5)
    factorise(matrix, len(moved))


@bare_kernel
def minimise(
    system: System,
    library: TorsionLibrary,
    fields: Fields,
    weights: Weights,
    moving: np.ndarray,
    xyz: np.ndarray,
    steps: int,
    tolerance: float,
    work: Workspace,
) -> float:
    """Move the `moving` residues downhill, until a step gains under `tolerance` kT for each of their atoms.

    Returns the energy of all the terms that they take part in, and leaves its gradient in `work`. The hydrogens of the
    other residues must be in place.
    """
    active, pairs, descent, gradient, listed_at, stiffness = work
    atoms, residues, lengths, angles, torsions, mates = system
    _activate(system, fields.springs, moving, active)
    rows, counts, share = active.rows, active.counts, active.share
    moved, riding = rows[_MOVING][: counts[_MOVING]], rows[_HYDROGENS][: counts[_HYDROGENS] * weights.hydrogens]
    restart(descent, 3 * len(moved), 1e-3)
    for n in range(len(moved)):
        for axis in range(3):
            descent.point[3 * n + axis] = xyz[moved[n], axis]
    step, stale, total, wells, stiffened = 0, True, 0.0, 0.0, -_STEPS_PER_MATRIX
    while True:
        place_mates(mates, xyz)
        place_hydrogens(atoms.hydrogen_parents, atoms.hydrogen_offsets, riding, xyz)
        if step == 0 or step >= steps:
            wells = weights.wells * _choose_wells(residues, library, moving, xyz, active)
        if stale:
            find_pairs(atoms, moved, active.state, fields.score.reach, weights.hydrogens, xyz, pairs)
            for atom in moved:
                put(listed_at, atom, at(xyz, atom))
        for atom in moved:
            put(gradient, atom, (0.0, 0.0, 0.0))
        for row in riding:
            put(gradient, len(listed_at) + row, (0.0, 0.0, 0.0))
        total = wells + position_energy(fields.anchors, moved, xyz, gradient)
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
        some = rows[_LENGTHS][: counts[_LENGTHS]]
        total += length_energy(lengths.atoms, lengths.table, some, weights.lengths, xyz, gradient)
        some = rows[_ANGLES][: counts[_ANGLES]]
        total += angle_energy(angles.atoms, angles.table, some, weights.angles, xyz, gradient)
        some = rows[_TORSIONS][: counts[_TORSIONS]]
        total += torsion_energy(torsions.atoms, torsions.table, some, weights.torsions, xyz, gradient)
        some = rows[_WELLS][: counts[_WELLS]]
        total += torsion_energy(residues.well_atoms, active.well_table, some, weights.wells, xyz, gradient)
        some = rows[_RAMACHANDRAN][: counts[_RAMACHANDRAN]]
        total += ramachandran_term(
            residues.backbone, active.ramachandran, library.ramachandran, some, weights.ramachandran, xyz, gradient
        )
        some = rows[_SPRINGS][: counts[_SPRINGS] if weights.springs else 0]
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
        point, slack = (descent.point, SKIN) if step < steps else (descent.best, 0.25 * SKIN)
        stale = False
        for n in range(len(moved)):
            put(xyz, moved[n], (point[3 * n], point[3 * n + 1], point[3 * n + 2]))
            stale |= squared_distance(at(xyz, moved[n]), at(listed_at, moved[n])) > slack**2
