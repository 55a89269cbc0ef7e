import json
from dataclasses import replace

import gemmi
import numpy as np
import pytest
from scipy import ndimage

import cryomend
from building_cases import right_share, tumbled
from cryomend.cli.main import main
from cryomend.editing.atoms import mutate, unnamed
from cryomend.editing.residues import copy_as, delete
from cryomend.errors import InputError, PlacementError
from cryomend.maps.simulate import simulate_map
from cryomend.model.chains import is_nucleotide, joined_to_next
from cryomend.model.formats.io import write_model
from cryomend.model.model import concatenate, relabelled, rename_chains
from cryomend.model.poses import moved, poses_about
from cryomend.sequence.alignment import letters_of
from cryomend.symmetry.assembly import assembly_of
from pdbx_dictionary import violations

TAG, TAIL = "MHHHHHHSSGENLYFQG", "NGSDEQENN"
UNRELATED = "MGRARDAILDALENLTAEELKKFKLKLLSVPLREGYGRIPRGALLSMDALDLTDKLVSFYLETYGAELTANVLRDMGLQEMAGQLQAATHQ"


@pytest.fixture(scope="module")
def construct(protein):
    return {"B": TAG + letters_of(protein.residue_name) + TAIL}


def build(*arguments, **options):
    return cryomend.build(*arguments, effort="quick", **options)


def said(result, text):
    return any(text in note for note in result.notes)


def shifted(model, shift, chain):
    return copy_as(replace(model, xyz=model.xyz + shift), dict.fromkeys(model.chain.tolist(), chain))


def stretch(model, first, end):
    index = np.arange(model.residue_count)
    return delete(model, (index < first) | (index >= end))


def test_a_chain_is_whole_and_named_and_numbered_by_its_sequence(
    files, protein, construct, resolution, tmp_path, capsys
):
    (tmp_path / "s.fasta").write_text(f">B\n{construct['B']}\n>RNA\nGGCACUUCGGUGCC\n>other\n{UNRELATED}\n")
    words = ["build", files.map, "-r", resolution, "--sequence", tmp_path / "s.fasta", "--effort", "quick"]
    assert main([*map(str, words), "--out", str(tmp_path / "out.cif"), "--json", str(tmp_path / "out.json")]) == 0
    model, printed = cryomend.read_model(tmp_path / "out.cif"), capsys.readouterr().out
    assert right_share(model, protein) > 0.9 and set(model.chain) == {"B"} and joined_to_next(model)[:-1].all()
    assert len(TAG) <= model.number.min() and model.number.max() <= len(TAG) + protein.residue_count + 1
    assert len(model.header.sequences["B"]) == len(construct["B"])
    assert "Not found in the map: 'other'" in printed and "were not traced: 'RNA'" in printed
    assert json.loads((tmp_path / "out.json").read_text())["cc_mask"] > 0.7
    assert not list(tmp_path.glob("*.checkpoints"))


def test_a_seed_gives_the_same_model_on_any_number_of_threads(density, construct, resolution):
    one, two = (build(density, resolution, sequence=construct, threads=count).model for count in (1, 2))
    assert np.array_equal(one.xyz, two.xyz)


@pytest.mark.parametrize("blur", [0, 1.0])
def test_noise_gives_no_model(density, construct, resolution, blur):
    noise = np.random.default_rng(0).normal(size=density.values.shape).astype(np.float32)
    with pytest.raises(PlacementError, match="No protein chain could be traced"):
        build(replace(density, values=ndimage.gaussian_filter(noise, blur)), resolution, sequence=construct)


def test_an_unrelated_sequence_names_nothing_and_the_right_one_then_does(density, protein, construct, resolution):
    result = build(density, resolution, sequence={"other": UNRELATED})
    assert set(result.model.residue_name) == {"UNK"} and said(result, "No given sequence fits")
    assert result.model.residue_count > 0.8 * protein.residue_count
    assert right_share(build(density, resolution, sequence=construct, models=[result.model]).model, protein) > 0.9


def test_a_mirrored_map_is_built_in_the_other_hand(density, protein, construct, resolution, tmp_path):
    (tmp_path / "out_flipped.mrc").write_text("the user's")
    result = build(density.mirrored(), resolution, sequence=construct, out=tmp_path / "out.pdb")
    assert said(result, "mirrored") and right_share(result.model, protein) > 0.9
    assert np.array_equal(cryomend.read_map(result.written[1]).values, density.values)
    assert (tmp_path / "out_flipped.mrc").read_text() == "the user's"


@pytest.mark.parametrize("coarse", [3.5, 7.0])
def test_every_copy_of_a_part_is_found_and_an_absent_part_is_named(protein, hairpin, construct, coarse):
    truth = concatenate([protein, shifted(protein, (30, 0, 0), "C"), shifted(protein, (0, 32, 0), "D")])
    parts = [tumbled(protein, 2), tumbled(hairpin, 3)]
    result = build(simulate_map(truth, coarse, noise=0.3), coarse, sequence=construct, models=parts)
    assert right_share(result.model, truth) > 0.9 and len(set(result.model.chain)) == 3
    assert said(result, "No place was found for hairpin.pdb")


