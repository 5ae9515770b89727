"""Creating runs from rectilinear grids, which may be 3D, stretched, reversed or in patches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions, ReadSettings
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES, Projection, choose_projection
from mstm_tf.data.meshes.rectilinear import GridAxis, ProjectedGrid
from mstm_tf.data.readers.base import LazyTrajectory, create_uniform_grid
from mstm_tf.data.readers.frames import StoredFrameReader
from mstm_tf.data.readers.mesh_runs import (
    DecodedFrame,
    create_mesh_run,
    create_mesh_series,
    get_block_cells,
)

_OVERLAP_TOLERANCE = 0.01


class Patch(NamedTuple):
    """A rectilinear block of a frame.

    Attributes:
        axes: One to three.
        values: Shape (field, *axes), in stored order.
        is_valid: Shape (*axes); None if all cells are.
    """

    axes: Sequence[GridAxis]
    values: np.ndarray
    is_valid: np.ndarray | None = None


def project_grid(path: Path, axes: Sequence[GridAxis], settings: ReadSettings) -> ProjectedGrid:
    """Return the grid with the stored `axes`, reduced to a plane if there are three.

    Raises:
        MissingOptionError: The data are 3D, and `settings` do not say how to reduce them.
        InputError: There are no axes or over three, or their coordinates are not monotonic.
    """
    if not 0 < len(axes) <= len(AXIS_NAMES):
        raise InputError(f"{path}: has {len(axes)} spatial axes; expected 1 to 3")
    projection = Projection(tuple(range(len(axes))))
    if len(axes) == len(AXIS_NAMES):
        projection = choose_patch_projection(path, [axes], settings)
    return ProjectedGrid(path, axes, projection)


def choose_patch_projection(
    path: Path, patch_axes: Sequence[Sequence[GridAxis]], settings: ReadSettings
) -> Projection:
    """Call `choose_projection` for the domain that patches with `patch_axes` make up."""
    extended_axes = []
    bounds = []
    for index, axes in enumerate(zip(*patch_axes)):
        bounds.append((min(a.edges[0] for a in axes), max(a.edges[-1] for a in axes)))
        if any(len(axis.centers) > 1 or axis.centers[0] != axes[0].centers[0] for axis in axes):
            extended_axes.append(index)
    return choose_projection(path, extended_axes, bounds, settings)


def create_structured_run(
    grid: ProjectedGrid,
    read_stored: StoredFrameReader,
    read_options: ReadOptions,
    dy: float | None = None,
    **metadata: Any,
) -> LazyTrajectory:
    """Return the run whose frames `read_stored` reads on `grid`.

    Args:
        dy: The cell size along y, which is used if there is only one cell.
        metadata: The keyword arguments of `LazyTrajectory`, without the grid and `read_frames`.
    """
    fields = metadata["fields"]
    description = metadata.get("description", Description())
    stored_shape = [len(axis.centers) for axis in grid.stored_axes]
    region_shape = [len(range(count)[cells]) for count, cells in zip(stored_shape, grid.region)]
    validate_stored_size(grid.source, region_shape, len(fields))

    def read_projected(start: int, stop: int) -> np.ndarray:
        averaging = description.apply_overrides(read_options.description)
        frames = []
        # A 3D frame can be as large as many projected ones.
        for index in range(start, stop):
            stored = np.moveaxis(read_stored(index, index + 1, grid.region)[0], -1, 0)
            frames.append(grid.project_fields(stored, None, fields, averaging)[0])
        return np.moveaxis(np.stack(frames, 1), 0, -1)

    is_as_stored = len(stored_shape) < 3 and not any(axis.is_reversed for axis in grid.axes)
    read_frames = read_stored if is_as_stored else read_projected
    metadata["notes"] = (*metadata.get("notes", ()), *grid.projection.notes)
    if all(axis.is_uniform for axis in grid.axes):
        uniform_grid = create_uniform_grid(metadata["source"], grid.axes, dy)
        return LazyTrajectory(read_frames=read_frames, **uniform_grid, **metadata)
    edges = [axis.edges for axis in grid.axes if len(axis.centers) > 1]
    mesh = create_mesh_series(read_frames, lambda index: get_block_cells([edges]))
    return create_mesh_run(mesh, **metadata)


def combine_patches(
    path: Path,
    patches: Sequence[Patch],
    fields: Sequence[str],
    projection: Projection,
    description: Description,
) -> DecodedFrame:
    """Return the frame that `patches` make up. Where they overlap, the finest is used.

    Args:
        path: Starts each error message.
        description: Supplies the roles and the label fields for an average.
    """
    grids = []
    all_values = []
    all_weights = []
    for patch, is_valid in zip(patches, _find_visible_cells(patches, projection)):
        grid = ProjectedGrid(path, patch.axes, projection)
        stored = patch.values[:, *grid.region]
        if stored.size:
            is_valid = None if is_valid is None else is_valid[grid.region]
            values, weights = grid.project_fields(stored, is_valid, fields, description)
            grids.append(grid)
            all_values.append(values)
            all_weights.append(
                np.ones(values.shape[1:], np.float32) if weights is None else weights
            )
    weights = np.concatenate(all_weights, axis=None)
    is_complete = weights.min() > 1 - 1e-6
    if len(grids) == 1 and is_complete and all(axis.is_uniform for axis in grids[0].axes):
        uniform_grid = create_uniform_grid(path, grids[0].axes)
        return DecodedFrame(fields=tuple(fields), values=all_values[0], grid=uniform_grid)
    return DecodedFrame(
        fields=tuple(fields),
        values=np.concatenate([values.reshape(len(fields), -1) for values in all_values], 1),
        cells=get_block_cells([[axis.edges for axis in grid.axes] for grid in grids]),
        weights=None if is_complete else weights,
    )


def _find_visible_cells(
    patches: Sequence[Patch], projection: Projection
) -> list[np.ndarray | None]:
    """Return each patch's `is_valid`, without the cells that finer or earlier patches cover."""
    masks = [patch.is_valid for patch in patches]
    if len(patches) == 1:
        return masks
    indices = [i for i in range(len(AXIS_NAMES)) if i in (*projection.axes, projection.normal)]
    bounds = np.array([[patch.axes[i].edges[[0, -1]] for i in indices] for patch in patches])
    sizes = np.ptp(bounds, axis=2) / [[len(p.axes[i].centers) for i in indices] for p in patches]
    # Rounding makes the patches of one refinement level tie.
    levels = np.log2(sizes.prod(1) / sizes[0].prod()).round(2)
    order = np.argsort(levels, kind="stable")
    for rank, index in enumerate(order):
        rivals = bounds[order[:rank]]
        overlaps = np.minimum(rivals[..., 1], bounds[index, :, 1]) - np.maximum(
            rivals[..., 0], bounds[index, :, 0]
        )
        patch = patches[index]
        for rival in rivals[(overlaps > _OVERLAP_TOLERANCE * sizes[index]).all(1)]:
            cells = [slice(None)] * len(patch.axes)
            for axis_index, interval in zip(indices, rival):
                axis = patch.axes[axis_index]
                ends = np.searchsorted(axis.centers, interval)
                cells[axis_index] = slice(
                    *(len(axis.centers) - ends[::-1] if axis.is_reversed else ends)
                )
            mask = masks[index]
            masks[index] = mask = np.ones(patch.values.shape[1:], bool) if mask is None else mask
            mask[tuple(cells)] = False
    return masks
