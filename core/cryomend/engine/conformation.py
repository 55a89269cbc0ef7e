"""A tile's coordinates under the energy, with the steps that every sort of move is made of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from cryomend.energy.likelihood import Likelihood
from cryomend.energy.minimiser.minimise import Fields, Weights, minimise, new_scratch
from cryomend.energy.minimiser.neighbours import mark_near
from cryomend.energy.packing import new_packing_space, pack
from cryomend.energy.system import Restraints, build_system
from cryomend.energy.terms.density import observed_and_expected
from cryomend.energy.terms.rotamers import torsion_library
from cryomend.engine.departure import Departure
from cryomend.engine.tiles import Tile
from cryomend.engine.weights import SEARCH
from cryomend.library.amino_acids import BACKBONE, CB
from cryomend.library.side_chains import side_chain_geometry
from cryomend.maps.model_density import form_factor
from cryomend.maps.target import Target
from cryomend.model.along_chain import runs_of
from cryomend.model.geometry import placed_atoms

# Radiation takes carboxylates first, and their charge cancels scattering at low resolution.
_CARBOXYLATE_SCATTERING = 0.6
# How far in Å a tether holds, and a side chain's share of its stiffness.
_TETHER_WIDTH, _SIDE_CHAIN_TETHER = 0.7, 0.3
NO_SPRINGS = Restraints(np.zeros((0, 2), np.uint32), np.zeros((0, 3)))


class Conformation:
    def __init__(self, tile: Tile, springs: Restraints = NO_SPRINGS, unbuilt: np.ndarray | None = None) -> None:
        """The atoms of the mask `unbuilt` have no real position yet, and count for nothing in weighing the map."""
        molecule, model = tile.molecule, tile.molecule.model
        self.tile, self.molecule, self.model, self.own = tile, molecule, model, model.movable.copy()
        self._system = build_system(model, molecule.topology, molecule.joined, molecule.was_cis, tile.mates)
        self.restype, self.joined = self._system.residues.restype, self._system.residues.joined
        self.start = self._system.atoms.residue_start
        self.slot = np.arange(model.atom_count) - self.start[model.residue_of_atom]
        """Each atom's place in its residue, which in an amino acid is `N`, `CA`, `C`, `OXYGEN`, `CB` and so on."""
        self._oxygen, self._terminal_oxygen = model.atoms_named("O"), model.atoms_named("OXT")
        self._with_hydrogens = np.zeros((len(self._system.atoms.polarity), 3))
        self.xyz = self._with_hydrogens[: model.atom_count]
        """A read-only view of the present coordinates."""
        self.xyz.flags.writeable = False
        self.adopt(model.xyz)
        self.rebuildable = self.own & (self.restype >= 0) & (self.joined | np.roll(self.joined, 1))
        self.stretches = runs_of(self.rebuildable, self.joined)
        """The first and last residue of each unbroken part of `rebuildable`."""
        self.likelihood = Likelihood(Target(tile.density, tile.resolution), model.xyz[tile.own_atoms], model.xyz)
        scattering, level = self._scattering(), molecule.level.astype(np.uint8)
        score = self.likelihood.score(self.xyz, scattering if unbuilt is None else scattering * ~unbuilt, level)
        self.fields = Fields(score, scattering, level, self._anchors(), springs)
        self.departure = Departure(molecule, score, tile.resolution)
        self._scratch, self._packing = new_scratch(self._system, self.fields), new_packing_space()

    def snapshot(self) -> np.ndarray:
        xyz = self.xyz.copy()
        xyz.flags.writeable = False
        return xyz

    def adopt(self, xyz: np.ndarray, atoms: slice | np.ndarray | None = None) -> None:
        """Put all the atoms, or those given, at `xyz`."""
        self._with_hydrogens[: len(self.xyz)][... if atoms is None else atoms] = xyz

    @contextmanager
    def trial(self, xyz: np.ndarray | None = None) -> Iterator[None]:
        """Whatever moves within, from `xyz` if given, goes back afterwards."""
        original = self.snapshot()
        try:
            if xyz is not None:
                self.adopt(xyz)
            yield
        finally:
            self.adopt(original)

    def tether(
        self, atoms: np.ndarray, stiffness: float, width: float = _TETHER_WIDTH, xyz: np.ndarray | None = None
    ) -> Callable[[], None]:
        """Hold `atoms` at `xyz`, or else where they are. Returns what gives them their earlier tethers back."""
        anchors = self.fields.anchors
        earlier = anchors[atoms]
        anchors[atoms, :3], anchors[atoms, 3:] = self.xyz[atoms] if xyz is None else xyz, (stiffness, width)
        return partial(anchors.__setitem__, atoms, earlier)

    def atom(self, slot: int, residues: np.ndarray) -> np.ndarray:
        """The index of that atom in each of the amino acids `residues`, a mask or indices."""
        return self.start[:-1][residues] + slot

    def atoms(self, first: int, last: int) -> slice:
        return slice(self.start[first], self.start[last + 1])

    def backbone_atoms(self, first: int, last: int) -> np.ndarray:
        return self.start[first : last + 1, None] + np.arange(len(BACKBONE))

    def backbone(self, first: int, last: int) -> np.ndarray:
        """(residues, 4, 3): N, Cα, C and O."""
        return self.xyz[self.backbone_atoms(first, last)]

    def measure_density(self, atoms: np.ndarray, into: np.ndarray) -> None:
        """Fill the rows `atoms` with the density that the map has there, and that the model should give."""
        fields = self.fields
        observed_and_expected(fields.score, fields.scattering, fields.level, atoms, self._with_hydrogens, into)

    def reweigh(self) -> None:
        """Estimate the map's signal and noise again, from the model as it is now."""
        score = self.likelihood.score(self.xyz, self.fields.scattering, self.fields.level)
        self.fields = self.fields._replace(score=score)

    def minimise(self, moving: np.ndarray, weights: Weights, steps: int, tolerance: float = 2e-4) -> float:
        """Returns the energy that the `moving` residues take part in, with the cost of their departure."""
        energy = minimise(
            self._system,
            torsion_library(),
            self.fields,
            weights,
            np.require(moving, requirements="W"),
            self._with_hydrogens,
            steps,
            tolerance,
            self._scratch,
        )
        return energy + self.departure.cost(self.xyz, moving)

    def energy_at(self, xyz: np.ndarray, moving: np.ndarray, weights: Weights = SEARCH) -> float:
        with self.trial(xyz):
            return self.minimise(moving, weights, 0)

    def place_hydrogens(self) -> None:
        """Put every hydrogen in place. `minimise` keeps only those of the moving atoms there."""
        self.minimise(np.ones(len(self.restype), bool), Weights(hydrogens=1), 0)

    def pack(self, residues: np.ndarray, weights: Weights, afresh: np.ndarray | None = None, rank: int = 0) -> None:
        """Choose the rotamers of `residues`, in their order. Those of the mask `afresh` have only a backbone so far."""
        absent = np.zeros(len(self.restype), bool) if afresh is None else afresh & (self.restype >= 0)
        pack(
            self._system,
            torsion_library(),
            side_chain_geometry(),
            self.fields,
            weights,
            residues,
            absent,
            rank,
            self._with_hydrogens,
            self._scratch.pairs,
            self._packing,
        )

    def stretch(self, first: int, last: int) -> np.ndarray:
        """The mask of the residues from `first` to `last` that may move."""
        mask = np.zeros(len(self.restype), bool)
        mask[max(first, 0) : last + 1] = self.own[max(first, 0) : last + 1]
        return mask

    def limits(self, residue: int) -> tuple[int, int]:
        """The stretch that holds a rebuildable `residue`."""
        return next(stretch for stretch in self.stretches if stretch[1] >= residue)

    def residues_near(self, xyz: np.ndarray, residues: np.ndarray, reach: float) -> np.ndarray:
        """The mask of other movable residues with an atom within `reach` of the mask `residues`."""
        near = np.zeros(len(residues), bool)
        mark_near(self.start, xyz, residues, reach, self._scratch.pairs.spheres, near)
        return near & self.own & ~residues

    def peptide(self, residue: int) -> np.ndarray | None:
        """Cα, C, O, N and Cα of the bond after `residue`, if there is one."""
        if residue < 0 or not self.joined[residue]:
            return None
        _, _, alpha, carbon, nitrogen = self._system.residues.backbone[residue]
        return self.xyz[
            [alpha, carbon, self._oxygen[residue], nitrogen, self._system.residues.backbone[residue + 1, 2]]
        ]

    def set_backbone(self, first: int, backbone: np.ndarray) -> None:
        """Give the residues from `first` on this backbone (residues, 4, 3), and side chains that suit it."""
        last = first + len(backbone) - 1
        self.adopt(backbone, self.backbone_atoms(first, last))
        if self._terminal_oxygen[last] >= 0:
            _, alpha, carbon, oxygen = backbone[-1]
            self.adopt(placed_atoms(oxygen, alpha, carbon, 1.25, np.radians(118), np.pi), self._terminal_oxygen[last])
        self.pack(np.arange(first, last + 1), SEARCH, self.stretch(first, last))

    def _anchors(self) -> np.ndarray:
        side_chain = (self.slot > CB) & (self.restype >= 0)[self.model.residue_of_atom]
        stiffness = self.molecule.tether[self.model.residue_of_atom] * np.where(side_chain, _SIDE_CHAIN_TETHER, 1.0)
        return np.column_stack([self.molecule.start, stiffness, np.full(len(stiffness), _TETHER_WIDTH)])

    def _scattering(self) -> np.ndarray:
        """Each atom's scattering against carbon's. It is 0 where the map has no data or shows nothing."""
        model = self.model
        symbols, which = np.unique(model.element, return_inverse=True)
        s2 = np.array((0.7 / self.tile.resolution) ** 2)
        scattering = np.array([form_factor(symbol, s2) / form_factor("C", s2) for symbol in symbols])[which]
        acidic = np.isin(model.residue_name, ("ASP", "GLU"))[model.residue_of_atom]
        scattering[acidic & (model.element == "O") & (self.slot > CB)] *= _CARBOXYLATE_SCATTERING
        low, high = self.tile.map_corners
        return (
            scattering * ((model.xyz >= low) & (model.xyz <= high)).all(1) * self.molecule.seen[model.residue_of_atom]
        )
