"""PDB and mmCIF files, in and out."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np

from cryomend.errors import InputError
from cryomend.files import PathLike, check_output, plain_suffix, read_text, write_text
from cryomend.model.formats.chain_order import chain_order, distinct_chains
from cryomend.model.formats.convert import from_gemmi
from cryomend.model.formats.declared_links import conect_pairs, linked_atoms, links_of
from cryomend.model.formats.dialects import distinct_atoms, standard_names
from cryomend.model.formats.export import beyond_pdb_format, mmcif_text, pdb_text
from cryomend.model.formats.maps_seen import read_record
from cryomend.model.formats.metadata import lasting_records, symmetry_operators
from cryomend.model.formats.parsing import parse
from cryomend.model.model import Model
from cryomend.model.plddt import declared_b_column

# Limits set by judgement, so that a wrong file is refused before it fills the memory.
MAX_ATOM_COUNT = 3_000_000
_LARGEST_FILE = 1 << 29
_PDB_SUFFIXES = (".pdb", ".ent")
MODEL_SUFFIXES = (".cif", ".mmcif", ".pdbx", *_PDB_SUFFIXES)
_NO_PAIRS = np.zeros((0, 2), int)
_MAX_COORDINATE = 1e5  # Å: far beyond any map


def is_model(path: PathLike) -> bool:
    """Whether a file is named like a model. The PDB's assembly files end in .pdb1, .pdb2 and so on."""
    return plain_suffix(path).rstrip("0123456789") in MODEL_SUFFIXES


def read_model(path: PathLike) -> Model:
    """The first model in a PDB or mmCIF file, which may be compressed. Choices made are in `header.notes`."""
    text = read_text(path, _LARGEST_FILE)
    _check_size(text.count("\nATOM") + text.count("\nHETATM"), path)
    structure, records = parse(text, str(path))
    if not len(structure) or not structure[0].count_atom_sites():
        raise InputError(f"{path} holds no atoms. Give a model in PDB or mmCIF format.")
    _check_size(structure[0].count_atom_sites(), path)
    notes = [f"{Path(path).name} holds {len(structure)} models. The first is used."] if len(structure) > 1 else []
    del structure[1:]
    try:
        structure.setup_entities()
        model = from_gemmi(structure)
        operators, metadata = symmetry_operators(structure), lasting_records(records)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path} cannot be used ({error}). Export it again.") from None
    _check_values(model, path)

    residues = [(part, residue) for part, chain in enumerate(structure[0]) for residue in chain if len(residue)]
    parts, segments = np.array([part for part, _ in residues]), [residue.segment for _, residue in residues]
    declared = list(linked_atoms(model))
    conect = conect_pairs(text, np.asarray(gemmi.FlatStructure(structure).serials)) if "CONECT" in text else _NO_PAIRS
    model, renamings = distinct_chains(distinct_atoms(standard_names(model), str(path)), parts, segments)
    occupancy = np.nan_to_num(model.occupancy, nan=1.0).clip(0, 1)
    if not occupancy.any():
        occupancy += 1
        notes.append("Every occupancy is 0, and is taken as 1.")
    header = replace(
        model.header,
        name=Path(path).name,
        notes=(*notes, *renamings),
        operators=operators,
        links=links_of(model, declared, conect),
        b_column=declared_b_column(text),
        metadata=metadata,
        maps_seen=read_record(text, model, "ELECTRON MICROSCOPY" in metadata.upper()),
    )
    model = replace(model, b=np.nan_to_num(model.b, posinf=0, neginf=0), occupancy=occupancy, header=header)
    model = replace(model, residue_id=None)  # type: ignore[arg-type]
    return model.take_residues(chain_order(model))


def check_model_output(path: PathLike, model: Model | None = None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, a path that `model` could not be saved to."""
    if plain_suffix(path) not in MODEL_SUFFIXES:
        raise InputError(f"Cannot tell the format of {path} from its name. End it in .cif or .pdb.")
    check_output(path, inputs)
    if model is not None and plain_suffix(path) in _PDB_SUFFIXES and (excess := beyond_pdb_format(model)):
        raise InputError(f"Cannot write {path}: the PDB format has no room for {excess}. End the name in .cif.")


def write_model(
    model: Model, path: PathLike, resolution: float | None = None, operators: np.ndarray | None = None
) -> tuple[str, ...]:
    """Write atomically, in the format that the extension names. Returns notes on names that had to change.

    With `resolution` the file records a refinement against a cryo-EM map. With `operators`, (copies, 4, 4) and the
    identity first, it records `model` as one unit of an assembly.
    """
    if not model.atom_count or not np.isfinite(model.xyz).all():
        raise InputError(f"Cannot write {path}: the model has no atoms, or coordinates that are not numbers.")
    check_model_output(path, model)
    if plain_suffix(path) in _PDB_SUFFIXES:
        text, notes = pdb_text(model, resolution, operators)
    else:
        text, notes = mmcif_text(model, resolution, operators), ()
    write_text(path, text)
    return notes


def _check_size(atoms: int, path: PathLike) -> None:
    if atoms > MAX_ATOM_COUNT:
        raise InputError(
            f"{path} has {atoms:,} atoms, over the limit of {MAX_ATOM_COUNT:,}. Give one unit, with symmetry."
        )


def _check_values(model: Model, path: PathLike) -> None:
    for code in {*np.unique(model.altloc).tolist(), *np.unique(model.insertion).tolist()}:
        if code and not (code.isascii() and code.isalnum()):
            raise InputError(f"{path} has {code!r} as an insertion code or a conformer's label. Use a letter.")
    for atom in np.flatnonzero(~(np.abs(model.xyz) < _MAX_COORDINATE).all(1))[:1]:
        raise InputError(
            f"{path}: atom {model.atom_name[atom]} of {model.label(model.residue_of_atom[atom])} is at "
            f"{model.xyz[atom].tolist()}, which is not a position. Delete it, or export the model again."
        )
