"""Picking fragments for a window from the whole library: by their ends, their sequence and the density along them."""

import math

import numpy as np

from cryomend.compiled import inline, kernel
from cryomend.energy.spline import Grid, read_linear
from cryomend.energy.vectors import Frame, Vector, at, blend, frame_at, placed, put, squared_distance, unsigned, within
from cryomend.library.amino_acids import BLOSUM62
from cryomend.library.fragments import FragmentLibrary
from cryomend.library.ramachandran import ramachandran_energy

# In Å, for each of the four end Cα.
_END_TOLERANCE = 1.0
# The scan takes this many rows at a time, from a random place, until it has scored enough.
_BLOCK = 1024
_MOST_SCORED = 4000
# In kT: for each Å² by which the ends miss, each half bit of BLOSUM62, and how many atoms a Cα's density stands for.
_END_WEIGHT, _SEQUENCE_WEIGHT, _ATOMS_PER_ALPHA = 2.0, 0.25, 3.0


def pick_fragments(
    library: FragmentLibrary,
    omit_map: Grid,
    restypes: np.ndarray,
    classes: np.ndarray,
    alphas: np.ndarray,
    count: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The library rows of up to `count` fragments, and their Cα superposed on the two at either end of `alphas`."""
    rows, energies, traces = np.full(count, -1), np.full(count, np.inf), np.empty((count + 1, len(restypes), 3))
    first_block = int(generator.integers(len(library.run) // _BLOCK + 1))
    similarity, misses = BLOSUM62[restypes] * _SEQUENCE_WEIGHT, np.empty(_BLOCK, np.float32)
    _scan(
        library,
        omit_map,
        similarity,
        ramachandran_energy(),
        classes,
        alphas,
        first_block,
        misses,
        rows,
        energies,
        traces,
    )
    return rows[rows >= 0], traces[:count][rows >= 0]


@inline
def _end_frame(a: Vector, b: Vector, c: Vector, d: Vector) -> Frame:
    """Along the line between the middles of the pairs at the two ends."""
    start, end = blend(a, 0.5, b, 0.5), blend(c, 0.5, d, 0.5)
    return frame_at(blend(start, 0.5, end, 0.5), start, b)


@inline
def _alpha(ca: np.ndarray, row: int) -> Vector:
    return np.float64(ca[0, row]), np.float64(ca[1, row]), np.float64(ca[2, row])


@kernel
def _scan(
    library: FragmentLibrary,
    omit_map: Grid,
    similarity: np.ndarray,
    ramachandran: np.ndarray,
    classes: np.ndarray,
    alphas: np.ndarray,
    first_block: int,
    misses: np.ndarray,
    rows: np.ndarray,
    energies: np.ndarray,
    traces: np.ndarray,
) -> None:
    length, ca, trace = len(alphas), library.ca, traces[-1]
    ends = (0, 1, length - 2, length - 1)
    target = _end_frame(at(alphas, 0), at(alphas, 1), at(alphas, length - 2), at(alphas, length - 1))
    blocks, scored, worst, per_radian = len(library.run) // _BLOCK + 1, 0, 0, ramachandran.shape[1] / (2 * math.pi)
    for block in range(first_block, first_block + blocks):
        start = block % blocks * _BLOCK
        size = max(min(_BLOCK, len(library.run) - length - start), 0)
        xs, ys, zs = ca[0][start:], ca[1][start:], ca[2][start:]
        for n in range(size):
            misses[n] = 0
        for near in ends[:2]:
            for far in ends[2:]:
                wanted = np.float32(math.sqrt(squared_distance(at(alphas, near), at(alphas, far))))
                for n in range(size):
                    i, j = unsigned(n + near), unsigned(n + far)
                    apart = np.sqrt((xs[i] - xs[j]) ** 2 + (ys[i] - ys[j]) ** 2 + (zs[i] - zs[j]) ** 2)
                    misses[n] += (apart - wanted) ** 2
        for row in range(start, start + size):
            if misses[row - start] > 2 * _END_TOLERANCE**2 or library.run[row] < length:
                continue
            own = _end_frame(
                _alpha(ca, row), _alpha(ca, row + 1), _alpha(ca, row + length - 2), _alpha(ca, row + length - 1)
            )
            cosine = sine = 0.0
            for end in ends:
                mine, theirs = within(own, _alpha(ca, row + end)), within(target, at(alphas, end))
                cosine += mine[1] * theirs[1] + mine[2] * theirs[2]
                sine += mine[1] * theirs[2] - mine[2] * theirs[1]
            scale = 1 / math.sqrt(cosine * cosine + sine * sine + 1e-12)
            cosine, sine = cosine * scale, sine * scale
            turned = (
                target[0],
                target[1],
                blend(target[2], cosine, target[3], sine),
                blend(target[3], cosine, target[2], -sine),
            )
            energy = 0.0
            for end in ends:
                energy += squared_distance(placed(turned, within(own, _alpha(ca, row + end))), at(alphas, end))
            if energy > 4 * _END_TOLERANCE**2:
                continue
            energy *= _END_WEIGHT
            for residue in range(length):
                put(trace, residue, placed(turned, within(own, _alpha(ca, row + residue))))
                energy += _ATOMS_PER_ALPHA * read_linear(omit_map, at(trace, residue))
                energy -= similarity[residue, library.restype[row + residue]]
                phi, psi, _ = at(library.torsions, row + residue)
                i, j = int((phi + math.pi) * per_radian + 0.5), int((psi + math.pi) * per_radian + 0.5)
                energy += 0.5 * ramachandran[classes[residue], i % ramachandran.shape[1], j % ramachandran.shape[1]]
            scored += 1
            if energy < energies[worst]:
                rows[worst], energies[worst] = row, energy
                for residue in range(length):
                    put(traces[worst], residue, at(trace, residue))
                for slot in range(len(rows)):
                    worst = slot if energies[slot] > energies[worst] else worst
        if scored > _MOST_SCORED:
            return
