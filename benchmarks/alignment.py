"""How much of a structural alignment is recovered from one structure and the other's sequence: alignment.py DATABASE

DATABASE is loop_data/structure_db.dat of Debian's promod3-data 3.2.1. The pairs are chains in it of 15-35% identity.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from cryomend.library.amino_acids import BLOSUM62
from cryomend.model.poses import moved, superposition
from cryomend.sequence.alignment import GapCosts, align
from cryomend.sequence.structure_alignment import align_to_structure

sys.path.append(str(Path(__file__).parents[1] / "resources" / "scripts"))
from build_substitution import CHAIN_STRIDE  # noqa: E402
from structure_database import StructureDatabase, read_structure_database  # noqa: E402

PAIRS = 200
EQUIVALENT = 3.0


def evenly_aligned(scores: np.ndarray, opening: float, extension: float) -> np.ndarray:
    ones = np.ones(len(scores))
    gaps = GapCosts(opening * ones, extension * ones, (opening + extension) * ones[:, None], extension, opening)
    return align(scores, gaps)[0]


def structurally_aligned(first: np.ndarray, second: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Superpose the nearer pairs of Cα and realign by distance, in turn."""
    core = place >= 0
    for _ in range(4):
        for _ in range(2):
            distance = cdist(moved(first, superposition(first[core], second[place[core]])), second)
            error = distance[np.arange(len(first)), place]
            core = (place >= 0) & (error <= max(EQUIVALENT, np.median(error[place >= 0])))
        place = evenly_aligned(1 / (1 + (distance / EQUIVALENT) ** 2), 0.4, 0)
        core = (place >= 0) & (distance[np.arange(len(first)), place] < EQUIVALENT)
        if core.sum() < 0.2 * len(first):
            break
    return np.where(core, place, -1)


def homologs(database: StructureDatabase) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Pairs of chains and their true alignment. The first is never one that the substitution scores learnt from."""
    sizes = np.diff(database.chain_start)
    chains = np.flatnonzero((sizes > 90) & (sizes < 350))
    rows = [slice(*database.chain_start[chain : chain + 2]) for chain in chains]

    def profile(index: int) -> np.ndarray:
        counts = database.columns["sequence_profile"][rows[index]].astype(np.float32)
        return counts / np.maximum(counts.sum(1, keepdims=True), 1)

    # Likely relatives have profiles with like covariances between near neighbours.
    centred = (p - p.mean(0) for p in map(profile, range(len(rows))))
    signature = np.array([np.ravel([p[:-step].T @ p[step:] for step in (1, 2, 3)]) for p in centred])
    signature = (signature - signature.mean(0)) / signature.std(0)
    signature /= np.linalg.norm(signature, axis=1, keepdims=True)
    random = np.random.default_rng(1)
    for a in random.permutation(np.flatnonzero(chains % CHAIN_STRIDE)):
        b = np.argsort(-(signature @ signature[a]))[random.integers(1, 9)]
        guess = evenly_aligned(np.log(20 * profile(a) @ profile(b).T + 0.05), 2.7, 0.3)
        if np.mean(guess >= 0) < 0.5:
            continue
        truth = structurally_aligned(*(database.backbone[rows[index], 1].astype(float) for index in (a, b)), guess)
        same = database.restype[rows[a]][truth >= 0] == database.restype[rows[b]][truth[truth >= 0]]
        if len(same) > 0.65 * sizes[chains[[a, b]]].max() and 0.15 < same.mean() < 0.35:
            yield rows[a], rows[b], truth


def main() -> None:
    database = read_structure_database(Path(sys.argv[1]))
    recovered = []
    for first, second, truth in islice(homologs(database), PAIRS):
        restypes, target, ca = (
            database.restype[first],
            database.restype[second],
            database.backbone[first, 1].astype(float),
        )
        ours = align_to_structure(restypes, ca, np.ones(len(ca), bool), target)[0]
        plain = evenly_aligned(BLOSUM62[np.ix_(restypes, target)] + 0.5, 11, 1)
        recovered.append([np.mean((place == truth)[truth >= 0]) for place in (ours, plain)])
    print("{} pairs: cryomend {:.1%}, BLOSUM62 {:.1%}".format(len(recovered), *np.mean(recovered, axis=0)))


if __name__ == "__main__":
    main()
