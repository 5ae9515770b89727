"""Replacing the screened predictions of a search's best designs with the model's most accurate.

Screening predicts from the design parameters alone, hundreds of times faster than a coarse run or
a rollout. Its error is smooth, so it moves a constraint's boundary more than it reorders designs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.selection import select_reported_trials, select_verification_designs
from mstm_tf.search.space import DesignSpace, EvaluateDesigns


def refine_trials(
    space: DesignSpace,
    problem: OptimizationProblem,
    screened: Sequence[Trial],
    evaluate_designs: EvaluateDesigns,
    verify_count: int,
) -> dict[Trial, Trial] | None:
    """Evaluate the `screened` trials that a search would verify or report.

    Each result corrects the trials near it, which can change the selection, so the designs to
    verify are selected again until all of them have been evaluated.

    Returns:
        The new trial for each screened one that was evaluated. None if one is censored, undefined
        or failed: screening cannot detect that, so it may have led the search to such designs.
        Also None if none is feasible: screening may have led it away from a small feasible region.
    """
    refined: dict[Trial, Trial] = {}

    def evaluate_trials(trials: Sequence[Trial]) -> bool:
        """Add `trials` to `refined`, and return whether screening could have predicted them."""
        results = evaluate_designs([trial.design for trial in trials])
        refined.update(zip(trials, results))
        return all(problem.has_valid_values(trial.predicted) for trial in results)

    while True:
        originals = dict(zip(_correct_trials(space, problem, screened, refined), screened))
        corrected = list(originals)
        ranking = problem.rank_feasible_trials(corrected) or problem.rank_trials(corrected)[:1]
        selected = select_verification_designs(space, problem, ranking, max(verify_count, 1))
        if not (pending := [originals[t] for t in selected if originals[t] not in refined]):
            break
        if not evaluate_trials(pending):
            return None
    reported = map(originals.__getitem__, select_reported_trials(space, problem, corrected))
    is_valid = evaluate_trials([trial for trial in reported if trial not in refined])
    has_feasible = any(problem.is_feasible(trial.predicted) for trial in refined.values())
    return refined if is_valid and has_feasible else None


def _correct_trials(
    space: DesignSpace,
    problem: OptimizationProblem,
    screened: Sequence[Trial],
    refined: Mapping[Trial, Trial],
) -> list[Trial]:
    """Give each screened trial the screening error and the intervals of the nearest refined one."""
    if not refined:
        return list(screened)
    anchors = list(refined)
    points, anchor_points = (
        np.array([space.encode_design(trial.design) for trial in trials])
        for trials in (screened, anchors)
    )

    def correct_trial(trial: Trial, anchor: Trial) -> Trial:
        result = refined[anchor]
        values = dict(trial.predicted.values)
        bounds = {}
        for name in result.bounds.keys() & problem.names:
            offset = trial.predicted[name] - anchor.predicted[name]
            values[name] = result.predicted[name] + offset
            low, high = result.bounds[name]
            bounds[name] = (low + offset, high + offset)
        return replace(trial, predicted=replace(trial.predicted, values=values), bounds=bounds)

    nearest_indices = cdist(points, anchor_points).argmin(1)
    return [correct_trial(trial, anchors[index]) for trial, index in zip(screened, nearest_indices)]
