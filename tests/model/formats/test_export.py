from dataclasses import replace

import gemmi
import numpy as np
import pytest
from biotite.structure.io import pdb, pdbx

from cryomend import __version__
from cryomend.errors import InputError
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import AtomAddress, Header, Link, concatenate, rename_chains

FORMATS = pytest.mark.parametrize("name", ["out.pdb", "out.cif"])
METADATA = """
_struct.entry_id 9XYZ
_struct.title 'A "quoted" title; with <marks>'
_citation.id primary
_citation.title 'Our paper'
_refine.ls_R_factor_R_free 0.25
_exptl.method 'X-RAY DIFFRACTION'
_software.name older
_em_3d_reconstruction.num_particles 12345
_entity_src_gen.entity_id 1
_entity_src_gen.gene_src_common_name amoeba
_pdbx_validate_torsion.id 1
"""


def residues(protein, names, numbers, atom_names=("N", "CA", "C"), chain="A", hetero=False):
    """Residues of any kind, at the places of the protein's backbone."""
    backbone = protein.keep_atoms(np.isin(protein.atom_name, ("N", "CA", "C")[: len(atom_names)]))
    model, count = backbone.take_residues(np.array(numbers)), len(names)
    return replace(
        model,
        residue_name=np.array(names),
        number=np.array(numbers),
        chain=np.full(count, chain),
        hetero=np.full(count, hetero),
        atom_name=np.tile(atom_names, count),
        element=np.tile([name[0] for name in atom_names], count),
        header=Header(),
    )


def block_of(model, tmp_path, **options):
    write_model(model, tmp_path / "out.cif", **options)
    return gemmi.cif.read(str(tmp_path / "out.cif")).sole_block()


def column(block, tag):
    return [gemmi.cif.as_string(value) for value in block.find_values(tag)]


@FORMATS
def test_a_second_parser_finds_the_same_atoms(tmp_path, protein, name):
    ligands = residues(protein, ["LIG", "LIG"], [1, 2], ("C1", "O1'"), "B", hetero=True)
    model = concatenate([protein, ligands, residues(protein, ["HOH"], [9], ("O",), "B", hetero=True)])
    write_model(model, tmp_path / name, resolution=3.5)
    if name.endswith(".pdb"):
        atoms = pdb.PDBFile.read(tmp_path / name).get_structure(1, extra_fields=["b_factor"])
    else:
        atoms = pdbx.get_structure(
            pdbx.CIFFile.read(tmp_path / name), 1, extra_fields=["b_factor"], use_author_fields=True
        )
    np.testing.assert_allclose(np.c_[atoms.coord, atoms.b_factor], np.c_[model.xyz, model.b], atol=1e-3)
    assert (atoms.atom_name.tolist(), atoms.element.tolist()) == (model.atom_name.tolist(), model.element.tolist())
    theirs = (atoms.chain_id, atoms.res_id, atoms.res_name, atoms.hetero)
    for found, ours in zip(theirs, (model.chain, model.number, model.residue_name, model.hetero), strict=True):
        np.testing.assert_array_equal(found, ours[model.residue_of_atom])


def test_labels_follow_the_full_sequence(tmp_path, protein):
    model = residues(protein, ["GLN", "GLY", "ARG", "ARG", "LEU"], [1, 2, 3, 5, 6])
    sequence = ("GLN", "GLY", "ARG", "GLN", "ARG", "LEU")
    block = block_of(replace(model, header=Header(sequences={"A": sequence})), tmp_path)
    assert column(block, "_atom_site.label_seq_id")[::3] == ["1", "2", "3", "5", "6"]
    assert column(block, "_entity_poly_seq.mon_id") == list(sequence)
    assert column(block, "_entity_poly.pdbx_seq_one_letter_code") == ["QGRQRL"]


def test_a_sequence_that_the_atoms_contradict_is_not_written(tmp_path, protein):
    model = replace(residues(protein, ["GLN", "TRP"], [1, 2]), header=Header(sequences={"A": ("GLN", "GLY", "ARG")}))
    assert column(block_of(model, tmp_path), "_entity_poly_seq.mon_id") == ["GLN", "TRP"]


def test_entity_types_need_no_sequence_records(tmp_path, protein):
    rna = residues(protein, ["G", "C", "U"], [1, 2, 3], ("P", "C4'", "O3'"), "R")
    water = residues(protein, ["HOH"], [9], ("O",), "R", hetero=True)
    block = block_of(concatenate([protein, rename_chains(protein, {"A": "B"}), rna, water]), tmp_path)
    assert column(block, "_entity.type") == ["polymer", "polymer", "water"]
    assert column(block, "_entity_poly.type") == ["polypeptide(L)", "polyribonucleotide"]
    assert column(block, "_entity_poly.pdbx_strand_id") == ["A,B", "R"]
    assert column(block, "_struct_asym.id") == ["A", "B", "C", "D"]
    assert set(column(block, "_atom_site.label_entity_id")) == set(column(block, "_entity.id"))


