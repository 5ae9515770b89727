"""Creating runs from meshes, and from frames that a library has decoded."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.meshes.frames import MeshFrame, MeshSeries, combine_extents, measure_mesh
from mstm_tf.data.meshes.polygons import GeometryCache, Polygons, create_block_cells
from mstm_tf.data.meshes.spool import spool_array
from mstm_tf.data.readers.base import FrameReader, Grid, LazyTrajectory

_BLOCK_CACHE = GeometryCache[Polygons]()
_CELL_GETTERS: weakref.WeakKeyDictionary[Polygons, Callable[[], Polygons]] = (
    weakref.WeakKeyDictionary()
)


@dataclass(frozen=True, kw_only=True)
class DecodedFrame:
    """A frame in memory, on either a uniform `grid` or a mesh of `cells`.

    Attributes:
        values: float32, shape (field, x, y) on a grid or (field, cell) on a mesh.
        weights: As in `MeshFrame`.
        metadata: Further keyword arguments of `LazyTrajectory`.
    """

    fields: tuple[str, ...]
    values: np.ndarray
    grid: Grid | None = None
    cells: Polygons | None = None
    weights: np.ndarray | None = None
    time: float = np.nan
    metadata: dict[str, Any] = field(default_factory=dict)


def open_frame(source: Path, name: str, decode: Callable[[], DecodedFrame]) -> LazyTrajectory:
    """Return the single frame that `decode` reads. It is called again only if the spool is full."""
    frame = _decode_frame(source, decode)
    get_values = spool_array(frame.values, lambda: _decode_frame(source, decode).values.copy())
    metadata = {
        "name": name,
        "source": source,
        "fields": frame.fields,
        "times": np.array([frame.time]),
        "is_single_frame": True,
    } | frame.metadata
    if frame.grid:
        return LazyTrajectory(
            read_frames=lambda start, stop: np.moveaxis(get_values(), 0, -1)[None],
            **frame.grid,
            **metadata,
        )
    assert frame.cells is not None
    get_cells = _share_cells(frame.cells, lambda: _decode_frame(source, decode).cells)
    get_weights = None
    if frame.weights is not None:
        get_weights = spool_array(frame.weights, lambda: _decode_frame(source, decode).weights)

    def read_frame(index: int) -> MeshFrame:
        return MeshFrame(get_cells, get_values(), get_weights() if get_weights else None)

    mesh = MeshSeries(read_frame, measure_mesh(frame.cells, frame.weights))
    return create_mesh_run(mesh, **metadata)


def create_mesh_run(mesh: MeshSeries, **metadata: Any) -> LazyTrajectory:
    """Return the run on `mesh`, with the other keyword arguments of `LazyTrajectory`."""

    def read_frames(start: int, stop: int) -> np.ndarray:
        raise RuntimeError(f"{metadata['source']}: the mesh has not been resampled")

    grid_shape = (mesh.extent.cell_count, 1)
    return LazyTrajectory(mesh=mesh, grid_shape=grid_shape, read_frames=read_frames, **metadata)


def create_mesh_series(
    read_frames: FrameReader, create_cells: Callable[[int], Polygons], mesh_count: int = 1
) -> MeshSeries:
    """Return the series of structured frames, whose cells are ordered along x, then along y.

    Args:
        read_frames: Returns shape (time, x, y, field).
        create_cells: Returns the mesh of the frame with an index.
        mesh_count: The number of frames if the mesh moves, and 1 otherwise.
    """
    extents = []
    getters = []
    for index in range(mesh_count):
        cells = create_cells(index)
        extents.append(measure_mesh(cells))
        getters.append(_share_cells(cells, partial(create_cells, index)))

    def read_frame(index: int) -> MeshFrame:
        field_arrays = np.moveaxis(read_frames(index, index + 1)[0], -1, 0)
        return MeshFrame(getters[index % mesh_count], field_arrays.reshape(len(field_arrays), -1))

    return MeshSeries(read_frame, combine_extents(extents))


def get_block_cells(blocks: Sequence[Sequence[np.ndarray]]) -> Polygons:
    """Return `create_block_cells(blocks)`; the same object if the previous `blocks` were equal."""
    edges = [axis_edges for block in blocks for axis_edges in block]
    return _BLOCK_CACHE.get_result(
        [np.array(len(blocks)), *edges], lambda: create_block_cells(blocks)
    )


def get_mesh(run: LazyTrajectory) -> MeshSeries:
    """Return the mesh of `run`, which is its own grid if that is uniform."""
    if run.mesh:
        return run.mesh
    edges = [
        low + size * np.arange(count + 1)
        for low, size, count in zip(run.origin, run.spacing, run.grid_shape)
        if count > 1
    ]
    return create_mesh_series(run.read_frames, lambda index: get_block_cells([edges]))


def are_partitions(runs: Sequence[LazyTrajectory]) -> bool:
    """Return whether `runs` have the same times, and cover different parts of a domain."""
    corners = {run.mesh.extent.bounds.tobytes() if run.mesh else run.origin for run in runs}
    has_same_times = all(np.array_equal(run.times, runs[0].times, equal_nan=True) for run in runs)
    if not (1 < len(runs) == len(corners) and has_same_times):
        return False
    bounds = np.array([get_mesh(run).extent.bounds for run in runs])
    lengths = np.minimum(bounds[:, None, :, 1], bounds[..., 1]) - np.maximum(
        bounds[:, None, :, 0], bounds[..., 0]
    )
    overlaps = lengths.clip(0).prod(-1)
    # The bounding boxes of an unstructured mesh's partitions overlap in part.
    return bool((np.triu(overlaps, 1) < np.maximum.outer(*[overlaps.diagonal()] * 2) / 2).all())


@lru_cache(maxsize=1)
def _decode_frame(source: Path, decode: Callable[[], DecodedFrame]) -> Any:
    with translate_read_errors(source), np.errstate(over="ignore"):
        return decode()


def _share_cells(cells: Polygons, recompute: Callable[[], Polygons]) -> Callable[[], Polygons]:
    """Return the `MeshFrame.get_cells` function of `cells`, which does not keep them in memory."""
    if cells not in _CELL_GETTERS:
        get_points = spool_array(cells.points, lambda: recompute().points)
        get_connectivity = spool_array(cells.connectivity, lambda: recompute().connectivity)
        get_offsets = spool_array(cells.offsets, lambda: recompute().offsets)
        flags = (cells.is_rectilinear, cells.is_1d)
        _CELL_GETTERS[cells] = lambda: Polygons(
            get_points(), get_connectivity(), get_offsets(), *flags
        )
    return _CELL_GETTERS[cells]
