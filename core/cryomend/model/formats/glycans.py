"""Sugars that are bonded to each other, which mmCIF describes as one branched entity."""

from collections import defaultdict
from typing import NamedTuple

import gemmi

from cryomend.model.formats.categories import Row
from cryomend.model.formats.components import component_type


class GlycosidicBond(NamedTuple):
    """From one sugar's anomeric carbon to an atom of another. Sugars are given by number."""

    sugar: int
    carbon: str
    acceptor: int
    atom: str


class Glycan(NamedTuple):
    chain: str
    sugars: list[gemmi.Residue]
    """From the reducing end, a branch at a time. Bonds number them from 1."""
    bonds: tuple[GlycosidicBond, ...]

    @property
    def formula(self) -> tuple:
        """Equal for copies of one molecule."""
        return tuple(sugar.name for sugar in self.sugars), self.bonds


def find_glycans(structure: gemmi.Structure) -> list[Glycan]:
    """Those of two sugars or more in one chain, by the structure's links. Its entity types must be set."""
    sugars = [
        (chain.name, residue)
        for chain in structure[0]
        for residue in chain
        if residue.entity_type != gemmi.EntityType.Polymer and "saccharide" in component_type(residue.name)
    ]
    index = {(chain, str(sugar.seqid), sugar.name): number for number, (chain, sugar) in enumerate(sugars)}
    bonds_of: dict[int, set[GlycosidicBond]] = defaultdict(set)
    for link in structure.connections:
        ends = sorted((link.partner1, link.partner2), key=lambda end: not end.atom_name.startswith("C"))
        first, second = (index.get((end.chain_name, str(end.res_id.seqid), end.res_id.name)) for end in ends)
        if first is not None and second is not None and first != second and ends[0].chain_name == ends[1].chain_name:
            for sugar in (first, second):
                bonds_of[sugar].add(GlycosidicBond(first, ends[0].atom_name, second, ends[1].atom_name))

    glycans, placed = [], set[int]()
    # Reducing ends come first. A ring, such as a cyclodextrin, has none.
    for root in sorted(bonds_of, key=lambda sugar: (any(bond.sugar == sugar for bond in bonds_of[sugar]), sugar)):
        if root not in placed:
            number = _numbered_from(root, bonds_of)
            placed.update(number)
            bonds = {bond for sugar in number for bond in bonds_of[sugar]}
            own = sorted(bond._replace(sugar=number[bond.sugar], acceptor=number[bond.acceptor]) for bond in bonds)
            glycans.append(Glycan(sugars[root][0], [sugars[sugar][1] for sugar in number], tuple(own)))
    return glycans


def _numbered_from(root: int, bonds_of: dict[int, set[GlycosidicBond]]) -> dict[int, int]:
    number: dict[int, int] = {}
    waiting = [root]
    while waiting:
        if (sugar := waiting.pop()) not in number:
            number[sugar] = len(number) + 1
            bonds = sorted(bonds_of[sugar], key=lambda bond: bond.atom, reverse=True)
            waiting += [end for bond in bonds for end in (bond.sugar, bond.acceptor)]
    return number


def branch_records(glycans: list[Glycan]) -> dict[str, list[Row]]:
    """By category, the rows for glycans whose residues have their entities."""
    entities = {glycan.sugars[0].entity_id: glycan for glycan in glycans}
    links = [
        {
            "entity_id": entity,
            "entity_branch_list_num_1": bond.sugar,
            "comp_id_1": glycan.sugars[bond.sugar - 1].name,
            "atom_id_1": bond.carbon,
            "leaving_atom_id_1": f"O{bond.carbon[1:]}",
            "entity_branch_list_num_2": bond.acceptor,
            "comp_id_2": glycan.sugars[bond.acceptor - 1].name,
            "atom_id_2": bond.atom,
            "leaving_atom_id_2": f"H{bond.atom}",
            "value_order": "sing",
        }
        for entity, glycan in entities.items()
        for bond in glycan.bonds
    ]
    return {
        "_pdbx_entity_branch.": [{"entity_id": entity, "type": "oligosaccharide"} for entity in entities],
        "_pdbx_entity_branch_list.": [
            {"entity_id": entity, "comp_id": sugar.name, "num": number, "hetero": "n"}
            for entity, glycan in entities.items()
            for number, sugar in enumerate(glycan.sugars, 1)
        ],
        "_pdbx_entity_branch_link.": [{"link_id": number} | row for number, row in enumerate(links, 1)],
    }
