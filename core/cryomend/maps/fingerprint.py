"""Telling one map from another, and recording that a model has been fitted to one."""

import hashlib

from cryomend.maps.density_map import DensityMap
from cryomend.model.model import Model, SeenMap, with_header


def fingerprint(density: DensityMap) -> str:
    """Tells maps apart without reading all of a large one. Projects and models store it, so it must never change."""
    step = 1 + max(density.values.shape) // 32
    values = density.values[::step, ::step, ::step].astype("<f4")
    return hashlib.sha256(repr(density.values.shape).encode() + values.tobytes()).hexdigest()[:16]


def having_seen(model: Model, density: DensityMap) -> Model:
    key, seen = fingerprint(density), model.header.maps_seen
    if any(each.fingerprint == key for each in seen):
        return model
    return with_header(model, maps_seen=(*seen, SeenMap(key, density.name)))
