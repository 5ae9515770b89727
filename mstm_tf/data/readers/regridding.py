"""Resampling meshes conservatively onto one uniform grid, and masking the cells outside them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from mstm_tf.core.description import Description, Role
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import MeshGrid, ReadOptions, ReadSettings
from mstm_tf.core.resample import MASS_AVERAGED_ROLES, average_fields, is_integer_valued
from mstm_tf.core.trajectory import COVERAGE_FIELD
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.frames import MeshExtent, MeshFrame, combine_extents, contains_bounds
from mstm_tf.data.meshes.polygons import Polygons, TargetGrid
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.mesh_runs import get_mesh

MAX_DEFAULT_CELL_COUNT = {1: 2048, 2: 512**2}
"""By dimension count, the cells that a grid has at most without `--size`, unless the mesh has."""
_COVERAGE_TOLERANCE = 1e-6
_MAX_COVERAGE = 1.5
_MAX_TANGLED_FRACTION = 0.005
"""The fraction of the grid in which a moving mesh may fold over itself."""


def plan_resampling(runs: Sequence[LazyTrajectory], read_options: ReadOptions) -> ReadOptions:
    """Return `read_options` with the decisions for all `runs`; unchanged if none is a mesh."""
    settings = read_options.settings
    has_masks = bool(settings.masked or settings.mask_nan)
    is_needed = has_masks or settings.x or settings.y or any(run.mesh for run in runs)
    if read_options.mesh_grid or not (runs and is_needed):
        return read_options
    extents = [get_mesh(run).extent for run in runs]
    shared_bounds = None
    if any(extent.is_moving for extent in extents):
        shared_bounds = _as_intervals(combine_extents(extents).bounds)
    shapes = []
    has_coverage = has_masks
    for run, extent in zip(runs, extents):
        bounds = _choose_bounds(extent, shared_bounds, _describe_run(run, read_options), settings)
        shapes.append(_choose_shape(extent, bounds))
        has_coverage |= _has_uncovered_cells(extent, bounds)
    grid = MeshGrid(tuple(np.max(shapes, 0).tolist()), shared_bounds, has_coverage)
    is_discrete = read_options.is_material_discrete
    if is_discrete is None:
        is_discrete = _is_material_discrete(runs, read_options)
    return msgspec.structs.replace(read_options, mesh_grid=grid, is_material_discrete=is_discrete)


def resample_mesh(run: LazyTrajectory, read_options: ReadOptions) -> LazyTrajectory:
    """Return `run` on the grid that `plan_resampling` chose, if it chose one.

    Raises:
        InputError: `reading.masked` names an unknown field, or the grid is too large.
    """
    plan = read_options.mesh_grid
    if not plan:
        return run
    settings = read_options.settings
    if unknown_names := ", ".join(name for name in settings.masked if name not in run.fields):
        raise InputError(
            f"{run.source}: reading.masked names {unknown_names}, but the fields are "
            f"{', '.join(run.fields)}"
        )
    mesh = get_mesh(run)
    extent = mesh.extent
    description = _describe_run(run, read_options)
    labels = [*description.labels, *run.integer_fields]
    if read_options.is_material_discrete:
        labels.append(description.get_field_name("material"))
    description = msgspec.structs.replace(description, labels=labels)
    bounds = _choose_bounds(extent, plan.bounds, description, settings)
    shape = read_options.size or plan.shape
    is_radial = description.geometry == "axisymmetric"
    grid = TargetGrid(shape, _as_intervals(bounds), description.radial_axis if is_radial else None)
    has_coverage = plan.has_coverage or _has_uncovered_cells(extent, bounds)
    fields = tuple(dict.fromkeys([*run.fields, *[COVERAGE_FIELD] * has_coverage]))
    validate_stored_size(run.source, shape, len(fields))

    def read_frames(start: int, stop: int) -> np.ndarray:
        field_arrays = np.empty((len(fields), stop - start, math.prod(shape)), np.float32)
        for index in range(start, stop):
            frame = _mask_cells(mesh.read_frame(index), run.fields, read_options)
            values, coverage = _resample_frame(frame, grid, run.fields, description)
            if np.mean(coverage > _MAX_COVERAGE) > _MAX_TANGLED_FRACTION:
                raise InputError(
                    f"{run.source}: the cells of frame {index} overlap; export each block once, "
                    "without ghost cells or covered levels"
                )
            coverage = np.where(coverage > 1 - _COVERAGE_TOLERANCE, 1, coverage)
            if read_options.fill:
                values[np.ix_(np.array(run.fields) != COVERAGE_FIELD, coverage == 0)] = (
                    read_options.fill
                )
            field_arrays[: len(values), index - start] = values
            field_arrays[len(values) :, index - start] = coverage
        return np.moveaxis(field_arrays.reshape(len(fields), -1, *shape), 0, -1)

    lengths = np.ptp(bounds, axis=1)
    dx, dy = (lengths[[0, 0 if extent.is_1d else 1]] / shape).tolist()
    is_unchanged = extent.cell_count == math.prod(shape) and np.allclose(
        extent.cell_size * shape, lengths, rtol=1e-3, atol=0
    )
    notes = {
        "resampled from its mesh, conserving mass; --size sets the cell counts": not is_unchanged,
        f"masked cells outside the mesh or in a solid, where {COVERAGE_FIELD} is 0": has_coverage,
        "left out the cells outside the grid's bounds": not contains_bounds(bounds, extent.bounds),
    }
    return replace(
        run,
        fields=fields,
        grid_shape=shape,
        spacing=(dx, dy),
        origin=tuple(bounds[:, 0].tolist()),
        description=msgspec.structs.replace(run.description, recipe=None),
        read_frames=read_frames,
        mesh=None,
        mesh_grid=plan,
    ).with_notes(*(note for note, applies in notes.items() if applies))


def _describe_run(run: LazyTrajectory, read_options: ReadOptions) -> Description:
    return run.description.apply_overrides(read_options.description)


def _as_intervals(bounds: np.ndarray) -> Any:
    return tuple(map(tuple, bounds.tolist()))


def _choose_bounds(
    extent: MeshExtent, shared_bounds: Any, description: Description, settings: ReadSettings
) -> np.ndarray:
    bounds = np.array(shared_bounds or extent.bounds)
    if description.geometry == "axisymmetric":
        bounds[description.radial_axis, 0] = 0
    for axis, interval in enumerate([settings.x] if extent.is_1d else [settings.x, settings.y]):
        bounds[axis] = interval or bounds[axis]
    return bounds


def _choose_shape(extent: MeshExtent, bounds: np.ndarray) -> np.ndarray:
    shape = np.maximum((np.ptp(bounds, axis=1) / extent.cell_size).round(), 1)
    limit = max(MAX_DEFAULT_CELL_COUNT[1 if extent.is_1d else 2], extent.cell_count)
    # Halving keeps the grid aligned with a coarser level of an AMR mesh.
    while shape.prod() > limit:
        shape = np.where(2 * shape > shape.max(), np.ceil(shape / 2), shape)
    return shape.astype(int)


def _has_uncovered_cells(extent: MeshExtent, bounds: np.ndarray) -> bool:
    return extent.has_gaps or not contains_bounds(extent.bounds, bounds)


def _is_material_discrete(runs: Sequence[LazyTrajectory], read_options: ReadOptions) -> bool | None:
    """Return whether every value of the material field is an integer; None without that field."""
    decision = None
    for run in runs:
        index = _describe_run(run, read_options).get_field_index("material", run.fields)
        if index is not None:
            decision = True
            frames = map(get_mesh(run).read_frame, range(len(run.times)))
            if not all(is_integer_valued(np.nan_to_num(frame.values[index])) for frame in frames):
                return False
    return decision


def _mask_cells(frame: MeshFrame, fields: Sequence[str], read_options: ReadOptions) -> MeshFrame:
    """Give the cells that `read_options` mask a weight of 0, and every such cell the value 0."""
    settings = read_options.settings
    values = frame.values
    weights = frame.weights
    masks = [np.isnan(values).any(0)] if settings.mask_nan else []
    for name, (low, high) in settings.masked.items():
        indicator = values[fields.index(name)]
        masks.append((low <= indicator) & (indicator <= high))
    if masks:
        weights = ~np.any(masks, 0) * (1.0 if weights is None else weights)
    if read_options.fill is not None:
        values = np.where(np.isnan(values), np.float32(read_options.fill), values)
    if weights is not None:
        values = np.where(weights > 0, values, 0)
    return MeshFrame(frame.get_cells, values, weights)


@lru_cache(maxsize=1)
def _get_overlaps(get_cells: Callable[[], Polygons], grid: TargetGrid) -> tuple[Any, np.ndarray]:
    """Return the weights of a mesh, and the fraction of each grid cell that it covers."""
    overlaps = get_cells().compute_weights(grid)
    return overlaps, overlaps @ np.ones(overlaps.shape[1])


def _resample_frame(
    frame: MeshFrame, grid: TargetGrid, fields: Sequence[str], description: Description
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fields, shape (field, x · y), and the coverage, shape (x · y,)."""
    overlaps, coverage = _get_overlaps(frame.get_cells, grid)

    def average_by_volume(arrays: np.ndarray) -> np.ndarray:
        weighted = arrays if frame.weights is None else arrays * frame.weights
        if arrays.ndim == 1:
            return overlaps @ weighted
        return np.array([overlaps @ row for row in weighted])

    if frame.weights is not None:
        coverage = overlaps @ frame.weights
    values = average_fields(frame.values, average_by_volume, fields, description)
    # The uncovered part of a cell is void, which dilutes densities but not these fields.
    roles: list[Role] = ["pressure"]
    if description.get_field_index("density", fields) is None:
        roles += MASS_AVERAGED_ROLES
    for role in roles:
        if (index := description.get_field_index(role, fields)) is not None:
            np.divide(values[index], coverage, out=values[index], where=coverage > 0)
    return values, coverage
