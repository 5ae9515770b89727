"""The interfaces through which evaluation, calibration and search use a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.models.card import Calibration, Card
from mstm_tf.models.compatibility import (
    validate_ranges,
    validate_seed_frames,
    validate_spacing,
    validate_step_count,
)

ParameterBatch = Sequence[Mapping[str, float]]
"""Each run's `TrajectoryMetadata.parameters`."""


class Predictor(Protocol):
    """A trained model or a baseline."""

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        """Predict the frames that follow `seed`, without checking the inputs.

        Args:
            seed: Physical fields, shape (batch, time, x, y, field).
            steps: The number of frames to predict.
            designs: The parameters of each row.

        Returns:
            Physical fields, shape (batch, steps, x, y, field).
        """


class TrainedPredictor(Predictor, ABC):
    """A predictor with a card: a local network, or one on a server.

    Attributes:
        compiles: Whether local rollouts may use XLA.
    """

    card: Card
    compiles: bool = False

    @property
    @abstractmethod
    def fingerprint(self) -> str | None:
        """Identifies the weights; None if they cannot be inspected."""

    @abstractmethod
    def correct_frames(self, coarse: np.ndarray, designs: ParameterBatch) -> np.ndarray:
        """Predict fine runs with a corrector, without checking the inputs.

        Args:
            coarse: The coarse runs' physical fields, shape (batch, time, x, y, field).
            designs: The parameters of each row.

        Returns:
            Physical fields, in the shape of `coarse`.
        """

    @property
    def calibration(self) -> Calibration | None:
        """The card's prediction intervals, unless they were computed for other weights."""
        calibration = self.card.calibration
        is_current = calibration and calibration.weights_fingerprint == self.fingerprint
        return calibration if is_current else None

    def rollout(
        self, seed: np.ndarray, steps: int, designs: ParameterBatch, extrapolate: bool = False
    ) -> np.ndarray:
        """Check the inputs, and predict the frames that follow `seed`.

        Args:
            seed: Physical fields, shape (batch, time, x, y, field). The paper's network needs
                `card.window` frames; the residual network takes any number.
            steps: The number of frames to predict.
            designs: For each row, the design parameters, and `dx`, `dy` and `dt` if they varied.
            extrapolate: Allow inputs outside the trained range.

        Returns:
            Physical fields, shape (batch, steps, x, y, field).

        Raises:
            InputError: A shape or `steps` is invalid, or a parameter is missing.
            OutOfRangeError: An input is outside the trained range.
        """
        card = self.card
        if card.architecture.corrects_coarse_runs:
            raise InputError("a corrector takes no seed; use load_model(MODEL).correct_runs")
        seed_length = card.window
        if card.architecture.supports_initial_state and seed.ndim == 5:
            seed_length = max(seed.shape[1], 1)
        expected_shape = (len(designs), seed_length, *card.frame_spec.shape)
        if seed.shape != expected_shape:
            raise InputError(f"seed: expected shape {expected_shape}, got {seed.shape}")
        if steps < 1:
            raise InputError(f"steps must be at least 1, got {steps}")
        if not extrapolate:
            hint = "; extrapolate=True allows it"
            validate_step_count(card, "steps", steps, hint)
            for index, parameters in enumerate(designs):
                validate_ranges(card, f"designs[{index}]", parameters, hint)
                validate_spacing(card, f"designs[{index}]", parameters, hint)
                validate_seed_frames(card, f"seed[{index}]", seed[index], hint)
        return self.predict_frames(seed, steps, designs)
