"""Build rama_z.npz from loop_data/structure_db.dat of Debian's promod3-data 3.2.1. Needs the contours."""

import numpy as np
from scipy import ndimage
from structure_database import read_structure_database
from table_files import source_argument, write_table

from cryomend.library.ramachandran import FAVOURED, Z_BINS, z_bin, z_class

# The source has no resolutions, so a well-refined chain is one of this many residues with this share favoured.
SHORTEST, SOUND = 80, 0.975
BLUR = 1.0
"""In bins."""
CLASSES = 22

if __name__ == "__main__":
    database = read_structure_database(source_argument(__doc__))
    inner, chains = database.inner, len(database.entry)
    sizes = np.bincount(database.chain[inner], minlength=chains)
    favoured = np.bincount(database.chain[inner], database.ramachandran_score[inner] >= FAVOURED, chains)
    sound = (sizes >= SHORTEST) & (favoured >= SOUND * sizes)
    used = inner & sound[database.chain]
    dssp = database.columns["dssp"][used]
    state = np.select([np.isin(dssp, list(b"HGI")), dssp == ord("E")], [0, 1], 2)
    cell = state, z_class(*database.context)[used], *z_bin(database.torsions[used, :2].T)
    counts = np.zeros((3, CLASSES, Z_BINS, Z_BINS))
    np.add.at(counts, cell, 1)
    crowding = ndimage.gaussian_filter(counts, BLUR, mode="wrap", axes=(2, 3))
    share = counts / np.maximum(counts.sum((2, 3), keepdims=True), 1)
    crowding -= (share * crowding).sum((2, 3), keepdims=True)
    z = crowding / np.sqrt((share * crowding**2).sum((2, 3), keepdims=True) + 1e-3)
    of_chains = np.bincount(database.chain[used], z[cell], chains)[sound] / sizes[sound]
    print(f"{sound.sum()} chains")
    write_table("rama_z", z=z.clip(-9, 9).astype(np.float16), mean=of_chains.mean(), sigma=of_chains.std())
