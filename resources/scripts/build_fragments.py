"""Build fragments.npz from loop_data/structure_db.dat of Debian's promod3-data 3.2.1. Needs the contours."""

import numpy as np
from structure_database import StructureDatabase, read_structure_database
from table_files import source_argument, torsion_bytes, write_table

from cryomend.library.fragments import BYTE_ANGLES, COIL, RESTYPE_BITS
from cryomend.library.ramachandran import ALLOWED, FAVOURED, contour_class

# By judgement: enough chains to be varied and few enough to ship, without their strained residues.
CHAINS = 12_000
SHORTEST_STRETCH = 9
LARGEST_TWIST = np.radians(35)
BOND_ANGLE_RANGE = np.radians([98, 135])


def sound_residues(database: StructureDatabase) -> np.ndarray:
    _, before_proline, _ = database.context
    omega = np.abs(database.torsions[:, 2])
    planar = (omega > np.pi - LARGEST_TWIST) | ((omega < LARGEST_TWIST) & before_proline)
    unstrained = ((database.angles > BOND_ANGLE_RANGE[0]) & (database.angles < BOND_ANGLE_RANGE[1])).all(1)
    allowed = database.ramachandran_score >= ALLOWED[contour_class(*database.context)]
    return database.inner & planar & unstrained & allowed


def best_chains(database: StructureDatabase, sound: np.ndarray) -> np.ndarray:
    """The chains with the fewest faults for each loop residue, a measure that does not favour helical proteins."""
    faults = database.inner * (4 * ~sound + (database.ramachandran_score < FAVOURED))
    loops = database.secondary == COIL
    rate = (np.bincount(database.chain, faults) + 2) / (np.bincount(database.chain, loops) + 20)
    return np.argsort(rate, kind="stable")[:CHAINS]


if __name__ == "__main__":
    database = read_structure_database(source_argument(__doc__))
    sound = sound_residues(database)
    used = sound & np.isin(database.chain, best_chains(database, sound))
    stretch = np.cumsum(used & ~np.roll(used, 1)) * used
    kept = np.flatnonzero(used & (np.bincount(stretch)[stretch] >= SHORTEST_STRETCH))
    _, first, length = np.unique(stretch[kept], return_index=True, return_counts=True)
    angles = np.rint((database.angles[kept] - BYTE_ANGLES[0]) / (BYTE_ANGLES[1] - BYTE_ANGLES[0]))
    print(f"{len(kept)} residues; mean bond lengths {database.bond_lengths[kept].mean(0, dtype=float).round(3)}")
    write_table(
        "fragments",
        entry=database.entry[database.chain[kept[first]]],
        length=length.astype(np.uint16),
        label=(database.restype | database.secondary << RESTYPE_BITS)[kept].astype(np.uint8),
        torsions=np.ascontiguousarray(torsion_bytes(database.torsions[kept]).T),
        angles=np.ascontiguousarray(angles.T, np.uint8),
    )
