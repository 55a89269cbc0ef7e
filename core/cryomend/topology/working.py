"""The model that refinement works on, and the way back to the user's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cryomend.editing.atoms import add_atoms
from cryomend.errors import InputError
from cryomend.library.amino_acids import GLYCINE, MAX_ATOMS, SLOT_NAMES, restypes_of, slots_of
from cryomend.library.monomers import monomer_library
from cryomend.model.chains import BROKEN, JOINED, is_amino_acid, is_nucleotide, joined_to_next, with_joins
from cryomend.model.conformers import main_conformer
from cryomend.model.formats.dialects import OLD_NUCLEIC_NAMES, current_atom_names, primed_names, renamed_atoms
from cryomend.model.model import ATOM_FIELDS, Link, Model
from cryomend.model.names import HYDROGENS, NUCLEOTIDES, is_water
from cryomend.symmetry.assembly import coinciding_copies
from cryomend.topology.followers import Drifters, Riders, followers_of
from cryomend.topology.links import ALTERED, CARBONYLS, as_links, declared_bonds, undeclared_bonds
from cryomend.topology.missing_atoms import completed

_LAST, _STRAY = MAX_ATOMS, -1


@dataclass(frozen=True, eq=False)
class WorkingModel:
    model: Model
    """The heavy atoms of one conformer, with no waters but those on metals, and every link in its header.

    Each amino acid starts N, CA, C, O; a standard one is complete and in the order of ATOM_NAMES, then OXT.
    """
    source_residue: np.ndarray
    """For each residue, its index in the user's model."""
    whole: Model
    """The user's model with the atoms that were built."""
    source_atom: np.ndarray
    """For each atom, its index in `whole`."""
    followers: tuple[Riders, Drifters]

    @staticmethod
    def of(model: Model) -> WorkingModel:
        model = _with_current_names(model)
        kept, links, found = _refined_atoms(model)
        marked, atoms = _completed_model(_with_isopeptides_marked(model, links), kept)
        header = replace(model.header, links=model.header.links + found)
        whole = replace(marked, residue_name=model.residue_name, header=header)
        residues, sizes = np.unique(whole.residue_of_atom[atoms], return_counts=True)
        fields = {name: getattr(whole, name)[atoms] for name in ATOM_FIELDS}
        fields["occupancy"] = np.where(fields["altloc"] == "", fields["occupancy"], 1.0)
        fields["altloc"] = np.full(len(atoms), "")
        working = replace(
            marked.take_residues(residues),
            residue_start=np.append(0, np.cumsum(sizes)),
            header=replace(model.header, links=links),
            **fields,
        )
        if whole.atom_count > model.atom_count:
            working = with_joins(working, joined_to_next(model.keep_atoms(kept)))  # new atoms make no new bonds
        return WorkingModel(working, residues, whole, atoms, followers_of(whole, atoms, _on_axes(whole)))

    def restore(self, xyz: np.ndarray) -> Model:
        """The user's model, with the working model's atoms at `xyz` and the rest following them."""
        all_xyz = self.whole.xyz.copy()
        all_xyz[self.source_atom] = xyz
        for group in self.followers:
            group.follow(all_xyz)
        return replace(self.whole, xyz=all_xyz)


def _with_current_names(model: Model) -> Model:
    """Names that are outdated in standard nucleotides are right in some modified ones, so the dictionary decides."""
    model = current_atom_names(model)
    modified = is_nucleotide(model) & ~np.isin(model.residue_name, NUCLEOTIDES)
    for name in set(model.residue_name[modified].tolist()):
        monomer = monomer_library().monomer(name)
        known = {term.atoms[0] for term in monomer.terms if term.kind == "atom"} if monomer else set()
        outdated = {old: new for old, new in OLD_NUCLEIC_NAMES.items() if new in known and old not in known}
        model = renamed_atoms(model, modified & (model.residue_name == name), outdated | primed_names(model))
    return model


