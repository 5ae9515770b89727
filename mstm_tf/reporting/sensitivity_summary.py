"""The table of Sobol indices, and the summary that the console and the report share."""

import math
from typing import NamedTuple

from mstm_tf.analysis.sensitivity import SensitivityResult

_TRENDS = {1: "increasing", -1: "decreasing", 0: ""}
_MAX_LISTED_EFFECTS = 4
_OMISSION_REASONS = {
    "constant": "Constant over the ranges",
    "undefined": "Undefined for too many designs",
}


class IndexRow(NamedTuple):
    """A row of indices.csv."""

    quantity: str
    parameter: str
    first_order: float
    total: float
    total_low: float
    total_high: float
    status: str
    trend: str


def list_index_rows(result: SensitivityResult, quantity: str) -> list[IndexRow]:
    """Return a row for each parameter, in the model's order. An omitted quantity has NaN or 0."""
    if reason := result.omitted.get(quantity):
        value = 0.0 if reason == "constant" else math.nan
        return [
            IndexRow(quantity, n, value, value, value, value, reason, "") for n in result.ranges
        ]
    effects = result.effects[quantity]
    return [
        IndexRow(
            quantity,
            name,
            first_order=float(effects.first_order[index]),
            total=float(effects.total[index]),
            total_low=float(effects.total_low[index]),
            total_high=float(effects.total_high[index]),
            status="resolved" if effects.is_resolved[index] else "unresolved",
            trend=_TRENDS[effects.trends[index]],
        )
        for index, name in enumerate(result.ranges)
    ]


def format_effects(result: SensitivityResult, quantity: str) -> str:
    """Return the largest resolved total indices of `quantity`, and the unresolved parameters."""
    rows = sorted(list_index_rows(result, quantity), key=lambda row: -row.total)
    resolved = [
        f"{row.parameter} {row.total:.2f}" if row.total >= 0.01 else f"{row.parameter} below 0.01"
        for row in rows
        if row.status == "resolved"
    ]
    unresolved = [row for row in rows if row.status == "unresolved"]
    parts = [_format_list(resolved)] if resolved else []
    if unresolved:
        bound = math.ceil(100 * max(row.total_high for row in unresolved)) / 100
        names = _format_list([row.parameter for row in unresolved])
        parts.append(f"unresolved, at most {bound:.2f}: {names}")
    return "; ".join(parts)


def list_notes(result: SensitivityResult) -> list[str]:
    """Return a sentence for the quantities that have no indices, or no intervals."""
    groups = {
        text: [name for name, reason in result.omitted.items() if reason == key]
        for key, text in _OMISSION_REASONS.items()
    }
    groups["No effect is resolved until `calibrate` has measured the model's error in"] = [
        name for name, error in result.relative_errors.items() if math.isnan(error)
    ]
    return [f"{text}: {', '.join(names)}." for text, names in groups.items() if names]


def format_sensitivity_summary(result: SensitivityResult) -> str:
    """Return a line for each quantity, and the notes."""
    width = max(map(len, result.effects), default=0)
    lines = [f"  {name:{width}}  {format_effects(result, name)}" for name in result.effects]
    return "\n".join(["Total Sobol indices", *lines, *list_notes(result)])


def _format_list(items: list[str]) -> str:
    text = ", ".join(items[:_MAX_LISTED_EFFECTS])
    extra_count = len(items) - _MAX_LISTED_EFFECTS
    return f"{text} and {extra_count} more" if extra_count > 0 else text
