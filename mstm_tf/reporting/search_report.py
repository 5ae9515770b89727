"""The `designs.csv` and `report.html` of a design search."""

import base64
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from plotly.offline import get_plotlyjs

from mstm_tf.analysis.conformal import COVERAGE_PERCENT
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.reporting.display_units import DATA_UNITS, Conversion, DisplayUnits
from mstm_tf.reporting.figures import (
    MAX_FIELDS,
    compute_color_scale,
    compute_field_magnitude,
    format_axis_labels,
    get_primary_fields,
)
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.search_summary import DESIGNS_FILE, build_design_rows, format_search_summary
from mstm_tf.reporting.tables import write_csv
from mstm_tf.search.results import DesignPreview, SearchResult

_MAX_PREVIEW_SHAPE = (100, 128, 128)
"""The page subsamples a run to at most this many frames, and cells along x and y."""
_MAX_PAGE_ROWS = 50


def write_search_report(
    result: SearchResult, output_directory: Path, units: DisplayUnits = DATA_UNITS
) -> None:
    """Write the table, and a self-contained page that shows `units`, into `output_directory`."""
    rows = build_design_rows(result)
    names = [*result.model.quantities, *result.ranking[0].design]
    conversions = units.get_conversions({name: result.get_units(name) for name in names})
    column_conversions = {
        name + suffix: conversions[name]
        for name in result.scalar_names
        for suffix in ("_low", "_high", "_solver")
    } | conversions
    write_page(
        "search.html",
        output_directory / REPORT_FILE,
        result=result,
        summary=format_search_summary(result),
        rows=[_convert_values(row, column_conversions) for row in rows[:_MAX_PAGE_ROWS]],
        conversions=conversions,
        coverage_percent=COVERAGE_PERCENT,
        plotly=get_plotlyjs(),
        # The round trip converts NaN, which JSON lacks, to null.
        data=msgspec.json.decode(msgspec.json.encode(_build_page_data(result, units, conversions))),
    )
    write_csv(output_directory / DESIGNS_FILE, list(rows[0]), (row.values() for row in rows))


def _convert_values(
    values: Mapping[str, Any], conversions: Mapping[str, Conversion]
) -> dict[str, Any]:
    """Convert each number or array of `values` that has a conversion, to a number or a list."""
    return {
        name: np.multiply(value, conversions[name].factor).tolist()
        if name in conversions and value is not None
        else value
        for name, value in values.items()
    }


def _build_page_data(
    result: SearchResult, units: DisplayUnits, conversions: Mapping[str, Conversion]
) -> dict[str, Any]:
    convert = partial(_convert_values, conversions=conversions)
    problem = result.problem
    parameters = list(result.ranking[0].design)
    scalar_names = result.scalar_names
    ranks = {trial: rank for rank, trial in enumerate(result.ranking, 1)}
    front = set(problem.find_pareto_front(result.trials) if len(problem.objectives) > 1 else ())
    return {
        "quantities": scalar_names,
        "parameters": [p for p in parameters if len({t.design[p] for t in result.trials}) > 1],
        "objectives": list(problem.objectives),
        "problem_names": problem.names,
        "limits": [[c.name, c.limit * conversions[c.name].factor] for c in problem.constraints],
        "units": {name: conversion.unit for name, conversion in conversions.items()},
        "trials": [
            {
                "label": trial.label,
                "is_feasible": problem.is_feasible(trial.predicted),
                "is_on_front": trial in front,
                "values": convert({n: trial.predicted[n] for n in [*scalar_names, *parameters]}),
            }
            for trial in result.trials
        ],
        "maps": [
            {
                "axes": list(convert(response_map.axes).items()),
                "fixed": {
                    n: v
                    for n, v in convert(response_map.trials[0].design).items()
                    if n not in response_map.axes
                },
                "is_feasible": [problem.is_feasible(t.predicted) for t in response_map.trials],
                "values": convert(
                    {n: [t.predicted[n] for t in response_map.trials] for n in scalar_names}
                ),
            }
            for response_map in result.maps
        ],
        "previews": [
            _build_preview_data(result, preview, units, conversions)
            | {"rank": ranks[preview.trial]}
            for preview in result.previews
        ],
    }


def _build_preview_data(
    result: SearchResult,
    preview: DesignPreview,
    units: DisplayUnits,
    conversions: Mapping[str, Conversion],
) -> dict[str, Any]:
    trial = preview.trial
    runs = [units.convert_run(run) for run in (preview.prediction.run, preview.simulated) if run]
    run = runs[0]
    quantities = result.model.quantities
    limits = zip(run.frames.shape, _MAX_PREVIEW_SHAPE)
    strides = tuple(slice(None, None, -(-count // limit)) for count, limit in limits)
    field_names = list(dict.fromkeys([*get_primary_fields(run), *run.fields]))[:MAX_FIELDS]
    estimates = preview.prediction.quantities
    # The intervals do not apply to designs that were selected for their predicted values.
    bounds = {} if result.problem.objectives else {n: (e.low, e.high) for n, e in estimates.items()}
    values = {name: estimate.value for name, estimate in estimates.items()}
    return {
        "label": trial.label,
        "bounds": _convert_values(bounds, conversions),
        "surrogate": _convert_values(trial.design | values, conversions),
        "solver": trial.simulated and _convert_values(trial.simulated.values, conversions),
        "histories": [name for name, quantity in quantities.items() if quantity.is_history],
        "times": run.times.tolist(),
        "time_label": run.description.format_label("time"),
        "frame_times": run.times[strides[0]].tolist(),
        "cell_centers": [centers[s].tolist() for centers, s in zip(run.cell_centers, strides[1:])],
        "axis_labels": format_axis_labels(run.description),
        "fields": [_encode_field(runs, name, strides) for name in field_names],
    }


def _encode_field(runs: list[Trajectory], name: str, strides: tuple[slice, ...]) -> dict[str, Any]:
    """Quantize one field of `runs` to compressed bytes, shape (run, time, y, x)."""
    values = np.stack([run[name][strides] for run in runs])
    colormap, norm = compute_color_scale(values, magnitude=compute_field_magnitude(runs[0], name))
    levels = np.rint(255 * np.clip(norm(values).data, 0, 1)).astype(np.uint8).swapaxes(2, 3)
    return {
        "label": runs[0].description.format_label(name),
        "is_signed": colormap != "viridis",
        "range": [norm.vmin, norm.vmax],
        "levels": base64.b64encode(zlib.compress(levels.tobytes())).decode(),
    }
