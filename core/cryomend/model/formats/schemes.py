"""The mmCIF tables that pair each residue's labels with its author's chain and number."""

import itertools
from collections import defaultdict

import gemmi

from cryomend.model.formats.categories import Row
from cryomend.model.formats.glycans import Glycan


def scheme_records(structure: gemmi.Structure, glycans: list[Glycan]) -> dict[str, list[Row]]:
    """By category, the rows for a structure whose residues have their labels and entities."""
    counters: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
    return {
        "_pdbx_poly_seq_scheme.": [row for chain in structure[0] for row in _polymer_rows(structure, chain)],
        "_pdbx_branch_scheme.": [
            _row(sugar) | {"num": number, "pdb_asym_id": glycan.chain, "hetero": "n"}
            for glycan in glycans
            for number, sugar in enumerate(glycan.sugars, 1)
        ],
        "_pdbx_nonpoly_scheme.": [
            _row(residue) | {"ndb_seq_num": next(counters[residue.subchain]), "pdb_strand_id": chain.name}
            for chain in structure[0]
            for residue in chain
            if residue.entity_type in (gemmi.EntityType.NonPolymer, gemmi.EntityType.Water)
        ],
    }


def _polymer_rows(structure: gemmi.Structure, chain: gemmi.Chain) -> list[Row]:
    """One for each residue of the full sequence, modelled or not."""
    if not (polymer := chain.get_polymer()):
        return []
    entity, modelled = structure.get_entity_of(polymer), {(one.label_seq, one.name): _row(one) for one in polymer}
    return [
        {"asym_id": polymer.subchain_id(), "entity_id": entity.name, "seq_id": number, "mon_id": name}
        | modelled.get((number, name), {})
        | {"pdb_strand_id": chain.name, "hetero": "y" if "," in names else "n"}
        for number, names in enumerate(entity.full_sequence, 1)
        for name in names.split(",")
    ]


def _row(residue: gemmi.Residue) -> Row:
    return {
        "asym_id": residue.subchain,
        "entity_id": residue.entity_id,
        "mon_id": residue.name,
        "pdb_mon_id": residue.name,
        "pdb_seq_num": residue.seqid.num,
        "pdb_ins_code": residue.seqid.icode.strip() or None,
    }
