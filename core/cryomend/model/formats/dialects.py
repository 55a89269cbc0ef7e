"""Names and elements as other programs write them, brought to the PDB's conventions."""

import itertools
import re
from dataclasses import replace

import gemmi
import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import Model
from cryomend.model.names import AMINO_ACIDS, HYDROGENS, NUCLEOTIDES, SIMULATED_WATERS, STANDARD_RESIDUES

# Amber's, CHARMM's and GROMACS's names for protonation states. Most are also codes of real compounds, so a residue
# is renamed only if it has the parent's last atom and no more heavy atoms than the parent.
_PARENTS = {
    **dict.fromkeys(["HID", "HIE", "HIP", "HSD", "HSE", "HSP"], ("HIS", "NE2", 10)),
    **dict.fromkeys(["CYX", "CYM"], ("CYS", "SG", 6)),
    "ASH": ("ASP", "OD2", 8),
    "GLH": ("GLU", "OE2", 9),
    "LYN": ("LYS", "NZ", 9),
}
# CHARMM's names for bases, and Amber's for the ends of chains. Only a residue with a sugar is renamed: ADE is adenine.
_BASES = {"ADE": "A", "CYT": "C", "GUA": "G", "URA": "U", "THY": "T"} | {
    sugar + base + end: base
    for sugar in ("", "R", "D")
    for base in "ACGUT"
    for end in ("", "5", "3", "N")
    if end or sugar == "R"
}
_IONS = {"SOD": "NA", "POT": "K", "CLA": "CL", "CAL": "CA", "ZN2": "ZN"}
# Atom names from CHARMM and GROMACS, and from before the PDB's remediation.
_OLD_AMINO_NAMES = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT", "HN": "H"}
OLD_NUCLEIC_NAMES = {"O1P": "OP1", "O2P": "OP2", "O3P": "OP3", "C5M": "C7"}
_NUCLEOTIDE_ATOM = re.compile(r"P|OP[1-3]|O[1-3]P|O[35]T|[CO][1-5]['*]|[CNO][1-9]|C5M")
_BACKBONE_ATOM = re.compile("N|CA|C|O|CB")
_TWO_LETTER_ELEMENTS = ("BR", "CL", "CU", "FE", "MG", "MN", "SE", "ZN")


def standard_names(model: Model) -> Model:
    """`model` with the PDB's names for amino acids, nucleotides, waters and ions, and every element known."""
    residue_name, atom_name = model.residue_name.astype("U8"), model.atom_name.astype("U8")
    owner, sizes = model.residue_of_atom, np.diff(model.residue_start)
    initial = np.char.upper(np.char.lstrip(atom_name, "0123456789").astype("U1"))
    heavy = np.bincount(owner, ~np.isin(initial, HYDROGENS) & ~np.isin(atom_name, ["OXT", "OT2", "OC2"]))
    for alias in _PARENTS.keys() & set(residue_name.tolist()):
        parent, last_atom, size = _PARENTS[alias]
        residue_name[(residue_name == alias) & (model.atoms_named(last_atom) >= 0) & (heavy <= size)] = parent
    sugar, ribose = (np.bincount(owner, np.isin(atom_name, [f"{atom}'", f"{atom}*"])) > 0 for atom in ("C1", "O2"))
    for alias in _BASES.keys() & set(residue_name.tolist()):
        chosen = (residue_name == alias) & sugar & _only_atoms(model, initial, _NUCLEOTIDE_ATOM)
        residue_name[chosen] = np.where(ribose[chosen], _BASES[alias], "D" + _BASES[alias])
    if (unknown := residue_name == "UNK").any():  # chemistry programs call any ligand so
        n, alpha, c = (model.atoms_named(name) >= 0 for name in ("N", "CA", "C"))
        residue_name[unknown & ~(alpha & ((n & c) | _only_atoms(model, initial, _BACKBONE_ATOM)))] = "UNL"
    residue_name[np.isin(residue_name, SIMULATED_WATERS) & (heavy == 1)] = "HOH"
    for alias, ion in _IONS.items():
        chosen = (residue_name == alias) & (sizes == 1)
        residue_name[chosen] = atom_name[chosen[owner]] = ion

    atom_name[(residue_name == "HOH")[owner] & (initial == "O")] = "O"
    hetero = (
        (model.hetero & (residue_name == model.residue_name)) | np.isin(residue_name, ["HOH", "UNL"]) | (sizes == 1)
    )
    hetero &= model.hetero | ~np.isin(residue_name, STANDARD_RESIDUES)
    model = current_atom_names(replace(model, residue_name=residue_name, atom_name=atom_name, hetero=hetero))
    return replace(model, element=_elements(model, initial))


