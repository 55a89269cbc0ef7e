"""Choosing one of a model's alternative conformers."""

import numpy as np
import scipy

from cryomend.model.model import Model

_TOUCHING = 3.0  # Å: closer than atoms that are not bonded usually come


def main_conformer(model: Model) -> np.ndarray:
    """A mask of atoms. Residues whose alternatives touch take the same one, the most occupied, and so do not clash."""
    keep = model.altloc == ""
    atoms = np.flatnonzero(~keep)
    if not len(atoms):
        return keep
    labels, label = np.unique(model.altloc[atoms], return_inverse=True)
    site_of_residue = sites(model)
    site = site_of_residue[model.residue_of_atom[atoms]]
    touching = site[scipy.spatial.KDTree(model.xyz[atoms]).query_pairs(_TOUCHING, output_type="ndarray")]
    graph = scipy.sparse.coo_array((np.ones(len(touching)), tuple(touching.T)), shape=(model.residue_count,) * 2)
    cluster = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    occupancy, counts = np.zeros((2, model.residue_count, len(labels)))
    np.add.at(occupancy, (site, label), model.occupancy[atoms])
    np.add.at(counts, (site, label), 1)
    votes = np.zeros_like(occupancy)
    np.add.at(votes, cluster, occupancy / np.maximum(counts, 1))
    votes = votes[cluster].round(3)
    chosen = np.where(counts > 0, votes, -1).argmax(1)
    # A ligand or water that is there only when its neighbours take another conformer stays out.
    in_chain = np.zeros(model.residue_count, bool)
    in_chain[site_of_residue[~model.hetero]] = True
    in_chain[site_of_residue[model.residue_of_atom[keep]]] = True
    keep[atoms] = (label == chosen[site]) & (in_chain | (chosen == votes.argmax(1)))[site]
    return keep


def sites(model: Model) -> np.ndarray:
    """Conformers of different residue types are consecutive residues with one number, and share a site."""
    same = (model.chain[1:] == model.chain[:-1]) & (model.number[1:] == model.number[:-1])
    return np.append(0, np.cumsum(~(same & (model.insertion[1:] == model.insertion[:-1]))))
