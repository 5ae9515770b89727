"""Deriving uniformly spaced frames from the times at which a code wrote its output."""

from typing import NamedTuple

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.data.limits import MAX_FRAME_COUNT

STEP_TOLERANCE = 0.2
"""The allowed deviation of a time step from the typical step, as a fraction of it."""
DRIFT_TOLERANCE = 0.02
"""The allowed distance of a frame from its uniform time, as a fraction of the run's duration."""
_MIN_REGULAR_FRACTION = 2 / 3
"""If this fraction of the steps is typical, a multiple of the step means missing frames."""
_COINCIDENCE_TOLERANCE = 1e-4
"""The distance, as a fraction of the step, below which two times are the same."""


class FramePlan(NamedTuple):
    """How each uniformly spaced frame follows from the stored ones. Arrays have shape (time,).

    Attributes:
        indices: The stored frame at or before each time.
        next_indices: The stored frame after it.
        fractions: The weight of that next frame; 0 where a stored frame is used as it is.
        notes: What a summary says about it.
    """

    times: np.ndarray
    indices: np.ndarray
    next_indices: np.ndarray
    fractions: np.ndarray
    notes: tuple[str, ...] = ()


def plan_frames(times: np.ndarray, source: object, step: float | None = None) -> FramePlan:
    """Select frames if their times are nearly uniform, and interpolate between them otherwise.

    Of frames that a restart repeats, the later is kept, since the run continued from it. A final
    frame that follows a short step of an otherwise uniform run is dropped.

    Args:
        times: The time of each stored frame, shape (time,).
        source: Starts each error message.
        step: The step to interpolate to; by default, one that keeps the number of frames.

    Raises:
        InputError: The times are not finite or go backward, or frames are missing and `step` is
            not given.
    """
    if not np.isfinite(times).all():
        raise InputError(f"{source}: some frame times are missing or not finite")
    if len(times) > 1 and not np.ptp(times):
        raise InputError(f"{source}: every frame has the time {times[0]:g}")
    if len(times) < 2:
        return _select_frames(times, list(range(len(times))))
    indices = None if step else _merge_repeated_frames(times)
    if indices and len(indices) > 1:
        steps = np.diff(times[indices])
        typical_step = np.quantile(steps, 0.5, method="lower")
        if len(steps) > 2 and steps[-1] < (1 - STEP_TOLERANCE) * typical_step:
            indices.pop()
        if _is_uniform(times[indices], typical_step):
            return _select_frames(times, indices)
        _validate_completeness(times[indices], typical_step, source)
    return _interpolate_frames(times, _drop_superseded_frames(times, source), step, source)


def restore_rounded_times(
    times: np.ndarray, resolution: float, stated_times: np.ndarray
) -> np.ndarray | None:
    """Return the times that were rounded to `times`, or None if the rounding is harmless.

    Args:
        resolution: The unit of the last printed digit.
        stated_times: The frames' own times, or NaN. Without them, equal steps are fitted.
    """
    steps = np.diff(times)
    is_even = steps.min() > 0 and np.ptp(steps) < resolution / 2
    if is_even or steps.min() < 0 or resolution < STEP_TOLERANCE * steps.mean():
        return None
    tolerance = resolution * (1 + 1e-9)
    if (np.abs(stated_times - times) <= tolerance / 2).all():
        return stated_times
    # Each pair of frames limits the step.
    spans = [(times[lag:] - times[:-lag], lag) for lag in range(1, len(times))]
    min_step = max((span.max() - tolerance) / lag for span, lag in spans)
    max_step = min((span.min() + tolerance) / lag for span, lag in spans)
    if not 0 < min_step <= max_step:
        return None
    offsets = (min_step + max_step) / 2 * np.arange(len(times))
    starts = times - offsets
    is_exact_start = starts.max() - tolerance / 2 <= times[0] <= starts.min() + tolerance / 2
    return offsets + (times[0] if is_exact_start else (starts.min() + starts.max()) / 2)


