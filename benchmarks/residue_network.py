"""The residue network's accuracy at the residues of reference models, as a table, and its speed.

python benchmarks/residue_network.py --case NAME MODEL MAP RESOLUTION [--case ...]
"""

import argparse
import time

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.stats import mannwhitneyu

from cryomend import read_map, read_model
from cryomend.library.amino_acids import restypes_of
from cryomend.library.residue_network import NEXT, ORIENTED, PREVIOUS, read_residues, step_torsions, stepped
from cryomend.maps.flattening import flattened

HEADING = "| Map | Å | Residues | Type | Top 3 | Step | Top 5 | Fixed step | 1 Å off | 2 Å off | Reversed | Cα after |"


def backbone_of(model):
    backbone = np.full((model.residue_count, 3, 3), np.nan)
    for slot, name in enumerate(("N", "CA", "C")):
        backbone[model.residue_of_atom[model.atom_name == name], slot] = model.xyz[model.atom_name == name]
    restype = restypes_of(model.residue_name)
    kept = (restype >= 0) & np.isfinite(backbone).all((1, 2))
    return backbone[kept], restype[kept]


def displaced(backbone, distance, rng):
    """Each residue moved by `distance` and turned by 15° an ångström, both in random directions."""
    shift, turn = (Rotation.random(len(backbone), rng=rng).apply([distance, 0, 0]) for _ in range(2))
    rotations = Rotation.from_rotvec(15 * turn, degrees=True).as_matrix()
    return (backbone - backbone[:, 1:2]) @ rotations + backbone[:, 1:2] + shift[:, None]


def step_hits(backbone, steps):
    """Whether the likeliest step, one of the five likeliest, and the best single step for all residues is right.

    A right one puts the neighbour's N, CA and C within 0.5 Å RMSD.
    """
    before = np.flatnonzero(np.linalg.norm(backbone[1:, 0] - backbone[:-1, 2], axis=1) < 1.9)
    hits = []
    for direction, start, end in ((NEXT, before, before + 1), (PREVIOUS, before + 1, before)):
        reached = stepped(backbone[start, None], step_torsions(), direction)
        right = ((reached - backbone[end, None]) ** 2).sum(-1).mean(-1) < 0.5**2
        ranked = np.take_along_axis(right, np.argsort(-steps[start, direction])[:, :5], 1)
        hits.append([ranked[:, 0], ranked.any(1), right[:, right.sum(0).argmax()]])
    return np.concatenate(hits, 1)


def roc_area(right, wrong):
    return mannwhitneyu(right, wrong).statistic / (len(right) * len(wrong))


def measure(flat, backbone, restype):
    rng = np.random.default_rng(0)
    near, far = (displaced(backbone, distance, rng) for distance in (1, 2))
    right, one, two, reverse = (read_residues(flat, atoms) for atoms in (backbone, near, far, backbone[:, ::-1]))
    typed, hits = np.argsort(-right.restype)[:, :3] == restype[:, None], step_hits(backbone, right.steps)
    still_wrong = KDTree(backbone[:, 1]).query(far[:, 1])[0] > 1.5
    areas = [
        roc_area(right.correctness[:, 0], one.correctness[:, 0]),
        roc_area(right.correctness[:, 1], two.correctness[still_wrong, 1]),
        roc_area(right.correctness[:, ORIENTED], reverse.correctness[:, ORIENTED]),
    ]
    return [
        *(f"{100 * share.mean():.0f}" for share in (typed[:, 0], typed.any(1), *hits)),
        *(f"{area:.2f}" for area in areas),
        f"{np.median(np.linalg.norm(one.backbone[:, 1] - backbone[:, 1], axis=1)):.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs=4, action="append", required=True)
    print(HEADING, "|---" * (HEADING.count("|") - 1) + "|", sep="\n")
    for name, model_path, map_path, resolution in parser.parse_args().case:
        model, density = read_model(model_path), read_map(map_path)
        backbone, restype = backbone_of(model)
        flat = flattened(density.around(model.xyz, 12), float(resolution))
        print("|", " | ".join([name, resolution, str(len(restype)), *measure(flat, backbone, restype)]), "|")
    many, started = np.resize(backbone, (20000, 3, 3)), time.process_time()
    read_residues(flat, many)
    print(f"\n{len(many) / (time.process_time() - started):.0f} residues a CPU second")


if __name__ == "__main__":
    main()
