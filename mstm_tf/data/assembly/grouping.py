"""Deciding, from names, times and extents, which files belong to one run."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.assembly.merging import merge_fields, merge_partitions
from mstm_tf.data.assembly.restarts import get_restart_group, join_restarts
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers.arrays.names import is_time_name
from mstm_tf.data.readers.arrays.side_files import read_side_arrays
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.file_names import (
    get_series_name,
    is_frame_name,
    is_run_name,
    remove_padded_number,
    remove_partition_label,
    remove_word,
)
from mstm_tf.data.readers.mesh_runs import are_partitions
from mstm_tf.data.readers.series import join_frames, read_times_from_names


def group_frames(
    directory: Path, frames: Sequence[LazyTrajectory]
) -> dict[str, list[LazyTrajectory]]:
    """Group the single `frames` of one directory by run name.

    Series with different names are separate runs if they start within half a step. Otherwise they
    are one run and its restarts, which is named after the directory.

    Raises:
        MissingOptionError: The frames' designs change more often than their times do.
    """
    frames, names = read_times_from_names(_merge_partition_files(frames))
    names = names or list(map(_get_series_name, frames))
    series = _group_by(zip(_separate_designs(frames, names), frames))
    if _have_same_start(series.values()) or any(f.design != frames[0].design for f in frames):
        return series
    return {directory.resolve().name: list(frames)}


def join_series(
    directory: Path,
    name: str,
    frames: Sequence[LazyTrajectory],
    is_only_series: bool,
    read_options: ReadOptions,
) -> LazyTrajectory:
    """Join a group of `group_frames` into a run. A lone frame remains a single frame.

    Raises:
        InputError: The frames differ, or a side file has another number of times.
    """
    if len(frames) == 1:
        return replace(frames[0], name=name)
    source = directory if is_only_series else directory / f"{name}*"
    if all(np.isnan(frame.times[0]) for frame in frames):
        side_arrays = read_side_arrays(directory)
        if time_name := next(filter(is_time_name, side_arrays), None):
            times = side_arrays[time_name]
            if times.shape != (len(frames),):
                raise InputError(
                    f"{source}: has {len(frames)} frames, but its side file has {times.size} times"
                )
            frames = [replace(frame, times=time[None]) for frame, time in zip(frames, times)]
    return join_frames(name, source, frames, read_options)


def assemble_runs(
    parts: Sequence[LazyTrajectory], read_options: ReadOptions, errors: ErrorCollector
) -> list[LazyTrajectory]:
    """Combine the `parts` that are fields, frame directories, partitions or restarts of a run."""
    join_directories = partial(_join_frame_directories, read_options=read_options)
    merge_runs = partial(_merge_partition_runs, read_options=read_options)
    runs = list(parts)
    if len({frozenset(run.fields) for run in runs}) > 1:
        runs = _combine_groups(runs, _get_field_group, _merge_field_files, errors)
        runs = _combine_groups(runs, lambda run: run.source.parent, _merge_field_files, errors)
    runs = _combine_groups(runs, _get_frame_directory_group, join_directories, errors)
    runs = _combine_groups(runs, _get_partition_group, merge_runs, errors)
    runs = _combine_groups(runs, get_restart_group, join_restarts, errors)
    return [
        join_frames(run.name, run.source, [run], read_options) if run.is_single_frame else run
        for run in runs
    ]


def _group_by[K, V](pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


def _combine_groups(
    runs: Sequence[LazyTrajectory],
    get_key: Callable[[LazyTrajectory], Path | None],
    combine: Callable[[list[LazyTrajectory]], list[LazyTrajectory]],
    errors: ErrorCollector,
) -> list[LazyTrajectory]:
    """Apply `combine` to each set of runs with one key. The other runs keep their order."""
    results = {index: [run] for index, run in enumerate(runs)}
    for key, indices in _group_by(zip(map(get_key, runs), range(len(runs)))).items():
        if key is not None and len(indices) > 1:
            members = [results.pop(index)[0] for index in indices]
            with errors.collect_errors():
                combined = combine(members)
                results |= {index: [run] for index, run in zip(indices, combined)}
    return [results[index][0] for index in sorted(results)]


def _get_series_name(frame: LazyTrajectory) -> str:
    name = get_series_name(frame.name)
    return remove_padded_number(name) if name == frame.name and np.isnan(frame.times[0]) else name


def _have_same_start(series: Iterable[list[LazyTrajectory]]) -> bool:
    """Return whether two of `series` start within half of the earliest one's first step."""
    first, *others = sorted(
        sorted(np.nan_to_num([frame.times[0] for frame in frames]).tolist()) for frames in series
    )
    return any(times[0] <= np.mean(first[:2]) for times in others)


