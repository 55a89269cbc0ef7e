"""The protocol's steps on one tile, in the form that an executor runs: plain data in, the tile's coordinates out."""

import threading
from typing import NamedTuple

import numpy as np

from cryomend.building.protein.cis_prolines import try_cis_prolines
from cryomend.building.survey import Survey
from cryomend.building.trajectory import Trajectory
from cryomend.engine.conformation import Conformation
from cryomend.engine.departure import foreign_density
from cryomend.engine.relax import polish, relax
from cryomend.engine.settle import settle, start_springs
from cryomend.engine.tiles import Tile
from cryomend.library.fragments import fragment_library
from cryomend.refinement.recombine import recombine


class Refined(NamedTuple):
    xyz: np.ndarray
    support: np.ndarray
    doubt: np.ndarray
    correlation: float
    foreign: np.ndarray | None = None
    """After settling, each residue's `foreign_density`."""

    @staticmethod
    def of(c: Conformation) -> "Refined":
        survey = Survey(c)
        return Refined(c.xyz.copy(), survey.support, survey.doubt, c.likelihood.correlation)


class Rebuilding(NamedTuple):
    tile: Tile
    seed: tuple[int, ...]
    work: float
    excluded_entries: frozenset[str]


class Recombining(NamedTuple):
    tile: Tile
    trajectories: tuple[np.ndarray, ...]


def settle_tile(tile: Tile, stop: threading.Event) -> Refined:
    c = Conformation(tile, start_springs(tile))
    settle(c)
    foreign = np.zeros(len(c.restype))
    if c.rebuildable.any():
        foreign[c.rebuildable] = foreign_density(c.fields.score, c.xyz, c.xyz[c.start[:-1][c.rebuildable] + 1])
    return Refined.of(c)._replace(foreign=foreign)


def rebuild_tile(task: Rebuilding, stop: threading.Event) -> np.ndarray:
    c = Conformation(task.tile)
    relax(c, c.own)
    trajectory = Trajectory(c, fragment_library(task.excluded_entries), np.random.default_rng(task.seed))
    trajectory.run(task.work, stop)
    return c.xyz.copy()


def finish_slips(task: Rebuilding, stop: threading.Event) -> Refined:
    c = Conformation(task.tile)
    Trajectory(c, fragment_library(task.excluded_entries), np.random.default_rng(task.seed)).finish_slips(stop)
    return Refined.of(c)


def recombine_tile(task: Recombining, stop: threading.Event) -> tuple[Refined, np.ndarray]:
    c = Conformation(task.tile)
    order = recombine(c, task.trajectories)
    return Refined.of(c), order


def polish_tile(tile: Tile, stop: threading.Event) -> Refined:
    c = Conformation(tile)
    relax(c, c.own)
    try_cis_prolines(c)
    polish(c, c.own)
    return Refined.of(c)
