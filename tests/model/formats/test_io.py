import gzip
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.errors import InputError
from cryomend.model.formats import io
from cryomend.model.formats.io import read_model, write_model
from cryomend.model.model import ATOM_FIELDS, RESIDUE_FIELDS

TEXT = (Path(__file__).parents[2] / "data" / "small.pdb").read_text()
ATOMS = [line for line in TEXT.splitlines() if line.startswith("ATOM")]
CALCIUM = "HETATM  999 CA    CA A 101       1.000   2.000   3.000  1.00 50.00          CA"


def read(tmp_path, lines, name="a.pdb"):
    (tmp_path / name).write_bytes(lines if isinstance(lines, bytes) else ("\n".join(lines) + "\n").encode())
    return read_model(tmp_path / name)


def assert_same(model, expected, but=()):
    for name in {*ATOM_FIELDS, *RESIDUE_FIELDS, "residue_start"} - set(but):
        np.testing.assert_array_equal(getattr(model, name), getattr(expected, name), name)


def atom_site(model, columns):
    """An mmCIF file with nothing but these columns."""
    residue = model.residue_of_atom
    number = np.where(model.hetero, ".", model.number.astype(str))[residue]
    values = {
        "atom_id": model.atom_name,
        "comp_id": model.residue_name[residue],
        "asym_id": model.chain[residue],
        "seq_id": number,
        **dict(zip(["Cartn_x", "Cartn_y", "Cartn_z"], model.xyz.T, strict=True)),
        "B_iso_or_equiv": model.b,
    }
    names = [f"_atom_site.{columns}_{name}" if name.endswith("_id") else f"_atom_site.{name}" for name in values]
    return ["data_x", "loop_", *names, *(" ".join(map(str, row)) for row in zip(*values.values(), strict=True))]


PDB_DIALECTS = {
    "unit cell": lambda lines: ["CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1", *lines],
    "crystal's cell": lambda lines: ["CRYST1   41.980   41.980   88.920  90.00  90.00 120.00 P 43 21 2", *lines],
    "cell of zero": lambda lines: ["CRYST1    0.000    0.000    0.000   0.00   0.00   0.00", *lines],
    "no element column": lambda lines: [line[:66] for line in lines],
    "left-aligned names": lambda lines: [line[:12] + line[12:16].strip().ljust(4) + line[16:66] for line in lines],
    "old ids": lambda lines: [f"{line[:72]}1AHQ{number:4}" for number, line in enumerate(lines, 98)],
    "Modeller's ids": lambda lines: [f"{line[:72]} 1SG{number:4}" for number, line in enumerate(lines, 2)],
    "no occupancy": lambda lines: [f"{line[:54]}  0.00{line[60:]}" for line in lines],
    "CRLF": lambda lines: "\r\n".join(lines).encode(),
    "CR": lambda lines: "\r".join(lines).encode(),
    "byte-order mark": lambda lines: "\n".join(lines).encode("utf-8-sig"),
    "Latin-1 remark": lambda lines: "\n".join(["TITLE     AT 3.2 Å", *lines]).encode("latin-1"),
    "gzip under a plain name": lambda lines: gzip.compress("\n".join(lines).encode()),
    "TER inside the chain": lambda lines: [*lines[:12], "TER", *lines[12:]],
    "serials overflow": lambda lines: [f"{line[:6]}*****{line[11:]}" for line in lines],
    "Rosetta's scores": lambda lines: [*lines, "#BEGIN_POSE_ENERGIES_TABLE", "label fa_atr total", "MET_1 -1.2 3"],
}


@pytest.mark.parametrize("dialect", PDB_DIALECTS)
def test_pdb_dialects_read_alike(tmp_path, dialect):
    expected = read(tmp_path, [*ATOMS, CALCIUM])
    assert expected.element[expected.atom_name == "CA"].tolist() == ["C"] * 52 + ["CA"]
    assert_same(read(tmp_path, PDB_DIALECTS[dialect]([*ATOMS, CALCIUM]), "A.PDB"), expected)


def test_names_from_simulation_packages(tmp_path, protein):
    text = "\n".join(ATOMS).replace("HIS", "HSD", 10).replace("HIS", "HIE").replace("CYS", "CYX")
    lines = [f"{line[:21]} {line[22:66]}      PROA" for line in text.replace("CD1 ILE", "CD  ILE").splitlines()]
    lines[-3] = lines[-3].replace(" O   ", " OT1 ")
    lines += ["ATOM    900  OH2 TIP3   60       1.000   2.000   3.000  1.00  0.00      SOLV"]
    lines += ["ATOM    901  SOD SOD    61       5.000   2.000   3.000  1.00  0.00      IONS"]
    model = read(tmp_path, lines)
    assert_same(model.keep_residues(model.chain == "PROA"), protein, but=["chain", "residue_id"])
    assert (model.residue_name[-2:].tolist(), model.element[-2:].tolist()) == (["HOH", "NA"], ["O", "NA"])


