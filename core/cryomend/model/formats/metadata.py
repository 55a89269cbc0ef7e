"""The records of a file that are not atoms: which outlive a refinement, and which copies they ask for."""

import gemmi
import numpy as np

from cryomend.model.formats.categories import rows_of

# Statistics, crystal data and archive history, none of which describe the refined model, and what is written anew.
_STALE = (
    *("_atom_", "_refine", "_pdbx_refine", "_pdbx_validate", "_pdbx_vrpt", "_ma_", "_em_3d_fitting"),
    *("_cell", "_symmetry", "_space_group", "_reflns", "_diffrn", "_exptl_crystal", "_phasing", "_pdbx_phasing"),
    *("_pdbx_audit", "_database_PDB", "_pdbx_database_status", "_struct_ncs", "_struct_biol", "_chem_comp"),
    *("_pdbx_struct_assembly", "_pdbx_struct_oper", "_struct_asym", "_struct_con", "_struct_sheet", "_struct_site"),
    *("_pdbx_entity_branch", "_pdbx_chem_comp", "_pdbx_molecule", "_pdbx_version", "_pdbx_database_PDB"),
    *("_pdbx_reflns", "_pdbx_diffrn", "_pdbx_serial_crystal", "_pdbx_exptl_crystal", "_pdbx_xplor", "_ccp4_"),
    *("_audit.", "_audit_conform", "_audit_syntax", "_database.", "_pdbx_database_remark", "_pdbx_deposit_group"),
    *("_em_admin", "_em_db_reference", "_pdbx_initial_refinement", "_pdbx_point_symm", "_pdbx_helical_symm"),
    *("_ndb_struct_conf", "_pdbx_struct_sheet", "_pdbx_entity_instance"),
)
_STALE_ITEMS = ("_struct_ref.biol_id", "_em_software.fitting_id", "_pdbx_entry_details.has_protein_modification")


def lasting_records(block: gemmi.cif.Block) -> str:
    """The categories of `block` that stay true when atoms move and labels change."""
    kept = gemmi.cif.Block("model")
    for category in block.get_mmcif_category_names():
        if not category.startswith(_STALE):
            table = block.get_mmcif_category(category, raw=True)
            table = {column: values for column, values in table.items() if category + column not in _STALE_ITEMS}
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


def metadata_block(metadata: str) -> gemmi.cif.Block:
    return gemmi.cif.read_string(metadata or "data_model").sole_block()


def title_of(metadata: str) -> str:
    rows = rows_of(metadata_block(metadata), "_struct.")
    return " ".join((rows[0].get("title") or "").split()) if rows else ""
