"""Whether a run belongs to the problem, and lies in the ranges, that a model was trained on."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InvalidDesignError, OutOfRangeError
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata, select_fields
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_ranges, validate_seed_frames, validate_spacing
from mstm_tf.models.ranges import SPACING_TOLERANCE

_MAX_INITIAL_STATE_ERROR = 0.01
"""The largest normalized RMS difference of a field from the problem's own initial state."""


def validate_run(
    card: Card, source: object, run: TrajectoryMetadata, seed: np.ndarray, hint: str
) -> None:
    """Check that a run from a file is like those that the model was trained on.

    Args:
        source: Starts the error message.
        run: Has the run's own description, in the model's units.
        seed: Its first frames, with the model's fields; shape (time, x, y, field).
        hint: Ends the error message.

    Raises:
        OutOfRangeError: Its parameters, spacing, boundaries, solver settings or seed frames differ.
    """
    validate_ranges(card, source, run.parameters, hint)
    validate_seed_frames(card, source, seed, hint)
    difference = _find_boundary_difference(card.description, run.description)
    if card.description.recipe:
        difference = difference or _find_problem_difference(card, run, seed[0])
    else:
        validate_spacing(card, source, run.parameters, hint)
    if difference:
        raise OutOfRangeError(f"{source}: {difference}{hint}")


def validate_coarse_run(card: Card, source: object, run: Trajectory, hint: str) -> None:
    """Do as `validate_run`, for a corrector's coarse `run`."""
    coarse_recipe = card.coarse and card.coarse.recipe
    description = msgspec.structs.replace(card.description, recipe=coarse_recipe)
    validate_run(
        msgspec.structs.replace(card, description=description), source, run, run.frames, hint
    )


def _find_boundary_difference(expected: Description, actual: Description) -> str | None:
    for side, kind in actual.boundaries.items():
        if expected.boundaries.get(side, kind) != kind:
            return f"its {side} boundary is {kind}, but the model's is {expected.boundaries[side]}"
    return None


def _find_problem_difference(
    card: Card, run: TrajectoryMetadata, first_frame: np.ndarray
) -> str | None:
    """Compare `run` with what the model's built-in problem gives for the same design."""
    if not (recipe := card.description.recipe):
        return None
    experiment = Experiment(recipe)
    if run.description.recipe and _get_physics(Experiment(run.description.recipe)) != _get_physics(
        experiment
    ):
        return "was simulated with another problem, solver grid or strength than the model's runs"
    # A parameter that a file omits was constant in training.
    defaults = {name: float(np.mean(card.ranges[name])) for name in experiment.problem.ranges}
    design = {name: run.design.get(name, default) for name, default in defaults.items()}
    try:
        expected = experiment.outline(design)
    except InvalidDesignError as error:
        return str(error)
    if difference := _find_spacing_difference(expected.grid_spacing._asdict(), run.parameters):
        return difference
    if run.times[0] != expected.times[0]:
        return None
    initial = select_fields(experiment.initial(design), expected.fields, card.fields)
    errors = np.sqrt(
        np.mean(((first_frame - initial) / card.frame_spec.normalizer.span) ** 2, (0, 1))
    )
    if errors.max() > _MAX_INITIAL_STATE_ERROR:
        field = card.fields[errors.argmax()]
        return f"its initial {field} is not that of the model's problem at the same design"
    return None


def _find_spacing_difference(
    expected: Mapping[str, float], actual: Mapping[str, float]
) -> str | None:
    for name, value in expected.items():
        if not math.isclose(actual.get(name, value), value, rel_tol=SPACING_TOLERANCE):
            return f"{name} is {actual[name]:.4g}, but the model's problem has {value:.4g} here"
    return None


def _get_physics(experiment: Experiment) -> tuple[object, ...]:
    """Return what determines the frames of a design, whatever the file's comments and ranges."""
    problem = msgspec.structs.replace(
        experiment.problem, name="_", ranges={}, gauges={}, regions={}
    )
    return problem, experiment.recipe.cells, experiment.recipe.strength
