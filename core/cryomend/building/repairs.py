"""Repairs that a user asks for one at a time. Each works on a small tile, so its cost does not grow with the model."""

import threading
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from cryomend.building.protein import moves
from cryomend.building.protein.proposer import try_shift
from cryomend.building.protein.slips import SHIFTS, Slip, find_slips
from cryomend.building.search import start_search
from cryomend.engine import weights
from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import prepare
from cryomend.engine.relax import polish, relax
from cryomend.engine.settings import Settings
from cryomend.engine.splice import Trial, try_backbones
from cryomend.engine.tiles import Cutter
from cryomend.errors import InputError
from cryomend.library.amino_acids import CA, OXYGEN, C, N
from cryomend.library.side_chains import side_chain_geometry
from cryomend.maps.target import Target
from cryomend.model.geometry import dihedrals
from cryomend.model.model import Model

# What may move with a repair: Å round it, and residues along the chain.
_SURROUNDINGS, _FLANKS, _FLANKS_OF_A_SLIP = 6.0, 8, 30
_OFFERED, _ROTAMERS, _JOINT_WORK = 4, 8, 120.0
_LONGEST_GROWN, _WIDE_BEAM = 30, 120
# In Å, kT/Å², Å, and steps for each update.
_PULL_REACH, _PULL_STIFFNESS, _PULL_WIDTH, _PULL_STEPS = 5.0, 120.0, 4.0, 15


class Alternative(NamedTuple):
    model: Model
    label: str
    gain: float
    """How much lower its energy is than the present model's, in kT. Above 0 is better."""


def signed(shift: int) -> str:
    return f"{shift:+d}".replace("-", "−")


