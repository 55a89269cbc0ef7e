"""Cutting a model into tiles: pieces small enough to refine at a fixed cost, each with all that it needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from cryomend.energy.system import Mates
from cryomend.engine.molecule import Molecule
from cryomend.maps.density_map import DensityMap
from cryomend.maps.flattening import FlatMap, flattened
from cryomend.maps.target import Target
from cryomend.model.chains import phosphate_to_next
from cryomend.model.model import find_in
from cryomend.model.poses import each_moved, moved
from cryomend.topology.tables import merged, restricted, tiled
from cryomend.topology.topology import Topology

TILE_ATOMS = 4200
"""About 520 residues: most chains are one tile."""
# In Å: beyond the energy's reach, with room for the tile's atoms to move.
_CONTEXT = 12.0
_MAP_MARGIN = 16.0


@dataclass(frozen=True, eq=False)
class Tile:
    """The movable residues of `molecule`, among their neighbours and symmetry mates, with their part of the map."""

    molecule: Molecule
    mates: Mates
    density: DensityMap
    map_corners: np.ndarray
    """Of the whole map. Beyond them `density` holds zeros that are not data."""
    resolution: float
    source_atom: np.ndarray
    """Where each atom lies in the whole molecule."""
    source_residue: np.ndarray

    @property
    def name(self) -> int:
        return int(self.source_residue[self.molecule.movable][0])

    @cached_property
    def flat(self) -> FlatMap:
        """The map round its own atoms, as the residue network reads it."""
        return flattened(self.density.around(self.molecule.model.xyz[self.own_atoms], _MAP_MARGIN), self.resolution)

    @property
    def own_atoms(self) -> np.ndarray:
        return self.molecule.movable[self.molecule.model.residue_of_atom]


def divide(molecule: Molecule, shift: float = 0.0) -> list[list[np.ndarray]]:
    """The movable residues of each tile, in phases. No bond joins two tiles of one phase, so they can move at once.

    Long chains are cut evenly, and `shift` moves the cuts by that share of a piece.
    """
    model = molecule.model
    sizes = np.diff(model.residue_start) * molecule.movable
    if sizes.sum() <= TILE_ATOMS // 2:
        return [[np.flatnonzero(molecule.movable)]]
    bonded = molecule.joined | phosphate_to_next(model)
    polymer = (bonded | np.roll(bonded, 1)) & molecule.movable
    tile = np.full(model.residue_count, -1)
    for residues in model.by_chain(polymer).values():
        total = np.cumsum(sizes[residues])
        pieces = -(-total[-1] // TILE_ATOMS)
        tile[residues] = tile.max() + 1 + ((total - 1) * pieces / total[-1] + (shift if pieces > 1 else 0)).astype(int)
    centres = model.residue_mean(model.xyz)
    if (loose := molecule.movable & ~polymer).any():
        nearest = KDTree(centres[polymer]).query(centres[loose])[1] if polymer.any() else None
        tile[loose] = 0 if nearest is None else tile[polymer][nearest]
    first, second = tile[model.residue_of_atom[molecule.topology.bonds]].T
    crossing = (first != second) & (first >= 0) & (second >= 0)
    links = np.column_stack([first, second])[crossing]
    return [
        [np.flatnonzero(tile == number) for number in phase] for phase in phases_of(np.unique(tile[tile >= 0]), links)
    ]


def phases_of(items: np.ndarray, conflicts: np.ndarray) -> list[list[int]]:
    """The rising numbers `items` in few groups, none of which holds both of a pair in `conflicts`."""
    conflicts = np.unique(np.sort(conflicts), axis=0)
    phase_of: dict[int, int] = {}
    phases: dict[int, list[int]] = {}
    for item in items.tolist():
        taken = {phase_of[earlier] for earlier in conflicts[conflicts[:, 1] == item, 0].tolist() if earlier != item}
        phase_of[item] = min(set(range(len(taken) + 1)) - taken)
        phases.setdefault(phase_of[item], []).append(item)
    return list(phases.values())


class Cutter:
    """Cuts tiles from one state of a molecule. Each costs what it holds, however large the molecule."""

    def __init__(self, molecule: Molecule, target: Target) -> None:
        self.molecule, self.target, self.operators = molecule, target, target.operators
        self._tree = KDTree(molecule.model.xyz, balanced_tree=False)

    def cut(self, own: np.ndarray) -> Tile:
        molecule, whole = self.molecule, self.molecule.model
        own_xyz = whole.xyz[whole.atoms_of(own)]
        copies = [
            (number, residues)
            for number, operator in enumerate(self.operators)
            if len(residues := self._residues_near(own_xyz, operator, own if number == 0 else own[:0]))
        ]
        residues = np.concatenate([some for _, some in copies])
        copy = np.concatenate([np.full(len(some), number) for number, some in copies])
        model, atoms = whole.take_residues(residues), whole.atoms_of(residues)
        operator = copy[model.residue_of_atom]
        poses = self.operators[operator]
        model = replace(model, xyz=each_moved(model.xyz, poses), movable=np.isin(residues, own) & (copy == 0))
        unbroken = (np.roll(residues, -1) == residues + 1) & (np.roll(copy, -1) == copy)
        part = Molecule(
            model,
            self._with_bonds_to_copies(restricted(molecule.topology, atoms, operator), atoms, operator),
            molecule.joined[residues] & unbroken,
            molecule.was_cis[residues],
            each_moved(molecule.start[atoms], poses),
            molecule.level[atoms],
            molecule.tether[residues],
            molecule.home.take(residues),
            molecule.seen[residues],
        )
        mirrored = np.flatnonzero((np.isin(residues, own) & (copy > 0))[model.residue_of_atom])
        sources = np.searchsorted(atoms[operator == 0], atoms[mirrored])
        mates = Mates(*(a.astype(np.uint32) for a in (mirrored, sources, operator[mirrored])), self.operators.copy())  # type: ignore[call-arg]
        density = self.target.density
        corners = density.origin + density.voxel * np.array([(0, 0, 0), np.subtract(density.values.shape, 1)])
        return Tile(
            part, mates, density.around(model.xyz, _MAP_MARGIN), corners, self.target.resolution, atoms, residues
        )

    def around(self, residues: np.ndarray, flanks: int, reach: float) -> Tile:
        """The tile of a run of `residues`, with those up to `flanks` along their chain or within `reach` of them."""
        model = self.molecule.model
        near = self._tree.query_ball_point(model.xyz[model.atoms_of(residues)], reach)
        along = np.arange(max(residues[0] - flanks, 0), min(residues[-1] + flanks + 1, model.residue_count))
        own = np.union1d(
            model.residue_of_atom[np.concatenate(near)], along[model.chain[along] == model.chain[residues[0]]]
        )
        return self.cut(own[self.molecule.movable[own]])

    def _with_bonds_to_copies(self, topology: Topology, atoms: np.ndarray, copy: np.ndarray) -> Topology:
        if (across := self.molecule.across) is None or not self.target.symmetric:
            return topology
        count = self.molecule.model.atom_count
        copies = np.linalg.norm(moved(self.molecule.start[across.source], self.operators) - across.xyz, axis=-1).argmin(
            0
        )
        index = find_in(np.append(np.arange(count), copies * count + across.source), copy * count + atoms)
        reaching = tiled(across.topology, index[None])
        return merged([topology, reaching], topology.radius, topology.polarity)

    def _residues_near(self, xyz: np.ndarray, operator: np.ndarray, always: np.ndarray) -> np.ndarray:
        """The residues that `operator` puts near `xyz`."""
        probes = (xyz[::4] - operator[:3, 3]) @ operator[:3, :3]
        centre = probes.mean(0)
        radius = np.linalg.norm(probes - centre, axis=1).max() + _CONTEXT
        atoms = np.array(self._tree.query_ball_point(centre, radius), int)
        distance = KDTree(probes).query(self._tree.data[atoms], distance_upper_bound=_CONTEXT)[0]
        return np.union1d(self.molecule.model.residue_of_atom[atoms[np.isfinite(distance)]], always)
