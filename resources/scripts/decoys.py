"""Decoys: a chain of known structure, a map simulated from it, and a model that some program might have made of it.

The ranges and rates, here and in `decoy_starts`, are set by judgement.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from decoy_starts import Spoiler, model_of, smooth_field
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from structure_database import StructureDatabase

from cryomend.errors import PlacementError
from cryomend.executor import Executor
from cryomend.maps.density_map import DensityMap
from cryomend.maps.masks import burial
from cryomend.maps.simulate import simulate_map
from cryomend.model.chains import with_joins
from cryomend.model.model import Model, concatenate
from cryomend.placement.place import place_model
from cryomend.progress import Progress
from cryomend.refinement.conformation import Conformation
from cryomend.refinement.molecule import cis_bonds, prepare
from cryomend.refinement.protocol import refine_model
from cryomend.refinement.settings import Settings
from cryomend.refinement.tiles import Cutter
from cryomend.refinement.weights import POLISH, SEARCH

STYLES = ("pushed", "refined", "restrained", "pushed", "right", "refined", "pushed", "right", "refined", "unrefined")
"""How a decoy's model is made, by its number: minimised with little regard for geometry; refined by cryomend; minimised
with full restraints; the true chain, minimised; or left as a comparative model."""
_SIZES = (80, 220)
_LEAST_BURIAL = 0.45


@dataclass(frozen=True)
class Decoy:
    entry: str
    truth: Model
    model: Model
    density: DensityMap
    resolution: float


def make_decoy(database: StructureDatabase, number: int) -> Decoy:
    random, style = np.random.default_rng(number), STYLES[number % len(STYLES)]
    residues = _compact_chain(database, random)
    entry, kinds = str(database.entry[database.chain[residues[0]]]), database.kind[residues]
    resolution = float(np.round(random.triangular(2.8, 3.9, 5.6), 2))
    truth = _packed(model_of(kinds, database.backbone[residues].astype(float)))
    density = _map_of(truth, resolution, random)
    if style == "right":
        model = _minimised(truth, density, resolution, random.random() < 0.5, random) if number % 4 else truth
        return Decoy(entry, truth, model, density, resolution)
    model = _packed(model_of(kinds, Spoiler(database, residues, random).spoil(random.uniform(1.5, 5.0))), truth)
    if style != "unrefined" and (style != "pushed" or random.random() < 0.4):
        with suppress(PlacementError):  # a start that is mostly wrong goes on as it is
            model = place_model(model, density, resolution).model
    if style == "refined":
        settings = Settings(
            effort="quick", excluded_entries=frozenset({entry}), displacement=np.full(len(kinds), np.inf)
        )
        with Executor(1) as executor:
            model = refine_model(model, density, resolution, settings, executor, Progress()).model
    elif style != "unrefined":
        model = _minimised(model, density, resolution, style == "pushed", random)
    return Decoy(entry, truth, model, density, resolution)


def _compact_chain(database: StructureDatabase, random: np.random.Generator) -> np.ndarray:
    while True:
        chain = random.integers(len(database.entry))
        residues = np.arange(database.chain_start[chain] + 1, database.chain_start[chain + 1] - 1)
        whole = _SIZES[0] <= len(residues) <= _SIZES[1] and database.inner[residues].all()
        # The backbone is half of a chain's atoms.
        if whole and 2 * burial(database.backbone[residues].reshape(-1, 3).astype(float)).mean() > _LEAST_BURIAL:
            return residues


def _conformation(model: Model, density: DensityMap, resolution: float, like: Model | None = None) -> Conformation:
    """The chain is whole however torn it looks, and has the cis bonds of `like`."""
    joined = np.arange(model.residue_count) < model.residue_count - 1
    molecule = prepare(with_joins(model, joined), Settings())[1]
    molecule = replace(molecule, was_cis=cis_bonds(like or model, joined))
    return Conformation(Cutter(molecule, np.eye(4)[None], density, resolution).cut(np.arange(model.residue_count)))


def _packed(model: Model, like: Model | None = None) -> Model:
    """Side chains packed and strain eased with no map, since the source holds backbones alone."""
    conformation = _conformation(model, simulate_map(model, 6.0), 6.0, like)
    blind = SEARCH._replace(density=0.0)
    conformation.pack(np.arange(model.residue_count), blind, conformation.own)
    conformation.pack(np.arange(model.residue_count), blind)
    conformation.minimise(conformation.own, POLISH._replace(density=0.0, sterics=8.0), 60)
    return replace(model, xyz=conformation.xyz.copy())


def _minimised(
    model: Model, density: DensityMap, resolution: float, loosely: bool, random: np.random.Generator
) -> Model:
    conformation, weights = _conformation(model, density, resolution), POLISH._replace(hydrogens=0, sterics=10.0)
    if loosely:
        weights = weights._replace(density=random.uniform(1, 5), ramachandran=0.0, hydrogen_bonds=0.0)
        weights = weights._replace(wells=random.uniform(0.2, 0.8), lengths=0.2, angles=0.3)
    for _ in range(3):
        conformation.minimise(conformation.own, weights._replace(lengths=0.1), 70)
        conformation.reweigh()
        if not loosely:
            conformation.pack(np.arange(model.residue_count), weights)
    conformation.minimise(conformation.own, weights, 40)
    return replace(model, xyz=conformation.xyz.copy())


def _map_of(truth: Model, resolution: float, random: np.random.Generator) -> DensityMap:
    """With what makes real maps hard: uneven order, weak side chains, damaged acids and unmodelled neighbours."""
    exposure, residue = 1 - burial(truth.xyz), truth.residue_of_atom
    along = np.column_stack([residue, 0 * residue, 0 * residue])
    depth = np.linalg.norm(truth.xyz - truth.xyz[truth.atoms_named("CA")][residue], axis=1)
    side = ~np.isin(truth.atom_name, ("N", "CA", "C", "O", "CB"))
    unevenness = (
        (exposure - exposure.mean()) * random.uniform(0.5, 2)
        + smooth_field(truth.xyz, 40, random) * random.uniform(0, 0.25)
        + smooth_field(along, 15, random) * random.uniform(0.05, 0.25)
        + side * depth * exposure * random.uniform(0.05, 0.3)
    )
    disorder = _disorder(truth, exposure, random)
    # No model explains a real map down to its noise: each side chain has other conformations besides.
    stray = (
        random.normal(0, random.uniform(0, 0.18), (truth.residue_count, 3))[residue]
        * (1 + side * depth * exposure)[:, None]
    )
    acidic = np.isin(truth.residue_name, ("ASP", "GLU"))[residue] & side & (truth.element == "O")
    source = replace(
        truth,
        xyz=truth.xyz + stray,
        b=resolution**2 * random.uniform(3, 7) * np.exp(unevenness) * (1 + 2.5 * disorder),
        occupancy=np.where(acidic, random.uniform(0.2, 0.8), 1.0) * (1 - random.uniform(0, 0.7) * disorder),
    )
    grid = simulate_map(truth, resolution, voxel=resolution / random.uniform(2.6, 4.2))
    inner, outer = grid.origin + 3, grid.origin + grid.voxel * grid.values.shape - 3
    for _ in range(random.choice([0, 0, 1, 2])):
        neighbour = _in_contact(source.keep_atoms(np.arange(source.atom_count) < truth.atom_count), source, random)
        source = concatenate([source, neighbour.keep_atoms(((neighbour.xyz > inner) & (neighbour.xyz < outer)).all(1))])
    noise, sharpen = random.uniform(0.7, 1.9), random.uniform(0, 80)
    return simulate_map(source, resolution, noise=noise, seed=int(random.integers(2**31)), sharpen=sharpen, grid=grid)


def _disorder(truth: Model, exposure: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From 0 to 1 for each atom: exposed stretches and patches that the map shows badly, though they are right."""
    disorder, residue = np.zeros(truth.atom_count), truth.residue_of_atom
    likelihood = np.maximum(exposure, 0) ** 4
    for atom in random.choice(truth.atom_count, random.integers(4), p=likelihood / likelihood.sum()):
        along = np.abs(residue - residue[atom]) / random.uniform(3, 10)
        across = np.linalg.norm(truth.xyz - truth.xyz[atom], axis=1) / random.uniform(8, 16)
        reach = along if random.random() < 0.5 else across
        disorder = np.maximum(disorder, random.uniform(0.4, 1) * np.exp(-(reach**3)))
    return disorder


def _in_contact(model: Model, placed: Model, random: np.random.Generator) -> Model:
    centre, tree = model.xyz.mean(0), KDTree(placed.xyz)
    turned, step = (
        Rotation.random(rng=random).apply(model.xyz - centre) + centre,
        Rotation.random(rng=random).apply([1, 0, 0]),
    )
    while np.isfinite(tree.query(turned, distance_upper_bound=2.8)[0]).sum() > 8:
        turned = turned + step
    return replace(model, xyz=turned)
