"""The functions that a SavedModel serves. They validate their inputs in the graph."""

import math
from collections.abc import Mapping

import numpy as np

from mstm_tf.framework import tf
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import (
    SEED_MARGIN,
    fit_spacing_regression,
    get_max_outlier_fraction,
)
from mstm_tf.models.normalization import DIVERGENCE_THRESHOLD
from mstm_tf.models.surrogate import Surrogate

MAX_REPLY_VALUES = 2**29 - 2**10
"""The float32 values that fit in the 2 GiB of one protocol buffer."""

InputSpecs = dict[str, tf.TensorSpec]


def get_input_specs(card: Card) -> dict[str, InputSpecs]:
    """Return the inputs of each signature. All have a batch axis, as server batching needs."""
    frame_shape = card.frame_spec.shape
    design_specs = {}
    if card.design:
        design_specs["design"] = tf.TensorSpec([None, len(card.design)], name="design")
    if card.architecture.corrects_coarse_runs:
        coarse = tf.TensorSpec([None, None, *frame_shape], name="coarse")
        return dict.fromkeys(["serving_default", "from_coarse"], {"coarse": coarse} | design_specs)
    shared_specs = {"steps": tf.TensorSpec([None], tf.int32, "steps")} | design_specs
    window = tf.TensorSpec([None, card.window, *frame_shape], name="window")
    specs = {"serving_default": {"window": window} | shared_specs}
    if card.architecture.supports_initial_state:
        initial = tf.TensorSpec([None, *frame_shape], name="initial")
        specs["from_initial"] = {"initial": initial} | shared_specs
    return specs


def trace_signature(
    surrogate: Surrogate, specs: InputSpecs
) -> tf.types.experimental.ConcreteFunction:
    """Trace the rollout of `surrogate` for the inputs `specs`.

    Returns:
        A function whose output `frames` has shape (batch, max(steps), x, y, field), or that of
        a corrector's input `coarse`.
    """
    seed_name = next(iter(specs))

    def serve_request(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.control_dependencies(_assert_shapes(inputs, specs, seed_name)):
            inputs = {name: tf.identity(tensor) for name, tensor in inputs.items()}
        with tf.control_dependencies(_assert_values(inputs, surrogate.card, seed_name)):
            seed = tf.identity(inputs[seed_name])
        design = inputs.get("design", tf.zeros([tf.shape(seed)[0], 0]))
        if seed_name == "coarse":
            frames = surrogate.correct_runs(seed, design)
        else:
            seed = seed if seed_name == "window" else seed[:, None]
            frames = surrogate.unroll(seed, tf.reduce_max(inputs["steps"]), design)
        # A mean propagates NaN, and the last frame inherits any earlier divergence.
        last_frames = surrogate.frame_spec.normalizer.normalize_frames(frames[:, -1])
        is_bounded = tf.reduce_mean(tf.abs(last_frames), axis=[1, 2, 3]) < DIVERGENCE_THRESHOLD
        with tf.control_dependencies([_assert_all(is_bounded, "the rollout diverged")]):
            return {"frames": frames}

    return tf.function(serve_request, autograph=False).get_concrete_function(**specs)


def _assert_shapes(
    inputs: Mapping[str, tf.Tensor], specs: InputSpecs, seed_name: str
) -> list[tf.Operation]:
    # `tf.shape` would be constant-folded into the static shape that it is meant to check.
    shapes = {name: tf.raw_ops.Shape(input=tensor) for name, tensor in inputs.items()}
    batch_size = tf.concat([shapes[seed_name], [0]], 0)[0]
    assertions = []
    for name, spec in specs.items():
        # Both shapes are terminated with −1, so that a wrong rank is a mismatch too.
        length = len(spec.shape) + 1
        actual = tf.pad(shapes[name], [[0, length]], constant_values=-1)[:length]
        sizes = spec.shape[1:]
        expected = tf.stack([batch_size, *(size or actual[1] for size in sizes), -1])
        labels = ", ".join(["batch", *(str(size or "time") for size in sizes)])
        message = f"{name} must have shape ({labels}); got"
        assertions.append(
            _assert_all((actual == expected) & (batch_size > 0), message, shapes[name])
        )
    return assertions


def _assert_values(
    inputs: Mapping[str, tf.Tensor], card: Card, seed_name: str
) -> list[tf.Operation]:
    seed = inputs[seed_name]
    assertions = [_assert_all(tf.math.is_finite(seed), f"{seed_name} holds NaN or infinity")]
    if "steps" in inputs:
        assertions += _assert_steps(inputs["steps"], card)
    else:
        length = tf.shape(seed)[1]
        message = f"coarse must have 1 to {card.frame_count} frames, the trained duration; got"
        assertions.append(
            _assert_all((length >= 1) & (length <= card.frame_count), message, length)
        )
    for index, name in enumerate(card.design):
        column = inputs["design"][:, index]
        low, high = card.ranges[name]
        message = f"design: {name} must be in the trained range {low:.4g} to {high:.4g}; got"
        assertions.append(_assert_all((column >= low) & (column <= high), message, column))
    return assertions + _assert_like_training_runs(inputs, card, seed_name)


def _assert_steps(steps: tf.Tensor, card: Card) -> list[tf.Operation]:
    max_steps = card.frame_count
    frame_count = tf.cast(tf.size(steps), tf.float64) * tf.cast(tf.reduce_max(steps), tf.float64)
    fits_in_reply = frame_count * math.prod(card.frame_spec.shape) <= MAX_REPLY_VALUES
    return [
        _assert_all(
            (steps >= 1) & (steps <= max_steps),
            f"steps must be 1 to {max_steps}, the trained duration; got",
            steps,
        ),
        _assert_all(
            fits_in_reply | (tf.reduce_max(steps) > max_steps),
            "the reply would exceed 2 GiB; request fewer steps or rows",
        ),
    ]


def _assert_like_training_runs(
    inputs: Mapping[str, tf.Tensor], card: Card, seed_name: str
) -> list[tf.Operation]:
    """Apply `validate_seed_frames` and `validate_spacing`. Other assertions report NaN."""
    normalized = card.frame_spec.normalizer.normalize_frames(inputs[seed_name])
    is_outlier = tf.cast(tf.abs(normalized - 0.5) > 0.5 + SEED_MARGIN, tf.float32)
    fractions = tf.reduce_mean(tf.reduce_mean(is_outlier, -3), -2)
    message = f"{seed_name} is far outside the trained range of a field; check its units"
    assertions = [_assert_all(fractions <= get_max_outlier_fraction(card), message)]
    if regression := fit_spacing_regression(card):
        design = inputs["design"]
        spacings = tf.gather(design, regression.indices, axis=1)
        errors = tf.math.log(spacings) - design @ regression.weights - regression.offsets
        # The error is meaningless for a design outside the ranges, which has its own assertion.
        low, high = np.array([card.ranges[name] for name in card.design]).T
        is_out_of_range = tf.reduce_any((design < low) | (design > high), 1, keepdims=True)
        message = "design: the grid spacing differs from the training runs' at this design; got"
        is_valid = (tf.abs(errors) <= regression.tolerances) | is_out_of_range
        assertions.append(_assert_all(is_valid, message, spacings))
    return assertions


def _assert_all(condition: tf.Tensor, message: str, *values: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.Assert(
        condition=tf.reduce_all(condition), data=[message, *values], summarize=8
    )
