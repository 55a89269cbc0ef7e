"""Build ramachandran.npz from loop_data/structure_db.dat of Debian's promod3-data 3.2.1. Needs the contours."""

import numpy as np
from scipy import fft
from structure_database import read_structure_database
from table_files import source_argument, write_table

from cryomend.library.ramachandran import FAVOURED, contour_class, energy_class

# Each residue adds (1 + (r / WIDTH)²)^-POWER. Its tail, unlike a Gaussian's, slopes gently all over the torus.
WIDTH = np.radians(8)
POWER = 3
# Rare classes, such as tryptophan before proline, borrow this many residues from their MolProbity class.
BORROWED = 2000
GRID = 360


def smoothed(counts: np.ndarray) -> np.ndarray:
    chord_squared = (2 * np.sin(np.pi * np.arange(GRID) / GRID)) ** 2
    blur = (1 + (chord_squared[:, None] + chord_squared) / WIDTH**2) ** -POWER
    density = fft.irfft2(fft.rfft2(counts) * fft.rfft2(blur), counts.shape)
    return density / (density.sum() * (2 * np.pi / GRID) ** 2)


if __name__ == "__main__":
    database = read_structure_database(source_argument(__doc__))
    used = database.inner
    phi, psi = (np.rint((database.torsions[used, :2].T + np.pi) * (GRID / (2 * np.pi))).astype(int)) % GRID
    # Residues outside the favoured regions fade out, so that they dig no wells there.
    weight = np.clip((database.ramachandran_score[used] / FAVOURED - 0.25) / 0.75, 0, 1)
    classes, contours = energy_class(*database.context)[used], contour_class(*database.context)[used]
    own, pooled = np.zeros((41, GRID, GRID)), np.zeros((6, GRID, GRID))
    np.add.at(own, (classes, phi, psi), weight)
    np.add.at(pooled, (contours, phi, psi), weight)
    pooled *= BORROWED / pooled.sum((1, 2), keepdims=True)
    density = np.array([smoothed(own[index] + pooled[contours[classes == index][0]]) for index in range(41)])
    write_table("ramachandran", energy=-np.log(density[:, ::5, ::5]).astype(np.float32))
