"""Plain arrays in HDF5, NetCDF, MATLAB, `.npz` or `.npy` files, whose order `--axes` gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES, Projection
from mstm_tf.data.readers.arrays.axes import choose_axes
from mstm_tf.data.readers.arrays.containers import ArrayContainer, open_container
from mstm_tf.data.readers.arrays.coordinates import CoordinateLookup
from mstm_tf.data.readers.arrays.fields import find_field_layout, list_field_keys
from mstm_tf.data.readers.arrays.groups import Member, split_members
from mstm_tf.data.readers.arrays.names import get_base_name
from mstm_tf.data.readers.arrays.side_files import read_side_arrays
from mstm_tf.data.readers.base import (
    InputFile,
    LazyTrajectory,
    create_default_times,
    format_omissions,
    format_run_name,
)
from mstm_tf.data.readers.file_names import is_run_name
from mstm_tf.data.readers.frames import gather_frames
from mstm_tf.data.readers.mesh_runs import create_mesh_run, create_mesh_series
from mstm_tf.data.readers.series import join_frames, read_times_from_names
from mstm_tf.data.readers.structured import create_structured_run, project_grid

SUFFIXES = (*HDF5_SUFFIXES, ".npy", ".npz", ".nc", ".nc4", ".cdf", ".mat")


def supports_file(file: InputFile) -> bool:
    """Accept every file, since plain arrays have no required structure."""
    return True


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the runs along the arrays' N axis or in the file's groups, or its single frame."""
    path = file.path
    with open_container(path) as container:
        axes = choose_axes(path, container, read_options.axes)
        field_keys = list_field_keys(path, container, axes, read_options.settings)
        members_by_run = split_members(path, container, field_keys, axes, read_options.settings)
        runs = []
        for members in members_by_run.values():
            parts = [_open_member(path, container, m, axes, read_options) for m in members]
            if len(parts) == 1:
                runs += parts[0]
            else:
                frames, _ = read_times_from_names([frame for (frame,) in parts])
                runs.append(join_frames(path.stem, path, frames, read_options))
    if len(members_by_run) == 1:
        return runs
    labels = [label.replace("/", "_") for label in members_by_run]
    if len(runs) > len(labels):
        labels = list(map(str, range(len(runs))))
    return [replace(run, name=f"{path.stem}_{label}") for run, label in zip(runs, labels)]


def _open_member(
    path: Path, container: ArrayContainer, member: Member, axes: str, read_options: ReadOptions
) -> list[LazyTrajectory]:
    """Return the runs along the N axis of one group of arrays, or its single frame."""
    settings = read_options.settings
    layout = find_field_layout(path, container, member, axes, settings)
    sizes = layout.sizes
    run_count = sizes.get("n", 1)
    stored_shape = [sizes.get(axis, 1) for axis in AXIS_NAMES[: 2 + ("z" in axes)]]
    validate_stored_size(path, stored_shape, layout.channel_count, sizes.get("t", 1), run_count)
    lookup = CoordinateLookup(
        path, container, member, layout, read_side_arrays(path.parent), settings
    )
    coordinates = lookup.read_coordinates()
    times = lookup.read_times()
    omitted_keys = lookup.unused_keys + container.unsupported_keys
    notes = format_omissions("arrays", map(get_base_name, omitted_keys))
    # NetCDF files of one frame each usually keep the time dimension.
    is_single_frame = "t" not in axes or (
        bool(layout.dimensions) and sizes["t"] == run_count == 1 and not is_run_name(path.stem)
    )
    if times is None and not is_single_frame:
        times, time_notes = create_default_times(sizes["t"], settings)
        notes += time_notes
    all_times = np.broadcast_to(np.nan if times is None else times, (run_count, sizes.get("t", 1)))

    def read_stored(
        run_index: int, start: int, stop: int, region: Sequence[slice] = ()
    ) -> np.ndarray:
        with translate_read_errors(path), open_container(path) as reopened:
            arrays = [(reopened.get_array(k), letters) for k, letters in layout.axes_by_key.items()]
            return gather_frames(arrays, run_index, stored_shape, start, stop, region)

    runs = []
    for index, run_times in enumerate(all_times):
        grid_axes = coordinates.get_rectilinear_axes(index)
        grid = project_grid(path, grid_axes, settings) if grid_axes else None
        projection = grid.projection if grid else Projection((0, 1))
        keys_by_field = layout.name_fields(path, projection, read_options)
        metadata = {
            "name": member.frame_name or format_run_name(path, index, run_count),
            "source": path,
            "fields": tuple(name for name, _ in keys_by_field),
            "times": run_times,
            "description": _describe_units(
                container, dict(keys_by_field) | lookup.keys_by_quantity
            ),
            "notes": notes,
            "is_single_frame": is_single_frame,
        }
        read_frames = partial(read_stored, index)
        if grid:
            runs.append(create_structured_run(grid, read_frames, read_options, **metadata))
        else:
            create_cells = partial(coordinates.create_cells, index)
            mesh = create_mesh_series(read_frames, create_cells, coordinates.mesh_count)
            runs.append(create_mesh_run(mesh, **metadata))
    return runs


def _describe_units(container: ArrayContainer, keys_by_quantity: Mapping[str, str]) -> Description:
    units = {name: container.get_unit(key) for name, key in keys_by_quantity.items()}
    return Description(units={name: unit for name, unit in units.items() if unit})
