"""Names and elements as other programs write them, brought to the PDB's conventions."""

import itertools
from dataclasses import replace

import gemmi
import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import Model, rename_chains, unused_chain_names

_STANDARD = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL UNK".split()  # noqa: SIM905
_NUCLEOTIDES = ["A", "C", "G", "U", "DA", "DC", "DG", "DT"]
# Amber's, CHARMM's and GROMACS's names for protonation states. Most are also codes of real compounds, so a residue
# is renamed only if it has the parent's last atom and no more heavy atoms than the parent.
_PARENTS = {
    **dict.fromkeys(["HID", "HIE", "HIP", "HSD", "HSE", "HSP"], ("HIS", "NE2", 10)),
    **dict.fromkeys(["CYX", "CYM"], ("CYS", "SG", 6)),
    "ASH": ("ASP", "OD2", 8),
    "GLH": ("GLU", "OE2", 9),
    "LYN": ("LYS", "NZ", 9),
}
_WATERS = ["WAT", "SOL", "TIP", "TIP3", "SPC", "T3P", "H2O"]
_IONS = {"SOD": "NA", "POT": "K", "CLA": "CL", "CAL": "CA", "ZN2": "ZN"}
_TERMINAL_NAMES = {"OT1": "O", "OC1": "O", "OT2": "OXT", "OC2": "OXT", "HN": "H"}
_PHOSPHATE_NAMES = {"O1P": "OP1", "O2P": "OP2", "O3P": "OP3", "C5M": "C7"}
_TWO_LETTER_ELEMENTS = ("BR", "CL", "CU", "FE", "MG", "MN", "SE", "ZN")


def standard_names(model: Model) -> Model:
    """`model` with the PDB's names for amino acids, nucleotides, waters and ions, and every element known."""
    residue_name, atom_name = model.residue_name.astype("U8"), model.atom_name.astype("U8")
    owner, sizes = model.residue_of_atom, np.diff(model.residue_start)
    initial = np.char.upper(np.char.lstrip(atom_name, "0123456789").astype("U1"))
    heavy = np.bincount(owner, (initial != "H") & (initial != "D") & ~np.isin(atom_name, ["OXT", "OT2", "OC2"]))
    for alias in _PARENTS.keys() & set(residue_name.tolist()):
        parent, last_atom, size = _PARENTS[alias]
        residue_name[(residue_name == alias) & (model.atoms_named(last_atom) >= 0) & (heavy <= size)] = parent
    residue_name[np.isin(residue_name, _WATERS) & (heavy == 1)] = "HOH"
    for alias, ion in _IONS.items():
        chosen = (residue_name == alias) & (sizes == 1)
        residue_name[chosen] = atom_name[chosen[owner]] = ion

    amino_acid, nucleotide = np.isin(residue_name, _STANDARD)[owner], np.isin(residue_name, _NUCLEOTIDES)[owner]
    water = (residue_name == "HOH")[owner]
    for chosen, names in ((amino_acid, _TERMINAL_NAMES), (nucleotide, _PHOSPHATE_NAMES)):
        for alias, name in names.items():
            atom_name[chosen & (atom_name == alias)] = name
    if nucleotide.any():
        atom_name[nucleotide] = np.char.replace(atom_name[nucleotide], "*", "'")
    atom_name[(residue_name == "ILE")[owner] & (atom_name == "CD")] = "CD1"
    atom_name[water & (initial == "O")] = "O"

    element = model.element.astype("U2")
    named = (amino_acid | nucleotide | water) & np.isin(initial, list("CNOSPH")) & (element != "D")
    named &= ~np.char.startswith(atom_name, "SE")
    # With no element column, an element is told by where its name starts. If Cα then reads as calcium, names are
    # left-aligned, and those of ligands cannot be trusted either.
    left_aligned = (named & (element != initial) & (atom_name == "CA")).any()
    element[named] = initial[named]
    for atom in np.flatnonzero(~named & ((element == "X") | left_aligned | (sizes == 1)[owner])):
        name, alone = atom_name[atom].upper().strip("0123456789+-"), sizes[owner[atom]] == 1
        if alone and name == residue_name[owner[atom]].upper().strip("0123456789+-") and _is_element(name):
            element[atom] = name
        elif element[atom] == "X" or left_aligned:
            symbol = name[:2] if name.startswith(_TWO_LETTER_ELEMENTS) else name[:1]
            element[atom] = symbol if _is_element(symbol) else "X"
    hetero = (model.hetero & (residue_name == model.residue_name)) | (residue_name == "HOH") | (sizes == 1)
    hetero &= model.hetero | ~np.isin(residue_name, _STANDARD + _NUCLEOTIDES)
    return replace(model, residue_name=residue_name, atom_name=atom_name, element=element, hetero=hetero)