def _refined_atoms(model: Model) -> tuple[np.ndarray, tuple[Link, ...], tuple[Link, ...]]:
    """A mask of the atoms to refine, all the links between them, and those of the links that the header lacks."""
    kept = main_conformer(model) & ~np.isin(model.element, HYDROGENS)
    has_alpha = np.bincount(model.residue_of_atom[kept & (model.atom_name == "CA")], minlength=model.residue_count) > 0
    kept &= (has_alpha | (restypes_of(model.residue_name) < 0))[model.residue_of_atom]
    water = is_water(model)[model.residue_of_atom]
    if not (kept & ~water).any():
        raise InputError(f"{model.header.name or 'The model'} has no residue or ligand to refine.")
    kept &= ~_on_axes(model)
    heavy = model.keep_atoms(kept)
    declared = declared_bonds(heavy)
    found = undeclared_bonds(heavy, declared)
    water[np.flatnonzero(kept)[[atom for bond in declared + found for atom in bond[:2]]]] = False
    joins = tuple(link for link in model.header.links if link.kind in (JOINED, BROKEN) or link.across)
    return kept & ~water, as_links(heavy, declared + found) + joins, as_links(heavy, found)


def _with_isopeptides_marked(model: Model, links: tuple[Link, ...]) -> Model:
    """A side chain's carbonyl gives up an atom to such a link. Its residue is renamed, so that none is built there."""
    marked = np.zeros(model.residue_count, bool)
    for end in (end for link in links if link.kind == "covalent" for end in (link.first, link.second)):
        if end.atom_name in CARBONYLS:
            here = (model.number == end.number) & (model.chain == end.chain) & (model.insertion == end.insertion)
            marked |= here & np.isin(model.residue_name, CARBONYLS[end.atom_name])
    return replace(model, residue_name=np.char.add(model.residue_name, np.where(marked, ALTERED, "")))


def _on_axes(model: Model) -> np.ndarray:
    """The atoms of ligands that share their place with their own symmetry copies, which would push them away."""
    if model.header.operators is None:
        return np.zeros(model.atom_count, bool)
    shared = coinciding_copies(model, model.header.operators)[1:].any(0) & (model.residue_mean(model.occupancy) <= 0.5)
    return shared[model.residue_of_atom]


def _completed_model(model: Model, kept: np.ndarray) -> tuple[Model, np.ndarray]:
    """`model` with its amino acids made whole, and the indices in it of the working atoms in their order."""
    core, source = model.keep_atoms(kept), np.flatnonzero(kept)
    amino, restypes, joined = is_amino_acid(core), restypes_of(core.residue_name), joined_to_next(core)
    slots = _slots(core, amino, restypes, joined)
    slotted = (slots >= 0) & (slots < MAX_ATOMS)
    grid = np.full((core.residue_count, MAX_ATOMS, 3), np.nan)
    grid[core.residue_of_atom[slotted], slots[slotted]] = core.xyz[slotted]
    missing = np.isnan(grid[..., 0])
    if amino.any():
        grid[amino] = completed(grid[amino], restypes[amino], joined[amino])
    xyz = model.xyz.copy()
    xyz[source[slotted]] = grid[core.residue_of_atom[slotted], slots[slotted]]

    residues, new_slots = np.nonzero(missing & ~np.isnan(grid[..., 0]))
    alpha = source[core.atoms_named("CA")[residues]]
    names = SLOT_NAMES[np.where(restypes < 0, GLYCINE, restypes)[residues], new_slots]
    slot_of = np.concatenate([np.full(model.atom_count, _STRAY), new_slots])
    slot_of[source] = slots
    # Residues that gain no atom keep the user's order of atoms.
    grown = np.isin(np.append(model.residue_of_atom, model.residue_of_atom[alpha]), model.residue_of_atom[alpha])
    rank = np.where(grown & (slot_of != _STRAY), slot_of, _LAST + 1)
    whole, order = add_atoms(replace(model, xyz=xyz), alpha, grid[residues, new_slots], names, rank)
    atoms = np.flatnonzero(slot_of[order] != _STRAY)
    return whole, atoms[np.lexsort((slot_of[order][atoms], whole.residue_of_atom[atoms]))]


def _slots(model: Model, amino: np.ndarray, restypes: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Each atom's slot in its amino acid, `_LAST` for one that is refined but has none, or `_STRAY`."""
    residue_of = model.residue_of_atom
    slots = np.where(amino[residue_of], slots_of(restypes[residue_of], model.atom_name), _STRAY)
    slots[(model.atom_name == "OXT") & ~joined[residue_of]] = _LAST
    first = np.zeros(model.atom_count, bool)
    first[np.unique(residue_of * (_LAST + 2) + slots + 1, return_index=True)[1]] = True
    slots[~first] = _STRAY
    return np.where((slots == _STRAY) & (restypes < 0)[residue_of], _LAST, slots)
