"""The cells of a plane mesh, and their overlaps with a uniform grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_COORDINATE_PRECISION = 1e-5
"""The relative error of coordinates that are printed with six digits."""
_MAX_SNAP_DISTANCE = 0.05
"""The largest distance, in cells, by which a node is moved onto a grid line."""
_SMALL_CELL_QUANTILE = 0.1
_MAX_SAMPLE_SIZE = 10_000


class TargetGrid(NamedTuple):
    """A uniform grid.

    Attributes:
        shape: The cell counts along x and y.
        bounds: The (low, high) intervals along x and y.
        radial_axis: The axis that is a radius, which starts at 0; None for planar geometry.
    """

    shape: tuple[int, int]
    bounds: tuple[tuple[float, float], ...]
    radial_axis: int | None = None


@dataclass(frozen=True, eq=False)
class Polygons:
    """Cells in a plane. The cells of a 1D mesh are rectangles between y = 0 and y = 1.

    Attributes:
        points: The float64 coordinates, shape (2, point).
        connectivity: The points around each cell, concatenated.
        offsets: Where each cell starts in `connectivity`, shape (cell + 1,).
        is_rectilinear: Whether the cells are known to be aligned with the axes.
    """

    points: np.ndarray
    connectivity: np.ndarray
    offsets: np.ndarray
    is_rectilinear: bool = False
    is_1d: bool = False

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def _measures(self) -> np.ndarray:
        from mstm_tf.data.meshes.kernels import measure_polygons

        return measure_polygons(*self.points, self.connectivity, self.offsets)

    @property
    def areas(self) -> np.ndarray:
        """The area of each cell."""
        return self._measures[0]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The (low, high) intervals along x and y, shape (2, 2)."""
        return np.stack([self._measures[1::2].min(1), self._measures[2::2].max(1)], 1)

    @cached_property
    def cell_size(self) -> np.ndarray:
        """The size along x and y of a grid that resolves the mesh, disregarding its slivers."""
        stride = 1 if self.is_rectilinear else len(self) // _MAX_SAMPLE_SIZE + 1
        widths = self._measures[2::2, ::stride] - self._measures[1::2, ::stride]
        quantile = 0 if self.is_rectilinear else _SMALL_CELL_QUANTILE
        return np.array([np.quantile(row[row > 0], quantile, method="lower") for row in widths])

    def compute_weights(self, grid: TargetGrid) -> csc_array:
        """Return the fraction of each grid cell's volume in each polygon, shape (x · y, cell)."""
        from scipy.sparse import csc_array

        from mstm_tf.data.meshes.kernels import clip_polygons

        coordinates = []
        windows = []
        # The kernel's second axis is the radius.
        order = -1 if grid.radial_axis == 0 else 1
        for axis in (0, 1)[::order]:
            low, high = grid.bounds[axis]
            scale = grid.shape[axis] / (high - low)
            tolerance = _COORDINATE_PRECISION * max(abs(low), abs(high)) * scale
            nodes = (self.points[axis] - low) * scale
            starts, stops = (self._measures[1 + 2 * axis : 3 + 2 * axis] - low) * scale
            # A mesh whose nodes all lie on grid lines is not smeared by their rounding errors.
            if np.abs(nodes - nodes.round()).max() < min(tolerance, _MAX_SNAP_DISTANCE):
                nodes, starts, stops = (values.round() for values in (nodes, starts, stops))
            coordinates.append(nodes)
            windows += [
                np.clip(ends, 0, grid.shape[axis]) for ends in (starts // 1, np.ceil(stops))
            ]
        matrix = clip_polygons(
            *coordinates,
            self.connectivity,
            self.offsets,
            np.array(windows, np.int64),
            (grid.shape[1], 1)[::order],
            grid.radial_axis is not None,
        )
        return csc_array(matrix, (grid.shape[0] * grid.shape[1], len(self)))


def create_rectangles(lows: np.ndarray, highs: np.ndarray) -> Polygons:
    """Return the cells between the corners `lows` and `highs`, shape (1 or 2 axes, cell)."""
    is_1d = len(lows) == 1
    points = np.empty((2, lows.shape[1], 4))
    points[0] = np.stack([lows[0], highs[0], highs[0], lows[0]], 1)
    points[1] = [0, 0, 1, 1] if is_1d else np.stack([lows[1], lows[1], highs[1], highs[1]], 1)
    count = points[0].size
    return Polygons(
        points.reshape(2, -1), np.arange(count), np.arange(0, count + 1, 4), True, is_1d
    )


def create_block_cells(blocks: Sequence[Sequence[np.ndarray]]) -> Polygons:
    """Return the cells of rectilinear blocks, each given by its edges along x, or x and y.

    The cells are ordered by block, then along x, then along y.
    """
    corners = (
        np.concatenate(
            [
                np.reshape(np.meshgrid(*(e[part] for e in edges), indexing="ij"), (len(edges), -1))
                for edges in blocks
            ],
            axis=1,
        )
        for part in (slice(-1), slice(1, None))
    )
    return create_rectangles(*corners)


def create_quadrilaterals(nodes: np.ndarray, subdivision_count: int = 1) -> Polygons:
    """Return the cells of a curvilinear grid, ordered along x, then along y.

    Args:
        nodes: The coordinates, shape (2, x + 1, y · subdivision_count + 1).
        subdivision_count: The number of segments in each edge along y, which may be curved.
    """
    indices = np.arange(nodes[0].size).reshape(nodes[0].shape)
    first_nodes = indices[:-1, :-1:subdivision_count].reshape(-1, 1)
    edge = np.arange(subdivision_count + 1)
    outline = np.concatenate([edge, indices.shape[1] + edge[::-1]])
    connectivity = (first_nodes + outline).ravel()
    offsets = np.arange(0, len(connectivity) + 1, len(outline))
    return Polygons(np.ascontiguousarray(nodes.reshape(2, -1), np.float64), connectivity, offsets)


def concatenate_polygons(parts: Sequence[Polygons]) -> Polygons:
    """Return the cells of all `parts`, in order."""
    point_starts = np.cumsum([0, *(part.points.shape[1] for part in parts)])
    counts = np.concatenate([np.diff(part.offsets) for part in parts])
    return Polygons(
        np.concatenate([part.points for part in parts], 1),
        np.concatenate([part.connectivity + start for part, start in zip(parts, point_starts)]),
        np.cumulative_sum(counts, include_initial=True),
        all(part.is_rectilinear for part in parts),
        parts[0].is_1d,
    )


class GeometryCache[T]:
    """Holds the result for the latest geometry, so that a static mesh is processed once."""

    def __init__(self) -> None:
        self._entry: tuple[list[np.ndarray], T] | None = None

    def get_result(self, arrays: Sequence[np.ndarray], compute: Callable[[], T]) -> T:
        """Return `compute()`, or the previous result if `arrays` equal the previous ones."""
        entry = self._entry
        is_equal = (
            entry and len(entry[0]) == len(arrays) and all(map(np.array_equal, entry[0], arrays))
        )
        if not entry or not is_equal:
            entry = ([np.array(array) for array in arrays], compute())
            self._entry = entry
        return entry[1]
