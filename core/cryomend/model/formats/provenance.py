"""The mmCIF records of where a model comes from: a new entry, made from its input by a cryo-EM refinement."""

import itertools
import re

import gemmi

from cryomend import __version__
from cryomend.model.formats.categories import Row, rows_of, set_rows

ENTRY = "model"
"""The id of every export. The input's id, and often its file name, is an accession that is not this model's."""
_METHOD = "ELECTRON MICROSCOPY"
_START = "Starting model"
_PDB_CODE = re.compile(r"[1-9](?!\d{3})[a-z0-9]{3}|pdb_[a-z0-9]{8}", re.IGNORECASE)
_DEPOSITORS = ("_audit_author.", "_audit_contact_author.", "_pdbx_contact_author.", "_pdbx_SG_project.")
_OTHER_METHODS = ("_computing.", "_pdbx_nmr", "_pdbx_soln_scatter", "_exptl_")
_DIFFRACTION_STEPS = ("data collection", "data reduction", "data scaling", "phasing")
_TREATMENTS = [f"{step}_applied" for step in ("embedding", "shadowing", "staining", "vitrification")]
_EXPERIMENT = {
    "_em_3d_reconstruction.": ("image_processing_id", "entry_id"),
    "_em_image_processing.": ("image_recording_id",),
    "_em_image_recording.": ("imaging_id",),
    "_em_imaging.": ("specimen_id", "entry_id", "microscope_model", "illumination_mode", "mode"),
    "_em_specimen.": ("experiment_id", *_TREATMENTS),
    "_em_experiment.": ("entity_assembly_id", "entry_id", "reconstruction_method", "aggregation_state"),
    "_em_entity_assembly.": ("parent_id", "name"),
}
"""Mandatory items besides `id`. The first of each names a row of the next category."""


def record_provenance(block: gemmi.cif.Block, resolution: float | None, fitting: list[str]) -> None:
    """Turn the input's records in `block` into this model's."""
    _name_starting_entry(block)
    _cite_as_secondary(block)
    if resolution is not None:
        _record_refinement(block, resolution)
    _complete_experiment(block)
    fits = [{"entry_id": ENTRY, "id": number, "details": text} for number, text in enumerate(fitting, 1)]
    set_rows(block, "_em_3d_fitting.", fits)
    programs = [
        row | {"classification": row.get("classification") or "other", "pdbx_ordinal": place}
        for place, row in enumerate(rows_of(block, "_software."), 1)
    ]
    set_rows(block, "_software.", programs)
    set_rows(block, "_entry.", [{"id": ENTRY}])
    for category in block.get_mmcif_category_names():
        if block.find_values(f"{category}entry_id"):
            rows = [row | {"entry_id": ENTRY} for row in rows_of(block, category)]
            if category == "_exptl.":  # Refmac repeats the method, under another entry's id
                rows = list({row.get("method"): row for row in rows}.values())
            set_rows(block, category, rows)


def _name_starting_entry(block: gemmi.cif.Block) -> None:
    """A deposited input becomes a related entry, and takes its accessions, depositors and relatives with it."""
    codes = [row.get("database_code") for row in rows_of(block, "_database_2.") if row.get("database_id") == "PDB"]
    codes += [row.get("id") for row in rows_of(block, "_entry.")]
    set_rows(block, "_database_2.", [])
    if code := next((code for code in codes if code and _PDB_CODE.fullmatch(code)), None):
        start = {"db_name": "PDB", "db_id": code, "content_type": "other", "details": _START}
        set_rows(block, "_pdbx_database_related.", [start])
        for category in _DEPOSITORS:
            set_rows(block, category, [])


def _cite_as_secondary(block: gemmi.cif.Block) -> None:
    used = {row.get("id") for row in rows_of(block, "_citation.")}
    free = next(name for name in map(str, itertools.count(1)) if name not in used)
    for tag in ("_citation.id", *(f"{category}citation_id" for category in block.get_mmcif_category_names())):
        column = block.find_values(tag)
        for row in range(len(column)):
            if column.str(row).lower() == "primary":
                column[row] = free


def _record_refinement(block: gemmi.cif.Block, resolution: float) -> None:
    methods = {(row.get("method") or "").upper() for row in rows_of(block, "_exptl.")}
    programs = [row for row in rows_of(block, "_software.") if row.get("name") != "cryomend"]
    if _METHOD not in methods:
        other_experiment = bool(methods - {"", "THEORETICAL MODEL"})
        of_diffraction = any((row.get("classification") or "").lower() in _DIFFRACTION_STEPS for row in programs)
        programs = [] if other_experiment or of_diffraction else programs
    for category in block.get_mmcif_category_names():
        if category.startswith(_OTHER_METHODS):
            set_rows(block, category, [])
    set_rows(
        block, "_software.", [*programs, {"name": "cryomend", "version": __version__, "classification": "refinement"}]
    )
    set_rows(block, "_exptl.", [{"entry_id": ENTRY, "method": _METHOD}])
    set_rows(block, "_refine.", [{"entry_id": ENTRY, "pdbx_refine_id": _METHOD, "ls_d_res_high": f"{resolution:g}"}])
    reconstruction = (rows_of(block, "_em_3d_reconstruction.") or [{}])[0]
    set_rows(block, "_em_3d_reconstruction.", [reconstruction | {"resolution": f"{resolution:g}"}])


def _complete_experiment(block: gemmi.cif.Block) -> None:
    """Give a reconstruction the rows that it must refer to. What only the user knows is left as `?`."""
    children: list[Row] = []
    tables, link = {}, ""
    for category, items in _EXPERIMENT.items():
        rows = [
            dict.fromkeys(items) | row | {"id": row.get("id") or str(number)}
            for number, row in enumerate(rows_of(block, category), 1)
        ]
        for child in children:
            child[link] = child[link] or (rows[0]["id"] if rows else "1")
            if all(row["id"] != child[link] for row in rows):
                rows.append({"id": child[link]} | dict.fromkeys(items))
        tables[category], children, link = rows, rows, items[0]
    for category, rows in tables.items():
        set_rows(block, category, rows)
