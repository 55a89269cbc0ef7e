"""Which residues are polymer, and which of them are bonded to the next."""

from collections.abc import Callable

import gemmi
import numpy as np

from cryomend.model.model import AtomAddress, Link, Model, residue_keys, with_header

JOINED, BROKEN = "joined", "broken"
"""Kinds of link that overrule geometry about a peptide bond. They are never written to a model file."""

CHAIN_BONDS = ({"C", "N"}, {"O3'", "P"})

_BOND = 2.0  # Å: longer than C-N (1.33) or O-P (1.6), and shorter than any contact
_CA_STEP, _CA_BOND = 3.8, 4.3  # Å: Cα to Cα across a trans peptide, and the same with room for error
_NUCLEOTIDE_STEP, _PLAY = 7.0, 3.0  # Å: an extended nucleotide, and how far a rough model may put an end astray
# Across one missing residue, C to N is at least 3.0 Å, Cα to Cα 5.0 Å and O3' to P 4.0 Å.
_STRETCHED_BOND, _STRETCHED_CA, _STRETCHED_PHOSPHATE = 2.8, 4.8, 3.5


def is_amino_acid(model: Model) -> np.ndarray:
    """For each residue, whether it has a Cα and either an amino acid's name or a peptide bond to a neighbour."""
    alpha = model.atoms_named("CA")
    has_alpha = (alpha >= 0) & (model.element[alpha] == "C")
    known = _tabulated_as(model, gemmi.ResidueInfo.is_amino_acid)
    if (known | ~has_alpha).all():
        return has_alpha
    bonded = _steps(model, "C", "N") < _BOND
    has_backbone = (model.atoms_named("N") >= 0) & (model.atoms_named("C") >= 0)
    return has_alpha & (known | (has_backbone & (bonded | np.roll(bonded, 1))))


def is_nucleotide(model: Model) -> np.ndarray:
    """For each residue, whether it has a nucleotide's name or a phosphodiester bond to a neighbour."""
    known = _tabulated_as(model, gemmi.ResidueInfo.is_nucleic_acid)
    bonded = _steps(model, "O3'", "P") < _BOND
    return known | bonded | np.roll(bonded, 1)


def is_polymer(model: Model) -> np.ndarray:
    return is_amino_acid(model) | is_nucleotide(model)


def joined_to_next(model: Model) -> np.ndarray:
    """For each residue, whether a peptide bond joins it to the next one.

    A bond of about the right length joins any numbers. A stretched one joins consecutive numbers, unless a whole
    residue would fit in it. `with_joins` overrules both.
    """
    joined = _joined_by_geometry(model)
    said = {link.first.residue: link for link in model.header.links if link.kind in (JOINED, BROKEN)}
    if said:
        amino = is_amino_acid(model)
        for residue, key in enumerate(residue_keys(model)[:-1]):
            link = said.get(key)
            if link and amino[residue : residue + 2].all() and link.second == address_of(model, residue + 1, "N"):
                joined[residue] = link.kind == JOINED
    return joined


def with_joins(model: Model, joined: np.ndarray) -> Model:
    """`model`, for which `joined_to_next` gives `joined` however its parts have just been moved."""
    links = [link for link in model.header.links if link.kind not in (JOINED, BROKEN)]
    for residue in np.flatnonzero(joined != _joined_by_geometry(model)):
        kind = JOINED if joined[residue] else BROKEN
        links.append(Link(address_of(model, residue, "C"), address_of(model, residue + 1, "N"), kind))
    return with_header(model, links=tuple(links))


def phosphate_to_next(model: Model) -> np.ndarray:
    """For each residue, whether its O3' is bonded to the next one's phosphorus."""
    step = _steps(model, "O3'", "P")
    return (step < _BOND) | (_consecutive(model) & (step < _STRETCHED_PHOSPHATE))


def near_next(model: Model) -> np.ndarray:
    """For each residue, whether it lies as if bonded to the next one, whatever their numbers."""
    bond, alpha = _steps(model, "C", "N"), _steps(model, "CA", "CA")
    traced = ~np.isfinite(bond) & (alpha < _CA_BOND) & (alpha > _BOND) & is_amino_acid(model)
    to_previous, to_next = inline_bonds(model)
    return (bond < _BOND) | traced | (_steps(model, "O3'", "P") < _BOND) | to_next | np.roll(to_previous, -1)


