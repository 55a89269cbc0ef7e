"""MRC2014 and CCP4 maps, in and out."""

import io
import itertools
import math
from pathlib import Path
from typing import IO, Any

import gemmi
import mrcfile
import numpy as np
import scipy
from mrcfile.dtypes import HEADER_DTYPE

from cryomend.errors import InputError
from cryomend.files import PathLike, atomic_path, plain_suffix, read_up_to, reading
from cryomend.maps.density_map import VOXEL_RANGE, DensityMap, check_finite, check_voxel_size

MAP_SUFFIXES = (".mrc", ".map", ".ccp4", ".mrcs", ".msk", ".rec")
# The sizes here are set by judgement, for the memory of a desktop.
MAX_VOXELS = 1280**3
MAPPED_FROM_VOXELS = 320**3
"""From this size on, a map is read from the disk only where it is used."""

_MAX_RESAMPLED_VOXELS = 512**3
_TYPE_OF_MODE = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2"}
_IMOD_STAMP, _IMOD_STAMP_OFFSET = 1146047817, 152  # "IMOD". The lowest bit of the next word marks signed bytes
_ROTATION_LABEL = b"Chimera rotation: "
_FURTHEST_START = 10  # in boxes: beyond it ChimeraX takes NSTART as never set


class UnknownVoxelSize(InputError):
    """The header gives no usable voxel size, so the user must."""


def is_map(path: PathLike) -> bool:
    """Whether a file is named like a map."""
    return plain_suffix(path) in MAP_SUFFIXES


def read_map(path: PathLike, voxel_size: float | None = None) -> DensityMap:
    """The map in a file, which may be compressed. `voxel_size`, in ångströms, overrides the header's."""
    if voxel_size is not None:
        check_voxel_size(voxel_size)
    with reading(path) as stream:
        header = _read_header(stream, path)
        # The x, y and z axes as positions among the file's columns, rows and sections.
        axes = np.argsort([header["mapc"], header["mapr"], header["maps"]], kind="stable")
        voxel, origin = _voxel_and_origin(header, voxel_size, path)
        values = _read_values(stream, header, path).T.transpose(axes)
    if values.size < MAPPED_FROM_VOXELS:
        values = np.array(values, np.float32, order="C")
        check_finite(values, str(path))
        if values.min() == values.max():
            raise InputError(f"{path} is empty: every voxel is {values.flat[0]:g}. Give the reconstruction itself.")

    basis = _basis(header, voxel, path)
    start = basis @ _start_indices(header)[axes]
    disputed = start.any() and origin.any() and np.abs(start - origin).max() > 0.01
    origin = origin if origin.any() else start
    basis, corner = _rotation(header, path) @ basis, np.zeros(3)  # ChimeraX turns a map about its first voxel
    if not np.array_equal(basis, np.diag(voxel)):
        values, corner = _resample(values, basis, voxel, path)
    return DensityMap(values, voxel, origin + corner, Path(path).name, start + corner if disputed else None)


def write_map(density: DensityMap, path: PathLike) -> None:
    """Write float32 MRC2014. The offset goes in NSTART, which every program reads, unless it is off the grid.

    One so large that it would pass for unset goes in ORIGIN too.
    """
    start = np.rint(density.origin / density.voxel)
    on_grid = np.abs(start * density.voxel - density.origin).max() < 1e-3
    near = np.abs(start).max() <= _FURTHEST_START * max(density.values.shape)
    compression = {".gz": "gzip", ".bz2": "bzip2"}.get(Path(path).suffix.lower())
    with atomic_path(path) as temporary, mrcfile.new(temporary, compression=compression) as file:
        file.set_data(np.ascontiguousarray(density.values.T, np.float32))
        file.voxel_size = tuple(density.voxel)
        if on_grid:
            file.nstart = tuple(start.astype(int))
        if not (on_grid and near):
            file.header.origin = tuple(density.origin)


def _read_header(stream: IO[bytes], path: PathLike) -> Any:
    raw = stream.read(HEADER_DTYPE.itemsize)
    if len(raw) < HEADER_DTYPE.itemsize:
        raise InputError(f"{path} is too short to be an MRC or CCP4 map: it has {len(raw)} bytes. Copy it again.")
    # Machine stamps are often wrong or absent, while the axis numbers make sense in one byte order only.
    headers = [np.frombuffer(raw, HEADER_DTYPE.newbyteorder(order))[0] for order in "<>"]
    for header in headers:
        order = sorted(int(header[axis]) for axis in ("mapc", "mapr", "maps"))
        if order in ([1, 2, 3], [0, 0, 0]) and all(0 < header[size] < 1 << 16 for size in ("nx", "ny", "nz")):
            return header
    raise InputError(f"{path} is not an MRC or CCP4 map, or its header is damaged. Give a .mrc, .map or .ccp4 file.")


