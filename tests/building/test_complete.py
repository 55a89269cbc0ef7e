from dataclasses import replace

import numpy as np
import pytest

from conformations import alpha_errors
from cryomend.building.complete import complete_model
from cryomend.editing.gaps import find_gaps
from cryomend.engine import tiles
from cryomend.engine.settings import Settings
from cryomend.executor.cores import using_cores
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.chains import joined_to_next
from cryomend.model.model import concatenate, rename_chains
from cryomend.progress import Progress


def with_sequence(model, names):
    return replace(model, header=replace(model.header, sequences={"A": tuple(names)}))


def completed(model, density):
    return complete_model(model, Target(density, 3.5), Settings(), Progress())


@pytest.mark.parametrize("first, last", [(27, 36), (2, 17), (48, 53)])
def test_gaps_and_termini_are_built_in_their_density(protein, density, first, last):
    partial = with_sequence(protein, protein.residue_name).keep_residues(
        (protein.number < first) | (protein.number > last)
    )
    model, notes = completed(partial, density)
    assert model.number.tolist() == protein.number.tolist() and joined_to_next(model)[:-1].all()
    assert np.mean(alpha_errors(model, protein) < 1) > 0.95
    assert notes == (f"Built {last - first + 1} residues: A:{first}-{last}.",)


def test_nothing_is_built_where_the_map_shows_nothing(protein, density):
    model, notes = completed(with_sequence(protein, ["HIS"] * 20 + [*protein.residue_name] + ["LYS"] * 200), density)
    assert model.residue_count <= protein.residue_count + 1
    assert "not built" in notes[-1]


def test_only_gaps_beside_a_selection_are_built(protein, density):
    partial = with_sequence(protein, protein.residue_name).keep_residues(~np.isin(protein.number, (12, 13, 31, 32)))
    movable = np.abs(partial.number - 31.5) < 5
    model, _ = completed(replace(partial, movable=movable), density)
    assert sorted(set(protein.number) - set(model.number)) == [12, 13]
    frozen = np.isin(model.number, partial.number[~movable])
    assert np.array_equal(model.keep_residues(frozen).xyz, partial.keep_residues(~movable).xyz)


def test_a_gap_is_found_by_alignment_where_the_numbers_jump_too_far(protein):
    partial = with_sequence(protein, protein.residue_name).keep_residues(~np.isin(protein.number, (20, 21, 22)))
    (gap,) = find_gaps(replace(partial, number=np.where(partial.number > 20, partial.number + 100, partial.number)))
    assert gap.names == ("HIS", "GLN", "HIS") and gap.numbers == (20, 21, 22)


def test_distant_chains_are_built_alike_on_any_number_of_cores(protein, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ATOMS", 500)
    first = with_sequence(protein, protein.residue_name)
    pair = concatenate([first, rename_chains(replace(first, xyz=first.xyz + (45, 0, 0)), {"A": "B"})])
    partial, density = pair.keep_residues((pair.number < 28) | (pair.number > 33)), simulate_map(pair, 3.5, noise=0.5)
    alone = completed(partial, density)[0]
    with using_cores(2):
        together = completed(partial, density)[0]
    assert np.array_equal(alone.xyz, together.xyz)
    assert np.mean(alpha_errors(together, pair) < 1) > 0.95
