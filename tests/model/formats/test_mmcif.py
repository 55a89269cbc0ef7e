"""Exports are valid under the PDBx dictionary, true of the model, and read back as the same model."""

from dataclasses import replace

import gemmi
import numpy as np
import pytest
from biotite.structure import info

from chemistry import component, magnesium_site
from cryomend.model.formats.categories import rows_of
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import AtomAddress, Link, SeenMap, concatenate, rename_chains, with_header
from cryomend.symmetry.assembly import assembly_of
from cryomend.symmetry.description import parse_symmetry
from cryomend.symmetry.groups import Placed
from pdbx_dictionary import violations

SEEN = (SeenMap("0123456789abcdef", "half1.mrc"),)
DEPOSITED = """
_database_2.database_id PDB _database_2.database_code 9XYZ _database_2.pdbx_DOI 10.2210/pdb9xyz/pdb
_pdbx_database_related.db_name EMDB _pdbx_database_related.db_id EMD-1234 _pdbx_database_related.content_type other
_audit_author.name 'Depositor, A.' _audit_author.pdbx_ordinal 1
_struct.entry_id 9XYZ _struct.title 'A protein'
loop_ _citation.id _citation.title primary 'Their paper' 1 'An older one'
_citation_author.citation_id primary _citation_author.name 'Writer, B.' _citation_author.ordinal 1
_entity_src_gen.entity_id 1 _entity_src_gen.gene_src_common_name amoeba
_struct_ref.id 1 _struct_ref.entity_id 1 _struct_ref.db_name UNP _struct_ref.db_code ABC_DEF _struct_ref.biol_id .
loop_ _struct_ref_seq.align_id _struct_ref_seq.ref_id _struct_ref_seq.pdbx_strand_id _struct_ref_seq.pdbx_PDB_id_code
_struct_ref_seq.seq_align_beg _struct_ref_seq.seq_align_end _struct_ref_seq.db_align_beg _struct_ref_seq.db_align_end
1 1 A 9XYZ 1 52 11 62  2 1 B 9XYZ 1 52 11 62
_exptl.entry_id 9XYZ
"""
CRYSTAL = """_exptl.method 'X-RAY DIFFRACTION' _computing.entry_id 9XYZ _computing.structure_solution PHASER
loop_ _software.name _software.classification _software.pdbx_ordinal XDS 'data reduction' 1 REFMAC refinement 2
"""
MICROSCOPE = """_exptl.method 'ELECTRON MICROSCOPY' _software.name PHENIX _em_admin.entry_id 9XYZ
_em_3d_reconstruction.entry_id 9XYZ _em_3d_reconstruction.id 1 _em_3d_reconstruction.citation_id primary
_em_imaging.entry_id 9XYZ _em_imaging.id 7 _em_imaging.microscope_model 'TFS KRIOS' _em_imaging.specimen_id 3
_em_3d_fitting.id 1 _em_software.id 1 _em_software.name RELION _em_software.fitting_id 5
_em_entity_assembly.id 1 _em_entity_assembly.entity_id_list 1,2
"""


def link(first, first_atom, second, second_atom, kind="covalent"):
    return Link(AtomAddress("A", first, "", first_atom), AtomAddress("A", second, "", second_atom), kind)


def operators_of(symmetry):
    return Placed(parse_symmetry(symmetry), np.eye(3), np.array([40.0, -30.0, 7.0])).operators(2)


def exported(model, tmp_path, resolution=3.5, operators=None):
    write_model(model, tmp_path / "out.cif", resolution, operators)
    return gemmi.cif.read(str(tmp_path / "out.cif"))


def table(document, category, *items):
    return [" ".join(str(row[item]) for item in items) for row in rows_of(document[0], category)]


def with_records(model, tmp_path, records):
    text = exported(model, tmp_path, None).as_string().replace("model\n", "9XYZ\n")
    (tmp_path / "9xyz.cif").write_text(text + records)
    return read_model(tmp_path / "9xyz.cif")


@pytest.fixture(scope="module")
def glycoprotein(protein):
    """Two copies of a forked glycan, their sugars mixed and in different orders, and a lone NAG."""
    trees = [(103, 101, 105, 107, 109), (102, 104, 106, 110, 108)]
    names = dict(zip(trees[0] + trees[1], ("NAG", "NAG", "BMA", "MAN", "FUC") * 2, strict=True))
    sugars = [component(name, (9 * n, 0, 0), number=n) for n, name in sorted((names | {111: "NAG"}).items())]
    links = [link(int(protein.number[protein.residue_name == "ASN"][0]), "ND2", 103, "C1")]
    for root, second, third, mannose, fucose in trees:
        links += [link(root, "O4", second, "C1"), link(third, "C1", second, "O4")]
        links += [link(root, "O6", fucose, "C1"), link(third, "O3", mannose, "C1")]
    return with_header(concatenate([protein, *sugars]), links=tuple(links))


