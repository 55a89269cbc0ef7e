"""Bringing a rough start into the density as it is, before anything is rebuilt."""

import numpy as np
from scipy.spatial import KDTree

from cryomend.energy.system import Restraints
from cryomend.engine import weights
from cryomend.engine.conformation import Conformation
from cryomend.engine.tiles import Tile

# In Å, kT/Å² and Å.
_SPRING_REACH, _SPRING_STIFFNESS, _SPRING_WIDTH = 8.0, 1.0, 1.0
_STAGES = ((1.0, 0.3, 15), (0.1, 1.0, 15))
"""Shares of the springs' and the sterics' weights, and steps. A rough start is full of clashes."""


def start_springs(tile: Tile) -> Restraints:
    """Springs between Cα, Cβ and O atoms that were near each other in the start."""
    molecule = tile.molecule
    model = molecule.model
    nodes = np.flatnonzero(np.isin(model.atom_name, ("CA", "CB", "O")) & tile.own_atoms)
    pairs = nodes[KDTree(molecule.start[nodes]).query_pairs(_SPRING_REACH, output_type="ndarray")]
    residues = model.residue_of_atom[pairs]
    pairs = pairs[(np.abs(residues[:, 0] - residues[:, 1]) > 1)]
    length = np.linalg.norm(np.subtract(*molecule.start[pairs.T]), axis=1)
    table = np.column_stack([length, np.full(len(pairs), _SPRING_STIFFNESS), np.full(len(pairs), _SPRING_WIDTH)])
    return Restraints(pairs.astype(np.uint32), table)


def settle(conformation: Conformation) -> None:
    own = conformation.own
    for springs, sterics, steps in _STAGES:
        stage = weights.SEARCH._replace(springs=springs, sterics=weights.SEARCH.sterics * sterics)
        conformation.minimise(own, stage, steps)
        conformation.reweigh()
        conformation.pack(np.flatnonzero(own), stage)
    conformation.minimise(own, weights.SEARCH, 15)
    conformation.reweigh()
