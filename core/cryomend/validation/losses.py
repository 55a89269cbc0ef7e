"""The last check of every job: whatever it lost or tore is said."""

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.model import Model
from cryomend.model.names import STANDARD_RESIDUES, heavy_atom_counts
from cryomend.model.selection import short_selection
from cryomend.topology.chemistry import chain_bonds
from cryomend.topology.links import Bond, bonded_within, declared_bonds

# In Å, by judgement: the longest that was a bond, and by how much it must then grow to count as open.
_LONGEST, _OPEN = {"covalent": 2.0, "disulfide": 2.6, "metal": 3.0}, {"covalent": 0.6, "disulfide": 0.8, "metal": 1.2}
_ELSEWHERE, _UNMOVED = 3.0, 0.1  # Å from the nearest atom
_MOST_LISTED = 8


def changes_of_composition(before: Model, after: Model) -> list[str]:
    """Notes on the atoms of `before` that `after` has lost or gained, and on the bonds that it has opened."""
    index, notes = before.index_in(after), []
    old, new = heavy_atom_counts(before), heavy_atom_counts(after)
    gained = np.where(index < 0, -old, (new[index] - old) * (before.residue_name == after.residue_name[index]))
    if (gained > 0).any():
        notes.append(f"Built {gained[gained > 0].sum():,.0f} atoms that amino acids lacked.")
    if (gained < 0).any():
        notes.append(
            f"The result lacks {-gained[gained < 0].sum():,.0f} atoms of {short_selection(before, gained < 0)}."
        )
    if opened := _opened_bonds(before, after):
        more = f", and {len(opened) - _MOST_LISTED} more" * (len(opened) > _MOST_LISTED)
        notes.append(f"Bonds of the input are now open: {', '.join(opened[:_MOST_LISTED])}{more}.")
    return notes


def cost_of_exact_copies(whole: Model, assembly: Model, frozen: np.ndarray) -> list[str]:
    """Notes on what `whole` had otherwise than the `assembly` of exact copies that replaces it."""
    distance, notes = KDTree(assembly.xyz).query(whole.xyz)[0], []
    if (astray := np.minimum.reduceat(distance, whole.residue_start[:-1]) > _ELSEWHERE).any():
        notes.append(f"{short_selection(whole, astray)} lay elsewhere in their copy, and now follow the unit.")
    if (shifted := frozen & (whole.residue_mean(distance) > _UNMOVED)).any():
        notes.append(f"{short_selection(whole, shifted)} are frozen, but had to move to become exact copies.")
    return notes


def _opened_bonds(before: Model, after: Model) -> list[str]:
    bonds = chain_bonds(before) + declared_bonds(before)
    unusual = ~np.isin(before.residue_name, STANDARD_RESIDUES)[before.residue_of_atom] & (before.element == "C")
    bonds += [
        Bond(atom, other, "covalent")
        for atom in np.flatnonzero(unusual).tolist()
        for other in bonded_within(before, atom)
    ]
    if not bonds:
        return []
    pairs, kinds = np.array([bond[:2] for bond in bonds]), [bond.kind for bond in bonds]
    now = before.atom_index_in(after)[pairs]
    old, new = (
        np.linalg.norm(np.subtract(*each.xyz[atoms.T]), axis=1) for each, atoms in ((before, pairs), (after, now))
    )
    longest, growth = (np.array([table[kind] for kind in kinds]) for table in (_LONGEST, _OPEN))
    opened = (now >= 0).all(1) & (old < longest) & (new > np.maximum(old, 1.4) + growth)
    ends = {tuple(sorted(pair)): length for pair, length in zip(now[opened].tolist(), new[opened], strict=True)}
    return [
        " to ".join(f"{after.label(after.residue_of_atom[atom])} {after.atom_name[atom]}" for atom in pair)
        + f" ({length:.1f} Å)"
        for pair, length in ends.items()
    ]
