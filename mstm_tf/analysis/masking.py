"""Excluding the cells outside the mesh or inside a solid from losses and metrics."""

import numpy as np

from mstm_tf.core.trajectory import COVERAGE_FIELD
from mstm_tf.framework import tf
from mstm_tf.models.normalization import FrameSpec

_MIN_COVERAGE = 1e-6


def clear_masked_cells(frame_spec: FrameSpec, truth: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return `frames` with 0 in the cells that `truth` masks, except in the coverage field.

    Both are in physical units, with shape (..., x, y, field).
    """
    if COVERAGE_FIELD not in frame_spec.fields:
        return frames
    coverage = truth[..., frame_spec.fields.index(COVERAGE_FIELD), None]
    return np.where((coverage > _MIN_COVERAGE) | _select_coverage(frame_spec), frames, 0)


def compute_cell_weights(frame_spec: FrameSpec, truth: tf.Tensor) -> tf.Tensor | None:
    """Compute the weights that turn a mean over all cells into one over the unmasked cells.

    The coverage field itself counts in every cell, so that a model learns where the mesh moves.

    Args:
        truth: Normalized frames, shape (..., x, y, field).

    Returns:
        The same shape, with the mean 1 over x and y; None if there is no coverage field.
    """
    if COVERAGE_FIELD not in frame_spec.fields:
        return None
    index = frame_spec.fields.index(COVERAGE_FIELD)
    normalizer = frame_spec.normalizer
    threshold = normalizer.zero[index] + _MIN_COVERAGE / normalizer.span[index]
    is_counted = (truth[..., index, None] > threshold) | _select_coverage(frame_spec)
    weights = tf.cast(is_counted, truth.dtype)
    return tf.math.divide_no_nan(weights, tf.reduce_mean(weights, [-3, -2], keepdims=True))


def apply_weights(values: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    """Multiply `values` by the result of `compute_cell_weights`."""
    return values if weights is None else values * tf.cast(weights, values.dtype)


def _select_coverage(frame_spec: FrameSpec) -> np.ndarray:
    return np.array(frame_spec.fields) == COVERAGE_FIELD
