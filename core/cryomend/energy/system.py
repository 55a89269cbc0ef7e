"""A molecule as the energy's kernels see it: arrays that do not change while its atoms move."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cryomend.energy.terms.covalent import angle_table, length_table, torsion_table
from cryomend.energy.terms.rotamers import CIS_ENERGY, CIS_PROLINE_ENERGY, TORSIONS_OF_A_RESIDUE
from cryomend.energy.terms.sterics import POLAR_HYDROGEN
from cryomend.library.amino_acids import PROLINE, restypes_of
from cryomend.library.ramachandran import energy_class
from cryomend.library.side_chains import side_chain_geometry
from cryomend.model.model import Model
from cryomend.topology.topology import DONOR, Topology

BACKBONE_DONOR, BACKBONE_ACCEPTOR = 1, 2
FAR_BONDS = 5
"""Atoms this many bonds apart or more count as not bonded."""
# What its hydrogens add to an atom's radius while they are left out, by their number.
_UNITED_EXTRA = np.array([0.0, 0.12, 0.18, 0.2, 0.2])


class Atoms(NamedTuple):
    """Heavy atoms, then hydrogens where an array is that long."""

    residue_start: np.ndarray
    radius: np.ndarray
    """(2, atoms and hydrogens): without the hydrogens, and with them."""
    polarity: np.ndarray
    role: np.ndarray
    carbonyl: np.ndarray
    """The carbon beside a backbone N or O."""
    bonded_start: np.ndarray
    bonded: np.ndarray
    """(n, 2): for each atom from its `bonded_start` on, the atoms under `FAR_BONDS` away, and by how many bonds."""
    hydrogen_start: np.ndarray
    hydrogen_parents: np.ndarray
    hydrogen_offsets: np.ndarray


class Restraints(NamedTuple):
    atoms: np.ndarray
    table: np.ndarray


class Residues(NamedTuple):
    restype: np.ndarray
    joined: np.ndarray
    backbone: np.ndarray
    """(residues, 5): the previous C, N, CA, C and the next N, or -1."""
    ramachandran: np.ndarray
    """The table of each residue after a trans bond, or -1 where it has no φ and ψ."""
    rotamer_atoms: np.ndarray
    cis_energy: np.ndarray
    """Of the bond after each residue. Infinite where it must be trans."""


class Mates(NamedTuple):
    """Symmetry copies: `atom` lies where `operator` puts `source`."""

    atom: np.ndarray
    source: np.ndarray
    operator: np.ndarray
    operators: np.ndarray


class System(NamedTuple):
    atoms: Atoms
    residues: Residues
    lengths: Restraints
    angles: Restraints
    torsions: Restraints
    mates: Mates


def build_system(model: Model, topology: Topology, joined: np.ndarray, was_cis: np.ndarray, mates: Mates) -> System:
    """`was_cis` marks the residues after which the user's model has a cis bond. No other is made but before proline."""
    residues = _residues(model, joined, was_cis)
    lengths = np.concatenate([topology.bonds, topology.distances])
    targets = np.concatenate([topology.bond_targets, topology.distance_targets])
    return System(
        _atoms(model, topology, residues),
        residues,
        Restraints(lengths.astype(np.uint32), length_table(targets)),
        Restraints(topology.angles.astype(np.uint32), angle_table(topology.angle_targets)),
        Restraints(topology.torsions.astype(np.uint32), torsion_table(topology.torsion_targets)),
        mates,
    )


def _residues(model: Model, joined: np.ndarray, was_cis: np.ndarray) -> Residues:
    n, ca, c = (model.atoms_named(name) for name in ("N", "CA", "C"))
    restype = np.where((n == model.residue_start[:-1]) & (ca == n + 1), restypes_of(model.residue_name), -1)
    whole = (n >= 0) & (ca >= 0) & (c >= 0)
    joined = joined & whole & np.roll(whole, -1)
    before, after = np.where(np.roll(joined, 1), np.roll(c, 1), -1), np.where(joined, np.roll(n, -1), -1)
    before_proline = joined & (np.roll(restype, -1) == PROLINE)
    table = energy_class(np.maximum(restype, 0), before_proline, np.zeros_like(joined))
    rotamer_atoms = np.zeros((model.residue_count, TORSIONS_OF_A_RESIDUE, 4), np.uint32)
    rotamer_atoms[:, :4] = (
        np.maximum(side_chain_geometry().chi_atoms[restype], 0) + model.residue_start[:-1, None, None]
    )
    rotamer_atoms[joined, 4] = np.column_stack([ca, c, after, np.roll(ca, -1)])[joined]
    return Residues(
        restype,
        joined,
        np.column_stack([before, n, ca, c, after]).astype(np.int64),
        np.where((before >= 0) & (after >= 0), table, -1),
        rotamer_atoms.reshape(-1, 4),
        np.where(before_proline, CIS_PROLINE_ENERGY, np.where(was_cis, CIS_ENERGY, np.inf)),
    )


def _atoms(model: Model, topology: Topology, residues: Residues) -> Atoms:
    count, parent = model.atom_count, topology.hydrogens[:, 0]
    hydrogen_count = np.bincount(parent, minlength=count)
    united = topology.radius + _UNITED_EXTRA[np.minimum(hydrogen_count, 4)]
    radius = np.stack([np.append(heavy, topology.hydrogen_radius) for heavy in (united, topology.radius)])
    polarity = np.append(topology.polarity, np.where(topology.polarity[parent] & DONOR, POLAR_HYDROGEN, 0))
    role, carbonyl = np.zeros(count, np.uint8), np.zeros(count, np.uint32)
    before, n, _, c, _ = residues.backbone.T
    donors, acceptors = (before >= 0) & (residues.restype >= 0) & (residues.restype != PROLINE), residues.restype >= 0
    role[n[donors]], carbonyl[n[donors]] = BACKBONE_DONOR, before[donors]
    role[c[acceptors] + 1], carbonyl[c[acceptors] + 1] = BACKBONE_ACCEPTOR, c[acceptors]
    separation = _bond_separations(topology.bonds, count)
    return Atoms(
        model.residue_start.astype(np.int64),
        radius.astype(float),
        polarity.astype(np.int64),
        role,
        carbonyl,
        separation.indptr.astype(np.int64),
        np.column_stack([separation.indices, FAR_BONDS - separation.data]).astype(np.uint32),
        np.append(0, np.cumsum(hydrogen_count)),
        topology.hydrogens.astype(np.uint32),
        np.ascontiguousarray(topology.hydrogen_offsets, float),
    )


def _bond_separations(bonds: np.ndarray, count: int) -> sparse.csr_array:
    """`FAR_BONDS` less the number of bonds between two atoms, where that is positive."""
    ends = np.concatenate([bonds, bonds[:, ::-1], np.column_stack([np.arange(count)] * 2)])
    step = sparse.csr_array((np.ones(len(ends), bool), tuple(ends.T)), (count, count))
    reached, total = step, step.astype(np.int8)
    for _ in range(FAR_BONDS - 2):
        reached = reached @ step
        total = total + reached.astype(np.int8)
    return sparse.csr_array(total)
