"""The `posterior.csv`, `samples.csv` and `report.html` of `infer`."""

from pathlib import Path

import numpy as np
import pandas
from matplotlib.figure import Figure

from mstm_tf.core.gauges import get_unit_key
from mstm_tf.inference import sampling
from mstm_tf.inference.posterior import Inference, Status
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.figures import (
    BLUE,
    GRAY,
    INK,
    PAGE_WIDTH,
    plot_style,
    render_png,
    select_frame_indices,
)
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.inference_summary import (
    format_headline,
    get_conversion,
    list_estimate_rows,
    list_notes,
)
from mstm_tf.reporting.line_plots import create_panels
from mstm_tf.reporting.tables import write_csv

POSTERIOR_FILE = "posterior.csv"
SAMPLES_FILE = "samples.csv"
OUTPUT_FILES = (POSTERIOR_FILE, SAMPLES_FILE, REPORT_FILE)
_MAX_PLOTTED_SAMPLES = 4000
_CURVE_POINT_COUNT = 800
_MAX_PAIR_COUNT = 6
_NORMAL_QUANTILE = 1.645


def write_inference_report(
    inference: Inference, output_directory: Path, units: DisplayUnits
) -> pandas.DataFrame:
    """Write the tables, and the page in `units`. Return the table of posterior.csv."""
    posterior = inference.posterior
    table = pandas.DataFrame(posterior.estimates).set_index("parameter")
    table["status"] = table["status"].map(str)
    table["units"] = [inference.description.units.get(name, "1") for name in table.index]
    write_csv(output_directory / POSTERIOR_FILE, ["parameter", *table], table.itertuples())
    samples = np.column_stack([posterior.samples, posterior.time_offsets]).tolist()
    write_csv(
        output_directory / SAMPLES_FILE,
        [*table.index, "record_time_offset"],
        samples if posterior.has_fit else [],
    )
    has_pairs = posterior.has_fit and len(table) > 1
    write_page(
        "inference.html",
        output_directory / REPORT_FILE,
        inference=inference,
        sampling=sampling,
        headline=format_headline(inference),
        notes=list_notes(inference, units),
        rows=list_estimate_rows(inference, units),
        is_reliable=posterior.has_fit and posterior.has_converged,
        time_conversion=get_conversion(inference, units, "time"),
        fixed={
            name: (value, get_conversion(inference, units, name))
            for name, value in posterior.prior.fixed.items()
        },
        fit_plot=render_png(_plot_fit(inference, units)),
        marginal_plot=posterior.has_fit and render_png(_plot_marginals(inference, units)),
        pair_plot=has_pairs and render_png(_plot_pairs(inference, units)),
    )
    return table


@plot_style
def _plot_fit(inference: Inference, units: DisplayUnits) -> Figure:
    """Plot the record with the best fit, and the residuals with the likelihood's 90% band."""
    likelihood = inference.posterior.likelihood
    bins = likelihood.bins
    time = get_conversion(inference, units, "time")
    value = get_conversion(inference, units, get_unit_key(inference.history, inference.description))
    figure = Figure((PAGE_WIDTH, 4.2), layout="constrained")
    history_axes, residual_axes = figure.subplots(2, sharex=True, height_ratios=(5, 2))

    record = inference.record
    shown = select_frame_indices(0, len(record.times), _MAX_PLOTTED_SAMPLES)
    bin_times = bins.times * time.factor
    history_axes.plot(
        record.times[shown] * time.factor, record.values[shown] * value.factor, color=GRAY, lw=1
    )
    history_axes.plot(bin_times, bins.means * value.factor, ".", color=INK, markersize=4)
    times = np.linspace(bins.intervals.min(), bins.intervals.max(), _CURVE_POINT_COUNT)
    best = likelihood.modes[:1]
    curve = likelihood.predict_means(best, np.array([times, times]))[0]
    history_axes.plot(times * time.factor, curve * value.factor, color=BLUE, linewidth=1.5)
    history_axes.legend(["record", "its bins", "best fit"], frameon=False)
    history_axes.set_ylabel(value.format_label(inference.history))

    residuals = (bins.means - likelihood.predict_means(best)[0]) * value.factor
    band = _NORMAL_QUANTILE * np.sqrt(np.diag(likelihood.covariance)) * value.factor
    residual_axes.fill_between(bin_times, -band, band, color=BLUE, alpha=0.18, linewidth=0)
    residual_axes.plot(bin_times, residuals, ".", color=INK, markersize=4)
    # The band at a front is far wider than elsewhere.
    limit = max(3 * np.median(band), 1.2 * np.quantile(np.abs(residuals), 0.8))
    residual_axes.set(ylim=(-limit, limit), ylabel="residual", xlabel=time.format_label("time"))
    return figure


@plot_style
def _plot_marginals(inference: Inference, units: DisplayUnits) -> Figure:
    """Plot a histogram of each parameter's samples, with its median and 90% interval."""
    posterior = inference.posterior
    figure, panels = create_panels(len(posterior.estimates))
    for axes, estimate, values, bounds in zip(
        panels, posterior.estimates, posterior.samples.T, posterior.prior.free_bounds.T
    ):
        conversion = get_conversion(inference, units, estimate.parameter)
        factor = conversion.factor
        limits = bounds * factor if estimate.status == Status.UNDETERMINED else None
        axes.axvspan(estimate.low * factor, estimate.high * factor, color=BLUE, alpha=0.12, lw=0)
        axes.hist(values * factor, 30, range=limits, color=BLUE)
        axes.axvline(estimate.median * factor, color=INK, linewidth=1)
        axes.set(title=estimate.status, xlabel=conversion.format_label(estimate.parameter))
        axes.set_yticks([])
        axes.locator_params("x", nbins=5)
        axes.spines["left"].set_visible(False)
    return figure


@plot_style
def _plot_pairs(inference: Inference, units: DisplayUnits) -> Figure:
    """Plot the samples of the most correlated pairs of parameters."""
    posterior = inference.posterior
    names = posterior.prior.free_names
    correlations = np.corrcoef(posterior.samples.T)
    pairs = sorted(zip(*np.triu_indices(len(names), 1)), key=lambda pair: -abs(correlations[pair]))
    figure, panels = create_panels(min(len(pairs), _MAX_PAIR_COUNT))
    for axes, pair in zip(panels, pairs):
        conversions = [get_conversion(inference, units, names[index]) for index in pair]
        values = posterior.samples[:, pair] * [conversion.factor for conversion in conversions]
        axes.plot(*values.T, ".", color=BLUE, alpha=0.15, markersize=3, markeredgewidth=0)
        x_label, y_label = (c.format_label(names[i]) for c, i in zip(conversions, pair))
        axes.set(title=f"correlation {correlations[pair]:z.2f}", xlabel=x_label, ylabel=y_label)
        axes.locator_params(nbins=5)
    return figure
