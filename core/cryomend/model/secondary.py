"""Helices and strands, by the hydrogen-bond patterns of Kabsch and Sander (1983)."""

import numpy as np
from scipy.spatial import KDTree

from cryomend.model.along_chain import stretch_numbers
from cryomend.model.chains import joined_to_next
from cryomend.model.model import Model

HELIX, STRAND, OTHER = "H", "E", "-"

_COUPLING, _WEAKEST_BOND = 27.888, -0.5  # Kabsch and Sander's, in kcal Å/mol and kcal/mol
_LONGEST_BOND = 5.2  # Å from O to N, past which even a straight bond is weaker than that
# Cα(i) to Cα(i + 2), (i + 3) and (i + 4), and the tolerance, as TM-align has them (Zhang and Skolnick 2005).
_TRACES = {HELIX: ((5.45, 5.18, 6.37), 2.1), STRAND: ((6.1, 10.4, 13.0), 1.42)}


def secondary_structure(model: Model) -> np.ndarray:
    """For each residue "H" (α, 3₁₀ or π helix), "E" (strand in a sheet) or "-". Bare Cα atoms are judged by shape."""
    joined = joined_to_next(model)
    atoms = np.column_stack([model.atoms_named(name) for name in ("N", "CA", "C", "O")])
    whole = atoms.min(1) >= 0
    backbone = model.xyz[atoms]
    stretch = stretch_numbers(joined)
    acceptor, donor = _hydrogen_bonds(backbone, whole, joined, model.residue_name == "PRO")
    found = np.full(model.residue_count, OTHER)
    for span in (3, 5):
        found[_helical(acceptor, donor, stretch, span)] = HELIX
    found[_in_sheets(acceptor, donor, joined)] = STRAND
    found[_helical(acceptor, donor, stretch, 4)] = HELIX
    if not whole.all():
        found[~whole] = _from_trace(backbone[:, 1], stretch)[~whole]
    return found


def _hydrogen_bonds(
    backbone: np.ndarray, whole: np.ndarray, joined: np.ndarray, proline: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residues whose C=O and whose N-H make each bond."""
    nitrogen, _, carbon, oxygen = np.moveaxis(backbone, 1, 0)
    donors, acceptors = np.flatnonzero(whole & np.roll(whole & joined, 1) & ~proline), np.flatnonzero(whole)
    near = KDTree(oxygen[acceptors]).sparse_distance_matrix(
        KDTree(nitrogen[donors]), _LONGEST_BOND, output_type="ndarray"
    )
    a, d = acceptors[near["i"]], donors[near["j"]]
    a, d = a[(d != a) & (d != a + 1)], d[(d != a) & (d != a + 1)]

    def inverse(vectors: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(np.linalg.norm(vectors, axis=1), 0.5)

    along = carbon[d - 1] - oxygen[d - 1]
    hydrogen = nitrogen[d] + along * inverse(along)[:, None]
    energy = inverse(oxygen[a] - nitrogen[d]) + inverse(carbon[a] - hydrogen)
    energy -= inverse(oxygen[a] - hydrogen) + inverse(carbon[a] - nitrogen[d])
    bonded = _COUPLING * energy < _WEAKEST_BOND
    return a[bonded], d[bonded]


def _helical(acceptor: np.ndarray, donor: np.ndarray, stretch: np.ndarray, span: int) -> np.ndarray:
    turns = acceptor[(donor == acceptor + span) & (stretch[acceptor] == stretch[donor])]
    return (turns[np.isin(turns - 1, turns), None] + np.arange(span)).ravel()


def _in_sheets(acceptor: np.ndarray, donor: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """The residues of bridges that have another bridge next to them, or across a bulge, and those between."""
    size = len(joined) + 8
    inner = np.append(joined & np.roll(joined, 1), False)

    def among(i: np.ndarray, j: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.isin(i * size + j, first * size + second)

    def bridges(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        real = inner[i] & inner[j] & (np.abs(i - j) > 2)
        return np.stack([np.append(i[real], j[real]), np.append(j[real], i[real])])

    onward = among(donor, acceptor + 2, acceptor, donor)
    narrow, wide = among(donor, acceptor, acceptor, donor), among(donor - 2, acceptor + 2, acceptor, donor)
    parallel = bridges(acceptor[onward] + 1, donor[onward])
    opposed = bridges(np.append(acceptor[narrow], acceptor[wide] + 1), np.append(donor[narrow], donor[wide] - 1))
    found = []
    for (i, j), direction in ((parallel, 1), (opposed, -1)):
        for here, there in ((1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1)):
            ladder = i[among(i + here, j + direction * there, i, j)]
            found.append((ladder[:, None] + np.arange(here + 1)).ravel())
    return np.concatenate(found)


def _from_trace(alpha: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    found = np.full(len(alpha), OTHER)
    first = np.flatnonzero(stretch[:-4] == stretch[4:])
    for kind, (lengths, tolerance) in _TRACES.items():
        fits = np.ones(len(first), bool)
        for step, length in enumerate(lengths, 2):
            for start in range(5 - step):
                reach = np.linalg.norm(alpha[first + start] - alpha[first + start + step], axis=1)
                fits &= np.abs(reach - length) < tolerance
        middles = first[fits] + 2
        found[middles[np.isin(middles + 1, middles) | np.isin(middles - 1, middles)]] = kind
    return found
