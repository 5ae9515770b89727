"""Applying the read options to one run: validation, frame selection, filling and coarsening."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.resample import Resampler
from mstm_tf.data.frame_times import select_uniform_frames
from mstm_tf.data.limits import MAX_RUN_BYTES, compute_frame_bytes, validate_byte_count
from mstm_tf.data.readers.base import LazyTrajectory

CHUNK_BYTES = 2**24
"""The approximate size of the part of a run that is in memory at once."""


def read_chunks(
    run: LazyTrajectory, start: int = 0, stop: int | None = None
) -> Iterator[np.ndarray]:
    """Yield frames `start` to `stop` of `run`, in arrays of about `CHUNK_BYTES`."""
    stop = len(run.times) if stop is None else stop
    chunk_length = max(1, CHUNK_BYTES // compute_frame_bytes(run.grid_shape, len(run.fields)))
    for first in range(start, stop, chunk_length):
        yield run.read_frames(first, min(first + chunk_length, stop))


def is_material_discrete(runs: Sequence[LazyTrajectory], read_options: ReadOptions) -> bool | None:
    """Decide, once for all `runs`, whether `--size` treats their material field as IDs.

    Returns:
        The decision in `read_options`, or else whether every value is an integer. None if no
        material field is coarsened.
    """
    if read_options.is_material_discrete is not None or not read_options.size:
        return read_options.is_material_discrete
    decision = None
    for run in runs:
        index = run.description.get_field_index("material", run.fields)
        if index is not None and run.fields[index] not in run.description.labels:
            decision = True
            # An invalid run is reported when it is preprocessed.
            with suppress(InputError):
                _validate_run_size(run, read_options)
                chunks = read_chunks(_select_frames(run, read_options.every, read_options.fill))
                if not all(_is_integer_valued(frames[..., index]) for frames in chunks):
                    return False
    return decision


def preprocess_trajectory(run: LazyTrajectory, read_options: ReadOptions) -> LazyTrajectory:
    """Return `run`, whose description is final, with the frames that a model receives.

    Raises:
        InputError: The metadata are invalid or conflict with `read_options`. The result's
            `read_frames` raises it for non-finite values.
    """
    _validate_metadata(run, read_options.description)
    _validate_run_size(run, read_options)
    run = _select_frames(run, read_options.every, read_options.fill)
    grid_shape = read_options.size or run.grid_shape
    is_finer = any(target > source for target, source in zip(grid_shape, run.grid_shape))
    if is_finer and not read_options.may_refine:
        raise InputError(
            "{}: has {} × {} cells, and --size only coarsens".format(run.source, *run.grid_shape)
        )
    return _coarsen_grid(run, grid_shape, read_options.is_material_discrete)


def _is_integer_valued(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _validate_run_size(run: LazyTrajectory, read_options: ReadOptions) -> None:
    frame_bytes = compute_frame_bytes(read_options.size or run.grid_shape, len(run.fields))
    run_bytes = frame_bytes * math.ceil(len(run.times) / read_options.every)
    label = f"{run.source}: the run {run.name}"
    validate_byte_count(label, run_bytes, MAX_RUN_BYTES, "reduce it with --size or --every")


def _validate_metadata(run: LazyTrajectory, overrides: Description) -> None:
    source = run.source
    if len(set(run.fields)) < len(run.fields):
        raise InputError(f"{source}: two fields have the same name")
    if run.grid_shape[0] < 2:
        raise InputError(f"{source}: has one cell along x; 1D data must lie along x")
    for name, value in run.design.items():
        if not np.isfinite(value):
            raise InputError(f"{source}: the design parameter {name} is {value}")
    for name in [*overrides.roles.values(), *overrides.labels]:
        if name not in run.fields:
            raise InputError(
                f"{source}: --describe names {name}, but the fields are {', '.join(run.fields)}"
            )
    extent = np.multiply(run.spacing, run.grid_shape).tolist()
    for kind, zones in (("gauge", overrides.gauges), ("region", overrides.regions)):
        for name in zones:
            # The run's copy is in the run's length unit.
            zone = getattr(run.description, f"{kind}s")[name]
            zone.validate_bounds(f"{source}: --describe {kind} {name}", run.origin, extent)
    if run.description.geometry == "axisymmetric":
        radial_axis = int(run.description.impact_axis == "x")
        min_radius = run.origin[radial_axis]
        if abs(min_radius) >= 0.51 * run.spacing[radial_axis]:
            raise InputError(
                f"{source}: is axisymmetric, but its radius starts at {min_radius:g}, not 0"
            )


def _drop_solver_config(description: Description) -> Description:
    """Remove the solver's settings, for frames that they no longer reproduce."""
    return msgspec.structs.replace(description, recipe=None)


def _select_frames(run: LazyTrajectory, stride: int, fill: float | None) -> LazyTrajectory:
    """Keep every `stride`th uniformly spaced frame, with NaN replaced by `fill`."""
    times = np.asarray(run.times, np.float64)
    indices = select_uniform_frames(times, run.source)[::stride]

    def read_frames(start: int, stop: int) -> np.ndarray:
        requested = indices[start:stop]
        blocks = []
        for segment in np.split(requested, np.flatnonzero(np.diff(requested) != 1) + 1):
            frames = run.read_frames(segment[0], segment[-1] + 1)
            if fill is not None:
                frames[np.isnan(frames)] = fill
            _validate_values(frames, run, segment[0])
            blocks.append(frames)
        return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    description = _drop_solver_config(run.description) if stride > 1 else run.description
    return replace(run, times=times[indices], description=description, read_frames=read_frames)


def _validate_values(frames: np.ndarray, run: LazyTrajectory, first_index: int) -> None:
    is_finite = np.isfinite(frames)
    if not is_finite.all():
        index = np.unravel_index(is_finite.argmin(), frames.shape)
        cause = "NaN (if that marks void, add --fill 0)" if np.isnan(frames[index]) else "infinity"
        raise InputError(
            f"{run.source}: {run.fields[index[3]]} of {run.name} at frame "
            f"{first_index + index[0]} holds {cause}"
        )


def _coarsen_grid(
    run: LazyTrajectory, grid_shape: tuple[int, int], is_discrete: bool | None
) -> LazyTrajectory:
    # Computed for an unchanged grid too: the rounding is part of stored data sets' identity.
    dx, dy = (
        size * source / target
        for size, source, target in zip(run.spacing, run.grid_shape, grid_shape)
    )
    coarse_run = replace(run, spacing=(dx, dy), is_material_discrete=is_discrete)
    if grid_shape == run.grid_shape:
        return coarse_run
    description = run.description
    material_index = description.get_field_index("material", run.fields) if is_discrete else None
    id_fields = [] if material_index is None else [run.fields[material_index]]
    resampling = msgspec.structs.replace(description, labels=description.labels + id_fields)

    def read_frames(start: int, stop: int) -> np.ndarray:
        resample = Resampler(run.grid_shape, grid_shape, run.fields, resampling)
        blocks = []
        for frames in read_chunks(run, start, stop):
            if id_fields and not _is_integer_valued(frames[..., material_index]):
                raise IncompatibleDataError(
                    f"{run.source}: {id_fields[0]} has fractional values, but the training data "
                    "hold integer IDs"
                )
            blocks.append(resample(frames))
        return np.concatenate(blocks)

    return replace(
        coarse_run,
        grid_shape=grid_shape,
        description=_drop_solver_config(description),
        read_frames=read_frames,
    )
