"""A network with its normalization: physical units in and out, and its loops over frames."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mstm_tf.core.trajectory import COVERAGE_FIELD
from mstm_tf.framework import tf
from mstm_tf.models.base import State
from mstm_tf.models.card import Card
from mstm_tf.models.compiled_rollout import CompiledRollout
from mstm_tf.models.model_directory import resolve_model_directory
from mstm_tf.models.predictor import ParameterBatch, TrainedPredictor
from mstm_tf.models.weights import read_weights

_MIN_PREDICTED_COVERAGE = 0.1
_CELLS_PER_GROUP = 2**17
"""A batch is rolled out in groups of about this many cells, which bounds its working memory."""
_MIN_COMPILED_CELL_COUNT = 2**14
"""Runs with fewer cells, over all their frames, are too quick to repay a compilation."""


class Surrogate(TrainedPredictor):
    """A model that runs in this process.

    Args:
        card: The model's metadata.
        weights: The network's weights, in Keras's order. Without them it is untrained.
        compiles: Whether rollouts may use XLA, whose compilation a single rollout does not repay.
    """

    def __init__(
        self, card: Card, weights: Sequence[np.ndarray] | None = None, *, compiles: bool = True
    ) -> None:
        self.card = card
        self.frame_spec = card.frame_spec
        self.network = card.architecture.build_network(card.network_spec, weights is not None)
        if weights is not None:
            self.network.set_weights(weights)
        self._group_size = max(_CELLS_PER_GROUP // math.prod(card.grid_shape), 1)
        self.compiles = compiles
        self._compiled_rollout = CompiledRollout(self.start, self.step, card.frame_count)
        self._traces: dict[tuple[object, ...], Callable[..., Any]] = {}
        self._tracing_lock = threading.Lock()

    @classmethod
    def load(cls, model: str | Path, *, compiles: bool = True) -> Surrogate:
        """Load the best weights of a run directory, or the latest version of an export.

        Args:
            model: Its path.
            compiles: As for the constructor.

        Raises:
            InputError: `model` holds no trained model.
            StorageError: Its files are corrupt.
        """
        directory = resolve_model_directory(model)
        return cls(Card.read(directory), read_weights(directory), compiles=compiles)

    @property
    def fingerprint(self) -> str:
        checksum = hashlib.sha256()
        for weights in self.network.get_weights():
            checksum.update(weights.tobytes())
        return checksum.hexdigest()[:16]

    def start(self, seed: tf.Tensor, design: tf.Tensor) -> State:
        """Compute the state that follows the seed frames.

        Args:
            seed: Physical fields, shape (batch, time, x, y, field).
            design: `card.design_matrix` of the rows, shape (batch, parameter).
        """
        frames = self.frame_spec.normalizer.normalize_frames(seed)
        return self.network.start(frames, self._scale_design(design))

    def step(self, state: State) -> tuple[tf.Tensor, State]:
        """Return the next physical frame (batch, x, y, field), and the state that follows it."""
        frame, state = self.network.step(state)
        return self._denormalize_frames(frame), state

    def correct_batch(
        self, coarse: tf.Tensor, frame_index: tf.Tensor, design: tf.Tensor
    ) -> tf.Tensor:
        """Apply a corrector, and return normalized frames of the shape of `coarse`.

        Args:
            coarse: Physical fields, shape (batch, x, y, field).
            frame_index: Each frame's index in its run, shape (batch,).
            design: As for `start`.
        """
        time = 2 * tf.cast(frame_index, tf.float32) / (self.card.frame_count - 1) - 1
        conditions = tf.concat([self._scale_design(design), time[:, None]], 1)
        return self.network.correct_frames(
            self.frame_spec.normalizer.normalize_frames(coarse), conditions
        )

    def correct_runs(self, coarse: tf.Tensor, design: tf.Tensor) -> tf.Tensor:
        """Build a corrector's loop in a graph, over physical fields (batch, time, x, y, field)."""
        frame_count = tf.shape(coarse)[1]
        frames = tf.reshape(coarse, [-1, *self.frame_spec.shape])
        total_count = tf.shape(frames)[0]

        def correct_group(first: tf.Tensor, outputs: tf.TensorArray) -> tuple[object, ...]:
            rows = tf.range(first, tf.minimum(first + self._group_size, total_count))
            designs = tf.gather(design, rows // frame_count)
            corrected = self.correct_batch(tf.gather(frames, rows), rows % frame_count, designs)
            return first + self._group_size, outputs.scatter(
                rows, self._denormalize_frames(corrected)
            )

        _, outputs = tf.while_loop(
            lambda first, _: first < total_count,
            correct_group,
            (0, tf.TensorArray(tf.float32, total_count, element_shape=self.frame_spec.shape)),
            parallel_iterations=1,
        )
        return tf.reshape(outputs.stack(), [-1, frame_count, *self.frame_spec.shape])

    def unroll(self, seed: tf.Tensor, steps: tf.Tensor, design: tf.Tensor) -> tf.Tensor:
        """Build the rollout loop in a graph. `seed` and `design` are as for `start`.

        Returns:
            Physical fields, shape (batch, steps, x, y, field).
        """
        batch_size = tf.shape(seed)[0]
        frame_shape = seed.shape[2:]
        group_size = self._group_size

        def unroll_group(first_row: tf.Tensor, frames: tf.TensorArray) -> tuple[object, ...]:
            rows = tf.range(first_row, tf.minimum(first_row + group_size, batch_size))

            def predict_frame(index: tf.Tensor, state: State, frames: tf.TensorArray) -> object:
                frame, state = self.step(state)
                return index + 1, state, frames.scatter(rows * steps + index, frame)

            state = self.start(tf.gather(seed, rows), tf.gather(design, rows))
            state_shapes = tf.nest.map_structure(
                lambda tensor: tf.TensorShape([None, *tensor.shape[1:]]), state
            )
            *_, frames = tf.while_loop(
                lambda index, *_: index < steps,
                predict_frame,
                (0, state, frames),
                shape_invariants=(tf.TensorShape([]), state_shapes, tf.TensorShape([])),
            )
            return first_row + group_size, frames

        _, frames = tf.while_loop(
            lambda first_row, _: first_row < batch_size,
            unroll_group,
            (0, tf.TensorArray(tf.float32, batch_size * steps, element_shape=frame_shape)),
            parallel_iterations=1,
        )
        return tf.reshape(frames.stack(), [batch_size, steps, *frame_shape])

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        design = self.card.design_matrix(designs)
        if self.compiles and _should_compile(self.card):
            trace = self._compiled_rollout.trace_predictor
            return self._trace_once(trace, seed.shape[1:], design.shape[1])(seed, steps, design)
        step_spec = tf.TensorSpec([], tf.int32)
        graph = self._trace_once(self._trace_graph, self.unroll, seed.shape[1], step_spec)
        inputs = (tf.constant(seed, tf.float32), tf.constant(steps, tf.int32), tf.constant(design))
        return graph(*inputs).numpy()

    def correct_frames(self, coarse: np.ndarray, designs: ParameterBatch) -> np.ndarray:
        graph = self._trace_once(self._trace_graph, self.correct_runs, None)
        design = tf.constant(self.card.design_matrix(designs))
        return graph(tf.constant(coarse, tf.float32), design).numpy()

    def _scale_design(self, design: tf.Tensor) -> tf.Tensor:
        """Return the columns of `design` that the network takes, scaled to [−1, 1]."""
        card = self.card
        low, high = np.array(card.design_scaling, np.float32).reshape(-1, 2).T
        columns = np.array(list(map(card.design.index, card.network_design)), np.int32)
        return tf.gather((2 * design - low - high) / (high - low), columns, axis=1)

    def _denormalize_frames(self, frames: tf.Tensor) -> tf.Tensor:
        normalizer = self.frame_spec.normalizer
        frames = normalizer.denormalize_frames(frames)
        if COVERAGE_FIELD in self.card.fields:
            # No loss constrains the masked cells, so a peak could otherwise come from one.
            is_coverage = np.array(self.card.fields) == COVERAGE_FIELD
            is_inside = frames[..., is_coverage.argmax(), None] > _MIN_PREDICTED_COVERAGE
            frames = tf.where(is_inside | is_coverage, frames, self.card.read_options.fill or 0.0)
        if not self.card.non_negative:
            return frames
        # Denormalization can round zero to a small negative value.
        floor = np.where(np.isin(self.card.fields, self.card.non_negative), 0, -np.inf)
        return tf.maximum(frames, normalizer.tile_along_row(floor))

    def _trace_graph(
        self, function: Callable[..., tf.Tensor], input_length: int | None, *specs: tf.TensorSpec
    ) -> tf.types.experimental.ConcreteFunction:
        """Trace `function` of frames, then `specs`, then the design."""
        return tf.function(function, autograph=False).get_concrete_function(
            tf.TensorSpec([None, input_length, *self.frame_spec.shape]),
            *specs,
            tf.TensorSpec([None, len(self.card.design)]),
        )

    def _trace_once(
        self, trace: Callable[..., Callable[..., Any]], *arguments: object
    ) -> Callable[..., Any]:
        """Return the cached `trace(*arguments)`. Two threads cannot trace Keras layers at once."""
        key = (trace, *arguments)
        with self._tracing_lock:
            if key not in self._traces:
                self._traces[key] = trace(*arguments)
            return self._traces[key]


def _should_compile(card: Card) -> bool:
    """Return whether to roll out with XLA. A GPU needs whole batches, which the graph gives it."""
    return (
        card.architecture.has_small_ops
        and card.frame_count * math.prod(card.grid_shape) >= _MIN_COMPILED_CELL_COUNT
        and not tf.config.get_visible_devices("GPU")
    )
