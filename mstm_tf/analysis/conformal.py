"""Prediction intervals by conformal prediction, from the errors on runs that were left out."""

import math
from collections.abc import Sequence

import numpy as np

from mstm_tf.analysis.quantities import Value
from mstm_tf.models.card import Interval, IntervalKind

COVERAGE_PERCENT = 90
MIN_CALIBRATION_RUNS = -(-COVERAGE_PERCENT // (100 - COVERAGE_PERCENT))
"""With fewer runs, even the largest of their errors is exceeded too often."""

ValuePair = tuple[Value, Value]
"""A quantity's true and predicted value."""


def compute_bounds(interval: Interval, prediction: Value, scale: float = 1) -> tuple[Value, Value]:
    """Return the ends of `interval` around `prediction`, at `scale` times its width."""
    width = scale * interval.width
    if interval.kind == "factor":
        ends = prediction / (1 + width), prediction * (1 + width)
        return min(ends), max(ends)
    if interval.kind == "share":
        width *= float(np.abs(prediction).max())
    return prediction - width, prediction + width


def fit_interval(
    pairs: Sequence[ValuePair], scales: Sequence[float] | None = None
) -> Interval | None:
    """Return the narrowest interval with the nominal coverage; None if `pairs` support none.

    Args:
        scales: The factor of the interval's width for each pair; by default 1.
    """
    # A missing prediction gets no interval, so it does not affect the coverage.
    rows = [row for row, (_, prediction) in enumerate(pairs) if np.isfinite(prediction).all()]
    pairs = [pairs[row] for row in rows]
    if len(pairs) < MIN_CALIBRATION_RUNS:
        return None
    peaks = np.array([np.ravel(value)[np.abs(value).argmax()] for _, value in pairs])
    # Errors scale with the quantity, unless it changes sign.
    kind: IntervalKind = "amount"
    if (peaks > 0).all() or (peaks < 0).all():
        kind = "share" if np.ndim(pairs[0][1]) else "factor"
    scores = sorted(
        compute_nonconformity_score(kind, *pair) / (scales[row] if scales else 1)
        for row, pair in zip(rows, pairs)
    )
    width = scores[-(-(len(pairs) + 1) * COVERAGE_PERCENT // 100) - 1]
    return Interval(kind, width) if math.isfinite(width) else None


def compute_nonconformity_score(kind: IntervalKind, truth: Value, prediction: Value) -> float:
    """Return the width of the narrowest interval of `kind` around `prediction` that has `truth`."""
    error = compute_max_error(truth, prediction)
    if kind == "amount" or not error:
        return error
    scale = float(np.abs(prediction).max())
    if kind == "factor":
        scale = min(scale, abs(float(truth))) if truth * prediction > 0 else 0
    return error / scale if scale else math.inf


def compute_max_error(truth: Value, prediction: Value) -> float:
    """Return the largest absolute error; infinity if a value is undefined."""
    error = float(np.abs(np.subtract(truth, prediction)).max())
    return math.inf if math.isnan(error) else error
