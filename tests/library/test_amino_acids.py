import gemmi
from biotite.sequence.align import SubstitutionMatrix
from biotite.structure import info

from cryomend.library.amino_acids import ATOM_NAMES, BLOSUM62, LETTERS, NAMES, restypes_of


def test_names_and_atoms_are_the_pdbs():
    for letter, name, atoms in zip(LETTERS, NAMES, ATOM_NAMES, strict=True):
        assert gemmi.find_tabulated_residue(name).one_letter_code == letter
        residue = info.residue(name)
        assert (*atoms, "OXT") == tuple(residue.atom_name[residue.element != "H"])


def test_blosum62_is_biotites():
    matrix = SubstitutionMatrix.std_protein_matrix()
    assert BLOSUM62.tolist() == [[matrix.get_score(a, b) for b in LETTERS] for a in LETTERS]


def test_other_residues_have_no_kind():
    assert restypes_of(["TYR", "HOH", "ALA", "A", "MSE"]).tolist() == [19, -1, 0, -1, -1]
    assert restypes_of([]).shape == (0,)
