"""Physical constraints on a predicted frame, applied in training and in inference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstm_tf.framework import tf
from mstm_tf.models.normalization import FrameSpec
from mstm_tf.models.quiescence import compute_activity_gate

_RELATIVE_CORRECTION_BOUNDS = (-0.9, 9.0)
"""One pass of the mass correction changes a cell's density by at most a factor of 10."""
_GRADIENT_MARGIN = 0.5
"""A value has a gradient only down to this fraction of its field's range below zero.

The mass correction gives even a clamped density a gradient, and lowering that density changes
nothing. Without the limit, training could follow that gradient until the network diverged.
"""


class ConstraintConfig(NamedTuple):
    """The constraints that the training data obey.

    Attributes:
        non_negative: The fields that stay at or above zero.
        conserves_mass: Whether the total mass is constant.
        reach: The radius of the activity gate in cells, or None for no gate.
    """

    non_negative: Sequence[str]
    conserves_mass: bool
    reach: int | None


class Constraints:
    """Projects a predicted frame onto the constraints of `config`."""

    def __init__(self, frame_spec: FrameSpec, config: ConstraintConfig) -> None:
        self._frame_spec = frame_spec
        self._reach = config.reach
        normalizer = frame_spec.normalizer
        has_floor = np.isin(frame_spec.fields, config.non_negative)
        floor = np.where(has_floor, normalizer.zero, np.finfo(np.float32).min)
        self._floor = normalizer.tile_along_row(floor)
        self._density_index = (
            frame_spec.get_field_index("density") if config.conserves_mass else None
        )
        self._volume_fractions = np.asarray(frame_spec.volume_fractions, np.float32)

    def __call__(self, frame: tf.Tensor, previous: tf.Tensor) -> tf.Tensor:
        """Return the corrected `frame`, which follows `previous`.

        Both are normalized, with shape (batch, x, y, field).
        """
        if self._reach:
            gate = compute_activity_gate(self._frame_spec, previous, self._reach)
            frame = previous + gate * (frame - previous)
        frame = tf.maximum(frame, self._floor - _GRADIENT_MARGIN)
        # The gradient passes through this clamp, so that a field clamped at zero can recover.
        frame = tf.stop_gradient(tf.maximum(frame, self._floor)) + (frame - tf.stop_gradient(frame))
        return frame if self._density_index is None else self._conserve_mass(frame, previous)

    def _conserve_mass(self, frame: tf.Tensor, previous: tf.Tensor) -> tf.Tensor:
        zero = self._floor[0, self._density_index]
        # Products with a one-hot matrix, and their gradients, are faster than slices and stacks.
        one_hot = np.eye(frame.shape[-1], dtype=np.float32)[self._density_index]
        predicted_density = tf.tensordot(frame, one_hot, 1) - zero
        previous_density = tf.tensordot(previous, one_hot, 1) - zero
        density = predicted_density
        # The first pass corrects mass where density changed, which preserves quiescent cells.
        # The second distributes the remainder over all cells.
        for weight in (tf.stop_gradient(tf.abs(density - previous_density)), 1.0):
            mass_deficit = self._compute_mass(previous_density - density)
            factor = tf.math.divide_no_nan(mass_deficit, self._compute_mass(density * weight))
            density += density * tf.clip_by_value(factor * weight, *_RELATIVE_CORRECTION_BOUNDS)
        correction = tf.expand_dims(density - predicted_density, -1)
        return frame + tf.tensordot(correction, one_hot[None], 1)

    def _compute_mass(self, density: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(density * self._volume_fractions, axis=[1, 2], keepdims=True)