@pytest.fixture(scope="module")
def models(protein, glycoprotein, hairpin):
    """By name, a model and the operators to write with it."""
    rna = concatenate([rename_chains(hairpin, {hairpin.chain[0]: "A"}), *magnesium_site(np.zeros(3))])
    metal = tuple(link(201, "MG", water, "O", "metal") for water in range(202, 208))
    gapped = protein.keep_residues((np.arange(52) < 20) | (np.arange(52) > 23))
    unit = with_header(glycoprotein, maps_seen=SEEN)
    return {
        "protein": (with_header(gapped, sequences={"A": ("MET", *protein.residue_name.tolist())}), None),
        "glycoprotein": (glycoprotein, None),
        "rna": (with_header(rna, links=metal), None),
        "assembly": (assembly_of(unit, operators_of("D2")), None),
        "unit": (unit, operators_of("D2")),
        "filament": (unit, operators_of("helical:22,4.7")),
    }


EVERY_MODEL = pytest.mark.parametrize("name", ["protein", "glycoprotein", "rna", "assembly", "unit", "filament"])


@EVERY_MODEL
@pytest.mark.parametrize("resolution", [None, 3.5])
def test_exports_are_valid(models, tmp_path, name, resolution):
    model, operators = models[name]
    assert violations(exported(model, tmp_path, resolution, operators)) == []


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("_em_3d_reconstruction.image_processing_id", "_em_3d_reconstruction.details", "missing mandatory"),
        ("_em_image_processing.id 1", "_em_image_processing.id 2", "missing parent"),
        ("_em_specimen.", "_unknown.", "missing _em_specimen.id"),
        ("1 MET n", "1 GLY n", "missing parent"),
        ("'identity operation'", "'no operation'", "allowed values"),
    ],
)
def test_the_validator_finds_faults(models, tmp_path, old, new, complaint):
    text = exported(models["protein"][0], tmp_path).as_string()
    assert old in text
    assert complaint in " ".join(violations(gemmi.cif.read_string(text.replace(old, new))))


@EVERY_MODEL
def test_exports_read_back_as_the_same_model(models, tmp_path, name):
    model, operators = models[name]
    exported(model := with_header(model, maps_seen=SEEN), tmp_path, operators=operators)
    again = read_model(tmp_path / "out.cif")
    for field in ("chain", "number", "insertion", "residue_name", "atom_name", "element"):
        np.testing.assert_array_equal(getattr(again, field), getattr(model, field))
    np.testing.assert_allclose(again.xyz, model.xyz, atol=1e-3)
    assert (again.header.links, again.header.maps_seen) == (model.header.links, SEEN)
    assert model.header.sequences.items() <= again.header.sequences.items()
    assert again.header.operators == (None if operators is None else pytest.approx(operators, abs=1e-6))


@pytest.mark.parametrize("name", ["out.cif", "out.pdb"])
def test_a_whole_assembly_records_its_unit_s_maps_and_asks_for_no_copies(models, tmp_path, name):
    write_model(models["assembly"][0], tmp_path / name, 3.5)
    header = read_model(tmp_path / name).header
    assert (header.maps_seen, header.operators) == (SEEN, None)


@pytest.mark.parametrize(
    ("name", "others", "chains"), [("assembly", [], 4), ("unit", ["point"] * 3, 4), ("filament", ["helical"] * 4, 5)]
)
def test_operators_are_typed_and_apply_to_every_molecule(models, tmp_path, name, others, chains):
    document = exported(models[name][0], tmp_path, operators=models[name][1])
    types = table(document, "_pdbx_struct_oper_list.", "type")
    assert types == ["identity operation", *(f"{kind} symmetry operation" for kind in others)]
    (labels,) = table(document, "_pdbx_struct_assembly_gen.", "asym_id_list")
    assert sorted(labels.split(",")) == sorted(set(table(document, "_atom_site.", "label_asym_id")))
    assert table(document, "_pdbx_struct_assembly.", "oligomeric_count") == [str(chains)]


def test_a_unit_without_its_operators_is_not_called_the_assembly(protein, tmp_path):
    document = exported(with_header(protein, operators=operators_of("C3")), tmp_path)
    assert not table(document, "_pdbx_struct_assembly.", "id")


