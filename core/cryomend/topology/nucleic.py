"""What holds nucleic acids in shape where the map cannot: puckers, backbone torsions, base pairs and stacks."""

import math

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.geometry import dihedrals
from cryomend.model.model import Model
from cryomend.topology.tables import tables, targets
from cryomend.topology.topology import Topology

_RING = ("N1", "C2", "N3", "C4", "C5", "C6")
# Atoms (with "-" and "+" for the neighbouring residues), then its typical torsion in A-form and in B-form helices.
_HELIX_TORSIONS = (
    (("-O3'", "P", "O5'", "C5'"), -65, -60),
    (("P", "O5'", "C5'", "C4'"), 174, 176),
    (("O5'", "C5'", "C4'", "C3'"), 54, 50),
    (("C4'", "C3'", "O3'", "+P"), -148, -175),
    (("C3'", "O3'", "+P", "+O5'"), -71, -97),
)
_GLYCOSIDIC = (-160, -112)
# The tolerances and σ, here and below, are set by judgement.
_NEAR_HELIX, _TORSION_SIGMA = math.radians(35), math.radians(15)
# Hydrogen bonds from purine to pyrimidine. Lengths are typical of small-molecule crystals, to about 0.05 Å.
_PAIRS = (
    (("O6", "N4", 2.91), ("N1", "N3", 2.93), ("N2", "O2", 2.83)),
    (("N6", "O4", 2.97), ("N1", "N3", 2.83)),
    (("O6", "N3", 2.82), ("N1", "O2", 2.82)),
)
_PAIR_SLACK, _PAIR_SIGMA, _COPLANAR_SIGMA = 0.7, 0.1, math.radians(12)
_STACK_RISE, _STACK_SIGMA = 3.4, 0.3
# How far apart the centres of two rings may be, and how tilted their planes.
_PAIR_REACH, _PAIR_TILT, _PAIR_STAGGER = 6.8, math.radians(40), 2.0
_STACK_REACH, _STACK_TILT, _STACK_SLACK = 5.3, math.radians(25), 0.7


