"""Joining a run with its restarts."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.file_names import remove_restart_label
from mstm_tf.data.readers.mesh_runs import get_mesh
from mstm_tf.data.readers.series import concatenate_runs

_TIME_TOLERANCE = 0.2
"""A frame this close to the start of a restart, as a fraction of the step, is repeated by it."""
_MAX_REPEAT_DISTANCE = 0.1
"""The difference between two copies of a frame, relative to the change in one step."""
_MAX_SEAM_DISTANCE = 3
"""The change from one part to the next, relative to the change in an adjacent step."""


def get_restart_group(run: LazyTrajectory) -> Path:
    """Return the source of `run` without its restart labels."""
    return Path(*map(remove_restart_label, run.source.absolute().parts))


def join_restarts(runs: list[LazyTrajectory]) -> list[LazyTrajectory]:
    """Return the run that `runs`, of one restart group, make up; or `runs` if they are several."""
    parts = sorted(runs, key=lambda run: run.times[0])
    start_times = [part.times[0] for part in parts]
    if len({run.source for run in runs}) < len(runs) or not (np.diff(start_times) > 0).all():
        return runs
    if not all(_is_continuation(*pair) for pair in pairwise(parts)):
        note = "not joined with the restarts of the same name, since they do not continue one run"
        return [run.with_notes(note) for run in runs]
    frame_counts = list(map(_count_frames_before, parts, [*start_times[1:], np.inf]))
    run = concatenate_runs(parts, frame_counts)
    return [run.with_notes("joined with its restarts, whose frames replace those that they repeat")]


def _count_labels(run: LazyTrajectory) -> int:
    return sum(part != remove_restart_label(part) for part in run.source.absolute().parts)


def _get_time_tolerance(run: LazyTrajectory) -> float:
    return _TIME_TOLERANCE * (run.grid_spacing.dt or 0)


def _count_frames_before(run: LazyTrajectory, time: float) -> int:
    return max(int(np.searchsorted(run.times, time - _get_time_tolerance(run))), 1)


def _is_continuation(earlier: LazyTrajectory, later: LazyTrajectory) -> bool:
    """Return whether `later` may be a restart from a state of `earlier`."""
    if any(later.design.get(name, value) != value for name, value in earlier.design.items()):
        return False
    # A restart names its original, but the numbers of two restarts may be those of two shots.
    is_original = _count_labels(earlier) < _count_labels(later)
    if is_original or len(later.times) < 2 or set(earlier.fields) != set(later.fields):
        return True
    count = _count_frames_before(earlier, later.times[0])
    offsets = np.abs(earlier.times[count : count + 1] - later.times[0])
    if (offsets <= _get_time_tolerance(earlier)).any():
        repeat, step = _measure_changes([(earlier, count), (later, 0), (later, 1)])
        return repeat <= _MAX_REPEAT_DISTANCE * step
    frames = [(earlier, max(count - 2, 0)), (earlier, count - 1), (later, 0), (later, 1)]
    step_before, seam, step_after = _measure_changes(frames)
    return seam <= _MAX_SEAM_DISTANCE * max(step_before, step_after)


def _measure_changes(frames: Sequence[tuple[LazyTrajectory, int]]) -> list[float]:
    """Return the distance between consecutive (run, index) `frames`; 0 if their meshes differ.

    It is the mean absolute difference, with each field scaled by its range.
    """
    fields = frames[0][0].fields
    arrays = [
        select_fields(get_mesh(run).read_frame(index).values.T, run.fields, fields)
        for run, index in frames
    ]
    if len({array.shape for array in arrays}) > 1:
        return [0.0] * (len(frames) - 1)
    values = np.nan_to_num(np.array(arrays, np.float64), posinf=0, neginf=0)
    spans = np.ptp(values, axis=(0, 1))
    return (np.abs(np.diff(values, axis=0)) / np.where(spans, spans, 1)).mean((1, 2)).tolist()
