"""The run that a `.pvd` or `.series` file lists, mended where the list is known to go wrong."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsort_key, natsorted

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.frame_times import restore_rounded_times
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.mesh_runs import are_partitions, get_mesh, open_frame
from mstm_tf.data.readers.series import join_frames
from mstm_tf.data.readers.vtk.decoding import decode_frame
from mstm_tf.data.readers.vtk.index_files import SERIES_SUFFIXES, IndexEntry, read_series_index

_MIN_ROUNDED_DIGITS = 4
"""Times with fewer digits were not printed in a fixed format, so they are exact."""


def list_frame_files(path: Path) -> list[Path]:
    """Return the files that the index lists, and the others of the same series."""
    entries = read_series_index(path)
    return [p for entry in entries for p in entry.paths] + _find_unlisted_files(path, entries)


def open_series(path: Path, read_options: ReadOptions) -> LazyTrajectory:
    """Return the run of the index `path`, with the earlier frames that a restart dropped from it.

    Raises:
        InputError: It lists no files, or a frame is missing or unreadable.
    """
    entries = read_series_index(path)
    if not entries:
        raise InputError(f"{path}: lists no files")
    frames = [_open_files(entry.paths, read_options) for entry in entries]
    # An index may list the partitions of a frame without numbering them.
    if are_partitions([f for f, entry in zip(frames, entries) if entry.time == entries[0].time]):
        entries = _group_entries(entries)
        frames = [_open_files(entry.paths, read_options) for entry in entries]
    times, notes = _choose_times(entries, frames)
    frames = [replace(frame, times=np.array([time])) for frame, time in zip(frames, times)]
    first_key = natsort_key(str(entries[0].paths[0]))
    for unlisted in _find_unlisted_files(path, entries):
        if natsort_key(str(unlisted)) > first_key:
            notes.append("left out later frame files that the index does not list")
            continue
        frames.append(_open_files([unlisted], read_options))
        if not frames[-1].times[0] < times[0]:
            raise InputError(
                f"{path}: omits {unlisted.relative_to(path.parent)}, as after a restart, and that "
                "file states no earlier time; list the earlier frames, or remove them"
            )
        notes.append(
            "included earlier frame files that the index does not list, as after a restart"
        )
    name = path.with_suffix("").stem if path.suffix.lower() == ".series" else path.stem
    return join_frames(name, path, frames, read_options).with_notes(*notes)


def _open_files(paths: Sequence[Path], read_options: ReadOptions) -> LazyTrajectory:
    return open_frame(paths[0], paths[0].stem, partial(decode_frame, paths, read_options))


def _group_entries(entries: Sequence[IndexEntry]) -> list[IndexEntry]:
    """Return one entry for each time, with all its files."""
    groups: dict[Decimal, IndexEntry] = {}
    for time, paths in entries:
        groups.setdefault(time, IndexEntry(time, [])).paths.extend(paths)
    return list(groups.values())


def _choose_times(
    entries: Sequence[IndexEntry], frames: Sequence[LazyTrajectory]
) -> tuple[np.ndarray, list[str]]:
    """Return the index's times, unless it printed them with too few digits to tell them apart."""
    times = np.array([entry.time for entry in entries], np.float64)
    printed = [entry.time.as_tuple() for entry in entries]
    exponents = [int(number.exponent) for number in printed]
    digit_count = max(max(len(n.digits), 1 - e) for n, e in zip(printed, exponents))
    if digit_count < _MIN_ROUNDED_DIGITS or len(times) < 2:
        return times, []
    # Formats drop trailing zeros, so the finest digit among the largest times is the last one.
    resolution = 10.0 ** min(np.compress(np.abs(times) >= np.abs(times).max() / 10, exponents))
    stated_times = np.array([frame.times[0] for frame in frames])
    restored = restore_rounded_times(times, resolution, stated_times)
    repeats = np.flatnonzero(np.diff(times) == 0)
    if restored is None or (len(repeats) and _has_equal_values(*frames[repeats[0] :][:2])):
        return times, []
    return restored, ["restored frame times that the index prints with too few digits"]


def _has_equal_values(*frames: LazyTrajectory) -> bool:
    first, second = (get_mesh(frame).read_frame(0).values for frame in frames)
    return first.shape == second.shape and np.allclose(first, second, atol=0, equal_nan=True)


def _find_unlisted_files(path: Path, entries: Sequence[IndexEntry]) -> list[Path]:
    """Return the files that differ from the listed ones only in their frame number."""
    if len(entries) < 2 or any(len(entry.paths) > 1 for entry in entries):
        return []
    first, last = (re.split(r"(\d+)", str(entries[i].paths[0])) for i in (0, -1))
    if first[::2] != last[::2]:
        return []
    pattern = "".join(glob.escape(a) if a == b else "*" for a, b in zip(first, last))
    expression = "".join(re.escape(a) if a == b else r"\d+" for a, b in zip(first, last))
    names = glob.glob(pattern)  # noqa: PTH207
    unlisted = {Path(name) for name in names if re.fullmatch(expression, name)}
    unlisted -= {entry.paths[0] for entry in entries}
    for other in path.parent.iterdir() if unlisted else ():
        if other.suffix.lower() in SERIES_SUFFIXES:
            with translate_read_errors(other):
                unlisted -= {p for entry in read_series_index(other) for p in entry.paths}
    return natsorted(unlisted, key=str)
