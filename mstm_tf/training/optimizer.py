"""Adam, Muon for matrices and kernels, and a moving average of the weights.

Each replica updates its own copy of the weights. Keras's optimizers clip before the replicas'
gradients are summed, skip 4D kernels in Muon, and take several passes over the paper's 79 million
weights where TensorFlow's fused Adam takes one.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mstm_tf.framework import tf

_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-8
_MUON_MOMENTUM = 0.8
_MUON_WEIGHT_DECAY = 0.1
"""Muon's steps do not shrink with the gradient, so without decay its kernels would keep growing."""
_ADAM_UPDATE_RMS = 0.2
"""Muon's updates are scaled to this, so that one learning rate serves both methods."""


class Optimizer:
    """Updates `variables`. It must be built in the strategy's scope.

    Args:
        variables: The weights.
        uses_muon: For each variable, whether Muon updates it instead of Adam.
        clip: The maximum global norm of the gradient, or None.
    """

    def __init__(
        self, variables: Sequence[tf.Variable], uses_muon: Sequence[bool], clip: float | None
    ) -> None:
        self._variables = variables
        self._clip = clip
        self._slots = [
            [
                tf.Variable(tf.zeros(variable.shape), trainable=False)
                for _ in range(1 if muon else 2)
            ]
            for variable, muon in zip(variables, uses_muon)
        ]

    @property
    def state(self) -> list[tf.Variable]:
        """The momentum variables, in checkpoint order."""
        return [slot for slots in self._slots for slot in slots]

    def apply_gradients(
        self, gradients: Sequence[tf.Tensor], learning_rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        """In a replica, sum `gradients` over all replicas, clip them, and take `step` (from 1)."""
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        context = tf.distribute.get_replica_context()
        if context.num_replicas_in_sync > 1:
            gradients = context.all_reduce("SUM", gradients)
        if self._clip:
            gradients, _ = tf.clip_by_global_norm(gradients, self._clip)
        beta_1_power = _BETA_1**step
        beta_2_power = _BETA_2**step
        for variable, gradient, slots in zip(self._variables, gradients, self._slots):
            if len(slots) == 1:
                _apply_muon(variable, gradient, slots[0], learning_rate)
                continue
            # The fused op adds epsilon before its bias correction; Adam as published adds it after.
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=slots[0].handle,
                v=slots[1].handle,
                grad=gradient,
                lr=learning_rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                beta1_power=beta_1_power,
                beta2_power=beta_2_power,
                epsilon=_EPSILON * tf.sqrt(1 - beta_2_power),
            )


class WeightAverage:
    """A moving average of `variables`. It must be built in the strategy's scope.

    A rollout compounds the noise of the latest optimizer steps. The average is free of that noise,
    so it is what training validates and keeps.

    Args:
        fraction: The average covers about this fraction of the steps so far.
    """

    def __init__(self, variables: Sequence[tf.Variable], fraction: float) -> None:
        self._fraction = fraction
        self._variables = variables
        self.state = [tf.Variable(tf.identity(v), trainable=False) for v in variables]

    def update_average(self, step: tf.Tensor) -> None:
        """In a replica, include the weights that result from `step` (from 1)."""
        for average, variable in zip(self.state, self._variables):
            weight = tf.minimum(1.0, 1 / (self._fraction * step))
            average.assign_add(weight * (variable - average))

    @contextmanager
    def swap_weights(self) -> Iterator[None]:
        """Assign the averages to the variables for the duration of the block."""
        latest_values = [variable.numpy() for variable in self._variables]
        for variable, average in zip(self._variables, self.state):
            variable.assign(average.numpy())
        try:
            yield
        finally:
            for variable, values in zip(self._variables, latest_values):
                variable.assign(values)


def _apply_muon(
    variable: tf.Variable, gradient: tf.Tensor, momentum: tf.Variable, learning_rate: tf.Tensor
) -> None:
    velocity = _MUON_MOMENTUM * momentum + gradient
    matrix = tf.reshape(gradient + _MUON_MOMENTUM * velocity, [-1, gradient.shape[-1]])
    scale = learning_rate * _ADAM_UPDATE_RMS * math.sqrt(max(matrix.shape))
    momentum.assign(velocity)
    update = scale * tf.reshape(_orthogonalize_matrix(matrix), gradient.shape)
    variable.assign_sub(update + learning_rate * _MUON_WEIGHT_DECAY * variable)


def _orthogonalize_matrix(matrix: tf.Tensor) -> tf.Tensor:
    """Move the singular values of `matrix` near 1, by Jordan's quintic Newton–Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = tf.transpose(matrix) if is_tall else matrix
    x /= tf.norm(x) + 1e-12
    for _ in range(4):
        gram = tf.matmul(x, x, transpose_b=True)
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    return tf.transpose(x) if is_tall else x
