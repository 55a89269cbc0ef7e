from dataclasses import replace

import numpy as np
import pytest

from chemistry import component, residue
from cryomend.model.chains import is_amino_acid, joined_to_next, with_joins
from cryomend.model.model import concatenate


def breaks(model):
    return np.flatnonzero(~joined_to_next(model)).tolist()


def pulled(model, after, by):
    c, n = model.xyz[model.atoms_named("C")[after]], model.xyz[model.atoms_named("N")[after + 1]]
    shift = by * (n - c) / np.linalg.norm(n - c)
    return replace(model, xyz=model.xyz + (model.residue_of_atom > after)[:, None] * shift)


def test_insertion_codes_and_jumps_in_numbering_are_bonded(protein):
    number, insertion = np.r_[-3:10, 100, 100, 101, 10001:10037], np.where(np.arange(52) == 14, "A", "")
    assert breaks(replace(protein, number=number, insertion=insertion)) == [51]


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("renumbered", [False, True])
def test_any_one_missing_residue_is_a_gap(protein, trace, renumbered):
    model = protein.keep_atoms(protein.atom_name == "CA") if trace else protein
    for missing in range(1, 51):
        gapped = model.keep_residues(np.arange(52) != missing)
        assert breaks(replace(gapped, number=np.arange(51)) if renumbered else gapped) == [missing - 1, 50]


@pytest.mark.parametrize("by", [-0.8, 1.3])
def test_a_strained_bond_joins_consecutive_numbers(protein, by):
    assert breaks(pulled(protein, 20, by)) == [51]


def test_a_stretched_bond_does_not_join_across_a_jump_or_chains(protein):
    later = np.arange(52) > 20
    assert breaks(replace(pulled(protein, 20, 1.3), number=protein.number + 5 * later)) == [20, 51]
    assert breaks(replace(protein, chain=np.where(later, "B", "A"))) == [20, 51]


def test_a_shaken_model_stays_one_chain(protein):
    assert breaks(replace(protein, xyz=protein.xyz + np.random.default_rng(0).normal(0, 0.7, (408, 3)))) == [51]


def test_joins_can_be_said_outright(protein):
    moved, joined = pulled(protein, 20, 12), joined_to_next(protein)
    joined[5] = False
    assert breaks(moved) == [20, 51]
    assert breaks(with_joins(moved, joined)) == [5, 51]
    assert breaks(with_joins(moved, joined).keep_residues(np.arange(52) != 21)) == [5, 20, 50]


def test_amino_acids_are_known_by_name_or_by_bond(protein):
    odd = replace(protein, residue_name=np.where(np.arange(52) == 3, "A1XYZ", protein.residue_name))
    model = concatenate([odd, residue("CA", ["CA"], ["CA"], [(90, 0, 0)]), component("SAH", (0, 90, 0))])
    assert is_amino_acid(model).tolist() == [True] * 52 + [False] * 2
