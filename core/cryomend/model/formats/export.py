"""A model as the text of a PDB or mmCIF file."""

import re
from collections.abc import Mapping
from dataclasses import replace

import gemmi
import numpy as np

from cryomend import __version__
from cryomend.model.formats.convert import to_gemmi
from cryomend.model.formats.maps_seen import record_lines
from cryomend.model.formats.metadata import mmcif_block, record_fitting, title_of
from cryomend.model.model import Model, rename_chains, unused_chain_names

_ONE_SYMBOL_NAMES = 62  # letters of both cases, and digits
_PDB_NUMBERS = (-999, 1_223_055)  # four columns, in upper-case hybrid-36 past 9999
_PDB_COORDINATES = (-999.999, 9999.999)  # eight columns


def mmcif_text(model: Model, resolution: float | None, operators: np.ndarray | None) -> str:
    block = mmcif_block(_structure(model, operators), model.header.metadata, resolution)
    record_fitting(block, record_lines(model))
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
    structure = _structure(rename_chains(model, renamed), operators)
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


def _structure(model: Model, operators: np.ndarray | None) -> gemmi.Structure:
    """A structure with entities, sequences and labels as the PDB's deposition system expects them."""
    structure = to_gemmi(replace(model, xyz=model.xyz.round(3), b=model.b.round(2)))
    structure.name = re.sub(r"[^A-Za-z0-9_-]", "_", model.header.name.split(".")[0])[:60] or "model"
    structure.spacegroup_hm = "P 1"
    structure.merge_chain_parts()
    structure.add_entity_types()
    structure.assign_subchains()
    parts = structure[0].subchains()
    parts.sort(key=lambda part: (part[0].entity_type != gemmi.EntityType.Polymer, part[0].is_water()))
    for part, label in zip(parts, unused_chain_names(()), strict=False):
        for residue in part:
            residue.subchain = label
    structure.ensure_entities()
    _set_sequences(structure, model.header.sequences)
    structure.deduplicate_entities()
    if operators is not None and len(operators) > 1:
        _set_assembly(structure, operators)
    return structure


def _set_sequences(structure: gemmi.Structure, sequences: Mapping[str, tuple[str, ...]]) -> None:
    """Give each polymer its full sequence if its residues are all found there, and otherwise those residues."""
    polymers = [(chain.name, part) for chain in structure[0] if (part := chain.get_polymer())]
    for name, part in polymers:
        structure.get_entity_of(part).full_sequence = list(sequences.get(name, ()))
    structure.assign_label_seq_id()
    for name, part in polymers:
        expected: dict[int | None, str] = dict(enumerate(sequences.get(name, ()), 1))
        places: dict[str, list[gemmi.Residue]] = {}  # alternative conformers may differ in type
        for residue in part:
            places.setdefault(str(residue.seqid), []).append(residue)
        if not all(any(expected.get(one.label_seq) == one.name for one in place) for place in places.values()):
            structure.get_entity_of(part).full_sequence = [place[0].name for place in places.values()]
            for number, place in enumerate(places.values(), 1):
                for residue in place:
                    residue.label_seq = number
    structure.add_microhetero_to_sequences(False)


def _set_assembly(structure: gemmi.Structure, operators: np.ndarray) -> None:
    """Record the operators as an assembly, which viewers read, and as strict NCS, which refinement programs read."""
    generator = gemmi.Assembly.Gen()
    generator.chains = [chain.name for chain in structure[0]]
    generator.subchains = [part.subchain_id() for part in structure[0].subchains()]
    for number, matrix in enumerate(operators, 1):
        operator = gemmi.Assembly.Operator()
        operator.name = str(number)
        operator.transform = gemmi.Transform(gemmi.Mat33(matrix[:3, :3].tolist()), gemmi.Vec3(*matrix[:3, 3]))
        generator.operators.append(operator)
        structure.ncs.append(gemmi.NcsOp(operator.transform, operator.name, number == 1))
    assembly = gemmi.Assembly("1")
    assembly.author_determined = True
    assembly.generators.append(generator)
    structure.assemblies.append(assembly)
