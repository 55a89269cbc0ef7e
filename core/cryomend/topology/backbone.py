"""Peptide planes for a chain of which only the Cα atoms are known."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from cryomend.library.fragments import BOND_LENGTHS, fragment_library
from cryomend.model.geometry import bond_angles, dihedrals, placed_atoms

# C, O and the next N of an ideal peptide: the share of the way from Cα to Cα, and ångströms to the side.
_TRANS = np.array([(0.375, 0.54), (0.425, 1.755), (0.625, -0.38)])
_CIS = np.array([(0.26, 1.32), (0.045, 2.38), (0.72, 1.25)])
_LONGEST_CIS = 3.2  # Å from Cα to Cα, which is 2.9 across a cis peptide and 3.8 across a trans one
_EXAMPLES, _NEIGHBOURS = 30_000, 20  # by judgement: known peptides to search, and how many of the nearest to average


def backbone_from_trace(alpha: np.ndarray) -> np.ndarray:
    """N, CA, C, O (residues, 4, 3) of one unbroken run. Each plane turns as in known chains of the same local shape."""
    padded = _extended(_extended(alpha)[::-1])[::-1]
    before, start, end, after = padded[:-3], padded[1:-2], padded[2:-1], padded[3:]
    tree, turns = _examples()
    turn = np.angle(turns[tree.query(_shape(before, start, end, after), _NEIGHBOURS)[1]].sum(1))
    sideways = placed_atoms(before, start, end, 1.0, np.pi / 2, turn) - end
    peptides = flat_peptides(start, end, sideways, np.linalg.norm(end - start, axis=1) < _LONGEST_CIS)
    return np.stack([peptides[:-1, 2], alpha, peptides[1:, 0], peptides[1:, 1]], axis=1)


def flat_peptides(start: np.ndarray, end: np.ndarray, sideways: np.ndarray, cis: np.ndarray) -> np.ndarray:
    """C, O and N (peptides, 3, 3) between pairs of Cα. Each oxygen lies along a unit vector, square to the step."""
    layout = np.where(cis[:, None, None], _CIS, _TRANS)
    return start[:, None] + layout[..., :1] * (end - start)[:, None] + layout[..., 1:] * sideways[:, None]


def with_even_peptides(backbone: np.ndarray, joined: np.ndarray, proline: np.ndarray) -> np.ndarray:
    """N, CA, C, O of residues placed one by one, with flat peptides between. Only a proline follows a cis one."""
    first, backbone = np.flatnonzero(joined), backbone.copy()
    start, end = backbone[first, 1], backbone[first + 1, 1]
    length = np.linalg.norm(end - start, axis=1, keepdims=True)
    along, cis = (end - start) / length, (length[:, 0] < _LONGEST_CIS) & proline[first + 1]
    sideways = backbone[first, 2:].sum(1) - 2 * start + np.where(cis, 1, -1)[:, None] * (backbone[first + 1, 0] - end)
    sideways -= along * (sideways * along).sum(1, keepdims=True)
    peptides = flat_peptides(start, end, sideways / np.linalg.norm(sideways, axis=1, keepdims=True), cis)
    backbone[first, 2:], backbone[first + 1, 0] = peptides[:, :2], peptides[:, 2]
    return backbone


def _extended(alpha: np.ndarray) -> np.ndarray:
    """The trace with two more steps, which bend as its last ones do."""
    points = np.concatenate([alpha[0] + [(-5.7, 3.3, 2.0), (-5.7, 3.3, 0.0), (-3.8, 0.0, 0.0)], alpha])
    for _ in range(2):
        a, b, c, d = points[-4:]
        angle = np.clip(bond_angles(b, c, d), 1.5, 2.5)
        points = np.concatenate([points, [placed_atoms(b, c, d, 3.8, angle, dihedrals(a, b, c, d))]])
    return points[3:]


def _shape(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    twist = dihedrals(a, b, c, d)
    return np.column_stack([2 * bond_angles(a, b, c), 2 * bond_angles(b, c, d), np.cos(twist), np.sin(twist)])


@cache
def _examples() -> tuple[KDTree, np.ndarray]:
    """Shapes of four Cα, and as unit complex numbers the turn of the middle peptide's oxygen about its axis."""
    library = fragment_library()
    starts = np.flatnonzero(library.run >= 4)
    starts = starts[:: max(len(starts) // _EXAMPLES, 1)]
    atoms = [np.broadcast_to(point, (len(starts), 3)) for point in ([-0.5, 1.4, 0.0], [0.0, 0, 0], [1.5, 0, 0])]
    for step in range(9):
        torsion = library.torsions[starts + (step + 1) // 3, (step + 1) % 3]
        angle = library.angles[starts + (step + 1) // 3, (step + 1) % 3]
        atoms.append(placed_atoms(atoms[-3], atoms[-2], atoms[-1], BOND_LENGTHS[(step + 2) % 3], angle, torsion))
    alpha = atoms[1::3]
    return KDTree(_shape(*alpha)), np.exp(1j * dihedrals(alpha[0], alpha[1], alpha[2], atoms[5]))
