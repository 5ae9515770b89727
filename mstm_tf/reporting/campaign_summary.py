"""The text and the table of a campaign."""

import math
from collections.abc import Sequence
from typing import Any

from mstm_tf.core.formatting import format_count, format_design
from mstm_tf.reporting.search_summary import format_violation
from mstm_tf.search.journal import CampaignResult
from mstm_tf.search.records import RunRecord


def build_campaign_rows(result: CampaignResult) -> list[dict[str, Any]]:
    """Return the rows of `designs.csv`, best first. Missing values are None."""
    measured_names = (name for run in result.runs for name in run.values or ())
    names = dict.fromkeys([*result.quantity_names, *measured_names])
    return [
        {"name": run.name}
        | {name: run.design[name] for name in result.parameters}
        | {f"{name}_solver": (run.values or {}).get(name) for name in names}
        | {
            "feasible": result.is_feasible(run),
            "reason": run.reason,
            "note": format_run_note(result, run),
        }
        for run in result.ranking
    ]


def format_run_note(result: CampaignResult, run: RunRecord) -> str:
    """Return why `run` is infeasible or failed, or that it is on a Pareto front."""
    if run.failure:
        return f"failed: {run.failure}"
    if len(result.problem.objectives) > 1 and run in result.front:
        return "on the Pareto front"
    return "; ".join(map(format_violation, result.bounded_problem.get_violations(run.outcome)))


def format_run_progress(result: CampaignResult, run: RunRecord, run_count: int) -> str:
    """Return one line for `run`, which has just ended, of a budget of `run_count`."""
    ended_count = sum(ended.batch > 0 for ended in result.runs)
    parts = []
    for name in () if run.failure else result.problem.names:
        prediction = (
            f" (predicted {run.predictions[name][0]:.4g})" if name in run.predictions else ""
        )
        parts.append(f"{name} {run.outcome[name]:.4g}{prediction}")
    if note := format_run_note(result, run):
        parts.append(note)
    elif run in result.front:
        parts.append("the best so far")
    return f"{ended_count}/{run_count} {run.name}: {', '.join(parts)}"


def format_campaign_summary(result: CampaignResult) -> list[str]:
    """Return the cost and the outcome in a few sentences."""
    if not result.runs:
        return []
    lines = [_format_cost(result)]
    best = result.ranking[0]
    if best.failure:
        return [*lines, "No run has succeeded."]
    design = format_design({name: best.design[name] for name in result.parameters})
    if not result.front:
        lines.append(
            f"No run is feasible. The closest, {best.name}, {format_run_note(result, best)}."
        )
    elif len(result.problem.objectives) > 1:
        front_size = format_count(len(result.front), "design")
        lines.append(f"The Pareto front has {front_size}. Best compromise, {best.name}: {design}.")
    else:
        lines.append(f"Best, {best.name}: {design}.")
    start = result.best_starting_run or best
    for name in result.problem.names:
        line = f"{name} is {_format_value(result, best, name)}"
        if start is not best:
            line += f"; the best starting design has {_format_value(result, start, name)}"
        lines.append(f"{line}.")
    if start is best and result.front and result.journal.own_runs:
        lines.append("No later run has improved on this starting design.")
    return lines


def _format_value(result: CampaignResult, run: RunRecord, name: str) -> str:
    value = run.outcome[name]
    return (
        f"{value:.4g} {result.units.get(name, '')}".strip() if math.isfinite(value) else "undefined"
    )


def _format_cost(result: CampaignResult) -> str:
    own_runs = [run for run in result.runs if run.batch]
    parts = [_format_runs(own_runs, "fine run")]
    if coarse_runs := result.journal.coarse:
        parts.append(_format_runs(coarse_runs, "coarse run"))
    starting_count = len(result.runs) - len(own_runs)
    suffix = f", starting from {starting_count} of yours" if starting_count else ""
    return f"Spent {' and '.join(parts)}{suffix}."


def _format_runs(runs: Sequence[RunRecord], noun: str) -> str:
    """Return, for example, `24 fine runs (51 s in all, 2 failed)`."""
    details = []
    if seconds := sum(run.seconds for run in runs):
        details.append(f"{seconds:,.0f} s in all")
    if failed_count := sum(bool(run.failure) for run in runs):
        details.append(f"{failed_count} failed")
    return format_count(len(runs), noun) + (f" ({', '.join(details)})" if details else "")
