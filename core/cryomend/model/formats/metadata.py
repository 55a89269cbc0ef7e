"""The records of a file that are not atoms: which outlive a refinement, and how they go back into mmCIF."""

import gemmi
import numpy as np

from cryomend import __version__

# Statistics, crystal data and archive history, none of which describe the refined model, and what is written anew.
_STALE = (
    *("_atom_", "_refine", "_pdbx_refine", "_pdbx_validate", "_pdbx_vrpt", "_ma_", "_em_3d_fitting"),
    *("_cell", "_symmetry", "_space_group", "_reflns", "_diffrn", "_exptl_crystal", "_phasing", "_pdbx_phasing"),
    *("_pdbx_audit", "_database_PDB", "_pdbx_database_status", "_struct_ncs", "_struct_biol", "_chem_comp"),
    *("_pdbx_struct_assembly", "_pdbx_struct_oper", "_struct_asym", "_struct_con", "_struct_sheet", "_struct_site"),
    *("_pdbx_entity_branch", "_pdbx_chem_comp", "_pdbx_molecule", "_pdbx_version", "_pdbx_database_PDB"),
)
_REWRITTEN = ("_entity.", "_entity_poly.", "_entity_poly_seq.", "_pdbx_entity_nonpoly.")


def lasting_records(block: gemmi.cif.Block) -> str:
    """The categories of `block` that stay true when atoms move and labels change."""
    kept = gemmi.cif.Block("model")
    for category in block.get_mmcif_category_names():
        if not category.startswith(_STALE):
            table = block.get_mmcif_category(category, raw=True)
            if any(table.values()) and not any("asym_id" in column for column in table):
                kept.set_mmcif_category(category, table, raw=True)
    return kept.as_string()


def symmetry_operators(structure: gemmi.Structure) -> np.ndarray | None:
    """The copies that NCS records ask for, or else the first assembly, if it copies every chain alike."""
    transforms = [operator.tr for operator in structure.ncs if not operator.given]
    if not transforms and len(structure.assemblies) and len(structure.assemblies[0].generators) == 1:
        generator = structure.assemblies[0].generators[0]
        polymers = [(chain.name, part.subchain_id()) for chain in structure[0] if (part := chain.get_polymer())]
        if all(name in generator.chains or label in generator.subchains for name, label in polymers):
            transforms = [operator.transform for operator in generator.operators]
            if not any(transform.approx(gemmi.Transform(), 1e-3) for transform in transforms):
                return None
    operators = np.tile(np.eye(4), (len(transforms) + 1, 1, 1))
    for operator, transform in zip(operators[1:], transforms, strict=True):
        operator[:3, :3], operator[:3, 3] = transform.mat.tolist(), transform.vec.tolist()
    distinct = np.append(True, np.abs(operators[1:] - np.eye(4)).max((1, 2)) > 1e-3)
    return operators[distinct] if distinct.sum() > 1 and np.isfinite(operators).all() else None


def mmcif_block(structure: gemmi.Structure, metadata: str, resolution: float | None) -> gemmi.cif.Block:
    """`structure`, whose entities are set up, with `metadata` and, if it was refined, a record of that."""
    block = gemmi.cif.read_string(metadata or "data_model").sole_block()
    block.name = structure.name
    old_entities = _rows(block, "_entity.")
    kept = _inherit_entity_ids(structure, block)
    _drop_other_entities(block, kept, all(row["id"] in kept for row in old_entities if row.get("type") == "polymer"))
    for category in _REWRITTEN:
        block.find_mmcif_category(category).erase()

    described = {row["id"]: row for row in old_entities if row["id"] in kept}
    _set_rows(block, "_entry.", _rows(block, "_entry.") or [{"id": structure.name}])
    entry = structure.info["_entry.id"] = _rows(block, "_entry.")[0].get("id") or structure.name
    if resolution is not None:
        _record_refinement(block, str(entry), resolution)
    groups = gemmi.MmcifOutputGroups(False, cell=True, symmetry=True, entity=True, entity_poly=True)
    groups.entity_poly_seq = groups.chem_comp = groups.struct_asym = groups.conn = groups.assembly = groups.ncs = True
    groups.atom_type = groups.atoms = groups.group_pdb = groups.auth_all = True
    structure.update_mmcif_block(block, groups)
    entities = [
        described.get(entity.name, {}) | row | {"pdbx_number_of_molecules": _copies(structure, entity)}
        for entity, row in zip(structure.entities, _rows(block, "_entity."), strict=True)
    ]
    _set_rows(block, "_entity.", entities)
    ligands = [(entity.name, name) for entity, name in _compounds(structure)]
    _set_rows(block, "_pdbx_entity_nonpoly.", [{"entity_id": entity, "comp_id": name} for entity, name in ligands])
    return block


