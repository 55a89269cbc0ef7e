from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cryomend.library.amino_acids import PROLINE
from cryomend.library.fragments import BOND_LENGTHS, HELIX, fragment_library
from cryomend.model.geometry import placed_atoms


def test_alpha_carbons_follow_from_the_torsions_and_angles():
    library = fragment_library()
    first = np.flatnonzero(library.run >= 12)[::50_000]
    atoms = [np.tile(xyz, (len(first), 1)) for xyz in np.eye(3)]
    for step in range(35):
        row, bond = first + step // 3, step % 3
        length = BOND_LENGTHS[(bond + 1) % 3]
        atoms.append(placed_atoms(*atoms[-3:], length, library.angles[row, bond], library.torsions[row, bond]))
    distance = np.linalg.norm(library.ca[:, first + 11] - library.ca[:, first], axis=0)
    assert np.linalg.norm(atoms[35] - atoms[2], axis=1) == pytest.approx(distance, abs=1e-3)


def test_helices_are_right_handed_and_only_prolines_are_cis():
    library = fragment_library()
    helical = np.degrees(np.median(library.torsions[library.secondary == HELIX], axis=0))
    assert helical[:2] == pytest.approx([-63, -42], abs=2)
    cis = np.flatnonzero((np.cos(library.torsions[:, 2]) > 0) & (library.run > 1))
    assert len(cis) > 1000
    assert (library.restype[cis + 1] == PROLINE).all()


def test_an_excluded_entry_supplies_nothing():
    whole = fragment_library()
    opening = whole.restype[:30].tobytes()
    without = fragment_library(frozenset({"16pk", "none"}))
    assert opening not in without.restype.tobytes()
    assert np.array_equal(without.ca, whole.ca[:, whole.run[0] :])


def test_threads_that_ask_at_once_share_one_copy():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fragment_library, [frozenset({"0xyz"})] * 2)
    assert first is second
    assert fragment_library() is fragment_library(frozenset())
