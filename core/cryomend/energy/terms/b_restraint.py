"""The restraint that keeps the B factors of neighbouring atoms alike."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

# In Å: the paper's reach, and the least distance that the weight divides by.
REACH = 5.0
_NEAREST = 1.0
# Atoms that only touch differ more than atoms of neighbouring residues. Chosen with the weight of the B fit.
_CONTACT_WEIGHT = 0.35


class BRestraint:
    """Σ (Bi - Bj)² / ((Bi + Bj) d) over pairs within 5 Å (DiMaio et al. 2015)."""

    def __init__(self, xyz: np.ndarray, residue: np.ndarray) -> None:
        self.size = len(xyz)
        pairs = KDTree(xyz).query_pairs(REACH, output_type="ndarray")
        self.first, self.second = np.ascontiguousarray(pairs[np.argsort(pairs[:, 0], kind="stable")].T)
        self._row_start = np.searchsorted(self.first, np.arange(self.size + 1))
        self.weight = 1 / np.maximum(np.linalg.norm(xyz[self.first] - xyz[self.second], axis=1), _NEAREST)
        self.weight[np.abs(residue[self.first] - residue[self.second]) > 2] *= _CONTACT_WEIGHT

    def evaluate(self, b: np.ndarray) -> tuple[float, np.ndarray]:
        first, second = b[self.first], b[self.second]
        contrast = (first - second) / (first + second)
        pull = self.weight * contrast
        gradient = np.bincount(self.first, pull * (2 - contrast), self.size)
        gradient = gradient - np.bincount(self.second, pull * (2 + contrast), self.size)
        return float(pull @ (first - second)), gradient

    def stiffness(self, b: np.ndarray) -> sparse.csr_array:
        """The second derivatives for small differences: a graph Laplacian."""
        spring = 2 * self.weight / (b[self.first] + b[self.second])
        upper = sparse.csr_array((spring, self.second, self._row_start), shape=(self.size, self.size))
        both = upper + upper.T
        return sparse.diags_array(both.sum(1)) - both
