"""Which rows of each term a minimisation has to evaluate: those that touch a moving atom."""

from typing import NamedTuple

import numpy as np

from cryomend.compiled import routine
from cryomend.energy.minimiser.neighbours import FIXED, MIRRORED, MOVING
from cryomend.energy.system import Residues, Restraints, System
from cryomend.energy.terms.rotamers import TORSIONS_OF_A_RESIDUE, TorsionLibrary, choose_peptide, choose_rotamer
from cryomend.library.amino_acids import PROLINE
from cryomend.library.ramachandran import CIS_PROLINE

LENGTHS, ANGLES, TORSIONS, SPRINGS, RIDING, ROTAMERS, RAMACHANDRAN, MOVED = range(8)


class Active(NamedTuple):
    """The rows of each term that touch a moving atom."""

    moving: np.ndarray
    """The mask of residues that the rest was listed for."""
    rows: np.ndarray
    counts: np.ndarray
    state: np.ndarray
    share: np.ndarray
    """½ for a mirrored atom, since its pairs are also met from the other side."""
    rotamer_table: np.ndarray
    ramachandran: np.ndarray


def new_active(system: System, springs: Restraints) -> Active:
    atoms, residues, with_hydrogens = len(system.atoms.role), len(system.residues.restype), len(system.atoms.polarity)
    terms = (system.lengths, system.angles, system.torsions, springs)
    most = max(with_hydrogens, TORSIONS_OF_A_RESIDUE * residues, *(len(term.atoms) for term in terms))
    return Active(
        np.zeros(residues, bool),
        np.zeros((8, most), np.uint32),
        np.zeros(8, np.int64),
        np.zeros(atoms, np.uint8),
        np.ones(with_hydrogens),
        np.zeros((TORSIONS_OF_A_RESIDUE * residues, 4)),
        system.residues.ramachandran.copy(),
    )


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
def choose_rotamers(
    residues: Residues, library: TorsionLibrary, moving: np.ndarray, xyz: np.ndarray, active: Active
) -> float:
    """List the rotamer and Ramachandran rows of the moving residues, and return the energy of those rotamers."""
    total, rotamers, backbones, table = 0.0, 0, 0, active.rotamer_table
    last = len(moving) - 1
    for residue in range(last + 1):
        restype, joined = residues.restype[residue], residues.joined[residue]
        follows = residue > 0 and residues.joined[residue - 1] and moving[residue - 1]
        if moving[residue] and restype >= 0:
            total += choose_rotamer(library, restype, residues.backbone, residue, residues.rotamer_atoms, table, xyz)
            for k in range(library.chi_count[restype]):
                active.rows[ROTAMERS, rotamers] = TORSIONS_OF_A_RESIDUE * residue + k
                rotamers += 1
        bond_moves = joined and (moving[residue] or moving[residue + 1])
        if bond_moves:
            energy = choose_peptide(residues.cis_energy, residue, residues.rotamer_atoms, table, xyz)
            total += energy
            after = residues.ramachandran[residue + 1]
            cis_proline = energy > 0 and residues.restype[residue + 1] == PROLINE
            active.ramachandran[residue + 1] = CIS_PROLINE if cis_proline and after >= 0 else after
            active.rows[ROTAMERS, rotamers] = TORSIONS_OF_A_RESIDUE * residue + 4
            rotamers += 1
        if residues.ramachandran[residue] >= 0 and (bond_moves or follows):
            active.rows[RAMACHANDRAN, backbones] = residue
            backbones += 1
    active.counts[ROTAMERS], active.counts[RAMACHANDRAN] = rotamers, backbones
    return total


@routine
def activate(system: System, springs: Restraints, moving: np.ndarray, active: Active) -> None:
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
            rows[MOVED, count] = atom
            count += moving[residue]
    for row in range(len(mates.atom)):
        if state[mates.source[row]] == MOVING:
            state[mates.atom[row]], share[mates.atom[row]] = MIRRORED, 0.5
    for row in range(len(parents)):
        share[len(state) + row] = share[parents[row, 0]]
    counts[MOVED] = count
    counts[LENGTHS] = _touching(system.lengths.atoms, state, MOVING, rows[LENGTHS])
    counts[ANGLES] = _touching(system.angles.atoms, state, MOVING, rows[ANGLES])
    counts[TORSIONS] = _touching(system.torsions.atoms, state, MOVING, rows[TORSIONS])
    counts[SPRINGS] = _touching(springs.atoms, state, MOVING, rows[SPRINGS])
    counts[RIDING] = _touching(parents, state, MOVING | MIRRORED, rows[RIDING])
