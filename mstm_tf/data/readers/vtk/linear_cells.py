"""Replacing the cells of a VTK mesh with linear ones of a single dimension."""

import math
from typing import Any, NamedTuple

import numpy as np

from mstm_tf.data.meshes.polygons import create_quadrilaterals

CELL_INDEX = "vtkCellIndex"
"""The cell array that tracks a cell through VTK's filters."""
PIXEL = 8
_POLYGON_TYPES = (3, 5, 7, PIXEL, 9)
"""The lines and 2D cells whose points trace their outline, apart from a pixel's order."""
_LINEAR_TYPES = (*_POLYGON_TYPES, 10, 11, 12, 13, 14, 15, 16, 42)
_LINEAR_EQUIVALENTS = {(68, 2): 3, (69, 3): 5, (70, 4): 9, (71, 4): 10, (72, 8): 12, (73, 6): 13}
"""The linear type of each Lagrange cell of order 1, by its type and its point count."""
_QUAD = 9
_INTERPOLATING_TYPES = (5, _QUAD, 22, 23, 28, 34, 69, 70, 76, 77)
"""The triangles and quadrilaterals of any order."""


class LinearMesh(NamedTuple):
    """A pyvista `UnstructuredGrid` without arrays, and its relation to the original mesh.

    Attributes:
        cell_indices: The original cell that each cell is a part of.
        interpolation: A sparse matrix (point, original point); None if the points are the same.
    """

    grid: Any
    cell_indices: np.ndarray | slice
    interpolation: Any = None


def get_connectivity(grid: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated points of the cells of `grid`, and where each cell starts."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    cells = grid.GetCells()
    return vtk_to_numpy(cells.GetConnectivityArray()), vtk_to_numpy(cells.GetOffsetsArray())


def linearize_cells(grid: Any, is_ghost: np.ndarray | None) -> LinearMesh:
    """Return the cells of the highest dimension in `grid` that are not ghosts, as linear cells."""
    import pyvista
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkCellTypeUtilities

    linear = pyvista.UnstructuredGrid()
    linear.CopyStructure(grid)
    types = np.array(grid.celltypes)
    if types.max() >= min(_LINEAR_EQUIVALENTS)[0]:
        counts = np.diff(get_connectivity(grid)[1])
        for (cell_type, count), linear_type in _LINEAR_EQUIVALENTS.items():
            types[(types == cell_type) & (counts == count)] = linear_type
        linear.SetCells(numpy_to_vtk(types, deep=True), grid.GetCells())
    distinct_types = np.flatnonzero(np.bincount(types))
    dimensions = np.array([vtkCellTypeUtilities.GetDimension(int(t)) for t in distinct_types])
    kept_types = distinct_types[dimensions == dimensions.max()]
    is_linear = np.isin(kept_types, _LINEAR_TYPES).all()
    if is_linear and is_ghost is None and len(kept_types) == len(distinct_types):
        return LinearMesh(linear, slice(None))
    is_kept = np.isin(types, kept_types) & (True if is_ghost is None else ~is_ghost)
    if not is_linear and np.isin(kept_types, _INTERPOLATING_TYPES).all():
        return _subdivide_cells(linear, is_kept)
    linear.cell_data[CELL_INDEX] = np.arange(len(types))
    if not is_linear:
        # Any other cell of a high order is divided into simplices between its nodes.
        linear = linear.triangulate()
    if not is_kept.all():
        linear = _extract_cells(linear, is_kept[linear.cell_data[CELL_INDEX]])
    return LinearMesh(linear, np.array(linear.cell_data[CELL_INDEX]))


def _subdivide_cells(grid: Any, is_kept: np.ndarray) -> LinearMesh:
    """Divide curved 2D cells into quadrilaterals, half as wide as the spacing of their nodes."""
    import pyvista
    from scipy import sparse

    connectivity, offsets = get_connectivity(grid)
    kinds = np.diff(offsets) * 256 + grid.celltypes
    matrices: list[Any] = []
    quadrilaterals = []
    cell_indices = []
    for kind in np.unique(kinds[is_kept]):
        indices = np.flatnonzero(is_kept & (kinds == kind))
        shape_values, outlines = _sample_shape_functions(grid.GetCell(indices[0]))
        sample_count, node_count = shape_values.shape
        nodes = connectivity[offsets[indices, None] + np.arange(node_count)]
        first_points = sum(m.shape[0] for m in matrices) + sample_count * np.arange(len(indices))
        quadrilaterals.append((first_points[:, None] + outlines).reshape(-1, 4))
        cell_indices.append(indices.repeat(len(outlines) // 4))
        columns = nodes.repeat(sample_count, 0).ravel()
        values = np.tile(shape_values.ravel(), len(indices))
        matrices.append(
            sparse.csr_array(
                (values, columns, np.arange(0, len(columns) + 1, node_count)),
                (sample_count * len(indices), grid.n_points),
            )
        )
    interpolation = sparse.vstack(matrices, "csr")
    points = interpolation @ np.asarray(grid.points)
    linear = pyvista.UnstructuredGrid({_QUAD: np.concatenate(quadrilaterals)}, points)
    return LinearMesh(linear, np.concatenate(cell_indices), interpolation)


def _sample_shape_functions(cell: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return their values (sample, node) on a lattice, and the corners of the lattice's cells."""
    node_count = cell.GetNumberOfPoints()
    division_count = 2 * (math.ceil(math.sqrt(node_count)) - 1)
    samples = np.indices([division_count + 1] * 2) / division_count
    if cell.GetNumberOfEdges() == 3:
        samples[1] *= 1 - samples[0]
    values = np.zeros((samples[0].size, node_count))
    for row, (u, v) in zip(values, samples.reshape(2, -1).T):
        cell.InterpolateFunctions((u, v, 0), row)
    return values, create_quadrilaterals(samples).connectivity


def _extract_cells(grid: Any, is_kept: np.ndarray) -> Any:
    """Return some cells of `grid`, with all its points, so that its point data still apply."""
    import pyvista
    from vtkmodules.vtkCommonCore import vtkIdList

    subset = pyvista.UnstructuredGrid()
    subset.SetPoints(grid.GetPoints())
    subset.AllocateEstimate(int(is_kept.sum()), 8)
    point_ids = vtkIdList()
    for index in np.flatnonzero(is_kept).tolist():
        # For a polyhedron these are its faces, and otherwise its points.
        grid.GetFaceStream(index, point_ids)
        subset.InsertNextCell(grid.GetCellType(index), point_ids)
    subset.cell_data[CELL_INDEX] = grid.cell_data[CELL_INDEX][is_kept]
    return subset
