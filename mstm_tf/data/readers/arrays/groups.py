"""Dividing the arrays of a file among its runs and frames, by their groups."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted, ns

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadSettings
from mstm_tf.data.readers.arrays.containers import ArrayContainer
from mstm_tf.data.readers.arrays.names import (
    get_base_name,
    is_quantity_name,
    is_time_name,
    split_key,
)
from mstm_tf.data.readers.file_names import is_frame_name

_NUMBER = re.compile(r"[-_.]*\d+(\.\d+)?$")
_PADDED_NUMBER = re.compile(r"\d{3,}$")
_FRAME_PART = re.compile(
    r"(block|patch|piece|domain|level|rank|proc(essor)?|mat(erial)?)[-_. ]*\d+", re.IGNORECASE
)


@dataclass
class Member:
    """The arrays of one run, or of one frame of a run.

    Attributes:
        field_names: The name of each array that has the rank of `--axes`, by its key.
        other_keys: The other arrays in its groups and those above, innermost first.
        scopes: The keys whose attributes apply to it, innermost first.
        frame_name: The group or array that numbers a frame; empty for a whole file or run.
        frame_index: Its position among the `frame_count` frames of its run.
    """

    field_names: dict[str, str] = field(default_factory=dict)
    other_keys: list[str] = field(default_factory=list)
    scopes: list[str] = field(default_factory=list)
    frame_name: str = ""
    frame_index: int = 0
    frame_count: int = 1


def split_members(
    source: Path,
    container: ArrayContainer,
    field_keys: Sequence[str],
    axes: str,
    settings: ReadSettings,
) -> dict[str, list[Member]]:
    """Return the members of each run, by the run's group.

    Groups that repeat a field's name are runs if `axes` has a time axis. Otherwise the innermost
    numbered ones are frames, and the groups above them are runs.

    Raises:
        InputError: The groups that repeat a field's name are blocks or materials.
    """
    field_paths = _split_field_keys(field_keys)
    has_repeats = len({path[-1] for path in field_paths}) < len(field_paths)
    parts = {group for path in field_paths for group in path[:-1] if _FRAME_PART.fullmatch(group)}
    if has_repeats and len(parts) > 1:
        raise InputError(
            f"{source}: divides each frame among groups such as {min(parts)}; save one array for "
            "each field, or describe the file with XDMF"
        )
    has_numbered_arrays = "t" not in axes and _has_array_per_frame(container, field_keys, settings)
    runs: dict[str, dict[str, Member]] = defaultdict(lambda: defaultdict(Member))
    for key, (*groups, name) in zip(field_keys, field_paths):
        frame = ""
        if has_numbered_arrays and (match := _NUMBER.search(name)):
            frame = match[0].lstrip("-_.")
            name = "" if is_frame_name(name) else name[: match.start()]
            name = name or (groups.pop() if groups else "")
        elif not has_repeats:
            groups = []
        elif "t" not in axes:
            numbered = [index for index, group in enumerate(groups) if re.search(r"\d", group)]
            if numbered:
                frame = groups[numbered[-1]]
                groups = groups[: numbered[-1]]
        runs["/".join(groups)][frame].field_names[key] = name
    shared_fields = _extract_static_fields(runs)
    owners = {"": "", **{run: run for run in runs}}
    owners |= {_join_path(run, frame): run for run in runs for frame in runs[run]}
    keys_by_owner = defaultdict(list)
    for key in container.shapes.keys() - set(field_keys):
        keys_by_owner[next(path for path in _list_ancestors(key) if path in owners)].append(key)
    members_by_run = {}
    for run, frames in natsorted(runs.items()):
        for index, frame in enumerate(natsorted(frames, alg=ns.FLOAT)):
            member = frames[frame]
            paths = list(dict.fromkeys([_join_path(run, frame), run, ""]))
            first_key = next(iter(member.field_names))
            member.scopes = [first_key, *_list_ancestors(first_key)]
            member.other_keys = [key for path in paths for key in sorted(keys_by_owner[path])]
            member.field_names |= shared_fields.get(run, {})
            member.frame_name = frame
            member.frame_index = index
            member.frame_count = len(frames)
        members_by_run[run] = sorted(frames.values(), key=lambda member: member.frame_index)
    return members_by_run


def _split_field_keys(keys: Sequence[str]) -> list[list[str]]:
    """Return the groups and the name of each field. `density/data` is the field `density`."""
    paths = list(map(split_key, keys))
    has_one_name = len(paths) > 1 and len({path[-1] for path in paths}) == 1
    parents = {path[-2] for path in paths} if min(map(len, paths)) > 1 else set()
    if has_one_name and any(map(is_quantity_name, parents)):
        return [path[:-1] for path in paths]
    return paths


def _join_path(run: str, frame: str) -> str:
    return f"{run}/{frame}".strip("/")


def _list_ancestors(key: str) -> list[str]:
    """Return the groups that hold `key`, from the innermost to the root."""
    groups = key.split("/")[:-1]
    return ["/".join(groups[:depth]) for depth in range(len(groups), -1, -1)]


def _has_array_per_frame(
    container: ArrayContainer, keys: Sequence[str], settings: ReadSettings
) -> bool:
    """Return whether the arrays' numbers count frames, and not materials as in `fraction_2`."""
    numbered_keys = [key for key in keys if _NUMBER.search(key)]
    if len(numbered_keys) < 2:
        return False
    first, last = (container.get_attributes(numbered_keys[index]) for index in (0, -1))
    time_names = [name for name in first if name == settings.time or is_time_name(name)]
    if any(first[name] != last.get(name) for name in time_names):
        return True
    names = map(get_base_name, numbered_keys)
    return all(is_frame_name(name) or _PADDED_NUMBER.search(name) for name in names)


def _extract_static_fields(runs: dict[str, dict[str, Member]]) -> dict[str, dict[str, str]]:
    """Remove the fields that lie beside the groups of frames, and return them for each run."""
    framed_runs = [run for run, frames in runs.items() if any(frames)]
    static_fields: dict[str, dict[str, str]] = {run: {} for run in framed_runs}
    for path in list(runs) if framed_runs else ():
        if member := runs[path].pop("", None):
            inner_runs = [run for run in framed_runs if f"{path}/".startswith(f"{run}/")]
            for run in inner_runs or framed_runs:
                static_fields[run] |= member.field_names
        if not runs[path]:
            del runs[path]
    return static_fields
