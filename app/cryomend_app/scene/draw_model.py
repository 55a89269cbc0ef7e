"""Puts the document's model on the stage, with its outlines, its symmetry mates and whatever it is compared with."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from cryomend.model.model import Model
from cryomend.model.movement import movement
from cryomend.model.names import HYDROGENS, is_water
from cryomend_app.document.document import Document
from cryomend_app.scene.cartoon import DRAFT_DETAIL, Trace, cartoon_mesh, detail_for
from cryomend_app.scene.colours import Scale, Swatches, by_element, chain_colours, rgb, track
from cryomend_app.scene.mesh import LEAN, Mesh
from cryomend_app.scene.stage import DRAFT, Stage, plain
from cryomend_app.scene.sticks import stick_mesh
from cryomend_app.theme import Theme

THIN, THICK, GHOST, FAR = 0.12, 0.2, 0.085, 0.28
"""Radii of sticks, in ångströms."""
BYSTANDERS = 0.5
"""How far the rest fades into the background in a close-up of a selection."""
CROWD = 12
"""Round a selection of more residues than this, its neighbours' sticks would hide more than they show."""
MOVED, FLANKS = 0.7, 8
"""A repair is drawn as new where it moves the chain this many ångströms, this many residues past the selection."""
MOST_SELECTED = 100
MOST_STICK_ATOMS = 20_000
MOST_MATE_RESIDUES = 60_000


@dataclass(frozen=True, eq=False)
class Cartoon:
    model: Model
    trace: Trace
    mesh: Mesh
    draft: Mesh
    in_ribbon: np.ndarray
    """For each residue."""


@dataclass(frozen=True, eq=False)
class Drawn:
    """What the view needs for picking and for its legend."""

    model: Model
    atoms: np.ndarray
    key: Scale | Swatches
    values: np.ndarray | None
    """What each residue's colour stands for."""


def draw_model(
    stage: Stage, document: Document, theme: Theme, centre: np.ndarray, radius: float, outline: float
) -> Drawn | None:
    """`outline` is the width of outlines in ångströms."""
    model, look = document.shown, document.look
    if model is None or look.drawing == "hidden":
        return None
    slim = look.close_up and look.drawing == "automatic"
    cartoon = stage.soon("cartoon", _cartoon, (document.steady or model) if slim else model, slim)
    if cartoon is None:
        return None
    colours, key, values = _residue_colours(document, model)
    selected = _carried(document.selection, document, model)
    in_ribbon = model.carried(cartoon.in_ribbon, cartoon.model, False)
    focus = centre if look.close_up else None
    changed = _changed(document)
    if changed is not None:
        selected |= changed & binary_dilation(selected, iterations=FLANKS)
        colours = np.where(selected[:, None], rgb(theme.offer), colours)
        key, values = Swatches("Repair", {"New": rgb(theme.offer)[0], "Old": rgb(theme.ghost)[0]}), None
    as_sticks = stage.now("which sticks", _stick_residues, model, in_ribbon, look.drawing, focus, radius, selected)
    atoms = _heavy_atoms(model, as_sticks)
    bold = (selected | ~in_ribbon)[model.residue_of_atom[atoms]]
    sticks = stage.now("sticks", stick_mesh, model, atoms, np.where(bold, THICK, THIN) if look.close_up else FAR)
    faded = (~selected & look.close_up & selected.any()) * (BYSTANDERS if selected.sum() > 1 else BYSTANDERS / 2)
    backdrop = _mixed(rgb(theme.view), rgb(theme.muted), 0.3)
    stage.draw(("sticks",), "solid", sticks, _stick_colours, model, atoms, colours, faded, backdrop)
    colours = _mixed(colours, backdrop, faded[:, None])
    if changed is None:
        edge = stage.now("selected sticks", _outline, sticks, model, selected, 0.55 * outline)
        stage.draw(("selected sticks",), "outline", edge, plain, rgb(theme.selected)[0])

    _draw_ribbons(stage, document, theme, cartoon, ~as_sticks, colours, outline)
    _draw_comparison(stage, document, theme, as_sticks)
    if (
        look.mates
        and document.operators is not None
        and (mates := stage.soon("mates", _mates, cartoon, document.operators))
    ):
        grey = _mixed(rgb(theme.view), rgb(theme.muted), 0.5)[0]
        stage.draw(("mates",), "solid", mates[0], plain, grey)
        stage.draw(("mates", DRAFT), "solid", mates[1], plain, grey)
    guides = cartoon.trace.atoms if cartoon.model.atom_count == model.atom_count else np.zeros(0, int)
    return Drawn(model, np.union1d(atoms, guides), key, values)


