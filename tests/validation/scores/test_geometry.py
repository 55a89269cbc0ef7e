from dataclasses import replace

import numpy as np
import pytest
from biotite import structure
from biotite.structure.io.pdb import PDBFile
from scipy.spatial.transform import Rotation

from cryomend.library.demo import demo_files
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import concatenate
from cryomend.validation.scores.geometry import measure_geometry
from cryomend.validation.scores.torsions import measure_torsions


def shaken(model, size):
    return replace(model, xyz=(model.xyz + np.random.RandomState(0).normal(0, size, model.xyz.shape)).round(3))


def turned(model, atoms, start, end, degrees):
    axis = model.xyz[end] - model.xyz[start]
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * degrees, degrees=True)
    return replace(
        model, xyz=np.where(atoms[:, None], turn.apply(model.xyz - model.xyz[end]) + model.xyz[end], model.xyz)
    )


def test_torsions_equal_biotites(protein, tmp_path):
    write_model(protein, tmp_path / "model.pdb")
    phi, psi, omega = structure.dihedral_backbone(PDBFile.read(tmp_path / "model.pdb").get_structure(model=1))
    ours = measure_torsions(protein)
    for measured, expected in ((ours.phi, phi), (ours.psi, psi), (ours.omega[1:], omega[:-1])):
        assert measured == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_figures_agree_with_cctbx_2025_11_and_servalcat(protein):
    """From benchmarks/agreement.py. The shaken model has no clashscore: probe loses its bonds."""
    good, bad = measure_geometry(protein), measure_geometry(shaken(protein, 0.2))
    assert (good.ramachandran_favoured, good.ramachandran_outliers, good.twisted_peptides) == pytest.approx((98, 0, 0))
    assert (bad.ramachandran_favoured, bad.ramachandran_outliers, bad.twisted_peptides) == pytest.approx((54, 12, 2))
    assert (good.rotamer_outliers, bad.rotamer_outliers) == pytest.approx((6.67, 22.22), abs=2.5)
    assert good.clashscore == pytest.approx(5.04, abs=1.5)
    assert (good.bond_rmsd, bad.bond_rmsd) == pytest.approx((0.009, 0.265), abs=0.001)
    assert (good.angle_rmsd, bad.angle_rmsd) == pytest.approx((1.786, 16.578), abs=0.05)


@pytest.mark.parametrize(("degrees", "cis", "twisted"), [(180, 1, 0), (60, 0, 1), (10, 0, 0)])
def test_cis_and_twisted_peptides(protein, degrees, cis, twisted):
    residue = next(r for r in range(20, 30) if protein.residue_name[r] != "PRO")
    carbon, nitrogen = protein.atoms_named("C")[residue - 1], protein.atoms_named("N")[residue]
    geometry = measure_geometry(turned(protein, protein.residue_of_atom >= residue, carbon, nitrogen, degrees))
    assert (geometry.cis_non_prolines, geometry.twisted_peptides) == (cis, twisted)


def test_an_eclipsed_side_chain_is_an_outlier(protein):
    residue = np.flatnonzero(np.isin(protein.residue_name, ("VAL", "ILE", "THR")))[1]
    beyond = (protein.residue_of_atom == residue) & ~np.isin(protein.atom_name, ("N", "CA", "C", "O"))
    eclipsed = turned(protein, beyond, protein.atoms_named("CA")[residue], protein.atoms_named("CB")[residue], 60)
    changed = measure_torsions(eclipsed).rotamer_outlier & ~measure_torsions(protein).rotamer_outlier
    assert np.flatnonzero(changed).tolist() == [residue]


def test_no_torsion_or_bond_spans_a_gap(protein):
    geometry = measure_geometry(protein.keep_residues(np.abs(np.arange(protein.residue_count) - 20) > 1))
    assert np.isnan([geometry.torsions.psi[18], geometry.torsions.phi[19], geometry.torsions.omega[19]]).all()
    assert geometry.bond_rmsd == pytest.approx(measure_geometry(protein).bond_rmsd, rel=0.1)


def test_atoms_that_the_model_lacks_are_not_judged(protein):
    backbone = measure_geometry(protein.keep_atoms(np.isin(protein.atom_name, ("N", "CA", "C", "O"))))
    assert np.isnan(backbone.rotamer_outliers)
    assert backbone.clashes.sum() <= measure_geometry(protein).clashes.sum()
    assert np.isnan(measure_geometry(protein.keep_atoms(protein.atom_name == "CA")).molprobity_score)


def test_overlapping_chains_clash_only_where_they_meet(protein):
    offset = protein.xyz[protein.xyz[:, 0].argmax()] - protein.xyz[protein.xyz[:, 0].argmin()] + [1.5, 0, 0]
    other = replace(protein, xyz=protein.xyz + offset, chain=np.full(protein.residue_count, "B"))
    extra = measure_geometry(concatenate([protein, other])).clashes - np.tile(measure_geometry(protein).clashes, 2)
    assert extra[protein.residue_of_atom[protein.xyz[:, 0].argmax()]] > 0
    assert np.count_nonzero(extra) <= 6


def test_rama_z_agrees_with_tortoize(protein):
    """Its version 2.0.11 has other reference chains, and differed by 0.7 RMS on 34 models."""
    start = demo_files().model
    models = protein, read_model(start.with_name("haemoglobin_5ni1.pdb")), read_model(start)
    assert [measure_geometry(model).rama_z for model in models] == pytest.approx([-2.13, -4.90, -5.37], abs=1.2)
