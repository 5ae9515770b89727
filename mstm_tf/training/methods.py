"""Training methods: each has an order of windows, a learning rate schedule and a loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mstm_tf.analysis.masking import apply_weights, compute_cell_weights
from mstm_tf.framework import keras, tf
from mstm_tf.models.base import NetworkSpec, TrainingConfig
from mstm_tf.models.card import Card
from mstm_tf.models.quiescence import compute_quiescence_loss
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.training.input_pipeline import Batch
from mstm_tf.training.sampler import InputMode, WindowSampler

Carry = Any
"""The state that each batch row keeps between steps: a nest of tensors (row, ...)."""


class TrainingMethod(ABC):
    """By default: Adam at a constant learning rate, with no carry and no weight average."""

    average_fraction: ClassVar[float] = 0
    """The fraction of the steps so far that the weight average covers."""
    validations_per_doubling: ClassVar[int] = 0
    """Further validations under a budget in minutes, each time that the step count doubles."""

    def __init__(self, spec: NetworkSpec, config: TrainingConfig) -> None:
        self.spec = spec
        self.config = config
        self.normalizer = spec.frame_spec.normalizer

    @abstractmethod
    def create_sampler(self, run_lengths: Sequence[int]) -> WindowSampler:
        """Return the order of the windows, for runs of `run_lengths` frames."""

    @abstractmethod
    def compute_loss(
        self, surrogate: Surrogate, batch: Batch, carry: Carry
    ) -> tuple[tf.Tensor, Carry]:
        """Return this replica's term of the batch loss, and the carry for the next step."""

    def get_learning_rate(self, step: int, progress: float) -> float:
        """Return the rate at `step` (from 0), with the fraction `progress` of the budget used."""
        return self.config.learning_rate

    def uses_muon(self, variable: keras.Variable) -> bool:
        """Return whether Muon updates `variable`, instead of Adam."""
        return False

    def compute_squared_errors(self, prediction: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """Return the squared errors of normalized frames, whose mean excludes masked cells."""
        weights = compute_cell_weights(self.spec.frame_spec, target)
        return apply_weights(tf.math.squared_difference(prediction, target), weights)

    def create_carry(self, surrogate: Surrogate, row_count: int) -> Carry:
        """Return the carry of `row_count` rows before the first step."""
        return []

    def _create_shuffled_sampler(
        self, run_lengths: Sequence[int], input_length: int
    ) -> WindowSampler:
        """Return a sampler whose rows do not continue from one step to the next."""
        return WindowSampler(
            run_lengths,
            input_length=input_length,
            batch_size=self.config.batch_size,
            unroll=1,
            is_autoregressive=False,
            seed_length=0,
            seed=self.config.seed,
        )


class TeacherForcing(TrainingMethod):
    """The paper's method: the MSE of one step from a window of true frames."""

    def create_sampler(self, run_lengths: Sequence[int]) -> WindowSampler:
        return self._create_shuffled_sampler(run_lengths, input_length=self.spec.window)

    def compute_loss(
        self, surrogate: Surrogate, batch: Batch, carry: Carry
    ) -> tuple[tf.Tensor, Carry]:
        frames = self.normalizer.normalize_frames(batch.frames)
        windows = batch.windows[:, 0]
        # A segment's last frame is only a target, and need not be encoded.
        input_indices, positions = tf.unique(tf.reshape(windows[:, :-1], [-1]))
        prediction = surrogate.network.predict_windows(
            tf.gather(frames, input_indices), tf.reshape(positions, [-1, self.spec.window])
        )
        squares = self.compute_squared_errors(prediction, tf.gather(frames, windows[:, -1]))
        return tf.reduce_sum(tf.reduce_mean(squares, [1, 2, 3]) * batch.weight[:, 0]), carry


class MuonTraining(TrainingMethod):
    """Muon with a decaying learning rate and a weight average, on a weighted RMS error."""

    average_fraction = 0.03
    _WARMUP_STEPS = 60
    _PLATEAU_STEPS = 2000
    """After this step the rate also falls as 1/√step: longer runs have lower optimal rates."""

    def __init__(self, spec: NetworkSpec, config: TrainingConfig) -> None:
        super().__init__(spec, config)
        # The geometric mean of min–max scaling, which neglects fields with hot spots, and
        # standardization.
        relative_deviation = np.array(self.normalizer.deviation) / self.normalizer.span
        weights = 1 / np.sqrt(np.maximum(relative_deviation, 0.01))
        self._field_weights = self.normalizer.tile_along_row(weights / weights.mean())

    def get_learning_rate(self, step: int, progress: float) -> float:
        factor = min(
            (step + 1) / self._WARMUP_STEPS, 1, math.sqrt(self._PLATEAU_STEPS / (step + 1))
        )
        return self.config.learning_rate * factor * (1 - progress)

    def uses_muon(self, variable: keras.Variable) -> bool:
        # The columns of an output layer are fields, not interchangeable features.
        return len(variable.shape) > 1 and "output" not in variable.path

    def compute_row_errors(self, prediction: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """Return the error of each normalized frame (row, x, y, field), shape (row,)."""
        squares = self.compute_squared_errors(prediction, target) * self._field_weights
        # The root keeps the large error of a long rollout from dominating the other rows.
        return tf.sqrt(tf.reduce_mean(squares, [1, 2, 3]) + 1e-10)

    def mirror_odd_rows(self, frames: tf.Tensor, row_index: tf.Tensor) -> tf.Tensor:
        """Reflect every second row of physical `frames` (row, x, y, field) in y, if enabled."""
        if not self.config.mirrors_runs:
            return frames
        frame_spec = self.spec.frame_spec
        is_odd = np.arange(len(frame_spec.fields)) == frame_spec.get_field_index("velocity_y")
        mirrored = tf.reverse(frames, [2]) * self.normalizer.tile_along_row(1 - 2 * is_odd)
        return _select_rows(row_index % 2 == 1, mirrored, frames)


class CorrectionTraining(MuonTraining):
    """Each row is one frame, which the network predicts from the same frame of the coarse run."""

    # It stops long before its budget ends, so these two stand in for the learning rate's decay.
    average_fraction = 0.2
    _PLATEAU_STEPS = 300
    # It can overfit within seconds.
    validations_per_doubling = 2

    def create_sampler(self, run_lengths: Sequence[int]) -> WindowSampler:
        return self._create_shuffled_sampler(run_lengths, input_length=0)

    def compute_loss(
        self, surrogate: Surrogate, batch: Batch, carry: Carry
    ) -> tuple[tf.Tensor, Carry]:
        coarse, target = (
            self.mirror_odd_rows(tf.gather(frames, batch.windows[:, 0, 0]), batch.row_index)
            for frames in (batch.coarse_frames, batch.frames)
        )
        prediction = surrogate.correct_batch(coarse, batch.first_frame[:, 0], batch.design[:, 0])
        errors = self.compute_row_errors(prediction, self.normalizer.normalize_frames(target))
        return tf.reduce_sum(errors * batch.weight[:, 0]), carry


class AutoregressiveTraining(MuonTraining):
    """Each row advances along a run on its own predictions, and so learns to correct its errors."""

    _QUIESCENCE_WEIGHT = 10

    def create_sampler(self, run_lengths: Sequence[int]) -> WindowSampler:
        return WindowSampler(
            run_lengths,
            input_length=1,
            batch_size=self.config.batch_size,
            unroll=self.config.unroll,
            is_autoregressive=True,
            seed_length=self.spec.window,
            seed=self.config.seed,
        )

    def create_carry(self, surrogate: Surrogate, row_count: int) -> Carry:
        seed = tf.zeros([row_count, 1, *self.spec.frame_spec.shape])
        return surrogate.start(seed, tf.zeros([row_count, len(surrogate.card.design)]))

    def compute_loss(
        self, surrogate: Surrogate, batch: Batch, carry: Carry
    ) -> tuple[tf.Tensor, Carry]:
        loss = 0.0
        state = carry
        for index in range(self.config.unroll):
            true_input, target = (
                self.mirror_odd_rows(tf.gather(batch.frames, indices), batch.row_index)
                for indices in tf.unstack(batch.windows[:, index], axis=1)
            )
            input_mode = batch.input_mode[:, index]
            reset_state = surrogate.start(true_input[:, None], batch.design[:, index])
            state = _select_rows(input_mode == InputMode.RESET, reset_state, state)
            state["frame"] = _select_rows(
                input_mode == InputMode.PREDICTION, state["frame"], reset_state["frame"]
            )
            prediction, state = surrogate.network.step(state)
            target = self.normalizer.normalize_frames(target)
            errors = self.compute_row_errors(prediction, target)
            if self.spec.constraints.reach:
                penalty = compute_quiescence_loss(self.spec.frame_spec, prediction, target)
                errors += self._QUIESCENCE_WEIGHT * penalty
            loss += tf.reduce_sum(errors * batch.weight[:, index])
        return loss, state


TRAINING_METHODS: dict[str, type[TrainingMethod]] = {
    "teacher_forcing": TeacherForcing,
    "autoregressive": AutoregressiveTraining,
    "correction": CorrectionTraining,
}


def create_training_method(card: Card) -> TrainingMethod:
    """Return the method that the card's architecture names, with the card's settings."""
    method_class = TRAINING_METHODS[card.architecture.training_method]
    return method_class(card.network_spec, card.provenance.training)


def _select_rows(condition: tf.Tensor, if_true: Carry, if_false: Carry) -> Carry:
    return tf.nest.map_structure(
        lambda x, y: tf.raw_ops.Select(condition=condition, x=x, y=y), if_true, if_false
    )
