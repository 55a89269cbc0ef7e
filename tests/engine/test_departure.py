from dataclasses import replace

import numpy as np
import pytest

import cryomend
from conformations import alpha_errors, conformation_of, refined, slipped, untethered
from cryomend.engine.departure import foreign_density
from cryomend.engine.molecule import Home
from cryomend.maps.simulate import simulate_map
from cryomend.model.poses import moved, superposition


def at_home(protein, density, foreign=0.0, support=1.0):
    count = protein.residue_count
    home = Home(protein.xyz[protein.atoms_named("CA")], np.full(count, support), np.full(count, foreign))
    return conformation_of(protein, density, home=home)


def shifted(c, first, last, distance):
    xyz = c.xyz.copy()
    outward = xyz[c.start[first] : c.start[last + 1]].mean(0) - xyz.mean(0)
    xyz[c.start[first] : c.start[last + 1]] += distance * outward / np.linalg.norm(outward)
    return xyz


def test_leaving_home_costs_more_the_further_it_goes_and_a_slip_costs_least(protein, density):
    c = at_home(protein, density)
    costs = [c.departure.cost(shifted(c, 7, 18, distance), c.own) for distance in (0, 0.9, 4, 10, 30)]
    assert costs[0] == costs[1] == 0 and costs[1] < costs[2] < costs[3] < costs[4]
    slip = conformation_of(slipped(protein, 7, 18, 1), density).xyz
    assert 0 < c.departure.cost(slip, c.own) < costs[2] / 3
    assert c.departure.cost(shifted(c, 7, 18, 10), c.stretch(25, 40)) == 0
    free = conformation_of(protein, density)
    assert free.departure.cost(shifted(free, 7, 18, 30), free.own) == 0


@pytest.mark.parametrize("doubt", [{"foreign": 1.0}, {"support": 0.0}])
def test_it_costs_more_beside_foreign_density_and_out_of_empty_space(protein, density, doubt):
    plain, wary = at_home(protein, density), at_home(protein, density, **doubt)
    xyz = shifted(plain, 7, 18, 10)
    assert wary.departure.cost(xyz, wary.own) > 1.5 * plain.departure.cost(xyz, plain.own)


def test_foreign_density_is_what_the_model_leaves_out(protein, density):
    def share(model):
        c = conformation_of(model, density)
        return np.median(foreign_density(c.fields.score, c.xyz, c.xyz[c.start[:-1] + 1]))

    assert share(protein) < 0.05 and share(protein.take_residues(np.arange(26))) > 0.3


def test_a_weak_end_does_not_take_the_density_of_what_is_not_modelled(protein):
    weak = (protein.residue_of_atom >= 16) & (protein.residue_of_atom < 28)
    density = simulate_map(replace(protein, occupancy=np.where(weak, 0.35, 1.0)), 4.0, noise=0.7)
    part = protein.take_residues(np.arange(28))
    unheld = refined(untethered(part), density, 4.0, effort="standard").model
    assert alpha_errors(unheld, part).max() > 5  # so the neighbour's density does lure it
    assert alpha_errors(refined(part, density, 4.0, effort="standard").model, part).max() < 2


@pytest.fixture(scope="module")
def with_unseen_chain():
    """The demo's true model, and a map in which the first 70 residues of chain B have no density."""
    model = cryomend.read_model(cryomend.demo_files().model.with_name("haemoglobin_5ni1.pdb"))
    model = model.keep_residues((model.chain == "B") & ~model.hetero)
    unseen = model.number <= 70
    grid = simulate_map(model, 4.0)
    return model, simulate_map(model.keep_residues(~unseen), 4.0, noise=1.0, grid=grid), unseen


def test_a_part_with_no_density_keeps_its_fold_and_place_and_is_reported(with_unseen_chain):
    model, density, unseen = with_unseen_chain
    result = cryomend.refine(model, density, 4.0, validate=True)
    before, after = (one.xyz[one.atoms_named("CA")][unseen] for one in (model, result.model))
    assert np.linalg.norm(after - before, axis=1).max() < 2.5
    assert np.sqrt(((moved(after, superposition(after, before)) - before) ** 2).sum(1).mean()) < 1
    assert result.unsupported[unseen].mean() > 0.85 and result.unsupported[~unseen].sum() <= 2
    assert "The map shows nothing at B:" in result.summary()
    assert result.validation.segments[0].repair == "delete"


def test_trim_removes_what_the_map_does_not_show_but_for_what_is_frozen(with_unseen_chain, tmp_path):
    model, density, unseen = with_unseen_chain
    result = cryomend.refine(model, density, 4.0, trim=True, freeze="B:1-10", effort="quick", out=tmp_path / "out.cif")
    left = set(cryomend.read_model(tmp_path / "out.cif").number.tolist())
    assert left >= {*range(1, 11), *range(74, 147)} and len(left & set(range(11, 71))) <= 8
    assert f"Removed {model.residue_count - len(left)} residues" in result.summary()
    assert all(member.residue_count == len(left) for member in result.ensemble)
