"""The text of a PDB or mmCIF file, checked and mended where gemmi alone would misread it."""

import re

import gemmi

from cryomend.errors import InputError

_CIF_START = re.compile(r"\n[ \t]*(?:data_\S*\s|_atom_site\.)", re.IGNORECASE)  # far quicker to seek than ^
_CIF_BLOCK = re.compile(r"^[ \t]*data_", re.IGNORECASE | re.MULTILINE)
_LINE_NUMBER = re.compile(r" *[0-9]{2,}|   [0-9]")
_CHARGE = re.compile(r" *|[0-9][+-]|[+-][0-9]")
_ATOM_RECORDS = ("ATOM", "HETA")
_UNUSED_RECORDS = ("CRYST1", "SCALE", "ORIGX", "ANISOU", "CONECT")  # so a fault in one may not stop the reading
_SOUND_NAME = re.compile(r"[A-Za-z0-9+*-][!-~]*")
# Columns that gemmi insists on and small programs leave out, with the column or the value to stand in.
_NEEDED_COLUMNS = {
    "type_symbol": "X",
    "label_alt_id": ".",
    "label_asym_id": "auth_asym_id",
    "label_atom_id": "auth_atom_id",
    "label_comp_id": "auth_comp_id",
    "label_seq_id": ".",
}


def parse(text: str, name: str) -> tuple[gemmi.Structure, gemmi.cif.Block]:
    """The structure in `text`, with the parts of each chain apart, and the file's records as an mmCIF block."""
    try:
        if _CIF_START.search("\n" + text):
            block = _coordinate_block(text, name)
            return _with_sound_names(gemmi.make_structure_from_block(block), name), block
        structure = gemmi.read_pdb_string(_tidy_pdb(text, name), split_chain_on_ter=True)
        _with_sound_names(structure, name).name = "model"
        structure.setup_entities()
        return structure, structure.make_mmcif_headers()
    except (RuntimeError, ValueError, IndexError) as error:
        cause = re.sub(r"^string:([0-9]+)\S*", r"line \1:", " ".join(str(error).split()))[:200]
        raise InputError(f"{name} is damaged or truncated ({cause}). Copy or export it again.") from None


def _with_sound_names(structure: gemmi.Structure, name: str) -> gemmi.Structure:
    """gemmi writes residue names unquoted, so one that needs quotes would make an unreadable file."""
    for entity in structure.entities:
        if not all(map(_SOUND_NAME.fullmatch, entity.full_sequence)):
            entity.full_sequence = []
    for chain in structure[0] if len(structure) else ():
        for residue in chain:
            residue.name = residue.name or "UNL"
            if not _SOUND_NAME.fullmatch(residue.name):
                raise InputError(f"{name} calls residue {chain.name}:{residue.seqid} {residue.name!r}. Rename it.")
    return structure


def _tidy_pdb(text: str, name: str) -> str:
    lines = text.encode("ascii", "replace").decode().split("\n")
    rows = [row for row, line in enumerate(lines) if line[:4].upper() in _ATOM_RECORDS]
    atoms = [lines[row] for row in rows]
    _check_coordinates(atoms, rows, name)
    if len(rows) > 1 and rows[-1] == len(lines) - 1 and len(atoms[-1].rstrip()) < min(len(atoms[-2].rstrip()), 66):
        raise InputError(f"{name} is truncated: it stops in the middle of its last atom. Copy or export it again.")
    if atoms and _LINE_NUMBER.fullmatch(atoms[0][76:80]):  # until 1996, columns 73 to 80 held an id and a line number
        lines = [line[:72] for line in lines]
    elif not_charges := {field for field in {line[78:80] for line in atoms} if not _CHARGE.fullmatch(field)}:
        for row in rows:
            if lines[row][78:80] in not_charges:
                lines[row] = lines[row][:78]
    if len({line[12:17] + line[20:27] for line in atoms}) < len(atoms):
        lines = _with_chains_ended(lines)
    return "\n".join([line for line in lines if not line.startswith(_UNUSED_RECORDS)]) + "\n"


