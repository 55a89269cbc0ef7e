"""Prepares the structures that the residue network is trained on, and lists them in training_entries.txt.

The sources are a folder of PDB or mmCIF files whose names start with their PDB ids, and ProMod3's structure_db.dat.
"""

import argparse
import itertools
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from structure_database import StructureDatabase, read_structure_database
from training_side_chains import packed_side_chains

from cryomend.compiled import kernel
from cryomend.library.amino_acids import BACKBONE, BLOSUM62, LETTERS, SLOT_NAMES, restypes_of
from cryomend.library.fragments import COIL
from cryomend.library.ramachandran import FAVOURED
from cryomend.model.geometry import dihedrals
from cryomend.sequence.fasta import read_fasta

_FEWEST_RESIDUES = 40
_PACKED_CHAINS, _SHORTEST_PACKED, _LEAST_FAVOURED = 6000, 150, 0.95
_GAP_OPENING, _GAP_EXTENSION = 12, 1
_SIMILAR_SCORE = 70  # a chain of 250 residues reaches it by chance against 20,000 letters once in 600 times
_WORD = 8  # residues: a word that two chains share marks them as copies there
_MOST_SHARED = 0.02  # of its words, for a chain to count as having no copy
_HELD_OUT_ONE_IN = 10  # of the entries that have no copy
_LONGEST_BOND = 1.9  # Å


class Structure(NamedTuple):
    xyz: np.ndarray
    b: np.ndarray
    element: np.ndarray
    hydrogens: np.ndarray
    """How many each atom of an amino acid carries."""
    remoteness: np.ndarray
    """0 for the backbone and for other molecules, 1 for Cβ, 2 for the γ atoms and so on."""
    carboxylate: np.ndarray
    residue: np.ndarray
    """Of each atom. The fields below are for each residue."""
    centre: np.ndarray
    exposure: np.ndarray
    """From 0 in the core to 1."""
    restype: np.ndarray
    """-1 for all but standard amino acids."""
    backbone: np.ndarray
    """(residues, 4, 3), NaN for all but amino acids."""
    peptide: np.ndarray
    """(residues, 3): ψ, ω and φ on the way to the next residue, or NaN."""
    novelty: np.ndarray
    """One over the number of times that the sequence there occurs in its source. 0 without a type."""


def read_prepared(folder: Path) -> list[Structure]:
    return [Structure(**np.load(path)) for path in sorted(folder.glob("*.npz"))]


def read_structure(path: Path) -> tuple[Structure, list[np.ndarray]]:
    """The first model without its waters, and the types of each protein chain."""
    source = gemmi.read_structure(str(path))
    source.remove_alternative_conformations()
    source.remove_hydrogens()
    source.remove_waters()
    residues = [(chain.name, residue) for chain in source[0] for residue in chain if len(residue)]
    chains = np.array([chain for chain, _ in residues])
    restype = restypes_of([residue.name.replace("MSE", "MET") for _, residue in residues])
    atoms = [(index, atom) for index, (_, residue) in enumerate(residues) for atom in residue]
    owner = np.array([index for index, _ in atoms], np.int32)
    xyz = np.array([atom.pos.tolist() for _, atom in atoms], np.float32)
    name = np.array([atom.name for _, atom in atoms])
    element = np.array([atom.element.name.upper() for _, atom in atoms])
    b = np.array([atom.b_iso + 100 * (atom.occ < 0.1) for _, atom in atoms], np.float32)
    structure = _structure(restype, owner, name, element, xyz, b)
    return structure, [structure.restype[(chains == chain) & (structure.restype >= 0)] for chain in np.unique(chains)]


def packed_structure(database: StructureDatabase, rows: slice, rng: np.random.Generator) -> Structure:
    """A chain of the database, with made-up side chains and B factors."""
    restype = database.restype[rows]
    built = packed_side_chains(restype, database.backbone[rows], database.torsions[rows, :2], rng)
    owner, slot = np.nonzero(np.isfinite(built[..., 0]))
    name = SLOT_NAMES[restype[owner], slot]
    b = gaussian_filter1d(rng.exponential(np.where(database.secondary[rows] == COIL, 25, 12)), 2).astype(np.float32)
    xyz = built[owner, slot].astype(np.float32)
    return _structure(restype, owner.astype(np.int32), name, name.astype("U1"), xyz, b[owner])