def _read_values(stream: IO[bytes], header: Any, path: PathLike) -> np.ndarray:
    """Values by section, row and column."""
    shape = (int(header["nz"]), int(header["ny"]), int(header["nx"]))
    size = " × ".join(map(str, shape[::-1]))
    if min(shape) == 1:
        raise InputError(f"{path} is a 2D image of {size} pixels. Give a 3D reconstruction.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{path} has {size} voxels, over the limit of 1280³. Crop it around the molecule.")
    if header["mode"] not in _TYPE_OF_MODE:
        raise InputError(f"{path} has MRC mode {header['mode']}, which is not a density. Save it as mode 2 (float32).")
    if header["nsymbt"] < 0:
        raise InputError(f"{path} has a damaged header: its extension has {header['nsymbt']} bytes. Copy it again.")
    integer = header.dtype["nx"]
    stamp, flags = np.frombuffer(header.tobytes(), integer, 2, _IMOD_STAMP_OFFSET)
    unsigned_bytes = header["mode"] == 0 and stamp == _IMOD_STAMP and not flags & 1
    dtype = np.dtype("u1" if unsigned_bytes else _TYPE_OF_MODE[header["mode"]]).newbyteorder(integer.byteorder)

    offset, length = HEADER_DTYPE.itemsize + int(header["nsymbt"]), math.prod(shape) * dtype.itemsize
    truncated = InputError(f"{path} is truncated: it is too short for its {size} voxels. Copy or download it again.")
    # Some old EMDB maps declare an extension that they lack, which shows in a file that fits the voxels exactly.
    if isinstance(stream, io.BufferedReader):
        if (file_size := Path(path).stat().st_size) == HEADER_DTYPE.itemsize + length:
            offset = HEADER_DTYPE.itemsize
        if file_size < offset + length:
            raise truncated
        return np.asarray(np.memmap(path, dtype, "r", offset, shape))
    stream.seek(offset)
    data = read_up_to(stream, length)
    if len(data) < length and stream.tell() == HEADER_DTYPE.itemsize + length:
        stream.seek(HEADER_DTYPE.itemsize)
        data = read_up_to(stream, length)
    if len(data) < length:
        raise truncated
    stream.read(1)  # the checksum is verified at the end
    return np.frombuffer(data, dtype).reshape(shape)


def _start_indices(header: Any) -> np.ndarray:
    start = np.array([header["nxstart"], header["nystart"], header["nzstart"]], np.int64)
    box = max(int(header[size]) for size in ("nx", "ny", "nz", "mx", "my", "mz"))
    return start if np.abs(start).max() <= _FURTHEST_START * box else np.zeros(3)


def _rotation(header: Any, path: PathLike) -> np.ndarray:
    """The turn that ChimeraX records in a label, as an axis and an angle in degrees."""
    labels = [label for label in header["label"].tolist() if label.startswith(_ROTATION_LABEL)]
    if not labels:
        return np.eye(3)
    try:
        x, y, z, angle = map(float, labels[-1].split(b"\0")[0].split()[2:])
        turn = np.array([x, y, z]) * (angle and angle / math.hypot(x, y, z))
        return scipy.spatial.transform.Rotation.from_rotvec(np.asarray_chkfinite(turn), degrees=True).as_matrix()
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"{path} has a damaged header: its rotation is not an axis and an angle. Save it again."
        ) from None


def _voxel_and_origin(header: Any, voxel_size: float | None, path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    cell, origin = np.array(header["cella"].tolist()), np.array(header["origin"].tolist())
    with np.errstate(all="ignore"):
        voxel = cell / np.array([header["mx"], header["my"], header["mz"]])
    known = ((VOXEL_RANGE[0] <= voxel) & (voxel <= VOXEL_RANGE[1])).all()
    if not (np.abs(origin) < 1e6).all():  # in CCP4 files these bytes are unused, and may hold anything
        origin = np.zeros(3)
    if voxel_size is not None:
        return np.full(3, float(voxel_size)), origin * (voxel_size / voxel if known else 1)
    if not known:
        raise UnknownVoxelSize(
            f"{path} has no usable voxel size: its cell is {cell[0]:g} × {cell[1]:g} × {cell[2]:g} Å. "
            "Give the size in ångströms with --voxel-size."
        )
    return voxel, origin


def _basis(header: Any, voxel: np.ndarray, path: PathLike) -> np.ndarray:
    """Columns are the steps from a voxel to its three neighbours."""
    angles = np.array(header["cellb"].tolist())
    if not angles.any() or np.abs(angles - 90).max() < 1e-3:
        return np.diag(voxel)
    if ((angles > 10) & (angles < 170)).all():
        cell = gemmi.UnitCell(*voxel, *angles)
        if cell.volume > 0.1 * voxel.prod():
            return np.array(cell.orth.mat.tolist())
    raise InputError(f"{path} has a damaged header: no cell has the angles {angles.round(1).tolist()}. Save it again.")


def _resample(
    values: np.ndarray, basis: np.ndarray, voxel: np.ndarray, path: PathLike
) -> tuple[np.ndarray, np.ndarray]:
    """A skewed or turned grid's values on one along x, y and z, and that grid's corner relative to the first voxel."""
    corners = np.array(list(itertools.product(*((0, size - 1) for size in values.shape)))) @ basis.T
    first, last = np.floor(corners.min(0) / voxel + 1e-6), np.ceil(corners.max(0) / voxel - 1e-6)
    if (last - first + 1).prod() > _MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"{path} has a skewed or turned grid and is over the limit of 512³ voxels for such maps. Crop it."
        )
    matrix = np.linalg.solve(basis, np.diag(voxel))
    shape = tuple((last - first + 1).astype(int))
    resampled = scipy.ndimage.affine_transform(
        values.astype(np.float32), matrix, matrix @ first, shape, mode="grid-constant"
    )
    return resampled, first * voxel