def _carried(mask: np.ndarray, document: Document, model: Model) -> np.ndarray:
    """A mask of the document's residues, for those of `model`. While the first chains are built, it has none."""
    return model.carried(mask, document.model, False) if document.model else np.zeros(model.residue_count, bool)


def _changed(document: Document) -> np.ndarray | None:
    """The residues that a repair on offer, or a pull, has moved or built."""
    if not document.model or not document.preview or document.preview is document.model:
        return None
    return ~(movement(document.model, document.preview) < MOVED)


def _residue_colours(document: Document, model: Model) -> tuple[np.ndarray, Scale | Swatches, np.ndarray | None]:
    """By chain until the chosen scores are there, and by movement while a job changes the model under them."""
    colouring = document.look.colouring
    if model is document.live and colouring in ("correlation", "error", "qscore"):
        colouring = "movement" if document.model and (model.index_in(document.model) >= 0).all() else "chain"
    if found := track(document, model, colouring):
        return found[1].colours(found[0]), found[1], found[0]
    return *chain_colours(model), None


def _draw_ribbons(
    stage: Stage,
    document: Document,
    theme: Theme,
    cartoon: Cartoon,
    wanted: np.ndarray,
    colours: np.ndarray,
    outline: float,
) -> None:
    """The cartoon may still be that of an earlier model, so what is known by residue is carried over to it."""
    assert document.shown
    source = cartoon.model.carried(np.arange(len(wanted)), document.shown, -1)
    wanted, colours = wanted[source] & (source >= 0), colours[source]
    outlined = document.look.outline_problems and document.shown is document.model and not document.look.close_up
    flagged = document.flagged() & (outlined and not document.mostly_wrong())
    marked = {
        "selected": (document.selection, theme.selected),
        "flagged": (flagged & ~document.selection, theme.problem),
    }
    for suffix, whole in (((), cartoon.mesh), ((DRAFT,), cartoon.draft)):
        if suffix and whole is cartoon.mesh:
            break
        mesh = stage.now(("ribbon", *suffix), _of_residues, whole, cartoon.model, wanted)
        stage.draw(("ribbon", *suffix), "solid", mesh, _ribbon_colours, cartoon, colours)
        for name, (mask, colour) in marked.items():
            mask = _carried(mask, document, cartoon.model)
            edge = stage.now((name, *suffix), _outline, mesh, cartoon.model, mask, outline)
            stage.draw((name, *suffix), "outline", edge, plain, rgb(colour)[0])


def _draw_comparison(stage: Stage, document: Document, theme: Theme, as_sticks: np.ndarray) -> None:
    """In thin sticks: the model that a repair would replace, or a result laid over this one."""
    assert document.shown
    other, colour = document.model if document.preview else document.overlay, rgb(theme.ghost)[0]
    if other is None or other is document.shown:
        return
    close = other.carried(as_sticks, document.shown, False)
    if document.preview:
        moved = ~(movement(document.shown, other) < MOVED)
        close &= moved & binary_dilation(document.selection, iterations=FLANKS) | document.selection
    elif cartoon := stage.soon("overlay", _cartoon, other, True):
        mesh = stage.now(
            "overlay ribbon", _of_residues, cartoon.mesh, cartoon.model, ~cartoon.model.carried(close, other, False)
        )
        stage.draw(("overlay",), "solid", mesh, plain, colour)
    atoms = _heavy_atoms(other, close)
    stage.draw(("ghost",), "solid", stage.now("ghost", stick_mesh, other, atoms, GHOST), plain, colour)


def _cartoon(model: Model, slim: bool) -> Cartoon:
    """Full ribbons would hide the sticks of a close-up, so there the chain goes on as a slim tube."""
    trace = Trace.slim(model) if slim else Trace.of(model)
    mesh = cartoon_mesh(model, trace, detail_for(len(trace.atoms)))
    draft = cartoon_mesh(model, trace, DRAFT_DETAIL) if len(mesh.cells) > 50_000 else mesh
    in_ribbon = np.zeros(model.residue_count, bool)
    in_ribbon[model.residue_of_atom[trace.atoms]] = True
    return Cartoon(model, trace, mesh, draft, in_ribbon)


