"""Finding a symmetry's axes in a map, and finding which point group a map has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from cryomend.maps.target import Target
from cryomend.model.geometry import golden_spiral
from cryomend.model.model import Model
from cryomend.symmetry.agreement import Probe
from cryomend.symmetry.description import NONE, POLYHEDRAL, Symmetry
from cryomend.symmetry.groups import Placed, axes_along, conventional_axes

# In noisy simulated and in experimental maps, true copies reach 0.87 to 1; haemoglobin's pseudo-twofolds reach 0.2.
LEAST_AGREEMENT = 0.5
# The rest are set by judgement.
_LEAST_SHARE_OF_BEST = 0.75
_HOPELESS = 0.1  # an agreement too low to be worth polishing
_WORTH_MOVING = 0.002  # the gain in agreement for which other axes replace those in hand
_HIGHEST_ORDER_SOUGHT = 60
# How much of the group, the map and the sphere is sampled.
_SEARCH_OPERATORS, _SEARCH_POINTS, _POLISH_POINTS, _DIRECTIONS = 6, 600, 1500, 1500


@dataclass(frozen=True, eq=False)
class Found:
    placed: Placed
    agreement: np.ndarray
    """The map's correlation with itself under each operator but the identity."""

    @property
    def name(self) -> str:
        return self.placed.symmetry.name

    @property
    def holds(self) -> bool:
        """Every operator must do well, and about as well as the best: a subgroup or a pseudo-symmetry is not enough."""
        least = max(LEAST_AGREEMENT, _LEAST_SHARE_OF_BEST * self.agreement.max(initial=0))
        return bool((self.agreement >= least).all())

    @property
    def evidence(self) -> str:
        if not len(self.agreement):
            return "The map shows no point-group symmetry."
        low, high = (f"{round(value, 2) + 0.0:.2f}" for value in (self.agreement.min(), self.agreement.max()))
        spread = low if low == high else f"{low} to {high}"
        return f"Under {self.placed.describe()}, the map's detail correlates with its copies at {spread}."


def find_symmetry(target: Target, model: Model | None = None) -> Found:
    """The largest point group that the map has, or C1. With a model, only the density around it need repeat."""
    return Search(target, model).point_group()


