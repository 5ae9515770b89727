"""Quiescent material, at rest under uniform pressure, stays unchanged until a wave is in reach."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np

from mstm_tf.core.description import Role
from mstm_tf.framework import tf
from mstm_tf.models.normalization import FrameSpec

TOLERANCE = 1e-3
"""The normalized change that quiescent material may undergo."""
_HALF_GATE_DISTURBANCE = 0.03
"""The normalized disturbance at which the activity gate is 0.5."""
_MAX_STEP_COMPENSATION = 10
"""The largest normalized output that the network may need, to offset the gate in one step."""
_ROLLOUT_COMPENSATION = 4
"""The factor by which a trained network is assumed to amplify a change, to offset the gate."""
_MAX_ROLLOUT_ERROR = 0.1
"""The largest error that the gate may cause in any cell, as a fraction of the run's amplitude."""
_REACH_MARGIN = 1
"""Cells that are added to the reach, for designs with faster waves than the training runs'."""
_MAX_REACH = 32
_REST_SPEED = 1e-4
"""The normalized speed below which material is at rest."""
QUIESCENT_THRESHOLD = (_REST_SPEED / _HALF_GATE_DISTURBANCE) ** 2
"""The value of the activity gate below which no wave is in reach."""
_REQUIRED_ROLES: tuple[Role, ...] = ("pressure", "velocity_x", "velocity_y")


def compute_activity_gate(frame_spec: FrameSpec, frames: tf.Tensor, reach: int) -> tf.Tensor:
    """Compute the per-cell factor in [0, 1) that multiplies the predicted change.

    The factor grows with the square of the disturbance, so noise decays and cannot outrun a wave.

    Args:
        frames: Normalized fields, shape (batch, x, y, field).
        reach: The radius, in cells, that is searched for velocity or a pressure jump.

    Returns:
        Shape (batch, x, y, 1); 0 where the whole neighborhood is quiescent.
    """
    pressure = frames[..., frame_spec.get_field_index("pressure")]
    pressure_jump = tf.maximum(
        tf.pad(tf.abs(pressure[:, 1:] - pressure[:, :-1]), [(0, 0), (0, 1), (0, 0)]),
        tf.pad(tf.abs(pressure[:, :, 1:] - pressure[:, :, :-1]), [(0, 0), (0, 0), (0, 1)]),
    )
    disturbance = tf.stop_gradient(tf.maximum(_compute_speed(frame_spec, frames), pressure_jump))
    # Pooling is vectorized over channels, so the batch axis becomes the channel axis.
    pooled = tf.transpose(disturbance, [1, 2, 0])[None]
    for pool_size in ([2 * reach + 1, 1], [1, 2 * reach + 1]):
        pooled = tf.nn.max_pool2d(pooled, pool_size, 1, "SAME")
    squares = tf.square(tf.transpose(pooled, [3, 1, 2, 0]))
    return squares / (squares + _HALF_GATE_DISTURBANCE**2)


def compute_quiescence_loss(
    frame_spec: FrameSpec, prediction: tf.Tensor, truth: tf.Tensor
) -> tf.Tensor:
    """Penalize errors in the cells where `truth` is at rest.

    A squared error is insensitive to noise of the size of `TOLERANCE`. This loss is linear there,
    and logarithmic for the large errors at a misplaced front.

    Args:
        prediction: Normalized fields, shape (batch, x, y, field).
        truth: The same shape.

    Returns:
        Shape (batch,).
    """
    is_at_rest = tf.cast(_compute_speed(frame_spec, truth) < _REST_SPEED, tf.float32)
    errors = TOLERANCE * tf.math.log1p(tf.abs(prediction - truth) / TOLERANCE)
    return tf.reduce_mean(errors * is_at_rest[..., None], [1, 2, 3])


def measure_reach(frame_spec: FrameSpec, segments: Iterable[np.ndarray]) -> int | None:
    """Find the smallest reach at which the activity gate lets a network reproduce the data.

    Args:
        segments: Consecutive physical frames, each of shape (time, x, y, field).

    Returns:
        The reach in cells. None if a pressure or velocity field is missing; if material changes
        with no disturbance nearby, as under heating or inflow; or if the gate would stop a wave
        because it is faint.
    """
    if any(frame_spec.get_field_index(role) is None for role in _REQUIRED_ROLES):
        return None
    spec = tf.TensorSpec([None, *frame_spec.shape])

    @cache
    def trace_check(reach: int) -> tf.types.experimental.ConcreteFunction:
        check = partial(_is_reach_sufficient, frame_spec, reach)
        return tf.function(check, autograph=False).get_concrete_function(spec)

    reach = _REACH_MARGIN + 1
    for segment in segments:
        frames = tf.constant(frame_spec.normalizer.normalize_frames(segment))
        while not trace_check(reach)(frames):
            reach += 1
            if reach > min(max(frame_spec.grid_shape) // 2, _MAX_REACH):
                return None
    return reach


def _is_reach_sufficient(frame_spec: FrameSpec, reach: int, frames: tf.Tensor) -> tf.Tensor:
    """Check the gate against normalized `frames` (time, x, y, field), in steps and in a rollout."""
    # A trace of mass is enough to flip the material indicator of an empty cell.
    is_checked = np.arange(len(frame_spec.fields)) != frame_spec.get_field_index("material")
    field_mask = frame_spec.normalizer.tile_along_row(is_checked)
    changes = tf.minimum(tf.abs(frames[1:] - frames[:-1]) * field_mask - TOLERANCE, 1)
    gates = compute_activity_gate(frame_spec, frames[:-1], reach)
    admits_steps = tf.reduce_all(changes <= _MAX_STEP_COMPENSATION * gates)

    # One step from true frames is not enough: a wave's tail opens the gate there, but in a rollout
    # the gate erodes the tail. So an ideal network, which always aims at the truth, is rolled out.
    def predict_frame(frame: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        gate = compute_activity_gate(frame_spec, frame, reach - _REACH_MARGIN)
        return frame + tf.minimum(_ROLLOUT_COMPENSATION * gate, 1) * (target - frame)

    rollout = tf.scan(predict_frame, frames[1:, None], frames[:1])[:, 0]
    error = tf.reduce_max(tf.abs(rollout - frames[1:]) * field_mask)
    amplitude = tf.reduce_max(tf.abs(frames - frames[:1]) * field_mask)
    return admits_steps & (error <= tf.maximum(_MAX_ROLLOUT_ERROR * amplitude, TOLERANCE))


def _compute_speed(frame_spec: FrameSpec, frames: tf.Tensor) -> tf.Tensor:
    """Return the larger normalized velocity component of `frames`, shape (batch, x, y)."""
    zero = frame_spec.normalizer.zero
    indices = map(frame_spec.get_field_index, _REQUIRED_ROLES[1:])
    return tf.maximum(*(tf.abs(frames[..., index] - zero[index]) for index in indices))
