"""The stretches of a model that lie far from where an earlier one had them."""

from dataclasses import dataclass, replace

import numpy as np

from cryomend.model.along_chain import runs_with_core, stretches
from cryomend.model.chains import joined_to_next, with_joins
from cryomend.model.model import Model
from cryomend.model.names import is_water

FAR = 3.0
"""In Å: further than relaxing takes a residue."""
_DISPLACED = 1.5
"""In Å: a stretch reaches to where the move has fallen to this."""


@dataclass(frozen=True, eq=False)
class MovedStretch:
    selection: str
    distance: float
    """How far in Å its furthest residue went."""
    before: Model
    """Its residues as they lay."""

    def put_back(self, model: Model) -> Model:
        """`model` with the atoms that it shares with `before` where they were."""
        residues = np.flatnonzero(model.index_in(self.before) >= 0)
        part, xyz = model.take_residues(residues), model.xyz.copy()
        source = part.atom_index_in(self.before)
        known = source >= 0
        shift = (self.before.xyz[source] - part.xyz) * known[:, None]
        # Atoms that were built since follow their residue.
        mean = part.residue_mean(shift) / np.maximum(part.residue_mean(known.astype(float)), 1e-9)[:, None]
        xyz[model.atoms_of(residues)] += np.where(known[:, None], shift, mean[part.residue_of_atom])
        return with_joins(replace(model, xyz=xyz), joined_to_next(model))


def movement(before: Model, after: Model) -> np.ndarray:
    """How far each residue of `after` lies from its place in `before`, or NaN if it is new."""
    source = after.index_in(before)
    distance = np.linalg.norm(after.xyz[after.central_atoms] - before.xyz[before.central_atoms[source]], axis=1)
    return np.where(source >= 0, distance, np.nan)


def moved_stretches(model: Model, start: Model) -> tuple[MovedStretch, ...]:
    """Furthest first."""
    distance, source, found = np.nan_to_num(movement(start, model)) * ~is_water(model), model.index_in(start), []
    for first, last in runs_with_core(distance > _DISPLACED, distance > FAR, stretches(model)):
        before = start.take_residues(source[first : last + 1])
        found.append(MovedStretch(model.range_label(first, last), float(distance[first : last + 1].max()), before))
    return tuple(sorted(found, key=lambda stretch: -stretch.distance))
