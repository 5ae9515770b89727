"""The files that the page downloads. The tables are in the display units, which they state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.reporting.display_units import Conversion, DisplayUnits
from mstm_tf.reporting.explorer.catalog import CatalogResult
from mstm_tf.reporting.explorer.series import list_histories, list_scalars
from mstm_tf.reporting.tables import write_csv


def write_run(result: CatalogResult, target: Path) -> None:
    """Write the whole run in the data's units. A prediction is marked as a rollout."""
    write_trajectory(result.run, target, result.seed_length)


def write_quantities(result: CatalogResult, target: Path, display_units: DisplayUnits) -> None:
    """Write a row for each parameter and each scalar quantity."""
    run = display_units.convert_run(result.run)
    units = run.description.units
    rows: list[Sequence[object]] = [
        (name, display_units.get_conversion(units.get(name, "")).unit, value, None, None)
        for name, value in run.design.items()
    ]
    rows += [
        (name, s.unit, s.value, s.low, s.high)
        for name, s in list_scalars(result, display_units).items()
    ]
    write_csv(target, ["name", "unit", "value", "low", "high"], rows)


def write_history(
    result: CatalogResult, target: Path, display_units: DisplayUnits, name: str
) -> None:
    """Write the history `name` with its interval, or raise `InputError` if there is none."""
    history = list_histories(result, display_units).get(name)
    if not history:
        raise InputError(f"{result.run.name}: has no history {name}")
    unit, *columns = history
    labels = [Conversion(unit, 1).format_label(name + suffix) for suffix in ("", "_low", "_high")]
    time_label = display_units.convert_description(result.run.description).format_label("time")
    write_csv(target, [time_label, *labels], np.transpose(columns).tolist())


def write_cell_history(
    result: CatalogResult, target: Path, display_units: DisplayUnits, point: Sequence[float]
) -> None:
    """Write every field against time, at the cell nearest `point`, (x, y) in the display units."""
    run = display_units.convert_run(result.run)
    x, y = (np.abs(centers - value).argmin() for centers, value in zip(run.cell_centers, point))
    header = list(map(run.description.format_label, ["time", *run.fields]))
    write_csv(target, header, ([time, *row] for time, row in zip(run.times, run.frames[:, x, y])))
