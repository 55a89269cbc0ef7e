"""A model as a gemmi structure with entities, sequences and labels, as the PDB's deposition system expects them."""

from collections.abc import Mapping
from dataclasses import replace

import gemmi
import numpy as np

from cryomend.model.formats.convert import to_gemmi
from cryomend.model.formats.glycans import Glycan, find_glycans
from cryomend.model.model import Model, unused_chain_names

_LABEL_ORDER = [getattr(gemmi.EntityType, kind) for kind in ("Polymer", "Branched", "NonPolymer", "Water", "Unknown")]
_LEAST_RISE = 0.2  # Å, by judgement: more than rounding moves the centre of a point group


def labelled_structure(model: Model, operators: np.ndarray | None) -> gemmi.Structure:
    """With `operators`, `model` is one unit. Without, it is the whole assembly, unless its file said otherwise."""
    structure = to_gemmi(replace(model, xyz=model.xyz.round(3), b=model.b.round(2)))
    structure.spacegroup_hm = "P 1"
    structure.merge_chain_parts()
    structure.add_entity_types()
    structure.assign_subchains()
    glycans = find_glycans(structure)
    _set_labels(structure, glycans)
    _set_branched_entities(structure, glycans)
    structure.ensure_entities()
    _set_sequences(structure, model.header.sequences)
    structure.deduplicate_entities()
    entities = sorted(structure.entities, key=lambda entity: _LABEL_ORDER.index(entity.entity_type))
    structure.entities = gemmi.EntityList(entities)
    if operators is not None and len(operators) > 1:
        _set_assembly(structure, operators)
    elif model.header.operators is None:
        _set_assembly(structure, np.eye(4)[None])
    return structure


def _set_labels(structure: gemmi.Structure, glycans: list[Glycan]) -> None:
    for glycan in glycans:
        for sugar in glycan.sugars:
            sugar.subchain, sugar.entity_type = glycan.sugars[0].subchain, gemmi.EntityType.Branched
    parts = sorted(structure[0].subchains(), key=lambda part: _LABEL_ORDER.index(part[0].entity_type))
    labels = dict(zip(dict.fromkeys(part.subchain_id() for part in parts), unused_chain_names(()), strict=False))
    for part in parts:
        label = labels[part.subchain_id()]
        for residue in part:
            residue.subchain = label


def _set_branched_entities(structure: gemmi.Structure, glycans: list[Glycan]) -> None:
    copies: dict[tuple, list[str]] = {}
    for glycan in glycans:
        copies.setdefault(glycan.formula, []).append(glycan.sugars[0].subchain)
    for labels in copies.values():
        entity = gemmi.Entity(f"glycan {labels[0]}")
        entity.entity_type, entity.subchains = gemmi.EntityType.Branched, labels
        structure.entities.append(entity)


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
    generator, kind = gemmi.Assembly.Gen(), "point" if _share_a_fixed_point(operators) else "helical"
    generator.chains = [chain.name for chain in structure[0]]
    generator.subchains = [label for entity in structure.entities for label in entity.subchains]
    for number, matrix in enumerate(operators, 1):
        operator = gemmi.Assembly.Operator()
        operator.name, operator.type = str(number), f"{kind} symmetry operation" if number > 1 else "identity operation"
        operator.transform = gemmi.Transform(gemmi.Mat33(matrix[:3, :3].tolist()), gemmi.Vec3(*matrix[:3, 3]))
        generator.operators.append(operator)
        if len(operators) > 1:
            structure.ncs.append(gemmi.NcsOp(operator.transform, operator.name, number == 1))
    assembly = gemmi.Assembly("1")
    assembly.author_determined = True
    assembly.generators.append(generator)
    structure.assemblies.append(assembly)


def _share_a_fixed_point(operators: np.ndarray) -> bool:
    turns, shifts = (np.eye(3) - operators[:, :3, :3]).reshape(-1, 3), operators[:, :3, 3].ravel()
    return bool(np.abs(turns @ np.linalg.lstsq(turns, shifts, rcond=1e-3)[0] - shifts).max() < _LEAST_RISE)
