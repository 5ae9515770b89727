"""Progress during training: a progress bar, and scalars and images in TensorBoard."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from mstm_tf.framework import tf
from mstm_tf.reporting.field_plots import render_comparison_strip
from mstm_tf.reporting.figures import MAX_FIELDS
from mstm_tf.training.validation import ValidationResult

_LOG_INTERVAL_SECONDS = 2.0
# TensorBoard expands only the first two groups by name, which should be the curves.
_IMAGE_GROUP = "validation: truth, prediction, error"
_IMAGE_LEGEND = "Rows: truth, prediction, error (red is too high). Time runs from left to right."


class ProgressLogger:
    """Reports training progress.

    Args:
        log_directory: For TensorBoard. None, as on workers other than the chief, disables output.
        progress: The fraction of the budget that was used before this call of `fit`.
        windows_per_step: Converts steps to windows, for the throughput.
        label: Names a fold.
    """

    def __init__(
        self, log_directory: Path | None, progress: float, windows_per_step: float, label: str = ""
    ) -> None:
        self._is_enabled = bool(log_directory)
        self._windows_per_step = windows_per_step
        self._progress = progress
        self._label = label and f"{label}, "
        self._validation_text = ""
        self._writer = (
            tf.summary.create_file_writer(str(log_directory), flush_millis=10_000)
            if log_directory
            else tf.summary.create_noop_writer()
        )
        self._bar = tqdm(
            desc=label or "fit",
            total=1,
            initial=min(progress, 1),
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            disable=None if log_directory else True,
        )
        self.reset_interval()

    def reset_interval(self) -> None:
        """Start a new logging interval, which excludes the time spent outside training steps."""
        self._losses: list[float] = []
        self._interval_start = time.monotonic()

    def log_step(
        self, step: int, progress: float, loss: float, learning_rate: float, flush: bool
    ) -> None:
        """Record a step. The mean loss is written every few seconds, and if `flush` is set."""
        self._losses.append(loss)
        self._progress = progress
        seconds = time.monotonic() - self._interval_start
        if not flush and seconds < _LOG_INTERVAL_SECONDS:
            return
        mean_loss = sum(self._losses) / len(self._losses)
        throughput = len(self._losses) * self._windows_per_step / seconds
        scalars = {
            "loss": mean_loss,
            "learning_rate": learning_rate,
            "windows_per_second": throughput,
        }
        self._write_scalars("training", scalars, step)
        postfix = f"loss {mean_loss:.3g}, {throughput:.0f} windows/s{self._validation_text}"
        self._bar.set_postfix_str(postfix, refresh=False)
        self._bar.update(progress - self._bar.n)
        self.reset_interval()

    def log_validation(self, step: int, result: ValidationResult, fields: Sequence[str]) -> None:
        """Record the scores of a validation, and an image of each of `fields`."""
        self._validation_text = f", validation MSE {result.scores['mse']:.2e}"
        self._write_scalars("validation", result.scores, step)
        if self._is_enabled and result.example:
            with self._writer.as_default(step):
                for index, name in enumerate(fields[:MAX_FIELDS]):
                    image = render_comparison_strip(
                        *(frames[..., index] for frames in result.example)
                    )
                    tf.summary.image(
                        f"{_IMAGE_GROUP}/{name}", image[None], description=_IMAGE_LEGEND
                    )
        self._writer.flush()
        # Output that is not a terminal gets lines instead of the bar.
        if self._is_enabled and self._bar.disable:
            print(
                f"{self._progress:4.0%}     {self._label}step {step}{self._validation_text}",
                flush=True,
            )

    def close(self) -> None:
        """Finish the bar and flush the logs."""
        self._bar.close()
        self._writer.close()

    def _write_scalars(self, group: str, values: Mapping[str, float], step: int) -> None:
        with self._writer.as_default(step):
            for name, value in values.items():
                if math.isfinite(value):
                    tf.summary.scalar(f"{group}/{name}", value)