def _separate_designs(frames: Sequence[LazyTrajectory], names: Sequence[str]) -> Sequence[str]:
    """Number the series whose frames have several designs, as Professor's files do."""
    designs = [tuple(frame.design.values()) for frame in frames]
    numbers: dict[tuple, str] = {}
    for name, members in _group_by(zip(names, designs)).items():
        distinct = list(dict.fromkeys(members))
        if len(distinct) > 1:
            if 2 * sum(a != b for a, b in pairwise(members)) >= len(members):
                raise MissingOptionError(
                    f"{frames[0].source}: the inputs before the last change from file to file; add "
                    '--describe with `reading.time = "input_0"`, or whichever input is the time'
                )
            numbers |= {(name, design): f"{name}_{i}" for i, design in enumerate(distinct)}
    return [numbers.get((name, design), name) for name, design in zip(names, designs)]


def _merge_partition_files(frames: Sequence[LazyTrajectory]) -> Sequence[LazyTrajectory]:
    """Merge files whose names differ in one number, and which cover different parts of a frame."""
    tokens = [re.split(r"(\d+)", frame.name) for frame in frames]
    for position in range(1, min(map(len, tokens)), 2):
        prefix = "".join(tokens[0][: position + 1])
        is_labeled = remove_partition_label(prefix) != prefix
        names = ("".join(t[:position]).rstrip("-_.") + "".join(t[position + 1 :]) for t in tokens)
        groups = _group_by(zip(names, frames))
        # A single group without times could also be the frames of a mesh that moves far.
        is_series = len(groups) > 1 or np.isfinite(frames[0].times[0])
        is_candidate = is_labeled or (is_series and not is_run_name(prefix))
        if is_candidate and all(map(are_partitions, groups.values())):
            return [
                replace(merge_partitions(partitions)[0], name=name)
                for name, partitions in groups.items()
            ]
    return frames


def _get_partition_group(run: LazyTrajectory) -> Path | None:
    """Return the source of `run` without a label such as `rank3`, if it has one."""
    source = run.source.absolute()
    group = Path(*map(remove_partition_label, source.parts))
    if group == source:
        return None
    return group.parent if group.name.startswith(".") else group


def _merge_partition_runs(
    runs: list[LazyTrajectory], read_options: ReadOptions
) -> list[LazyTrajectory]:
    source = _get_partition_group(runs[0])
    if not (source and are_partitions(runs)):
        return runs
    name = remove_partition_label(runs[0].name).strip("-_.") or source.name
    return [join_frames(name, source, merge_partitions(runs), read_options)]


def _get_field_group(run: LazyTrajectory) -> Path | None:
    """Return the source of `run` without its field's name, if it is named after the field."""
    label = run.source.name.rstrip("*") if not run.source.is_file() else run.source.stem
    words = dict.fromkeys([*run.fields, *(name.removesuffix("_x") for name in run.fields)])
    remainders = (remove_word(label, word) for word in words)
    return next((run.source.parent / name for name in remainders if name is not None), None)


def _merge_field_files(parts: list[LazyTrajectory]) -> list[LazyTrajectory]:
    files = list(_group_by((part.source, part) for part in parts).values())
    has_shared_field = any(set(a[0].fields) & set(b[0].fields) for a, b in combinations(files, 2))
    if has_shared_field or len(files) < 2 or len(set(map(len, files))) > 1:
        return parts
    sources = set(map(_get_field_group, parts))
    source = (sources.pop() if len(sources) == 1 else None) or parts[0].source.parent
    name = source.resolve().name
    return [
        replace(
            merge_fields(run_parts), name=f"{name}_{index}" if files[0][1:] else name, source=source
        )
        for index, run_parts in enumerate(zip(*files))
    ]


def _get_frame_directory(run: LazyTrajectory) -> Path:
    return (run.source if run.source.is_dir() else run.source.parent).absolute()


def _get_frame_directory_group(run: LazyTrajectory) -> Path | None:
    """Return the parent of the directory of a single frame, if that could be one of a series."""
    if not run.is_single_frame:
        return None
    directory = _get_frame_directory(run)
    is_numbered = bool(re.search(r"\d", directory.name)) and not is_run_name(directory.name)
    is_frame = is_frame_name(directory.name) or (is_numbered and np.isfinite(run.times[0]))
    return directory.parent if is_frame else None


def _join_frame_directories(
    runs: list[LazyTrajectory], read_options: ReadOptions
) -> list[LazyTrajectory]:
    directories = list(map(_get_frame_directory, runs))
    times = [run.times[0] for run in runs]
    if len(set(directories)) < len(runs) or np.ptp(times) == 0:
        return runs
    parent = directories[0].parent
    frames = [replace(run, name=directory.name) for run, directory in zip(runs, directories)]
    series = group_frames(parent, frames)
    return [
        join_series(parent, name, members, len(series) == 1, read_options)
        for name, members in series.items()
    ]
