"""Each residue gets its own row of a matrix that names none, from any sort of file."""

import io
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from chemistry import component
from cryomend.errors import InputError
from cryomend.model.model import concatenate, rename_chains, with_header
from cryomend.placement.prediction import read_pae


@pytest.fixture
def chain(protein):
    """Residues `first` to `last` of one of two proteins of 52 residues."""

    def make(name, first=1, last=52, other=False):
        names = np.roll(protein.residue_name, int(other))
        whole = with_header(replace(protein, number=np.arange(1, 53), residue_name=names), sequences={})
        return rename_chains(whole.take_residues(np.arange(first - 1, last)), {"A": name})

    return make


@pytest.fixture
def starts(tmp_path):
    """The row of each chain's residue 1, in a matrix that is blank or else shows chains of these sizes."""

    def read(chains, *sizes):
        owner = np.repeat(np.arange(len(sizes)), sizes)
        np.savez_compressed(tmp_path / "pae.npz", pae=np.where(owner[:, None] == owner, 2.0, 25.0))
        row = read_pae(tmp_path / "pae.npz", model := concatenate(chains)).row
        return list(dict.fromkeys(zip(model.chain[row >= 0].tolist(), (row - model.number + 1)[row >= 0], strict=True)))

    return read


DIMER = [("A", 0), ("B", 52)]


@pytest.mark.parametrize("other", [False, True])
def test_chains_trimmed_at_the_start_or_within_keep_their_rows(chain, starts, other):
    assert starts([chain("A", 3, 20), chain("A", 30), chain("B", 9, other=other)], 104) == DIMER


def test_a_trimmed_end_is_found_from_a_copy_a_sequence_or_the_matrix(chain, starts):
    assert starts([chain("A", 1, 40), chain("B")], 104) == DIMER
    assert starts([chain("A", 1, 40), chain("B", 1, 45)], 104) == DIMER
    short, second = chain("A", 1, 40), chain("B", other=True)
    assert starts([with_header(short, sequences={"A": tuple(chain("A").residue_name.tolist())}), second], 104) == DIMER
    assert starts([short, second], 52, 52) == DIMER


def test_copies_of_a_chain_predicted_alone_share_its_rows(chain, starts):
    assert starts([chain("A", 3), chain("B", 1, 45)], 52) == [("A", 0), ("B", 0)]


def test_what_is_ambiguous_is_refused(chain, starts):
    for chains, sizes in (
        ([chain("A", 1, 40), chain("B", other=True)], [104]),  # which chain lost its end?
        ([chain("A", 3), chain("B")], [156]),  # which copy is gone?
        ([chain("B")], [30, 52]),
        ([chain("A", 1, 20), chain("B", 1, 20)], [53]),
    ):
        with pytest.raises(InputError, match="does not tell which"):
            starts(chains, *sizes)


def test_a_bond_in_the_matrix_is_no_chain_s_end(chain, tmp_path):
    np.save(tmp_path / "pae.npy", np.abs(np.arange(52)[:, None] - np.arange(52)))
    with pytest.raises(InputError, match="does not tell which"):
        read_pae(tmp_path / "pae.npy", concatenate([chain("A", 1, 22), chain("B", 1, 22)]))


@pytest.mark.parametrize("first", [1, 4])
def test_each_heavy_atom_of_a_ligand_is_a_token(chain, starts, first):
    chains = [chain("A", first), component("ATP", chain="L", hydrogens=True), chain("B", other=True)]
    assert starts(chains, 104 + 31) == [("A", 0), ("B", 52 + 31)]
    assert starts(chains, 104) == DIMER  # the ligand was added afterwards


@pytest.mark.parametrize("first", [1, 4])
def test_a_modified_residue_is_one_token_or_one_an_atom(chain, starts, first):
    whole = chain("A", first)
    modified = replace(whole, residue_name=np.where(whole.number == 10, "MSE", whole.residue_name))
    extra = np.diff(whole.residue_start)[10 - first] - 1
    assert starts([modified, chain("B", other=True)], 104) == DIMER
    assert starts([modified, chain("B", other=True)], 104 + extra) == [("A", 0), ("A", extra), ("B", 52 + extra)]


def test_arrays_are_read_however_they_are_stored(chain, tmp_path):
    error = np.random.default_rng(0).integers(30, size=(52, 52))
    np.savez(tmp_path / "batch.npz", plddt=error[0], pae=error[None].astype(np.float16))
    np.save(tmp_path / "columns.npy", np.asfortranarray(error, ">f8"))
    for name in ("batch.npz", "columns.npy"):
        np.testing.assert_array_equal(read_pae(tmp_path / name, chain("A")).error, error)


@pytest.mark.parametrize("arrays", [{"ptm": [0.9]}, {"pae": np.ones((5, 52, 52))}, {"pae": np.ones((52, 52), object)}])
def test_other_arrays_and_pickles_are_refused(chain, tmp_path, arrays):
    np.savez(path := tmp_path / "scores.npz", **arrays)
    for content in (path.read_bytes(), path.read_bytes()[:-30]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="scores.npz holds no matrix"):
            read_pae(path, chain("A"))


@pytest.mark.parametrize(("size", "cause"), [(100_000, "over the limit"), (10_000, "no matrix")])
def test_a_false_size_claims_no_memory(chain, tmp_path, size, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (size, size)})
    with zipfile.ZipFile(tmp_path / "pae.npz", "w") as archive:
        archive.writestr("pae.npy", header.getvalue())
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        read_pae(tmp_path / "pae.npz", chain("A"))
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 50e6
