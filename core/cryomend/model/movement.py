"""The stretches of a model that lie far from where an earlier one had them."""

from __future__ import annotations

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
    """Its residues as they lay, under their present names."""

    def put_back(self, model: Model) -> Model:
        """`model` with the atoms that it shares with `before` where they were."""
        places = dict(zip(_atom_keys(self.before), self.before.xyz, strict=True))
        residues = np.flatnonzero(np.isin(model.chain, self.before.chain) & np.isin(model.number, self.before.number))
        part, xyz = model.take_residues(residues), model.xyz.copy()
        old = np.array([places.get(key, (np.nan,) * 3) for key in _atom_keys(part)]).reshape(-1, 3)
        known = np.isfinite(old[:, 0])
        # Atoms that were built since follow their residue.
        shift = np.column_stack([part.residue_mean(np.where(known, axis, 0)) for axis in (old - part.xyz).T])
        shift /= np.maximum(part.residue_mean(known.astype(float)), 1e-9)[:, None]
        xyz[model.atoms_of(residues)] = np.where(known[:, None], old, part.xyz + shift[part.residue_of_atom])
        return with_joins(replace(model, xyz=xyz), joined_to_next(model))


def moved_stretches(model: Model, start: Model, source: np.ndarray) -> tuple[MovedStretch, ...]:
    """Furthest first. `source` has each residue's index in `start`, which has the same names, or -1 if it is new."""
    distance = np.linalg.norm(residue_places(model) - residue_places(start)[source], axis=1)
    distance[(source < 0) | is_water(model)] = 0
    found = []
    for first, last in runs_with_core(distance > _DISPLACED, distance > FAR, stretches(model)):
        before = start.take_residues(source[first : last + 1])
        found.append(MovedStretch(model.range_label(first, last), float(distance[first : last + 1].max()), before))
    return tuple(sorted(found, key=lambda stretch: -stretch.distance))


def residue_places(model: Model) -> np.ndarray:
    """Each residue's Cα, or else its middle."""
    alpha = model.atoms_named("CA")
    return np.where(alpha[:, None] >= 0, model.xyz[alpha], model.residue_mean(model.xyz))


def _atom_keys(model: Model) -> list[tuple[str, str, str]]:
    labels = [model.label(residue) for residue in range(model.residue_count)]
    atoms = zip(model.residue_of_atom.tolist(), model.atom_name.tolist(), model.altloc.tolist(), strict=True)
    return [(labels[residue], name, altloc) for residue, name, altloc in atoms]