@pytest.mark.parametrize("oxygens", [("O1", "O2"), ("OC1", "OC2"), ("O", "OT2")])
def test_a_carboxylate_s_oxygens_get_the_pdb_s_names(tmp_path, oxygens):
    lines = [*ATOMS[:3], *(f"{ATOMS[3][:13]}{name:3}{ATOMS[3][16:]}" for name in oxygens)]
    assert read(tmp_path, lines).atom_name.tolist() == ["N", "CA", "C", "O", "OXT"]


def test_homoserine_is_not_taken_for_histidine(tmp_path):
    assert read(tmp_path, [line.replace("SER", "HSE") for line in ATOMS]).residue_name[-1] == "HSE"


@pytest.mark.parametrize("separator", [[], ["TER"]])
@pytest.mark.parametrize("name", [" ", "A"])
def test_two_chains_with_one_name_stay_apart(tmp_path, protein, separator, name):
    lines = [line[:21] + name + line[22:] for line in ATOMS]
    model = read(tmp_path, lines + separator + lines)
    assert model.chain.tolist() == ["A"] * 52 + ["B"] * 52
    assert_same(model.keep_residues(model.chain == "B"), protein, but=["chain", "residue_id"])
    assert "now chain B" in model.header.notes[-1]


def test_a_ligand_with_repeated_names_keeps_its_atoms(tmp_path):
    ligand = [f"HETATM    1  C   UNL A 200    {x:8.3f}   2.000   3.000  1.00  0.00           C" for x in (0, 1.5, 3)]
    assert read(tmp_path, ATOMS + ligand).atom_name[-3:].tolist() == ["C", "C1", "C2"]


def test_waters_listed_last_join_their_chains(tmp_path):
    other = [line[:21] + "B" + line[22:] for line in ATOMS]
    model = read(tmp_path, [*ATOMS, "TER", *other, "TER", CALCIUM])
    assert model.chain.tolist() == ["A"] * 53 + ["B"] * 52
    assert model.element[model.residue_start[52]] == "CA"


def test_the_choice_among_models_is_said(tmp_path, protein):
    model = read(tmp_path, ["MODEL        1", *ATOMS, "ENDMDL", "MODEL        2", *ATOMS[:9], "ENDMDL"])
    assert_same(model, protein)
    assert model.header.notes == ("a.pdb holds 2 models. The first is used.",)


@pytest.mark.parametrize("columns", ["label", "auth"])
def test_mmcif_with_few_columns(tmp_path, protein, columns):
    waters = [f"HETATM    1  O   HOH A{n:4}    {n:8.3f}   2.000   3.000  1.00 50.00           O" for n in (54, 55)]
    expected = read(tmp_path, ATOMS + waters)
    assert_same(read(tmp_path, atom_site(expected, columns), "a.cif"), expected)


def test_atoms_are_found_in_a_later_block_and_under_a_wrong_extension(tmp_path, protein):
    lines = ["data_comp_list", "_chem_comp.id LIG", *atom_site(protein, "label")]
    assert_same(read(tmp_path, lines, "a.pdb"), protein)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "holds no atoms"),
        (["<html>404 Not Found</html>"], "holds no atoms"),
        (["data_comp_LIG", "_chem_comp.id LIG"], "holds no atoms"),
        (["data_x", "loop_", "_atom_site.Cartn_x", "_atom_site.Cartn_y", "1"], "damaged or truncated"),
        ([*ATOMS[:9], ATOMS[9][:44]], "line 10.*truncated"),
        ("\n".join([*ATOMS[:9], ATOMS[9][:62]]).encode(), "truncated"),
        ([ATOMS[0].replace(".", ",")], "line 1: columns"),
        ([" ".join(ATOMS[0].split())], "line 1: columns"),
        ([ATOMS[0][:30] + "     nan" + ATOMS[0][38:]], "N of A:2 .* not a position"),
        ([ATOMS[0].replace("GLY", "'LY")], "calls residue A:2"),
        ([ATOMS[0].replace(" GLY", "'GLY")], "conformer's label"),
        ([*ATOMS[:4], ATOMS[3]], "atom O of GLY A:2 twice"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, lines, cause):
    with pytest.raises(InputError, match=f"a.pdb.*{cause}"):
        read(tmp_path, lines)


def test_too_many_atoms_are_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(io, "MAX_ATOM_COUNT", 100)
    with pytest.raises(InputError, match="over the limit of 100"):
        read(tmp_path, [*ATOMS, "ATOM unreadable"])


