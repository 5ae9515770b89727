"""Plots along one axis: gauge histories, profiles of 1D runs, and x–t diagrams."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from PIL import Image

from mstm_tf.core.description import Description
from mstm_tf.core.gauges import GaugeHistories, get_unit_key
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.reporting.figures import (
    MAX_FIELDS,
    PAGE_WIDTH,
    ColorScale,
    compute_color_scale,
    compute_comparison_scales,
    compute_field_magnitude,
    create_renderer,
    format_axis_labels,
    format_time,
    get_primary_fields,
    plot_style,
    render_png,
    widen_limits,
)

_MAX_LEGEND_ENTRIES = 10
_MAX_COLUMN_COUNT = 3
_ROUND_OFF = 1e-6


@plot_style
def plot_gauge_histories(
    histories: Mapping[str, GaugeHistories], description: Description
) -> Figure:
    """Plot each column that is not always zero against time, with a line for each named run."""
    columns = list_active_columns(histories.values(), description)
    figure, panels = create_panels(len(columns))
    for axes, column in zip(panels, columns):
        for run in histories.values():
            # An empty line keeps each run's color and legend entry the same in every panel.
            values = run.columns.get(column, np.full(len(run.times), np.nan))
            axes.plot(run.times, values, linewidth=1)
        axes.set_ylim(widen_limits(*axes.get_ylim()))
        axes.set_title(description.format_label(column, get_unit_key(column, description)))
        axes.set_xlabel(description.format_label("time"))
    if panels and len(histories) <= _MAX_LEGEND_ENTRIES:
        figure.legend(
            panels[0].lines, histories, loc="outside upper center", ncols=5, frameon=False
        )
    return figure


def list_active_columns(histories: Iterable[GaugeHistories], description: Description) -> list[str]:
    """Return the columns that are not zero, or round-off beside another column in their unit."""
    peaks: dict[str, float] = {}
    for run in histories:
        for name, values in run.columns.items():
            peaks[name] = np.fmax.reduce(np.abs(values), initial=peaks.get(name, 0))
    units = {name: description.units.get(get_unit_key(name, description), name) for name in peaks}
    return [
        name
        for name, peak in peaks.items()
        if peak > _ROUND_OFF * max(peaks[other] for other in peaks if units[other] == units[name])
    ]


@plot_style
def plot_xt_diagrams(run: Trajectory, fields: Sequence[str]) -> Figure:
    """Plot each of `fields` against position along the impact axis and time."""
    figure, panels = create_panels(len(fields))
    for axes, name in zip(panels, fields):
        values = average_across_axis(run, name)
        scale = compute_color_scale(values, magnitude=compute_field_magnitude(run, name))
        image = _draw_xt_diagram(axes, run, values, scale)
        figure.colorbar(image, label=run.description.format_label(name), pad=0.02)
    return figure


@plot_style
def render_xt_comparisons(truth: Trajectory, prediction: Trajectory) -> dict[str, bytes]:
    """Return a PNG for each field: x–t diagrams of truth, prediction and difference."""
    pngs = {}
    for name in truth.fields[:MAX_FIELDS]:
        figure, panels = create_panels(3)
        comparison = compute_comparison_scales(
            average_across_axis(truth, name),
            average_across_axis(prediction, name),
            compute_field_magnitude(truth, name),
        )
        for axes, title, (values, scale) in zip(
            panels, ("truth", "prediction", "difference"), comparison
        ):
            figure.colorbar(_draw_xt_diagram(axes, truth, values, scale), pad=0.02)
            axes.set_title(truth.description.format_label(title, name))
        pngs[name] = render_png(figure)
    return pngs


@plot_style
def plot_profiles(run: Trajectory) -> Figure:
    """Plot each field of a 1D `run` along x, with a line for each frame."""
    figure, panels = create_panels(min(len(run.fields), MAX_FIELDS))
    for axes, name in zip(panels, run.fields):
        axes.plot(run.cell_centers[0], run[name][..., 0].T, linewidth=1)
        _format_profile_axes(axes, run, name)
    labels = [format_time(run, index) for index in range(len(run.times))]
    figure.legend(
        panels[0].lines, labels, loc="outside lower center", ncols=len(labels), frameon=False
    )
    figure.suptitle(run.name)
    return figure


@plot_style
def render_profile_animation(runs: Mapping[str, Trajectory]) -> list[Image.Image]:
    """Return an image of the primary fields for each frame of 1D `runs`, with a line for each."""
    reference = next(iter(runs.values()))
    fields = get_primary_fields(reference)
    figure, panels = create_panels(len(fields))
    animated = []
    for axes, name in zip(panels, fields):
        for run in runs.values():
            (line,) = axes.plot(run.cell_centers[0], run[name][0, :, 0])
            animated.append((line, run[name][..., 0]))
            axes.update_datalim(
                [(run.origin[0], run[name].min()), (run.origin[0], run[name].max())]
            )
        axes.autoscale_view()
        _format_profile_axes(axes, reference, name)
    figure.legend(panels[0].lines, runs, loc="outside lower center", ncols=len(runs), frameon=False)
    title = figure.suptitle("t")
    render_figure = create_renderer(figure, [title, *(line for line, _ in animated)])
    images = []
    for index in range(len(reference.times)):
        for line, frames in animated:
            line.set_ydata(frames[index])
        title.set_text(format_time(reference, index))
        images.append(render_figure())
    return images


def create_panels(count: int) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the page, with `count` axes in rows of up to three."""
    column_count = min(max(count, 1), _MAX_COLUMN_COUNT)
    row_count = max(-(-count // column_count), 1)
    figure = Figure((PAGE_WIDTH, 2.7 * row_count + 0.4), layout="constrained")
    return figure, [
        figure.add_subplot(row_count, column_count, index + 1) for index in range(count)
    ]


def _format_profile_axes(axes: Axes, run: Trajectory, name: str) -> None:
    axes.set_ylim(widen_limits(*axes.get_ylim(), compute_field_magnitude(run, name)))
    axes.set_title(run.description.format_label(name))
    axes.set_xlabel(format_axis_labels(run.description)[0])


def _get_impact_axis(run: Trajectory) -> int:
    """Return the index of the axis along which the wave travels: 0 for x, 1 for y."""
    return int(run.description.impact_axis == "y")


def average_across_axis(run: Trajectory, name: str) -> np.ndarray:
    """Return the volume average of a field on each plane normal to the impact, (time, position)."""
    values = run[name]
    volumes = run.description.compute_volume_fractions(values.shape[1:])
    weights = None if volumes is None else np.broadcast_to(volumes, values.shape)
    return np.average(values, 2 - _get_impact_axis(run), weights)


def _draw_xt_diagram(
    axes: Axes, run: Trajectory, values: np.ndarray, scale: ColorScale
) -> AxesImage:
    axis = _get_impact_axis(run)
    start = run.origin[axis]
    half_step = (run.grid_spacing.dt or 1) / 2
    extent = (
        start,
        start + values.shape[1] * run.spacing[axis],
        run.times[0] - half_step,
        run.times[-1] + half_step,
    )
    axes.set_xlabel(format_axis_labels(run.description)[axis])
    axes.set_ylabel(run.description.format_label("time"))
    return axes.imshow(
        values, *scale, origin="lower", extent=extent, aspect="auto", interpolation="nearest"
    )