class Nucleotides:
    """The nucleotides among a model's residues, with the atoms of each by name."""

    def __init__(self, model: Model, nucleotide: np.ndarray, linked: np.ndarray) -> None:
        self.model = model
        self._nucleotide, self._linked = nucleotide, linked
        ring, angle = self._torsion(("C1'", "C2'", "C3'", "C4'"))
        # A flattened ring says little, so it takes its polymer's usual pucker.
        threshold = np.where(self.atoms("O2'") >= 0, -1, 1) * math.radians(15)
        self.c2_endo = (ring >= 0).all(1) & (angle < threshold)

    def atoms(self, name: str) -> np.ndarray:
        if name[0] == "-":
            return np.roll(np.where(self._linked, self.atoms(name[1:]), -1), 1)
        if name[0] == "+":
            return np.where(self._linked, np.roll(self.atoms(name[1:]), -1), -1)
        return np.where(self._nucleotide, self.model.atoms_named(name), -1)

    def restraints(self) -> list[Topology]:
        purine = self.atoms("N9") >= 0
        parts = [self._helical(names, forms, self._nucleotide) for names, *forms in _HELIX_TORSIONS]
        parts.append(self._helical(("O4'", "C1'", "N9", "C4"), list(_GLYCOSIDIC), purine))
        parts.append(self._helical(("O4'", "C1'", "N1", "C2"), list(_GLYCOSIDIC), ~purine))
        rings = np.column_stack([self.atoms(name) for name in _RING])
        bases = np.flatnonzero((rings >= 0).all(1))
        xyz = self.model.xyz[rings[bases]]
        centres = xyz.mean(1)
        normals = np.linalg.svd(xyz - centres[:, None])[2][:, 2]
        near = KDTree(centres).query_pairs(_PAIR_REACH, output_type="ndarray")
        near = near[np.lexsort(near.T)]
        offset = centres[near[:, 1]] - centres[near[:, 0]]
        heights = np.abs(np.einsum("pkj,pj->pk", normals[near], offset)).mean(1)
        parallel = np.abs((normals[near[:, 0]] * normals[near[:, 1]]).sum(1))
        paired = (heights < _PAIR_STAGGER) & (parallel > math.cos(_PAIR_TILT))
        stacked = (np.abs(heights - _STACK_RISE) < _STACK_SLACK) & (parallel > math.cos(_STACK_TILT))
        stacked &= np.linalg.norm(offset, axis=1) < _STACK_REACH
        first, second = near[stacked].T
        stacks = self._stacks(rings[bases[first]], rings[bases[second]], normals[first], normals[second])
        return [*parts, self._base_pairs(bases[near[paired]], purine), stacks]

    def _torsion(self, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        atoms = np.column_stack([self.atoms(name) for name in names])
        return atoms, dihedrals(*self.model.xyz[atoms.T])

    def _helical(self, names: tuple[str, ...], forms: list[int], among: np.ndarray) -> Topology:
        """Torsions that are already near a helix's are drawn to it. The others, as in loops, stay free."""
        atoms, angle = self._torsion(names)
        target = np.radians(np.where(self.c2_endo, forms[1], forms[0]))
        held = among & (atoms >= 0).all(1) & (np.cos(angle - target) > math.cos(_NEAR_HELIX))
        return tables(torsions=atoms[held], torsion_targets=targets(target[held], _TORSION_SIGMA, 1))

    def _base_pairs(self, candidates: np.ndarray, purine: np.ndarray) -> Topology:
        candidates = candidates[purine[candidates].sum(1) == 1]
        large, small = np.where(purine[candidates[:, :1]], candidates, candidates[:, ::-1]).T
        found = []
        for bonds in _PAIRS:
            atoms = np.array([(self.atoms(a)[large], self.atoms(b)[small]) for a, b, _ in bonds]).transpose(2, 0, 1)
            ideal = [length for _, _, length in bonds]
            error = np.abs(np.linalg.norm(np.subtract(*self.model.xyz[atoms.transpose(2, 0, 1)]), axis=-1) - ideal)
            suits = (atoms >= 0).all((1, 2)) & (error.mean(1) < _PAIR_SLACK)
            if bonds is _PAIRS[2]:  # the wobble needs uracil's N3 hydrogen
                suits &= self.atoms("O4")[small] >= 0
            found += [(error[i].mean(), large[i], small[i], atoms[i].tolist(), ideal) for i in np.flatnonzero(suits)]
        taken: set[int] = set()
        pairs, lengths, flat = [], [], []
        for _, first, second, ends, ideal in sorted(found):
            if taken.isdisjoint((first, second)):
                taken |= {first, second}
                pairs += ends
                lengths += ideal
                # Each base's plane holds the other's nearest atom, which allows propeller twist but no stagger.
                flat.append([*(self.atoms(name)[first] for name in ("C2", "C6", "N1")), ends[1][1]])
                flat.append([*(self.atoms(name)[second] for name in ("C2", "C4", "N3")), ends[len(ends) - 2][0]])
        if not pairs:
            return tables()
        return tables(
            distances=pairs,
            distance_targets=targets(lengths, _PAIR_SIGMA),
            torsions=flat,
            torsion_targets=[(0.0, _COPLANAR_SIGMA, 2)] * len(flat),
        )

    def _stacks(self, first: np.ndarray, second: np.ndarray, normal: np.ndarray, other: np.ndarray) -> Topology:
        """Holds three atoms of a ring to their nearest in the ring above, as if the two were parallel, 3.4 Å apart."""
        here = first[:, ::2]
        offsets = self.model.xyz[second][:, None] - self.model.xyz[here][:, :, None]
        nearest = np.linalg.norm(offsets, axis=-1).argmin(2)
        offset = np.take_along_axis(offsets, nearest[..., None, None], 2)[:, :, 0]
        axis = normal + other * np.sign((normal * other).sum(1, keepdims=True))
        rise = (offset * axis[:, None]).sum(-1) / np.linalg.norm(axis, axis=1, keepdims=True)
        length = np.sqrt((offset**2).sum(-1) - rise**2 + _STACK_RISE**2)
        return tables(
            distances=np.stack([here, np.take_along_axis(second, nearest, 1)], axis=-1),
            distance_targets=targets(length, _STACK_SIGMA),
        )
