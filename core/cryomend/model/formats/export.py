"""A model as the text of a PDB or mmCIF file."""

import gemmi
import numpy as np

from cryomend import __version__
from cryomend.model.formats.entities import labelled_structure
from cryomend.model.formats.maps_seen import record_lines
from cryomend.model.formats.metadata import title_of
from cryomend.model.formats.mmcif import mmcif_block
from cryomend.model.model import Model, rename_chains, unused_chain_names

_ONE_SYMBOL_NAMES = 62  # letters of both cases, and digits
_PDB_NUMBERS = (-999, 1_223_055)  # four columns, in upper-case hybrid-36 past 9999
_PDB_COORDINATES = (-999.999, 9999.999)  # eight columns


def mmcif_text(model: Model, resolution: float | None, operators: np.ndarray | None) -> str:
    block = mmcif_block(labelled_structure(model, operators), model.header.metadata, resolution, record_lines(model))
    options = gemmi.cif.WriteOptions()
    options.prefer_pairs = options.misuse_hash = True
    options.align_pairs, options.align_loops = 33, 30
    return block.as_string(options)


def pdb_text(model: Model, resolution: float | None, operators: np.ndarray | None) -> tuple[str, tuple[str, ...]]:
    """The text, and notes on the names that had to be shortened."""
    chains = list(dict.fromkeys(model.chain.tolist()))
    width = 1 if len(chains) <= _ONE_SYMBOL_NAMES else 2
    fresh = unused_chain_names(chains)
    renamed = {chain: next(fresh) for chain in chains if len(chain) > width}
    structure = labelled_structure(rename_chains(model, renamed), operators)
    structure.shorten_ccd_codes()
    changes = [f"chain {old} is {new}" for old, new in renamed.items()]
    changes += [f"residue name {old} is {new}" for old, new in structure.shortened_ccd_codes]
    remarks = []
    if title := title_of(model.header.metadata):
        structure.info["_struct.title"] = title.encode("ascii", "replace").decode()
    if resolution is not None:
        structure.info["_exptl.method"] = "ELECTRON MICROSCOPY"
        remarks += [f"  2 RESOLUTION. {resolution:7.2f} ANGSTROMS.", "  3 REFINEMENT."]
        remarks += [f"  3   PROGRAM     : CRYOMEND {__version__}"]
    remarks += [f"  3 {line}" for line in record_lines(model)]
    remarks += [f" 99 RENAMED: {change}" for change in changes]
    assembly = [line for line in structure.make_pdb_headers().splitlines() if line.startswith("REMARK 350")]
    structure.raw_remarks = [f"REMARK {remark}" for remark in remarks] + assembly
    notes = (f"The PDB format needs shorter names: {', '.join(changes)}. mmCIF keeps them.",) if changes else ()
    return structure.make_pdb_string(), notes


def beyond_pdb_format(model: Model) -> str | None:
    """What the PDB format cannot hold of `model`, if anything."""
    if model.xyz.min() < _PDB_COORDINATES[0] or model.xyz.max() > _PDB_COORDINATES[1]:
        return f"coordinates from {model.xyz.min():.0f} to {model.xyz.max():.0f} Å"
    if model.number.min() < _PDB_NUMBERS[0] or model.number.max() > _PDB_NUMBERS[1]:
        return f"residue numbers from {model.number.min()} to {model.number.max()}"
    if np.char.str_len(model.atom_name).max() > 4:
        return "atom names of over four characters"
    if (chains := len(np.unique(model.chain))) > _ONE_SYMBOL_NAMES**2:
        return f"{chains} chains"
    return None
