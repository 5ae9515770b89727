"""The text and the table of a design search."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mstm_tf.core.formatting import format_count
from mstm_tf.search.objectives import Trial, Violation, ViolationKind

if TYPE_CHECKING:
    from mstm_tf.search.results import SearchResult

DESIGNS_FILE = "designs.csv"
_VIOLATION_TEMPLATES = {
    ViolationKind.FAILED: "{}",
    ViolationKind.UNDEFINED: (
        "has no {}: no wave arrives, or the frames lack its field or do not resolve it"
    ),
    ViolationKind.CENSORED: "ends before its {} is known",
    ViolationKind.CONSTRAINT: "violates {}",
}


def format_violation(violation: Violation) -> str:
    """Return a phrase whose subject is the design, such as `violates areal_mass<=8.6`."""
    return _VIOLATION_TEMPLATES[violation.kind].format(violation.subject)


def build_design_rows(result: SearchResult) -> list[dict[str, Any]]:
    """Return the rows of `designs.csv`, best first. Missing values are None."""
    rows = []
    for trial in result.ranking:
        values: dict[str, Any] = dict(trial.design)
        for name in result.scalar_names:
            low, high = trial.get_bounds(name)
            values |= {
                name: trial.predicted[name],
                f"{name}_low": low,
                f"{name}_high": high,
                f"{name}_solver": trial.simulated[name] if trial.simulated else math.nan,
            }
        rows.append(
            ({"name": trial.name} if trial.name else {})
            | {name: value if math.isfinite(value) else None for name, value in values.items()}
            | {
                "feasible": result.problem.is_feasible(trial.outcome),
                "note": _format_note(result, trial),
            }
        )
    return rows


def format_search_summary(result: SearchResult) -> list[str]:
    """Return the outcome in a few sentences, with the solver's values before the model's."""
    problem = result.problem
    feasible_count = sum(problem.is_feasible(trial.predicted) for trial in result.trials)
    lines = [
        f"Evaluated {format_count(len(result.trials), 'design')} in {result.seconds:.0f} s"
        + (
            f"; {feasible_count} predicted feasible."
            if feasible_count < len(result.trials)
            else "."
        )
    ]
    verified = [trial for trial in result.ranking if trial.simulated]
    verified_count = format_count(len(verified), "verified design")
    if problem.objectives:
        lines += _format_best_design(result, verified_count)
        lines += _format_existing_runs(result)
    if miss_count := sum(bool(result.find_prediction_misses(trial)) for trial in verified):
        lines.append(
            f"The solver contradicts the prediction for {miss_count} of {verified_count}. "
            "Use its values, and distrust the predictions near them."
        )
    if infeasible_count := sum(not problem.is_feasible(trial.outcome) for trial in verified):
        advice = "" if result.ranking[0].simulated else " Verify more, or tighten the constraints."
        lines.append(f"Infeasible in the solver: {infeasible_count} of {verified_count}.{advice}")
    if not result.model.calibration:
        lines.append("There are no prediction intervals; calibrate computes them from unseen runs.")
    return lines


def _format_best_design(result: SearchResult, verified_count: str) -> list[str]:
    best = result.ranking[0]
    title = "Best compromise" if len(result.problem.objectives) > 1 else "Best"
    lines = [
        f"{title} of {verified_count}: {best.label}."
        if best.simulated
        else f"{title} as predicted, unverified: {best.label}."
    ]
    for name in filter(result.model.quantities.__contains__, result.problem.names):
        value = f"{best.outcome[name]:.4g} {result.get_units(name)}".strip()
        lines.append(
            f"{name} is {value} in the solver; the model predicted {best.predicted[name]:.4g}."
            if best.simulated
            else f"{name} is predicted to be {value}."
        )
    if not best.simulated:
        method = "in your own hydrocode" if best.name else "with --verify"
        lines.append(
            f"A search selects the model's errors, so no interval applies to this design. "
            f"Check it {method}."
        )
    return lines


def _format_existing_runs(result: SearchResult) -> list[str]:
    """Compare the best design with the best of the runs that the user already has."""
    problem = result.problem
    existing = result.existing_trials
    if existing is None:
        return ["The model's runs were not found; --compare DIR compares this design with yours."]
    run_count = format_count(len(existing), "existing run")
    if not (front := problem.find_pareto_front(existing)):
        return [f"None of your {run_count} is feasible."]
    best = result.ranking[0]
    costs = np.array([problem.compute_costs(trial.outcome) for trial in front])
    is_as_good = (costs <= problem.compute_costs(best.outcome)).all(1)
    rival = front[is_as_good.argmax()]
    values = ", ".join(
        f"{name} {rival.outcome[name]:.4g} {result.get_units(name)}".strip()
        for name in problem.objectives
    )
    verb = "is" if best.simulated else "is predicted to be"
    if is_as_good.any() or not problem.is_feasible(best.outcome):
        comparison = f"This design {verb} no better"
    elif len(problem.objectives) > 1:
        comparison = f"This design {verb} better than each of them in some objective"
    else:
        comparison = f"This design {verb} better"
    return [f"The best of your {run_count}, {rival.name}, has {values}. {comparison}."]


def _format_note(result: SearchResult, trial: Trial) -> str:
    """Return why a design is infeasible, and any other caveat."""
    violations = result.problem.get_violations(trial.outcome)
    notes = ["unverified"] if result.problem.objectives and not trial.simulated else []
    notes += map(format_violation, violations)
    if trial.outcome.censored_names and all(v.kind != ViolationKind.CENSORED for v in violations):
        notes.append("a gauge's pressure may still rise")
    notes += [
        f"the solver contradicts the predicted {n}" for n in result.find_prediction_misses(trial)
    ]
    if not trial.is_in_range and not trial.predicted.failure:
        notes.append("outside the trained ranges")
    return "; ".join(notes)
