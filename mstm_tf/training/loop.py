"""The training loop: step, validate, save checkpoints, and stop cleanly on a signal."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from mstm_tf.core.errors import DivergenceError, TrainingInterrupted
from mstm_tf.data.dataset import Dataset
from mstm_tf.models.base import Budget
from mstm_tf.training.progress import ProgressLogger
from mstm_tf.training.run_directory import RunDirectory
from mstm_tf.training.trainer import Trainer
from mstm_tf.training.validation import Validator

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_SAVED_PARAMETERS_PER_SECOND = 1e6
"""Saving this many for each second of training costs about 3% of it, on a disk of 400 MB/s."""
_MAX_VALIDATIONS_BY_EPOCH = 100
_VALIDATIONS_PER_MINUTE = 3
_VALIDATION_COUNT_BOUNDS_BY_TIME = (2, 30)


@dataclass(frozen=True)
class Stage:
    """The training of one network: a fold's, or the final one.

    Attributes:
        label: Names a fold in the progress; empty for the final network.
        budget_fraction: The part of the run's budget that it gets.
        epoch_fraction: The part of a pass over `dataset` that counts as one epoch of the budget.
    """

    directory: RunDirectory
    dataset: Dataset
    budget_fraction: float = 1
    label: str = ""
    epoch_fraction: float = 1


class TrainingLoop:
    """Trains a `stage` until its budget is used or validation stops improving.

    It resumes from the stage's checkpoint, if there is one.

    Args:
        checkpoint_seconds: The maximum time between checkpoints.
    """

    def __init__(
        self,
        trainer: Trainer,
        validator: Validator,
        stage: Stage,
        budget: Budget,
        checkpoint_seconds: float,
    ) -> None:
        self._trainer = trainer
        self._validator = validator
        self._stage = stage
        self._run_directory = stage.directory
        self._epochs = stage.budget_fraction * (budget.epochs or 0)
        self._minutes = stage.budget_fraction * (budget.minutes or math.inf)
        self._checkpoint_seconds = checkpoint_seconds
        trainer.select_dataset(stage.dataset)
        self._steps_per_epoch = math.ceil(stage.epoch_fraction * trainer.sampler.steps_per_epoch)
        # A large model's checkpoint is too slow to write at every validation.
        parameter_count = trainer.surrogate.network.count_params()
        self._min_checkpoint_seconds = parameter_count / _SAVED_PARAMETERS_PER_SECOND
        self.history = stage.directory.read_checkpoint(trainer.restore_state)
        self.history.set_budget(str(budget))

    @property
    def progress(self) -> float:
        """The fraction of the budget that is used."""
        if self._epochs:
            return self._trainer.step_count / (self._epochs * self._steps_per_epoch)
        return min(self.history.seconds / (60 * self._minutes), 1)

    @property
    def is_finished(self) -> bool:
        """Whether the budget is used, or validation has stopped improving."""
        # A model with a fixed number of epochs stays on plateaus, so a flat curve proves nothing.
        stops_early = not self._trainer.surrogate.card.architecture.default_epochs
        return self.progress >= 1 or (stops_early and self.history.has_converged)

    def run_training(self) -> None:
        """Train until `is_finished`. All workers must call it together.

        Raises:
            DivergenceError: The loss or the weights are not finite.
            TrainingInterrupted: A worker received SIGTERM or SIGINT. A checkpoint was saved.
        """
        trainer = self._trainer
        history = self.history
        cluster = trainer.cluster
        log_directory = self._run_directory.path / "logs" if cluster.is_chief else None
        logger = ProgressLogger(
            log_directory, self.progress, trainer.sampler.windows_per_step, self._stage.label
        )
        with closing(logger), _defer_signals() as received_signals:
            start_time = None
            saved_seconds = history.seconds
            while not self.is_finished:
                validation_index = self._get_validation_index()
                loss, learning_rate = trainer.train_step(self.progress)
                self._validate_finite(math.isfinite(loss))
                # The clock starts after the first step, which includes tracing.
                start_time = start_time or time.monotonic() - history.seconds
                # All workers must take the same branches, so they use the chief's clock.
                elapsed = time.monotonic() - start_time if cluster.is_chief else 0
                flags = [number in received_signals for number in _STOP_SIGNALS]
                history.seconds, *counts = cluster.all_reduce_sum([elapsed, *flags]).tolist()
                stop_signal = next((n for n, count in zip(_STOP_SIGNALS, counts) if count), None)

                should_validate = (
                    self.progress >= 1 or self._get_validation_index() > validation_index
                )
                logger.log_step(
                    trainer.step_count, self.progress, loss, learning_rate, should_validate
                )
                interval = self._checkpoint_seconds
                if should_validate:
                    self._run_validation(logger)
                    interval = min(interval, self._min_checkpoint_seconds)
                should_save = (
                    stop_signal or self.is_finished or history.seconds - saved_seconds >= interval
                )
                if should_save:
                    self._validate_finite(trainer.has_finite_weights())
                    self._run_directory.write_checkpoint(trainer.get_state(), history)
                    saved_seconds = history.seconds
                if should_validate or should_save:
                    logger.reset_interval()
                if stop_signal:
                    # No worker may exit before the chief has saved.
                    cluster.wait_for_workers()
                    raise TrainingInterrupted(
                        stop_signal,
                        f"Stopped at step {trainer.step_count} and saved. "
                        "Repeat the command to resume.",
                    )

    def _get_validation_index(self) -> int:
        """Return a counter that increases whenever a validation is due."""
        if self._epochs:
            epochs_per_validation = math.ceil(self._epochs / _MAX_VALIDATIONS_BY_EPOCH)
            steps_per_validation = self._steps_per_epoch * epochs_per_validation
            return self._trainer.step_count // steps_per_validation
        count = round(_VALIDATIONS_PER_MINUTE * self._minutes)
        index = int(self.progress * np.clip(count, *_VALIDATION_COUNT_BOUNDS_BY_TIME))
        doubling_count = math.log2(1 + self._trainer.step_count / self._steps_per_epoch)
        return index + int(self._trainer.method.validations_per_doubling * doubling_count)

    def _run_validation(self, logger: ProgressLogger) -> None:
        trainer = self._trainer
        step = trainer.step_count
        with trainer.average.swap_weights():
            result = self._validator(self._stage.dataset)
            score = result.scores["mse"]
            self._run_directory.write_weights_if_best(trainer.iterate_weights(), step, score)
        self.history.validations.append((step, score))
        logger.log_validation(step, result, trainer.surrogate.card.fields)

    def _validate_finite(self, is_finite: bool) -> None:
        if not is_finite:
            raise DivergenceError(
                f"{self._run_directory.path}: the loss is not finite at step "
                f"{self._trainer.step_count}; the last checkpoint is intact. Try a lower "
                "--learning-rate, with another --out"
            )


@contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Record the stop signals in the yielded list. A second SIGINT interrupts immediately."""
    received_signals: list[int] = []

    def record_signal(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received_signals:
            raise KeyboardInterrupt
        received_signals.append(number)

    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous_handlers = {number: signal.signal(number, record_signal) for number in numbers}
    try:
        yield received_signals
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
