"""By how much a map is too large or too small for a model: the error of its voxel size."""

import numpy as np

from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.model.poses import moved
from cryomend.placement.bodies import climb
from cryomend.placement.fit_map import cropped, fit_maps
from cryomend.placement.points import Points
from cryomend.placement.search import BEYOND_DOUBT

_FACTORS = np.exp(np.linspace(-0.08, 0.08, 17))
_AS_GIVEN = len(_FACTORS) // 2
# In Å round the model, and from the middle of a large one: a longer lever than this only costs time.
_MARGIN, _REACH = 12.0, 60.0
_MOST_POINTS = 2500
_LEAST_ERROR_BY_FIT = ((0.7, 1.1), (0.03, 0.015))
"""Crystal structures of one protein differ in size by about 1%, and rough models by more."""
_LEAST_GAIN = 0.6
"""In z-score."""


def magnification(model: Model, target: Target) -> float:
    """The factor by which the model, as a rigid body near its place, must grow to fit best. 1 unless that is clear."""
    points = Points.of(model)
    if not points.size:
        return 1.0
    distance = np.linalg.norm(points.xyz - points.centre, axis=1)
    middle = points.xyz[distance.argmin()]
    points = points.keep(np.abs(points.xyz - middle).max(1) < _REACH)
    maps = fit_maps(cropped(target.density, points.xyz, _MARGIN), target.resolution)
    sample = points.thinned(_MOST_POINTS)
    xyz = moved(sample.xyz, climb(maps.coarse, sample.xyz, sample.weight, np.eye(4)[None])[0][0])
    centre = xyz.mean(0)
    fits = [climb(maps.fine, centre + each * (xyz - centre), sample.weight, np.eye(4)[None])[1][0] for each in _FACTORS]
    z, best = sample.z_score(1.0) * np.array(fits), int(np.argmax(fits))
    if best in (0, len(z) - 1) or z[best] < max(BEYOND_DOUBT, z[_AS_GIVEN] + _LEAST_GAIN):
        return 1.0
    bend, slope, _ = np.polyfit(_FACTORS[best - 1 : best + 2], z[best - 1 : best + 2], 2)
    factor = float(-slope / (2 * bend))
    return factor if abs(factor - 1) > np.interp(fits[best], *_LEAST_ERROR_BY_FIT) else 1.0
