"""What the names of files, directories and groups say about series, times, fields and restarts."""

import re
from collections.abc import Sequence

import numpy as np

_FRAME_NAME = re.compile(
    r"((.*[-_.])?(t|time|time_?step|step|cycle|frame|dump|iter|iteration|snap|snapshot|out|output|plt|plot|dd)"
    r"[-_=# ]*)?\d+(\.\d+)?(e[-+]?\d+)?(\.npy)?",
    re.IGNORECASE,
)
_RUN_NAME = re.compile(r".*(run|shot|case|sim|design|sample|id)[-_ ]*\d+", re.IGNORECASE)
_TIME_IN_NAME = re.compile(
    r"(?P<marker>(?<![a-z])(?:time|t)[-_=]?)?(?<![\d.])(?P<number>\d+(?:[.p]\d+)?(?:e[-+]?\d+)?)"
    r"(?P<unit>_?[munµ]?s)?$",
    re.IGNORECASE,
)
_RESTART_LABEL = re.compile(r"[-_.]?(?<![a-z])(restart|rst)[-_.]?\d*(?![a-z])", re.IGNORECASE)
_PARTITION_LABEL = re.compile(
    r"[-_.]?(?<![a-z])(rank|proc(essor)?|cpu|part(ition)?|piece|block|patch|dom(ain)?|id)[-_.]?\d+",
    re.IGNORECASE,
)
_MAX_STEP_RATIO = 3
_NANOSECONDS = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}


def get_series_name(name: str) -> str:
    """Return the name of a frame without its frame number."""
    return re.sub(r"[-_.]*\d+$", "", name)


def remove_padded_number(name: str) -> str:
    """Return the name of a frame without a frame number that is not last, as in `0012_fields`."""
    return re.sub(r"\d{4,}[-_.]*(?=\D*$)", "", name)


def get_frame_number(name: str) -> int:
    """Return the last integer in `name`, or 0."""
    return int(re.findall(r"\d+", f"0 {name}")[-1])


def is_frame_name(name: str) -> bool:
    """Return whether `name` is a number, or one such as `step_12`, `Cycle000003` or `t=0.5`."""
    return bool(_FRAME_NAME.fullmatch(name))


def is_run_name(name: str) -> bool:
    """Return whether `name` is one such as `run3` or `shot_12`."""
    return bool(_RUN_NAME.fullmatch(name))


def remove_word(name: str, word: str) -> str | None:
    """Return `name` without `word`, or None if `word` is not one of its words."""
    remainder, count = re.subn(
        rf"(?<![A-Za-z]){re.escape(word)}(?![A-Za-z])[-_.]*", "", name, count=1
    )
    return remainder.rstrip("-_.") if count else None


def remove_restart_label(name: str) -> str:
    """Return `name` without a label such as `_restart2`."""
    return _RESTART_LABEL.sub("", name)


def remove_partition_label(name: str) -> str:
    """Return `name` without a label such as `_rank3` or `block12`."""
    return _PARTITION_LABEL.sub("", name)


def parse_frame_times(names: Sequence[str]) -> tuple[list[str], np.ndarray] | None:
    """Return the series name and the time of each frame, if its name ends in a time.

    An integer is a frame number, unless it has a unit or follows `t=`. Times in several units are
    converted to the smallest.
    """
    matches = [match for name in names if (match := _TIME_IN_NAME.search(name))]
    if len(matches) < len(names) or not any(map(_is_explicit_time, matches)):
        return None
    times = np.array([match["number"].lower().replace("p", ".") for match in matches], float)
    units = ((match["unit"] or "").lstrip("_").lower() for match in matches)
    scales = np.array([_NANOSECONDS.get(unit, np.inf) for unit in units])
    times *= np.divide(scales, scales.min(), out=np.ones(len(times)), where=scales < np.inf)
    prefixes = [name[: match.start()] for name, match in zip(names, matches)]
    is_marked = all(match["marker"] or match["unit"] for match in matches)
    if not is_marked and _are_run_and_frame_numbers(prefixes, times):
        return None
    series_names = [prefix.rstrip("-_.=") for prefix in prefixes]
    # Names such as `step12_t0.6` have a frame number as well.
    if len(set(series_names)) == len(names) and not is_run_name(series_names[0]):
        series_names = list(map(get_series_name, series_names))
    return series_names, times


def _are_run_and_frame_numbers(prefixes: Sequence[str], values: np.ndarray) -> bool:
    """Return whether decimals are a run's number and a frame's, as in `out1.0007` or `a_1.0007`."""
    steps = np.diff(np.unique(values))
    has_jump = len(steps) > 0 and steps.max() > _MAX_STEP_RATIO * np.median(steps)
    has_one_number = values.min() >= 1 and not np.ptp(values // 1)
    return bool(has_jump or has_one_number or any(prefix[-1:].isalpha() for prefix in prefixes))


def _is_explicit_time(match: re.Match) -> bool:
    return bool(not match["number"].isdigit() or match["unit"] or "=" in (match["marker"] or ""))
