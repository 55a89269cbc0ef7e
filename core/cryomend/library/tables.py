"""The bundled tables."""

from pathlib import Path

import numpy as np

import cryomend_resources


def resource_path(name: str) -> Path:
    return Path(cryomend_resources.__file__).parent / name


def read_table(name: str) -> dict[str, np.ndarray]:
    with np.load(resource_path(f"{name}.npz")) as archive:
        return dict(archive)


BYTE_TORSIONS = (np.arange(256) - 128) * (np.pi / 128)
"""The torsion that each value of a stored byte stands for."""
