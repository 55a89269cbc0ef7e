"""A job's model and maps: read, checked against each other, and put in one frame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cryomend.errors import InputError, PlacementError
from cryomend.files import PathLike
from cryomend.jobs.diagnosis import FINEST_IN_VOXELS, check_extent
from cryomend.maps.correlation import cc_mask, pearson
from cryomend.maps.density_map import RESOLUTION_RANGE, DensityMap
from cryomend.maps.half_maps import half_map_fsc
from cryomend.maps.mrc import is_map, read_map
from cryomend.maps.resample import on_grid
from cryomend.maps.target import Target
from cryomend.model.formats.io import is_model, read_model
from cryomend.model.model import Model
from cryomend.model.residue_ids import distinct

ModelSource = Model | PathLike
MapSource = DensityMap | PathLike

_SAME_VOXEL = 1e-5  # relative: a float32 header keeps seven digits
_RECALIBRATED_VOXEL = 0.03  # magnification is seldom corrected by more
_SAME_MAP = 0.99999  # a correlation that two maps with independent noise do not reach
_CLEARLY_BETTER = 0.05  # in CC_mask, by judgement
_ANY_RESOLUTION = 5.0  # Å: good enough to tell which origin fits, before half maps have given the true one


@dataclass(frozen=True, eq=False)
class Inputs:
    model: Model
    target: Target
    notes: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    """The files that were read, which no output may replace."""


def load_inputs(
    model: ModelSource,
    map: MapSource | None,
    resolution: float | None,
    *,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
) -> Inputs:
    paths, model = paths_among(model, map, test_map, *(half_maps or ())), load_model(model)
    target, notes = load_target(map, resolution, test_map, half_maps, voxel_size, model)
    return Inputs(model, target, model.header.notes + notes, paths)


def load_target(
    map: MapSource | None,
    resolution: float | None,
    test_map: MapSource | None = None,
    half_maps: Sequence[MapSource] | None = None,
    voxel_size: float | None = None,
    model: Model | None = None,
) -> tuple[Target, tuple[str, ...]]:
    """Of `half_maps`, the first is refined against and the second tests. They also give a missing `resolution`."""
    if half_maps is not None and (test_map is not None or isinstance(half_maps, str) or len(half_maps) != 2):
        raise InputError("Give either one test map or two half maps: the second half map is the test map.")
    if map is None and half_maps is None:
        raise InputError("No map was given. Give one after the model, or two with --half-maps.")
    if resolution is None and half_maps is None:
        raise InputError("No resolution was given. Give the map's, in ångströms, such as --resolution 3.8.")
    if resolution is not None and not RESOLUTION_RANGE[0] <= resolution <= RESOLUTION_RANGE[1]:
        raise InputError(f"A resolution of {resolution:g} Å is outside 0.5 to 30 Å. Give ångströms, such as 3.8.")
    notes: tuple[str, ...] = ()

    def load(source: MapSource) -> DensityMap:
        nonlocal notes
        density = load_map(source, voxel_size)
        if model is None:
            return density
        if misfit := check_extent(model, density):
            raise PlacementError(misfit.message)
        density, said = settle_origin(model, density, resolution or _ANY_RESOLUTION)
        notes += said
        return density

    test: DensityMap | None
    if half_maps is not None:
        density, test = load(half_maps[0]), load(half_maps[1])
        notes += check_half_maps(density, test)
        test = replace(test, voxel=density.voxel, origin=density.origin)
        full = None if map is None else load(map)
        if resolution is None:
            resolution = _half_map_resolution(density, test)
            notes += (f"The half maps give a resolution of {resolution:.2f} Å (FSC 0.143).",)
    else:
        assert map is not None and resolution is not None
        density, test, full = load(map), None if test_map is None else load(test_map), None
        if test is not None:
            _refuse_twins(density, test)
    resolution, said = _within_sampling(resolution, density)
    return Target(density, resolution, test, halves=half_maps is not None, given_full_map=full), notes + said


def load_model(source: ModelSource) -> Model:
    if isinstance(source, Model):
        if not source.atom_count or not np.isfinite(source.xyz).all():
            raise InputError("The model has no atoms, or coordinates that are not numbers.")
        return replace(source.without_annotations(), residue_id=distinct(source.residue_id))
    if is_map(source):
        raise InputError(f"{source} is a map, where a model should be. Give the model first and then the map.")
    return read_model(source)


def load_map(source: MapSource, voxel_size: float | None = None) -> DensityMap:
    if isinstance(source, DensityMap):
        return source if voxel_size is None else source.with_voxel_size(voxel_size)
    if is_model(source):
        raise InputError(f"{source} is a model, where a map should be. Give a .mrc, .map or .ccp4 file.")
    return read_map(source, voxel_size)


def paths_among(*sources: object) -> tuple[Path, ...]:
    return tuple(Path(source) for source in sources if isinstance(source, str | os.PathLike))


def settle_origin(model: Model, density: DensityMap, resolution: float) -> tuple[DensityMap, tuple[str, ...]]:
    """Where a header places its map in two ways, the map where `model` fits it, and a note that says which."""
    if density.other_origin is None:
        return density, ()
    by_origin = replace(density, other_origin=None)
    by_start = replace(by_origin, origin=density.other_origin)
    resolution = max(resolution, 2 * float(density.voxel.max()))
    gain = cc_mask(model, by_start, resolution) - cc_mask(model, by_origin, resolution)
    chosen, record = (by_start, "NSTART") if gain > _CLEARLY_BETTER else (by_origin, "ORIGIN")
    reason = "the model fits there" if abs(gain) > _CLEARLY_BETTER else "the model prefers neither"
    place = ", ".join(f"{value:.1f}" for value in chosen.origin)
    return chosen, (f"ORIGIN and NSTART disagree in {density.name}. {record} is used, at ({place}) Å: {reason}.",)


def check_half_maps(first: DensityMap, second: DensityMap) -> tuple[str, ...]:
    """Refuse two maps that cannot be the halves of one reconstruction, and note small differences between them."""
    remedy = "Give the two half maps of one refinement, or give the second as a test map."
    if first.values.shape != second.values.shape:
        one, other = (" × ".join(map(str, half.values.shape)) for half in (first, second))
        raise InputError(f"{first.name} has {one} voxels and {second.name} has {other}. {remedy}")
    difference = np.abs(second.voxel / first.voxel - 1)
    axis = difference.argmax()
    voxels = f"{first.name} has voxels of {first.voxel[axis]:.6g} Å and {second.name} of {second.voxel[axis]:.6g} Å."
    if difference.max() > _RECALIBRATED_VOXEL:
        raise InputError(f"{voxels} Give the true size with --voxel-size.")
    apart = np.abs([first.origin - second.origin, first.origin - second.origin * first.voxel / second.voxel])
    if (distance := apart.max(1).min()) > 0.1:
        raise InputError(f"{first.name} and {second.name} lie {distance:.1f} Å apart. {remedy}")
    _refuse_twins(first, second)
    return (f"{voxels} The first size is used for both.",) if difference.max() > _SAME_VOXEL else ()


def _refuse_twins(first: DensityMap, second: DensityMap) -> None:
    if first.values.shape == second.values.shape:
        sample = tuple(slice(None, None, 1 + size // 64) for size in first.values.shape)
        one, other = (density.values[sample].astype(float).ravel() for density in (first, second))
    else:  # one may be a crop of the other
        small, large = sorted((first, second), key=lambda density: density.values.size)
        shape = np.minimum(small.values.shape, 64)
        middle = small.box((small.values.shape - shape) // 2, shape)
        one, other = middle.values.astype(float).ravel(), on_grid(large, middle).values.astype(float).ravel()
    if pearson(one, other) > _SAME_MAP:
        raise InputError(
            f"{first.name or 'The map'} and {second.name or 'the test map'} hold the same map, so one cannot test "
            "a fit to the other. Give two independent half maps."
        )


def _half_map_resolution(first: DensityMap, second: DensityMap) -> float:
    resolution = half_map_fsc(first, second).resolution
    if resolution is None or resolution > RESOLUTION_RANGE[1]:
        raise InputError(f"The FSC of {first.name} and {second.name} gives no resolution. Give it with --resolution.")
    return round(resolution, 2)


def _within_sampling(resolution: float, density: DensityMap) -> tuple[float, tuple[str, ...]]:
    voxel = float(density.voxel.max())
    finest = f"{density.name or 'The map'} has voxels of {voxel:.4g} Å, so it holds nothing past {2 * voxel:.3g} Å"
    if resolution < FINEST_IN_VOXELS * voxel:
        raise InputError(f"{finest}, not {resolution:g} Å. Correct the resolution, or the voxel with --voxel-size.")
    return (2 * voxel, (f"{finest}. That resolution is used.",)) if resolution < 1.999 * voxel else (resolution, ())
