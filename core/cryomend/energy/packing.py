"""Choosing rotamers: each residue in turn takes the one that is best in the density among its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import kernel, routine
from cryomend.energy.minimiser.minimise import Fields, Weights, place_mates
from cryomend.energy.minimiser.neighbours import (
    Pairs,
    add_nearby,
    enclose_residues,
    heavy_contact,
    mark_bonded,
    select_nearby,
)
from cryomend.energy.overlap import KERNEL_BINS, read_overlap
from cryomend.energy.spline import read_slices
from cryomend.energy.system import Atoms, System
from cryomend.energy.terms.rotamers import RAREST, TorsionLibrary, backbone_bins
from cryomend.energy.terms.sterics import repulsion
from cryomend.energy.terms.tethers import letting_go
from cryomend.energy.vectors import at, squared_distance
from cryomend.library.amino_acids import CB
from cryomend.library.side_chains import SideChainGeometry
from cryomend.model.geometry import place_atom

# Rotamers scored for a residue, and the best of them whose χ are then adjusted.
_TRIED, _ADJUSTED = 30, 3
# In Å: no two heavy atoms repel each other from further.
_CONTACT_REACH = 4.0


class PackingSpace(NamedTuple):
    energies: np.ndarray
    chi: np.ndarray
    """The torsions being tried, and the best so far."""


def new_packing_space() -> PackingSpace:
    return PackingSpace(np.zeros(_TRIED), np.zeros((2, 4)))


@routine
def build_side_chain(
    geometry: SideChainGeometry, restype: int, chi: np.ndarray, first_slot: int, xyz: np.ndarray
) -> None:
    """`xyz` starts at the residue's N."""
    for slot in range(first_slot, geometry.atom_count[restype]):
        a, b, c = at(geometry.parents[restype], slot)
        length, angle, torsion = at(geometry.internal[restype], slot)
        which = geometry.chi_of_atom[restype, slot]
        place_atom(xyz, int(a), int(b), int(c), slot, length, angle, torsion + (chi[which] if which >= 0 else 0.0))


@routine
def _side_chain_energy(
    atoms: Atoms, fields: Fields, weights: Weights, first: int, end: int, count: int, xyz: np.ndarray, pairs: Pairs
) -> float:
    """Density and sterics of atoms `first` to `end`, with the `count` neighbours gathered in `pairs.nearby`."""
    score, nearby, separation = fields.score, pairs.nearby, pairs.separation
    per_bin, squared = KERNEL_BINS / score.reach**2, nearby.squared
    density = clashes = tethers = 0.0
    for atom in range(first, end):
        found = select_nearby(nearby, 0, count, at(xyz, atom), 0.9995 * score.reach)
        level, crowding = fields.level[atom], 0.0
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, separation, True)
        for n in nearby.selected[:found]:
            other = nearby.atom[n]
            overlap, _ = read_overlap(score.overlap, level + fields.level[other], squared[n] * per_bin)
            crowding += fields.scattering[other] * overlap
            if squared[n] < _CONTACT_REACH**2 and separation[other] > 3:
                contact = heavy_contact(atoms.radius, atoms.polarity, atom, other, separation[other], 0)
                clashes += repulsion(max(contact - math.sqrt(squared[n]), 0.0))[0]
        mark_bonded(atoms.bonded_start, atoms.bonded, atom, separation, False)
        for other in range(first, atom):
            position = min(squared_distance(at(xyz, atom), at(xyz, other)) * per_bin, KERNEL_BINS - 1e-4)
            crowding += fields.scattering[other] * read_overlap(score.overlap, level + fields.level[other], position)[0]
        density += (
            2 * fields.scattering[atom] * (crowding - read_slices(score.grid, at(xyz, atom), score.mixes, level)[0])
        )
        away = squared_distance(at(xyz, atom), at(fields.anchors, atom))
        tethers += fields.anchors[atom, 3] * letting_go(away, fields.anchors[atom, 4])[0]
    return weights.density * density + weights.sterics * clashes + tethers


