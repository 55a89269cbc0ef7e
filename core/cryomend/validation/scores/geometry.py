"""How a model's geometry compares with the monomer library and with well-refined structures."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.amino_acids import PROLINE
from cryomend.library.ramachandran import rama_z, z_class
from cryomend.maps.fourier import ratio
from cryomend.model.geometry import bond_angles
from cryomend.model.model import Model
from cryomend.model.secondary import HELIX, STRAND, secondary_structure
from cryomend.topology.build import build_topology
from cryomend.topology.topology import METAL
from cryomend.topology.working import WorkingModel
from cryomend.validation.scores.clashes import find_clashes
from cryomend.validation.scores.torsions import Torsions, measure_torsions


@dataclass(frozen=True, eq=False)
class Geometry:
    """Arrays are by residue. Shares are percentages of the residues that can be judged, and NaN where none can."""

    torsions: Torsions
    rama_z: float
    """0 is like well-refined structures. Beyond 3, either way, is poor."""
    bond_rmsd: float
    """From the dictionaries' lengths, in ångströms."""
    angle_rmsd: float
    """In degrees."""
    strain: np.ndarray
    """The RMS of a residue's bond and angle deviations, in σ."""
    clashes: np.ndarray
    """How many clashes a residue takes part in."""
    clashscore: float
    """Overlaps of 0.4 Å or more per 1,000 atoms, riding hydrogens included."""
    notes: tuple[str, ...]

    @property
    def ramachandran_favoured(self) -> float:
        return _percent(self.torsions.favoured, self.torsions.ramachandran_score)

    @property
    def ramachandran_outliers(self) -> float:
        return _percent(self.torsions.ramachandran_outlier, self.torsions.ramachandran_score)

    @property
    def ramachandran_allowed(self) -> float:
        return _percent(~self.torsions.favoured & ~self.torsions.ramachandran_outlier, self.torsions.ramachandran_score)

    @property
    def rotamer_outliers(self) -> float:
        return _percent(self.torsions.rotamer_outlier, self.torsions.rotamer_strain)

    @property
    def cis_prolines(self) -> int:
        return int(np.sum(self.torsions.cis & (self.torsions.restype == PROLINE)))

    @property
    def cis_non_prolines(self) -> int:
        return int(self.torsions.cis.sum()) - self.cis_prolines

    @property
    def twisted_peptides(self) -> int:
        return int(self.torsions.twisted.sum())

    @property
    def molprobity_score(self) -> float:
        """0.426 ln(1 + clashscore) + 0.33 ln(1 + (rotamer outliers - 1)₊) + 0.25 ln(1 + (98 - favoured)₊) + 0.5.

        It is MolProbity's formula (Chen et al. 2010), and reads as the resolution at which such geometry is typical.
        """
        rotamers = 0.33 * math.log1p(np.maximum(np.nan_to_num(self.rotamer_outliers) - 1, 0))
        backbone = 0.25 * math.log1p(np.maximum(98 - self.ramachandran_favoured, 0))
        return 0.426 * math.log1p(self.clashscore) + rotamers + backbone + 0.5


def measure_geometry(model: Model, restraint_files: tuple[str, ...] = ()) -> Geometry:
    """The geometry of one conformer, without waters, the model's own hydrogens or the atoms that it lacks."""
    working = WorkingModel.of(model)
    topology, notes = build_topology(working.model, restraint_files)
    xyz, residue = working.model.xyz, working.source_residue[working.model.residue_of_atom]
    present = np.isfinite(KDTree(model.xyz).query(xyz, distance_upper_bound=1e-6)[0])
    judged = present & (topology.polarity & METAL == 0)

    bonds, angles = judged[topology.bonds].all(1), judged[topology.angles].all(1)
    ends = xyz[topology.bonds[bonds].T]
    bond_error = np.linalg.norm(ends[0] - ends[1], axis=1) - topology.bond_targets[bonds, 0]
    angle_error = bond_angles(*xyz[topology.angles[angles].T]) - topology.angle_targets[angles, 0]
    z = np.concatenate([bond_error / topology.bond_targets[bonds, 1], angle_error / topology.angle_targets[angles, 1]])
    owner = residue[np.concatenate([topology.bonds[bonds, 0], topology.angles[angles, 1]])]
    strain = ratio(np.bincount(owner, z**2, model.residue_count), np.bincount(owner, minlength=model.residue_count))

    clashes, atom_count = find_clashes(topology, xyz, present)
    torsions = measure_torsions(model)
    return Geometry(
        torsions,
        _rama_z(model, torsions),
        _rms(bond_error),
        math.degrees(_rms(angle_error)),
        np.sqrt(strain),
        np.bincount(residue[clashes].ravel(), minlength=model.residue_count),
        1000 * len(clashes) / atom_count,
        notes,
    )


def _rama_z(model: Model, torsions: Torsions) -> float:
    judged = np.isfinite(torsions.phi + torsions.psi) & (torsions.restype >= 0)
    if not judged.any():
        return math.nan
    secondary = secondary_structure(model)
    state = np.select([secondary == HELIX, secondary == STRAND], [0, 1], 2)
    classes = z_class(torsions.restype, np.roll(torsions.restype == PROLINE, -1), torsions.cis)
    return rama_z(state[judged], classes[judged], torsions.phi[judged], torsions.psi[judged])


def _percent(flagged: np.ndarray, score: np.ndarray) -> float:
    judged = np.isfinite(score)
    return 100 * float(flagged[judged].mean()) if judged.any() else math.nan


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2)) if len(values) else math.nan
