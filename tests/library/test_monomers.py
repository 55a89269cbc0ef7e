import zipfile
from dataclasses import replace

import pytest

from chemistry import component, deviations, prepared
from cryomend.errors import InputError
from cryomend.library.monomers import monomer_library
from cryomend.library.restraint_cif import Term, modified, parse_dictionary
from cryomend.library.tables import resource_path
from cryomend.model.model import AtomAddress, Header, Link, concatenate
from cryomend.topology.templates import residue_template

ETHANEDIOL = """data_comp_{name}
loop_
_chem_comp_atom.comp_id _chem_comp_atom.atom_id _chem_comp_atom.type_symbol
{name} C1 C  {name} O1 O  {name} C2 C  {name} O2 O
loop_
_chem_comp_bond.comp_id _chem_comp_bond.atom_id_1 _chem_comp_bond.atom_id_2
_chem_comp_bond.value_dist _chem_comp_bond.value_dist_esd
{name} C1 O1 1.42 0.02  {name} C1 C2 {length} 0.02  {name} C2 O2 1.42 0.02
"""
LINK = """data_link_list
loop_
_chem_link.id _chem_link.comp_id_1 _chem_link.mod_id_1 _chem_link.comp_id_2 _chem_link.mod_id_2
mine EDO . EDO longer
data_link_mine
_chem_link_bond.link_id mine
_chem_link_bond.atom_1_comp_id 1 _chem_link_bond.atom_id_1 O2
_chem_link_bond.atom_2_comp_id 2 _chem_link_bond.atom_id_2 C1
_chem_link_bond.value_dist 1.471 _chem_link_bond.value_dist_esd 0.02
data_mod_longer
loop_
_chem_mod_bond.mod_id _chem_mod_bond.function _chem_mod_bond.atom_id_1 _chem_mod_bond.atom_id_2
_chem_mod_bond.new_value_dist _chem_mod_bond.new_value_dist_esd
longer change C2 C1 1.611 0.02
"""


def bond_lengths(model, *files):
    _, topology, notes = prepared(model, tuple(map(str, files)))
    assert not notes
    return topology.bond_targets[:, 0].tolist()


@pytest.mark.filterwarnings("ignore:The coordinates are missing")
def test_every_bundled_monomer_has_the_pdb_s_names_and_hands():
    with zipfile.ZipFile(resource_path("monomers.zip")) as archive:
        names = [name[9:-5] for name in archive.namelist() if name.startswith("monomers/")]
    assert len(names) > 300
    for name in sorted(set(names) - {"UNX"}):
        model = component(name)
        template = residue_template(monomer_library(), name, tuple(model.atom_name.tolist()), (), (), "")
        found = deviations(model.xyz, template)
        assert found["bonds"].max(initial=0) < 0.4, name
        assert found["torsions"][template.torsion_targets[:, 2] == 1].max(initial=0) < 45, name


@pytest.mark.parametrize("name", ["EDO", "A1ABC"])
def test_a_user_s_file_comes_first_however_it_was_saved(tmp_path, name):
    path = tmp_path / "ligand.CIF"
    for length in (1.555, 1.666):
        path.write_bytes(ETHANEDIOL.format(name=name, length=length).replace("\n", "\r\n").encode("utf-8-sig"))
        assert length in bond_lengths(component("EDO", called=name), path)


def test_an_installed_library_is_used(tmp_path, monkeypatch):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/XYZ.cif").write_text(ETHANEDIOL.format(name="XYZ", length=1.555))
    monkeypatch.setenv("CLIBD_MON", str(tmp_path))
    assert 1.555 in bond_lengths(concatenate([component("EDO", called="XYZ"), component("ATP", (20, 0, 0))]))


def test_a_user_s_link_and_its_modification_apply(tmp_path):
    (tmp_path / "link.cif").write_text(LINK)
    pair = concatenate([component("EDO", number=1), component("EDO", (4.5, 0, 0), number=2)])
    link = Link(AtomAddress("A", 2, "", "C1"), AtomAddress("A", 1, "", "O2"), "covalent")
    found = bond_lengths(replace(pair, header=Header(links=(link,))), tmp_path / "link.cif")
    assert found.count(1.471) == found.count(1.611) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ATOM      1  N   GLY A   2", "not a restraint dictionary"),
        (ETHANEDIOL.format(name="EDO", length="long"), "not a restraint dictionary"),
        (ETHANEDIOL.format(name="EDO", length=15.3), "15.3 ± 0.02 for the bond C1 C2 of EDO"),
        (ETHANEDIOL.format(name="EDO", length=1.5).replace("value_dist", "other"), "no bond lengths"),
        (ETHANEDIOL.format(name="EDO", length=1.5).replace("bond.comp_id", "bond.id"), "no 'comp_id'"),
        ("", "bad.cif"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.cif").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        monomer_library((str(tmp_path / "bad.cif"),))
    assert "bad.cif" in str(error.value)


LISTED = "data_comp_list\nloop_ _chem_comp.id _chem_comp.name _chem_comp.group\nLIG 'a diol   ' {group}\n"
LIGAND = ETHANEDIOL.format(name="LIG", length=1.555)
LAYOUTS = {
    "acedrg": LISTED + LIGAND.replace("LIG\n", "LIG\n_chem_comp.pdbx_type HETAIN\n", 1),
    "twice": LISTED + LIGAND.replace("LIG\n", "LIG\n_chem_comp.id LIG _chem_comp.type other\n", 1),
    "elbow": "# eLBOW\n" + LISTED + LIGAND + "loop_ _chem_comp_tor.comp_id _chem_comp_tor.id\n",
    "grade": LISTED + LIGAND.replace("_esd", "_esd _chem_comp_bond.source_value_dist").replace("0.02", "0.02 Mogul"),
    "libcheck": "global_\n_lib_name ?\n_lib_version ?\n" + LISTED + LIGAND,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_program_s_layout_gives_the_same_monomer(tmp_path, layout):
    (tmp_path / "LIG.cif").write_text(LAYOUTS[layout].format(group="L-peptide"))
    found = monomer_library((str(tmp_path / "LIG.cif"),)).monomer("LIG")
    assert found == ("peptide", parse_dictionary(LIGAND).monomers["LIG"].terms)


def test_a_modification_deletes_whichever_way_round_it_names_the_atoms():
    terms = parse_dictionary(ETHANEDIOL.format(name="EDO", length=1.5)).monomers["EDO"].terms
    kept = modified(terms, (Term("bond", ("O1", "C1"), action="delete"),))
    assert [term.atoms for term in kept if term.kind == "bond"] == [("C1", "C2"), ("C2", "O2")]
