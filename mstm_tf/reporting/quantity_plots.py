"""Predicted against true quantities, for the model and the baselines."""

import numpy as np
from matplotlib.figure import Figure

from mstm_tf.analysis.conformal import compute_bounds
from mstm_tf.analysis.quantities import list_scalar_names
from mstm_tf.analysis.quantity_errors import MODEL, QuantityErrors
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.figures import BLUE, GRAY, GREEN, ORANGE, PAGE_WIDTH, plot_style
from mstm_tf.reporting.labels import format_predictor_name

_MAX_COLUMNS = 5
_MAX_PANELS = 10
_BASELINE_STYLES = {"gaussian_process": (GREEN, "x"), "coarse_solver": (ORANGE, "+")}


def list_plotted_names(errors: QuantityErrors) -> list[str]:
    """Return the scalar quantities that vary, and that the initial state does not determine."""
    return [
        name
        for name in list_scalar_names(errors.quantities)
        if not errors.quantities[name].is_initial
        and any(np.nan_to_num(sample.truth[name]) for sample in errors.samples)
    ][:_MAX_PANELS]


@plot_style
def plot_quantity_parity(errors: QuantityErrors, units: DisplayUnits) -> Figure:
    """Plot each of `list_plotted_names`, with the model's interval around each prediction."""
    names = list_plotted_names(errors)
    row_count = -(-len(names) // _MAX_COLUMNS)
    figure = Figure((PAGE_WIDTH, 2.3 * row_count + 0.6), layout="constrained")
    for index, name in enumerate(names, 1):
        conversion = units.get_conversion(errors.quantities[name].units)
        axes = figure.add_subplot(row_count, _MAX_COLUMNS, index, title=name, box_aspect=1)
        axes.set_xlabel(conversion.format_label("true"))
        axes.set_ylabel("predicted" if index % _MAX_COLUMNS == 1 else "")
        pairs = errors.pairs[name]
        for baseline, (color, marker) in _BASELINE_STYLES.items():
            if baseline in pairs:
                points = conversion.factor * np.array(pairs[baseline]).T
                label = format_predictor_name(baseline)
                axes.plot(*points, marker, color=color, markersize=4, label=label)
        truths, predictions = np.array(pairs[MODEL]).T
        if interval := errors.estimator.get_interval(name):
            bounds = [
                compute_bounds(interval, *row) for row in zip(predictions, errors.interval_scales)
            ]
            lows, highs = conversion.factor * np.array(bounds).T
            axes.vlines(conversion.factor * truths, lows, highs, BLUE, linewidth=0.8, alpha=0.5)
        points = conversion.factor * np.stack([truths, predictions])
        axes.plot(*points, "o", color=BLUE, markersize=3.5, label="model")
        center = np.nanmedian(points[0])
        axes.axline((center, center), slope=1, color=GRAY, linewidth=1, zorder=0)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles[::-1], labels[::-1], loc="outside upper left", ncols=3, frameon=False)
    return figure
