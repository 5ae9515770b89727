"""The windows of each training step, as a function of the random seed and the step alone.

An epoch cuts every run into segments of consecutive windows, shuffles the segments and concatenates
them, so it covers each window once. A step is a (row, unroll) block of that sequence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

_MEAN_SEGMENT_LENGTH = 16
"""The frames between resets to the truth. Longer rollouts drift too far to learn from."""


class InputMode(IntEnum):
    """What an autoregressive row gives the network at a window."""

    PREDICTION = 0
    """Its own last prediction."""
    TRUTH = 1
    """The true frame, with the recurrent state kept."""
    RESET = 2
    """The true frame, with a new recurrent state."""


class WindowBlock(NamedTuple):
    """The windows of one step, as arrays (row, unroll). Padding repeats a window with weight 0."""

    run_index: np.ndarray
    first_frame: np.ndarray
    input_mode: np.ndarray
    weight: np.ndarray


@dataclass
class WindowSampler:
    """The order of the training windows.

    Attributes:
        run_lengths: The frame count of each run.
        input_length: The frames in a window before its target; 0 for a corrector.
        batch_size: The rows of a batch, over all replicas.
        unroll: The windows in each row of a batch.
        is_autoregressive: Whether each row continues from the previous step. Otherwise the rows of
            a batch are consecutive windows, which share most of their frames.
        seed_length: The true frames that may seed an autoregressive segment, as in a rollout.
        seed: The random seed.
    """

    run_lengths: Sequence[int]
    input_length: int
    batch_size: int
    unroll: int
    is_autoregressive: bool
    seed_length: int
    seed: int

    def __post_init__(self) -> None:
        self._cached_epoch: tuple[int, np.ndarray] | None = None

    @cached_property
    def window_count(self) -> int:
        """The windows in one epoch."""
        return sum(length - self.input_length for length in self.run_lengths)

    @property
    def steps_per_epoch(self) -> int:
        """The steps that cover each window once."""
        return -(-self.window_count // (self.batch_size * self.unroll))

    @property
    def windows_per_step(self) -> float:
        """The mean over an epoch, which excludes the padding of its last batch."""
        return self.window_count / self.steps_per_epoch

    def get_block(self, step: int) -> WindowBlock:
        """Return the windows of `step` (from 0)."""
        epoch, step_in_epoch = divmod(step, self.steps_per_epoch)
        cached = self._cached_epoch
        if not cached or cached[0] != epoch:
            cached = (epoch, self._sample_epoch(epoch))
            self._cached_epoch = cached
        return WindowBlock(*cached[1][:, step_in_epoch])

    def _sample_epoch(self, epoch: int) -> np.ndarray:
        """Return the members of `WindowBlock` for all steps, shape (4, step, row, unroll)."""
        generator = np.random.default_rng([self.seed, epoch])
        segments = []
        for run_index, length in enumerate(self.run_lengths):
            for starts in self._split_run(length, generator):
                input_modes = self._sample_input_modes(starts, generator)
                run_indices = np.full_like(starts, run_index)
                segments.append(np.stack([run_indices, starts, input_modes, np.ones_like(starts)]))
        windows = np.concatenate(
            [segments[i] for i in generator.permutation(len(segments))], axis=1
        )
        padding = self.steps_per_epoch * self.batch_size * self.unroll - self.window_count
        windows = np.pad(windows, [(0, 0), (0, padding)], mode="edge")
        windows[2:, self.window_count :] = [[InputMode.RESET], [0]]
        if not self.is_autoregressive:
            return windows.reshape(4, -1, self.batch_size, self.unroll)
        rows = windows.reshape(4, self.batch_size, -1, self.unroll)
        rows[2, :, 0, 0] = InputMode.RESET
        return rows.swapaxes(1, 2)

    def _split_run(self, length: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Return the first frame of each window of a run, in segments."""
        starts = np.arange(length - self.input_length, dtype=np.int32)
        if self.is_autoregressive:
            is_boundary = generator.random(len(starts) - 1) < 1 / _MEAN_SEGMENT_LENGTH
            return np.split(starts, np.flatnonzero(is_boundary) + 1)
        # Long segments share more frames; short ones put more runs in a batch.
        segment_length = max(self.batch_size // 8, 4) if self.input_length else 1
        return np.array_split(starts, -(-len(starts) // segment_length))

    def _sample_input_modes(self, starts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        input_modes = np.full_like(starts, InputMode.PREDICTION)
        # Half of the segments at a run's start are seeded, and half use its first frame alone.
        if starts[0] == 0 and generator.random() < 0.5:
            input_modes[: self.seed_length] = InputMode.TRUTH
        input_modes[0] = InputMode.RESET
        return input_modes
