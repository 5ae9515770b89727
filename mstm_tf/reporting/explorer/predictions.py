"""Predicting the explorer's runs: whole, or only as far as the frame that the page shows."""

from collections.abc import Mapping
from dataclasses import replace

from mstm_tf.analysis.estimation import Estimator
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.prediction.batches import BatchPredictor, Prediction
from mstm_tf.prediction.initial_conditions import (
    InitialCondition,
    create_from_design,
    create_from_run,
)
from mstm_tf.prediction.model import Model, get_converged_run

type Start = LazyTrajectory | Mapping[str, float]
"""A run whose first frames are the seed, or a design of the model's problem."""


def predict_whole_run(model: Model, start: Start) -> tuple[Prediction, int]:
    """Return the predicted run with its quantities, and the number of its seed frames."""
    condition = _create_condition(model, start)
    return next(model.map_estimates(get_converged_run, [condition])), condition.seed_length


def predict_first_frames(model: Model, start: Start, frame_count: int) -> Trajectory:
    """Return the first `frame_count` frames, or one more than the seed, and skip the quantities."""
    condition = _create_condition(model, start)
    times = condition.metadata.times[: max(frame_count, condition.seed_length + 1)]
    condition = replace(condition, metadata=replace(condition.metadata, times=times))
    if read_coarse := condition.read_coarse:

        def read_first_coarse_frames() -> Trajectory:
            coarse = read_coarse()
            return coarse.with_frames(coarse.frames[: len(times)], times=times)

        condition = replace(condition, read_coarse=read_first_coarse_frames)
    batches = BatchPredictor(model.predictor, {}, Estimator())
    return next(batches.map_conditions(get_converged_run, [condition], model.is_in_range)).run


def _create_condition(model: Model, start: Start) -> InitialCondition:
    card = model.card
    if isinstance(start, LazyTrajectory):
        seed_length = 1 if card.architecture.supports_initial_state else card.window
        return create_from_run(card, start, seed_length, {}, "--designs")
    return create_from_design(card, model.experiment, start)
