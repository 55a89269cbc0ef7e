"""A model as refinement holds it between steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cryomend.energy.likelihood import USUAL_LEVEL
from cryomend.engine.settings import Settings
from cryomend.library.amino_acids import restypes_of
from cryomend.model.chains import joined_to_next
from cryomend.model.geometry import dihedrals
from cryomend.model.model import Model
from cryomend.topology.across import Across, topology_with_copies
from cryomend.topology.topology import Topology
from cryomend.topology.working import WorkingModel


class Home(NamedTuple):
    """Each residue in the start, once that has settled. `departure` says what it costs to leave."""

    alpha: np.ndarray
    """Where its Cα was, or NaN if it may go anywhere."""
    support: np.ndarray
    """The `Survey.support` that it had there."""
    foreign: np.ndarray
    """As `departure.foreign_density` gives it."""

    @staticmethod
    def nowhere(count: int) -> Home:
        return Home(np.full((count, 3), np.nan), np.ones(count), np.zeros(count))

    def take(self, residues: np.ndarray) -> Home:
        return Home(*(values[residues] for values in self))


@dataclass(frozen=True, eq=False)
class Molecule:
    """A working model under refinement."""

    model: Model
    topology: Topology
    joined: np.ndarray
    was_cis: np.ndarray
    """For each residue, whether the bond after it was cis in the start."""
    start: np.ndarray
    level: np.ndarray
    """Each atom's B, as a level of the density score."""
    tether: np.ndarray
    """For each residue, the stiffness in kT/Å² with which its atoms are held to `start`."""
    home: Home
    seen: np.ndarray
    """For each residue, whether the map acts on it."""
    across: Across | None = None
    """The bonds to symmetry copies, which a tile has in its own topology."""

    def moved(self, xyz: np.ndarray) -> Molecule:
        return replace(self, model=replace(self.model, xyz=xyz))

    @property
    def movable(self) -> np.ndarray:
        return self.model.movable

    @cached_property
    def restype(self) -> np.ndarray:
        return restypes_of(self.model.residue_name)


def prepare(model: Model, settings: Settings) -> tuple[WorkingModel, Molecule, tuple[str, ...]]:
    """The way back to the user's `model`, the molecule to refine, and notes for the user."""
    working = WorkingModel.of(model)
    atoms = working.model
    joined = joined_to_next(atoms)
    topology, across, notes = topology_with_copies(atoms, settings.restraint_files, joined)
    level = np.full(atoms.atom_count, USUAL_LEVEL, np.uint8)
    was_cis, count = cis_bonds(atoms, joined), atoms.residue_count
    unjudged = np.zeros(count), Home.nowhere(count), np.ones(count, bool)
    molecule = Molecule(atoms, topology, joined, was_cis, atoms.xyz, level, *unjudged, across)
    return working, molecule, notes


def cis_bonds(model: Model, joined: np.ndarray) -> np.ndarray:
    n, ca, c = (model.xyz[model.atoms_named(name)] for name in ("N", "CA", "C"))
    return joined & (np.abs(dihedrals(ca, c, np.roll(n, -1, 0), np.roll(ca, -1, 0))) < np.pi / 4)
