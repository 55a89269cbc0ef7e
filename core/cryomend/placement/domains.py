"""A chain's domains and subdomains, as a tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

from cryomend.placement.prediction import AlignedError

# Residues in a domain.
SMALLEST = 12
# In Å between the residues that the graph links.
_CONTACT = 10.0
_CHAIN_WEIGHT = 4.0
# A predicted aligned error, in Å.
_TRUSTED_ERROR = 5.0


@dataclass(frozen=True, eq=False)
class Domain:
    residues: np.ndarray
    """Sorted indices in the model."""
    contacts: sparse.csr_array

    @staticmethod
    def of(residues: np.ndarray, centres: np.ndarray, pae: AlignedError | None = None) -> Domain:
        """The root over `residues`, given every residue's position. Contacts that the PAE doubts count for little."""
        a, b = KDTree(centres[residues]).query_pairs(_CONTACT, output_type="ndarray").T
        weight = np.ones(len(a))
        if pae is not None:
            weight /= 1 + (pae.between(residues[a], residues[b]) / _TRUSTED_ERROR) ** 4
        steps = np.arange(len(residues) - 1)
        weight = np.append(weight, np.full(len(steps), _CHAIN_WEIGHT))
        half = sparse.csr_array((weight, (np.append(a, steps), np.append(b, steps + 1))), (len(residues),) * 2)
        return Domain(residues, half + half.T)

    @cached_property
    def parts(self) -> tuple[Domain, ...]:
        """The two sides of the least normalised cut along the Fiedler vector (Shi and Malik 2000), or none."""
        count = len(self.residues)
        if count < 2 * SMALLEST:
            return ()
        degree = self.contacts.sum(1) + 1e-6
        scale = sparse.diags_array(degree**-0.5)
        laplacian = sparse.eye_array(count) - scale @ self.contacts @ scale
        values, vectors = eigsh(laplacian.tocsc(), 2, sigma=-1e-4, v0=np.linspace(1, 2, count), tol=1e-4)
        order = np.argsort(vectors[:, values.argmax()] / np.sqrt(degree), kind="stable")
        volume = np.cumsum(degree[order])
        cut = volume - 2 * np.cumsum(sparse.tril(self.contacts[order][:, order]).sum(1))
        sizes = np.arange(SMALLEST, count - SMALLEST + 1)
        size = sizes[np.argmin(cut[sizes - 1] / (volume[sizes - 1] * (volume[-1] - volume[sizes - 1])))]
        sides = sorted(map(np.sort, np.split(order, [size])), key=len, reverse=True)
        return tuple(Domain(self.residues[side], self.contacts[side][:, side]) for side in sides)

    def pieces(self, largest: int) -> Iterator[Domain]:
        """The biggest domains of at most `largest` residues that make up this one."""
        if len(self.residues) <= largest or not self.parts:
            yield self
        else:
            for part in self.parts:
                yield from part.pieces(largest)
