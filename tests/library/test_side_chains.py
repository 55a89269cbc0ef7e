import numpy as np
import pytest
from biotite.structure import info

from cryomend.library.amino_acids import ATOM_NAMES, NAMES, PROLINE
from cryomend.library.geometry import dihedrals
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains, side_chain_geometry


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("PRO", "ARG")])
def test_a_side_chain_built_from_its_chi_matches_the_pdbs_ideal_residue(name):
    kind, geometry, residue = NAMES.index(name), side_chain_geometry(), info.residue(name)
    ideal = np.array([residue.coord[residue.atom_name == atom][0] for atom in ATOM_NAMES[kind]], float)
    chi = dihedrals(*ideal[geometry.chi_atoms[kind].T])
    built = build_side_chains(np.array([kind]), ideal[None, :4], chi[None])[0]
    assert np.linalg.norm(built[: len(ideal)] - ideal, axis=1).max() < 0.7
    assert np.isnan(built[len(ideal) :]).all()


def test_arginine_has_nh1_cis_to_cd():
    built = build_side_chains(np.array([NAMES.index("ARG")]), np.eye(4, 3)[None], np.ones((1, 4)))[0]
    assert np.cos(dihedrals(built[6], built[7], built[8], built[9:11])) == pytest.approx([1, -1])


@pytest.mark.parametrize("phi", [-55, -75])
def test_proline_closes_its_ring(phi):
    backbone = np.array([[[1.459, 0, 0], [0, 0, 0], [-0.56, 1.42, 0], [0, 0, 3]]])
    kinds = np.array([PROLINE])
    built = build_side_chains(kinds, backbone, likeliest_chi(kinds, np.radians([phi]), np.radians([145])))[0]
    assert np.linalg.norm(built[6] - built[0]) == pytest.approx(1.472, abs=0.02)
