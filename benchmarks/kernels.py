"""The three kernels that take most of the search, each beside its floor: kernels.py [MODEL,MAP,RESOLUTION].

The floor is a rough count of a kernel's arithmetic at one core's scalar peak, since each gathers its operands one by
one. That peak is a matrix product's rate in double precision, over the four lanes of its vector instructions.
Run it with OPENBLAS_NUM_THREADS=1, as speed.py does.
"""

import numpy as np
from examples import best, first_chain, given_cases

from cryomend.building.protein import moves
from cryomend.building.protein.growth_steps import FORWARD, growth_steps
from cryomend.engine.weights import SEARCH

STEPS, FIRST, LAST, WIDTH = 30, 20, 34, 80
# Operations: for a pair in the density term, and for all of an atom's other terms with its share of the step.
PER_PAIR, PER_ATOM = 35, 700
# For a step of growth that is screened, and for one of the three beam widths that are scored in full.
PER_SCREENED, PER_SCORED = 220, 4000
PER_VOXEL = 6


def rows(c):
    """(kernel, its unit, seconds and operations for each)."""
    seconds, atoms = best(lambda: c.minimise(c.own, SEARCH, STEPS, -1.0)), c.tile.own_atoms.sum()
    pairs = c._scratch.pairs.overlap_start[atoms] / atoms
    yield "Minimisation", "atom and step", seconds / (atoms * STEPS), PER_PAIR * pairs + PER_ATOM

    presence, generator = np.ones(len(c.xyz)), np.random.default_rng(0)
    omit_map = moves.omit_map_for(c, FIRST, LAST, presence)
    seconds = best(lambda: moves.grown_backbones(c, FIRST, LAST, omit_map, 4, generator, WIDTH))
    steps = np.diff(growth_steps(FORWARD, 0).first)[moves.ramachandran_classes(c, FIRST, LAST)].mean()
    yield "Growth", "residue", seconds / (LAST - FIRST + 1), 2 * WIDTH * (steps * PER_SCREENED + 3 * PER_SCORED)

    grid = omit_map.grid
    position = (c.xyz - grid.origin) * grid.per_angstrom
    inside = ((position > 0) & (position < grid.values.shape[:3])).all(1).sum()
    voxels = 4 / 3 * np.pi * omit_map.reach**3 * np.prod(grid.per_angstrom)
    yield "Omit map", "atom", best(lambda: moves.omit_map_for(c, FIRST, LAST, presence)) / inside, PER_VOXEL * voxels


def main():
    c, matrix = first_chain(*given_cases()[0]), np.ones((600, 600))
    peak = 2 * len(matrix) ** 3 / best(lambda: matrix @ matrix) / 4
    print(f"Scalar peak: {peak / 1e9:.0f} operations a nanosecond")
    for name, unit, seconds, operations in rows(c):
        print(f"{name}: {1e6 * seconds:.3g} µs for each {unit}, {seconds * peak / operations:.1f} times its floor")


if __name__ == "__main__":
    main()
