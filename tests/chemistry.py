"""Molecules from the PDB's component dictionary, as biotite ships it, and how far a model is from its restraints."""

import numpy as np
from biotite.structure import info

from cryomend.model.geometry import bond_angles, dihedrals
from cryomend.model.model import Model
from cryomend.topology.build import build_topology
from cryomend.topology.working import WorkingModel


def residue(name, atom_names, elements, xyz, number=101, chain="A"):
    count = len(xyz)
    per_atom = (np.array(xyz, float), np.full(count, 60.0), np.ones(count), np.array(atom_names), np.array(elements))
    per_residue = (np.array([value]) for value in (name, chain, number, "", True))
    return Model(*per_atom, np.full(count, ""), np.zeros(count, np.int8), np.array([0, count]), *per_residue)


def component(name, at=(0, 0, 0), called=None, hydrogens=False, **where):
    atoms = info.residue(name)
    atoms = atoms[(atoms.element != "H") | hydrogens]
    return residue(called or name, atoms.atom_name, atoms.element, atoms.coord - atoms.coord.mean(0) + at, **where)


def magnesium_site(at, length=2.08):
    """An ion and its six waters, as seven models."""
    arms = length * np.concatenate([np.eye(3), -np.eye(3)])
    waters = [residue("HOH", ["O"], ["O"], [at + arm], 202 + n) for n, arm in enumerate(arms)]
    return [residue("MG", ["MG"], ["MG"], [at], 201), *waters]


def prepared(model, restraint_files=()):
    """The working model, its topology and the notes."""
    working = WorkingModel.of(model).model
    return working, *build_topology(working, restraint_files)


def lengths(xyz, pairs):
    return np.linalg.norm(xyz[pairs[:, 0]] - xyz[pairs[:, 1]], axis=1)


def deviations(xyz, topology):
    """Of bonds and distances in ångströms, and of angles and torsions in degrees."""
    target, _, period = topology.torsion_targets.T
    twist = np.angle(np.exp(1j * period * (dihedrals(*xyz[topology.torsions.T]) - target))) / period
    return {
        "bonds": np.abs(lengths(xyz, topology.bonds) - topology.bond_targets[:, 0]),
        "distances": np.abs(lengths(xyz, topology.distances) - topology.distance_targets[:, 0]),
        "angles": np.degrees(np.abs(bond_angles(*xyz[topology.angles.T]) - topology.angle_targets[:, 0])),
        "torsions": np.degrees(np.abs(twist)),
    }


def between_residues(model, pairs):
    """The pairs that join two residues, each as a sorted tuple of two (residue name, atom name)."""
    ends = [[(str(model.residue_name[model.residue_of_atom[a]]), str(model.atom_name[a])) for a in p] for p in pairs]
    residues = model.residue_of_atom[pairs]
    return [tuple(sorted(pair)) for pair, (first, second) in zip(ends, residues, strict=True) if first != second]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
