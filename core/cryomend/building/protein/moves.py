"""The ways of proposing new backbones for a window of residues."""

import numpy as np

from cryomend.building.protein.fragment_fit import fit_fragments
from cryomend.building.protein.fragment_search import pick_fragments
from cryomend.building.protein.growth import regrow
from cryomend.building.protein.growth_steps import VARIANTS
from cryomend.energy.omit_map import OmitMap, make_omit_map
from cryomend.engine.conformation import Conformation
from cryomend.library.amino_acids import CA, OXYGEN, PROLINE, C, N
from cryomend.library.fragments import FragmentLibrary
from cryomend.library.ramachandran import energy_class

# As in the paper.
FRAGMENTS_FITTED = 25
BEAM_WIDTH = 80
# In Å: proposals that nowhere differ by more relax to the same model.
_SAME_ALPHA, _SAME_OXYGEN = 1.0, 1.8
_ATOM_GAIN = 0.6
"""In kT. Proposals are rough, so in an omit map no atom's density counts for more than this."""


def omit_map_for(c: Conformation, first: int, last: int, presence: np.ndarray) -> OmitMap:
    """The omit map left by taking out residues `first` to `last`, as large as they could reach."""
    atoms = c.atoms(first, last)
    presence = presence.copy()
    presence[atoms] = 0
    # The peptides at both ends are rebuilt too.
    for residue, slots in ((first - 1, (CA, C, OXYGEN)), (last + 1, (N, CA))):
        if 0 <= residue < len(c.restype) and c.restype[residue] >= 0 and c.joined[min(residue, last)]:
            presence[c.start[residue] + slots] = 0
    two_ended = first > 0 and c.joined[first - 1] and c.joined[last]
    margin = min(5.0 + (0.6 if two_ended else 2.5) * (last - first), 13.0 if two_ended else 25.0)
    level = int(np.median(c.fields.level[atoms]))
    low, high = c.xyz[atoms].min(0) - margin, c.xyz[atoms].max(0) + margin
    return make_omit_map(
        c.fields,
        c.xyz,
        presence,
        low,
        high,
        level,
        min(1.0, _ATOM_GAIN / (c.fields.score.profiles[2 * level, 0] + 1e-9)),
    )


def ramachandran_classes(c: Conformation, first: int, last: int) -> np.ndarray:
    residues = np.arange(first, last + 1)
    before_proline = c.joined[residues] & (np.roll(c.restype, -1)[residues] == PROLINE)
    return energy_class(c.restype[residues], before_proline, np.zeros(len(residues), bool))


def grown_backbones(
    c: Conformation,
    first: int,
    last: int,
    omit_map: OmitMap,
    wanted: int,
    generator: np.random.Generator,
    width: int = BEAM_WIDTH,
) -> np.ndarray:
    """Backbones for residues `first` to `last`, from beam search."""
    restypes, classes = c.restype[first : last + 1], ramachandran_classes(c, first, last)
    ends, variant = (c.peptide(first - 1), c.peptide(last)), int(generator.integers(VARIANTS))
    if ends[0] is None and ends[1] is None:
        return np.zeros((0, len(restypes), 4, 3))
    return regrow(omit_map, restypes, classes, *ends, width, wanted, variant)[0]


def grow_into(
    c: Conformation,
    first: int,
    last: int,
    presence: np.ndarray,
    generator: np.random.Generator,
    width: int = BEAM_WIDTH,
) -> bool:
    """Give those residues their best grown backbone and mark them in `presence`, if one closes."""
    grown = grown_backbones(c, first, last, omit_map_for(c, first, last, presence), 1, generator, width)
    if len(grown):
        c.set_backbone(first, grown[0])
        presence[c.atoms(first, last)] = 1
    return bool(len(grown))


def fragment_backbones(
    c: Conformation, first: int, last: int, omit_map: OmitMap, library: FragmentLibrary, generator: np.random.Generator
) -> np.ndarray:
    """Backbones for all but the outermost of residues `first` to `last`, from fitted fragments."""
    restypes = c.restype[first : last + 1]
    classes = ramachandran_classes(c, first, last)
    now = c.backbone(first, last)
    rows, traces = pick_fragments(
        library, omit_map.grid, restypes, classes, now[:, 1].copy(), FRAGMENTS_FITTED, generator
    )
    return fit_fragments(library, rows, traces, omit_map, restypes, classes, now)[0][:, 1:-1]


def unlike(backbones: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """The first `count` of `backbones` that differ from each other and from those `known`."""
    return backbones[unlike_indices(backbones, known, count)]


def unlike_indices(backbones: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    every = np.concatenate([known, backbones])[:, :, 1::2]
    squared = ((every[len(known) :, None] - every[None]) ** 2).sum(-1)
    same = (squared.max(2, initial=0) < np.square([_SAME_ALPHA, _SAME_OXYGEN])).all(-1)
    kept = list(range(len(known)))
    for index in range(len(backbones)):
        if len(kept) < len(known) + count and not same[index, kept].any():
            kept.append(len(known) + index)
    return np.array(kept[len(known) :], int) - len(known)
