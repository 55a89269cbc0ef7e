"""A map that a microscope might have given of a model."""

import numpy as np

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox
from cryomend.maps.masks import soft_mask
from cryomend.maps.model_density import structure_factors
from cryomend.model.model import Model

# By judgement.
_MARGIN = 10.0  # Å
_ROLL_OFF = 1.15  # the signal is gone at this multiple of the limit's frequency


def simulate_map(
    model: Model,
    resolution: float,
    *,
    noise: float = 0.0,
    seed: int = 0,
    sharpen: float = 0.0,
    voxel: float | None = None,
    grid: DensityMap | None = None,
) -> DensityMap:
    """The model's density with its own B factors, on `grid` or on a box round it, fading out just past `resolution`.

    `noise` is the amplitude of white noise over that of the signal at `resolution`, inside a soft mask round the model:
    at 1 the FSC with the truth is 0.71 there, and at √3 it is 0.5. Two seeds give two half maps. `sharpen` is a B that
    is taken off afterwards.
    """
    if grid is None:
        point = DensityMap(np.zeros((1, 1, 1), np.float32), np.full(3, voxel or resolution / 3.2), np.zeros(3))
        grid = point.around(model.xyz, _MARGIN)
    box = FourierBox(grid, resolution / _ROLL_OFF)
    coefficients = structure_factors(model, box)
    if noise:
        white = box.transform(np.random.default_rng(seed).standard_normal(box.shape, np.float32))
        signal = np.exp(np.interp(1 / resolution, box.frequency, np.log(box.power(coefficients))))
        masked_power = np.mean(np.abs(white) ** 2) * np.mean(soft_mask(grid, model.xyz) ** 2)
        coefficients = coefficients + white * noise * np.sqrt(signal / masked_power)
    beyond = np.clip((np.sqrt(box.s2) * resolution - 1) / (_ROLL_OFF - 1), 0, 1)
    return box.to_map(coefficients * np.exp(sharpen / 4 * box.s2) * np.cos(np.pi / 2 * beyond) ** 2, "simulated")
