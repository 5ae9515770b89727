"""The data behind each picture of the page, in the display units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer.catalog import CatalogResult, RunCatalog
from mstm_tf.reporting.explorer.parameter_space import describe_parameter_space
from mstm_tf.reporting.explorer.series import list_histories, list_scalars
from mstm_tf.reporting.figures import (
    MIN_RELATIVE_SPAN,
    compute_color_scale,
    compute_field_magnitude,
    format_axis_labels,
)
from mstm_tf.reporting.line_plots import average_across_axis

_MAX_CELLS_2D = 256
_MAX_CELLS_1D = 4096
_MAX_FIELD_VALUES = 2**22
"""A larger run is subsampled: to the cell limits along each axis, and then in time."""


def build_setup(catalog: RunCatalog, display_units: DisplayUnits) -> dict[str, Any]:
    """Return everything that does not depend on the selected run."""
    description = display_units.convert_description(catalog.description)
    pressure_name = description.get_field_name("pressure")
    time_unit = description.units.get("time", "1")
    return describe_parameter_space(catalog, display_units) | {
        "has_model": bool(catalog.model),
        "supports_designs": catalog.supports_designs,
        "is_ranked": catalog.is_ranked,
        "field_labels": [(name, description.format_label(name)) for name in catalog.fields],
        "default_field": pressure_name if pressure_name in catalog.fields else catalog.fields[0],
        "axis_labels": format_axis_labels(description),
        "impact_axis": int(description.impact_axis == "y"),
        "time_unit": "" if time_unit == "1" else time_unit,
        "min_relative_span": MIN_RELATIVE_SPAN,
    }


def build_view(
    catalog: RunCatalog, display_units: DisplayUnits, keys: Sequence[str], field: str
) -> dict[str, Any]:
    """Return one field at all times, and the quantities, of a run and of an optional reference.

    Args:
        keys: The run's key, and then the reference's if there is one.

    Raises:
        MstmError: A key or `field` is invalid, or a prediction diverged.
    """
    results = [catalog.load_result(key) for key in keys]
    runs = [_convert_for_display(r.run, display_units, field) for r in results]
    magnitude = max(compute_field_magnitude(run, field) for run in runs)
    fields = [_encode_field(run, field) for run in runs]
    view = {
        "runs": [
            data | _encode_series(result, display_units) for data, result in zip(fields, results)
        ],
        "magnitude": magnitude,
        "scales": _compute_scales(fields, False, magnitude),
        "novelty": catalog.model and catalog.model.compute_novelty(results[0].run.design),
    }
    if len(runs) > 1:
        difference = _encode_field(compute_difference(runs[0], runs[1], field), field)
        view["difference"] = difference | {"scales": _compute_scales([difference], True, magnitude)}
        view["reference_frames"] = _find_nearest_indices(runs[1].times, runs[0].times).tolist()
    return view


def build_preview(
    catalog: RunCatalog, display_units: DisplayUnits, key: str, field: str, frame: int
) -> dict[str, Any]:
    """Return one frame of a prediction, whose rollout stops there. `frame` indexes a view."""
    card = catalog.get_model().card
    time_stride = _compute_strides(card.frame_count, card.grid_shape)[0]
    run = catalog.predict_frames(key, frame * time_stride + 1)
    indices = [min(frame * time_stride, len(run.times) - 1)]
    run = run.with_frames(run.frames[indices], times=run.times[indices])
    return _encode_field(_convert_for_display(run, display_units, field), field)


def compute_difference(run: Trajectory, reference: Trajectory, field: str) -> Trajectory:
    """Return `field` of `run`, minus that of the nearest cell and frame of `reference`.

    Designs may differ in size and duration. The result is NaN where `reference` does not reach.
    """
    axes = zip((reference.times, *reference.cell_centers), (run.times, *run.cell_centers))
    t, x, y = np.ix_(*(_find_nearest_indices(*coordinates) for coordinates in axes))
    difference = np.where(
        (t < 0) | (x < 0) | (y < 0), np.nan, run[field] - reference[field][t, x, y]
    )
    return run.with_frames(difference[..., None], fields=(field,))


def _find_nearest_indices(samples: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the index of the sample nearest each target; −1 beyond half a step from the ends."""
    if len(samples) == 1:
        return np.zeros(len(targets), int)
    midpoints = (samples[1:] + samples[:-1]) / 2
    edges = np.r_[2 * samples[0] - midpoints[0], midpoints, 2 * samples[-1] - midpoints[-1]]
    indices = np.searchsorted(edges, targets) - 1
    return np.where(indices < len(samples), indices, -1)


def _compute_strides(frame_count: int, grid_shape: Sequence[int]) -> tuple[int, int, int]:
    limit = _MAX_CELLS_1D if grid_shape[1] == 1 else _MAX_CELLS_2D
    x_stride, y_stride = (-(-count // limit) for count in grid_shape)
    cell_count = (grid_shape[0] // x_stride) * (grid_shape[1] // y_stride)
    return -(-frame_count * cell_count // _MAX_FIELD_VALUES), x_stride, y_stride


def _convert_for_display(run: Trajectory, display_units: DisplayUnits, field: str) -> Trajectory:
    if field not in run.fields:
        raise InputError(f"{run.name}: has no field {field}")
    strides = _compute_strides(len(run.times), run.frames.shape[1:3])
    t, x, y = (slice(None, None, strides[0]), *(slice(s // 2, None, s) for s in strides[1:]))
    spacing = np.multiply(run.spacing, strides[1:])
    first_centers = [centers[cells][0] for centers, cells in zip(run.cell_centers, (x, y))]
    subsampled = run.with_frames(
        run.frames[t, x, y],
        times=run.times[t],
        spacing=tuple(spacing),
        origin=tuple(first_centers - spacing / 2),
    )
    return display_units.convert_run(subsampled)


def _encode_field(run: Trajectory, field: str) -> dict[str, Any]:
    """Return the values (time, y, x), as Plotly orders them, and their x–t diagram."""
    return {
        "times": run.times.tolist(),
        "centers": [centers.tolist() for centers in run.cell_centers],
        "values": run[field].swapaxes(1, 2),
        "xt": average_across_axis(run, field),
    }


def _encode_series(result: CatalogResult, display_units: DisplayUnits) -> dict[str, Any]:
    histories = list_histories(result, display_units)
    # A gauge that follows a free surface has a velocity, but no pressure.
    default_history = min(
        histories,
        key=lambda name: (name not in result.quantities, not name.endswith("_velocity_x")),
        default=None,
    )
    return {
        "default_history": default_history,
        "coverage_percent": result.coverage_percent,
        "scalars": [
            {"name": name} | scalar._asdict()
            for name, scalar in list_scalars(result, display_units).items()
        ],
        "histories": [{"name": name} | history._asdict() for name, history in histories.items()],
    }


def _compute_scales(
    fields: Sequence[dict[str, Any]], is_signed: bool, magnitude: float
) -> dict[str, Any]:
    """Return a color scale for the values of all `fields`, and one for their x–t diagrams."""
    scales = {}
    for key in ("values", "xt"):
        values = np.concatenate([data[key].ravel() for data in fields])
        values = values[np.isfinite(values)]
        colormap, norm = compute_color_scale(
            values if values.size else np.zeros(1), is_signed, magnitude
        )
        scales[key] = {"low": norm.vmin, "high": norm.vmax, "is_signed": colormap != "viridis"}
    return scales
