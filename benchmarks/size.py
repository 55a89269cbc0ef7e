"""How the cost of a refinement grows: with symmetry, with the number of residues, and at the size of a ribosome.
And that of building from the map and the sequences alone.

    python benchmarks/size.py [symmetry] [residues] [building] [ribosome] [--effort standard]

Every case is made of the demo's two chains, from their spoilt start, in a map simulated from the deposited model.
Each job is a process of its own, timed whole. Peak memory needs a Unix.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from startup import COMMAND

from cryomend import DensityMap, Model, demo_files, read_model, write_map, write_model
from cryomend.maps.simulate import simulate_map
from cryomend.model.chains import is_amino_acid
from cryomend.model.poses import moved
from cryomend.sequence.entities import records_of
from cryomend.symmetry.assembly import assembly_of
from cryomend.symmetry.description import Symmetry
from cryomend.symmetry.groups import Placed

RESOLUTION, VOXEL, CONTACT = 4.0, 1.1, 3.5


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float
    within_1a: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} s CPU, {self.gigabytes:.2f} GB, {self.within_1a:.0%} within 1 Å"


def timed(folder: Path, *arguments: str) -> tuple[float, float, float, Model]:
    """A command's wall and CPU seconds, its peak memory in GB, and its model."""
    command = [*COMMAND, *arguments, "--out", "out.cif", "--resolution", str(RESOLUTION)]
    began = time.perf_counter()
    with (folder / "log").open("w") as log:
        job = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(job.pid, 0)
    wall = time.perf_counter() - began
    if status:
        sys.exit((folder / "log").read_text())
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return wall, usage.ru_utime + usage.ru_stime, peak, read_model(folder / "out.cif")


def refine(start: Model, truth: Model, folder: Path, *options: str) -> Cost:
    write_model(start, folder / "start.cif")
    *cost, refined = timed(folder, "refine", "start.cif", "map.mrc", *options)
    true = truth.xyz[truth.atom_name == "CA"]
    errors = np.linalg.norm(refined.xyz[refined.atom_name == "CA"][: len(true)] - true, axis=1)
    return Cost(*cost, float(np.mean(errors < 1)))


def build(truth: Model, folder: Path, *options: str) -> Cost:
    """A residue counts only if it is of the right type."""
    (folder / "chains.fasta").write_text("".join(f">{name}\n{letters}\n" for name, letters in records_of([truth])))
    *cost, built = timed(folder, "build", "map.mrc", "--sequence", "chains.fasta", *options)
    protein = is_amino_acid(truth)
    errors, nearest = KDTree(built.xyz[built.central_atoms]).query(truth.xyz[truth.central_atoms[protein]])
    return Cost(*cost, float(np.mean((errors < 1) & (built.residue_name[nearest] == truth.residue_name[protein]))))


def simulate(whole: Model, folder: Path, size: int | None = None, seed: int = 0) -> None:
    size = size or 2 * int((np.abs(whole.xyz).max() + 12) / VOXEL)
    grid = DensityMap(np.zeros((size,) * 3, np.float32), np.full(3, VOXEL), np.full(3, -VOXEL * (size // 2)))
    write_map(simulate_map(whole, RESOLUTION, noise=1.0, seed=seed, grid=grid), folder / "map.mrc")


def save_map(whole: Model, folder: Path, size: int | None = None) -> None:
    """In another process, since a job's peak memory would start from this one's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(simulate, whole, folder, size).result()


def demo_pair(shift: np.ndarray) -> tuple[Model, Model]:
    """The start and the truth, centred on `shift`."""
    start, truth = read_model(demo_files().model), read_model(demo_files().reference)
    shift = shift - truth.xyz.mean(0)
    return replace(start, xyz=start.xyz + shift), replace(truth, xyz=truth.xyz + shift)


def clashes(xyz: np.ndarray, operators: np.ndarray) -> bool:
    return bool(np.isfinite(KDTree(xyz).query(moved(xyz, operators), distance_upper_bound=CONTACT)[0]).any())


def lattice(copies: int) -> tuple[Model, Model]:
    """Copies on the cubic lattice that just keeps them apart, as a ball about the origin."""
    start, truth = demo_pair(np.zeros(3))
    cells = np.array(sorted(itertools.product(range(-3, 4), repeat=3), key=np.linalg.norm))
    operators = np.tile(np.eye(4), (len(cells), 1, 1))
    for spacing in itertools.count(30.0):
        operators[:, :3, 3] = cells * spacing
        if not clashes(truth.xyz, operators[1:27]):
            break
    return assembly_of(start, operators[:copies]), assembly_of(truth, operators[:copies])


def symmetry(folder: Path, *options: str) -> None:
    operators = Placed(Symmetry("D", 7), np.eye(3), np.zeros(3)).operators()
    for radius in itertools.count(30.0):
        start, truth = demo_pair(radius * np.array([1, 0, 0.4]))
        if not clashes(truth.xyz, operators[1:]):
            break
    save_map(assembly_of(truth, operators), folder)
    alone, together = (refine(start, truth, folder, *options, *more) for more in ((), ("--symmetry", "D7")))
    print(f"One unit alone: {alone}\nWith D7: {together}\nRatio {together.wall / alone.wall:.2f} (target: at most 2)")


def residues(folder: Path, *options: str) -> None:
    costs = []
    for copies in (2, 20):
        start, truth = lattice(copies)
        save_map(truth, folder)
        costs.append(refine(start, truth, folder, *options))
        print(f"{start.residue_count:,} residues: {costs[-1]}")
    print(f"Ratio {costs[1].wall / costs[0].wall:.1f} (target: at most 12)")


def building(folder: Path, *options: str) -> None:
    costs = []
    for copies in (1, 10):
        save_map(truth := lattice(copies)[1], folder)
        costs.append(build(truth, folder, *options))
        print(f"Building {is_amino_acid(truth).sum():,} residues: {costs[-1]}")
    print(f"Ratio {costs[1].wall / costs[0].wall:.1f} (targets: the first under 40 s and 1.5 GB, and at most 12)")


def ribosome(folder: Path, *options: str) -> None:
    start, truth = lattice(-(-150_000 // demo_pair(np.zeros(3))[0].atom_count))
    save_map(truth, folder, 400)
    print(f"{start.atom_count:,} atoms in 400³ voxels: {refine(start, truth, folder, *options)} (target: under 6 GB)")


def main() -> None:
    cases = {case.__name__: case for case in (symmetry, residues, building, ribosome)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--effort", default="standard")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        start, truth = lattice(1)
        save_map(truth, Path(name))
        refine(start, truth, Path(name), "--effort", "quick")  # so that no timed job compiles
        build(truth, Path(name), "--effort", "quick")
        for case in arguments.cases:
            cases[case](Path(name), "--effort", arguments.effort)


if __name__ == "__main__":
    main()
