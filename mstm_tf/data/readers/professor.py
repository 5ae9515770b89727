"""LLNL Professor: `inputs` ([row,] parameter) and unnamed `fields` ([row,] channel, y, x)."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions, ReadSettings
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES, read_array
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.base import (
    InputFile,
    LazyTrajectory,
    create_default_times,
    format_omissions,
    format_run_name,
    get_channel_names,
)
from mstm_tf.data.readers.frames import create_hdf5_reader
from mstm_tf.data.readers.structured import create_structured_run, project_grid

SUFFIXES = HDF5_SUFFIXES


def supports_file(file: InputFile) -> bool:
    """Return whether `file` has the arrays `inputs` and `fields`."""
    return all(isinstance(file.hdf5.get(key), h5py.Dataset) for key in ("inputs", "fields"))


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return a run for each distinct design in the inputs, or the frame of a file of type 0."""
    path = file.path
    settings = read_options.settings
    row_axis = "t" if file.hdf5["inputs"].ndim > 1 else ""
    shape = file.hdf5["fields"].shape
    row_count, channel_count, *cell_counts = shape if row_axis else (1, *shape)
    validate_stored_size(path, cell_counts, channel_count, row_count)
    grid_shape = cell_counts[::-1]
    # Cells have the size 1, also along the y axis that 1D files omit.
    padded_shape = grid_shape + [1] * (len(grid_shape) == 1)
    grid = project_grid(path, [GridAxis.from_bounds(n, 0, n) for n in padded_shape], settings)
    inputs = np.atleast_2d(read_array(file.hdf5["inputs"]))
    axes = f"{row_axis}c{AXIS_NAMES[: len(grid_shape)][::-1]}"
    read_rows = create_hdf5_reader(file, {"fields": axes}, grid_shape, len(inputs))

    def read_frames(
        rows: np.ndarray, start: int, stop: int, region: Sequence[slice] = ()
    ) -> np.ndarray:
        segments = np.split(rows[start:stop], np.flatnonzero(np.diff(rows[start:stop]) != 1) + 1)
        return np.concatenate([read_rows(part[0], part[-1] + 1, region) for part in segments])

    names = [f"input_{index}" for index in range(inputs.shape[1])]
    time_column = _find_time_column(path, inputs, names, not row_axis, settings)
    is_design = np.ptp(inputs, axis=0) == 0
    if time_column is not None:
        is_design = np.arange(len(names)) != time_column
    rows_by_design: dict[tuple[float, ...], list[int]] = {}
    for row, values in enumerate(inputs[:, is_design].tolist()):
        rows_by_design.setdefault(tuple(values), []).append(row)
    fields = grid.projection.rename_fields(get_channel_names(path, channel_count, read_options))
    runs = []
    for index, (values, row_list) in enumerate(rows_by_design.items()):
        rows = np.array(row_list)
        times, notes = create_default_times(len(rows), settings)
        if time_column is None:
            notes += format_omissions("varying inputs", np.array(names)[~is_design])
        else:
            rows = rows[np.argsort(inputs[rows, time_column], kind="stable")]
            times = inputs[rows, time_column]
            notes = ()
        runs.append(
            create_structured_run(
                grid,
                partial(read_frames, rows),
                read_options,
                name=format_run_name(path, index, len(rows_by_design)),
                source=path,
                fields=fields,
                times=times,
                design=dict(zip(np.array(names)[is_design].tolist(), map(float, values))),
                notes=notes,
                is_single_frame=not row_axis,
            )
        )
    return runs


def _find_time_column(
    path: Path, inputs: np.ndarray, names: list[str], is_single_frame: bool, settings: ReadSettings
) -> int | None:
    """Return the input that alone changes from row to row, or else the last, as is conventional."""
    if settings.time:
        if settings.time not in names:
            raise InputError(f"{path}: reading.time must be one of {', '.join(names)}")
        return names.index(settings.time)
    if is_single_frame:
        return len(names) - 1
    change_counts = np.count_nonzero(np.diff(inputs, axis=0), axis=0)
    if np.count_nonzero(change_counts) == 1:
        return int(change_counts.argmax())
    columns = np.flatnonzero(2 * change_counts >= len(inputs))
    column = int(columns[0]) if len(columns) == 1 else len(names) - 1
    design_count = len(np.unique(np.delete(inputs, column, 1), axis=0))
    return column if change_counts[column] and 2 * design_count <= len(inputs) else None
