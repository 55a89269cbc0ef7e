"""Between our arrays and gemmi's hierarchy."""

import gemmi
import numpy as np

from cryomend.model.model import AtomAddress, Header, Link, Model

_LINK_TYPES = {
    "covalent": gemmi.ConnectionType.Covale,
    "disulfide": gemmi.ConnectionType.Disulf,
    "metal": gemmi.ConnectionType.MetalC,
}
_LINK_KINDS = {value: kind for kind, value in _LINK_TYPES.items()} | {gemmi.ConnectionType.Unknown: "covalent"}


def from_gemmi(structure: gemmi.Structure) -> Model:
    """The first model of `structure`, with its links and sequences."""
    residues = [(chain.name, residue) for chain in structure[0] for residue in chain if len(residue)]
    residue_start = np.cumsum([0, *(len(residue) for _, residue in residues)])
    flat, atoms = gemmi.FlatStructure(structure), slice(residue_start[-1])
    return Model(
        xyz=np.array(flat.pos)[atoms],
        b=flat.b_iso[atoms].astype(float).round(4),
        occupancy=flat.occ[atoms].astype(float).round(4),
        atom_name=np.array([atom.name for _, residue in residues for atom in residue], str),
        element=np.char.upper(np.asarray(flat.element_names)[atoms].astype(str)),
        altloc=flat.altlocs[atoms].astype(np.uint8).astype(np.uint32).view("U1"),
        charge=flat.charge[atoms].copy(),
        residue_start=residue_start,
        residue_name=np.array([residue.name for _, residue in residues], str),
        chain=np.array([name for name, _ in residues], str),
        number=np.array([residue.seqid.num or 0 for _, residue in residues], int),
        insertion=np.array([residue.seqid.icode.strip() for _, residue in residues], str),
        hetero=np.array([residue.het_flag == "H" for _, residue in residues], bool),
        header=Header(structure.name, _links(structure), _sequences(structure)),
    )


def to_gemmi(model: Model) -> gemmi.Structure:
    """A structure with the atoms of `model` in the same order, and its links. Entities are not set up."""
    structure = gemmi.Structure()
    structure.name = model.header.name
    chains = structure.add_model(gemmi.Model(1))
    elements = {symbol: gemmi.Element(symbol) for symbol in np.unique(model.element).tolist()}
    columns = (model.atom_name, model.element, model.altloc, model.xyz, model.b, model.occupancy, model.charge)
    atoms = zip(*(column.tolist() for column in columns), strict=True)
    labels = (model.chain, model.residue_name, model.number, model.insertion, model.hetero)
    chain, atom = None, gemmi.Atom()
    for chain_name, name, number, insertion, hetero, size in zip(
        *(column.tolist() for column in labels), np.diff(model.residue_start).tolist(), strict=True
    ):
        if chain is None or chain.name != chain_name:
            chain = chains.add_chain(gemmi.Chain(chain_name))
        residue = gemmi.Residue()
        residue.name, residue.seqid = name, gemmi.SeqId(number, insertion or " ")
        residue.het_flag = "H" if hetero else "A"
        for _ in range(size):
            atom.name, symbol, altloc, xyz, atom.b_iso, atom.occ, charge = next(atoms)
            atom.element, atom.altloc, atom.pos = elements[symbol], altloc or "\0", gemmi.Position(*xyz)
            atom.charge = int(charge)
            residue.add_atom(atom)
        chain.add_residue(residue)
    _add_links(structure, model.header.links)
    return structure


def _links(structure: gemmi.Structure) -> tuple[Link, ...]:
    def address(partner: gemmi.AtomAddress) -> AtomAddress:
        seqid = partner.res_id.seqid
        altloc = partner.altloc.strip("\0 ")
        return AtomAddress(partner.chain_name, seqid.num or 0, seqid.icode.strip(), partner.atom_name, altloc)

    return tuple(
        Link(address(link.partner1), address(link.partner2), _LINK_KINDS[link.type])
        for link in structure.connections
        if link.type in _LINK_KINDS and link.asu != gemmi.Asu.Different  # not bonds to a crystal's neighbours
    )


def _sequences(structure: gemmi.Structure) -> dict[str, tuple[str, ...]]:
    entities = {chain.name: structure.get_entity_of(part) for chain in structure[0] if (part := chain.get_polymer())}
    return {
        name: tuple(map(gemmi.Entity.first_mon, entity.full_sequence))
        for name, entity in entities.items()
        if entity and entity.full_sequence
    }


def _add_links(structure: gemmi.Structure, links: tuple[Link, ...]) -> None:
    """Add the chemical links whose atoms are both present."""
    if not links:
        return
    residues: dict[tuple[str, int | None, str], list[gemmi.Residue]] = {}
    for chain in structure[0]:
        for residue in chain:
            residues.setdefault((chain.name, residue.seqid.num, residue.seqid.icode.strip()), []).append(residue)

    def partner(end: AtomAddress) -> gemmi.AtomAddress | None:
        for residue in residues.get(end.residue, ()):
            if residue.find_atom(end.atom_name, end.altloc or "*"):
                return gemmi.AtomAddress(end.chain, residue.seqid, residue.name, end.atom_name, end.altloc or "\0")
        return None

    for link in (link for link in links if link.kind in _LINK_TYPES and not link.across):
        if (first := partner(link.first)) and (second := partner(link.second)):
            connection = gemmi.Connection()
            connection.name = f"{link.kind}{len(structure.connections) + 1}"
            connection.type, connection.asu = _LINK_TYPES[link.kind], gemmi.Asu.Same
            connection.partner1, connection.partner2 = first, second
            structure.connections.append(connection)
