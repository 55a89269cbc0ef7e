"""Build substitution.npz from loop_data/structure_db.dat of Debian's promod3-data 3.2.1.

A network of one hidden layer learns each residue's sequence profile from its type and its surroundings.
"""

import numpy as np
from scipy.special import softmax
from structure_database import StructureDatabase, read_structure_database
from table_files import source_argument, write_table

from cryomend.library.substitution import environment

# The sizes and rates are set by judgement.
CHAIN_STRIDE = 5
HIDDEN, EPOCHS, BATCH, RATE = 96, 6, 512, 4e-3
UNKNOWN_SHARE = 0.05
# A profile that mostly repeats its own sequence comes from too few homologs to say anything of distant ones.
MOST_IDENTITY = 0.5


def examples(database: StructureDatabase, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    features, profiles = [], []
    for first, end in zip(database.chain_start[:-1:CHAIN_STRIDE], database.chain_start[1::CHAIN_STRIDE], strict=True):
        restypes, profile = (
            database.restype[first:end],
            database.columns["sequence_profile"][first:end].astype(np.float32),
        )
        profile /= np.maximum(profile.sum(1, keepdims=True), 1)
        if profile[np.arange(len(restypes)), restypes].mean() < MOST_IDENTITY:
            known = np.where(random.random(len(restypes)) < UNKNOWN_SHARE, -1, restypes)
            features.append(environment(known, database.backbone[first:end, 1].astype(float)))
            profiles.append(profile)
    return np.concatenate(features), np.concatenate(profiles)


def train(features: np.ndarray, profiles: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Minimise the cross-entropy by Adam."""
    shapes = [(features.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, 20), (20,)]
    weights = [0.1 * random.standard_normal(shape, np.float32) for shape in shapes]
    means, squares = ([np.full_like(weight, start) for weight in weights] for start in (0, 1e-4))
    steps = EPOCHS * len(features) // BATCH
    for step in range(steps):
        rows = random.integers(len(features), size=BATCH)
        hidden = np.maximum(features[rows] @ weights[0] + weights[1], 0)
        error = (softmax(hidden @ weights[2] + weights[3], axis=1) - profiles[rows]) / BATCH
        back = error @ weights[2].T * (hidden > 0)
        gradients = features[rows].T @ back, back.sum(0), hidden.T @ error, error.sum(0)
        for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= RATE * (1 - step / steps) * mean / np.sqrt(square + 1e-12)
    return weights


if __name__ == "__main__":
    random = np.random.default_rng(0)
    features, profiles = examples(read_structure_database(source_argument(__doc__)), random)
    print(f"{len(features)} residues")
    names = "hidden", "hidden_bias", "output", "output_bias"
    network = dict(zip(names, train(features, profiles, random), strict=True))
    write_table("substitution", background=profiles.mean(0, dtype=float), **network)
