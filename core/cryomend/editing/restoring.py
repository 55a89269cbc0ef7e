"""Taking out of a model what was only put in for the work."""

from dataclasses import replace

import numpy as np

from cryomend.library.amino_acids import BACKBONE
from cryomend.model.model import Model, with_header


def cut_back(model: Model, given: Model, trimmed: np.ndarray) -> Model:
    """`model` without the atoms that were built on the side chains of the mask `trimmed`."""
    if not trimmed.any():
        return model
    trimmed = trimmed & (model.residue_name == given.residue_name[model.index_in(given)])
    built = (model.atom_index_in(given) < 0) & ~np.isin(model.atom_name, BACKBONE)
    return model.keep_atoms(~(built & trimmed[model.residue_of_atom]))


def with_given_b(model: Model, given: Model, stand_in: float, had_plddt: bool) -> Model:
    """Where B still has the value that stood in, the `given` model's. The header says what most of the column holds."""
    atom, residue = model.atom_index_in(given), model.index_in(given)[model.residue_of_atom]
    # A built residue has no confidence, and the lowest there is stands for that.
    old = np.where(
        atom >= 0, given.b[atom], np.where(residue >= 0, given.residue_mean(given.b)[residue], given.b.min())
    )
    model = replace(model, b=np.where(model.b == stand_in, old, model.b))
    if np.mean(model.b == old) < 0.5:
        return with_header(model, b_column="B factors")
    return with_header(model, b_column="pLDDT") if had_plddt else model
