"""A labelled structure as an mmCIF block, with those records of its input that still describe its molecules."""

import contextlib
import re

import gemmi

from cryomend.model.formats.categories import Row, rows_of, set_rows
from cryomend.model.formats.components import component_type
from cryomend.model.formats.glycans import branch_records, find_glycans
from cryomend.model.formats.metadata import lasting_records, metadata_block
from cryomend.model.formats.provenance import ENTRY, record_provenance
from cryomend.model.formats.schemes import scheme_records

_REWRITTEN = ("_entity.", "_entity_poly.", "_entity_poly_seq.", "_pdbx_entity_nonpoly.")


def mmcif_block(
    structure: gemmi.Structure, metadata: str, resolution: float | None, fitting: list[str]
) -> gemmi.cif.Block:
    """`resolution` records a refinement, and `fitting` has the lines on the maps that were fitted."""
    block = metadata_block(lasting_records(metadata_block(metadata)))  # an older project's may hold more
    block.name = structure.name = structure.info["_entry.id"] = ENTRY
    old_entities = {row["id"]: row for row in rows_of(block, "_entity.") if "id" in row}
    kept = _inherit_entity_ids(structure, block)
    _drop_other_entities(block, kept)
    _update_alignments(block, structure)
    for category in _REWRITTEN:
        set_rows(block, category, [])
    record_provenance(block, resolution, fitting)

    groups = gemmi.MmcifOutputGroups(False, cell=True, symmetry=True, entity=True, entity_poly=True)
    groups.entity_poly_seq = groups.chem_comp = groups.conn = groups.assembly = groups.ncs = True
    groups.atom_type = groups.atoms = groups.group_pdb = groups.auth_all = True
    structure.update_mmcif_block(block, groups)
    glycans = find_glycans(structure)
    records = branch_records(glycans) | scheme_records(structure, glycans)
    records["_entity."] = [
        (old_entities.get(entity.name, {}) if entity.name in kept else {})
        | row
        | {"pdbx_number_of_molecules": _copies(structure, entity)}
        for entity, row in zip(structure.entities, rows_of(block, "_entity."), strict=True)
    ]
    records["_struct_asym."] = [
        {"id": label, "entity_id": entity.name} for entity in structure.entities for label in entity.subchains
    ]
    records["_pdbx_entity_nonpoly."] = [
        {"entity_id": entity, "comp_id": name} for entity, name in _compounds(structure).items()
    ]
    records["_chem_comp."] = [row | {"type": component_type(row["id"])} for row in rows_of(block, "_chem_comp.")]
    polymers = sum(len(each.subchains) for each in structure.entities if each.entity_type == gemmi.EntityType.Polymer)
    count = polymers * len(rows_of(block, "_pdbx_struct_oper_list."))
    assemblies = rows_of(block, "_pdbx_struct_assembly.")
    records["_pdbx_struct_assembly."] = [row | {"oligomeric_count": count or None} for row in assemblies]
    for category, rows in records.items():
        set_rows(block, category, rows)
    return block


def _compounds(structure: gemmi.Structure) -> dict[str, str]:
    """The residue name of each entity that is one residue."""
    names = {part.subchain_id(): part[0].name for part in structure[0].subchains()}
    kinds = gemmi.EntityType.NonPolymer, gemmi.EntityType.Water
    return {entity.name: names[entity.subchains[0]] for entity in structure.entities if entity.entity_type in kinds}


def _copies(structure: gemmi.Structure, entity: gemmi.Entity) -> int:
    if entity.entity_type == gemmi.EntityType.Water:
        return sum(len(part) for part in structure[0].subchains() if part[0].is_water())
    return len(entity.subchains)


def _inherit_entity_ids(structure: gemmi.Structure, block: gemmi.cif.Block) -> set[str]:
    """Give each entity the id that the same molecule has in `block`, or a new number. Returns the ids kept."""
    sequences: dict[str, dict[str, str]] = {}
    for row in rows_of(block, "_entity_poly_seq."):
        sequences.setdefault(row.get("entity_id", ""), {}).setdefault(row.get("num", ""), row.get("mon_id", ""))
    old: dict[object, str] = {tuple(sequence.values()): name for name, sequence in sequences.items()}
    old |= {row.get("comp_id"): row.get("entity_id", "") for row in rows_of(block, "_pdbx_entity_nonpoly.")}
    compounds = _compounds(structure)
    inherited = [
        old.pop(compounds.get(entity.name) or tuple(map(gemmi.Entity.first_mon, entity.full_sequence)), None)
        for entity in structure.entities
    ]
    fresh = (str(number) for number in range(1, 2 * len(inherited) + 1) if str(number) not in inherited)
    for entity, name in zip(structure.entities, inherited, strict=True):
        entity.name = name or next(fresh)
    structure.add_entity_ids(overwrite=True)
    return {name for name in inherited if name}


def _drop_other_entities(block: gemmi.cif.Block, kept: set[str]) -> None:
    for category in block.get_mmcif_category_names():
        if block.find_values(f"{category}entity_id"):
            rows = [row for row in rows_of(block, category) if row.get("entity_id") in kept]
            if category.startswith(("_entity_src_", "_pdbx_entity_src_syn")):  # older files lack this key
                rows = [{"pdbx_src_id": number} | row for number, row in enumerate(rows, 1)]
            set_rows(block, category, rows)
    parts = rows_of(block, "_em_entity_assembly.")
    for row in parts:
        listed = (row.get("entity_id_list") or "").replace(",", " ").split()
        row["entity_id_list"] = ",".join(entity for entity in listed if entity in kept) or None
    set_rows(block, "_em_entity_assembly.", parts)


def _update_alignments(block: gemmi.cif.Block, structure: gemmi.Structure) -> None:
    """Keep a chain's alignment to a sequence database while a chain of that name is that molecule."""

    def by_label(row: Row) -> Row:  # the entry's code and its authors' numbers are the input's
        return {item: value for item, value in row.items() if not re.search("id_code|auth_seq|ins_code", item)}

    polymers = {(chain.name, part[0].entity_id): part for chain in structure[0] if (part := chain.get_polymer())}
    entity_of = {row.get("id"): row.get("entity_id", "") for row in rows_of(block, "_struct_ref.")}
    alignments = []
    for row in rows_of(block, "_struct_ref_seq."):
        if polymer := polymers.get((row.get("pdbx_strand_id", ""), entity_of.get(row.get("ref_id"), ""))):
            if not (row.get("seq_align_beg") and row.get("seq_align_end")):
                row |= _aligned_labels(row, polymer, len(structure.get_entity_of(polymer).full_sequence))
            alignments += [by_label(row)] if row.get("seq_align_beg") and row.get("seq_align_end") else []
    set_rows(block, "_struct_ref_seq.", alignments)
    kept = {row.get("align_id") for row in alignments}
    differences = [by_label(row) for row in rows_of(block, "_struct_ref_seq_dif.") if row.get("align_id") in kept]
    set_rows(block, "_struct_ref_seq_dif.", differences)


def _aligned_labels(row: Row, polymer: gemmi.ResidueSpan, length: int) -> Row:
    """A PDB file's DBREF has authors' numbers only. These are its labels, if the numbering tells them."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        first, last = (
            int(row[f"pdbx_auth_seq_align_{end}"]) + (residue.label_seq or 0) - (residue.seqid.num or 0)
            for end, residue in (("beg", polymer[0]), ("end", polymer[-1]))
        )
        if 1 <= first <= last <= length and last - first == int(row["db_align_end"]) - int(row["db_align_beg"]):
            return {"seq_align_beg": first, "seq_align_end": last}
    return {}
