"""All-atom clashes, counted as MolProbity's `probe` counts them (Word et al. 1999) but from spheres, not dots."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cryomend.topology.topology import ACCEPTOR, DONOR, METAL, Topology

OVERLAP = 0.4  # Å: MolProbity's serious clash
_LARGEST_RADIUS = 1.9  # Å, selenium's: the rare larger atoms do not widen the search for all
_HYDROGEN_BOND_OVERLAP = 0.6  # what probe forgives a hydrogen bond
# Between donor and acceptor themselves: chosen to agree with probe's counts on 68 models.
_HEAVY_BOND_OVERLAP = 0.15


def hydrogen_positions(topology: Topology, xyz: np.ndarray) -> np.ndarray:
    parent, first, second = xyz[topology.hydrogens.T]
    a, b = first - parent, second - parent
    u, v, w = topology.hydrogen_offsets.T[..., None]
    return parent + u * a + v * b + w * np.cross(a, b)


def find_clashes(topology: Topology, xyz: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, int]:
    """For each overlap of 0.4 Å or more, the two heavy atoms that clash or carry the hydrogens; and the atoms counted.

    Only the heavy atoms `present` count, with their hydrogens.
    """
    riding = present[topology.hydrogens].all(1)
    owner = np.concatenate([np.flatnonzero(present), topology.hydrogens[riding, 0]])
    position = np.concatenate([xyz[present], hydrogen_positions(topology, xyz)[riding]])
    radius = np.concatenate([topology.radius[present], topology.hydrogen_radius[riding]])
    hydrogen = np.arange(len(owner)) >= present.sum()

    pairs = KDTree(position).query_pairs(2 * min(radius.max(), _LARGEST_RADIUS) - OVERLAP, output_type="ndarray")
    pairs = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]]
    overlap = radius[pairs].sum(1) - np.linalg.norm(position[pairs[:, 0]] - position[pairs[:, 1]], axis=1)
    pairs, overlap = pairs[overlap >= OVERLAP], overlap[overlap >= OVERLAP]
    if not len(pairs):
        return pairs, len(owner)

    owners, polarity = owner[pairs], topology.polarity[owner[pairs]]
    bonding = ((polarity & DONOR > 0) & ((polarity & ACCEPTOR > 0) & ~hydrogen[pairs])[:, ::-1]).any(1)
    forgiven = bonding * np.where(hydrogen[pairs].any(1), _HYDROGEN_BOND_OVERLAP, _HEAVY_BOND_OVERLAP)
    clash = (overlap - forgiven >= OVERLAP) & ~(polarity & METAL > 0).any(1) & ~_within_three_bonds(topology, owners)
    return owners[clash], len(owner)


def _within_three_bonds(topology: Topology, pairs: np.ndarray) -> np.ndarray:
    size = len(topology.radius)
    bonded = sparse.csr_array((np.ones(len(topology.bonds), bool), tuple(topology.bonds.T)), shape=(size, size))
    step = bonded + bonded.T + sparse.eye_array(size, dtype=bool, format="csr")
    return (step @ step @ step)[pairs[:, 0], pairs[:, 1]]