def test_rna_is_docked_beside_a_traced_protein(protein, hairpin, construct, resolution):
    rna = shifted(hairpin, protein.xyz.mean(0) - hairpin.xyz.mean(0) + (30, 0, 0), "R")
    density = simulate_map(concatenate([protein, rna]), resolution, noise=0.3)
    model = build(density, resolution, sequence=construct, models=[tumbled(hairpin, 1)]).model
    assert right_share(model, protein) > 0.9 and right_share(model, rna) == 1
    assert (~is_nucleotide(model)).sum() <= protein.residue_count + 2


def test_a_paralog_is_not_named_by_the_sequence_of_another(protein, construct):
    swapped = np.where(np.arange(protein.residue_count) % 3 > 0, np.roll(protein.residue_name, 7), protein.residue_name)
    paralog = shifted(mutate(protein, swapped, joined_to_next(protein)), (32, 0, 0), "C")
    density = simulate_map(concatenate([protein, paralog]), 3.0, noise=0.3)
    model = build(density, 3.0, sequence=construct, models=[tumbled(protein, 1)]).model
    assert right_share(model, protein) > 0.9
    assert np.sum(model.residue_name != "UNK") <= protein.residue_count + 2


def test_pieces_in_place_stay_and_are_joined(density, protein, construct, resolution):
    first, second = stretch(protein, 0, 18), stretch(protein, 30, 48)
    second = relabelled(rename_chains(second, {str(second.chain[0]): "Z"}), number=np.arange(18) + 1)
    model = build(density, resolution, sequence=construct, models=[first, second]).model
    assert right_share(model, protein) > 0.9 and len(set(model.chain)) == 1 and joined_to_next(model)[:-1].all()
    assert (first.index_in(model) >= 0).all()


def test_what_a_part_has_outside_the_density_is_left_out(protein, construct, resolution):
    shown = stretch(protein, 0, 36)
    result = build(simulate_map(shown, resolution, noise=0.3), resolution, sequence=construct, models=[protein])
    assert right_share(result.model, shown) > 0.9 and result.model.residue_count < 42 and said(result, "Removed")


@pytest.mark.parametrize("symmetry", ["C3", "auto"])
def test_with_symmetry_one_unit_is_built(protein, construct, resolution, symmetry):
    unit = replace(protein, xyz=protein.xyz - protein.xyz.mean(0) + (19, 0, 0))
    turns = [[[np.cos(a), -np.sin(a), 0], [np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in np.arange(3) * 2 * np.pi / 3]
    ring = assembly_of(unit, poses_about(np.zeros(3), np.array(turns), np.zeros(3)))
    result = build(simulate_map(ring, resolution, noise=0.3), resolution, sequence=construct, symmetry=symmetry)
    assert len(result.operators) == 3 and len(set(result.unit.chain)) == 1 and right_share(result.model, ring) > 0.9
    assert result.model.xyz == pytest.approx(moved(result.unit.xyz, result.operators).reshape(-1, 3))


def test_a_neighbour_that_the_box_cuts_is_left_out(protein, construct, resolution):
    neighbour = shifted(protein, (30, 0, 0), "C")
    density = simulate_map(concatenate([protein, neighbour]), resolution, noise=0.3)
    planes = int((np.quantile(neighbour.xyz[:, 0], 0.65) - density.origin[0]) / density.voxel[0])
    result = build(replace(density, values=density.values[:planes]), resolution, sequence=construct)
    assert right_share(result.model, protein) > 0.9 and result.model.residue_count < protein.residue_count + 10


def test_refining_with_the_sequence_keeps_what_was_left_unnamed(density, construct, resolution, tmp_path):
    built = build(density, resolution, sequence=construct).model
    write_model(unnamed(built, np.arange(built.residue_count) // 5 == 4), path := tmp_path / "built.cif")
    built = cryomend.read_model(path)
    assert len(built.header.sequences["B"]) == len(construct["B"]) and not violations(gemmi.cif.read(str(path)))
    refined = cryomend.refine(built, density, resolution, sequence=construct, effort="quick").model
    assert np.array_equal(refined.residue_name[built.index_in(refined)], built.residue_name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"near": (1, 2)}, "not a point"),
        ({"near": (900, 0, 0)}, "no density"),
        ({"sequence": {"titin": "ACDEFGHIKL" * 10_001}}, "the limit is 100,000"),
        ({"symmetry": "model"}, "No model lies in the map"),
        ({"symmetry": "C5"}, "does not have C5"),
        ({"resolution": 8.0}, "too coarse to trace"),
        ({"out": "model.txt"}, "End it in"),
    ],
)
def test_what_cannot_be_built_is_refused(density, construct, resolution, options, message):
    with pytest.raises(InputError, match=message):
        build(density, **{"resolution": resolution, "sequence": construct} | options)


def test_an_empty_map_is_refused(density, resolution):
    with pytest.raises(PlacementError, match="no density"):
        build(replace(density, values=np.ones_like(density.values)), resolution)
