"""Maps of part of a structure, each with other faults, to train the residue network on. Ranges are by judgement."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from training_structures import Structure

from cryomend.maps.density_map import DensityMap
from cryomend.maps.flattening import FINEST_RESOLUTION
from cryomend.maps.fourier import FourierBox
from cryomend.maps.masks import distance_to_atoms
from cryomend.maps.model_density import Scatterers

_MOST_RESIDUES = (300, 700)
_MARGIN = 8.0  # Å
_SAMPLES_PER_RESOLUTION = 2.3
_HYDROGEN_WEIGHT = 0.15  # of the atom that carries it
_FURTHEST_MASK = 7.0  # Å


def random_resolution(rng: np.random.Generator) -> float:
    return rng.uniform(3, 4.8) if rng.random() < 0.65 else rng.uniform(FINEST_RESOLUTION, 6)


def random_part(whole: Structure, rng: np.random.Generator) -> Structure:
    """The residues round one, chosen for its novelty, as a slightly wrong voxel size would show them."""
    centre = whole.centre[rng.choice(len(whole.novelty), p=whole.novelty / whole.novelty.sum())]
    distance = np.abs(whole.centre - centre).max(1)
    kept = distance <= min(np.sort(distance)[: rng.integers(*_MOST_RESIDUES)][-1], 32)
    atoms, scale = kept[whole.residue], rng.normal(1, 0.01)
    first_by_residue = Structure._fields.index("centre")
    part = Structure(*(array[atoms if index < first_by_residue else kept] for index, array in enumerate(whole)))
    part.peptide[~np.roll(kept, -1)[kept]] = np.nan
    return part._replace(
        xyz=(part.xyz - centre) * scale,
        centre=(part.centre - centre) * scale,
        backbone=(part.backbone - centre) * scale,
        residue=(np.cumsum(kept) - 1)[part.residue],
    )


def simulated_map(part: Structure, resolution: float, rng: np.random.Generator) -> DensityMap:
    voxel = np.full(3, resolution / _SAMPLES_PER_RESOLUTION)
    grid = DensityMap(np.zeros((1, 1, 1), np.float32), voxel, np.zeros(3)).around(part.xyz, _MARGIN)
    box = FourierBox(grid, resolution / 1.03)
    overall_b = resolution**2 * rng.uniform(3, 13)
    distance = distance_to_atoms(grid, part.xyz, _FURTHEST_MASK)
    signal = _molecule(part, box, resolution, rng) + _displaced_solvent(distance, box, rng)
    signal *= np.exp(-overall_b / 4 * box.s2)
    amplitude = box.amplitude(signal)
    stretch = _anisotropy(box, rng) * resolution**2
    coefficients = signal * np.exp(-stretch) + _noise(box, amplitude, resolution, float(np.mean(distance < 3)), rng)
    sharpening = overall_b / 4 * rng.uniform(0, 1.3) * box.s2 + rng.uniform(-0.3, 0.7) * stretch
    values = box.synthesise(coefficients * np.exp(sharpening))
    if rng.random() < 0.4:
        values -= values[distance > 4].mean()
        values *= np.clip((rng.uniform(4.5, _FURTHEST_MASK) - distance) / rng.uniform(1, 2.5), 0, 1)
    return replace(grid, values=values)


def _molecule(part: Structure, box: FourierBox, resolution: float, rng: np.random.Generator) -> np.ndarray:
    residues = len(part.restype)
    looseness = (0.15 + part.exposure) * rng.exponential(1, residues)
    reach = looseness[part.residue] * np.maximum(part.remoteness - 1, 0)
    b = np.clip(part.b - np.median(part.b), -40, 120) * rng.uniform(0.3, 2)
    b += part.exposure[part.residue] * rng.uniform(0, 3) * resolution**2
    b += reach * rng.uniform(0, 35)
    b += _smooth_field(part.centre, rng)[part.residue] * rng.uniform(0, 3.5) * resolution**2
    occupancy = (1 + _HYDROGEN_WEIGHT * rng.uniform(0.4, 1.3) * part.hydrogens) * np.exp(-rng.uniform(0, 0.15) * reach)
    surviving = np.clip(rng.uniform(0.2, 0.9) + rng.normal(0, 0.2, residues), 0, 1)
    occupancy *= np.where(part.carboxylate, surviving[part.residue], 1)
    occupancy *= np.where(np.isin(part.element, ("S", "SE", "P")), rng.uniform(0.7, 1), 1)
    occupancy *= np.where(part.element == "O", rng.uniform(0.8, 1.05), 1)
    occupancy *= np.exp(_smooth_field(part.centre, rng) * rng.uniform(0, 0.15))[part.residue]
    xyz = part.xyz + rng.normal(0, rng.uniform(0.05, 0.22), part.xyz.shape) * np.sqrt(1 + reach)[:, None]
    element = np.where(part.element == "SE", "S", part.element)
    b = np.clip(b - np.quantile(b, 0.2), -2 * resolution**2, 400)
    return Scatterers(box, element, occupancy).structure_factors(xyz, b)


def _smooth_field(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of unit variance, changing over about 15 Å."""
    return np.cos(xyz @ rng.normal(0, 1 / 15, (3, 8)) + rng.uniform(0, 2 * np.pi, 8)).sum(1) / 2


def _displaced_solvent(distance: np.ndarray, box: FourierBox, rng: np.random.Generator) -> np.ndarray:
    """Ice scatters 0.095 Å per Å³, on the form factors' scale."""
    inside = np.clip((rng.uniform(2, 2.8) - distance) / 1.5 + 0.5, 0, 1)
    return box.transform(inside) * -rng.uniform(0.03, 0.105) * np.exp(-rng.uniform(20, 100) / 4 * box.s2)


def _anisotropy(box: FourierBox, rng: np.random.Generator) -> np.ndarray:
    """A quadratic form in 1/d whose mean over each shell is zero."""
    axis = Rotation.random(rng=rng).apply([0, 0, 1]) / box.cell
    along = sum(index.astype(np.float32) * float(weight) for index, weight in zip(box.hkl, axis, strict=True))
    return (along**2 - box.s2 / 3) * float(np.clip(rng.normal(0.2, 0.7), -1.5, 2.5))


def _noise(
    box: FourierBox, amplitude: np.ndarray, resolution: float, filled: float, rng: np.random.Generator
) -> np.ndarray:
    """The microscope's, which is nearly white, and a part that follows the signal, for all that atoms do not explain.

    At the stated resolution, signal has about the power of noise inside the molecule, which takes up `filled`.
    """
    edge = box.s2 * resolution**2
    at_limit = float(np.mean(amplitude[edge > 0.93] ** 2)) / float(np.exp(rng.normal(-0.1, 0.9)))
    power = at_limit * np.exp(rng.uniform(0, 2) * (1 - edge)) + (rng.uniform(0.05, 0.35) * amplitude) ** 2 * edge**0.5
    white = rng.standard_normal(2 * len(edge), np.float32).view(np.complex64)
    return white * np.sqrt(power / float(2 * filled))
