"""Which amino acids a homolog is likely to have at each residue of a structure."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.special import log_softmax

from cryomend.library.amino_acids import BLOSUM62
from cryomend.library.tables import read_table
from cryomend.model.geometry import bond_angles, dihedrals

# In Å, by judgement. The network was trained on exactly these features: change one, and it must be built again.
_SHELLS = np.array([4.5, 6.0, 7.5, 9.5, 12.0])
_REACH = 14.0
_SIDE_CHAIN_OFFSET = 1.5


def environment(restypes: np.ndarray, ca: np.ndarray) -> np.ndarray:
    """(residues, features) of a chain from its Cα alone: types, the trace's shape, and packing on each side."""
    count = len(restypes)
    padded = np.concatenate([ca[:1].repeat(4, 0), ca, ca[-1:].repeat(4, 0)])
    trace = [padded[step : step + count] for step in range(9)]
    identity = np.eye(21)[restypes, :20]
    columns = [identity]
    for step in range(1, 5):
        twist = dihedrals(*trace[step : step + 4])
        columns += [np.sin(twist), np.cos(twist)]
    columns += [np.cos(bond_angles(*trace[step : step + 3])) for step in (2, 3, 4)]
    columns += [np.minimum(np.linalg.norm(trace[step] - ca, axis=1), _REACH) / 5 for step in (0, 1, 7, 8)]
    outward = 2 * ca - trace[3] - trace[5]
    outward = outward + 0.7 * np.cross(ca - trace[3], trace[5] - ca) / 3.8
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-6
    side = ca + _SIDE_CHAIN_OFFSET * outward
    pairs = KDTree(side).query_pairs(_REACH, output_type="ndarray")
    a, b = np.concatenate([pairs, pairs[:, ::-1]]).T
    distance = np.linalg.norm(side[b] - side[a], axis=1) + 1e-6
    facing = ((side[b] - side[a]) * outward[a]).sum(1) / distance
    for shell in _SHELLS:
        near = np.exp(-(((distance - shell) / 1.2) ** 2)) * 5 / shell
        columns += [np.bincount(a, near * weight, count) / 2 for weight in (1, facing, facing**2)]
    likeness = identity @ BLOSUM62[:, [9, 2, 5, 12]] / 4  # to leucine, aspartate, glycine and proline
    columns += [np.bincount(a, (distance < 7) * like[b], count) / 3 for like in likeness.T]
    columns += [np.roll(likeness, step, 0) for step in (-1, 1)]
    return np.column_stack(columns).astype(np.float32)


def substitution_scores(restypes: np.ndarray, ca: np.ndarray) -> np.ndarray:
    """(residues, 20): ln of how much likelier than by chance each type is there. A type of -1 is unknown."""
    network = _network()
    hidden = np.maximum(environment(restypes, ca) @ network["hidden"] + network["hidden_bias"], 0)
    return log_softmax(hidden @ network["output"] + network["output_bias"], axis=1) - np.log(network["background"])


@cache
def _network() -> dict[str, np.ndarray]:
    return read_table("substitution")
