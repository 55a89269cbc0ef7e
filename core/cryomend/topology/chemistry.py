"""A model's chemistry, settled before anything moves: the bonds that it shows, and the atoms that they replace."""

from dataclasses import replace

import numpy as np

from cryomend.model.chains import joined_to_next, phosphate_to_next
from cryomend.model.conformers import main_conformer
from cryomend.model.model import Model, with_header
from cryomend.model.names import HYDROGENS, is_water
from cryomend.model.selection import short_selection
from cryomend.topology.links import Bond, as_links, bonded_within, declared_bonds, undeclared_bonds

_USUALLY_LEAVING = ("OXT", "OP3", "ND2", "NE2")
_OVERLAP = 1.25  # Å from the partner in a bond: less than any bond between heavy atoms


def with_chemistry(model: Model) -> tuple[Model, tuple[str, ...]]:
    """`model` ready to be fitted, and notes on what changed."""
    notes = []
    heavy = model.keep_atoms(
        main_conformer(model) & ~np.isin(model.element, HYDROGENS) & ~is_water(model)[model.residue_of_atom]
    )
    # Metal sites are found later, since a rough model's are often wrong.
    found = [bond for bond in undeclared_bonds(heavy, declared_bonds(heavy)) if bond.kind != "metal"]
    model = with_header(model, links=model.header.links + as_links(heavy, found))
    if (leaving := _leaving_atoms(model)).any():
        where = short_selection(model, model.residue_mean(1.0 * leaving) > 0)
        names = ", ".join(np.unique(model.atom_name[leaving & ~np.isin(model.element, HYDROGENS)]))
        notes.append(f"Removed the atoms ({names}) whose place a bond has taken, from {where}.")
        model = model.keep_atoms(~leaving)
    empty = (model.occupancy == 0) & (model.altloc == "") & model.movable[model.residue_of_atom]
    if (empty & ~np.isin(model.element, HYDROGENS)).any():
        where = short_selection(model, model.residue_mean(1.0 * empty) > 0)
        notes.append(f"Atoms of {where} had an occupancy of 0. They are fitted, so it is now 1.")
        model = replace(model, occupancy=np.where(empty, 1, model.occupancy))
    return model, tuple(notes)


def chain_bonds(model: Model) -> list[Bond]:
    """The peptide and phosphodiester bonds whose atoms are both there."""
    bonds = []
    for joined, here, there in ((joined_to_next(model), "C", "N"), (phosphate_to_next(model), "O3'", "P")):
        pairs = np.column_stack([model.atoms_named(here), np.roll(model.atoms_named(there), -1)])[joined]
        bonds += [Bond(first, second, "covalent") for first, second in pairs[(pairs >= 0).all(1)].tolist()]
    return bonds


def _leaving_atoms(model: Model) -> np.ndarray:
    """Predictors and builders keep every atom of the free compound on a residue that they have linked."""
    residue = model.residue_of_atom
    leaving = (model.atom_name == "OXT") & joined_to_next(model)[residue]
    leaving |= (model.atom_name == "OP3") & np.roll(phosphate_to_next(model), 1)[residue]
    for first, second, kind in declared_bonds(model):
        if kind == "covalent":
            leaving[[*_replaced(model, first, second, leaving), *_replaced(model, second, first, leaving)]] = True
    leaving &= model.movable[residue]
    for atom in np.flatnonzero(leaving).tolist():
        leaving[[each for each in bonded_within(model, atom) if model.element[each] in HYDROGENS]] = True
    return leaving


def _replaced(model: Model, atom: int, partner: int, gone: np.ndarray) -> list[int]:
    """The end atom on `atom` that lies where its partner does, or that would be one oxygen or nitrogen too many."""

    def heavy_neighbours(centre: int) -> list[int]:
        return [
            each for each in bonded_within(model, centre) if model.element[each] not in HYDROGENS and not gone[each]
        ]

    neighbours = heavy_neighbours(atom)
    ends = [each for each in neighbours if len(heavy_neighbours(each)) == 1 and model.element[each] != "C"]
    elements = model.element[[*neighbours, partner]].tolist()
    if model.element[atom] == "C":
        # An acid or a hemiacetal gives up one of its three, and a carbamate has none to give.
        crowded = len(elements) > 4 or ("C" in elements[:-1] and sum(each in "NOS" for each in elements) > 2)
    else:
        crowded = model.element[atom] == "P" and len(elements) > 4 and model.element[partner] == "O"
    ends = [each for each in ends if crowded or model.distance(each, partner) < _OVERLAP]
    ends.sort(key=lambda each: (model.atom_name[each] not in _USUALLY_LEAVING, model.distance(each, partner)))
    return ends[:1]
