import numpy as np
import pytest

from cryomend.editing.residues import delete
from cryomend.model.model import with_header
from cryomend.sequence.alignment import letters_of
from cryomend.sequence.entities import entities_of, records_of


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("B", ("B",)),
        ("chain C", ("C",)),
        ("1abc_D mol:protein length:141", ("D",)),
        ("6YYT_2|Chains B, D[auth E]|nsp8|SARS-CoV-2", ("B", "E")),
        ("5NI1_1|Chain A|Hemoglobin", ("A",)),
        ("sp|P69905|HBA_HUMAN Hemoglobin subunit alpha", ()),
        ("chain 1", ()),
        ("", ()),
    ],
)
def test_a_header_may_name_its_chains(header, names):
    assert entities_of([(header, "MKV")])[0].chain_names == names


def test_copies_count_once():
    entities = entities_of([("A", "MKV"), ("B", "MKL"), ("C", "MKV")])
    assert [entity[1:] for entity in entities] == [("MKV", ("A", "C")), ("MKL", ("B",))]


@pytest.mark.parametrize(
    ("letters", "nucleic"), [("GGCACUUCG", True), ("ACGTN", True), ("TTTT", True), ("GAGAGS", False), ("AAAA", False)]
)
def test_nucleic_acids_are_told_from_proteins(letters, nucleic):
    assert entities_of([("", letters)])[0].is_nucleic == nucleic


def test_a_model_with_no_record_has_an_x_for_each_skipped_number(protein):
    letters, gap = letters_of(protein.residue_name), np.arange(protein.residue_count) // 4 == 2
    assert records_of([with_header(delete(protein, gap), sequences={})])[0][1] == letters[:8] + "XXXX" + letters[12:]
