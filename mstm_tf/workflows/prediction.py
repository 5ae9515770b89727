"""The workflow of `rollout`: build the initial condition, validate it, and predict."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.prediction.initial_conditions import create_from_design, create_from_run, find_seed_run
from mstm_tf.prediction.model import Model, get_converged_run
from mstm_tf.serving.signatures import MAX_REPLY_VALUES


class RolloutResult(NamedTuple):
    """A predicted run, how many of its frames are seeds, and the source run if it is as long."""

    prediction: Trajectory
    seed_length: int
    truth: LazyTrajectory | None


def run_rollout(
    model: Model,
    source: Path | None,
    run_name: str | None,
    design: Mapping[str, float],
    steps: int | None,
    extrapolate: bool,
) -> RolloutResult:
    """Predict one run, from the first frames of `source` or else from `design`. See `rollout`."""
    card = model.card
    run = find_seed_run(card, source, run_name) if source else None
    if card.architecture.corrects_coarse_runs and steps:
        raise InputError("--steps: a corrector predicts each frame of its coarse run")
    if run and card.architecture.corrects_coarse_runs:
        condition = create_from_run(card, run, 1, design, "--design")
        run = None
    elif run:
        frame_count = len(run.times)
        if frame_count < card.window and not card.architecture.supports_initial_state:
            raise InputError(
                f"{source}: has {frame_count} frames, but the model needs {card.window}"
            )
        seed_length = card.window if frame_count >= card.window else 1
        condition = create_from_run(card, run, seed_length, design, "--design")
        if frame_count > card.window:
            steps = (
                steps
                or (frame_count if extrapolate else min(frame_count, card.frame_count))
                - seed_length
            )
    else:
        condition = create_from_design(card, model.experiment, design)
    if condition.seed_length:
        condition = condition.with_step_count(steps or condition.step_count)
    max_steps = MAX_REPLY_VALUES // math.prod(card.frame_spec.shape)
    if condition.step_count > max_steps:
        raise InputError(f"--steps is limited to {max_steps} (2 GiB of frames) for this model")
    if not extrapolate:
        model.validate_conditions([condition])
    (prediction,) = model.map_predictions(get_converged_run, [condition])
    truth = run if run and len(run.times) >= len(prediction.times) else None
    return RolloutResult(prediction, condition.seed_length, truth)
