"""One decoded frame of a simulation, and the series of frames of a run on a mesh."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mstm_tf.data.meshes.polygons import Polygons

_AREA_TOLERANCE = 1e-5
_BOUNDS_TOLERANCE = 1e-5


class MeshFrame(NamedTuple):
    """Fields on the cells of a mesh.

    Attributes:
        get_cells: Returns the mesh. Frames on a static mesh share one function object, which
            therefore identifies the mesh.
        values: float32, shape (field, cell).
        weights: The fraction of the domain's depth that each cell fills, 0 for one that is invalid
            or covered by a finer cell; shape (cell,). None stands for ones.
    """

    get_cells: Callable[[], Polygons]
    values: np.ndarray
    weights: np.ndarray | None = None


class MeshExtent(NamedTuple):
    """The properties of a mesh that determine the grid to resample it onto.

    Attributes:
        bounds: The (low, high) intervals along x and y, shape (2, 2).
        cell_size: The size along x and y that resolves it.
        cell_count: The number of its cells.
        has_gaps: Whether a part of `bounds` holds no valid cell.
        is_moving: Whether its bounds change with time.
    """

    bounds: np.ndarray
    cell_size: np.ndarray
    cell_count: int
    has_gaps: bool
    is_1d: bool
    is_moving: bool = False


def measure_mesh(cells: Polygons, weights: np.ndarray | None = None) -> MeshExtent:
    """Return the extent of `cells`, whose `weights` are those of `MeshFrame`."""
    area = cells.areas.sum() if weights is None else cells.areas @ weights
    has_gaps = area < (1 - _AREA_TOLERANCE) * np.ptp(cells.bounds, axis=1).prod()
    return MeshExtent(cells.bounds, cells.cell_size, len(cells), bool(has_gaps), cells.is_1d)


def contains_bounds(outer: np.ndarray, inner: np.ndarray) -> bool:
    """Return whether the bounds `outer`, shape (2, 2), contain `inner`, apart from rounding."""
    overhang = (inner - outer) * [-1, 1]
    return bool((overhang <= _BOUNDS_TOLERANCE * np.ptp(outer, axis=1, keepdims=True)).all())


def combine_extents(extents: Sequence[MeshExtent]) -> MeshExtent:
    """Return the extent of a mesh over time, from that of each frame in order."""
    all_bounds = np.array([extent.bounds for extent in extents])
    bounds = np.stack([all_bounds[..., 0].min(0), all_bounds[..., 1].max(0)], 1)
    is_moving = any(e.is_moving or not contains_bounds(e.bounds, bounds) for e in extents)
    # Refinement adds detail, whereas a cell that is merely compressed does not.
    resolving = max(extents, key=lambda extent: extent.cell_count)
    return resolving._replace(
        bounds=bounds,
        has_gaps=is_moving or any(extent.has_gaps for extent in extents),
        is_moving=is_moving,
    )


@dataclass(frozen=True)
class MeshSeries:
    """The frames of a run that is not on a uniform grid.

    Attributes:
        read_frame: Returns the frame with an index.
    """

    read_frame: Callable[[int], MeshFrame]
    extent: MeshExtent
