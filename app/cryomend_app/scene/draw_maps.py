"""Puts the document's maps on the stage."""

import numpy as np
from scipy import ndimage

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned
from cryomend.model.model import Model
from cryomend_app.document.binning import for_overview
from cryomend_app.document.document import Document
from cryomend_app.document.open_map import Contents
from cryomend_app.scene import surface
from cryomend_app.scene.colours import MISSING, SURPLUS, rgb
from cryomend_app.scene.draw_model import MOST_SELECTED
from cryomend_app.scene.layer import Finish
from cryomend_app.scene.mesh import Mesh
from cryomend_app.scene.stage import DRAFT, Stage, plain
from cryomend_app.theme import Theme

FINISHES: dict[str, Finish] = {"glass": "glass", "mesh": "wire", "solid": "solid"}
# Opacities and the spacings of close-ups (in ångströms) were chosen by eye.
OPACITY = {"glass": 0.42, "wire": 0.9, "solid": 1.0}
FAR_OPACITY = {"glass": 0.34, "wire": 0.35, "solid": 1.0}
OUTSIDE_SPOTLIGHT = 0.3
SPACING = {"glass": 0.45, "wire": 0.65, "solid": 0.45}


def draw_maps(stage: Stage, document: Document, theme: Theme, centre: np.ndarray, radius: float) -> None:
    look = document.look
    zoned = look.extent == "centre" or (look.extent == "automatic" and look.close_up)
    spotlight = stage.now("spotlight", _spotlight, _selected_xyz(document), centre, radius) if zoned else None
    for place, each in enumerate(document.state.maps):
        style = look.maps.get(each.key)
        if not each.contents or not style or not style.visible:
            continue
        finish = FINISHES[look.surface]
        contours = [("above", style.level, style.colour)]
        if each.role == "difference":
            finish, contours = "wire", [("above", abs(style.level), MISSING), ("below", -abs(style.level), SURPLUS)]
        for side, level, colour in contours:
            # Layers last as long as the window, so each serves whichever map has its place in the list.
            name, layer, lines = (each.key, side), (f"map {place}", side), finish == "wire"
            alone = document.model is None or each.role == "difference"
            opacity = (OPACITY if zoned or alone else FAR_OPACITY)[finish]
            shade = 1.0 if finish == "solid" else theme.map_shade
            rgba = np.append(shade * rgb(colour)[0], 255 * opacity).astype(np.uint8)
            if zoned:
                density = each.contents.density
                box = stage.now(each.key, surface.resampled_around, density, centre, radius, SPACING[finish])
                mesh = stage.now((*name, "zone"), contour_in_sphere, box, level, lines, centre, radius)
                edge = None if finish == "solid" else radius
                stage.draw(layer, finish, mesh, _fading, rgba, centre, edge, None if alone else spotlight)
                continue
            near = document.model if look.extent == "model" else None
            if meshes := stage.soon((*name, finish), _whole, each.contents, level, lines, near):
                if finish == "glass":
                    stage.draw(layer, "screen", meshes[0], plain, rgba)
                    stage.draw((*layer, DRAFT), "screen", Mesh.empty(), plain, rgba)
                stage.draw(layer, finish, meshes[0], plain, rgba)
                if meshes[1] is not meshes[0]:
                    stage.draw((*layer, DRAFT), finish, meshes[1], plain, rgba)


def contour_in_sphere(box: DensityMap, level: float, lines: bool, centre: np.ndarray, radius: float) -> Mesh:
    mesh = surface.contour(box, level, lines)
    return mesh.keep_points(_distance(mesh, centre) < radius)


def _whole(contents: Contents, level: float, lines: bool, near: Model | None) -> tuple[Mesh, Mesh]:
    """The contour, and a draft of it."""
    density, coarse = contents.density, contents.overview
    if near and np.ptp(near.xyz, axis=0).prod() < 0.3 * np.prod(density.values.shape * density.voxel):
        density = density.around(near.xyz, 2 * surface.NEAR_MODEL)
        coarse = for_overview(density)
    fine = draft = surface.contour_within(density, level, lines, surface.MOST_TRIANGLES, coarse)
    if len(fine.cells) > surface.DRAFT_TRIANGLES:
        draft = surface.contour_within(density, level, lines, surface.DRAFT_TRIANGLES, binned(coarse, 2))
    return (surface.near_atoms(fine, near.xyz), surface.near_atoms(draft, near.xyz)) if near else (fine, draft)


def _fading(
    mesh: Mesh, rgba: np.ndarray, centre: np.ndarray, radius: float | None, spotlight: DensityMap | None
) -> np.ndarray:
    """A zone fades out at its edge, which would otherwise look like density that stops."""
    colours = np.tile(rgba, (len(mesh.points), 1))
    if radius:
        strength = np.clip((radius - _distance(mesh, centre)) / (0.3 * radius), 0, 1)
        if spotlight:
            strength *= ndimage.map_coordinates(spotlight.values, (mesh.points - spotlight.origin).T, order=1)
        colours[:, 3] = rgba[3] * strength
    return colours


def _selected_xyz(document: Document) -> np.ndarray:
    """Where the selected atoms are, and where a repair on offer would put them."""
    if not document.model or not document.steady or not 0 < document.selection.sum() <= MOST_SELECTED:
        return np.zeros((0, 3))
    return np.concatenate(
        [
            model.xyz[model.carried(document.selection, document.model, False)[model.residue_of_atom]]
            for model in (document.model, document.steady)
        ]
    )


def _spotlight(xyz: np.ndarray, centre: np.ndarray, radius: float) -> DensityMap | None:
    """How strongly to draw density, on a 1 Å grid: fully near `xyz`, and fainter elsewhere so that it stands out."""
    origin, size = centre - radius - 1, int(2 * radius) + 4
    voxels = np.round(xyz - origin).astype(int)
    voxels = voxels[((voxels >= 0) & (voxels < size)).all(axis=1)]
    if not len(voxels) or size > 80:
        return None
    empty = np.ones((size,) * 3, bool)
    empty[tuple(voxels.T)] = False
    outside = OUTSIDE_SPOTLIGHT * (2 if len(xyz) < 32 else 1)  # round a single residue, the surroundings matter as much
    strength = np.interp(ndimage.distance_transform_edt(empty), (2.2, 4.2), (1.0, outside))
    return DensityMap(strength.astype(np.float32), np.ones(3), origin)


def _distance(mesh: Mesh, centre: np.ndarray) -> np.ndarray:
    offset = mesh.points - centre.astype(np.float32)
    return np.sqrt(np.einsum("ij,ij->i", offset, offset))
