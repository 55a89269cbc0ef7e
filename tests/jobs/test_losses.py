"""What the user's model holds comes out of a job, or the summary says why not."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import cryomend
from assemblies import CENTRE, assembly_map, packed_unit
from chemistry import component, residue
from cryomend.editing.atoms import add_atoms, mutate
from cryomend.editing.residues import delete
from cryomend.editing.thread import thread_sequence
from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.chains import joined_to_next
from cryomend.model.geometry import placed_atoms
from cryomend.model.model import concatenate, relabelled, rename_chains, with_header
from cryomend.model.poses import superposition
from cryomend.model.selection import select_residues
from cryomend.refinement.protocol import refine_model
from cryomend.sequence.alignment import letters_of
from cryomend.symmetry.assembly import assembly_of
from cryomend.topology.across import with_links_to_copies
from cryomend.topology.chemistry import with_chemistry
from cryomend.topology.links import declared_bonds
from cryomend.validation.losses import changes_of_composition


def refine(model, density, **options):
    return cryomend.refine(model, density, 3.5, **{"effort": "quick"} | options)


def said(result, text):
    return any(text in note for note in result.notes)


def link_lengths(model):
    return [model.distance(first, second) for first, second, _ in declared_bonds(model)]


def outermost(model, name):
    atoms = np.flatnonzero(model.atom_name == name)
    return atoms[np.linalg.norm(model.xyz[atoms] - model.xyz.mean(0), axis=1).argmax()]


def on_lysine(protein):
    """A glycine whose carbonyl is bonded to the outermost lysine, with no link declared."""
    nz = outermost(protein, "NZ")
    cd, ce = protein.xyz[nz - 2], protein.xyz[nz - 1]
    c = placed_atoms(cd, ce, protein.xyz[nz], 1.33, np.radians(122), np.pi)
    o, alpha = (placed_atoms(ce, protein.xyz[nz], c, *each) for each in ((1.23, 2.14, 0), (1.52, 2.03, np.pi)))
    n = placed_atoms(protein.xyz[nz], c, alpha, 1.46, np.radians(112), np.pi)
    glycine = residue("GLY", ["N", "CA", "C", "O"], list("NCCO"), [n, alpha, c, o], 76, "U")
    return concatenate([protein, replace(glycine, hetero=np.array([False]))])


def test_the_last_check_names_what_was_lost_and_opened(protein):
    torn = replace(protein, xyz=protein.xyz + 2.0 * (protein.residue_of_atom >= 30)[:, None])
    lost, opened = changes_of_composition(protein, torn.keep_residues(np.arange(52) > 1))
    assert "lacks" in lost and lost.endswith("A:2-3.") and "A:31 C to A:32 N" in opened
    assert not changes_of_composition(protein, replace(protein, xyz=protein.xyz + 9))


def test_an_isopeptide_that_only_the_coordinates_show_holds_and_is_written(protein):
    model = on_lysine(protein)
    result = refine(model, simulate_map(model, 3.5, noise=0.3))
    assert link_lengths(result.model) == pytest.approx([1.33], abs=0.08) and not said(result, "open")


def test_a_clash_is_no_bond(protein):
    model = on_lysine(protein)
    n, alpha, c, o = model.xyz[-4:]
    normal = np.cross(alpha - c, o - c)
    askew = c + Rotation.from_rotvec(normal / np.linalg.norm(normal)).apply(model.xyz[-4:] - c)
    assert not with_chemistry(replace(model, xyz=np.concatenate([protein.xyz, askew])))[0].header.links


def test_leaving_atoms_go_with_a_note(protein):
    model = with_chemistry(on_lysine(protein))[0]
    carbons = model.atoms_named("C")[[10, 52]]
    places = [model.xyz[model.atoms_named("N")[11]] + 0.1, model.xyz[outermost(protein, "NZ")] + 0.1]
    clean, [note] = with_chemistry(add_atoms(model, carbons, np.array(places), np.array(["OXT"] * 2))[0])
    assert clean.atom_name.tolist() == model.atom_name.tolist() and "OXT" in note and "A:12,U" in note


def test_a_sugar_gives_up_its_anomeric_oxygen(protein):
    nd2, sugar = outermost(protein, "ND2"), component("NAG")
    c1, o1 = (sugar.xyz[sugar.atom_name == name][0] for name in ("C1", "O1"))
    outwards = placed_atoms(*protein.xyz[[nd2 - 3, nd2 - 2, nd2]], 1.44, np.radians(122), np.pi) - protein.xyz[nd2]
    xyz = Rotation.align_vectors([outwards], [c1 - o1])[0].apply(sugar.xyz - c1) + protein.xyz[nd2] + outwards
    clean, _ = with_chemistry(concatenate([protein, replace(sugar, xyz=xyz)]))
    assert set(sugar.atom_name) - set(clean.atom_name[protein.atom_count :]) == {"O1"} and len(clean.header.links) == 1


def test_what_is_fitted_gets_an_occupancy(protein, density):
    result = refine(replace(protein, occupancy=1.0 * (protein.residue_of_atom % 26 > 4)), density, freeze="A:28-32")
    assert said(result, "A:2-6 had an occupancy of 0")
    assert np.flatnonzero(result.model.residue_mean(result.model.occupancy) < 1).tolist() == list(range(26, 31))


def test_a_deliberate_trim_survives_but_a_bare_backbone_is_built(protein, density):
    core = np.isin(protein.atom_name, ["N", "CA", "C", "O", "CB"])
    trimmed = protein.keep_atoms(core | (protein.residue_name != "LYS")[protein.residue_of_atom])
    updates = []
    result = refine(trimmed, density, progress=cryomend.Progress(updates.append))
    for model in (result.model, *result.ensemble, *(each.model for each in updates if each.model)):
        assert model.atom_name.tolist() == trimmed.atom_name.tolist()
    assert said(result, "stay cut back") and not said(result, "Built")
    for whole in (refine(trimmed, density, build_side_chains=True), refine(protein.keep_atoms(core), density)):
        assert whole.model.atom_count == protein.atom_count and said(whole, "atoms that amino acids lacked")


def test_the_pieces_of_one_protein_become_one_chain(protein, density):
    index = np.arange(52)
    pieces = relabelled(protein, chain=np.where(index < 10, "Ac", np.where(index < 40, "Aa", "Ab")))
    overlapping = rename_chains(protein.take_residues(np.arange(24, 40)), {"A": "Ad"})
    start = concatenate([delete(pieces, np.isin(index, [10, 11, 12, *range(26, 40)])), overlapping])
    result = cryomend.complete(start, density, 3.5, sequence={"a": letters_of(protein.residue_name)})
    assert set(result.model.chain) == {"Ac"} and joined_to_next(result.model)[:-1].all()
    assert np.abs(result.model.xyz[result.model.central_atoms] - protein.xyz[protein.central_atoms]).max() < 1.5
    assert said(result, "pieces of one protein") and not said(result, "not built")


def test_two_copies_of_one_protein_stay_two(protein, density):
    other = rename_chains(replace(protein, xyz=protein.xyz + 80).take_residues(np.arange(30, 52)), {"A": "B"})
    start = concatenate([protein.take_residues(np.arange(30)), other])
    assert set(thread_sequence(start, [("a", letters_of(protein.residue_name))])[0].chain) == {"A", "B"}


@pytest.mark.parametrize("spelled", ["{}", "X", "(XYZ)"])
def test_a_residue_that_stands_for_several_letters_keeps_its_place(protein, density, spelled):
    fused = (protein.residue_of_atom >= 20) & (protein.residue_of_atom <= 22)
    names = [
        f"{name}{1 + n - 20}" for name, n in zip(protein.atom_name[fused], protein.residue_of_atom[fused], strict=True)
    ]
    odd = residue("XYZ", names, protein.element[fused], protein.xyz[fused], 23)
    start = concatenate([protein.take_residues(np.arange(20)), odd, protein.take_residues(np.arange(23, 49))])
    letters = letters_of(protein.residue_name)
    result = cryomend.complete(
        start, density, 3.5, sequence={"a": letters[:20] + spelled.format(letters[20:23]) + letters[23:]}
    )
    model = result.model
    assert model.residue_name.tolist() == [*protein.residue_name[:20], "XYZ", *protein.residue_name[23:]]
    assert (np.diff(model.number) > 0).all() and model.header.sequences["A"] == tuple(model.residue_name)
    assert said(result, "No restraint dictionary describes XYZ") and not said(result, "not built")


def test_the_map_is_not_blamed_for_a_letter_that_cannot_be_built(protein, density):
    letters = letters_of(protein.residue_name)
    start = delete(protein, np.isin(np.arange(52), [10, 11, 12]))
    result = cryomend.complete(start, density, 3.5, sequence={"a": letters[:11] + "X" + letters[12:]})
    assert (
        result.model.residue_count == 51 and said(result, "not among the 20") and not said(result, "the map shows no")
    )


def test_dock_moves_only_the_selection(protein, density):
    stays = rename_chains(replace(protein, xyz=protein.xyz - 70), {"A": "B"})
    model = cryomend.dock(concatenate([replace(protein, xyz=protein.xyz + 50), stays]), density, 3.5, select="A").model
    assert np.abs(model.xyz[: protein.atom_count] - protein.xyz).max() < 1
    assert np.array_equal(model.xyz[protein.atom_count :], stays.xyz)


@pytest.fixture(scope="module")
def trimer(protein):
    unit, operators = packed_unit(protein, "C3")
    return assembly_of(unit, operators), assembly_map(unit, operators, 3.5)


class TestWithSymmetry:
    def test_residues_of_a_later_copy_are_kept(self, trimer):
        whole, density = trimer
        result = refine(delete(whole, select_residues(whole, "A:2-5,A:20-23,B:20-23,B:50-53")), density, symmetry="C3")
        assert result.model.residue_count == 3 * 52 and joined_to_next(result.unit)[:-1].all()
        assert said(result, "Only other copies had A:2-5,A:20-23") and not said(result, "lacks")

    def test_a_later_copy_can_be_frozen_or_selected(self, trimer):
        whole, density = trimer
        start = replace(whole, xyz=whole.xyz + 0.4)
        result = refine(start, density, symmetry="C3", freeze="B:10-20,C:30-35")
        frozen = select_residues(start, "B:10-20")[start.residue_of_atom]
        assert np.array_equal(result.model.xyz[start.atom_index_in(result.model)[frozen]], start.xyz[frozen])
        assert said(result, "C:30-35 are frozen, but had to move")
        unit = refine(start, density, symmetry="C3", select="B:10-20,C:30-35").unit
        changed = unit.residue_mean(np.abs(unit.xyz - start.xyz[unit.atom_index_in(start)]).max(1)) > 0
        assert unit.number[changed].tolist() == [*range(10, 21), *range(30, 36)]

    @pytest.mark.parametrize("whole", [False, True])
    def test_a_disulfide_on_the_axis_holds_and_is_written(self, protein, whole, tmp_path):
        site = protein.residue_of_atom[outermost(protein, "CB")]
        unit = mutate(protein, np.where(np.arange(52) == site, "CYS", protein.residue_name), joined_to_next(protein))
        sulfur = unit.xyz[unit.atoms_named("SG")[site]]
        xyz = Rotation.align_vectors([[1, 0, 0]], [unit.xyz.mean(0) - sulfur])[0].apply(unit.xyz - sulfur)
        unit, operators = replace(unit, xyz=xyz + CENTRE + (1.02, 0, 0)), packed_unit(protein, "C2")[1]
        start = assembly_of(unit, operators) if whole else unit
        if whole:  # too long to be found, so only its record tells
            start = with_chemistry(start)[0]
            start = replace(start, xyz=start.xyz + [[0.9, 0, 0]] * (start.chain == "A")[start.residue_of_atom, None])
        result = refine(start, assembly_map(unit, operators, 3.5), symmetry="C2", out=tmp_path / "out.cif")
        assert link_lengths(cryomend.read_model(tmp_path / "out.cif")) == pytest.approx([2.04], abs=0.1)
        assert cryomend.refine(result.unit, assembly_map(unit, operators, 3.5), 3.5, effort="quick").model.atom_count

    def test_a_strand_that_runs_from_unit_to_unit_stays_whole(self, hairpin):
        backbone = np.char.endswith(hairpin.atom_name, "'")
        here, there = (hairpin.xyz[backbone & np.isin(hairpin.residue_of_atom, pair)] for pair in ([1, 2], [3, 4]))
        step = superposition(here, there)
        operators = np.array([np.linalg.matrix_power(step, power) for power in (0, 1, -1, 2, -2)])
        unit = with_header(hairpin.take_residues(np.array([1, 2])), operators=operators)
        unit = with_links_to_copies(unit, unit)
        target = Target(simulate_map(assembly_of(unit, operators), 3.5, noise=0.3), 3.5, operators=operators)
        with Executor(1) as executor:
            refined = refine_model(unit, target, Settings(effort="quick"), executor, cryomend.Progress()).model
        assert link_lengths(assembly_of(refined, operators)) == pytest.approx([1.6] * 4, abs=0.06)
