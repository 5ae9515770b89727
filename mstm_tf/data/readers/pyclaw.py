"""PyClaw's HDF5 output: one file for each frame, with unnamed channels in `patch1/q`."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.hdf5_files import HDF5_SUFFIXES, decode_string, open_hdf5, read_array
from mstm_tf.data.limits import validate_stored_size
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.meshes.rectilinear import GridAxis
from mstm_tf.data.readers.base import InputFile, LazyTrajectory
from mstm_tf.data.readers.clawpack import combine_state, name_channels
from mstm_tf.data.readers.frames import StoredFrameReader, create_hdf5_reader
from mstm_tf.data.readers.mesh_runs import DecodedFrame, open_frame
from mstm_tf.data.readers.structured import Patch, create_structured_run, project_grid

SUFFIXES = HDF5_SUFFIXES


def supports_file(file: InputFile) -> bool:
    """Return whether `file` has a patch with a state array."""
    return any(key.startswith("patch") and f"{key}/q" in file.hdf5 for key in file.hdf5)


def read_runs(file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
    """Return the file's single frame."""
    path = file.path
    patch, *other_patches = _list_patches(file.hdf5)
    if other_patches:
        return [open_frame(path, path.stem, partial(_decode_patches, path, read_options))]
    grid_shape = patch["q"].shape[1:]
    channel_counts, readers = zip(*_open_arrays(file, patch))
    fields = name_channels(path, read_options, *channel_counts)
    validate_stored_size(path, grid_shape, len(fields))

    def read_stored(start: int, stop: int, region: Sequence[slice] = ()) -> np.ndarray:
        blocks = [read_block(start, stop, region) for read_block in readers]
        return np.concatenate(blocks, -1) if len(blocks) > 1 else blocks[0]

    grid = project_grid(path, _read_axes(patch), read_options.settings)
    frame = create_structured_run(
        grid,
        read_stored,
        read_options,
        name=path.stem,
        source=path,
        fields=grid.projection.rename_fields(fields),
        times=np.array([patch.attrs["t"]]),
        is_single_frame=True,
    )
    return [frame]


def _list_patches(hdf5: h5py.File) -> list[h5py.Group]:
    return [hdf5[key] for key in hdf5 if key.startswith("patch")]


def _list_arrays(patch: h5py.Group) -> list[h5py.Dataset]:
    return [patch[key] for key in ("q", "aux") if key in patch]


def _open_arrays(file: InputFile, patch: h5py.Group) -> list[tuple[int, StoredFrameReader]]:
    """Return the channel count and the reader of the state, and of any auxiliary arrays."""
    grid_shape = patch["q"].shape[1:]
    axes = f"c{AXIS_NAMES[: len(grid_shape)]}"

    def open_array(source: InputFile, array: h5py.Dataset) -> tuple[int, StoredFrameReader]:
        return len(array), create_hdf5_reader(source, {array.name: axes}, grid_shape)

    arrays = [open_array(file, array) for array in _list_arrays(patch)]
    first_stem = re.sub(r"\d{4}$", "0000", file.path.stem)
    # With `write_aux_init`, only the first frame has the auxiliary arrays.
    if "aux" not in patch and first_stem != file.path.stem:
        first_file = InputFile(file.path.with_stem(first_stem))
        # An unreadable first frame is reported when it is opened.
        with closing(first_file), suppress(OSError, KeyError, InputError):
            arrays.append(open_array(first_file, first_file.hdf5[patch.name]["aux"]))
    return arrays


def _read_axes(patch: h5py.Group) -> list[GridAxis]:
    attributes = patch.attrs
    names = map(decode_string, attributes.get("dimensions", AXIS_NAMES))
    return [
        GridAxis.from_bounds(count, attributes[f"{name}.lower"], attributes[f"{name}.upper"])
        for count, name in zip(patch["q"].shape[1:], names)
    ]


def _decode_patches(path: Path, read_options: ReadOptions) -> DecodedFrame:
    with open_hdf5(path) as hdf5:
        groups = _list_patches(hdf5)
        fields = name_channels(path, read_options, *map(len, _list_arrays(groups[0])))
        validate_stored_size(path, [sum(group["q"].size for group in groups)], 1)
        patches = [
            Patch(_read_axes(group), np.concatenate(list(map(read_array, _list_arrays(group)))))
            for group in groups
        ]
        frame = combine_state(path, patches, fields, read_options)
        return replace(frame, time=float(groups[0].attrs["t"]))
