"""A run's quantities and histories in the display units, for the page and its CSV files."""

from typing import NamedTuple

import numpy as np

from mstm_tf.analysis.measurement import get_histories
from mstm_tf.analysis.quantities import list_scalar_names
from mstm_tf.core.gauges import get_unit_key
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer.catalog import CatalogResult
from mstm_tf.reporting.line_plots import list_active_columns


class Scalar(NamedTuple):
    """A quantity, whose bounds are NaN if it has no interval."""

    unit: str
    value: float
    low: float
    high: float
    is_censored: bool


class History(NamedTuple):
    """A history, whose bounds are NaN if it has no interval. Each array has shape (sample,)."""

    unit: str
    times: np.ndarray
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray


def list_scalars(result: CatalogResult, display_units: DisplayUnits) -> dict[str, Scalar]:
    """Return the scalar quantities of `result`, by name."""
    scalars = {}
    for name in list_scalar_names(result.quantities):
        quantity = result.quantities[name]
        unit, factor = display_units.get_conversion(quantity.units)
        value, low, high = (factor * float(number) for number in result.estimates[name])
        is_censored = bool(quantity.is_censored and quantity.is_censored(result.run))
        scalars[name] = Scalar(unit, value, low, high, is_censored)
    return scalars


def list_histories(result: CatalogResult, display_units: DisplayUnits) -> dict[str, History]:
    """Return the gauge histories of `result`, then its other quantities that are histories."""
    run = result.run
    units = run.description.units
    time_factor = display_units.get_conversion(units.get("time", "")).factor

    def create_history(stored_unit: str, times: np.ndarray, *series: object) -> History:
        unit, factor = display_units.get_conversion(stored_unit)
        scaled = (factor * np.broadcast_to(np.asarray(s, float), times.shape) for s in series)
        return History(unit, time_factor * times, *scaled)

    histories = {}
    if gauges := get_histories(run):
        for name in list_active_columns([gauges], run.description):
            unit = units.get(get_unit_key(name, run.description), "")
            histories[name] = create_history(
                unit, gauges.times, gauges.columns[name], np.nan, np.nan
            )
    for name, quantity in result.quantities.items():
        if not quantity.is_history:
            continue
        history = create_history(quantity.units, run.times, *result.estimates[name])
        # A gauge's trace may be finer than the frames, but the interval is known only at those.
        if (trace := histories.get(name)) and len(trace.times) > len(run.times):
            low, high = (
                np.interp(trace.times, history.times, b) for b in (history.low, history.high)
            )
            history = trace._replace(low=low, high=high)
        histories[name] = history
    return histories
