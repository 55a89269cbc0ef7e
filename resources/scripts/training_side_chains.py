"""Side chains for the structure database's bare backbones, so that there are too many residues to learn by heart."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cryomend.library.amino_acids import CB
from cryomend.library.rotamers import backbone_bin, rotamers
from cryomend.library.side_chains import build_side_chains

# By judgement.
_TRIED, _RAREST = 8, 5.0  # rotamers, and kT above the likeliest
_CONTACT, _STIFFNESS = 3.4, 3.0  # Å, and kT per Å² of overlap
_ROUNDS = 15


def packed_side_chains(
    restype: np.ndarray, backbone: np.ndarray, phi_psi: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(residues, 14, 3), NaN in unused slots: rotamers drawn from the library, chosen by a mean field of clashes."""
    owner, chi, energy = _candidates(restype, phi_psi, rng)
    built = build_side_chains(restype[owner], backbone[owner], chi)
    first = np.searchsorted(owner, np.arange(len(restype)))
    fixed, moving = built[first, : CB + 1], built[:, CB + 1 :]
    fixed_owner, candidate = (np.nonzero(np.isfinite(atoms[..., 0]))[0] for atoms in (fixed, moving))
    fixed_tree, tree = (KDTree(atoms[np.isfinite(atoms[..., 0])]) for atoms in (fixed, moving))
    near = tree.sparse_distance_matrix(fixed_tree, _CONTACT, output_type="ndarray")
    near = near[owner[candidate[near["i"]]] != fixed_owner[near["j"]]]
    energy = energy + np.bincount(candidate[near["i"]], _clash(near["v"]), len(owner))
    pairs = tree.query_pairs(_CONTACT, output_type="ndarray")
    i, j = pairs[owner[candidate[pairs[:, 0]]] != owner[candidate[pairs[:, 1]]]].T
    clash = _clash(np.linalg.norm(tree.data[i] - tree.data[j], axis=1))
    coupling = sparse.coo_array((clash, (candidate[i], candidate[j])), (len(owner), len(owner)))
    coupling = (coupling + coupling.T).tocsr()
    share = np.zeros(len(owner))
    for temperature in np.geomspace(3, 0.2, _ROUNDS):
        total = energy + coupling @ share
        weight = np.exp((np.minimum.reduceat(total, first)[owner] - total) / temperature)
        share += 0.5 * (weight / np.add.reduceat(weight, first)[owner] - share)
    return built[np.lexsort((-share, owner))[first]]


def _candidates(
    restype: np.ndarray, phi_psi: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's residue, χ and energy. With Gumbel noise, a free side chain takes rotamers as often as nature does."""
    library, counts = rotamers(), np.maximum(np.diff(rotamers().first), 1)[restype]
    phi, psi = backbone_bin(phi_psi).T
    rank = np.arange(counts.max())
    columns = np.minimum(library.first[restype, None] + rank, library.first[-1] - 1)
    energy = library.energy[phi[:, None], psi[:, None], columns] - 0.7 * rng.gumbel(size=columns.shape)
    energy[rank >= counts[:, None]] = np.inf
    limit = np.minimum(np.sort(energy)[:, _TRIED - 1], energy.min(1) + _RAREST)
    owner, chosen = np.nonzero(energy <= limit[:, None])
    at = phi[owner], psi[owner], columns[owner, chosen]
    return owner, rng.normal(library.chi[at], 0.7 * library.sigma[at]), energy[owner, chosen]


def _clash(distance: np.ndarray) -> np.ndarray:
    return _STIFFNESS * np.minimum(_CONTACT - distance, 1.5) ** 2