def test_metadata_is_kept_and_stale_statistics_go(tmp_path, protein):
    write_model(protein, tmp_path / "in.cif")
    (tmp_path / "in.cif").write_text((tmp_path / "in.cif").read_text() + METADATA)
    model = read_model(tmp_path / "in.cif")
    block = block_of(model, tmp_path, resolution=3.5)
    assert column(block, "_struct.title") == ['A "quoted" title; with <marks>']
    assert column(block, "_citation.title") == ["Our paper"]
    assert column(block, "_entity_src_gen.gene_src_common_name") == ["amoeba"]
    assert column(block, "_exptl.method") == ["ELECTRON MICROSCOPY"]
    assert column(block, "_software.name") == ["cryomend"]
    assert column(block, "_software.version") == [__version__]
    assert column(block, "_em_3d_reconstruction.resolution") == ["3.5"]
    assert column(block, "_em_3d_reconstruction.num_particles") == ["12345"]
    assert not column(block, "_refine.ls_R_factor_R_free") + column(block, "_pdbx_validate_torsion.id")

    another_protein = replace(model, residue_name=np.full(52, "UNK"))
    assert not column(block_of(another_protein, tmp_path), "_entity_src_gen.gene_src_common_name")


@FORMATS
def test_links_and_operators_come_out_again(tmp_path, protein, name):
    ends = [AtomAddress("A", number, "", atom) for number, atom in ((9, "SG"), (7, "OD1"), (8, "OD2"), (999, "N"))]
    links = (Link(ends[0], ends[1], "covalent"), Link(ends[0], ends[2], "covalent"))
    unwritten = (Link(ends[0], ends[3], "covalent"), Link(ends[1], ends[2], "joined"))
    operators = np.array([np.eye(4), [[-1, 0, 0, 30.5], [0, -1, 0, 4], [0, 0, 1, 0], [0, 0, 0, 1]]])
    write_model(replace(protein, header=Header(links=links + unwritten)), tmp_path / name, operators=operators)
    header = read_model(tmp_path / name).header
    assert header.links == links
    np.testing.assert_allclose(header.operators, operators)
    assembly = gemmi.read_structure(str(tmp_path / name)).assemblies[0]
    assert len(assembly.generators[0].operators) == 2


@FORMATS
def test_conformers_of_different_types_are_kept(tmp_path, protein, name):
    model = residues(protein, ["GLY", "SER", "CYS", "GLY"], [1, 2, 2, 3])
    model = replace(model, altloc=np.repeat(["", "A", "B", ""], 3), occupancy=np.repeat([1, 0.7, 0.3, 1], 3))
    write_model(model, tmp_path / name)
    again = read_model(tmp_path / name)
    for field in ("residue_name", "number", "chain", "altloc", "occupancy"):
        np.testing.assert_array_equal(getattr(again, field), getattr(model, field))


def test_long_names_are_kept_in_mmcif_and_explained_in_pdb(tmp_path, protein):
    chains = [rename_chains(protein, {"A": name}) for name in ("AAA", "AAB", "a", "A")]
    model = concatenate([*chains, residues(protein, ["A1ABC"], [1], ("C1", "C2"), "A", hetero=True)])
    assert write_model(model, tmp_path / "a.cif") == ()
    again = read_model(tmp_path / "a.cif")
    assert (again.chain.tolist(), again.residue_name[-1]) == (model.chain.tolist(), "A1ABC")

    (note,) = write_model(model, tmp_path / "a.pdb")
    assert "chain AAA is B, chain AAB is C, residue name A1ABC is " in note
    assert "REMARK  99 RENAMED: chain AAA is B" in (tmp_path / "a.pdb").read_text()
    assert read_model(tmp_path / "a.pdb").chain[::52].tolist() == ["B", "C", "a", "A", "A"]


def test_pdb_holds_a_hundred_thousand_atoms_in_hundreds_of_chains(tmp_path, protein):
    model = concatenate([rename_chains(protein, {"A": f"X{copy}"}) for copy in range(246)])
    write_model(model, tmp_path / "a.pdb")
    again = read_model(tmp_path / "a.pdb")
    assert (again.atom_count, len(set(again.chain.tolist()))) == (100_368, 246)
    assert "\nATOM  A0000 " in (tmp_path / "a.pdb").read_text()


def test_what_cannot_be_written_is_refused(tmp_path, protein):
    with pytest.raises(InputError, match=r"no room for coordinates.*\.cif"):
        write_model(replace(protein, xyz=protein.xyz - 2000), tmp_path / "a.pdb")
    with pytest.raises(InputError, match="Cannot tell the format"):
        write_model(protein, tmp_path / "a.mrc")
    with pytest.raises(InputError, match="not numbers"):
        write_model(replace(protein, xyz=protein.xyz * np.nan), tmp_path / "a.cif")
    assert not list(tmp_path.iterdir())
