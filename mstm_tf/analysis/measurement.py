"""The quantities and gauge histories of whole runs, as tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from mstm_tf.analysis.gauges import sample_histories
from mstm_tf.analysis.quantities import (
    CustomQuantities,
    Quantity,
    compute_quantities,
    define_quantities,
    list_scalar_names,
)
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory

if TYPE_CHECKING:
    import pandas


def measure_quantities(
    runs: Trajectory | Iterable[Trajectory], quantities: CustomQuantities | None = None
) -> pandas.DataFrame:
    """Measure the scalar design quantities of simulated or predicted runs.

    Args:
        runs: Each starts at its initial state.
        quantities: Additional ones by name: functions from a `Trajectory` to a number.

    Returns:
        A row for each run, indexed by name, with its parameters and its quantities in its units.
        A quantity is NaN if it is undefined, or if the run has only frames that do not resolve it.

    Raises:
        InputError: One of `quantities` has the name of a built-in one.
    """
    import pandas

    names = []
    rows: list[dict[str, Any]] = []
    for run in [runs] if isinstance(runs, Trajectory) else runs:
        definitions = define_run_quantities(run, quantities)
        scalars = {name: definitions[name] for name in list_scalar_names(definitions)}
        names.append(run.name)
        rows.append({**run.design, **compute_quantities(scalars, run)})
    return pandas.DataFrame(rows, pandas.Index(names, name="name"))


def define_run_quantities(
    run: Trajectory, custom: CustomQuantities | None = None
) -> dict[str, Quantity]:
    """Return the quantities of `run`, including those of gauges that only its histories name."""
    return define_quantities(run.description, run.fields, custom, run.recorded_gauges)


def get_histories(run: Trajectory) -> GaugeHistories | None:
    """Return the recorded histories of `run`, completed from its frames; None if it has none."""
    histories = sample_histories(run)
    if recorded := run.gauge_histories:
        # A description may add gauges that were not recorded, whose pressure gives quantities.
        columns = dict(recorded.columns)
        for name, values in histories.columns.items():
            if name not in columns and name.removesuffix("_pressure") in run.description.gauges:
                columns[name] = np.interp(recorded.times, histories.times, values)
        histories = GaugeHistories(recorded.times, columns)
    has_values = any(np.isfinite(values).any() for values in histories.columns.values())
    return histories if has_values else None
