"""The bonds that a file declares, held by atom while names and order are mended."""

import itertools
import re
from collections.abc import Iterator

import gemmi
import numpy as np

from cryomend.model.chains import CHAIN_BONDS, atom_address
from cryomend.model.model import AtomAddress, Link, Model, find_in, residue_keys

_CONECT = re.compile(r"^CONECT(.{1,25})", re.MULTILINE)  # later columns once held hydrogen bonds
_CONECT_SLACK = 0.5  # Å over the covalent radii: a longer one is left from before the atoms were renumbered


def linked_atoms(model: Model) -> Iterator[tuple[int, int, Link]]:
    """The atoms of each link that has both. Where labels are used twice, the nearest pair is meant."""
    residues: dict[tuple[str, int, str], list[int]] = {}
    for residue, key in enumerate(residue_keys(model) if model.header.links else ()):
        residues.setdefault(key, []).append(residue)

    def atoms_at(end: AtomAddress) -> list[int]:
        atoms = (atom for one in residues.get(end.residue, ()) for atom in range(*model.residue_start[one : one + 2]))
        named = (atom for atom in atoms if model.atom_name[atom] == end.atom_name)
        return [atom for atom in named if not model.altloc[atom] or end.altloc in ("", model.altloc[atom])]

    for link in model.header.links:
        if pairs := list(itertools.product(atoms_at(link.first), atoms_at(link.second))):
            yield *min(pairs, key=lambda pair: model.distance(*pair)), link


def conect_pairs(text: str, serials: np.ndarray) -> np.ndarray:
    """(n, 2): the atoms that CONECT records join."""
    pairs = set()
    for line in _CONECT.findall(text):
        fields = [line[start : start + 5].strip() for start in range(0, 25, 5)]
        numbers = [int(field) if field.isascii() and field.isdigit() else -1 for field in fields]
        pairs |= {(min(numbers[0], other), max(numbers[0], other)) for other in numbers[1:]}
    atoms = find_in(np.array(sorted(pairs), int).ravel(), serials).reshape(-1, 2)
    return atoms[(atoms >= 0).all(1)]


def links_of(model: Model, declared: list[tuple[int, int, Link]], conect: np.ndarray) -> tuple[Link, ...]:
    """Under the names that the atoms now have. CONECT adds what joins residues other than a chain's own bonds."""
    links = {
        frozenset((a, b)): Link(
            atom_address(model, a, link.first.altloc), atom_address(model, b, link.second.altloc), link.kind
        )
        for a, b, link in declared
    }
    residues = model.residue_of_atom[conect]
    for a, b in conect[residues[:, 0] != residues[:, 1]].tolist():
        elements = [gemmi.Element(symbol) for symbol in model.element[[a, b]].tolist()]
        adjacent = abs(model.residue_of_atom[a] - model.residue_of_atom[b]) == 1
        adjacent &= model.chain[model.residue_of_atom[a]] == model.chain[model.residue_of_atom[b]]
        in_turn = adjacent and set(model.atom_name[[a, b]].tolist()) in CHAIN_BONDS
        metal = any(element.is_metal for element in elements)
        reach = sum(element.covalent_r for element in elements) + _CONECT_SLACK * (1 + metal)
        if not in_turn and model.distance(a, b) < reach and not any(element.is_hydrogen for element in elements):
            kind = "metal" if metal else "disulfide" if (model.atom_name[[a, b]] == "SG").all() else "covalent"
            first, second = (atom_address(model, atom, str(model.altloc[atom])) for atom in (a, b))
            links.setdefault(frozenset((a, b)), Link(first, second, kind))
    return tuple(links.values())
