"""Bringing a start as near as rigid and elastic moves can: the whole, its chains, its domains, and then a morph."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.errors import PlacementError
from cryomend.maps.target import Target
from cryomend.model.chains import with_joins
from cryomend.model.model import Model
from cryomend.model.poses import moved
from cryomend.placement.docking import dock_model, probes_of, require_right_hand
from cryomend.placement.fit_map import FitMaps, cropped, fit_maps
from cryomend.placement.hinges import DomainFitter
from cryomend.placement.ligands import with_ligands
from cryomend.placement.morph import morph, with_flat_peptides
from cryomend.placement.points import Points
from cryomend.placement.prediction import AlignedError
from cryomend.placement.search import BEYOND_DOUBT, CONVINCING, fit_of, search_nearby
from cryomend.placement.start import Start
from cryomend.progress import Progress

# In Å round the model.
_MARGIN = 12.0
# Values of `Docking.fit`, which is 0 by chance and 1 or more for a right model.
_LEAST_FIT, _AMPLE_FIT = 0.15, 0.5
_LEAST_RIGID_GAIN = 0.05


class Placement(NamedTuple):
    model: Model
    """Its `displacement` says how far each residue went."""
    notes: tuple[str, ...]
    docked: bool
    """Whether the model was not in the map, so that the whole map was searched."""
    pose: np.ndarray
    """The move of the whole, as a rigid body."""


def place_model(
    model: Model, target: Target, pae: AlignedError | None = None, progress: Progress | None = None
) -> Placement:
    """Move what the map wants moved, and nothing else. Raises `PlacementError` if the model belongs nowhere."""
    progress, density, resolution, movable = progress or Progress(), target.density, target.resolution, model.movable
    progress.report("Placing the model", 0)
    start = Start(model, Points.of(model))
    if not start.points.size:
        raise PlacementError("The model has only waters and hydrogens. Give a protein.")
    maps = fit_maps(cropped(density, model.xyz, _MARGIN), resolution)
    whole = _rigid_fit(start, maps)
    docked = not _is_placed(start, maps, whole, target.name, progress.part(0, 0))
    notes = []
    if docked:
        if not movable.all():
            raise PlacementError(
                "The model does not lie in its density, and cannot be docked while part of it is frozen. Dock it first."
            )
        docking = dock_model(model, target, progress=progress.part(0, 0.6))[0]
        whole = docking.transform
        notes.append(docking.note)
    if not np.array_equal(whole, np.eye(4)):
        start = Start(placed := replace(model, xyz=moved(model.xyz, whole)), Points.of(placed))
        maps = fit_maps(cropped(density, placed.xyz, _MARGIN), resolution)
    progress.report("Fitting domains", 0.6 * docked)
    fitter = DomainFitter(start, target, maps, start.unmoved(), progress)
    fitter.fit_all(pae)
    progress.report("Morphing", 0.8)
    poses = morph(start, maps, resolution, fitter.poses, progress)
    result = with_joins(with_flat_peptides(start, with_ligands(start, maps.fine, poses)), start.joined)
    shifts = np.linalg.norm(model.residue_mean(result.xyz - model.xyz), axis=1)
    return Placement(replace(result, displacement=shifts), (*notes, *fitter.notes), docked, whole)


def lies_in_density(model: Model, target: Target) -> bool:
    """Whether `place_model` would place it without a search of the whole map."""
    start = Start(model, Points.of(model))
    if not start.points.size:
        return False
    maps = fit_maps(cropped(target.density, model.xyz, _MARGIN), target.resolution)
    try:
        return _is_placed(start, maps, _rigid_fit(start, maps), target.name, Progress())
    except PlacementError:  # its mirror image does
        return False


def _rigid_fit(start: Start, maps: FitMaps) -> np.ndarray:
    """The best pose nearby, or no move where that is hardly better."""
    if start.movable.all():
        poses, fits = search_nearby(maps, start.points, 5.0, 8)
        if fits[0] > fit_of(maps.fine, start.points) + _LEAST_RIGID_GAIN:
            return poses[0]
    return np.eye(4)


def _is_placed(start: Start, maps: FitMaps, pose: np.ndarray, name: str, progress: Progress) -> bool:
    """Whether the model, a chain or a large domain fits beyond chance, or as well as one too small for that can."""
    points = start.points.at(moved(start.points.xyz, pose))
    z = max(_z_score(part, fit_of(maps.fine, part)) for part in [points, *map(points.within, start.chains)])
    if z >= BEYOND_DOUBT:
        return True
    probes = probes_of(start.model, points)
    z = max(z, *(_z_score(probe, search_nearby(maps, probe, 3.0, 4)[1][0]) for probe in probes))
    if CONVINCING <= z < BEYOND_DOUBT:
        require_right_hand(maps, points, probes, z, name, progress)
    return z >= CONVINCING or fit_of(maps.fine, points) > _AMPLE_FIT


def _z_score(points: Points, fit: float) -> float:
    """A large model can pass for convincing by its outline alone, which gives only a very low fit."""
    return points.z_score(fit) if fit > _LEAST_FIT else 0.0
