"""Decoys: a chain of known structure, a map simulated from it, and a model that some program might have made of it.

The ranges and rates, here and in `decoy_starts` and `decoy_maps`, are set by judgement.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from decoy_maps import decoy_map
from decoy_starts import Spoiler, model_of
from scipy import ndimage
from structure_database import StructureDatabase

from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import cis_bonds, prepare
from cryomend.engine.settings import Effort, Settings
from cryomend.engine.tiles import Cutter
from cryomend.engine.weights import POLISH, SEARCH
from cryomend.errors import PlacementError
from cryomend.executor import Executor
from cryomend.maps.density_map import DensityMap
from cryomend.maps.masks import burial
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.chains import with_joins
from cryomend.model.model import Model
from cryomend.placement.place import place_model
from cryomend.progress import Progress
from cryomend.refinement.protocol import PLANS, refine_model

STYLES = ("quick", "standard", "pushed", "quick", "right", "quick", "standard", "restrained", "quick", "unrefined")
"""How a decoy's model is made, by its number: refined by cryomend at that effort; minimised with little regard for
geometry; the true chain, minimised; minimised with full restraints; or left as a comparative model."""
UNREPAIRED_FROM, _UNREPAIRED = 2000, ("slipped", "pushed")
"""From this number on, the mistakes that cryomend repairs and other programs leave. The first has only slips."""
_SIZES = (90, 230)
_LEAST_BURIAL = 0.45


@dataclass(frozen=True)
class Decoy:
    entry: str
    truth: Model
    model: Model
    density: DensityMap
    resolution: float


def style_of(number: int) -> str:
    styles = STYLES if number < UNREPAIRED_FROM else _UNREPAIRED
    return styles[number % len(styles)]


def make_decoy(database: StructureDatabase, number: int, excluded: frozenset[str]) -> Decoy:
    random, style = np.random.default_rng(number), style_of(number)
    residues = _compact_chain(database, random, excluded)
    entry, restypes = str(database.entry[database.chain[residues[0]]]), database.restype[residues]
    resolution = float(np.round(random.triangular(2.6, 4.2, 5.8), 2))
    truth = _packed(model_of(restypes, database.backbone[residues].astype(float)))
    density, disorder = decoy_map(truth, resolution, random)
    model = truth
    if style == "slipped":
        spoiler = Spoiler(database, residues, random)
        for _ in range(2):
            spoiler.slip()
        model = _packed(model_of(restypes, spoiler.backbone), truth)
    elif style != "right":
        spoiler = Spoiler(database, residues, random)
        model = _packed(model_of(restypes, spoiler.spoil(np.exp(random.uniform(0, 2.3)), disorder)), truth)
    built = _built_part(len(restypes), random)
    truth, model = (with_joins(one.keep_residues(built), np.append(built[1:], False)[built]) for one in (truth, model))
    settings = Settings(excluded_entries=excluded | {entry})
    if style not in ("right", "slipped", "unrefined") and (style != "pushed" or random.random() < 0.4):
        with suppress(PlacementError):  # a start that is mostly wrong goes on as it is
            placed = place_model(model, Target(density, resolution))
            if not placed.docked:  # which might be in a neighbour, where every residue would count as wrong
                model = placed.model
    if style in PLANS:
        with Executor(1) as executor:
            settings = replace(settings, effort=cast(Effort, style))
            model = refine_model(model, Target(density, resolution), settings, executor, Progress()).model
    elif style != "unrefined":
        model = _minimised(
            model, density, resolution, style == "pushed" or (style == "right" and number % 20 < 10), random
        )
    return Decoy(entry, truth, model, density, resolution)


def _built_part(size: int, random: np.random.Generator) -> np.ndarray:
    """Often a model lacks an end of its chain, or some loops, which the map still shows."""
    built = np.ones(size, bool)
    if random.random() < 0.3:
        built[:: random.choice([-1, 1])][: int(size * random.uniform(0.1, 0.4))] = False
    for first in random.choice(np.arange(20, size - 25, 25), random.choice([0, 0, 0, 1, 2]), replace=False):
        built[first : first + random.integers(3, 12)] = False
    return ndimage.binary_opening(built, np.ones(5))


def _compact_chain(database: StructureDatabase, random: np.random.Generator, excluded: frozenset[str]) -> np.ndarray:
    while True:
        chain = random.integers(len(database.entry))
        residues = np.arange(database.chain_start[chain] + 1, database.chain_start[chain + 1] - 1)
        whole = _SIZES[0] <= len(residues) <= _SIZES[1] and database.inner[residues].all()
        # The backbone is half of a chain's atoms.
        compact = whole and 2 * burial(database.backbone[residues].reshape(-1, 3).astype(float)).mean() > _LEAST_BURIAL
        if compact and database.entry[chain] not in excluded:
            return residues


def _conformation(model: Model, density: DensityMap, resolution: float, like: Model | None = None) -> Conformation:
    """The chain has the cis bonds of `like`."""
    molecule = prepare(model, Settings())[1]
    molecule = replace(molecule, was_cis=cis_bonds(like or model, molecule.joined))
    return Conformation(Cutter(molecule, Target(density, resolution)).cut(np.arange(model.residue_count)))


def _packed(model: Model, like: Model | None = None) -> Model:
    """Side chains packed and strain eased with no map, since the source holds backbones alone."""
    model = with_joins(model, np.arange(model.residue_count) < model.residue_count - 1)
    conformation = _conformation(model, simulate_map(model, 6.0), 6.0, like)
    blind = SEARCH._replace(density=0.0)
    conformation.pack(np.arange(model.residue_count), blind, conformation.own)
    conformation.pack(np.arange(model.residue_count), blind)
    conformation.minimise(conformation.own, POLISH._replace(density=0.0, sterics=8.0), 60)
    return replace(model, xyz=conformation.xyz)


def _minimised(
    model: Model, density: DensityMap, resolution: float, loosely: bool, random: np.random.Generator
) -> Model:
    conformation, weights = (
        _conformation(model, density, resolution),
        POLISH._replace(hydrogens=0, sterics=10.0, lengths=1.0, angles=1.0),
    )
    if loosely:
        weights = weights._replace(density=random.uniform(1, 5), ramachandran=0.0, hydrogen_bonds=0.0)
        weights = weights._replace(rotamers=random.uniform(0.2, 0.8), lengths=0.2, angles=0.3)
    for _ in range(3):
        conformation.minimise(conformation.own, weights._replace(lengths=0.1), 70)
        conformation.reweigh()
        if not loosely:
            conformation.pack(np.arange(model.residue_count), weights)
    conformation.minimise(conformation.own, weights, 40)
    return replace(model, xyz=conformation.xyz)