def test_a_forked_glycan_is_one_branched_entity(glycoprotein, tmp_path):
    document = exported(glycoprotein, tmp_path)
    entities = table(document, "_entity.", "id", "type", "pdbx_number_of_molecules")
    assert entities == ["1 polymer 1", "2 branched 2", "3 non-polymer 1"]
    assert table(document, "_pdbx_entity_branch_list.", "comp_id") == ["NAG", "NAG", "BMA", "MAN", "FUC"]
    items = [f"{item}_{end}" for end in "12" for item in ("entity_branch_list_num", "atom_id", "leaving_atom_id")]
    links = table(document, "_pdbx_entity_branch_link.", *items)
    assert links == ["2 C1 O1 1 O4 HO4", "3 C1 O1 2 O4 HO4", "4 C1 O1 3 O3 HO3", "5 C1 O1 1 O6 HO6"]
    scheme = sorted(table(document, "_pdbx_branch_scheme.", "asym_id", "num", "pdb_seq_num"))
    assert [row[-3:] for row in scheme] == ["103", "101", "105", "107", "109", "102", "104", "106", "110", "108"]
    assert [row[0] for row in scheme] == list("BBBBBCCCCC")


def test_a_ring_of_sugars_is_one_entity_too(protein, tmp_path):
    model = concatenate([protein, *(component("GLC", (9 * n, 0, 0), number=100 + n) for n in range(6))])
    links = tuple(link(100 + n, "C1", 100 + (n + 1) % 6, "O4") for n in range(6))
    document = exported(with_header(model, links=links), tmp_path)
    assert table(document, "_entity.", "type") == ["polymer", "branched"]
    assert len(table(document, "_pdbx_entity_branch_link.", "link_id")) == 6
    assert violations(document) == []


@pytest.mark.parametrize("name", ["glycoprotein", "rna"])
def test_components_have_the_pdb_s_types(models, tmp_path, name):
    types = {row["id"]: row["type"].lower() for row in rows_of(exported(models[name][0], tmp_path)[0], "_chem_comp.")}
    assert types == {each: info.link_type(each).lower() for each in models[name][0].residue_name.tolist()}


@pytest.mark.parametrize("experiment", [CRYSTAL, MICROSCOPE])
@pytest.mark.parametrize("resolution", [None, 3.5])
def test_a_deposited_input_is_credited_and_not_impersonated(protein, tmp_path, experiment, resolution):
    model = with_records(protein, tmp_path, DEPOSITED + experiment)
    for _ in range(2):
        document = exported(model, tmp_path, resolution)
        text = document.as_string()
        assert text.upper().count("9XYZ") == 1
        assert table(document, "_pdbx_database_related.", "db_id", "details") == ["9XYZ Starting model"]
        assert not [word for word in ("primary", "Depositor", "EMD-1234") if word in text]
        assert table(document, "_citation.", "id", "title") == ["2 Their paper", "1 An older one"]
        assert table(document, "_citation_author.", "citation_id") == ["2"]
        assert table(document, "_struct_ref_seq.", "pdbx_strand_id", "db_align_beg") == ["A 11"]
        assert violations(document) == []
        model = read_model(tmp_path / "out.cif")


def test_refinement_drops_a_crystal_s_software_and_keeps_a_microscope_s(protein, tmp_path):
    document = exported(with_records(protein, tmp_path, DEPOSITED + CRYSTAL), tmp_path)
    assert table(document, "_software.", "name") == ["cryomend"] and "PHASER" not in document.as_string()
    document = exported(with_records(protein, tmp_path, DEPOSITED + MICROSCOPE), tmp_path)
    assert table(document, "_software.", "name") == ["PHENIX", "cryomend"]
    assert table(document, "_em_imaging.", "id", "microscope_model") == ["7 TFS KRIOS"]
    assert table(document, "_em_image_recording.", "imaging_id") == ["7"]
    assert table(document, "_em_entity_assembly.", "entity_id_list") == ["1"]


def test_a_pdb_file_s_database_reference_gets_labels(protein, tmp_path):
    write_model(replace(protein, number=np.arange(101, 153)), tmp_path / "in.pdb")
    dbref = "DBREF  9XYZ A  103   152  UNP    P12345   ABC_DEF         11     60\n"
    (tmp_path / "in.pdb").write_text(dbref + (tmp_path / "in.pdb").read_text())
    document = exported(read_model(tmp_path / "in.pdb"), tmp_path)
    assert table(document, "_struct_ref_seq.", "seq_align_beg", "seq_align_end", "db_align_beg") == ["3 52 11"]
    assert violations(document) == []