def _structure(
    restype: np.ndarray, owner: np.ndarray, name: np.ndarray, element: np.ndarray, xyz: np.ndarray, b: np.ndarray
) -> Structure:
    backbone = np.full((len(restype), 4, 3), np.nan, np.float32)
    for slot, atom_name in enumerate(BACKBONE):
        backbone[owner[name == atom_name], slot] = xyz[name == atom_name]
    bonds = np.linalg.norm(np.diff(backbone, axis=1), axis=2)
    whole = ((bonds > 1.1) & (bonds < _LONGEST_BOND)).all(1)
    backbone[~whole], restype = np.nan, np.where(whole, restype, -1)
    letter = np.array([*LETTERS, "X"])[restype[owner]]
    element = np.where(letter != "X", name.astype("U1"), element)
    remoteness = np.array([" BGDEZH".find(atom_name[1:2]) for atom_name in name]).clip(0) * (letter != "X")
    counts = np.bincount(owner)
    centre = np.column_stack([np.bincount(owner, axis) / counts for axis in xyz.T])
    tree = KDTree(xyz)
    return Structure(
        xyz,
        b,
        element,
        _hydrogens(tree, element, letter, remoteness, name),
        remoteness.astype(np.int8),
        ((letter == "D") & (remoteness >= 2)) | ((letter == "E") & (remoteness >= 3)),
        owner,
        centre,
        np.clip((200 - tree.query_ball_point(centre, 10.0, return_length=True)) / 130, 0, 1),
        restype,
        backbone,
        _peptides(backbone),
        (restype >= 0).astype(float),
    )


def _hydrogens(
    tree: KDTree, element: np.ndarray, letter: np.ndarray, remoteness: np.ndarray, name: np.ndarray
) -> np.ndarray:
    bonds = tree.query_ball_point(tree.data, _LONGEST_BOND, return_length=True) - 1
    aromatic = np.isin(letter, list("FHWY")) & (remoteness >= 2)
    planar = aromatic | (name == "C") | (np.isin(letter, list("DENQR")) & (remoteness >= 2) & (bonds == 3))
    valence = np.select([element == "C", element == "N"], [4 - planar, 3], 0)
    return ((valence - bonds).clip(0) * (letter != "X")).astype(np.int8)


def _peptides(backbone: np.ndarray) -> np.ndarray:
    atoms = np.concatenate([backbone[:, :3], np.roll(backbone, -1, 0)[:, :3]], 1)
    torsions = dihedrals(atoms[:, :3], atoms[:, 1:4], atoms[:, 2:5], atoms[:, 3:])
    torsions[~(np.linalg.norm(atoms[:, 3] - atoms[:, 2], axis=1) < _LONGEST_BOND)] = np.nan
    return torsions


@kernel
def _local_alignment_score(chain: np.ndarray, profile: np.ndarray, rows: np.ndarray) -> int:
    """Smith and Waterman's, against a sequence's `profile` (20, letters). `rows` (3, letters + 1) starts as zeros."""
    best = 0
    for restype in chain:
        for j in range(profile.shape[1]):
            rows[1, j] = max(rows[1, j] - _GAP_EXTENSION, rows[0, j + 1] - _GAP_OPENING)
            rows[2, j] = max(rows[0, j] + profile[restype, j], rows[1, j], 0)
        gap = 0
        for j in range(profile.shape[1]):
            rows[0, j + 1] = max(rows[2, j], gap)
            gap = max(gap - _GAP_EXTENSION, rows[2, j] - _GAP_OPENING)
            best = max(best, rows[2, j])
    return best


