"""Docking every copy of several parts into what is left of a map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.errors import PlacementError
from cryomend.executor.cores import spread
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.model.poses import moved, superposition
from cryomend.placement.docking import dock_points, probes_of, with_further_copies
from cryomend.placement.fit_map import FitMaps, fit_maps
from cryomend.placement.place import place_model
from cryomend.placement.points import Points
from cryomend.placement.search import CONVINCING, fit_of, refine_poses
from cryomend.progress import Progress

_MOST_COPIES = 1000
# A copy lies on others if over this share of its atoms are within so many Å of theirs.
_OVERLAP, _SAME_DENSITY = 0.25, 2.0
# Values of `Docking.fit` after bending, and a share of the part's best. Homologs of 20% identity reach 0.8.
_LEAST_FIT, _LIKE_THE_BEST = 0.5, 0.5
_SAME_SHAPE = 0.8  # a copy that fits so well in the shape of the first is not bent itself
_MUCH_LARGER = 1.5
"""A part is sought without the density of those that are so many times its size, and competes with the rest."""


class Copy(NamedTuple):
    part: int
    model: Model
    fit: float
    """As `Docking.fit`."""


def dock_parts(parts: Sequence[Model], target: Target, taken: np.ndarray, progress: Progress) -> list[Copy]:
    """Each copy that is found, bent to fit, best first. The atoms `taken` already have their density.

    Paralogs dock on each other's sites, so copies of different parts may overlap: see `without_overlaps`.
    """
    maps, sizes = fit_maps(target.density, target.resolution), np.array([Points.of(part).size for part in parts])
    copies: list[Copy] = []
    for turn, index in enumerate(np.argsort(-sizes, kind="stable").tolist()):
        larger = [copy.model.xyz for copy in copies if sizes[copy.part] > _MUCH_LARGER * sizes[index]]
        claimed = moved(np.vstack([taken, *larger]), target.operators).reshape(-1, 3)
        left = maps.without(claimed) if len(claimed) else maps
        own = progress.part(turn / len(parts), (turn + 1) / len(parts))
        copies += without_overlaps(_copies_of(index, parts[index], left, target, own), target.operators, claimed)
    return sorted(copies, key=lambda copy: -copy.fit)


def without_overlaps(copies: list[Copy], operators: np.ndarray, taken: np.ndarray | None = None) -> list[Copy]:
    """Those that lie neither on an earlier one or its symmetry copies, nor on the atoms `taken`."""
    trees, kept = [KDTree(np.zeros((0, 3)) if taken is None else taken)], []
    for copy in copies:
        sample = Points.of(copy.model).thinned(200).xyz
        covered = np.any([tree.query_ball_point(sample, _SAME_DENSITY, return_length=True) for tree in trees], 0)
        if covered.mean() < _OVERLAP:
            kept.append(copy)
            trees.append(KDTree(moved(copy.model.xyz, operators).reshape(-1, 3)))
    return kept


def _copies_of(index: int, part: Model, maps: FitMaps, target: Target, progress: Progress) -> list[Copy]:
    points = Points.of(part)
    probes = probes_of(part, points)
    candidates, best = dock_points(maps, points, probes, progress.part(0, 0.3))
    if best.z < CONVINCING:
        return []
    found = with_further_copies(maps, points, probes, candidates, best, _MOST_COPIES, progress.part(0.3, 0.7))
    docked = [Copy(index, replace(part, xyz=moved(part.xyz, each.transform)), each.fit) for each in found]

    def bent(copy: Copy) -> Copy:
        try:
            model = place_model(copy.model, target, None, Progress(stop=progress.stop)).model
        except PlacementError:
            return copy
        return Copy(index, model, fit_of(maps.fine, Points.of(model)))

    def shaped_like(best: Copy, copy: Copy) -> Copy:
        own = Points.of(best.model)
        poses, fits = refine_poses(maps, own, superposition(best.model.xyz, copy.model.xyz)[None], 1)
        return Copy(index, replace(best.model, xyz=moved(best.model.xyz, poses[0])), float(fits[0]))

    progress.report("Bending the parts", 0.7)
    first, *others = without_overlaps(docked, target.operators)
    first = bent(first)
    alike = [shaped_like(first, copy) for copy in others]
    unlike = [copy for copy, same in zip(others, alike, strict=True) if same.fit < _SAME_SHAPE * first.fit]
    alike = [copy for copy in alike if copy.fit >= _SAME_SHAPE * first.fit]
    ranked = sorted([first, *alike, *spread(bent, unlike)], key=lambda copy: -copy.fit)
    return [copy for copy in ranked if copy.fit > max(_LEAST_FIT, _LIKE_THE_BEST * ranked[0].fit)]
