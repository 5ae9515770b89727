"""VTK's image and rectilinear grids, as patches."""

from typing import Any, NamedTuple

import numpy as np

from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.vtk.attributes import Attributes, read_attributes


class GridBlock(NamedTuple):
    """A grid without its ghost layers.

    Attributes:
        arrays: The fields by name, shape (x, y, z, component).
        is_valid: Shape (x, y, z); None if all cells are.
    """

    axes: list[GridAxis]
    arrays: dict[str, np.ndarray]
    is_valid: np.ndarray | None


def is_rectilinear(dataset: Any) -> bool:
    """Return whether `dataset` is a grid whose axes are parallel to x, y and z."""
    if dataset.IsA("vtkImageData"):
        return np.count_nonzero(dataset.direction_matrix.round(9)) == 3
    return bool(dataset.IsA("vtkRectilinearGrid"))


def read_grid(dataset: Any) -> GridBlock:
    """Return the fields of a rectilinear `dataset`: on its cells, or else on its points."""
    nodes, axis_order = _get_node_coordinates(dataset)
    cell_data = read_attributes(dataset.GetCellData())
    point_data = read_attributes(dataset.GetPointData())
    node_shape = [len(coordinates) for coordinates in nodes]
    cell_shape = [max(count - 1, 1) for count in node_shape]
    cell_window = _find_interior(cell_data.is_ghost, cell_shape)
    if cell_data.arrays:
        data, shape, window = cell_data, cell_shape, cell_window
    else:
        data, shape = point_data, node_shape
        window = _find_interior(point_data.is_ghost, node_shape)
        if cell_data.is_ghost is not None:
            window = [slice(cells.start, cells.stop + 1) for cells in cell_window]
    arrays = {name: _reshape_to_grid(array, shape) for name, array in data.arrays.items()}
    is_invalid = _find_invalid_items(data, shape, include_ghosts=data is cell_data)
    if data is cell_data:
        # Hydrocodes store velocity at the nodes, and the other fields in the cells.
        for name, array in point_data.arrays.items():
            if name not in arrays:
                arrays[name] = _average_nodes(_reshape_to_grid(array, node_shape))
        if point_data.is_invalid is not None:
            is_touched = (
                _average_nodes(1.0 * _reshape_to_grid(point_data.is_invalid, node_shape)) > 0
            )
            is_invalid = is_touched if is_invalid is None else is_invalid | is_touched
    axes = [
        GridAxis.from_edges(coordinates[items.start : items.stop + 1])
        if data is cell_data and len(coordinates) > 1
        else GridAxis.from_centers(coordinates[items])
        for coordinates, items in zip(nodes, window)
    ]

    def crop_array(array: np.ndarray) -> np.ndarray:
        return array[*window].transpose(*axis_order, 3)

    return GridBlock(
        [axes[index] for index in axis_order],
        {name: crop_array(array) for name, array in arrays.items()},
        None if is_invalid is None else ~crop_array(is_invalid)[..., 0],
    )


def _get_node_coordinates(dataset: Any) -> tuple[list[np.ndarray], list[int]]:
    """Return the coordinates along each stored axis, and the stored axes that are x, y and z."""
    if not dataset.IsA("vtkImageData"):
        return [np.array(dataset.x), np.array(dataset.y), np.array(dataset.z)], [0, 1, 2]
    directions = dataset.direction_matrix
    extent = dataset.GetExtent()
    nodes = []
    for index, size in enumerate(dataset.GetSpacing()):
        axis = np.abs(directions[:, index]).argmax()
        steps = np.arange(extent[2 * index], extent[2 * index + 1] + 1)
        nodes.append(dataset.GetOrigin()[axis] + directions[axis, index] * size * steps)
    return nodes, np.abs(directions).argmax(1).tolist()


def _find_interior(is_ghost: np.ndarray | None, shape: list[int]) -> list[slice]:
    """Return the smallest box that holds every item that is not a ghost."""
    if is_ghost is None or is_ghost.all():
        return [slice(0, count) for count in shape]
    is_own = ~_reshape_to_grid(is_ghost, shape)[..., 0]
    layers = (np.flatnonzero(is_own.any(tuple({0, 1, 2} - {axis}))) for axis in range(3))
    return [slice(indices[0], indices[-1] + 1) for indices in layers]


def _find_invalid_items(
    data: Attributes, shape: list[int], include_ghosts: bool
) -> np.ndarray | None:
    flags = [data.is_invalid, data.is_ghost if include_ghosts else None]
    present_flags = [flag for flag in flags if flag is not None]
    return _reshape_to_grid(np.any(present_flags, 0), shape) if present_flags else None


def _reshape_to_grid(array: np.ndarray, shape: list[int]) -> np.ndarray:
    """Convert VTK's order, in which x varies fastest, to shape (x, y, z, component)."""
    return array.reshape(*shape[::-1], -1).transpose(2, 1, 0, 3)


def _average_nodes(block: np.ndarray) -> np.ndarray:
    """Average node values, shape (x, y, z, component), onto the cells."""
    for axis in np.flatnonzero(np.array(block.shape[:3]) > 1):
        block = (np.delete(block, 0, axis) + np.delete(block, -1, axis)) / 2
    return block
