from dataclasses import replace

import numpy as np
import pytest

import cryomend
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import concatenate, rename_chains
from cryomend.model.plddt import plddt_of


@pytest.fixture(scope="module")
def deposited():
    model = read_model(cryomend.demo_files().reference)
    return replace(model, header=replace(model.header, b_column=""))


@pytest.mark.parametrize("full", [1, 100])
def test_plddt_is_recognised_on_either_scale(protein, plddt, full):
    assert plddt_of(replace(protein, b=plddt * full / 100)) == pytest.approx(plddt[protein.central_atoms] / 100)


def test_a_mostly_disordered_prediction_is_recognised(protein, plddt):
    assert plddt_of(replace(protein, b=np.where(plddt > np.percentile(plddt, 70), 90.0, 30.0))) is not None


def test_b_factors_are_not_taken_for_plddt(deposited):
    for b in (deposited.b, deposited.b * 90 / deposited.b.max(), 0 * deposited.b, 0 * deposited.b + 80):
        assert plddt_of(replace(deposited, b=b)) is None


def test_one_odd_chain_does_not_decide(deposited, protein, plddt):
    odd = rename_chains(replace(protein, b=plddt, xyz=protein.xyz + 200), {"A": "Z"})
    assert plddt_of(concatenate([replace(deposited, b=deposited.b * 90 / deposited.b.max()), odd])) is None


@pytest.mark.parametrize(
    ("records", "is_plddt"),
    [
        ("TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION", True),
        ("EXPDTA    ELECTRON MICROSCOPY", False),
        ("TITLE     ALPHAFOLD MODEL\nREMARK   3   PROGRAM     : PHENIX", False),
    ],
)
def test_what_a_file_declares_outranks_its_values(tmp_path, protein, plddt, records, is_plddt):
    write_model(replace(protein, b=130 - plddt if is_plddt else plddt), path := tmp_path / "a.pdb")
    path.write_text(f"{records}\n{path.read_text()}")
    assert (plddt_of(read_model(path)) is not None) == is_plddt


@pytest.mark.parametrize("name", ["out.cif", "out.pdb"])
def test_our_files_say_what_their_b_column_holds(tmp_path, protein, plddt, density, resolution, name):
    for job, holds in ((cryomend.dock, "pLDDT"), (cryomend.fit_b, "B factors")):
        job(replace(protein, b=plddt), density, resolution, out=tmp_path / name)
        assert read_model(tmp_path / name).header.b_column == holds
