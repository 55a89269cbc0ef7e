from dataclasses import replace

import numpy as np
import pytest

from cryomend.editing.thread import thread_sequence
from cryomend.errors import InputError
from cryomend.library.amino_acids import ATOM_NAMES, restypes_of
from cryomend.library.demo import demo_files
from cryomend.model.chains import is_amino_acid, joined_to_next
from cryomend.model.formats.io import read_model
from cryomend.sequence.alignment import letters_of

DIMER = read_model(demo_files().reference)
ALPHA = DIMER.keep_residues(DIMER.chain == "A")
ALPHA_LETTERS, BETA_LETTERS = (letters_of(DIMER.residue_name[(DIMER.chain == c) & ~DIMER.hetero]) for c in "AB")
# Sperm whale myoglobin, a quarter identical to the α chain.
MYOGLOBIN = (
    "VLSEGEWQLVLHVWAKVEADVAGHGQDILIRLFKSHPETLEKFDRFKHLKTEAEMKASEDLKKHGVTVLTALGAILKKKGHHEAELKPLAQSHATKHKIPIKYLEFISEA"
    "IIHVLHSRHPGDFGADAQGAMNKALELFRKDIAAKYKELGYQG"
)
LYSOZYME = (
    "KVFGRCELAAAMKRHGLDNYRGYSLGNWVCAAKFESNFNTQATNRNTDGSTDYGILQINSRWWCNDGRTPGSRNLCNIPCSALLSSDITASVNCAKKIVSDGNGMNAWVA"
    "WRNRCKGTDVQAWIRGCRL"
)


def new_number(threaded, old):
    found = np.flatnonzero((threaded.xyz == ALPHA.xyz[ALPHA.atoms_named("CA")[old - 1]]).all(1))
    return threaded.number[threaded.residue_of_atom[found]].tolist()


@pytest.mark.parametrize(("letters", "landmarks"), [(BETA_LETTERS, [15, 63, 92, 130]), (MYOGLOBIN, [14, 64, 93, 131])])
def test_a_homolog_gets_the_targets_residues_in_the_known_register(letters, landmarks):
    threaded, _ = thread_sequence(ALPHA, [("target", letters)])
    assert [new_number(threaded, old) for old in (14, 58, 87, 125)] == [[number] for number in landmarks]
    protein = threaded.keep_residues(is_amino_acid(threaded))
    assert protein.residue_count > 120
    assert letters_of(protein.residue_name) == "".join(letters[number - 1] for number in protein.number)
    assert letters_of(np.array(threaded.header.sequences["A"])) == letters
    assert protein.atom_name.tolist() == [
        name for restype in restypes_of(protein.residue_name) for name in ATOM_NAMES[restype]
    ]
    steps, ca = np.diff(protein.number), protein.xyz[protein.atom_name == "CA"]
    assert np.array_equal(joined_to_next(protein)[:-1], steps == 1)
    assert (np.linalg.norm(np.diff(ca, axis=0), axis=1) < 3.2 * steps)[steps > 1].all()
    (link,) = threaded.header.links
    assert (link.first.number, link.second.number) == (landmarks[2], 201)


@pytest.mark.parametrize("renumber", [lambda numbers: numbers + 30, lambda numbers: np.arange(len(numbers))])
def test_a_partial_model_loses_nothing_whatever_its_numbers(renumber):
    partial = ALPHA.keep_residues((ALPHA.number > 5) & ~np.isin(ALPHA.number, [*range(40, 52), 110, 111, 201]))
    threaded, _ = thread_sequence(replace(partial, number=renumber(partial.number)), [("", "MHHHHHH" + ALPHA_LETTERS)])
    assert np.array_equal(threaded.xyz, partial.xyz)
    assert np.array_equal(threaded.number, partial.number + 7)


def test_chains_find_their_sequences_in_any_order_and_ligands_make_way():
    threaded, _ = thread_sequence(DIMER, [("x", LYSOZYME), ("b", BETA_LETTERS), ("a", ALPHA_LETTERS + "GS" * 40)])
    assert np.array_equal(threaded.xyz, DIMER.xyz)
    assert threaded.number[threaded.residue_name == "HEM"].tolist() == [222, 201]
    assert [link.second.number for link in threaded.header.links] == [222, 201]


def test_the_users_alignment_is_obeyed_in_either_order():
    rows = [("target", LYSOZYME + "-" * 15), ("model", "---" + ALPHA_LETTERS)]
    for alignment in (rows, rows[::-1]):
        threaded, notes = thread_sequence(ALPHA, [], alignment)
        assert new_number(threaded, 20) == [23]
        assert "your alignment" in notes[0]
    assert new_number(thread_sequence(ALPHA, [("", "MA" + LYSOZYME)], rows)[0], 20) == [25]


def test_a_trace_is_renamed():
    threaded, _ = thread_sequence(ALPHA.keep_atoms(ALPHA.atom_name == "CA"), [("", BETA_LETTERS)])
    assert new_number(threaded, 87) == [92]
    assert set(threaded.atom_name) == {"CA"}


@pytest.mark.parametrize(
    ("sequences", "alignment", "cause"),
    [
        ([("", LYSOZYME)], None, "resembles"),
        ([("", "ACGT" * 60)], None, "resembles"),
        ([], [("a", ALPHA_LETTERS), ("b", BETA_LETTERS)], "as long"),
        ([], [("a", LYSOZYME), ("b", LYSOZYME)], "does not pair"),
    ],
)
def test_what_does_not_belong_to_the_model_is_refused(sequences, alignment, cause):
    with pytest.raises(InputError, match=cause):
        thread_sequence(ALPHA, sequences, alignment)
