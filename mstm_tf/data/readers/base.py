"""The reader protocol, the lazy trajectory that readers return, and checks that they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self, TypedDict

import h5py
import numpy as np

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.core.read_options import MeshGrid, ReadOptions, ReadSettings
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata
from mstm_tf.data.hdf5_files import open_hdf5
from mstm_tf.data.meshes.frames import MeshSeries
from mstm_tf.data.meshes.rectilinear import GridAxis

UNTIMED_NOTE = (
    "no times are stated, so frames are 1 apart; `reading.dt` in --describe sets the step"
)
_MAX_LISTED_NAMES = 12

type FrameReader = Callable[[int, int], np.ndarray]


@dataclass(frozen=True, kw_only=True, eq=False)
class LazyTrajectory(TrajectoryMetadata):
    """A run whose frames are read on demand, so that it need not fit in memory.

    Attributes:
        source: The file or directory that error messages name.
        grid_shape: The cell counts along x and y.
        read_frames: Returns frames `start` to `stop`, exclusive, as a new float32 array of shape
            (time, x, y, field).
        is_single_frame: Whether this is one file of a series that has a file for each frame.
        seed_frame_count: If `rollout` wrote it, the number of frames that are not predictions.
        notes: What was left out of its files, or changed, for the summary.
        integer_fields: The fields that are stored as IDs, which are never interpolated.
        mesh: Its frames, if they are not on a uniform grid. `regridding.resample_mesh` then
            supplies the grid and `read_frames`.
        mesh_grid: The grid that its mesh has been resampled onto.
        is_material_discrete: Whether coarsening treats the material field as IDs; None if there
            is no such decision to make.
    """

    source: Path
    grid_shape: tuple[int, int]
    read_frames: FrameReader
    is_single_frame: bool = False
    seed_frame_count: int | None = None
    notes: tuple[str, ...] = ()
    integer_fields: frozenset[str] = frozenset()
    mesh: MeshSeries | None = None
    mesh_grid: MeshGrid | None = None
    is_material_discrete: bool | None = None

    @property
    def predicted(self) -> bool:
        """Whether `rollout` wrote it."""
        return self.seed_frame_count is not None

    def with_notes(self, *notes: str) -> Self:
        """Return a copy that also has `notes`."""
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes]))) if notes else self

    def load(self, frame_count: int | None = None) -> Trajectory:
        """Read the whole run, or its first `frame_count` frames, into memory.

        A part of a run has no gauge histories, since they describe the whole run.
        """
        times = self.times[:frame_count]
        histories = self.gauge_histories if len(times) == len(self.times) else None
        frames = self.read_frames(0, len(times))
        return self.with_frames(frames, times=times, gauge_histories=histories)


class InputFile:
    """The file at `path`, as it is offered to each reader in turn."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def hdf5(self) -> h5py.File:
        """The file's HDF5 handle. It is opened once, and is closed when `read_runs` returns."""
        return open_hdf5(self.path)

    def close(self) -> None:
        """Close the HDF5 handle, if a reader opened it."""
        if "hdf5" in vars(self):
            self.hdf5.close()


class Reader(Protocol):
    """The interface of a module that reads one file layout.

    A reader of index files also defines `list_member_files(path) -> list[Path]`, so that the
    members are not read a second time on their own. A reader of files that have no distinctive
    extension defines `matches_path(path) -> bool`.
    """

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The lower-case extensions of the files that are offered to `supports_file`."""

    def supports_file(self, file: InputFile) -> bool:
        """Return whether `file` has this reader's layout."""

    def read_runs(self, file: InputFile, read_options: ReadOptions) -> list[LazyTrajectory]:
        """Return the runs in `file`, or its single frame, without reading their frames."""


class Grid(TypedDict):
    """The keyword arguments of `LazyTrajectory` that define its grid."""

    grid_shape: tuple[int, int]
    spacing: tuple[float, float]
    origin: tuple[float, float]


