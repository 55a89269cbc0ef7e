from dataclasses import replace

import numpy as np
import pytest

import cryomend
from cryomend.editing.atoms import add_atoms
from cryomend.library.amino_acids import restypes_of
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains
from cryomend.maps.target import Target
from cryomend.model.model import concatenate
from cryomend.validation.assess import assess_model, reassess_model
from cryomend.validation.result import Validation
from cryomend.validation.scores.torsions import atoms_in_slots, measure_torsions
from cryomend.validation.triage.segments import find_segments

SLIPPED = np.arange(4, 19)


@pytest.fixture(scope="module")
def slipped(protein):
    """A stretch in which each residue sits on the next one's backbone."""
    kinds, torsions = restypes_of(protein.residue_name), measure_torsions(protein)
    slots = atoms_in_slots(protein, kinds)
    chi = likeliest_chi(kinds[SLIPPED], torsions.phi[SLIPPED + 1], torsions.psi[SLIPPED + 1])
    slots[SLIPPED] = build_side_chains(kinds[SLIPPED], slots[SLIPPED + 1, :4] + 0.1, chi)
    xyz, moved = protein.xyz.copy(), np.isin(protein.residue_of_atom, SLIPPED)
    xyz[moved] = slots[SLIPPED][np.isfinite(slots[SLIPPED, :, 0])]
    return replace(protein, xyz=xyz)


@pytest.fixture(scope="module")
def deep(slipped, target):
    return assess_model(slipped, target)


@pytest.mark.parametrize("depth", ["quick", "deep"])
def test_a_right_model_has_nothing_to_look_at(protein, target, depth):
    result = assess_model(protein, target, depth=depth)
    assert result.segments == ()
    assert result.error_probability.max() < 0.5
    assert "not cross-validated" in Validation.of(result).summary().lower()


def test_a_slipped_register_is_found_and_named(slipped, target, deep):
    for result in (assess_model(slipped, target, depth="quick"), deep):
        worst = result.segments[0]
        assert (worst.reason, worst.repair, worst.shift) == ("Sequence probably shifted by 1", "register", 1)
        assert result.error_probability[SLIPPED].mean() > 0.6
        assert result.error_probability[SLIPPED[-1] + 6 :].max() < 0.5
    assert deep.model is slipped


def test_an_end_in_empty_space_is_found(protein, target):
    end = protein.residue_of_atom >= protein.residue_count - 5
    outward = protein.xyz[end].mean(0) - protein.xyz.mean(0)
    model = replace(protein, xyz=protein.xyz + end[:, None] * 7 * outward / np.linalg.norm(outward))
    worst = assess_model(model, target, depth="quick").segments[0]
    assert (worst.last, worst.reason) == (protein.residue_count - 1, "The map shows nothing here")


def test_triage_reads_neither_the_b_column_nor_the_scale_nor_the_test_map(
    slipped, target, density, resolution, half_maps
):
    plain = assess_model(slipped, target, depth="quick")
    model, rescaled = replace(slipped, b=slipped.b * 0), replace(density, values=density.values * 300 + 4)
    other = assess_model(model, Target(rescaled, resolution, half_maps[0]), depth="quick")
    assert other.error_probability == pytest.approx(plain.error_probability, abs=0.01)


def test_rescoring_follows_an_edit_and_keeps_the_rest(deep, protein, slipped, target):
    assert reassess_model(deep, slipped, target).segments == deep.segments
    assert reassess_model(deep, protein, target).segments == ()
    trimmed = reassess_model(deep, slipped.keep_residues(np.arange(slipped.residue_count) > 0), target)
    assert np.mean(trimmed.error_probability == deep.error_probability[1:]) > 0.6


def test_long_runs_are_cut_into_pieces_that_can_be_rebuilt(deep):
    probability = np.full(deep.model.residue_count, 0.9)
    probability[27] = 0.6
    evidence = deep.evidence | {name: np.zeros(len(probability), int) for name in ("shift", "likely_shift")}
    segments = find_segments(deep, probability, evidence, deep.geometry.torsions)
    assert max(segment.last - segment.first for segment in segments) < 25
    assert sorted(r for s in segments for r in range(s.first, s.last + 1)) == list(range(len(probability)))


def odd_models(protein):
    water = protein.keep_atoms(np.arange(protein.atom_count) == 3)
    water = replace(water, xyz=water.xyz + 9, residue_name=np.array(["HOH"]), number=np.array([900]))
    yield protein.keep_atoms(protein.atom_name == "CA")
    yield protein.keep_residues(np.arange(protein.residue_count) == 5)
    yield replace(protein, residue_name=np.full(protein.residue_count, "UNK")).keep_atoms(
        np.isin(protein.atom_name, ("N", "CA", "C", "O", "CB"))
    )
    yield concatenate([protein, water])
    yield concatenate([protein, replace(protein, xyz=protein.xyz + 70, chain=np.full(protein.residue_count, "B"))])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_models_get_a_number_for_every_residue(protein, target):
    for model in odd_models(protein):
        result = assess_model(model, target, depth="quick")
        assert np.isfinite([result.cc, result.qscore, result.error_probability]).all()
        assert len(Validation.of(result).as_json()["residues"]) == model.residue_count
        assert all(result.cc[s.first] < 0.3 for s in result.segments if model.residue_name[s.first] == "HOH")


def test_the_most_occupied_conformer_is_the_one_scored(protein, density, resolution):
    residue = int(np.flatnonzero(protein.residue_name == "PHE")[0])
    side = np.flatnonzero((protein.residue_of_atom == residue) & ~np.isin(protein.atom_name, ["N", "CA", "C", "O"]))
    both, order = add_atoms(protein, side, protein.xyz[side] + 3, protein.atom_name[side])
    astray, right = order >= protein.atom_count, np.isin(order, side)
    both = replace(both, altloc=np.select([astray, right], ["A", "B"], ""), occupancy=1 - 0.8 * astray - 0.2 * right)
    swapped = np.arange(both.atom_count)
    swapped[astray], swapped[right] = np.flatnonzero(right), np.flatnonzero(astray)
    both = replace(both, **{name: getattr(both, name)[swapped] for name in ("xyz", "altloc", "occupancy")})
    scores = [cryomend.validate(each, density, resolution, depth="quick").qscore[residue] for each in (both, protein)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
