"""How often, and how fast, placement undoes random poses and random hinges: placement.py [MODEL MAP RESOLUTION]

MODEL must fit MAP. The default is the bundled example.
"""

import sys
import time
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from cryomend.library.demo import demo_files
from cryomend.maps.mrc import read_map
from cryomend.maps.target import Target
from cryomend.model.chains import is_amino_acid, joined_to_next, with_joins
from cryomend.model.formats.io import read_model
from cryomend.model.model import Model
from cryomend.placement.place import place_model

TRIALS = 8


def swung(model: Model, residues: np.ndarray, degrees: float, shift: float, random: np.random.Generator) -> Model:
    atoms, xyz = np.isin(model.residue_of_atom, residues), model.xyz.copy()
    axis, pivot = Rotation.random(rng=random).as_matrix()[0], xyz[atoms][0]
    xyz[atoms] = Rotation.from_rotvec(degrees * axis, degrees=True).apply(xyz[atoms] - pivot) + pivot + shift
    return with_joins(replace(model, xyz=xyz), joined_to_next(model))


def main() -> None:
    demo = demo_files()
    model_path, map_path, resolution = sys.argv[1:] or (demo.reference, demo.map, demo.resolution)
    model, density, random = read_model(model_path), read_map(map_path), np.random.default_rng(0)
    protein, everything = is_amino_acid(model), np.arange(model.residue_count)
    chain = np.flatnonzero(protein & (model.chain == model.chain[protein][0]))
    cases = {"already placed": (everything, 0, 0), "200 Å away": (everything, 120, 200)}
    cases |= {f"half a chain swung by {degrees}°": (chain[len(chain) // 2 :], degrees, 0) for degrees in (20, 45, 80)}
    place_model(swung(model, everything, 120, 200, random), Target(density, float(resolution)))  # loads the kernels
    for name, (residues, degrees, shift) in cases.items():
        shares, seconds = [], []
        for _ in range(TRIALS):
            start = swung(model, residues, degrees, shift, random)
            began = time.process_time()
            placed = place_model(start, Target(density, float(resolution))).model
            seconds.append(time.process_time() - began)
            error = np.linalg.norm(placed.xyz - model.xyz, axis=1)[model.atoms_named("CA")[residues[protein[residues]]]]
            shares.append(np.mean(error < 2))
        print(f"{name:28} {np.mean(shares):4.0%} of its Cα within 2 Å, in a median {np.median(seconds):.2f} CPU s")


if __name__ == "__main__":
    main()
