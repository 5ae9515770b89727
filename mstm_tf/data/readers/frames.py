"""Assembling frames from stored arrays with any axis order.

An array's axes are a string with one letter each: `n` (run), `t` (time), `x`, `y`, `z`, `c` and
`d` (channels), or `1` for an axis of length one.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.hdf5_files import open_hdf5, read_array
from mstm_tf.data.meshes.projection import AXIS_NAMES
from mstm_tf.data.readers.base import InputFile


class StoredFrameReader(Protocol):
    """A `LazyTrajectory.read_frames` function for a stored grid, which may be 3D."""

    def __call__(self, start: int, stop: int, region: Sequence[slice] = (), /) -> np.ndarray:
        """Return the result of `gather_frames`."""


def gather_frames(
    arrays: Sequence[tuple[Any, str]],
    run_index: int,
    grid_shape: Sequence[int],
    start: int,
    stop: int,
    region: Sequence[slice] = (),
) -> np.ndarray:
    """Read frames `start` to `stop` of one run, concatenating the channels of `arrays`.

    Args:
        arrays: Each sliceable array with its axes. It is broadcast along those that it lacks.
        run_index: The index along the `n` axis.
        grid_shape: The cell counts along x and y, and along z for 3D data.
        start: The index of the first frame.
        stop: The index after the last frame.
        region: The cells to read along the first spatial axes; by default all.

    Returns:
        float32, shape (time, x, y, field), or (time, x, y, z, field).
    """
    selection = {"n": run_index, "t": slice(start, stop), "1": 0} | dict(zip(AXIS_NAMES, region))
    frame_axes = f"t{AXIS_NAMES[: len(grid_shape)]}cd"
    shape = [stop - start, *grid_shape]
    shape[1 : 1 + len(region)] = [len(range(n)[cells]) for n, cells in zip(grid_shape, region)]
    blocks = []
    for array, axes in arrays:
        block = read_array(array, tuple(selection.get(axis, slice(None)) for axis in axes))
        block_axes = [axis for axis in axes if axis in frame_axes]
        block_axes += [axis for axis in frame_axes if axis not in block_axes]
        block = block.reshape(block.shape + (1,) * (len(frame_axes) - block.ndim))
        block = block.transpose([block_axes.index(axis) for axis in frame_axes])
        blocks.append(np.moveaxis(block.reshape(*block.shape[:-2], -1), -1, 0))
    # Each field is contiguous in memory, as its checksum and its statistics need it.
    field_arrays = np.empty((sum(map(len, blocks)), *shape), np.float32)
    # A value that overflows float32 becomes infinite, which preprocessing reports.
    with np.errstate(over="ignore"):
        for target, channel in zip(field_arrays, (c for block in blocks for c in block)):
            target[...] = channel
    return np.moveaxis(field_arrays, 0, -1)


def create_hdf5_reader(
    file: InputFile,
    axes_by_key: Mapping[str, str],
    grid_shape: Sequence[int],
    frame_count: int = 1,
    run_index: int = 0,
) -> StoredFrameReader:
    """Return a `LazyTrajectory.read_frames` function for arrays of an HDF5 file.

    Args:
        file: The file, which the function reopens on each call.
        axes_by_key: The axes of each array by its HDF5 path, in field order.
        grid_shape: The expected cell counts along each stored axis.
        frame_count: The expected length of the `t` axis.
        run_index: The index along the `n` axis.

    Raises:
        InputError: An array is missing or has an unexpected shape.
    """
    path = file.path
    grid_shape = (*grid_shape, 1)[: max(len(grid_shape), 2)]
    sizes = {"t": frame_count} | dict(zip(AXIS_NAMES, grid_shape))
    for key, axes in axes_by_key.items():
        if key not in file.hdf5:
            raise InputError(f"{path}: the field {key} is missing")
        validate_shape(path, key, file.hdf5[key].shape, axes, sizes)

    def read_frames(start: int, stop: int, region: Sequence[slice] = ()) -> np.ndarray:
        with translate_read_errors(path), open_hdf5(path) as hdf5:
            arrays = [(hdf5[key], axes) for key, axes in axes_by_key.items()]
            return gather_frames(arrays, run_index, grid_shape, start, stop, region)

    return read_frames


def validate_shape(
    path: Path, key: str, shape: tuple[int, ...], axes: str, sizes: Mapping[str, int]
) -> None:
    """Raise `InputError` unless the array `key` has all its `axes`, with the given `sizes`."""
    padded_shape = shape + (0,) * len(axes)
    expected_shape = tuple(sizes.get(axis, size) for axis, size in zip(axes, padded_shape))
    if shape != expected_shape:
        raise InputError(f"{path}: {key} has shape {shape}, expected {expected_shape}")
