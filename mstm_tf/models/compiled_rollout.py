"""The rollout loop as one XLA program, which on a CPU is faster than a graph."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from mstm_tf.framework import tf
from mstm_tf.models.base import State


class CompiledRollout:
    """Predicts each row of a batch on its own, on all cores.

    XLA compiles for fixed shapes, in about two seconds. The program takes one row, and writes into
    a buffer of `capacity` frames, so that one compilation serves every batch size and step count.

    Args:
        start: `Surrogate.start`.
        step: `Surrogate.step`.
        capacity: The most steps of one call of the program.
    """

    def __init__(
        self,
        start: Callable[[tf.Tensor, tf.Tensor], State],
        step: Callable[[State], tuple[tf.Tensor, State]],
        capacity: int,
    ) -> None:
        self._step = step
        self._capacity = capacity
        self._start = tf.function(start, autograph=False)
        self._advance = tf.function(self._build_loop, autograph=False, jit_compile=True)

    def trace_predictor(
        self, seed_shape: tuple[int, ...], design_size: int
    ) -> Callable[[np.ndarray, int, np.ndarray], np.ndarray]:
        """Return a thread-safe function of the seed, the step count and the design.

        It maps physical fields (batch, *`seed_shape`) and a design (batch, `design_size`) to the
        frames that follow them, shape (batch, step, x, y, field).
        """
        start = self._start.get_concrete_function(
            tf.TensorSpec([1, *seed_shape]), tf.TensorSpec([1, design_size])
        )
        state = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape), start.structured_outputs)
        advance = self._advance.get_concrete_function(state, tf.TensorSpec([], tf.int32))
        return partial(self._predict_frames, start, advance)

    def _predict_frames(
        self, start: Callable, advance: Callable, seed: np.ndarray, steps: int, design: np.ndarray
    ) -> np.ndarray:
        frames = np.empty((len(seed), steps, *seed.shape[2:]), np.float32)

        def predict_row(row: int) -> None:
            state = start(*(tf.constant(array[[row]], tf.float32) for array in (seed, design)))
            for first in range(0, steps, self._capacity):
                step_count = min(steps - first, self._capacity)
                buffer, state = advance(state, tf.constant(step_count, tf.int32))
                frames[row, first : first + step_count] = np.asarray(buffer)[:step_count]

        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            list(executor.map(predict_row, range(len(seed))))
        return frames

    def _build_loop(self, state: State, step_count: tf.Tensor) -> tuple[tf.Tensor, State]:
        def predict_frame(index: tf.Tensor, state: State, frames: tf.TensorArray) -> object:
            frame, state = self._step(state)
            return index + 1, state, frames.write(index, frame[0])

        _, state, frames = tf.while_loop(
            lambda index, *_: index < step_count,
            predict_frame,
            (0, state, tf.TensorArray(tf.float32, self._capacity)),
        )
        return frames.stack(), state
