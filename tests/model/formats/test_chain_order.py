from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.model.chains import joined_to_next
from cryomend.model.formats.io import read_model, write_model


def lines_of(model, folder):
    write_model(model, folder / "plain.pdb")
    return [line for line in (folder / "plain.pdb").read_text().splitlines() if line.startswith(("ATOM", "HETATM"))]


def read(lines, folder):
    (folder / "a.pdb").write_text("\n".join(lines) + "\n")
    return read_model(folder / "a.pdb")


def in_segment(lines, name, chain="P"):
    return [f"{line[:21]}{chain}{line[22:72]}{name:4}{line[76:]}" for line in lines]


@given(st.permutations(range(6)), st.sets(st.integers(0, 51), max_size=5))
def test_pieces_in_any_order_give_one_model(tmp_path_factory, protein, order, missing):
    folder, model = tmp_path_factory.mktemp("order"), protein.keep_residues(~np.isin(np.arange(52), list(missing)))
    pieces = np.array_split(np.arange(model.residue_count), 6)
    lines = [line for n in order for line in lines_of(model.take_residues(pieces[n]), folder)]
    assert np.array_equal(read(lines, folder).xyz, model.xyz)


def test_a_fusion_partner_keeps_its_place(tmp_path, protein):
    index = np.arange(52)
    number = np.select([index < 20, index < 36], [protein.number, protein.number + 1000], protein.number - 12)
    fusion = replace(protein, number=number).keep_residues(~np.isin(index, [19, 20, 35, 36]))
    assert np.array_equal(read(lines_of(fusion, tmp_path), tmp_path).number, fusion.number)


@pytest.mark.parametrize("restart", [False, True])
def test_bonded_residues_stay_in_one_chain_whatever_their_numbers(tmp_path, protein, restart):
    index = np.arange(52)
    number = protein.number - (25 * (index >= 30) if restart else index == 30)
    lines = lines_of(protein, tmp_path)
    lines = [f"{line[:22]}{number[n]:4}{line[26:]}" for line, n in zip(lines, protein.residue_of_atom, strict=True)]
    model = read(lines, tmp_path)
    assert np.array_equal(model.xyz, protein.xyz) and np.array_equal(model.number, number)
    assert set(model.chain) == {"A"} and joined_to_next(model)[:-1].all()
    assert model.insertion[30] == "A" and "insertion codes" in model.header.notes[0]


@pytest.mark.parametrize("chain", ["P", " "])
@pytest.mark.parametrize("offset", [0, 52, 200])
def test_segments_that_are_molecules_become_chains(tmp_path, protein, chain, offset):
    other = replace(protein, xyz=protein.xyz + 40, number=protein.number + offset)
    lines = in_segment(lines_of(protein, tmp_path), "PROA", chain) + in_segment(
        lines_of(other, tmp_path), "PROB", chain
    )
    assert np.unique(read(lines, tmp_path).chain, return_counts=True)[1].tolist() == [52, 52]


@pytest.mark.parametrize("chain", ["P", " "])
@pytest.mark.parametrize("gap", [0, 4])
def test_segments_of_one_molecule_do_not(tmp_path, protein, chain, gap):
    first, second = (
        lines_of(protein.take_residues(part), tmp_path) for part in (np.arange(20), np.arange(20 + gap, 52))
    )
    model = read(in_segment(first, "PROA", chain) + in_segment(second, "PROB", chain), tmp_path)
    assert len(set(model.chain)) == 1 and model.residue_count == 52 - gap
