"""Choosing the trials that a search reports, and those that it verifies in the solver."""

from collections.abc import Sequence

import numpy as np

from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.space import DesignSpace

_RANKING_LENGTH = 20
"""The designs that a search for one objective reports."""


def select_reported_trials(
    space: DesignSpace, problem: OptimizationProblem, trials: Sequence[Trial]
) -> list[Trial]:
    """Return the best distinct feasible `trials`, or the Pareto front of several objectives."""
    if len(problem.objectives) > 1:
        return space.remove_duplicates(problem.find_pareto_front(trials))
    return space.remove_duplicates(problem.rank_feasible_trials(trials), _RANKING_LENGTH)


def select_verification_designs(
    space: DesignSpace,
    problem: OptimizationProblem,
    ranking: Sequence[Trial],
    count: int,
) -> list[Trial]:
    """Select `count` distinct trials from `ranking`, with increasing constraint margins.

    The best designs lie on the constraints, where one small bias would make them all infeasible.
    So the first is feasible as predicted, and the last even at the ends of its intervals.
    """
    selected: list[Trial] = []
    remaining = [trial for trial in ranking if not trial.predicted.failure]
    for margin in np.linspace(0, 1, min(count, len(remaining))):
        if remaining:
            with_margin = (t for t in remaining if _has_margin(problem, t, margin))
            selected.append(next(with_margin, remaining[0]))
            remaining = [t for t in remaining if not space.is_near_duplicate(t, selected[-1])]
    return selected


def _has_margin(problem: OptimizationProblem, trial: Trial, margin: float) -> bool:
    """Return whether the constraints hold over the fraction `margin` of each interval."""
    for constraint in problem.constraints:
        value = trial.predicted[constraint.name]
        excess = np.nan_to_num(trial.get_bounds(constraint.name)[constraint.is_upper_bound] - value)
        if constraint.compute_violation(value + margin * float(excess)):
            return False
    return True