def _profile(fasta: Path) -> np.ndarray:
    """Of all the sequences end to end, with a column between them that no match can use."""
    letters = "-".join(sequence for _, sequence in read_fasta(fasta))
    scores = np.column_stack([BLOSUM62, np.full(20, -_SIMILAR_SCORE)])
    return np.ascontiguousarray(scores[:, [LETTERS.find(letter) for letter in letters]], np.int32)


def _is_like(chain: np.ndarray, profile: np.ndarray) -> bool:
    return _local_alignment_score(chain, profile, np.zeros((3, profile.shape[1] + 1), np.int32)) >= _SIMILAR_SCORE


def _words(restype: np.ndarray) -> list[bytes]:
    padded = np.pad(restype.astype(np.int8), _WORD // 2).tobytes()
    return [padded[first : first + _WORD] for first in np.flatnonzero(restype >= 0)]


def _deposited(folder: Path, excluded: set[str], profile: np.ndarray) -> Iterator[tuple[str, str, Structure]]:
    kept = {}
    for path in sorted(folder.iterdir()):
        if path.name[:4].upper() not in excluded:
            structure, chains = read_structure(path)
            unlike = {chain.tobytes(): chain for chain in chains}.values()
            if sum(map(len, chains)) >= _FEWEST_RESIDUES and not any(_is_like(chain, profile) for chain in unlike):
                kept[path.stem] = structure
    copies = Counter(word for structure in kept.values() for word in _words(structure.restype))
    entries = Counter(word for structure in kept.values() for word in set(_words(structure.restype)))
    for name, structure in kept.items():
        words = _words(structure.restype)
        structure.novelty[structure.restype >= 0] = [1 / copies[word] for word in words]
        alone = np.mean([entries[word] > 1 for word in words]) < _MOST_SHARED
        held_out = alone and zlib.crc32(name.encode()) % _HELD_OUT_ONE_IN == 0
        yield name, "validation" if held_out else "training", structure


def _packed(
    path: Path, excluded: set[str], profile: np.ndarray, held_out: set[bytes]
) -> Iterator[tuple[str, str, Structure]]:
    database, rng = read_structure_database(path), np.random.default_rng(0)
    favoured = database.ramachandran_score >= FAVOURED
    for chain in rng.permutation(len(database.entry)):
        rows, entry = slice(*database.chain_start[chain : chain + 2]), database.entry[chain].upper()
        restype = database.restype[rows]
        if len(restype) < _SHORTEST_PACKED or restype.min() < 0 or favoured[rows].mean() < _LEAST_FAVOURED:
            continue
        shared = np.mean([word in held_out for word in _words(restype)])
        if entry not in excluded and shared < _MOST_SHARED and not _is_like(restype, profile):
            yield f"{entry}_{chain}", "packed", packed_structure(database, rows, rng)


def _saved(structures: Iterator[tuple[str, str, Structure]], folder: Path) -> list[str]:
    lines = []
    for name, use, structure in structures:
        (folder / use).mkdir(parents=True, exist_ok=True)
        np.savez(folder / use / f"{name}.npz", allow_pickle=False, **structure._asdict())
        lines.append(f"{name} {use}\n")
    return sorted(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("database", type=Path)
    parser.add_argument("prepared", type=Path, help="the folder to write")
    parser.add_argument("--exclude-ids", type=Path, required=True, help="PDB ids to leave out")
    parser.add_argument("--exclude-sequences", type=Path, required=True, help="FASTA: leave out entries like these")
    arguments = parser.parse_args()
    excluded, profile = set(arguments.exclude_ids.read_text().upper().split()), _profile(arguments.exclude_sequences)
    lines = _saved(_deposited(arguments.source, excluded, profile), arguments.prepared)
    held_out = {word for one in read_prepared(arguments.prepared / "validation") for word in _words(one.restype)}
    packed = _packed(arguments.database, excluded, profile, held_out)
    lines += _saved(itertools.islice(packed, _PACKED_CHAINS), arguments.prepared)
    Path(__file__).with_name("training_entries.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
