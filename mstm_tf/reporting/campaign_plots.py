"""Plots of a campaign's progress, and of its predictions against its results."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mstm_tf.reporting.display_units import Conversion
from mstm_tf.reporting.figures import BLUE, INK, ORANGE, plot_style, widen_limits
from mstm_tf.reporting.line_plots import create_panels
from mstm_tf.search.journal import CampaignResult


@plot_style
def plot_progress(result: CampaignResult, conversions: Mapping[str, Conversion]) -> Figure:
    """Plot each objective against the runs spent, and the front of the first two."""
    objectives = result.problem.objectives
    figure, panels = create_panels(len(objectives) + (len(objectives) > 1))
    spent_counts = np.cumsum([run.batch > 0 for run in result.runs])
    is_feasible = np.array(list(map(result.is_feasible, result.runs)))
    labels = [conversions[name].format_label(name) for name in objectives]
    series = [
        np.array([run.outcome[name] for run in result.runs]) * conversions[name].factor
        for name in objectives
    ]
    for axes, sign, label, values in zip(panels, objectives.values(), labels, series):
        _draw_runs(axes, spent_counts, values, is_feasible)
        best = sign * np.fmin.accumulate(np.where(is_feasible, sign * values, np.nan))
        axes.step(spent_counts, best, where="post", color=INK, linewidth=1, label="best feasible")
        _format_run_axes(axes, "fine runs spent", label)
    if len(objectives) > 1:
        x, y = series[:2]
        is_on_front = [run in result.front for run in result.runs]
        _draw_runs(panels[-1], x, y, is_feasible)
        panels[-1].plot(x[is_on_front], y[is_on_front], "o", color=INK, fillstyle="none", ms=9)
        panels[-1].set(xlabel=labels[0], ylabel=labels[1], title="The Pareto front is circled")
    return _add_legend(figure)


@plot_style
def plot_predictions(result: CampaignResult, conversions: Mapping[str, Conversion]) -> Figure:
    """Plot the prediction, its interval and the result of each quantity, run by run."""
    figure, panels = create_panels(len(result.quantity_names))
    own_runs = [run for run in result.runs if run.batch]
    numbers = np.arange(1, len(own_runs) + 1)
    for axes, name in zip(panels, result.quantity_names):
        factor = conversions[name].factor
        rows = [[run.outcome[name], *run.predictions.get(name, [np.nan] * 3)] for run in own_runs]
        values, predictions, lows, highs = factor * np.array(rows).T
        errors = [predictions - lows, highs - predictions]
        axes.errorbar(numbers, predictions, errors, fmt="_", color=BLUE, lw=1, label="prediction")
        axes.plot(numbers, values, "D", color=ORANGE, markersize=4, label="result")
        for constraint in result.problem.constraints:
            if constraint.name == name:
                axes.axhline(factor * constraint.limit, color=INK, linestyle=":", linewidth=1)
        _format_run_axes(axes, "fine run", conversions[name].format_label(name))
    return _add_legend(figure)


def _draw_runs(axes: Axes, x: np.ndarray, y: np.ndarray, is_feasible: np.ndarray) -> None:
    axes.plot(x[is_feasible], y[is_feasible], "D", color=ORANGE, markersize=4, label="feasible")
    axes.plot(x[~is_feasible], y[~is_feasible], "x", color="gray", markersize=5, label="infeasible")


def _format_run_axes(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label, ylim=widen_limits(*axes.get_ylim()))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _add_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