def _select_frames(times: np.ndarray, indices: list[int]) -> FramePlan:
    selected = np.array(indices, int)
    notes = ("left out frames that a restart repeats, or a last one after a short step",)
    return FramePlan(
        times[selected],
        selected,
        selected,
        np.zeros(len(indices)),
        notes * (len(indices) < len(times)),
    )


def _is_uniform(times: np.ndarray, typical_step: float) -> bool:
    """Small errors of the steps must not accumulate, since a data set stores only the mean step."""
    uniform_times, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    max_drift = max(step / 2, DRIFT_TOLERANCE * (times[-1] - times[0]))
    is_regular = np.abs(np.diff(times) - typical_step).max() <= STEP_TOLERANCE * typical_step
    return bool(is_regular and np.abs(times - uniform_times).max() <= max_drift)


def _validate_completeness(times: np.ndarray, typical_step: float, source: object) -> None:
    ratios = np.diff(times) / typical_step
    multiples = ratios.round()
    is_multiple = multiples.min() > 0 and np.abs(ratios - multiples).max() <= STEP_TOLERANCE
    if is_multiple and _MIN_REGULAR_FRACTION <= np.mean(multiples == 1) < 1:
        worst = int(ratios.argmax())
        raise InputError(
            f"{source}: a gap in time from {times[worst]:g} to {times[worst + 1]:g}, where the "
            f"typical step is {typical_step:g}; restore the missing frames, or add --describe "
            f"with `reading.dt = {typical_step:g}` to interpolate them"
        )


def _merge_repeated_frames(times: np.ndarray) -> list[int] | None:
    """Return the last frame at each time, or None if a restart does not repeat earlier times."""
    # A quantile above the median, because each repeated frame adds a step of nearly zero.
    tolerance = STEP_TOLERANCE * np.quantile(np.diff(np.unique(times)), 0.7, method="lower")
    indices = [0]
    for index, time in enumerate(times[1:], 1):
        if time > times[indices[-1]] + tolerance:
            indices.append(index)
            continue
        nearest = int(np.abs(times[indices] - time).argmin())
        if abs(times[indices[nearest]] - time) > tolerance:
            return None
        indices[nearest] = index
    return indices


def _drop_superseded_frames(times: np.ndarray, source: object) -> np.ndarray:
    """Return the frames that are earlier than all that follow them, as a restart's are."""
    steps = np.diff(times)
    for index in np.flatnonzero(steps < 0) + 1:
        # A restart continues at the previous pace, whereas a wrong time is followed by a jump.
        if index == len(steps) or steps[index] > 1.5 * steps[:index].max():
            raise InputError(
                f"{source}: time goes backward at frame {index}, from {times[index - 1]:g} to "
                f"{times[index]:g}"
            )
    later_minima = np.minimum.accumulate(np.append(times, np.inf)[::-1])[-2::-1]
    return np.flatnonzero(times < later_minima)


def _interpolate_frames(
    times: np.ndarray, indices: np.ndarray, step: float | None, source: object
) -> FramePlan:
    stored_times = times[indices]
    duration = stored_times[-1] - stored_times[0]
    step = step or duration / (len(indices) - 1)
    count = int(duration / step + _COINCIDENCE_TOLERANCE) + 1
    if count > MAX_FRAME_COUNT:
        raise InputError(
            f"{source}: reading.dt gives {count:,} frames, over the limit of {MAX_FRAME_COUNT:,}"
        )
    uniform_times = stored_times[0] + step * np.arange(count)
    positions = np.interp(uniform_times, stored_times, np.arange(len(indices)))
    is_stored = np.abs(positions - positions.round()) < _COINCIDENCE_TOLERANCE
    fractions, previous = np.modf(np.where(is_stored, positions.round(), positions))
    lower = previous.astype(int)
    notes = ("resampled in time: frames are interpolated linearly to equal steps",)
    upper = np.minimum(lower + 1, len(indices) - 1)
    return FramePlan(
        uniform_times, indices[lower], indices[upper], fractions, notes * (not is_stored.all())
    )
