"""The summary of `infer`, which the console and the report share."""

import math
from typing import NamedTuple

import numpy as np

from mstm_tf.inference.posterior import QUANTILES, Inference, Status
from mstm_tf.reporting.display_units import Conversion, DisplayUnits

_MAX_EMULATOR_FRACTION = 0.5


class EstimateRow(NamedTuple):
    """A row of the table of estimates, as text in the display units."""

    label: str
    median: str
    interval: str
    prior: str
    status: str


def get_conversion(inference: Inference, units: DisplayUnits, unit_key: str) -> Conversion:
    """Return the display conversion of a parameter, a field or `time`."""
    return units.get_conversion(inference.description.units.get(unit_key, ""))


def format_headline(inference: Inference) -> str:
    """Return one sentence that says whether the record is fitted, and what it determines."""
    posterior = inference.posterior
    if not posterior.has_fit:
        return f"No parameters in the ranges of {inference.source_name} fit the record."
    if not posterior.has_converged:
        return "The inference has not converged; do not rely on its intervals."
    names = [row.parameter for row in posterior.estimates if row.status == Status.DETERMINED]
    return f"The record is fitted, and determines {', '.join(names) or 'no parameter'}."


def list_notes(inference: Inference, units: DisplayUnits) -> list[str]:
    """Return a sentence for each thing that limits the result."""
    posterior = inference.posterior
    notes = []
    if posterior.has_fit:
        notes += _list_posterior_notes(inference)
    else:
        conversions = {k: get_conversion(inference, units, k) for k in posterior.best_design}
        design = ", ".join(
            f"{name} {posterior.best_design[name] * factor:.4g} {unit}".strip()
            for name, (unit, factor) in conversions.items()
        )
        notes += [
            f"The closest design ({design}) misses by {posterior.misfit:.1%} of the record's "
            f"amplitude, and --tolerance is {posterior.tolerance:.1%}.",
            "Check the problem's materials, thicknesses and ranges, and the record's units.",
        ]
    if not inference.record.has_units:
        notes.append(
            "The record or the model states no unit for the times or the values, so that column "
            "was not converted; see --record-units."
        )
    if inference.failures:
        notes.append(f"{len(inference.failures)} runs failed, first {inference.failures[0]}.")
    return notes


def _list_posterior_notes(inference: Inference) -> list[str]:
    posterior = inference.posterior
    notes = []
    for name, *_, status in posterior.estimates:
        if status == Status.UNDETERMINED:
            notes.append(f"It does not determine {name}, whose interval reflects the range.")
        elif status in (Status.AT_LOWER_LIMIT, Status.AT_UPPER_LIMIT):
            notes.append(f"{name} is {status} of its range, so its value may lie beyond it.")
    if not posterior.chain.has_converged:
        notes.append("The sampler did not converge; --fix a parameter, or narrow the ranges.")
    if posterior.is_truncated:
        notes.append("The posterior extends beyond the last solver runs; raise --runs.")
    elif posterior.likelihood.compute_emulator_fraction() > _MAX_EMULATOR_FRACTION:
        notes.append("The emulator's error dominates an interval; more runs would narrow it.")
    return notes


def list_estimate_rows(inference: Inference, units: DisplayUnits) -> list[EstimateRow]:
    """Return a row for each free parameter, and one for the time offset. None if nothing fits."""
    posterior = inference.posterior
    if not posterior.has_fit:
        return []
    prior = posterior.prior
    rows = []
    for (name, *values, status), bounds in zip(posterior.estimates, prior.free_bounds.T):
        conversion = get_conversion(inference, units, name)
        range_text = "{:.4g} to {:.4g}".format(*bounds * conversion.factor)
        texts = _format_interval(np.array(values) * conversion.factor)
        rows.append(EstimateRow(conversion.format_label(name), *texts, range_text, status))
    conversion = get_conversion(inference, units, "time")
    texts = _format_interval(np.quantile(posterior.time_offsets, QUANTILES) * conversion.factor)
    return [*rows, EstimateRow(conversion.format_label("time offset"), *texts, "", "")]


def format_inference_summary(inference: Inference, units: DisplayUnits) -> str:
    """Return the headline, the notes and the estimates, as lines for the console."""
    lines = [format_headline(inference), *list_notes(inference, units)]
    if rows := list_estimate_rows(inference, units):
        rows.insert(0, EstimateRow("", "median", "90% interval", "range", ""))
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines)


def _format_interval(values: np.ndarray) -> tuple[str, str]:
    """Format a median, a low and a high, to two significant digits of the interval's width."""
    decimal_count = max(1 - math.floor(math.log10(values[2] - values[1] or 1)), 0)
    median, low, high = (f"{value:z.{decimal_count}f}" for value in values)
    return median, f"{low} to {high}"
