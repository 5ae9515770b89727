"""Images of 2D fields, with physical axes and color bars."""

from collections.abc import Mapping, Sequence
from itertools import chain

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from PIL import Image

from mstm_tf.core.trajectory import Trajectory
from mstm_tf.reporting.figures import (
    MAX_FIELDS,
    ColorScale,
    compute_color_scale,
    compute_comparison_scales,
    compute_field_magnitude,
    compute_field_scale,
    create_renderer,
    encode_png,
    format_axis_labels,
    format_time,
    get_primary_fields,
    plot_style,
    select_frame_indices,
)

_COLUMN_COUNT = 6
"""The frames that a comparison shows."""


@plot_style
def render_comparisons(
    truth: Trajectory, prediction: Trajectory, first_frame: int
) -> dict[str, bytes]:
    """Return a PNG for each field: truth, prediction and difference, from `first_frame` on."""
    frame_indices = select_frame_indices(first_frame, len(truth.times), _COLUMN_COUNT)
    figure, grid = _create_grid(truth, 3, len(frame_indices), 1.55)
    # The layout is computed once, with a margin for any field's tick labels.
    figure.set_layout_engine("constrained", rect=(0, 0, 0.95, 1))
    placeholder = truth.frames[0, ..., 0]
    scale = compute_color_scale(placeholder)
    images = [[_draw_field(axes, truth, placeholder, scale) for axes in row] for row in grid]
    _label_grid(grid, truth, frame_indices, ["truth", "prediction", "difference"])
    colorbars = [
        figure.colorbar(
            images[row][0], ax=axes, label="name", extend="both", pad=0.01, aspect=aspect
        )
        for row, axes, aspect in ((0, grid[:2], 28), (2, grid[2], 14))
    ]
    render_figure = create_renderer(figure, [*chain(*images), *(bar.ax for bar in colorbars)])
    pngs = {}
    for name in truth.fields[:MAX_FIELDS]:
        rows = compute_comparison_scales(
            truth[name][frame_indices],
            prediction[name][frame_indices],
            compute_field_magnitude(truth, name),
        )
        for row_images, (frames, scale) in zip(images, rows):
            for image, values in zip(row_images, frames):
                image.set(data=values.T, cmap=scale.colormap, norm=scale.norm)
        for colorbar, label in zip(colorbars, (name, "difference")):
            colorbar.set_label(truth.description.format_label(label, name))
        pngs[name] = encode_png(render_figure())
    return pngs


def render_comparison_strip(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Return one field (time, x, y) as an RGB array: rows of truth, prediction and difference."""
    # A 1D field becomes one x–t diagram.
    if truth.shape[2] == 1:
        truth, prediction = truth.T, prediction.T
    frame_indices = select_frame_indices(0, len(truth), _COLUMN_COUNT)
    rows = []
    for frames, scale in compute_comparison_scales(truth[frame_indices], prediction[frame_indices]):
        levels = scale.norm(frames.transpose(0, 2, 1)[:, ::-1])
        tiles = matplotlib.colormaps[scale.colormap](levels, bytes=True)[..., :3]
        rows.append(
            np.hstack(list(np.pad(tiles, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)))
        )
    zoom = max(1, 180 // max(truth.shape[1:]))
    return np.vstack(rows).repeat(zoom, 0).repeat(zoom, 1)


@plot_style
def plot_field_rows(runs: Mapping[str, Trajectory], field: str, reference_name: str) -> Figure:
    """Plot `field` at several times, with a row for each run, in the colors of the reference."""
    reference = runs[reference_name]
    frame_indices = select_frame_indices(0, len(reference.times), _COLUMN_COUNT)
    scale = compute_field_scale(reference, field)
    figure, grid = _create_grid(reference, len(runs), len(frame_indices), 1.55)
    for row, run in zip(grid, runs.values()):
        frames = run[field][frame_indices]
        images = [_draw_field(axes, reference, values, scale) for axes, values in zip(row, frames)]
    _label_grid(grid, reference, frame_indices, list(runs))
    label = reference.description.format_label(field)
    figure.colorbar(images[0], ax=grid, label=label, pad=0.01, aspect=40)
    return figure


@plot_style
def plot_contact_sheet(run: Trajectory) -> Figure:
    """Plot every frame of each field of `run`, which exposes swapped axes or names."""
    fields = run.fields[:MAX_FIELDS]
    figure, grid = _create_grid(run, len(fields), len(run.times), 1.9)
    for row, name in zip(grid, fields):
        scale = compute_field_scale(run, name)
        images = [_draw_field(axes, run, values, scale) for axes, values in zip(row, run[name])]
        figure.colorbar(
            images[0], ax=row, label=run.description.format_label(name), pad=0.01, aspect=12
        )
    _label_grid(grid, run, np.arange(len(run.times)), [])
    figure.suptitle(run.name)
    return figure


@plot_style
def render_animation(runs: Mapping[str, Trajectory]) -> list[Image.Image]:
    """Return an image of the primary fields for each frame, with a row for each of `runs`."""
    reference = next(iter(runs.values()))
    fields = get_primary_fields(reference)
    figure, grid = _create_grid(reference, len(runs), len(fields), 2.3)
    figure.set_figheight(figure.get_figheight() + 0.7)
    animated = []
    for column, name in zip(grid.T, fields):
        scale = compute_field_scale(reference, name)
        for axes, run in zip(column, runs.values()):
            animated.append((_draw_field(axes, run, run[name][0], scale), run[name]))
        label = reference.description.format_label(name)
        figure.colorbar(animated[-1][0], ax=column, location="top", label=label, shrink=0.85)
    _label_grid(grid, reference, np.arange(0), list(runs))
    title = figure.suptitle("t")
    render_figure = create_renderer(figure, [title, *(image for image, _ in animated)])
    rendered = []
    for index in range(len(reference.times)):
        for image, frames in animated:
            image.set_data(frames[index].T)
        title.set_text(format_time(reference, index))
        rendered.append(render_figure())
    return rendered


def _create_grid(
    run: Trajectory, row_count: int, column_count: int, width: float
) -> tuple[Figure, np.ndarray]:
    """Return a grid of axes, each `width` inches wide and shaped like the domain."""
    length, height = np.multiply(run.frames.shape[1:3], run.spacing)
    row_height = width * np.clip(height / length, 0.3, 1.6) + 0.12
    figure = Figure(
        (column_count * width + 1.3, row_count * row_height + 0.7), layout="constrained"
    )
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    x_label, y_label = format_axis_labels(run.description)
    for axes in grid[-1]:
        axes.set_xlabel(x_label)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    # Ticks take most of the drawing time, and the inner ones have no labels.
    for axis in [*(a.xaxis for a in grid[:-1].flat), *(a.yaxis for a in grid[:, 1:].flat)]:
        axis.set_visible(False)
    grid[0, 0].locator_params(nbins=4)
    return figure, grid


def _label_grid(
    grid: np.ndarray, run: Trajectory, frame_indices: np.ndarray, row_names: Sequence[str]
) -> None:
    for axes, index in zip(grid[0], frame_indices):
        axes.set_title(format_time(run, index))
    for axes, name in zip(grid[:, 0], row_names):
        axes.set_ylabel(f"{name}\n{axes.get_ylabel()}")


def _draw_field(axes: Axes, run: Trajectory, values: np.ndarray, scale: ColorScale) -> AxesImage:
    left, bottom = run.origin
    length, height = np.multiply(values.shape, run.spacing)
    extent = (left, left + length, bottom, bottom + height)
    return axes.imshow(values.T, *scale, origin="lower", extent=extent, interpolation="nearest")
