"""What becomes of ligands, ions and waters when the protein round them is moved."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import values_at
from cryomend.model.poses import each_moved, moved, poses_about, superposition
from cryomend.placement.start import Start

# In Å: atoms this near are one molecule, and a ligand follows the residues this near.
_BOND, _POCKET = 1.9, 6.0
# A value of the fine map.
_IN_DENSITY = 0.4


def with_ligands(start: Start, density: DensityMap, poses: np.ndarray) -> np.ndarray:
    """`poses` with each ligand following its pocket, unless it is free and fits `density` better where it is."""
    model = start.model
    residue = model.residue_of_atom
    host, guest = np.flatnonzero(start.polymer[residue]), np.flatnonzero(~start.polymer[residue])
    if not len(host) or not len(guest):
        return poses
    a, b = residue[guest[KDTree(model.xyz[guest]).query_pairs(_BOND, output_type="ndarray")]].T
    molecule = connected_components(sparse.csr_array((np.ones(len(a)), (a, b)), (len(poses),) * 2), directed=False)[1]
    guest = guest[np.argsort(molecule[residue[guest]], kind="stable")]
    tree, before = KDTree(model.xyz[host]), model.xyz[host]
    after = each_moved(before, poses[residue[host]])
    poses = poses.copy()
    for atoms in np.split(guest, np.flatnonzero(np.diff(molecule[residue[guest]])) + 1):
        xyz = model.xyz[atoms]
        distance, nearest = map(np.asarray, tree.query(xyz))
        anchor = nearest[distance.argmin()]
        if (
            distance.min() > _POCKET
            or (before[anchor] == after[anchor]).all()
            or not start.movable[residue[atoms]].all()
        ):
            continue
        pocket = tree.query_ball_point(before[anchor], _POCKET)
        pose = poses_about(before[anchor], superposition(before[pocket], after[pocket])[:3, :3], after[anchor])
        staying, following = values_at(density, xyz).mean(), values_at(density, moved(xyz, pose)).mean()
        # In a rough model, an atom at bonding distance from a ligand that fits well is more likely a clash.
        unbonded = distance.min() > _BOND or staying > following + _IN_DENSITY
        if not unbonded or staying < max(following, _IN_DENSITY):
            poses[residue[atoms]] = pose
    return poses