@given(st.sampled_from([".pdb", ".cif"]), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=3)), max_size=4))
def test_any_damage_is_survived_or_refused(tmp_path_factory, protein, suffix, edits):
    path = tmp_path_factory.mktemp("fuzz") / f"a{suffix}"
    write_model(protein.take_residues(np.arange(3)), path, 3.0)
    data = bytearray(path.read_bytes())
    for place, replacement in edits:
        data[int(place * len(data)) : int(place * len(data)) + 2] = replacement
    path.write_bytes(data)
    try:
        model = read_model(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        write_model(model, path.with_name("out.cif"), 3.0)
        assert read_model(path.with_name("out.cif")).atom_count == model.atom_count


@given(
    suffix=st.sampled_from([".pdb", ".cif", ".cif.gz"]),
    seed=st.integers(0, 999),
    first=st.integers(-99, 20000),
    chain=st.sampled_from("AZa7"),
)
def test_round_trip(tmp_path_factory, protein, suffix, seed, first, chain):
    random, atoms = np.random.default_rng(seed), protein.atom_count
    step = random.integers(0, 3, 52)
    step[0], step[1::2] = 1, step[1::2] + 1
    model = replace(
        protein,
        xyz=(protein.xyz + random.uniform(-900, 9000, 3)).round(3),
        b=random.uniform(0, 900, atoms).round(2),
        occupancy=random.uniform(0.1, 1, atoms).round(2),
        altloc=random.choice(["", "A"], atoms),
        charge=random.integers(-1, 2, atoms),
        number=first + np.cumsum(step),
        insertion=np.where(step == 0, "A", ""),
        chain=np.full(52, chain),
        residue_id=None,
    )
    path = tmp_path_factory.mktemp("trip") / f"a{suffix}"
    assert write_model(model, path) == ()
    assert_same(read_model(path), model)


def test_public_models_agree_with_gemmi_and_survive_both_formats(public_files, tmp_path):
    for path in sorted((public_files / "formats" / "models").iterdir()):
        model = read_model(path)
        old_style = path.suffix == ".ent"
        theirs = gemmi.read_pdb(str(path), max_line_length=72) if old_style else gemmi.read_structure(str(path))
        np.testing.assert_array_equal(model.xyz, [place.atom.pos.tolist() for place in theirs[0].all()], path.name)
        assert model.element.tolist() == [place.atom.element.name.upper() for place in theirs[0].all()], path.name
        for name in ("a.pdb", "a.cif"):
            write_model(model, tmp_path / name)
            again = read_model(tmp_path / name)
            assert_same(again, model, but=["xyz", "b", "occupancy"])
            np.testing.assert_allclose(again.xyz, model.xyz, atol=1e-3)
            assert len(again.header.links) == len(model.header.links), path.name


@pytest.mark.parametrize("spelling", [{"A": "ADE", "C": "CYT", "G": "GUA", "U": "URA"}, "{}5", "R{}3", "R{}"])
def test_nucleotides_as_simulation_packages_name_them(tmp_path, hairpin, spelling):
    names = [spelling[name] if isinstance(spelling, dict) else spelling.format(name) for name in hairpin.residue_name]
    write_model(replace(hairpin, residue_name=np.array(names)), tmp_path / "rna.pdb")
    assert read_model(tmp_path / "rna.pdb").residue_name.tolist() == hairpin.residue_name.tolist()
    write_model(
        replace(hairpin, residue_name=np.array(names)).keep_atoms(hairpin.atom_name != "O2'"), tmp_path / "dna.pdb"
    )
    assert read_model(tmp_path / "dna.pdb").residue_name.tolist() == ["D" + name for name in hairpin.residue_name]


@pytest.mark.parametrize("names", [("C1", "CL1", "BR1"), ("C", "CL", "BR")])
def test_a_ligand_named_unk_keeps_its_elements(tmp_path, names):
    ligand = [
        f"HETATM    1 {name:4} UNK L 200    {x:8.3f}   2.000   3.000  1.00  0.00          {name.strip('1'):>2}"
        for x, name in zip((0, 1.8, -1.9), names, strict=True)
    ]
    model = read(tmp_path, [*(line.replace("GLY", "UNK") for line in ATOMS), *ligand])
    assert model.element[-3:].tolist() == ["C", "CL", "BR"] and model.residue_name[[0, -1]].tolist() == ["UNK", "UNL"]


def test_conect_gives_links_but_not_a_chain_s_own_bonds_nor_stale_ones(tmp_path, protein):
    x, y, z = protein.xyz[atom := protein.atoms_named("NZ").max()] + (1.4, 0, 0)
    ligand = f"HETATM  900  C1  LIG L 200    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           C"
    serial = [int(line[6:11]) for line in ATOMS]
    pairs = [(900, serial[atom]), (900, serial[0]), (serial[2], serial[4]), (900, 12345)]
    [link] = read(tmp_path, [*ATOMS, ligand, *(f"CONECT{a:5}{b:5}" for a, b in pairs), "CONECT*****"]).header.links
    assert {link.first.atom_name, link.second.atom_name} == {"NZ", "C1"} and link.kind == "covalent"


def test_a_link_given_by_its_labels_alone_is_read(tmp_path, protein):
    columns = [
        f"_struct_conn.ptnr{side}_label_{what}_id" for side in (1, 2) for what in ("asym", "comp", "seq", "atom")
    ]
    ends = f"A GLY 2 N A {protein.residue_name[-1]} {protein.number[-1]} C"
    table = ["loop_", "_struct_conn.id", "_struct_conn.conn_type_id", *columns, f"one covale {ends}"]
    [link] = read(tmp_path, [*atom_site(protein, "label"), *table], "a.cif").header.links
    assert (link.first.number, link.second.number) == (2, protein.number[-1])
