"""Scores against time: the paper's figures 8 and 11."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mstm_tf.analysis.evaluation import Evaluation
from mstm_tf.analysis.physical_metrics import PHYSICAL_CHECKS
from mstm_tf.analysis.quantity_errors import MODEL
from mstm_tf.analysis.scoring import compute_moments
from mstm_tf.reporting.figures import PAGE_WIDTH, get_primary_fields, plot_style
from mstm_tf.reporting.labels import METRIC_TITLES, format_predictor_name


@plot_style
def plot_metric_histories(evaluation: Evaluation, names: Sequence[str]) -> Figure:
    """Plot each of the scores `names` against time, for the model and every baseline."""
    times, time_label = _compute_mean_times(evaluation)
    column_count = len(names) if len(names) < 5 else 3
    row_count = -(-len(names) // column_count)
    figure = Figure((PAGE_WIDTH, 2.5 * row_count + 0.5), layout="constrained")
    for index, name in enumerate(names, 1):
        axes = figure.add_subplot(
            row_count, column_count, index, title=METRIC_TITLES[name], xlabel=time_label
        )
        for color_index, (predictor, scores) in enumerate(evaluation.scores.items()):
            if predictor == MODEL:
                _plot_band(axes, times, scores.stack_scores(name), "model")
            elif name in scores.values:
                mean = compute_moments(scores.stack_scores(name), 0)[0][: len(times)]
                label = format_predictor_name(predictor)
                axes.plot(times[: len(mean)], mean, f"C{color_index}", label=label, linewidth=1)
        has_errors = (evaluation.scores[MODEL].stack_scores(name) > 0).any()
        if name in ("mse", *PHYSICAL_CHECKS) and has_errors:
            _set_log_scale(axes, "{x:.0e}")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=6, frameon=False)
    return figure


@plot_style
def plot_masked_histories(evaluation: Evaluation) -> Figure:
    """Plot the masked means of the primary fields, with their absolute and relative errors."""
    card = evaluation.card
    get_scores = evaluation.scores[MODEL].stack_scores
    times, time_label = _compute_mean_times(evaluation)
    fields = get_primary_fields(evaluation.truth)
    figure = Figure((PAGE_WIDTH, 2.1 * len(fields) + 0.5), layout="constrained")
    grid = figure.subplots(len(fields), 3, sharex=True, squeeze=False)
    for (mean_axes, absolute_axes, relative_axes), name in zip(grid, fields):
        index = card.fields.index(name)
        _plot_band(mean_axes, times, get_scores("masked_mean_true")[..., index], "truth", "k")
        _plot_band(mean_axes, times, get_scores("masked_mean_predicted")[..., index], "prediction")
        _plot_band(absolute_axes, times, get_scores("masked_difference")[..., index])
        _plot_band(relative_axes, times, 100 * get_scores("masked_relative_rmse")[..., index])
        for axes in (mean_axes, absolute_axes):
            axes.set_ylabel(card.description.format_label(name))
        # Where the truth crosses zero, the relative error is thousands of percent.
        if relative_axes.get_ylim()[1] > 1000:
            _set_log_scale(relative_axes, "{x:g}")
        relative_axes.set_ylabel("%")
    titles = ("Masked mean", "Mean absolute difference", "Relative RMSE")
    for top_axes, bottom_axes, title in zip(grid[0], grid[-1], titles):
        top_axes.set_title(title)
        bottom_axes.set_xlabel(time_label)
    grid[0, 0].legend(frameon=False)
    return figure


def _compute_mean_times(evaluation: Evaluation) -> tuple[np.ndarray, str]:
    """Return the time of each predicted frame, averaged over runs, and the axis label."""
    runs = evaluation.scores[MODEL].runs
    start_times, time_steps = np.array([(run.start_time, run.grid_spacing.dt) for run in runs]).T
    frame_indices = np.arange(evaluation.card.window, max(run.frame_count for run in runs))
    label = evaluation.card.description.format_label("time")
    if np.ptp(time_steps) > 0.02 * time_steps.mean():
        label += ", mean over runs"
    return start_times.mean() + time_steps.mean() * frame_indices, label


def _plot_band(
    axes: Axes, times: np.ndarray, table: np.ndarray, label: str | None = None, color: str = "C0"
) -> None:
    """Plot the mean over runs of `table` (run, time), with a band of one standard deviation."""
    mean, deviation = compute_moments(table, 0)
    axes.plot(times, mean, color, label=label, linewidth=1.8, marker="o" if len(times) == 1 else "")
    low = np.maximum(mean - deviation, np.fmin.reduce(table, 0))
    axes.fill_between(times, low, mean + deviation, color=color, alpha=0.18, linewidth=0)


def _set_log_scale(axes: Axes, tick_format: str) -> None:
    axes.set_yscale("log")
    # The default tick labels use mathtext, which `plot_style` disables.
    axes.yaxis.set_major_formatter(tick_format)
    axes.minorticks_off()
