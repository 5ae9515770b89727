"""Reducing any VTK mesh to polygons in a plane."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mstm_tf.core.errors import AuxiliaryFileError
from mstm_tf.core.read_options import ReadSettings
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, create_rectangles
from mstm_tf.data.meshes.projection import AXIS_NAMES, Projection, choose_projection
from mstm_tf.data.readers.vtk.linear_cells import (
    CELL_INDEX,
    PIXEL,
    get_connectivity,
    linearize_cells,
)

_FLATNESS_TOLERANCE = 1e-6
_MAX_LAYER_COUNT = 128


class PlaneMesh(NamedTuple):
    """The polygons that stand for a VTK mesh.

    Attributes:
        cell_indices: The cell of the mesh that each polygon belongs to.
        node_weights: A sparse matrix (polygon, point) that averages point data.
        weights: The fraction of the domain's depth that each polygon stands for; None for all.
    """

    cells: Polygons
    projection: Projection
    cell_indices: np.ndarray | slice
    node_weights: Any
    weights: np.ndarray | None


_MESH_CACHE = GeometryCache[PlaneMesh]()


def reduce_mesh(
    path: Path, grid: Any, is_ghost: np.ndarray | None, settings: ReadSettings
) -> PlaneMesh:
    """Return the polygons of a pyvista `UnstructuredGrid`. A static mesh is reduced only once.

    Args:
        is_ghost: Whether to omit each cell; None to omit none.

    Raises:
        AuxiliaryFileError: It has only points, curves or curved surfaces.
        MissingOptionError: It is 3D, and `settings` have no plane or average.
    """
    arrays = [grid.points, *get_connectivity(grid), grid.celltypes]
    arrays += [np.array(repr((settings.plane, settings.average))), np.array(is_ghost)]
    return _MESH_CACHE.get_result(
        arrays, lambda: _create_plane_mesh(path, grid, is_ghost, settings)
    )


def _create_plane_mesh(
    path: Path, grid: Any, is_ghost: np.ndarray | None, settings: ReadSettings
) -> PlaneMesh:
    from scipy.sparse import csr_array

    linear, cell_indices, interpolation = linearize_cells(grid, is_ghost)
    connectivity, offsets = (array.astype(np.int64) for array in get_connectivity(linear))
    counts = np.diff(offsets)
    node_weights = csr_array(
        (np.repeat(1 / counts, counts), connectivity, offsets), (len(counts), linear.n_points)
    )
    if interpolation is not None:
        node_weights = node_weights @ interpolation
    dimension_count = linear.GetMaxSpatialDimension()
    points = np.array(linear.points.T, np.float64, order="C")
    if dimension_count == len(AXIS_NAMES):
        projection = _choose_volume_projection(path, points[:, connectivity], offsets, settings)
        cells, indices, weights = _slice_volume(linear, projection)
        original_indices = np.arange(grid.n_cells)[cell_indices][indices]
        return PlaneMesh(cells, projection, original_indices, node_weights[indices], weights)
    lengths = np.ptp(points, axis=1)
    axes = np.flatnonzero(lengths > _FLATNESS_TOLERANCE * lengths.max())
    if len(axes) != dimension_count or not dimension_count:
        raise AuxiliaryFileError(
            f"{path}: holds points, curves or a surface that is not parallel to two axes"
        )
    if dimension_count == 1:
        ends = np.sort(points[axes[0], connectivity].reshape(-1, 2))
        cells = create_rectangles(ends[None, :, 0], ends[None, :, 1])
    else:
        outlines = connectivity.copy()
        starts = offsets[:-1][linear.celltypes == PIXEL]
        outlines[starts + 2], outlines[starts + 3] = connectivity[[starts + 3, starts + 2]]
        cells = Polygons(points[axes], outlines, offsets)
    return PlaneMesh(cells, Projection(tuple(axes.tolist())), cell_indices, node_weights, None)


def _choose_volume_projection(
    path: Path, corners: np.ndarray, offsets: np.ndarray, settings: ReadSettings
) -> Projection:
    """Return the middle plane of a mesh that is one cell thick, or else the one in `settings`."""
    lows = np.minimum.reduceat(corners, offsets[:-1], 1)
    highs = np.maximum.reduceat(corners, offsets[:-1], 1)
    bounds = np.stack([lows.min(1), highs.max(1)], 1)
    middles = bounds.mean(1, keepdims=True)
    is_thin = ((lows < middles) & (middles < highs)).all(1)
    if not is_thin.any():
        return choose_projection(path, range(len(AXIS_NAMES)), bounds, settings)
    normal = int(np.flatnonzero(is_thin)[-1])
    axes = sorted((axis for axis in range(len(AXIS_NAMES)) if axis != normal), key=is_thin.item)
    return Projection(tuple(axes), normal, tuple(bounds[normal]), middles.item(normal))


def _slice_volume(grid: Any, projection: Projection) -> tuple[Polygons, np.ndarray, Any]:
    """Return the polygons in the plane or planes, with the cell and the weight of each."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    assert projection.normal is not None
    positions, plane_weights = _choose_planes(grid.points[:, projection.normal], projection)
    indexed = grid.copy(deep=False)
    indexed.cell_data[CELL_INDEX] = np.arange(grid.n_cells)
    points: list[np.ndarray] = []
    outlines = []
    counts = []
    indices = []
    for position in positions:
        plane = indexed.slice(AXIS_NAMES[projection.normal], origin=[position] * 3)
        polygons = plane.GetPolys()
        point_count = sum(len(array) for array in points)
        outlines.append(vtk_to_numpy(polygons.GetConnectivityArray()) + point_count)
        counts.append(np.diff(vtk_to_numpy(polygons.GetOffsetsArray())))
        points.append(np.array(plane.points)[:, projection.axes])
        indices.append(np.array(plane.cell_data.get(CELL_INDEX, []), int))
    cells = Polygons(
        np.array(np.concatenate(points).T, np.float64, order="C"),
        np.concatenate(outlines, dtype=np.int64),
        np.cumulative_sum(np.concatenate(counts), dtype=np.int64, include_initial=True),
    )
    weights = np.repeat(plane_weights, list(map(len, indices))) if len(positions) > 1 else None
    return cells, np.concatenate(indices), weights


def _choose_planes(depths: np.ndarray, projection: Projection) -> tuple[np.ndarray, np.ndarray]:
    """Return the position and the weight of each plane, for nodes at `depths` along the normal."""
    if projection.position is not None:
        return np.array([projection.position]), np.ones(1)
    levels = np.unique(depths).astype(np.float64)
    if len(levels) > _MAX_LAYER_COUNT + 1:
        levels = np.quantile(levels, np.linspace(0, 1, _MAX_LAYER_COUNT + 1))
    # Between levels of nodes a cell's cross section is quadratic, so two Gauss points are exact.
    gauss_points = (1 + np.polynomial.legendre.leggauss(2)[0]) / 2
    positions = levels[:-1, None] + np.diff(levels)[:, None] * gauss_points
    weights = projection.compute_weights(levels[:-1], levels[1:]) / 2
    return positions.ravel(), weights.repeat(2)
