"""Ribbons: helices, strand arrows, loops, and nucleic acids with their bases."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cryomend.model.chains import is_amino_acid, joined_to_next, phosphate_to_next
from cryomend.model.model import Model
from cryomend.model.secondary import secondary_structure
from cryomend_app.scene.mesh import LEAN, Mesh, tube_cells, unit
from cryomend_app.scene.sticks import rods

LOOP, HELIX, STRAND, NUCLEIC, SLIM = range(5)
# Half width and half thickness in ångströms, and tangent length, chosen by eye. A tangent of 0.85 keeps a helix round.
SECTIONS = np.array([(0.27, 0.27), (1.15, 0.24), (0.95, 0.24), (0.9, 0.5), (0.15, 0.15)])
TANGENTS = np.array([0.55, 0.85, 0.5, 0.55, 0.6])
ARROW_HALF_WIDTH = 1.65
PURINE_RIM = ("N9", "C4", "N3", "C2", "N1", "C6", "C5", "N7", "C8")
PYRIMIDINE_RIM = ("N1", "C2", "N3", "C4", "C5", "C6")


@dataclass(frozen=True, eq=False)
class Trace:
    """The residues that a ribbon passes through."""

    atoms: np.ndarray
    shape: np.ndarray
    continues: np.ndarray
    """Whether the ribbon goes on to the next of them."""

    @staticmethod
    def of(model: Model) -> Trace:
        protein, secondary = is_amino_acid(model), secondary_structure(model)
        shape = np.select([~protein, secondary == "H", secondary == "E"], [NUCLEIC, HELIX, STRAND], LOOP)
        return Trace._shaped(model, protein, shape)

    @staticmethod
    def slim(model: Model) -> Trace:
        return Trace._shaped(model, is_amino_acid(model), np.full(model.residue_count, SLIM))

    @staticmethod
    def _shaped(model: Model, protein: np.ndarray, shape: np.ndarray) -> Trace:
        atoms = np.where(protein, model.atoms_named("CA"), model.atoms_named("C3'"))
        continues = (joined_to_next(model) | phosphate_to_next(model)) & (atoms >= 0) & np.append(atoms[1:] >= 0, False)
        drawn = continues | np.roll(continues, 1)
        return Trace(atoms[drawn], shape[drawn], continues[drawn])


def detail_for(residue_count: int) -> tuple[int, int]:
    """Steps along each residue and sides round it, keeping a cartoon near 200,000 triangles or under."""
    for most, detail in ((700, (8, 12)), (1600, (6, 10)), (3500, (4, 8)), (12000, (3, 6))):
        if residue_count <= most:
            return detail
    return DRAFT_DETAIL


DRAFT_DETAIL = (2, 4)


def cartoon_mesh(model: Model, trace: Trace, detail: tuple[int, int]) -> Mesh:
    if not len(trace.atoms):
        return Mesh.empty()
    return Mesh.joined([_ribbon(model, trace, *detail), *_bases(model, trace)])


def _ribbon(model: Model, trace: Trace, steps: int, sides: int) -> Mesh:
    """Each residue owns the piece from halfway to the one before to halfway to the one after."""
    index = np.arange(len(trace.atoms))
    after, before = index + trace.continues, index - np.roll(trace.continues, 1)
    first, last = before == index, after == index
    guide = model.xyz[trace.atoms].astype(np.float32)
    across = _across(guide, before, after)
    pleated = (trace.shape == STRAND) & ~first & ~last
    guide[pleated] = ((guide[before] + 2 * guide + guide[after]) / 4)[pleated]
    across[pleated] = unit(across[before] + 2 * across + across[after])[pleated]
    tangent = (TANGENTS[trace.shape, None] * (guide[after] - guide[before])).astype(np.float32)

    offset = np.linspace(-0.5, 0.5, steps + 1, dtype=np.float32)
    low = np.where(offset < 0, before[:, None], index[:, None])
    high = np.where(offset < 0, index[:, None], after[:, None])
    t = (offset % 1)[:, None]
    ease = t * t * (3 - 2 * t)
    chord = guide[high] - guide[low]
    centre = guide[low] + ease * chord + t * (1 - t) * ((1 - t) * tangent[low] - t * tangent[high])
    along = unit(6 * t * (1 - t) * chord + (1 - t) * (1 - 3 * t) * tangent[low] + t * (3 * t - 2) * tangent[high])
    past_end = low == high
    centre[past_end] = (guide[:, None] + offset[:, None] * tangent[:, None] * 0.6)[past_end]
    along[past_end] = unit(tangent[low[past_end]])
    up = unit(np.cross(along, across[low] + ease * (across[high] - across[low])))
    side = np.cross(up, along)

    section = SECTIONS[trace.shape].astype(np.float32)
    size = section[low] + ease * (section[high] - section[low])
    strand = trace.shape == STRAND
    arrow = strand & (last | ~strand[after])
    size[arrow, :, 0] = np.linspace(ARROW_HALF_WIDTH, SECTIONS[LOOP, 0], steps + 1)
    past_arrow = (arrow[before] & ~first)[:, None] & (offset < 0)
    size[past_arrow] = SECTIONS[LOOP]
    size[first, 0] = size[last, -1] = 0.01

    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False, dtype=np.float32)
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    width, thickness = size[:, :, None, :1], size[:, :, None, 1:]
    points = centre[:, :, None] + width * cos * side[:, :, None] + thickness * sin * up[:, :, None]
    normals = unit(thickness * cos * side[:, :, None] + width * sin * up[:, :, None])
    normals[first, 0], normals[last, -1] = -along[first, :1], along[last, -1:]
    shape = (len(index), -1, 3)
    pieces = Mesh.of_copies(points.reshape(shape), normals.reshape(shape), tube_cells(steps + 1, sides), trace.atoms)
    # An arrowhead is wider than the piece before it, so the step between them needs a face.
    last_ring_before = (np.flatnonzero(arrow & ~first) * (steps + 1) - 1) * sides
    barbs = (tube_cells(2, sides) + last_ring_before[:, None, None]).reshape(-1, 3)
    lean = np.tile(np.repeat(np.round(2 * LEAN * offset).astype(np.int8), sides), len(index))
    return replace(pieces, cells=np.concatenate([pieces.cells, barbs]), lean=lean)


def _across(guide: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The direction of the ribbon's width: the trace's binormal, turned over wherever it would flip."""
    index = np.arange(len(guide))
    binormal = np.cross(guide - guide[before], guide[after] - guide)
    binormal = binormal[np.where(before == index, after, np.where(after == index, before, index))]
    straight = np.linalg.norm(binormal, axis=1) < 1e-3
    binormal[straight] = np.cross((guide[after] - guide[before])[straight], (0.3, 0.5, 0.8))
    flips = np.einsum("ij,ij->i", binormal, binormal[before]) < 0
    return unit(binormal) * np.where(np.cumsum(flips) % 2, -1, 1).astype(np.float32)[:, None]


