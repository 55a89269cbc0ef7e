import gemmi
import numpy as np

from chemistry import component
from cryomend.model.formats.io import read_model
from cryomend.model.secondary import secondary_structure


def test_a_helix_and_a_hairpin_are_found_with_or_without_the_backbone(protein):
    for model in (protein, protein.keep_atoms(protein.atom_name == "CA")):
        found = "".join(secondary_structure(model))
        assert found[7:16] == "H" * 9 and found[23:26] == found[34:37] == "EEE"
        assert found[30:32] == found[42:44] == "--"


def test_a_lone_strand_is_no_sheet(protein):
    assert set(secondary_structure(protein.take_residues(np.arange(20, 30)))) == {"-"}


def test_ligands_have_none():
    assert secondary_structure(component("ATP")).tolist() == ["-"]


def test_it_agrees_with_the_pdb_s_records(public_files):
    path = public_files / "formats/models/2d0f.pdb"
    structure, model = gemmi.read_structure(str(path)), read_model(path)
    found = secondary_structure(model)

    def within(ranges, trim):
        return (
            sum(
                (model.number >= r.start.res_id.seqid.num + trim) & (model.number <= r.end.res_id.seqid.num - trim)
                for r in ranges
            )
            > 0
        )

    strands = [strand for sheet in structure.sheets for strand in sheet.strands]
    for kind, ranges, trim in (("H", structure.helices, 1), ("E", strands, 0)):  # a helix's record includes its caps
        recorded = within(ranges, trim) & ~model.hetero
        assert (found[recorded] == kind).mean() > 0.85 and recorded[found == kind].mean() > 0.85
