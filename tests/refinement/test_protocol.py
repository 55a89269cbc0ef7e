import threading
from dataclasses import replace

import numpy as np
import pytest

import cryomend
from conformations import alpha_errors, conformation_of, refined, slipped, untethered, with_loop_pushed_out
from cryomend.building.search import start_search
from cryomend.engine import tiles
from cryomend.engine.molecule import prepare
from cryomend.engine.relax import relax
from cryomend.engine.settings import Settings
from cryomend.engine.weights import POLISH
from cryomend.maps.simulate import simulate_map
from cryomend.model.chains import joined_to_next
from cryomend.model.geometry import dihedrals
from cryomend.model.model import concatenate, rename_chains
from cryomend.refinement import tasks


def omegas(model):
    n, ca, c = (model.xyz[model.atoms_named(name)] for name in ("N", "CA", "C"))
    return np.degrees(np.abs(dihedrals(ca[:-1], c[:-1], n[1:], ca[1:])))


def test_a_slip_and_a_stray_loop_are_mended(protein, density):
    start = with_loop_pushed_out(slipped(protein, 6, 16, 1), 28, 34)
    assert np.mean(alpha_errors(start, protein) > 2) > 0.3
    outcome = refined(start, density, effort="standard")
    assert alpha_errors(outcome.model, protein).max() < 1
    assert np.array_equal(omegas(outcome.model) < 90, omegas(protein) < 90)
    assert len(outcome.trajectories) > 1


@pytest.mark.parametrize("resolution", [3.5, 6.0])
def test_a_right_model_stays_right_in_a_noisy_map(protein, resolution):
    model = refined(protein, simulate_map(protein, resolution, noise=1.73), resolution).model
    assert alpha_errors(model, protein).max() < 1
    assert np.mean(np.linalg.norm(model.xyz - protein.xyz, axis=1) < 1) > 0.85


@pytest.mark.parametrize("seed", [0, 4, 6])
def test_a_true_cis_proline_is_kept_in_a_rebuilt_loop(protein, seed):
    """The map is of a model that was given a cis bond before its proline."""
    c = conformation_of(protein, simulate_map(protein, 3.5))
    proline = int(np.flatnonzero(protein.residue_name == "PRO")[0])
    alpha, carbon, oxygen, _, _ = c.peptide(proline - 1)
    c.adopt([carbon + 1.25 * (oxygen - carbon), carbon + 0.8 * (alpha - carbon)], c.start[proline - 1] + [1, 3])
    c.minimise(c.stretch(proline - 3, proline + 2), POLISH._replace(density=0.0, hydrogens=0, sterics=4.0), 1000, 0.0)
    truth = replace(c.model, xyz=c.xyz.copy())
    assert np.flatnonzero(omegas(truth) < 30).tolist() == [proline - 1]
    start = with_loop_pushed_out(truth, proline - 3, proline + 2, 3.0)
    model = refined(start, simulate_map(truth, 3.0, noise=0.3), 3.0, effort="standard", seed=seed).model
    assert np.flatnonzero(omegas(model) < 90).tolist() == [proline - 1]


def test_nothing_is_built_or_bonded_across_a_gap(protein, density):
    start = protein.keep_residues((protein.number < 30) | (protein.number > 33))
    start = replace(start, number=np.arange(start.residue_count))
    model = refined(start, density).model
    assert alpha_errors(model, start).max() < 1.5
    assert np.flatnonzero(~joined_to_next(model)).tolist() == [27, start.residue_count - 1]


def test_firm_tethers_do_not_keep_a_slip(protein, density):
    start = slipped(protein, 6, 16, 1)
    c = conformation_of(start, density, tether=np.full(protein.residue_count, 10.0))
    relax(c, c.own)
    start_search(c, Settings(), np.random.default_rng(0)).finish(threading.Event())
    assert alpha_errors(start, protein)[6:17].min() > 2 > alpha_errors(c.molecule.moved(c.xyz).model, protein).max()


def test_a_tail_with_no_density_is_flagged(protein):
    density = simulate_map(protein.keep_residues(protein.number < 47), 3.5, noise=0.5, grid=simulate_map(protein, 3.5))
    outcome = cryomend.refine(protein, density, 3.5, effort="quick")
    assert outcome.unsupported[-5:].all() and not outcome.unsupported[:43].any()
    assert alpha_errors(outcome.model, protein)[:43].max() < 1


def test_a_chain_cut_into_tiles_stays_whole(protein, density, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ATOMS", 150)
    phases = tiles.divide(prepare(protein, Settings())[1])
    assert len(phases) == 2 and sorted(np.concatenate(sum(phases, []))) == list(range(protein.residue_count))
    model = refined(untethered(replace(protein, xyz=protein.xyz + 0.6)), density).model
    bonds = np.linalg.norm(model.xyz[model.atoms_named("C")[:-1]] - model.xyz[model.atoms_named("N")[1:]], axis=1)
    assert np.abs(bonds - 1.335).max() < 0.04
    assert alpha_errors(model, protein).max() < 1


def test_only_a_chain_that_needed_repairs_is_searched_in_every_round(protein, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ATOMS", 500)
    rebuild_tile, searched = tasks.rebuild_tile, set()

    def recorded(task, stop):
        searched.add((task.seed[1], task.tile.name))
        return rebuild_tile(task, stop)

    monkeypatch.setattr(tasks, "rebuild_tile", recorded)
    other = rename_chains(replace(protein, xyz=protein.xyz + (45, 0, 0)), {"A": "B"})
    truth, start = (
        concatenate([one, other]) for one in (protein, with_loop_pushed_out(slipped(protein, 6, 16, 1), 28, 34))
    )
    model = refined(start, simulate_map(truth, 3.5, noise=0.5), effort="standard").model
    assert searched == {(0, 0), (1, 0), (2, 0), (3, 0), (0, 52), (1, 52)}
    assert alpha_errors(model, truth).max() < 1
