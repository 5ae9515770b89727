"""The `designs.csv`, `next.csv` and `report.html` of a campaign."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mstm_tf.analysis.measurement import get_histories
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers import read_file
from mstm_tf.reporting.campaign_plots import plot_predictions, plot_progress
from mstm_tf.reporting.campaign_summary import (
    build_campaign_rows,
    format_campaign_summary,
    format_run_note,
)
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.field_plots import plot_field_rows
from mstm_tf.reporting.figures import get_primary_fields, render_png
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.line_plots import list_active_columns, plot_gauge_histories, plot_xt_diagrams
from mstm_tf.reporting.search_summary import DESIGNS_FILE
from mstm_tf.reporting.tables import write_csv
from mstm_tf.search.journal import CampaignResult, get_run_path

NEXT_FILE = "next.csv"


def write_campaign_report(
    result: CampaignResult, output_directory: Path, units: DisplayUnits
) -> None:
    """Write the table and the page into `output_directory`, if any run has ended."""
    if not (rows := build_campaign_rows(result)):
        return
    write_csv(output_directory / DESIGNS_FILE, list(rows[0]), (row.values() for row in rows))
    write_campaign_page(result, output_directory / REPORT_FILE, units)


def write_campaign_page(result: CampaignResult, target: Path, units: DisplayUnits) -> None:
    """Write the self-contained page `target`, with its plots and its table in `units`."""
    names = [*result.quantity_names, *result.parameters]
    conversions = units.get_conversions({name: result.units.get(name, "") for name in names})
    runs = _read_compared_runs(result)
    # The histories are completed first, since a converted run has no gauge positions.
    runs = {
        label: units.convert_run(replace(run, gauge_histories=get_histories(run)))
        for label, run in runs.items()
    }
    histories = {label: run.gauge_histories for label, run in runs.items() if run.gauge_histories}
    has_signal = histories and list_active_columns(histories.values(), runs["best"].description)
    has_predictions = any(run.predictions for run in result.runs)
    write_page(
        "campaign.html",
        target,
        result=result,
        conversions=conversions,
        summary=format_campaign_summary(result),
        notes=[format_run_note(result, run) for run in result.runs],
        progress_plot=render_png(plot_progress(result, conversions)),
        prediction_plot=has_predictions and render_png(plot_predictions(result, conversions)),
        compared_labels=list(runs),
        field_plots=runs and _render_fields(runs),
        history_plot=has_signal
        and render_png(plot_gauge_histories(histories, runs["best"].description)),
    )


def write_next_designs(result: CampaignResult, count: int, output_directory: Path) -> None:
    """Write the first `count` pending runs to `next.csv` in `output_directory`."""
    rows = (
        [run.name, *(run.design[name] for name in result.parameters), run.reason]
        for run in result.journal.pending_runs[:count]
    )
    write_csv(output_directory / NEXT_FILE, ["name", *result.parameters, "reason"], rows)


def _read_compared_runs(result: CampaignResult) -> dict[str, Trajectory]:
    """Return the best run and the best starting run by label, if they exist and differ."""
    if not (start := result.best_starting_run):
        return {}
    names = {"best": result.ranking[0].name}
    if start.name != names["best"]:
        names["best start"] = start.name
    return {
        label: read_file(get_run_path(result.directory, name))[0].load()
        for label, name in names.items()
    }


def _render_fields(runs: Mapping[str, Trajectory]) -> list[tuple[str, bytes]]:
    """Return a title and a PNG for each figure. Runs share one if their times and grids match."""
    best = runs["best"]
    fields = get_primary_fields(best, ("density", "pressure"))
    if best.is_1d:
        return [(label, render_png(plot_xt_diagrams(run, fields))) for label, run in runs.items()]
    is_aligned = all(
        run.frames.shape == best.frames.shape
        and np.allclose([*run.times, *run.spacing], [*best.times, *best.spacing], 1e-2, 0)
        for run in runs.values()
    )
    groups = [runs] if is_aligned else [{label: run} for label, run in runs.items()]
    return [
        ("", render_png(plot_field_rows(group, field, next(iter(group)))))
        for field in fields
        for group in groups
    ]
