"""The PDB's names for standard residues, waters and hydrogens."""

import numpy as np

from cryomend.model.model import Model

AMINO_ACIDS = tuple("ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL UNK".split())  # noqa: SIM905
NUCLEOTIDES = ("A", "C", "G", "U", "DA", "DC", "DG", "DT")
STANDARD_RESIDUES = AMINO_ACIDS + NUCLEOTIDES
WATERS = ("HOH", "DOD")
SIMULATED_WATERS = ("WAT", "SOL", "TIP", "TIP3", "SPC", "T3P", "H2O")
"""What simulation packages call water. Some are also codes of real compounds: SOL is sorbose."""
HYDROGENS = ("H", "D")


def is_water(model: Model) -> np.ndarray:
    """For each residue, whether it has one of water's names and no carbon."""
    carbons = np.bincount(model.residue_of_atom[model.element == "C"], minlength=model.residue_count)
    return np.isin(model.residue_name, WATERS + SIMULATED_WATERS) & (carbons == 0)


def heavy_atom_counts(model: Model) -> np.ndarray:
    return np.bincount(model.residue_of_atom[~np.isin(model.element, HYDROGENS)], minlength=model.residue_count)
