from dataclasses import replace

import numpy as np
import pytest
from biotite.structure import info

from cryomend.library.amino_acids import ATOM_NAMES, NAMES, PROLINE
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains, side_chain_geometry
from cryomend.model.geometry import bond_angles, dihedrals
from cryomend.model.model import Header
from cryomend.topology.build import build_topology
from cryomend.topology.working import WorkingModel


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("PRO", "ARG")])
def test_a_side_chain_built_from_its_chi_matches_the_pdbs_ideal_residue(name):
    restype, geometry, residue = NAMES.index(name), side_chain_geometry(), info.residue(name)
    ideal = np.array([residue.coord[residue.atom_name == atom][0] for atom in ATOM_NAMES[restype]], float)
    chi = dihedrals(*ideal[geometry.chi_atoms[restype].T])
    built = build_side_chains(np.array([restype]), ideal[None, :4], chi[None])[0]
    assert np.linalg.norm(built[: len(ideal)] - ideal, axis=1).max() < 0.7
    assert np.isnan(built[len(ideal) :]).all()


def test_arginine_has_nh1_cis_to_cd():
    built = build_side_chains(np.array([NAMES.index("ARG")]), np.eye(4, 3)[None], np.ones((1, 4)))[0]
    assert np.cos(dihedrals(built[6], built[7], built[8], built[9:11])) == pytest.approx([1, -1])


@pytest.mark.parametrize("phi", [-55, -75])
def test_proline_closes_its_ring(phi):
    backbone = np.array([[[1.459, 0, 0], [0, 0, 0], [-0.56, 1.42, 0], [0, 0, 3]]])
    restypes = np.array([PROLINE])
    built = build_side_chains(restypes, backbone, likeliest_chi(restypes, np.radians([phi]), np.radians([145])))[0]
    assert np.linalg.norm(built[6] - built[0]) == pytest.approx(1.472, abs=0.02)


def test_built_side_chains_meet_the_restraints_that_refinement_uses(protein):
    backbone = protein.keep_atoms(np.isin(protein.atom_name, ["N", "CA", "C", "O"]))
    restypes = np.arange(protein.residue_count) % 20
    model = WorkingModel.of(replace(backbone, residue_name=np.array(NAMES)[restypes], header=Header())).model
    chi = likeliest_chi(restypes, np.full(len(restypes), -1.1), np.full(len(restypes), 2.5))
    built = build_side_chains(restypes, backbone.xyz.reshape(-1, 4, 3), chi)
    slot = np.arange(model.atom_count) - model.residue_start[model.residue_of_atom]
    xyz, past_beta = built[model.residue_of_atom, slot], (slot > 4) & (model.atom_name != "OXT")
    topology, _ = build_topology(model, ())
    lengths = np.linalg.norm(xyz[topology.bonds[:, 0]] - xyz[topology.bonds[:, 1]], axis=1)
    for atoms, values, targets in (
        (topology.bonds, lengths, topology.bond_targets),
        (topology.angles, bond_angles(*xyz[topology.angles.T]), topology.angle_targets),
    ):
        own = past_beta[atoms].any(1) & (np.ptp(model.residue_of_atom[atoms], axis=1) == 0)
        assert own.sum() > 100
        assert (np.abs(values - targets[:, 0]) / targets[:, 1])[own].max() < 2