@kernel
def pack(
    system: System,
    library: TorsionLibrary,
    geometry: SideChainGeometry,
    fields: Fields,
    weights: Weights,
    order: np.ndarray,
    absent: np.ndarray,
    rank: int,
    xyz: np.ndarray,
    pairs: Pairs,
    space: PackingSpace,
) -> None:
    """Rebuild the side chains of the residues in `order`, each in the best rotamer but `rank`.

    The side chains marked `absent` are not in the way until their turn has come, which clears their mark.
    """
    atoms, residues = system.atoms, system.residues
    start, spheres, chi, energies = atoms.residue_start, pairs.spheres, space.chi, space.energies
    for residue in order:
        if residues.restype[residue] >= 0 and absent[residue]:
            build_side_chain(geometry, residues.restype[residue], chi[0], CB, xyz[start[residue] :])
    place_mates(system.mates, xyz)
    enclose_residues(start, xyz, spheres)
    for residue in order:
        restype, own = residues.restype[residue], xyz[start[residue] :]
        absent[residue] = False
        if restype < 0 or library.chi_count[restype] == 0:
            continue
        first, end = start[residue] + CB + 1, start[residue] + geometry.atom_count[restype]
        centre, reach, count = at(own, CB), fields.score.reach + min(0.8 + 0.9 * (end - first), 5.5), 0
        for other in range(len(spheres)):
            if absent[other] or squared_distance(centre, at(spheres, other)) < (reach + spheres[other, 3] + 3) ** 2:
                whole = other != residue and not absent[other]
                last = start[other + 1] if whole else min(start[other + 1], start[other] + CB + 1)
                count = add_nearby(pairs.nearby, count, start[other], last, centre, reach, xyz)
        i, j = backbone_bins(residues.backbone, residue, xyz)
        likeliest, tried = library.first[restype], 0
        while tried < min(_TRIED, library.first[restype + 1] - likeliest):
            prior = library.energy[i, j, likeliest + tried] - library.energy[i, j, likeliest]
            if prior > RAREST:
                break
            for k in range(4):
                chi[0, k] = library.chi[i, j, likeliest + tried, k]
            build_side_chain(geometry, restype, chi[0], CB + 1, own)
            fit = _side_chain_energy(atoms, fields, weights, first, end, count, xyz, pairs)
            energies[tried] = fit + weights.rotamers * prior
            tried += 1
        lowest = math.inf
        for _ in range(min(rank + (_ADJUSTED if rank == 0 else 1), tried)):
            best = 0
            for column in range(tried):
                best = column if energies[column] < energies[best] else best
            energy, energies[best], column = energies[best], math.inf, likeliest + best
            if rank == 0 and energy > lowest + 4:
                break
            prior = weights.rotamers * (library.energy[i, j, column] - library.energy[i, j, likeliest])
            for k in range(4):
                chi[0, k] = library.chi[i, j, column, k]
            # A rotamer has a spread: try one σ to either side in the first two χ.
            for k in range(min(library.chi_count[restype], 2) if end - first > 2 else 0):
                middle = chosen = chi[0, k]
                for side in (-1.2, 1.2):
                    chi[0, k] = middle + side / math.sqrt(library.stiffness[i, j, column, k])
                    build_side_chain(geometry, restype, chi[0], CB + 1, own)
                    fit = _side_chain_energy(atoms, fields, weights, first, end, count, xyz, pairs)
                    if fit + prior + 0.72 * weights.rotamers < energy:
                        energy, chosen = fit + prior + 0.72 * weights.rotamers, chi[0, k]
                        prior += 0.72 * weights.rotamers
                        break
                chi[0, k] = chosen
            if energy < lowest or rank:
                lowest = energy
                for k in range(4):
                    chi[1, k] = chi[0, k]
        build_side_chain(geometry, restype, chi[1], CB + 1, own)
    place_mates(system.mates, xyz)
