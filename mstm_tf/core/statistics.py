"""Per-field statistics, computed chunk by chunk and combined across runs."""

from collections.abc import Sequence

import msgspec
import numpy as np

_BLOCK_SIZE = 2**15
"""The approximate number of a field's values that are processed at once, to stay in the cache."""


class Statistics(msgspec.Struct, frozen=True):
    """Statistics of a set of frames. Lists are in field order and physical units.

    Attributes:
        frame_count: The number of frames.
        step_count: The number of pairs of consecutive frames.
        deviation: The standard deviation.
        change: The root mean square of the difference between consecutive frames.
    """

    frame_count: int = msgspec.field(name="frames")
    step_count: int = msgspec.field(name="steps")
    minimum: list[float]
    maximum: list[float]
    mean: list[float]
    deviation: list[float]
    change: list[float]


def compute_statistics(field_arrays: np.ndarray, previous: np.ndarray | None = None) -> Statistics:
    """Compute the statistics of consecutive frames.

    Args:
        field_arrays: Shape (field, time, x, y).
        previous: The frame that precedes them, shape (field, 1, x, y), if there is one.
    """
    block_length = max(_BLOCK_SIZE // field_arrays[0, 0].size, 1)
    parts = []
    for start in range(0, field_arrays.shape[1], block_length):
        block = field_arrays[:, start : start + block_length]
        parts.append(_compute_block_statistics(block, previous))
        previous = block[:, -1:]
    return combine_statistics(parts)


def _compute_block_statistics(field_arrays: np.ndarray, previous: np.ndarray | None) -> Statistics:
    rows = []
    for index, array in enumerate(field_arrays):
        # Double precision, and deviations about the mean, avoid catastrophic cancellation.
        frames = [array] if previous is None else [previous[index], array]
        series = np.concatenate(frames, dtype=np.float64)
        steps = series[1:] - series[:-1]
        values = series[-len(array) :]
        mean = values.mean()
        values -= mean
        rows.append((array.min(), array.max(), mean, _compute_rms(values), _compute_rms(steps)))
    return Statistics(field_arrays.shape[1], len(steps), *np.array(rows, np.float64).T.tolist())


def combine_statistics(parts: Sequence[Statistics]) -> Statistics:
    """Return the statistics of the union of the frames that `parts` describe."""
    frame_counts = np.array([part.frame_count for part in parts])
    step_counts = np.array([part.step_count for part in parts])
    means = np.array([part.mean for part in parts])
    mean = frame_counts @ means / frame_counts.sum()
    squares = np.square([part.deviation for part in parts]) + (means - mean) ** 2
    variance = frame_counts @ squares / frame_counts.sum()
    change = step_counts @ np.square([part.change for part in parts]) / max(step_counts.sum(), 1)
    minimum = np.min([part.minimum for part in parts], axis=0)
    maximum = np.max([part.maximum for part in parts], axis=0)
    deviation = np.where(maximum > minimum, np.sqrt(variance), 0)
    columns = (column.tolist() for column in (minimum, maximum, mean, deviation, np.sqrt(change)))
    return Statistics(int(frame_counts.sum()), int(step_counts.sum()), *columns)


def _compute_rms(values: np.ndarray) -> float:
    flat = values.ravel()
    return float(np.sqrt(np.einsum("i,i", flat, flat) / max(flat.size, 1)))
