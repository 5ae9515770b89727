"""Joining frames, or the parts of a restarted run, into one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.meshes.frames import MeshFrame, MeshSeries, combine_extents
from mstm_tf.data.readers.base import LazyTrajectory, create_default_times
from mstm_tf.data.readers.file_names import get_frame_number, parse_frame_times
from mstm_tf.data.readers.mesh_runs import get_mesh


def read_times_from_names(
    frames: Sequence[LazyTrajectory],
) -> tuple[Sequence[LazyTrajectory], list[str] | None]:
    """Give untimed `frames` the times in their names, and return their series' names if so."""
    is_untimed = all(np.isnan(frame.times[0]) for frame in frames)
    if not is_untimed or not (parsed := parse_frame_times([frame.name for frame in frames])):
        return frames, None
    return [replace(frame, times=time[None]) for frame, time in zip(frames, parsed[1])], parsed[0]


def join_frames(
    name: str, source: Path, frames: Sequence[LazyTrajectory], read_options: ReadOptions
) -> LazyTrajectory:
    """Join single `frames` into a run, ordered by time, or as given if they state no times.

    Raises:
        InputError: The frames differ in fields or grid, or an untimed frame is missing.
    """
    times = np.array([frame.times[0] for frame in frames], np.float64)
    notes: tuple[str, ...] = ()
    if np.isnan(times).all():
        if len(set(np.diff([get_frame_number(frame.name) for frame in frames]))) > 1:
            raise InputError(f"{source}: its files state no times, and their numbers have a gap")
        times, notes = create_default_times(len(frames), read_options.settings)
    order = np.argsort(times, kind="stable")
    run = concatenate_runs([frames[index] for index in order], [1] * len(frames))
    return replace(run, name=name, source=source, times=times[order]).with_notes(*notes)


def concatenate_runs(
    parts: Sequence[LazyTrajectory], frame_counts: Sequence[int]
) -> LazyTrajectory:
    """Return the first `frame_counts` frames of each of `parts`, with the first one's metadata.

    Raises:
        InputError: The parts differ in fields, or are uniform grids of different cell counts.
    """
    first = parts[0]
    is_mesh = any(part.mesh for part in parts)
    for part in parts:
        _validate_part(part, first, is_mesh)
    is_mesh |= not np.allclose([part.spacing for part in parts], first.spacing, rtol=1e-3, atol=0)
    locations = [
        (index, frame) for index, count in enumerate(frame_counts) for frame in range(count)
    ]
    # The parts' metadata are not retained, since there may be a million files.
    fields = first.fields
    part_fields = [fields if part.fields == fields else part.fields for part in parts]
    run = replace(
        first,
        times=np.concatenate([part.times[:count] for part, count in zip(parts, frame_counts)]),
        is_single_frame=False,
        integer_fields=frozenset.intersection(*(part.integer_fields for part in parts)),
    ).with_notes(*dict.fromkeys(note for part in parts for note in part.notes))
    if is_mesh:
        meshes = list(map(get_mesh, parts))
        mesh_readers = [mesh.read_frame for mesh in meshes]

        def read_frame(index: int) -> MeshFrame:
            part_index, frame_index = locations[index]
            frame = mesh_readers[part_index](frame_index)
            return frame._replace(
                values=select_fields(frame.values.T, part_fields[part_index], fields).T
            )

        return replace(
            run, mesh=MeshSeries(read_frame, combine_extents([m.extent for m in meshes]))
        )
    readers: list[Callable] = [part.read_frames for part in parts]

    def read_frames(start: int, stop: int) -> np.ndarray:
        field_arrays = np.empty((len(fields), stop - start, *run.grid_shape), np.float32)
        frames = np.moveaxis(field_arrays, 0, -1)
        position = 0
        for part_index, group in groupby(locations[start:stop], itemgetter(0)):
            indices = [frame_index for _, frame_index in group]
            block = readers[part_index](indices[0], indices[-1] + 1)
            frames[position:][: len(block)] = select_fields(block, part_fields[part_index], fields)
            position += len(block)
        return frames

    offsets = np.subtract([part.origin for part in parts], first.origin)
    notes = ["the grid's origin moves; the first frame's is used"] * bool(
        (np.abs(offsets) > first.spacing).any()
    )
    return replace(run, read_frames=read_frames).with_notes(*notes)


def _validate_part(part: LazyTrajectory, first: LazyTrajectory, is_mesh: bool) -> None:
    if unshared_fields := ", ".join(sorted(set(first.fields) ^ set(part.fields))):
        raise InputError(
            f"{part.source}: only one of it and {first.source.name} has {unshared_fields}"
        )
    if not is_mesh and part.grid_shape != first.grid_shape:
        raise InputError(
            f"{part.source}: its grid of {part.grid_shape} cells differs from that of "
            f"{first.source.name}"
        )