class Repairer:
    """Residues are indices in `model`, and ranges include both ends. Alternatives come best first."""

    def __init__(self, model: Model, target: Target, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.working, self.molecule, _ = prepare(model, settings)
        self._cutter = Cutter(self.molecule, target)
        self._generator = np.random.default_rng(settings.seed)
        self._pulling: tuple[int, Conformation, int, np.ndarray] | None = None

    def rebuild(self, first: int, last: int) -> list[Alternative]:
        c, first, last = self._protein_site(first, last)
        given = c.snapshot()
        self._relax_site(c)
        trajectory = start_search(c, self.settings, self._generator)
        trials, (low, high) = [], c.limits(first)
        for margin in (0, 3) if last - first < _LONGEST_GROWN else ():
            window = max(first - margin, low), min(last + margin, high)
            omit_map = moves.omit_map_for(c, *window, trajectory.survey.presence)
            grown = moves.grown_backbones(c, *window, omit_map, 2 * _OFFERED, self._generator, _WIDE_BEAM)
            if len(grown := moves.unlike(grown, c.backbone(*window)[None], _OFFERED + 1)):
                trials += try_backbones(c, window[0], grown, 2)
        relaxed, focus = c.snapshot(), c.stretch(first - 2, last + 2)
        backbones = c.backbone_atoms(max(first - 5, low), min(last + 5, high))
        relief, relieved = self._repair_by_relaxing(c, given, backbones)
        trials.sort(key=lambda trial: -trial.gain)
        searched, gain = focus.copy(), 0.0
        if trials and trials[0].gain > 0:
            c.adopt(trials[0].xyz)
            searched, gain = searched | trials[0].moved, trials[0].gain
            trajectory.survey.update(searched)
        for trial in trajectory.run(7.0 * (last - first + 5), threading.Event(), focus):
            searched, gain = searched | trial.moved, gain + trial.gain
        trials.insert(0, Trial(gain, c.snapshot(), searched))
        trials = [Trial(trial.gain + relief, trial.xyz, trial.moved | relieved) for trial in trials]
        original = given if relieved.any() else relaxed
        distinct = moves.unlike_indices(
            np.array([t.xyz[backbones] for t in trials]), original[backbones][None], _OFFERED
        )
        return [self._offer(c, trials[n], f"Rebuilt, {self._furthest(c, trials[n], original)}") for n in distinct]

    def registers(self, first: int, last: int) -> list[Alternative]:
        c, first, last = self._protein_site(first, last, _FLANKS_OF_A_SLIP)
        self._relax_site(c)
        trajectory = start_search(c, self.settings, self._generator)
        (low, high), found = c.limits(first), []
        # A selection seldom ends just where a slip does, so the side chains' density proposes other ends.
        slips = [slip for slip in find_slips(c, trajectory.survey.profile) if slip.first <= last and slip.last >= first]
        exact = [Slip(0.0, max(first, low - shift), min(last, high - shift), shift) for shift in SHIFTS]
        for _, start, end, shift in slips[:_OFFERED] + exact:
            if end - start >= 2 and (trial := try_shift(trajectory, start, end, shift)):
                found.append((trial, shift, start, end))
        found.sort(key=lambda item: -item[0].gain)
        offers = []
        for rank, (trial, shift, start, end) in enumerate(found[:_OFFERED]):
            trial = trajectory.mend_joints(trial, start, end, _JOINT_WORK) if rank < 2 else trial
            offers.append(
                self._offer(c, trial, f"{c.model.label(start)} to {c.model.number[end]} shifted by {signed(shift)}")
            )
        return sorted(offers, key=lambda offer: -offer.gain)

    def relax(self, first: int, last: int) -> list[Alternative]:
        c, first, last = self._site(first, last)
        moving = c.stretch(first, last)
        c.place_hydrogens()
        before = c.minimise(moving, weights.POLISH, 0)
        relax(c, moving)
        return [self._alternative(c, moving, "Relaxed", before - polish(c, moving))]

    def rejoin(self, first: int, last: int) -> Model:
        """The model with the two residues on either side of a stretch relaxed to meet it."""
        c, first, last = self._site(first, last)
        flanks = c.stretch(first - 2, last + 2) & ~c.stretch(first, last) & (c.model.chain == c.model.chain[first])
        if flanks.any():
            relax(c, flanks)
            polish(c, flanks)
        return self.working.restore(self._whole(c, flanks))

    def rotamers(self, residue: int) -> list[Alternative]:
        c, residue, _ = self._site(residue, residue)
        geometry, restype, moving = side_chain_geometry(), c.restype[residue], c.stretch(residue, residue)
        if restype < 0 or not geometry.chi_count[restype]:
            raise InputError(f"{c.model.residue_name[residue]} {c.model.label(residue)} has no rotamers.")
        chi_atoms = c.start[residue] + geometry.chi_atoms[restype, : geometry.chi_count[restype]]
        original, stage = c.snapshot(), weights.POLISH._replace(sterics=weights.SEARCH.sterics)
        c.place_hydrogens()
        before = c.minimise(moving, stage, 60)
        found: dict[tuple[float, ...], Alternative] = {}
        for rank in range(_ROTAMERS):
            c.adopt(original)
            c.pack(np.array([residue]), weights.SEARCH, rank=rank)
            gain, chi = before - c.minimise(moving, stage, 60), np.degrees(dihedrals(*c.xyz[chi_atoms.T]))
            label = "χ " + ", ".join(f"{angle:.0f}°" for angle in chi).replace("-", "−")
            found.setdefault(tuple(chi % 360 // 60), self._alternative(c, moving, label, gain))
        return sorted(found.values(), key=lambda alternative: -alternative.gain)

    def flip_peptide(self, residue: int) -> list[Alternative]:
        """Turn over the peptide after `residue`."""
        c, residue, _ = self._protein_site(residue, residue)
        if residue == c.limits(residue)[1]:
            raise InputError(f"No movable peptide follows {c.model.label(residue)}.")
        backbone = c.backbone(residue, residue + 1)
        alpha, axis = backbone[0, CA], backbone[1, CA] - backbone[0, CA]
        plane = ((0, 0, 1), (C, OXYGEN, N))
        backbone[plane] = alpha + Rotation.from_rotvec(np.pi * axis / np.linalg.norm(axis)).apply(
            backbone[plane] - alpha
        )
        return [self._offer(c, try_backbones(c, residue, backbone[None], 1)[0], "Flipped")]

    def pull(self, atom: int, xyz: np.ndarray) -> Model:
        """A few steps with `atom` drawn towards `xyz`, from where the last pull left the model."""
        if self._pulling is None or self._pulling[0] != atom:
            if self._pulling:
                self.molecule = self.molecule.moved(self._whole(self._pulling[1], self._pulling[3]))
                self._cutter = Cutter(self.molecule, self._cutter.target)
            c, residue, _ = self._site(*[int(self.model.residue_of_atom[atom])] * 2)
            atoms = np.arange(c.start[residue], c.start[residue + 1])
            was_at = self.working.model.xyz[c.tile.source_atom[atoms]]
            pulled = int(atoms[np.linalg.norm(was_at - self.model.xyz[atom], axis=1).argmin()])
            moving = c.stretch(residue - 3, residue + 3) & (c.model.chain == c.model.chain[residue])
            c.place_hydrogens()
            self._pulling = atom, c, pulled, moving | c.residues_near(c.xyz, moving, _PULL_REACH)
        _, c, pulled, moving = self._pulling
        away = np.asarray(xyz) - c.xyz[pulled]
        # A pointer far away must not tear the chain, so the spring's end stays near the atom.
        target = c.xyz[pulled] + away * min(1, 0.5 * _PULL_WIDTH / max(float(np.linalg.norm(away)), 1e-9))
        c.tether(np.array([pulled]), _PULL_STIFFNESS, _PULL_WIDTH, target)
        c.minimise(moving, weights.PULL, _PULL_STEPS, 0.0)
        return self.working.restore(self._whole(c, moving))

    def _site(self, first: int, last: int, flanks: int = _FLANKS) -> tuple[Conformation, int, int]:
        """The tile round some residues of the user's model, and where they are in it."""
        molecule, source = self.molecule, self.working.source_residue
        chosen = np.flatnonzero((source >= first) & (source <= last) & molecule.movable)
        if not len(chosen):
            raise InputError(f"{self.model.label(first)} is frozen, or only follows its neighbours as waters do.")
        c = Conformation(self._cutter.around(chosen, flanks, _SURROUNDINGS))
        inside = np.flatnonzero(c.own & np.isin(c.tile.source_residue, chosen))
        return c, int(inside[0]), int(inside[-1])

    def _protein_site(self, first: int, last: int, flanks: int = _FLANKS) -> tuple[Conformation, int, int]:
        """As `_site`, narrowed to the longest unbroken run of standard amino acids."""
        c, start, end = self._site(first, last, flanks)
        parts = [(max(low, start), min(high, end)) for low, high in c.stretches if low <= end and high >= start]
        if not parts:
            raise InputError(f"{self.model.label(first)} is not a standard amino acid in a chain. Relax it instead.")
        return c, *max(parts, key=lambda part: part[1] - part[0])

    @staticmethod
    def _relax_site(c: Conformation) -> None:
        """Relax the site first, or any change would seem a gain in a model that was never refined here."""
        relax(c, c.own)
        c.reweigh()

    @staticmethod
    def _repair_by_relaxing(c: Conformation, given: np.ndarray, backbones: np.ndarray) -> tuple[float, np.ndarray]:
        """The gain and the residues moved, if relaxing has itself taken the atoms `backbones` to another place."""
        relaxed, moved = c.snapshot(), np.zeros_like(c.own)
        if not len(moves.unlike(relaxed[backbones][None], given[backbones][None], 1)):
            return 0.0, moved
        moved[c.model.residue_of_atom[backbones[:, 0]]] = True
        return c.energy_at(given, moved) - c.energy_at(relaxed, moved), moved

    def _offer(self, c: Conformation, trial: Trial, label: str) -> Alternative:
        with c.trial(trial.xyz):
            polish(c, trial.moved)
            return self._alternative(c, trial.moved, label, trial.gain)

    def _alternative(self, c: Conformation, moved: np.ndarray, label: str, gain: float) -> Alternative:
        return Alternative(self.working.restore(self._whole(c, moved)), label, float(gain))

    def _whole(self, c: Conformation, moved: np.ndarray) -> np.ndarray:
        xyz, atoms = self.molecule.model.xyz.copy(), moved[c.model.residue_of_atom]
        xyz[c.tile.source_atom[atoms]] = c.xyz[atoms]
        return xyz

    @staticmethod
    def _furthest(c: Conformation, trial: Trial, original: np.ndarray) -> str:
        alphas = c.atom(CA, trial.moved & (c.restype >= 0))
        return f"Cα up to {np.linalg.norm(trial.xyz[alphas] - original[alphas], axis=1).max():.1f} Å away"
