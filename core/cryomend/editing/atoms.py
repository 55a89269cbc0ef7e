"""Adding atoms to residues, and changing their side chains."""

from dataclasses import replace

import numpy as np

from cryomend.library.amino_acids import ATOM_NAMES, BACKBONE, CB, restypes_of, slots_of
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains
from cryomend.model.chains import BROKEN, JOINED
from cryomend.model.geometry import dihedrals
from cryomend.model.model import ATOM_FIELDS, Model, residue_keys, with_header

_MOST_TRIMMED = 1 / 3  # of the side chains, by judgement


def add_atoms(
    model: Model, like: np.ndarray, xyz: np.ndarray, names: np.ndarray, rank: np.ndarray | None = None
) -> tuple[Model, np.ndarray]:
    """Each new atom joins the residue of the atom that it is `like`, and takes its B, occupancy and conformer.

    `rank` orders the old atoms and then the new ones within their residues. Also returns that order.
    """
    source = np.append(np.arange(model.atom_count), like)
    arrays = {name: getattr(model, name)[source] for name in ATOM_FIELDS}
    for name, values in (("xyz", xyz), ("atom_name", names), ("element", names.astype("U1")), ("charge", 0 * like)):
        arrays[name] = np.concatenate([getattr(model, name), values])
    residue = model.residue_of_atom[source]
    order = np.lexsort((0 * source if rank is None else rank, residue))
    start = np.append(0, np.cumsum(np.bincount(residue)))
    return replace(model, residue_start=start, **{name: values[order] for name, values in arrays.items()}), order


def trimmed_side_chains(model: Model) -> np.ndarray:
    """The residues that were cut back to Cβ or beyond on purpose. Where most are, the model is merely unfinished."""
    restypes, sizes = restypes_of(model.residue_name), np.array([len(names) for names in ATOM_NAMES])
    long = (restypes >= 0) & (sizes[restypes] > CB + 1)
    slots = slots_of(restypes[model.residue_of_atom], model.atom_name)
    beyond_cb = np.bincount(model.residue_of_atom, (slots > CB) & np.isin(model.altloc, ["", "A"]))
    short = beyond_cb < sizes[restypes] - CB - 1
    trimmed = long & short & (model.atoms_named("CB") >= 0)
    return trimmed & (trimmed.sum() <= _MOST_TRIMMED * long.sum())


def mutate(model: Model, names: np.ndarray, joined: np.ndarray) -> Model:
    """Each residue whose name changes keeps one backbone, loses its links, and gets its likeliest rotamer."""
    changed = names != model.residue_name
    backbone = np.column_stack([model.atoms_named(name) for name in BACKBONE])
    built = np.flatnonzero(changed & (backbone[:, :3] >= 0).all(1))
    restypes = restypes_of(names[built])
    n, ca, c = model.xyz[backbone[built, :3].T]
    before, after = model.xyz[backbone[built - 1, 2]], model.xyz[np.roll(backbone[:, 0], -1)[built]]
    phi = np.where(joined[built - 1], dihedrals(before, n, ca, c), np.radians(-65))
    psi = np.where(joined[built], dihedrals(n, ca, c, after), np.radians(140))
    xyz = build_side_chains(restypes, model.xyz[backbone[built]], likeliest_chi(restypes, phi, psi))[:, CB:]
    row, slot = np.nonzero(np.isfinite(xyz[..., 0]))
    new_names = np.array([ATOM_NAMES[restypes[each]][CB + index] for each, index in zip(row, slot, strict=True)], str)

    touched = changed[model.residue_of_atom]
    gone = {key for key, mutated in zip(residue_keys(model), changed, strict=True) if mutated}
    links = tuple(link for link in model.header.links if gone.isdisjoint((link.first.residue, link.second.residue)))
    model = replace(
        with_header(model, links=links),
        residue_name=names,
        hetero=model.hetero & ~changed,
        altloc=np.where(touched, "", model.altloc),
        occupancy=np.where(touched, 1, model.occupancy),
    )
    kept = ~touched | np.isin(np.arange(model.atom_count), backbone)
    grown, order = add_atoms(model, backbone[built[row], 1], xyz[row, slot], new_names)
    return grown.keep_atoms(np.append(kept, np.ones(len(row), bool))[order])


def unnamed(model: Model, residues: np.ndarray) -> Model:
    """`model` with the mask `residues` of amino acids as UNK, cut back to Cβ. So they are in the sequences too."""
    if not residues.any():
        return model
    gone = {key for key, cut in zip(residue_keys(model), residues, strict=True) if cut}
    links = [
        link
        for link in model.header.links
        if link.kind in (JOINED, BROKEN) or gone.isdisjoint((link.first.residue, link.second.residue))
    ]
    sequences = {
        chain: tuple("UNK" if (chain, number, "") in gone else name for number, name in enumerate(names, 1))
        for chain, names in model.header.sequences.items()
    }
    model = with_header(model, links=tuple(links), sequences=sequences)
    model = replace(model, residue_name=np.where(residues, "UNK", model.residue_name), hetero=model.hetero & ~residues)
    return model.keep_atoms(~residues[model.residue_of_atom] | np.isin(model.atom_name, (*BACKBONE, "CB")))