def _mates(cartoon: Cartoon, operators: np.ndarray) -> tuple[Mesh, Mesh]:
    """The nearest mates, as many as can be drawn, and a draft of them."""
    middle = cartoon.model.xyz.mean(axis=0)
    distance = np.linalg.norm(operators[:, :3, :3] @ middle + operators[:, :3, 3] - middle, axis=1)
    nearest = operators[1 + np.argsort(distance[1:])[: 1 + MOST_MATE_RESIDUES // cartoon.model.residue_count]]
    details = detail_for(len(nearest) * len(cartoon.trace.atoms)), DRAFT_DETAIL
    fine, draft = (cartoon_mesh(cartoon.model, cartoon.trace, detail) for detail in details)
    return Mesh.joined(map(fine.moved, nearest)), Mesh.joined(map(draft.moved, nearest))


def _stick_residues(
    model: Model, in_ribbon: np.ndarray, drawing: str, centre: np.ndarray | None, radius: float, selected: np.ndarray
) -> np.ndarray:
    """Ligands and ions always, and whatever lies near the point of interest."""
    wanted = ~in_ribbon & ~is_water(model)
    if drawing == "sticks":
        wanted = np.ones(model.residue_count, bool)
    elif drawing == "automatic" and centre is not None:
        wanted |= selected & (selected.sum() <= MOST_SELECTED)
        if not CROWD < selected.sum() <= MOST_SELECTED:
            wanted[model.residue_of_atom[((model.xyz - centre) ** 2).sum(axis=1) < (0.65 * radius) ** 2]] = True
    sizes = np.diff(model.residue_start) * wanted
    if sizes.sum() > MOST_STICK_ATOMS:
        middle = model.xyz.mean(axis=0) if centre is None else centre
        order = np.argsort(np.linalg.norm(model.xyz[model.residue_start[:-1]] - middle, axis=1))
        wanted[order[np.cumsum(sizes[order]) > MOST_STICK_ATOMS]] = False
    return wanted


def _heavy_atoms(model: Model, residues: np.ndarray) -> np.ndarray:
    atoms = np.flatnonzero(residues[model.residue_of_atom])
    return atoms[~np.isin(model.element[atoms], HYDROGENS)]


def _mixed(colours: np.ndarray, other: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return ((1 - share) * colours + share * other).astype(np.uint8)


def _of_residues(mesh: Mesh, model: Model, wanted: np.ndarray) -> Mesh:
    if not wanted.any():
        return Mesh.empty()
    keep = wanted[model.residue_of_atom][mesh.owner]
    return mesh if keep.all() else mesh.keep_points(keep)


def _outline(mesh: Mesh, model: Model, wanted: np.ndarray, width: float) -> Mesh:
    return _of_residues(mesh, model, wanted).swollen(width)


def _ribbon_colours(mesh: Mesh, cartoon: Cartoon, residue_colours: np.ndarray) -> np.ndarray:
    """Each residue's own colour at its middle, shading into its neighbours' at its ends."""
    own, follows = residue_colours.astype(np.float32), np.zeros(len(residue_colours), int)
    follows[cartoon.model.residue_of_atom[cartoon.trace.atoms]] = cartoon.trace.continues
    index, lean = np.arange(len(own)), np.arange(-LEAN, LEAN + 1)[:, None]
    neighbour = np.where(lean < 0, own[index - np.roll(follows, 1), None], own[index + follows, None])
    shades = (own[:, None] + (neighbour - own[:, None]) * (np.abs(lean) / (2 * LEAN))).astype(np.uint8).reshape(-1, 3)
    return shades.take((cartoon.model.residue_of_atom * len(lean) + LEAN).take(mesh.owner) + mesh.lean, axis=0)


def _stick_colours(
    mesh: Mesh, model: Model, atoms: np.ndarray, residue_colours: np.ndarray, faded: np.ndarray, backdrop: np.ndarray
) -> np.ndarray:
    residues = model.residue_of_atom[atoms]
    colours = _mixed(by_element(model.element[atoms], residue_colours[residues]), backdrop, faded[residues, None])
    return colours[np.searchsorted(atoms, mesh.owner)]