def _only_atoms(model: Model, initial: np.ndarray, pattern: re.Pattern) -> np.ndarray:
    """For each residue, whether all its heavy atoms have such names."""
    known = [name for name in np.unique(model.atom_name).tolist() if pattern.fullmatch(name)]
    return np.bincount(model.residue_of_atom, ~np.isin(model.atom_name, known) & ~np.isin(initial, HYDROGENS)) == 0


def current_atom_names(model: Model) -> Model:
    """`model` with today's names for the atoms of standard residues."""
    amino_acid, nucleotide = np.isin(model.residue_name, AMINO_ACIDS), np.isin(model.residue_name, NUCLEOTIDES)
    model = renamed_atoms(model, amino_acid, _OLD_AMINO_NAMES)
    model = renamed_atoms(model, model.residue_name == "ILE", {"CD": "CD1"})
    return renamed_atoms(model, nucleotide, OLD_NUCLEIC_NAMES | primed_names(model)) if nucleotide.any() else model


def primed_names(model: Model) -> dict[str, str]:
    """The model's atom names that have the old * for a sugar's prime, each with its new spelling."""
    return {name: name.replace("*", "'") for name in set(model.atom_name.tolist()) if "*" in name}


def renamed_atoms(model: Model, residues: np.ndarray, names: dict[str, str]) -> Model:
    """`model` with `names` changed in the mask `residues`, except in a residue that already has the new name."""
    for old, new in names.items():
        if (atoms := model.atom_name == old).any():
            atoms &= (residues & (model.atoms_named(new) < 0))[model.residue_of_atom]
            model = replace(model, atom_name=np.where(atoms, new, model.atom_name))
    return model


def _elements(model: Model, initial: np.ndarray) -> np.ndarray:
    """Those of standard residues and waters are the `initial` letters of their names. Others are mended if unsound."""
    element, owner = model.element.astype("U2"), model.residue_of_atom
    alone = (np.diff(model.residue_start) == 1)[owner]
    named = np.isin(model.residue_name, (*STANDARD_RESIDUES, "HOH"))[owner] & np.isin(initial, list("CNOSPH"))
    named &= (element != "D") & ~np.char.startswith(model.atom_name, "SE")
    # With no element column, an element is told by where its name starts. If Cα then reads as calcium, names are
    # left-aligned, and those of ligands cannot be trusted either.
    left_aligned = (named & (element != initial) & (model.atom_name == "CA")).any()
    element[named] = initial[named]
    for atom in np.flatnonzero(~named & ((element == "X") | left_aligned | alone)):
        name = model.atom_name[atom].upper().strip("0123456789+-")
        if alone[atom] and name == model.residue_name[owner[atom]].upper().strip("0123456789+-") and _is_element(name):
            element[atom] = name
        elif element[atom] == "X" or left_aligned:
            symbol = name[:2] if name.startswith(_TWO_LETTER_ELEMENTS) else name[:1]
            element[atom] = symbol if _is_element(symbol) else "X"
    return element


def distinct_atoms(model: Model, source: str) -> Model:
    """`model` with no name twice in a residue: chemistry programs call every carbon of a ligand C."""
    names = np.unique(np.char.add(np.char.add(model.atom_name, " "), model.altloc), return_inverse=True)[1]
    _, first = np.unique(model.residue_of_atom * (names.max() + 1) + names, return_index=True)
    atom_name = model.atom_name.astype("U8")
    for atom in np.setdiff1d(np.arange(model.atom_count), first, assume_unique=True):
        residue = model.residue_of_atom[atom]
        if model.residue_name[residue] in STANDARD_RESIDUES and model.element[atom] not in HYDROGENS:
            raise InputError(
                f"{source} has atom {atom_name[atom]} of {model.residue_name[residue]} {model.label(residue)} twice. "
                "Delete one, or give each chain its own name."
            )
        used = set(atom_name[model.residue_start[residue] : model.residue_start[residue + 1]].tolist())
        candidates = (f"{model.element[atom]}{serial}" for serial in itertools.count(1))
        atom_name[atom] = next(name for name in candidates if name not in used)
    return replace(model, atom_name=atom_name)


def _is_element(symbol: str) -> bool:
    return 0 < len(symbol) <= 2 and gemmi.Element(symbol).atomic_number > 0