def create_grid(path: Path, cell_centers: Sequence[np.ndarray], dy: float | None = None) -> Grid:
    """Return the grid that has `cell_centers`.

    Args:
        path: Starts each error message.
        cell_centers: The coordinates along x, and along y unless the data are 1D.
        dy: The cell size along y, which is used if there is only one cell.

    Raises:
        InputError: The coordinates are not one-dimensional, increasing and evenly spaced.
    """
    if any(centers.ndim != 1 for centers in cell_centers):
        raise InputError(f"{path}: the coordinates are not one-dimensional")
    axes = [GridAxis.from_centers(centers) for centers in cell_centers]
    if not all(axis.is_uniform and not axis.is_reversed for axis in axes):
        raise InputError(f"{path}: the coordinates do not increase in equal steps")
    return create_uniform_grid(path, axes, dy)


def create_grid_from_bounds(
    cell_counts: Sequence[int], bounds: Sequence[tuple[float, float]]
) -> Grid:
    """Return the grid that has `cell_counts` between the (low, high) `bounds` of each axis."""
    axes = [GridAxis.from_bounds(int(n), *interval) for n, interval in zip(cell_counts, bounds)]
    return _combine_axes(list(map(_measure_axis, axes)))


def create_uniform_grid(path: Path, axes: Sequence[GridAxis], dy: float | None = None) -> Grid:
    """Return the grid of one or two uniform `axes`. The other arguments are `create_grid`'s."""
    if len(axes[0].centers) < 2:
        raise InputError(f"{path}: has one cell along x; 1D data must lie along x")
    return _combine_axes(
        [_measure_axis(axis, dy) for axis in axes if len(axis.centers) > 1 or axis.cell_size or dy]
    )


def _measure_axis(
    axis: GridAxis, single_cell_size: float | None = None
) -> tuple[int, float, float]:
    """Return the cell count, the cell size and the origin."""
    count = len(axis.centers)
    if axis.cell_size:
        return count, axis.cell_size, float(axis.edges[0])
    first = float(axis.centers[0])
    size = (float(axis.centers[-1]) - first) / (count - 1) if count > 1 else single_cell_size or 0
    return count, size, first - size / 2


def _combine_axes(axes: Sequence[tuple[int, float, float]]) -> Grid:
    """Return the grid with this (cell count, cell size, origin) along x, and optionally y."""
    x_count, dx, x_low = axes[0]
    # A height equal to the length is independent of both the resolution and the length unit.
    y_count, dy, y_low = axes[1] if len(axes) > 1 else (1, x_count * dx, 0.0)
    return Grid(grid_shape=(x_count, y_count), spacing=(dx, dy), origin=(x_low, y_low))


def create_default_times(count: int, settings: ReadSettings) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the times of `count` frames that state none, and the notes about them."""
    is_unknown = count > 1 and not settings.dt
    return np.arange(count) * (settings.dt or 1.0), (UNTIMED_NOTE,) if is_unknown else ()


def format_omissions(kind: str, names: Iterable[str]) -> tuple[str, ...]:
    """Return the note that `names`, which are of one `kind`, were left out; none without names."""
    listed = list(dict.fromkeys(names))
    if len(listed) > _MAX_LISTED_NAMES:
        listed[_MAX_LISTED_NAMES:] = [f"and {len(listed) - _MAX_LISTED_NAMES:,} more"]
    return (f"left out {kind}: {', '.join(listed)}",) if listed else ()


def get_channel_names(path: Path, channel_count: int, read_options: ReadOptions) -> tuple[str, ...]:
    """Return the `--names` of the channels that a file leaves unnamed.

    Raises:
        MissingOptionError: The number of names is not `channel_count`.
    """
    names = read_options.names
    if len(names) != channel_count:
        example = ",".join(f"NAME{index + 1}" for index in range(channel_count))
        mismatch = f", but {len(names)} names were given" if names else ""
        raise MissingOptionError(
            f"{path}: has {channel_count} unnamed channels{mismatch}; add --names {example}"
        )
    return tuple(names)


def format_run_name(path: Path, run_index: int, run_count: int) -> str:
    """Return the name of run `run_index` in a file of `run_count` runs."""
    return path.stem if run_count == 1 else f"{path.stem}_{run_index}"