def record_fitting(block: gemmi.cif.Block, details: list[str]) -> None:
    entry = _rows(block, "_entry.")[0].get("id") or block.name
    rows = [{"entry_id": entry, "id": number, "details": text} for number, text in enumerate(details, 1)]
    _set_rows(block, "_em_3d_fitting.", rows)


def title_of(metadata: str) -> str:
    rows = _rows(gemmi.cif.read_string(metadata or "data_model").sole_block(), "_struct.")
    return " ".join((rows[0].get("title") or "").split()) if rows else ""


def _compounds(structure: gemmi.Structure) -> list[tuple[gemmi.Entity, str]]:
    """The entities that are not polymers, each with its residue name."""
    names = {part.subchain_id(): part[0].name for part in structure[0].subchains()}
    others = (entity for entity in structure.entities if entity.entity_type != gemmi.EntityType.Polymer)
    return [(entity, names[entity.subchains[0]]) for entity in others]


def _copies(structure: gemmi.Structure, entity: gemmi.Entity) -> int:
    if entity.entity_type == gemmi.EntityType.Water:
        return sum(len(part) for part in structure[0].subchains() if part[0].is_water())
    return len(entity.subchains)


def _inherit_entity_ids(structure: gemmi.Structure, block: gemmi.cif.Block) -> set[str]:
    """Give each entity the id that the same molecule has in `block`, or a new number. Returns the ids kept."""
    sequences: dict[str, dict[str, str]] = {}
    for row in _rows(block, "_entity_poly_seq."):
        sequences.setdefault(row.get("entity_id", ""), {}).setdefault(row.get("num", ""), row.get("mon_id", ""))
    old: dict[object, str] = {tuple(sequence.values()): name for name, sequence in sequences.items()}
    old |= {row.get("comp_id"): row.get("entity_id", "") for row in _rows(block, "_pdbx_entity_nonpoly.")}
    compounds = {entity.name: name for entity, name in _compounds(structure)}
    inherited = [
        old.pop(compounds.get(entity.name) or tuple(map(gemmi.Entity.first_mon, entity.full_sequence)), None)
        for entity in structure.entities
    ]
    fresh = (str(number) for number in range(1, 2 * len(inherited) + 1) if str(number) not in inherited)
    for entity, name in zip(structure.entities, inherited, strict=True):
        entity.name = name or next(fresh)
    structure.add_entity_ids(overwrite=True)
    return {name for name in inherited if name}


def _drop_other_entities(block: gemmi.cif.Block, kept: set[str], same_polymers: bool) -> None:
    for category in block.get_mmcif_category_names():
        if category.startswith("_struct_ref") and not same_polymers:
            block.find_mmcif_category(category).erase()
        elif block.find_values(f"{category}entity_id"):
            _set_rows(block, category, [row for row in _rows(block, category) if row.get("entity_id") in kept])


def _record_refinement(block: gemmi.cif.Block, entry: str, resolution: float) -> None:
    method = "ELECTRON MICROSCOPY"
    _set_rows(block, "_exptl.", [{"entry_id": entry, "method": method}])
    _set_rows(block, "_refine.", [{"entry_id": entry, "pdbx_refine_id": method, "ls_d_res_high": f"{resolution:g}"}])
    reconstruction = (_rows(block, "_em_3d_reconstruction.") or [{"entry_id": entry, "id": "1"}])[0]
    _set_rows(block, "_em_3d_reconstruction.", [reconstruction | {"resolution": f"{resolution:g}"}])
    programs = [row for row in _rows(block, "_software.") if row.get("name") != "cryomend"]
    programs.append({"name": "cryomend", "version": __version__, "classification": "refinement"})
    _set_rows(block, "_software.", [row | {"pdbx_ordinal": place} for place, row in enumerate(programs, 1)])


def _rows(block: gemmi.cif.Block, category: str) -> list[dict]:
    table = block.get_mmcif_category(category)
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return [row for row in rows if category != "_entity." or "id" in row]


def _set_rows(block: gemmi.cif.Block, category: str, rows: list[dict]) -> None:
    if not rows:
        block.find_mmcif_category(category).erase()
        return
    columns = dict.fromkeys(column for row in rows for column in row)
    block.set_mmcif_category(category, {column: [row.get(column) for row in rows] for column in columns})
