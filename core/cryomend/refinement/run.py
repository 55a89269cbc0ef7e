"""A molecule on its way through the protocol. Each step cuts it into tiles and gathers their results."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from cryomend.building.survey import need
from cryomend.energy.b_factors import BFit
from cryomend.energy.likelihood import LEVELS, USUAL_LEVEL, b_per_level
from cryomend.engine.equivalent_atoms import named_as_in
from cryomend.engine.molecule import Home, prepare
from cryomend.engine.settings import Settings
from cryomend.engine.tiles import Cutter, Tile, divide
from cryomend.engine.trust import FIRMEST, start_errors, tethers
from cryomend.executor import Executor
from cryomend.maps.target import Target
from cryomend.maps.visibility import NO_DENSITY, density_level
from cryomend.model.along_chain import mask_of, mean_of_three, runs_of
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement import tasks

_DOUBT_OF_THE_MISPLACED = 0.4
_BRIDGEABLE = 2.5
"""In Å: a stretch can go back to the start if its neighbours in the chain have moved no further than this."""
# A tether's stiffness in kT/Å²: half that of a start that has proved right.
_TRUSTED = 5.0
# For each residue, against about 1 in a homology model.
_LITTLE_NEED = 0.55
_REPAIR = 1.5
"""A Cα that a round moves by more Å than this was in the wrong place, and has not merely relaxed."""
_WHOLE_STRETCH = 5
_TILES_AT_ONCE = 32
"""Bounds the memory that waiting tasks hold."""


class Run:
    def __init__(self, model: Model, target: Target, settings: Settings, executor: Executor) -> None:
        self.target, self.settings, self.executor = target, settings, executor
        self.working, self.molecule, self.notes = prepare(model, settings)
        count = self.molecule.model.residue_count
        self._support, self._doubt, self._correlation = np.ones(count), np.zeros(count), np.full(count, np.nan)
        self._start_errors = np.full(count, np.inf)
        self._trajectories: list[np.ndarray] = []
        self._steps = 0
        self.repaired = np.zeros(count, bool)
        """For each residue, whether a round has moved it to another place."""
        self.unsettled = np.zeros(count, bool)
        """The same for the last round alone, and only in whole stretches."""

    def model(self, xyz: np.ndarray | None = None) -> Model:
        molecule = self.molecule if xyz is None else self.molecule.moved(xyz)
        linked = np.zeros(molecule.model.residue_count, bool)
        ends = molecule.model.residue_of_atom[molecule.topology.bonds]
        linked[ends[np.abs(ends[:, 0] - ends[:, 1]) > 1]] = True
        return self.working.restore(named_as_in(molecule.model, molecule.start, molecule.movable & ~linked))

    def settle(self, progress: Progress) -> None:
        """Then decide how far the start is to be trusted, and go back to it where it is."""
        stage, foreign = "Settling into the map", np.zeros(len(self._doubt))
        for tiles, part in self._batches(progress):
            settled = self.executor.map(tasks.settle_tile, tiles, part, stage)
            self._take(tiles, [refined for refined, _ in settled])
            for tile, (_, values) in zip(tiles, settled, strict=True):
                foreign[tile.source_residue[tile.molecule.movable]] = values[tile.molecule.movable]
        self._show(stage, progress)
        self._start_errors = start_errors(self.molecule)
        self._tether()
        molecule = self.molecule
        trusted = (molecule.tether > _TRUSTED)[molecule.model.residue_of_atom]
        xyz = np.where(trusted[:, None], molecule.start, molecule.model.xyz)
        alpha = np.where(np.isfinite(self._start_errors)[:, None], xyz[molecule.model.atoms_named("CA")], np.nan)
        support = mean_of_three(mean_of_three(self._support, molecule.joined), molecule.joined)
        self.molecule = replace(molecule.moved(xyz), home=Home(alpha, support, foreign))

    def rebuild(self, number: int, most: int, effort: float, wanted: np.ndarray, progress: Progress) -> None:
        """Round `number`: up to `most` trajectories on each tile with `wanted` residues, recombined."""
        stage, before = f"Rebuilding, round {number + 1}", self.molecule.model
        members = [xyz.copy() for xyz in islice(cycle(self._trajectories or [before.xyz]), most)]
        for tiles, part in self._batches(progress, wanted):
            jobs = [self._trajectories_of(tile, number, most, effort) for tile in tiles]
            found = iter(self.executor.map(tasks.rebuild_tile, sum(jobs, []), part.part(0, 0.9), stage))
            merges = [tasks.Recombining(some[0].tile, tuple(islice(found, len(some)))) for some in jobs]
            merged = self.executor.map(tasks.recombine_tile, merges, part.part(0.9, 1), stage)
            self._take(tiles, [refined for refined, _ in merged])
            for (tile, trajectories), (_, order) in zip(merges, merged, strict=True):
                for whole, trajectory in zip(members, cycle(order)):
                    whole[tile.source_atom[tile.own_atoms]] = trajectories[trajectory][tile.own_atoms]
        # Late trajectories often agree exactly, and those of the round before then make up the number.
        self._trajectories = list({xyz.tobytes(): xyz for xyz in members + self._trajectories}.values())[:most]
        shift, alpha = np.linalg.norm(self.molecule.model.xyz - before.xyz, axis=1), before.atoms_named("CA")
        moved = (alpha >= 0) & (shift[alpha] > _REPAIR)
        self.repaired |= moved
        runs = runs_of(moved, self.molecule.joined)
        self.unsettled = mask_of([run for run in runs if run[1] - run[0] + 1 >= _WHOLE_STRETCH], len(moved))
        self._tether()
        self._show(stage, progress)

    def finish_search(self, progress: Progress) -> None:
        for tiles, part in self._batches(progress):
            jobs = [tasks.Rebuilding(tile, (self.settings.seed, tile.name), 0.0, self.settings) for tile in tiles]
            self._take(tiles, self.executor.map(tasks.finish_tile, jobs, part, "Checking the register"))

    def polish(self, progress: Progress) -> None:
        for tiles, part in self._batches(progress):
            self._take(tiles, self.executor.map(tasks.polish_tile, tiles, part, "Relaxing all atoms"))
        self._show("Relaxing all atoms", progress)

    def fit_b_levels(self, progress: Progress, searching: bool = False) -> None:
        fit = BFit(self.molecule.model, self.target)
        step = b_per_level(self.target.resolution)
        b = fit.relative_b(progress, step / 4)  # rounding to a level loses as much
        # A misplaced atom gets a high B, and would then gain little from its own density if the search found it.
        believed = np.clip(1 - searching * self._doubt / _DOUBT_OF_THE_MISPLACED, 0, 1)
        level = USUAL_LEVEL + believed[self.molecule.model.residue_of_atom] * (b - np.median(b)) / step
        self.molecule = replace(self.molecule, level=np.clip(np.rint(level), 0, LEVELS - 1).astype(np.uint8))

    def release_unseen(self) -> None:
        """Free from the map what it does not show. The search has found no density for it, so the start knows best."""
        molecule = self.molecule
        model, residue = molecule.model, molecule.model.residue_of_atom
        level = density_level(model, self.target)
        unseen = (level < NO_DENSITY) & molecule.movable & (np.diff(model.residue_start) > 1)
        shift = np.linalg.norm(model.residue_mean(model.xyz - molecule.start), axis=1)
        returning = unseen & np.isfinite(self._start_errors)
        for first, last in runs_of(returning, molecule.joined):
            flanks = [flank for flank, bond in ((first - 1, first - 1), (last + 1, last)) if molecule.joined[bond]]
            returning[first : last + 1] = (shift[flanks] < _BRIDGEABLE).all()
        xyz = np.where(returning[residue, None], molecule.start, model.xyz)
        tether = np.where(returning, np.maximum(molecule.tether, FIRMEST), molecule.tether)
        self.molecule = replace(molecule.moved(xyz), tether=tether, seen=~unseen)

    def trajectories(self) -> tuple[Model, ...]:
        """The latest that differ, best first, as the search left them."""
        return tuple(self.model(xyz) for xyz in self._trajectories)

    def _trajectories_of(self, tile: Tile, number: int, most: int, effort: float) -> list[tasks.Rebuilding]:
        """A tile with little wrong gets half as many, since each has its own start to pay for."""
        doubt = self._doubt[tile.source_residue[tile.molecule.movable]]
        needed = need(doubt)
        count = most if needed > _LITTLE_NEED * len(doubt) else -(-most // 2)
        seed, work = self.settings.seed, effort * needed / count
        return [tasks.Rebuilding(tile, (seed, number, tile.name, n), work, self.settings) for n in range(count)]

    def _tether(self) -> None:
        molecule, support = self.molecule, mean_of_three(self._support, self.molecule.joined)
        tether = tethers(molecule, self._start_errors, self._doubt, support, self.target.resolution)
        self.molecule = replace(molecule, tether=tether)

    def _batches(self, progress: Progress, wanted: np.ndarray | None = None) -> Iterator[tuple[list[Tile], Progress]]:
        """Tiles with `wanted` residues that can move at once, cut from the molecule as earlier batches left it."""
        self._steps += 1
        phases = divide(self.molecule, shift=0.5 * (self._steps % 2))
        phases = [[own for own in phase if wanted is None or wanted[own].any()] for phase in phases]
        batches = [phase[n : n + _TILES_AT_ONCE] for phase in phases for n in range(0, len(phase), _TILES_AT_ONCE)]
        ends = np.cumsum([0, *map(len, batches)]) / sum(map(len, batches))
        for batch, start, end in zip(batches, ends, ends[1:], strict=False):
            cutter = Cutter(self.molecule, self.target)
            yield [cutter.cut(own) for own in batch], progress.part(start, end)

    def _take(self, tiles: list[Tile], results: list[tasks.Refined]) -> None:
        xyz = self.molecule.model.xyz.copy()
        for tile, refined in zip(tiles, results, strict=True):
            own, residues = tile.molecule.movable, tile.source_residue[tile.molecule.movable]
            xyz[tile.source_atom[tile.own_atoms]] = refined.xyz[tile.own_atoms]
            self._support[residues], self._doubt[residues] = refined.support[own], refined.doubt[own]
            self._correlation[residues] = refined.correlation
        self.molecule = self.molecule.moved(xyz)

    def _show(self, stage: str, progress: Progress) -> None:
        if progress.listener:
            progress.report(stage, 1, self.model(), float(np.nanmean(self._correlation)))
