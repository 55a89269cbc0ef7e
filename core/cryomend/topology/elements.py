"""What the topology needs to know of the elements."""

from functools import cache

import gemmi
import numpy as np

# MolProbity's radii (Word et al. 1999; Williams et al. 2018). A metal's is ionic, so that ligands can reach it.
_RADII = {"C": 1.70, "N": 1.55, "O": 1.40, "S": 1.80, "P": 1.80, "SE": 1.90, "F": 1.30, "CL": 1.77, "BR": 1.95}
_RADII |= {"I": 2.10, "NA": 0.95, "MG": 0.65, "K": 1.33, "CA": 0.99, "MN": 0.80, "FE": 0.74, "CO": 0.70}
_RADII |= {"NI": 0.66, "CU": 0.72, "ZN": 0.71, "CD": 0.91}
_OTHER_METAL_RADIUS = 0.9  # in the middle of those
CARBONYL_RADIUS, AROMATIC_RADIUS = 1.65, 1.75
LONGEST_CARBONYL = 1.3  # Å: between C=O (1.23) and C-O (1.43)


@cache
def is_metal(element: str) -> bool:
    return gemmi.Element(element).is_metal


@cache
def contact_radius(element: str) -> float:
    return _RADII.get(element, _OTHER_METAL_RADIUS if is_metal(element) else gemmi.Element(element).vdw_r)


@cache
def covalent_radius(element: str) -> float:
    return gemmi.Element(element).covalent_r


def metal_atoms(elements: np.ndarray) -> np.ndarray:
    others = np.flatnonzero((elements != "C") & (elements != "N") & (elements != "O"))
    found = np.zeros(len(elements), bool)
    found[others] = [is_metal(element) for element in elements[others].tolist()]
    return found
