"""The protocol's steps on one tile, in the form that an executor runs: plain data in, the tile's coordinates out."""

import threading
from typing import NamedTuple

import numpy as np

from cryomend.building.protein.cis_prolines import try_cis_prolines
from cryomend.building.search import start_search
from cryomend.building.survey import Survey
from cryomend.engine.conformation import Conformation
from cryomend.engine.departure import foreign_density
from cryomend.engine.relax import polish, relax
from cryomend.engine.settings import Settings
from cryomend.engine.settle import settle, start_springs
from cryomend.engine.tiles import Tile
from cryomend.library.amino_acids import CA
from cryomend.refinement.recombine import recombine


class Refined(NamedTuple):
    xyz: np.ndarray
    support: np.ndarray
    doubt: np.ndarray
    correlation: float

    @staticmethod
    def of(c: Conformation) -> "Refined":
        survey = Survey(c)
        return Refined(c.xyz.copy(), survey.support, survey.doubt, c.likelihood.correlation)


class Rebuilding(NamedTuple):
    tile: Tile
    seed: tuple[int, ...]
    work: float
    settings: Settings


class Recombining(NamedTuple):
    tile: Tile
    trajectories: tuple[np.ndarray, ...]


def settle_tile(tile: Tile, stop: threading.Event) -> tuple[Refined, np.ndarray]:
    """Also returns each residue's `foreign_density`."""
    c = Conformation(tile, start_springs(tile))
    settle(c)
    foreign = np.zeros(len(c.restype))
    if c.rebuildable.any():
        foreign[c.rebuildable] = foreign_density(c.fields.score, c.xyz, c.xyz[c.atom(CA, c.rebuildable)])
    return Refined.of(c), foreign


def rebuild_tile(task: Rebuilding, stop: threading.Event) -> np.ndarray:
    c = Conformation(task.tile)
    relax(c, c.own)
    trajectory = start_search(c, task.settings, np.random.default_rng(task.seed))
    trajectory.run(task.work, stop)
    return c.xyz.copy()


def finish_tile(task: Rebuilding, stop: threading.Event) -> Refined:
    c = Conformation(task.tile)
    start_search(c, task.settings, np.random.default_rng(task.seed)).finish(stop)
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
