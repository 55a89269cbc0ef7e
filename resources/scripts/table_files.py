"""What the build scripts share."""

import argparse
from pathlib import Path

import numpy as np

from cryomend.library.tables import resource_path


def source_argument(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("source", type=Path)
    return parser.parse_args().source


def write_table(name: str, **arrays: np.ndarray) -> None:
    """Uncompressed: the wheel compresses it anyway, and inflating would delay every job."""
    path = resource_path(f"{name}.npz")
    np.savez(path, allow_pickle=False, **arrays)
    print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB")


def torsion_bytes(torsions: np.ndarray) -> np.ndarray:
    """The index of the nearest of `BYTE_TORSIONS`."""
    return ((np.rint(torsions * (128 / np.pi)).astype(int) + 128) % 256).astype(np.uint8)
