"""Maps written as other programs write them."""

import mrcfile
import numpy as np


def save_map(path, values, voxel, *, order=(1, 2, 3), start=(0, 0, 0), origin=(0, 0, 0), dtype=np.float32, **header):
    """`values`, `voxel` and `origin` are along x, y and z; `start` is by column, row and section."""
    with mrcfile.new(path, overwrite=True) as file, np.errstate(all="ignore"):
        file.set_data(np.ascontiguousarray(values.transpose([axis - 1 for axis in order[::-1]]), dtype))
        file.header.mapc, file.header.mapr, file.header.maps = order
        file.header.mx, file.header.my, file.header.mz = values.shape
        file.header.cella = tuple(np.multiply(values.shape, voxel))
        file.header.nxstart, file.header.nystart, file.header.nzstart = start
        file.header.origin = tuple(origin)
        for name, value in header.items():
            file.header[name] = value
    return path


def start_of(density):
    return np.rint(density.origin / density.voxel).astype(int)