def _bases(model: Model, trace: Trace) -> list[Mesh]:
    """Each base as a plate, on a rod from the backbone."""
    anchors = trace.atoms[trace.shape == NUCLEIC]
    meshes = []
    for names in (PURINE_RIM, PYRIMIDINE_RIM):
        if not len(anchors):
            break
        rims = np.column_stack([model.atoms_named(name)[model.residue_of_atom[anchors]] for name in names])
        whole = (rims >= 0).all(axis=1)
        rim, owner = model.xyz[rims[whole]], anchors[whole]
        meshes += [_plates(rim, owner), rods(model.xyz[owner], rim[:, 0], np.full(len(owner), 0.25), owner)]
        anchors = anchors[~whole]
    return meshes


def _plates(rim: np.ndarray, owner: np.ndarray) -> Mesh:
    """Closed tubes of four rings: the lower face's middle and rim, then the upper face's rim and middle."""
    middle = rim.mean(axis=1, keepdims=True)
    spokes = rim - middle
    up = np.broadcast_to(unit(np.cross(spokes, np.roll(spokes, -1, axis=1)).sum(axis=1, keepdims=True)), rim.shape)
    edge, lift = rim + 0.2 * unit(spokes), 0.22 * up
    points = np.concatenate([middle - lift, edge - lift, edge + lift, middle + lift], axis=1)
    normals = np.concatenate([-up, unit(unit(spokes) - 2 * up), unit(unit(spokes) + 2 * up), up], axis=1)
    return Mesh.of_copies(points, normals, tube_cells(4, rim.shape[1]), owner)