class _Particle(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray
    """Principal axes, as rows."""
    variances: np.ndarray
    """Along each axis, rising."""

    @property
    def radius_of_gyration(self) -> float:
        return math.sqrt(max(self.variances.sum(), 0))


class Search:
    """Axes are found in a `coarse` view of the map, and then polished and judged in a `fine` one."""

    def __init__(self, target: Target, model: Model | None) -> None:
        self.density = density = target.density
        self._around = None
        if model is not None:
            inside = density.covers(model.xyz)
            self._around = model.xyz[inside] if inside.any() else None
        self.fine = Probe(density, 1.25 * target.resolution, self._around)
        self.box_centre = density.origin + np.array(density.values.shape) // 2 * density.voxel

    @cached_property
    def coarse(self) -> Probe:
        return Probe(self.density, max(2 * self.fine.scale, self._particle.radius_of_gyration / 3), self._around)

    def judged(self, placed: Placed) -> Found:
        agreement = self.fine.agreement(placed.operators()[1:])
        if placed.symmetry.family == "H":  # near an end of the filament, only one of the two ways has a neighbour
            own = placed.symmetry.order - 1
            agreement = np.append(agreement[:own], np.fmax(*agreement[own:].reshape(2, -1)))
        return Found(placed, np.nan_to_num(agreement))

    def locate(self, symmetry: Symmetry, hints: Sequence[Placed] = ()) -> Found:
        """Conventional axes through the middle of the box are kept exactly, unless others fit the map better."""
        middle = self.density.origin + (np.array(self.density.values.shape) - 1) / 2 * self.density.voxel
        settings = [
            Placed(symmetry, axes, centre)
            for centre in (self.box_centre, middle, np.zeros(3))
            for axes in conventional_axes(symmetry.family)
        ]
        best = self.judged(_best(self.fine, [*settings, *hints]))
        if best.holds:
            return self._better(best, self._polished(self.fine, best.placed))
        for start in (*hints, *self._starts(symmetry)):
            best = self._better(best, self._polished(self.fine, self._polished(self.coarse, start)))
            if best.holds:
                break
        return best

    def point_group(self) -> Found:
        """The ring of highest order about any likely axis, unless a polyhedral or dihedral group holds too."""
        best = Found(Placed(NONE, np.eye(3), self.box_centre), np.empty(0))
        for axis in self._likely_axes():
            rings = [replace(axis, symmetry=Symmetry("C", order)) for order in range(2, _HIGHEST_ORDER_SOUGHT + 1)]
            start = _best(self.fine, rings)
            if not self.judged(start).holds:
                start = self._polished(self.coarse, _best(self.coarse, rings))
                start = _best(self.fine, [replace(start, symmetry=ring.symmetry) for ring in rings])
            start = self._better(self.judged(start), self._polished(self.fine, start)).placed
            for ring in rings[best.placed.symmetry.order - 1 :] if self.judged(start).holds else ():
                trial = replace(start, symmetry=ring.symmetry)
                if _score(self.fine, trial) > LEAST_AGREEMENT and (found := self.judged(trial)).holds:
                    best = found
        larger = [Symmetry("D", best.placed.symmetry.order)] if len(best.agreement) else []
        spread = self._particle.variances
        for symmetry in [*(reversed(POLYHEDRAL.values()) if spread[0] > 0.8 * spread[2] else ()), *larger]:
            hints = [self._best_spin(replace(best.placed, symmetry=symmetry))] if symmetry in larger else []
            found = self.locate(symmetry, hints)
            if found.holds and found.agreement.min() > _LEAST_SHARE_OF_BEST * best.agreement.max(initial=0):
                return found
        return self.locate(best.placed.symmetry, [best.placed]) if len(best.agreement) else best

    @cached_property
    def _particle(self) -> _Particle:
        xyz, weights = self.fine.body
        centre = np.average(xyz, axis=0, weights=weights)
        variances, axes = np.linalg.eigh((xyz - centre).T * weights @ (xyz - centre) / weights.sum())
        return _Particle(centre, axes.T, variances)

    def _likely_axes(self) -> list[Placed]:
        centre, axes, _ = self._particle
        through_centre = [Placed(NONE, axes_along(direction), centre) for direction in axes]
        return [Placed(NONE, np.eye(3), self.box_centre), *through_centre]

    def _starts(self, symmetry: Symmetry) -> list[Placed]:
        """Best first. A polyhedron has no principal axes, so all directions are tried."""
        centre = self._particle.centre
        if symmetry.family in POLYHEDRAL:
            main = Symmetry("C", symmetry.order)
            axes = [Placed(main, axes_along(direction), centre) for direction in _hemisphere(_DIRECTIONS)]
            turns = np.array([axis.operators()[1] for axis in axes])
            ranked = np.argsort(-np.nan_to_num(self.coarse.agreement(turns, _SEARCH_POINTS // 2)))
            axes = [self._polished(self.coarse, axes[index]) for index in ranked[:3]]
        else:
            axes = [*self._likely_axes(), Placed(NONE, np.eye(3), centre)]
        starts = [self._best_spin(replace(axis, symmetry=symmetry)) for axis in axes]
        return sorted(starts, key=lambda start: -_score(self.coarse, start))[:3]

    def _best_spin(self, placed: Placed) -> Placed:
        if placed.symmetry.family in "CH":
            return placed
        return _best(self.coarse, placed.spins(max(8, 120 // placed.symmetry.order)))

    def _polished(self, probe: Probe, placed: Placed) -> Placed:
        """Only what changes the operators is varied: a lone axis may spin and slide freely."""
        if probe is self.fine and _score(probe, placed) < _HOPELESS:
            return placed
        count, tolerance = (_POLISH_POINTS, 1e-6) if probe is self.fine else (_SEARCH_POINTS, 2e-5)
        lone_axis = placed.symmetry.family in "CH"
        free = [0, 1, 3, 4] if lone_axis else list(range(6))
        if lone_axis:
            placed = placed.level_with(probe.points.mean(0))
        radius = np.sqrt(((probe.points - placed.centre) ** 2).sum(1).mean())

        def moved(values: np.ndarray) -> Placed:
            step = np.zeros(6)
            step[free] = values * probe.scale
            return placed.nudged(step[:3] / radius, step[3:])

        def cost(values: np.ndarray) -> float:
            return -0.05 * _score(probe, moved(values), count)  # scaled so that the first step is a short one

        options: Any = {"eps": 0.003, "maxiter": 25, "ftol": tolerance}
        placed = moved(minimize(cost, np.zeros(len(free)), bounds=[(-0.7, 0.7)] * len(free), options=options).x)
        return placed.level_with(self._particle.centre) if lone_axis else placed

    def _better(self, found: Found, placed: Placed) -> Found:
        other = self.judged(placed)
        return other if other.agreement.mean() > found.agreement.mean() + _WORTH_MOVING else found


def _score(probe: Probe, placed: Placed, count: int = _SEARCH_POINTS) -> float:
    """The mean agreement of a few operators, spread through the group."""
    operators = placed.operators()[1:]
    chosen = np.unique(np.linspace(0, len(operators) - 1, _SEARCH_OPERATORS).round().astype(int))
    return float(np.nan_to_num(probe.agreement(operators[chosen], count)).mean())


def _best(probe: Probe, candidates: Sequence[Placed]) -> Placed:
    """The first of those that score best, to within rounding."""
    scores = np.array([_score(probe, placed) for placed in candidates])
    return candidates[int(np.argmax(scores > scores.max() - 1e-6))]


def _hemisphere(count: int) -> np.ndarray:
    return golden_spiral((np.arange(count) + 0.5) / count)
