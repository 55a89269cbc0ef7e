"""Docking a whole model in a whole map, and saying why when it belongs nowhere."""

from typing import NamedTuple

import numpy as np

from cryomend.errors import PlacementError
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.model.poses import moved
from cryomend.placement.domains import Domain
from cryomend.placement.fit_map import FitMaps, fit_maps
from cryomend.placement.points import Points
from cryomend.placement.search import BEYOND_DOUBT, CONVINCING, refine_poses, search_everywhere
from cryomend.progress import Progress

# Residues in a domain that is searched with, and how many such domains are tried.
_LARGEST_PROBE, _PROBES = 260, 3
# Shares of a search's best fit: of a pose that is as good, and of a further copy that needs no new search.
_EQUAL_FIT = 0.95
_LIKE_THE_SEARCHED = 0.75
# The fit after which no further probe is tried, and the ratio of z-scores that shows the wrong hand.
_ENOUGH_FIT, _CLEARLY_BETTER = 0.4, 1.2


class Docking(NamedTuple):
    transform: np.ndarray
    """(4, 4), from the model's coordinates to the map's."""
    fit: float
    """The mean of the filtered map at the atoms: 0 by chance, 1 or more for a right model."""
    z: float
    """The fit in standard deviations of that of a random pose."""

    @property
    def note(self) -> str:
        return f"The model did not lie in its density, so it was docked first (z-score {self.z:.0f})."


def dock_model(model: Model, target: Target, copies: int = 1, progress: Progress | None = None) -> list[Docking]:
    """Up to `copies` convincing placements that do not overlap, best first. Raises `PlacementError` for none."""
    progress = progress or Progress()
    name, density = target.name, target.density
    if density.values.min() == density.values.max():
        raise PlacementError(f"Every voxel of {name} has the same value: it is empty. Give the reconstruction itself.")
    maps = fit_maps(density, target.resolution)
    points = Points.of(model)
    if not points.size:
        raise PlacementError("The model has only waters and hydrogens, which cannot be docked. Give a protein.")
    probes = probes_of(model, points)
    candidates, best = dock_points(maps, points, probes, progress.part(0, 0.5 / copies))
    if best.z < BEYOND_DOUBT:
        require_right_hand(maps, points, probes, best.z, name, progress.part(0.5 / copies, 1 / copies))
    if best.z < CONVINCING:
        raise PlacementError(
            f"The model fits nowhere in {name}, in either hand: the best placement has a z-score of {best.z:.1f}, and "
            f"{CONVINCING} is needed. Check the map's voxel size and resolution, and that it shows this molecule. "
            "A model of under about 40 residues must be placed by hand."
        )
    return with_further_copies(maps, points, probes, candidates, best, copies, progress)


def with_further_copies(
    maps: FitMaps,
    points: Points,
    probes: list[Points],
    candidates: np.ndarray,
    best: Docking,
    copies: int,
    progress: Progress,
) -> list[Docking]:
    """`best`, which `dock_points` found among `candidates`, and the convincing placements that it leaves room for."""
    found, left, searched = [best], maps, best
    while len(found) < copies:
        left = left.without(moved(points.xyz, found[-1].transform))
        pose = _choose(points, *refine_poses(left, points, candidates, 20))
        if pose.fit < _LIKE_THE_SEARCHED * searched.fit:
            candidates, pose = dock_points(left, points, probes, progress.part(*(len(found) + np.arange(2)) / copies))
            searched = pose
        if pose.z < CONVINCING:
            break
        found.append(_choose(points, *refine_poses(maps, points, pose.transform[None], 1)))
    return found


def probes_of(model: Model, points: Points) -> list[Points]:
    """The compact domains that are searched with: they need fewer rotations, and survive a hinge."""
    centres, used = model.residue_mean(model.xyz), np.unique(points.residue)
    chains = sorted((used[model.chain[used] == name] for name in np.unique(model.chain[used])), key=len, reverse=True)
    if len(used) <= _LARGEST_PROBE or len(chains[0]) < _LARGEST_PROBE // 4:
        return [points]
    pieces = [piece for chain in chains[:_PROBES] for piece in Domain.of(chain, centres).pieces(_LARGEST_PROBE)]
    return sorted((points.within(piece.residues) for piece in pieces), key=lambda probe: -probe.size)[:_PROBES]


def dock_points(maps: FitMaps, points: Points, probes: list[Points], progress: Progress) -> tuple[np.ndarray, Docking]:
    """The poses that the probes suggest for the whole model, and the best once fitted."""
    candidates = np.zeros((0, 4, 4))
    for index, probe in enumerate(probes):
        poses, _ = search_everywhere(maps, probe, progress.part(index / len(probes), (index + 1) / len(probes)))
        candidates = np.concatenate([candidates, poses])
        best = _choose(points, *refine_poses(maps, points, candidates, 20))
        if best.z > BEYOND_DOUBT and best.fit > _ENOUGH_FIT:
            break
    return candidates, best


def _choose(points: Points, poses: np.ndarray, fits: np.ndarray) -> Docking:
    """Of the poses that fit about equally well, as a symmetric map's copies do, the one that moves the model least."""
    sample = points.thinned(32).xyz
    distance = ((moved(sample, poses) - sample) ** 2).sum((1, 2))
    best = np.argmin(np.where(fits >= fits[0] - (1 - _EQUAL_FIT) * abs(fits[0]), distance, np.inf))
    return Docking(poses[best], float(fits[best]), points.z_score(fits[best]))


def require_right_hand(
    maps: FitMaps, points: Points, probes: list[Points], z: float, name: str, progress: Progress
) -> None:
    """Raise `PlacementError` if the mirror image of the points fits clearly better than their own `z`."""
    mirrored = dock_points(maps, points.at(-points.xyz), [probe.at(-probe.xyz) for probe in probes], progress)[1]
    if mirrored.z >= max(CONVINCING, _CLEARLY_BETTER * z):
        raise PlacementError(
            f"The hand of {name} seems wrong: the model's mirror image fits it (z-score {mirrored.z:.0f}) better than "
            f"the model ({z:.0f}). Flip the map along one axis, with its half maps, and try again."
        )
