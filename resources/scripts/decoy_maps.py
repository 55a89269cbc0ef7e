"""Simulated maps with what makes real ones hard."""

from dataclasses import replace

import numpy as np
from decoy_starts import smooth_field
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.maps.masks import burial, soft_mask
from cryomend.maps.simulate import simulate_map
from cryomend.model.model import Model, concatenate

_OUTLINE = 15.0
"""In Å: coarser detail is nearly free of error."""


def decoy_map(truth: Model, resolution: float, random: np.random.Generator) -> tuple[DensityMap, np.ndarray]:
    """The map, and each residue's disorder from 0 to 1.

    It has uneven order, missing parts, weak side chains, damaged acids, unmodelled neighbours, and perhaps a mask.
    """
    exposure, residue = 1 - burial(truth.xyz), truth.residue_of_atom
    along = np.column_stack([residue, 0 * residue, 0 * residue])
    depth = np.linalg.norm(truth.xyz - truth.xyz[truth.atoms_named("CA")][residue], axis=1)
    side = ~np.isin(truth.atom_name, ("N", "CA", "C", "O", "CB"))
    unevenness = (
        (exposure - exposure.mean()) * random.uniform(0.5, 2)
        + smooth_field(truth.xyz, 55, random) * random.uniform(0, 0.45)
        + smooth_field(along, 15, random) * random.uniform(0.05, 0.25)
        + side * depth * exposure * random.uniform(0.05, 0.3)
    )
    disorder = _disorder(truth, exposure, random)
    # No model explains a real map down to its noise: each side chain has other conformations besides.
    stray = (
        random.normal(0, random.uniform(0.03, 0.22), (truth.residue_count, 3))[residue]
        * (1 + side * depth * exposure)[:, None]
    )
    acidic = np.isin(truth.residue_name, ("ASP", "GLU"))[residue] & side & (truth.element == "O")
    source = replace(
        truth,
        xyz=truth.xyz + stray,
        b=resolution**2 * random.uniform(3, 7) * np.exp(unevenness) * (1 + 2.5 * disorder),
        occupancy=np.where(acidic, random.uniform(0.2, 0.8), 1.0) * (1 - random.uniform(0.2, 1) * disorder),
    )
    grid = simulate_map(truth, resolution, voxel=resolution / random.uniform(2.6, 4.2))
    inner, outer = grid.origin + 3, grid.origin + grid.voxel * grid.values.shape - 3
    for _ in range(random.choice([0, 0, 1, 2, 4])):
        neighbour = _in_contact(source.keep_atoms(np.arange(source.atom_count) < truth.atom_count), source, random)
        source = concatenate([source, neighbour.keep_atoms(((neighbour.xyz > inner) & (neighbour.xyz < outer)).all(1))])
    noise, sharpen = random.uniform(0.5, 2.2), random.uniform(0, 100)
    density = simulate_map(
        source, resolution, noise=noise, seed=int(random.integers(2**31)), sharpen=sharpen, grid=grid
    )
    values = density.values + random.uniform(0.1, 0.9) * _misfit(density, source, resolution, random)
    if random.random() < 0.4:
        values = values * soft_mask(grid, truth.xyz, random.uniform(2.5, 5), random.uniform(1, 4))
    if random.random() < 0.1:
        values = np.maximum(values, 0)
    return replace(density, values=values.astype(np.float32)), truth.residue_mean(disorder)


def _misfit(density: DensityMap, source: Model, resolution: float, random: np.random.Generator) -> np.ndarray:
    """Noise with the signal's own spectrum and strength. Real maps keep even right models to an FSC of about 0.8."""
    box, mask = FourierBox(density, resolution), soft_mask(density, source.xyz, 2.5, 5.0)
    white = box.transform(random.standard_normal(box.shape, np.float32))
    shaped = white / box.amplitude(white) * box.amplitude(box.transform(density.values * mask))
    return box.synthesise(shaped * -np.expm1(-box.s2 * _OUTLINE**2)) * mask / np.sqrt(np.mean(mask**2))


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
