"""Contours of a map."""

from dataclasses import replace

import numpy as np
import pyvista as pv
from scipy import ndimage
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from cryomend.maps.density_map import DensityMap
from cryomend.maps.resample import binned
from cryomend_app.document.binning import matching_level
from cryomend_app.scene.mesh import Mesh, unit

MOST_TRIANGLES = 700_000
DRAFT_TRIANGLES = 60_000
NEAR_MODEL = 3.5
"""Ångströms from an atom within which density counts as the model's."""


def contour(density: DensityMap, level: float, lines: bool = False) -> Mesh:
    """The surface at `level`, or its wire mesh."""
    if min(density.values.shape) < 2:
        return Mesh.empty()
    grid = pv.ImageData(dimensions=density.values.shape)
    grid.point_data["density"] = density.values.ravel(order="F")
    edges = vtkFlyingEdges3D()
    edges.SetInputData(grid)
    edges.SetValue(0, level)
    edges.ComputeScalarsOff()
    edges.Update()
    found = edges.GetOutput()
    if not found.GetNumberOfCells():
        return Mesh.empty()
    in_voxels = vtk_to_numpy(found.GetPoints().GetData())
    cells = vtk_to_numpy(found.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(int)
    return Mesh.plain(
        (density.origin + in_voxels * density.voxel).astype(np.float32),
        unit(vtk_to_numpy(found.GetPointData().GetNormals()) / density.voxel.astype(np.float32)),
        _edges_in_grid_planes(in_voxels, cells) if lines else cells,
    )


def _edges_in_grid_planes(in_voxels: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The chicken wire that crystallographers know, without the triangles' diagonals."""
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    edges = edges[edges[:, 0] < edges[:, 1]]
    start, end = in_voxels[edges[:, 0]], in_voxels[edges[:, 1]]
    return edges[((start == end) & (start == np.round(start))).any(axis=1)]


def contour_within(density: DensityMap, level: float, lines: bool, most: int, coarse: DensityMap | None = None) -> Mesh:
    """The finest contour of at most `most` cells, from the binned copy `coarse` down. Noise can give millions."""
    coarse = coarse or density
    while len((mesh := contour(coarse, matching_level(density, level, coarse), lines)).cells) > most:
        coarse = binned(coarse, 2)
    return mesh


def near_atoms(mesh: Mesh, xyz: np.ndarray) -> Mesh:
    distance, _ = KDTree(xyz).query(mesh.points, distance_upper_bound=NEAR_MODEL)
    return mesh.keep_points(np.isfinite(distance))


def resampled_around(density: DensityMap, centre: np.ndarray, radius: float, spacing: float) -> DensityMap:
    """The box round `centre`, interpolated by cubic splines to about `spacing`, so that coarse voxels draw smoothly."""
    box = density.around(centre[None], radius + 2 * density.voxel.max())
    spacing = max(spacing, radius / 36)
    values, voxel = box.values, box.voxel.astype(float)
    for axis, size in enumerate(values.shape):
        count = round((size - 1) * voxel[axis] / spacing) + 1
        if count > size:
            weights = ndimage.zoom(np.eye(size, dtype=np.float32), (count / size, 1), order=3, mode="nearest")
            values = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
            voxel[axis] *= (size - 1) / (count - 1)
    return binned(replace(box, values=values, voxel=voxel), max(1, int(spacing / voxel.max())))
