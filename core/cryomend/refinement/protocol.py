"""The order of refinement: settle, then rounds of rebuilding and B fitting, then the all-atom relax."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.executor import Executor
from cryomend.maps.density_map import DensityMap
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement import tasks
from cryomend.refinement.b_factors import fit_b_factors
from cryomend.refinement.b_levels import with_fitted_levels
from cryomend.refinement.molecule import Molecule, prepare
from cryomend.refinement.runs import along_chain
from cryomend.refinement.settings import Outcome, Settings
from cryomend.refinement.tiles import Cutter, Tile, divide


class Plan(NamedTuple):
    rounds: int
    trajectories: int
    work_per_residue: float
    """In each trajectory and round; about the number of times that an average residue is rebuilt."""


PLANS = {"quick": Plan(1, 1, 5.0), "standard": Plan(3, 4, 2.5), "thorough": Plan(6, 8, 5.0)}
_UNSUPPORTED = 0.25
_TILES_AT_ONCE = 32


def refine_model(
    model: Model, density: DensityMap, resolution: float, settings: Settings, executor: Executor, progress: Progress
) -> Outcome:
    """Refine a placed model: one unit, which `settings.operators` repeat."""
    plan, run = PLANS[settings.effort], Run(model, density, resolution, settings, executor)
    if not run.molecule.movable.any():
        return Outcome(model, (), np.zeros(model.residue_count, bool), run.notes)
    run.on_each_tile(tasks.settle_tile, "Settling into the map", progress.part(0, 0.08))
    for number in range(plan.rounds):
        part = progress.part(0.08, 0.85).part(number / plan.rounds, (number + 1) / plan.rounds)
        if number:
            run.fit_b_levels(part.part(0, 0.05))
        run.rebuild(plan, number, part.part(0.05, 1))
    run.fit_b_levels(progress.part(0.85, 0.87))
    run.on_each_tile(tasks.polish_tile, "Relaxing all atoms", progress.part(0.87, 0.97))
    refined = fit_b_factors(run.model(), density, resolution, settings, progress.part(0.97, 1))
    unsupported = np.zeros(model.residue_count, bool)
    unsupported[run.working.source_residue] = run.molecule.movable & (
        along_chain(run.support, run.molecule.joined) < _UNSUPPORTED
    )
    ensemble = tuple(replace(run.working.restore(xyz), b=refined.b) for xyz in run.ensemble)
    return Outcome(refined, ensemble, unsupported, run.notes)


class Run:
    """A molecule on its way through the protocol. Each step cuts it into tiles and gathers their results."""

    def __init__(
        self, model: Model, density: DensityMap, resolution: float, settings: Settings, executor: Executor
    ) -> None:
        self.density, self.resolution, self.settings, self.executor = density, resolution, settings, executor
        self.working, self.molecule, self.notes = prepare(model, settings)
        self.support = np.ones(self.molecule.model.residue_count)
        self.ensemble: list[np.ndarray] = []
        self._correlation = np.full(len(self.support), np.nan)
        self._steps = 0

    def model(self) -> Model:
        return self.working.restore(self.molecule.model.xyz)

    def on_each_tile(self, step: Callable, stage: str, progress: Progress) -> None:
        for tiles, part in self._batches(progress):
            self._take(tiles, self.executor.map(step, tiles, part, stage))
        self._show(stage, progress)

    def rebuild(self, plan: Plan, number: int, progress: Progress) -> None:
        stage, settings, count = f"Rebuilding, round {number + 1} of {plan.rounds}", self.settings, plan.trajectories
        self.ensemble = [self.molecule.model.xyz.copy() for _ in range(count)]
        for tiles, part in self._batches(progress):
            jobs = [
                tasks.Rebuilding(
                    tile, (settings.seed, number, tile.name, n), plan.work_per_residue, settings.excluded_entries
                )
                for tile in tiles
                for n in range(count)
            ]
            found = self.executor.map(tasks.rebuild_tile, jobs, part.part(0, 0.9), stage)
            merges = [
                tasks.Recombining(tile, tuple(found[n * count : (n + 1) * count])) for n, tile in enumerate(tiles)
            ]
            merged = self.executor.map(tasks.recombine_tile, merges, part.part(0.9, 1), stage)
            self._take(tiles, [refined for refined, _ in merged])
            for (tile, trajectories), (_, order) in zip(merges, merged, strict=True):
                for member, trajectory in zip(self.ensemble, order, strict=True):
                    member[tile.source_atom[tile.own_atoms]] = trajectories[trajectory][tile.own_atoms]
        self._show(stage, progress)

    def fit_b_levels(self, progress: Progress) -> None:
        self.molecule = with_fitted_levels(
            self.molecule, self.density, self.resolution, self.settings.operators, progress
        )

    def _batches(self, progress: Progress) -> Iterator[tuple[list[Tile], Progress]]:
        """Tiles that can move at once, cut from the molecule as the batches before them left it."""
        self._steps += 1
        phases = divide(self.molecule, shift=0.5 * (self._steps % 2))
        batches = [phase[n : n + _TILES_AT_ONCE] for phase in phases for n in range(0, len(phase), _TILES_AT_ONCE)]
        ends = np.cumsum([0, *map(len, batches)]) / sum(map(len, batches))
        for batch, start, end in zip(batches, ends, ends[1:], strict=False):
            cutter = Cutter(self.molecule, self.settings.operators, self.density, self.resolution)
            yield [cutter.cut(own) for own in batch], progress.part(start, end)

    def _take(self, tiles: list[Tile], results: list[tasks.Refined]) -> None:
        xyz = self.molecule.model.xyz.copy()
        for tile, refined in zip(tiles, results, strict=True):
            own = tile.molecule.movable
            xyz[tile.source_atom[tile.own_atoms]] = refined.xyz[tile.own_atoms]
            self.support[tile.source_residue[own]] = refined.support[own]
            self._correlation[tile.source_residue[own]] = refined.correlation
        self.molecule = self.molecule.moved(xyz)

    def _show(self, stage: str, progress: Progress) -> None:
        if progress.listener:
            progress.report(stage, 1, self.model(), float(np.nanmean(self._correlation)))