def _with_chains_ended(lines: list[str]) -> list[str]:
    """With TER where numbers start again, or gemmi would pour a second chain into the first one's residues."""
    ended: list[str] = []
    seen, seen_here, residue, first_line = set[str](), set[str](), "", 0
    for line in lines:
        if line[:4].upper() in _ATOM_RECORDS:
            if line[20:27] != residue:
                residue, first_line, seen_here = line[20:27], len(ended), set()
            atom = line[12:17] + residue
            if atom in seen and atom not in seen_here:
                ended.insert(first_line, "TER")
                seen = set(seen_here)
            seen.add(atom)
            seen_here.add(atom)
        elif line.startswith(("TER", "MODEL")):
            seen, residue = set(), ""
        ended.append(line)
    return ended


def _check_coordinates(atoms: list[str], rows: list[int], name: str) -> None:
    """gemmi reads anything that is not a number as zero."""
    for row, line in zip(rows, atoms, strict=True):
        try:
            _ = float(line[30:38]), float(line[38:46]), float(line[46:54]), line[53], int(line[22:26], 36)
        except (ValueError, IndexError):
            raise InputError(
                f"{name}, line {row + 1}: columns 23 to 54 should hold a residue number and x, y and z, but hold "
                f"{line[22:54]!r}. The file is truncated or its columns are shifted: export it again."
            ) from None


def _coordinate_block(text: str, name: str) -> gemmi.cif.Block:
    document = gemmi.cif.read_string(text if _CIF_BLOCK.search(text) else f"data_model\n{text}")
    for block in document:
        if coordinates := block.find_values("_atom_site.Cartn_x"):
            _complete_columns(block, len(coordinates))
            _complete_links(block)
            return block
    raise InputError(f"{name} holds no atoms (no _atom_site table). Give a coordinate file, not restraints or data.")


def _complete_columns(block: gemmi.cif.Block, count: int) -> None:
    if all(block.find_values(f"_atom_site.{column}") for column in (*_NEEDED_COLUMNS, "id", "auth_seq_id")):
        numbers = block.find_values("_atom_site.auth_seq_id")
        if "." not in numbers and "?" not in numbers:
            return
    table = block.get_mmcif_category("_atom_site.", raw=True)
    table.setdefault("id", [str(serial + 1) for serial in range(count)])
    for column, substitute in _NEEDED_COLUMNS.items():
        table.setdefault(column, table.get(substitute) or [substitute if len(substitute) == 1 else "."] * count)
    table["auth_seq_id"] = _residue_numbers(table)
    block.set_mmcif_category("_atom_site.", table, raw=True)


def _complete_links(block: gemmi.cif.Block) -> None:
    """gemmi reads a link by its author's names, which predictors leave out."""
    links = block.get_mmcif_category("_struct_conn.", raw=True)
    if not links or all(f"ptnr{side}_auth_{what}_id" in links for side in "12" for what in ("asym", "seq")):
        return
    atoms = block.get_mmcif_category("_atom_site.", raw=True)
    columns = [f"label_{what}_id" for what in ("asym", "comp", "seq")]
    authors = zip(atoms.get("auth_asym_id", atoms["label_asym_id"]), atoms["auth_seq_id"], strict=True)
    known = dict(zip(zip(*(atoms[column] for column in columns), strict=True), authors, strict=True))
    unknown = ["."] * len(next(iter(links.values())))
    for side in ("ptnr1_", "ptnr2_"):
        labels = zip(*(links.get(side + column, unknown) for column in columns), strict=True)
        found = [known.get((chain, name, number.replace("?", ".")), ("?", "0")) for chain, name, number in labels]
        links.setdefault(side + "auth_asym_id", [chain for chain, _ in found])
        links.setdefault(side + "auth_seq_id", [number for _, number in found])
    block.set_mmcif_category("_struct_conn.", links, raw=True)


def _residue_numbers(table: dict[str, list[str]]) -> list[str]:
    """The author's numbers, else the labels, else new ones: label columns do not number ligands and waters."""
    authors = table.get("auth_seq_id", table["label_seq_id"])
    numbers = [a if not gemmi.cif.is_null(a) else b for a, b in zip(authors, table["label_seq_id"], strict=True)]
    last = max((int(number) for number in numbers if number.isdigit()), default=0)
    residue, atoms = None, set[tuple[str, str]]()
    for row, number in enumerate(numbers):
        if gemmi.cif.is_null(number):
            here = table["label_asym_id"][row], table["label_comp_id"][row]
            atom = table["label_atom_id"][row], table["label_alt_id"][row]
            if here != residue or atom in atoms:
                residue, atoms, last = here, set(), last + 1
            atoms.add(atom)
            numbers[row] = str(last)
    return numbers
