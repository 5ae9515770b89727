"""The `indices.csv` and `report.html` of `sensitivity`."""

from pathlib import Path

import numpy as np
import pandas
from matplotlib.figure import Figure

from mstm_tf.analysis.sensitivity import CURVE_POSITIONS, SensitivityResult
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.figures import BLUE, GRAY, INK, plot_style, render_png
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.line_plots import create_panels
from mstm_tf.reporting.sensitivity_summary import (
    IndexRow,
    format_effects,
    list_index_rows,
    list_notes,
)
from mstm_tf.reporting.tables import write_csv

INDICES_FILE = "indices.csv"
OUTPUT_FILES = (INDICES_FILE, REPORT_FILE)
_MAX_CURVE_COUNT = 6


def write_sensitivity_report(
    result: SensitivityResult, model_name: str, output_directory: Path, units: DisplayUnits
) -> pandas.DataFrame:
    """Write the table and the page, and return the table."""
    rows = {name: list_index_rows(result, name) for name in [*result.effects, *result.omitted]}
    all_rows = [row for group in rows.values() for row in group]
    write_csv(output_directory / INDICES_FILE, IndexRow._fields, all_rows)
    write_page(
        "sensitivity.html",
        output_directory / REPORT_FILE,
        model_name=model_name,
        result=result,
        rows=rows,
        resolved_count=sum(row.status == "resolved" for row in all_rows),
        summaries={name: format_effects(result, name) for name in result.effects},
        notes=list_notes(result),
        conversions={
            name: units.get_conversion(result.units.get(name, ""))
            for name in [*result.ranges, *result.fixed]
        },
        index_plot=result.effects and render_png(_plot_indices(result)),
        curve_plots={n: render_png(_plot_main_effects(result, n, units)) for n in result.effects},
    )
    return pandas.DataFrame(all_rows, columns=IndexRow._fields)


@plot_style
def _plot_indices(result: SensitivityResult) -> Figure:
    """Plot each quantity's total indices with their intervals, and its first-order indices."""
    figure, panels = create_panels(len(result.effects))
    positions = np.arange(len(result.ranges))
    figure.set_figheight(figure.get_figheight() * (0.32 + 0.07 * len(positions)))
    for axes, (name, effects) in zip(panels, result.effects.items()):
        axes.barh(positions, effects.total, 0.7, color=np.where(effects.is_resolved, BLUE, GRAY))
        axes.hlines(positions, effects.total_low, effects.total_high, INK, linewidth=1.2)
        axes.plot(effects.first_order, positions, "o", color=INK, mfc="white", ms=4, clip_on=False)
        axes.set_yticks(positions, list(result.ranges))
        axes.set(title=name, xlim=(0, 1), ylim=(len(positions) - 0.5, -0.5))
    return figure


@plot_style
def _plot_main_effects(result: SensitivityResult, quantity: str, units: DisplayUnits) -> Figure:
    """Plot the mean of `quantity` against each of its most important parameters, on one scale."""
    effects = result.effects[quantity]
    conversion = units.get_conversion(result.units.get(quantity, ""))
    indices = np.argsort(-effects.total)[:_MAX_CURVE_COUNT]
    figure, panels = create_panels(len(indices))
    for axes, index in zip(panels, indices):
        name, bounds = list(result.ranges.items())[index]
        parameter = units.get_conversion(result.units.get(name, ""))
        positions = np.interp(CURVE_POSITIONS, (0, 1), bounds) * parameter.factor
        curve = effects.curves[index] * conversion.factor
        errors = effects.curve_errors[index] * conversion.factor
        is_resolved = effects.is_resolved[index]
        color = BLUE if is_resolved else INK
        axes.fill_between(positions, curve - errors, curve + errors, color=color, alpha=0.15, lw=0)
        axes.plot(positions, curve, "-" if is_resolved else ":", color=color)
        axes.set(title="" if is_resolved else "unresolved", xlabel=parameter.format_label(name))
        if axes is not panels[0]:
            axes.sharey(panels[0])
    panels[0].autoscale(axis="y")
    panels[0].set_ylabel(conversion.format_label(quantity))
    return figure
