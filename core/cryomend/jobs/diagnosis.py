"""Why a model does not fit its map."""

from dataclasses import dataclass, replace

import numpy as np

from cryomend.errors import PlacementError
from cryomend.maps.correlation import cc_mask
from cryomend.maps.density_map import DensityMap
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.model.names import HYDROGENS

FINEST_IN_VOXELS = 1.25
"""A map holds nothing finer than two voxels. By judgement, a resolution finer than this many is a mistake."""

# Set by eye: starts from distant homologs have a CC_mask of 0.3 to 0.6, and a model in the wrong place about 0.
_NO_FIT, _POOR_FIT, _GOOD_FIT = 0.1, 0.25, 0.45
# The rest are set by judgement too.
_MOSTLY_OUTSIDE = 0.25  # the share of atoms in the map under which the model is outside it
_LARGEST_SCALE = 4.0  # by how much a voxel size may be wrong, as after binning
_CLEARLY_BETTER = 0.2  # the gain in CC_mask for which the voxel size is blamed
_LARGEST_EMPTY_BOX = 500**3  # voxels: room for the long, loose tails of a prediction
_SAMPLED_ATOMS = 1000
_CONTRAST_STEP = 2.5  # Å: from the middle of a chain into the gap beside it


@dataclass(frozen=True)
class Misfit:
    message: str
    voxel_size: float | None = None
    """The size at which the model would fit, if that is the cause."""
    fatal: bool = True
    """Whether scores and local repairs would be meaningless."""


def check_fit(model: Model, target: Target, correlation: float | None = None) -> Misfit | None:
    """What is wrong with the model's place in the map, if anything. `correlation` is its CC_mask, if known."""
    density, resolution = target.density, target.resolution
    if misfit := check_extent(model, density):
        return misfit
    model = replace(model, b=np.full(model.atom_count, typical_b(resolution)))
    if correlation is None or correlation < _POOR_FIT:
        correlation = cc_mask(model, density, resolution)
    if correlation >= _GOOD_FIT:
        return None
    name, voxel = target.name, float(density.voxel.mean())
    size = voxel * _best_scale(model, density)
    if abs(size / voxel - 1) > 0.005 and FINEST_IN_VOXELS * size < resolution:
        rescaled = cc_mask(model, density.with_voxel_size(size), max(resolution, 2 * size))
        if rescaled > max(_GOOD_FIT, correlation + _CLEARLY_BETTER):
            return Misfit(
                f"The voxel size of {name} looks wrong. At {voxel:.4g} Å the model's correlation is "
                f"{correlation:.2f}, and at {size:.4g} Å it is {rescaled:.2f}. Give the true size, such as "
                f"--voxel-size {size:.4g}.",
                float(f"{size:.4g}"),
            )
    if correlation >= _POOR_FIT:
        return None
    if density.covers(model.xyz).mean() < _MOSTLY_OUTSIDE:
        distance = np.linalg.norm(model.xyz.mean(0) - density.origin - density.voxel * density.values.shape / 2)
        return Misfit(f"The model lies outside {name}, {distance:.0f} Å from its centre. Dock it first.")
    fatal = correlation < _NO_FIT
    return Misfit(
        f"The model {'does not fit' if fatal else 'barely fits'} {name}: their correlation is {correlation:.2f}. "
        "Dock it first. If that fails, the map may be mirrored or of another molecule, or its voxel size wrong.",
        fatal=fatal,
    )


def check_scale(model: Model, target: Target) -> Misfit | None:
    """A voxel size that is a few per cent off, which a refinement would absorb by stretching the model."""
    from cryomend.placement.map_scale import magnification

    if (factor := magnification(model, target)) == 1:
        return None
    voxel = float(target.density.voxel.mean())
    return Misfit(
        f"The voxel size of {target.name} looks {abs(factor - 1):.1%} too "
        f"{'large' if factor > 1 else 'small'}: the model fits best at {voxel / factor:.4g} Å, not {voxel:.4g} Å. "
        f"Refinement would {'stretch' if factor > 1 else 'squeeze'} it to match. Unless the model itself is out of "
        f"scale, give the true size, such as --voxel-size {voxel / factor:.4g}.",
        float(f"{voxel / factor:.4g}"),
        fatal=False,
    )


def check_extent(model: Model, density: DensityMap) -> Misfit | None:
    """A model far larger than its map cannot be right, and a box round it would not fit in memory."""
    extent = np.ptp(model.xyz, axis=0)
    if (extent / density.voxel).prod() <= max(_LARGEST_EMPTY_BOX, 8 * density.values.size):
        return None
    distance = np.linalg.norm(model.xyz - np.median(model.xyz, axis=0), axis=1)
    atom = distance.argmax()
    return Misfit(
        f"The model spans {extent.max():.0f} Å, far more than {density.name or 'the map'}: atom "
        f"{model.atom_name[atom]} of {model.label(model.residue_of_atom[atom])} lies {distance[atom]:.0f} Å from its "
        f"middle. Delete stray atoms, or check the map's voxel size of {density.voxel.mean():.4g} Å."
    )


def require_fit(model: Model, target: Target) -> tuple[str, ...]:
    """For jobs that do not dock: refuse a model that is not in its density, and note one that barely is."""
    misfit = check_fit(model, target)
    if misfit and misfit.fatal:
        raise PlacementError(misfit.message)
    return (misfit.message,) if misfit else ()


def typical_b(resolution: float) -> float:
    """The B that leaves about a third of the amplitude at `resolution`, for atoms that have none of their own."""
    return 4.4 * resolution**2


def _best_scale(model: Model, density: DensityMap) -> float:
    """The factor on the voxel size that puts atoms on the most density, compared with points just beside them."""
    random = np.random.default_rng(0)
    xyz = random.permutation(model.xyz[~np.isin(model.element, HYDROGENS)])[:_SAMPLED_ATOMS]
    if not len(xyz):
        return 1.0
    step = random.normal(size=xyz.shape)
    step *= _CONTRAST_STEP / np.linalg.norm(step, axis=1, keepdims=True)
    points = np.ascontiguousarray((np.stack([xyz, xyz + step, xyz - step]) / density.voxel).transpose(2, 0, 1))
    corner, shape = (density.origin / density.voxel)[:, None, None], np.reshape(density.values.shape, (3, 1, 1))

    def contrast(scale: float) -> float:
        index = np.rint(points / scale - corner).astype(int)
        inside = ((index >= 0) & (index < shape)).all((0, 1))
        return float(density.values[tuple(index.compress(inside, 2))].sum(1, dtype=float) @ (2, -1, -1))

    # Only scales that keep the model's centre in the box can fit, and a step moves no atom by over an ångström.
    spacing = 1 / np.clip(np.linalg.norm(xyz, axis=1).max(), 50, 1000)
    scales = np.exp(np.arange(-np.log(_LARGEST_SCALE), np.log(_LARGEST_SCALE), spacing))
    centre = (xyz.mean(0) / scales[:, None] - density.origin) / density.voxel
    scales = scales[((centre >= 0) & (centre < density.values.shape)).all(1)]
    best = max(scales, key=contrast, default=1.0)
    fine = best * np.exp(np.linspace(-spacing, spacing, 21))
    return float(fine[np.argmax([contrast(scale) for scale in fine])])