def distinct_atoms(model: Model, source: str) -> Model:
    """`model` with no name twice in a residue: chemistry programs call every carbon of a ligand C."""
    names = np.unique(np.char.add(np.char.add(model.atom_name, " "), model.altloc), return_inverse=True)[1]
    _, first = np.unique(model.residue_of_atom * (names.max() + 1) + names, return_index=True)
    atom_name = model.atom_name.astype("U8")
    for atom in np.setdiff1d(np.arange(model.atom_count), first, assume_unique=True):
        residue = model.residue_of_atom[atom]
        if model.residue_name[residue] in _STANDARD + _NUCLEOTIDES and model.element[atom] != "H":
            raise InputError(
                f"{source} has atom {atom_name[atom]} of {model.residue_name[residue]} {model.label(residue)} twice. "
                "Delete one, or give each chain its own name."
            )
        used = set(atom_name[model.residue_start[residue] : model.residue_start[residue + 1]].tolist())
        candidates = (f"{model.element[atom]}{serial}" for serial in itertools.count(1))
        atom_name[atom] = next(name for name in candidates if name not in used)
    return replace(model, atom_name=atom_name)


def distinct_chains(model: Model, part: np.ndarray, segment: list[str]) -> tuple[Model, list[str]]:
    """`model` with a name for every chain and no residue number twice in one, and notes on what was renamed.

    `part` numbers each residue's run of records in the file, and `segment` is its segment id.
    """
    fresh = unused_chain_names(set(model.chain.tolist()) | set(segment))
    keys = list(zip(model.number.tolist(), model.insertion.tolist(), strict=True))
    alternative = np.add.reduceat(model.altloc != "", model.residue_start[:-1]) > 0
    runs: list[tuple[int, set[tuple[int, str]]]] = []
    for residue, key in enumerate(keys):
        continues = residue > 0 and part[residue] == part[residue - 1]
        continues = continues and (model.chain[residue] != "" or segment[residue] == segment[residue - 1])
        if not continues or (key in runs[-1][1] and not (alternative[residue] and key == keys[residue - 1])):
            runs.append((residue, set()))
        runs[-1][1].add(key)

    chain = model.chain.tolist()
    taken: dict[str, set[tuple[int, str]]] = {}
    latest: dict[str, str] = {}
    notes, unnamed = [], ""
    for (first, numbers), (end, _) in itertools.pairwise([*runs, (len(keys), set())]):
        given = chain[first] or (segment[first] if segment[first].isalnum() else "")
        if not given:
            given = unnamed = unnamed or next(fresh)
        free = (name for name in (given, latest.get(given)) if name and numbers.isdisjoint(taken.get(name, ())))
        if (name := next(free, None)) is None:
            name = latest[given] = next(fresh)
            notes.append(f"Chain {given} uses residue numbers twice, so its later part is now chain {name}.")
        taken.setdefault(name, set()).update(numbers)
        chain[first:end] = [name] * (end - first)
    if unnamed:
        notes.insert(0, f"The chain with no name is now chain {unnamed}.")
        model = rename_chains(model, {"": unnamed})
    return replace(model, chain=np.array(chain)), notes


def _is_element(symbol: str) -> bool:
    return 0 < len(symbol) <= 2 and gemmi.Element(symbol).atomic_number > 0
