"""PDB and mmCIF files, in and out."""

from pathlib import Path

import gemmi
import numpy as np

from cryomend.files import PathLike, plain_suffix, read_text, write_text
from cryomend.model.convert import from_gemmi, to_gemmi
from cryomend.model.model import Model

__all__ = ["from_gemmi", "read_model", "to_gemmi", "write_model"]


def read_model(path: PathLike) -> Model:
    structure = gemmi.read_structure_string(read_text(path), format=gemmi.CoorFormat.Detect)
    structure.name = Path(path).name
    structure.setup_entities()
    return from_gemmi(structure)


def write_model(
    model: Model, path: PathLike, resolution: float | None = None, operators: np.ndarray | None = None
) -> tuple[str, ...]:
    structure = to_gemmi(model)
    structure.setup_entities()
    pdb = plain_suffix(path) == ".pdb"
    write_text(path, structure.make_pdb_string() if pdb else structure.make_mmcif_document().as_string())
    return ()