def could_bridge(model: Model, first: int, second: int, longest_gap: int) -> bool:
    """Whether the residues that the numbers leave between two could reach from one to the other."""
    steps = model.number[second] - model.number[first]
    ends = model.central_atoms[[first, second]]
    rise = _CA_STEP if model.atom_name[ends[0]] == "CA" else _NUCLEOTIDE_STEP
    return bool(
        0 <= steps <= longest_gap + 1 and np.linalg.norm(np.subtract(*model.xyz[ends])) < rise * max(steps, 1) + _PLAY
    )


def inline_bonds(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each residue that is no amino acid, as a chromophore or a cap is, whether it is bonded to the carbonyl of the
    residue before it; and to the amine of the one after."""
    amino, same = is_amino_acid(model), _same_chain_as_next(model)
    found = np.zeros((2, model.residue_count), bool)
    for bonds, name, step, beside in zip(
        found, "CN", (-1, 1), (np.roll(amino & same, 1), np.roll(amino, -1) & same), strict=True
    ):
        ends = model.atoms_named(name)
        for residue in np.flatnonzero(beside & ~amino & (np.roll(ends, -step) >= 0)):
            atoms = slice(*model.residue_start[residue : residue + 2])
            lengths = np.linalg.norm(model.xyz[atoms] - model.xyz[ends[residue + step]], axis=1)
            bonds[residue] = (lengths[np.isin(model.element[atoms], ["C", "N"])] < _BOND).any()
    return found[0], found[1]


def address_of(model: Model, residue: int | np.integer, atom_name: str, altloc: str = "") -> AtomAddress:
    return AtomAddress(
        str(model.chain[residue]), int(model.number[residue]), str(model.insertion[residue]), atom_name, altloc
    )


def atom_address(model: Model, atom: int, altloc: str = "") -> AtomAddress:
    return address_of(model, model.residue_of_atom[atom], str(model.atom_name[atom]), altloc)


def _tabulated_as(model: Model, is_of_kind: Callable[[gemmi.ResidueInfo], bool]) -> np.ndarray:
    names, of_residue = np.unique(model.residue_name, return_inverse=True)
    return np.array([is_of_kind(gemmi.find_tabulated_residue(name)) for name in names], bool)[of_residue]


def _joined_by_geometry(model: Model) -> np.ndarray:
    amino = is_amino_acid(model)
    both = amino & np.roll(amino, -1)
    bond, alpha = _steps(model, "C", "N"), _steps(model, "CA", "CA")
    consecutive = both & _consecutive(model)
    # A model whose every step is uneven, as after shaking, is allowed more: five robust standard deviations.
    unevenness = 1.48 * np.median(np.abs(alpha[consecutive] - _CA_STEP)) if consecutive.sum() >= 10 else 0.0
    longest = max(_STRETCHED_CA, _CA_STEP + 5 * min(unevenness, 1.0))
    close = np.where(np.isfinite(bond), bond < _BOND, (alpha < _CA_BOND) & (alpha > _BOND))
    stretched = consecutive & ~close & ((bond < _STRETCHED_BOND) | (alpha < longest))
    # A carbonyl that the file bonds to something else, as in an ester or an isopeptide, is taken.
    ends = (end for link in model.header.links if link.kind == "covalent" for end in (link.first, link.second))
    if taken := {end.residue for end in ends if end.atom_name == "C"}:
        for residue in np.flatnonzero(stretched & (bond >= _STRETCHED_BOND)):
            stretched[residue] = address_of(model, residue, "C").residue not in taken
    return (both & close) | stretched


def _consecutive(model: Model) -> np.ndarray:
    step = np.roll(model.number, -1) - model.number
    follows = (step == 1) | ((step == 0) & (model.insertion != np.roll(model.insertion, -1)))
    return follows & _same_chain_as_next(model)


def _same_chain_as_next(model: Model) -> np.ndarray:
    same = model.chain == np.roll(model.chain, -1)
    same[-1:] = False
    return same


def _steps(model: Model, here: str, there: str) -> np.ndarray:
    """From each residue's atom `here` to the next one's `there`; infinite where either is missing or a chain ends."""
    first, second = model.atoms_named(here), np.roll(model.atoms_named(there), -1)
    length = np.linalg.norm(model.xyz[first] - model.xyz[second], axis=1)
    return np.where((first >= 0) & (second >= 0) & _same_chain_as_next(model), length, np.inf)
