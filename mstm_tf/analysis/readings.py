"""The values of a run's quantities, as each cheap source gives them and as they truly are."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mstm_tf.analysis.quantities import Quantity, Value, compute_quantities
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory

TRACE_SUFFIX = "/trace"
"""Ends the name of a trace: a gauge's history, sampled more finely than the frames."""
_TRACE_SAMPLES_PER_FRAME = 4


class Source(StrEnum):
    """What the estimate of a quantity starts from, in order of increasing cost."""

    INITIAL = "initial"
    """The initial state, for the quantities that it determines."""
    DESIGN = "design"
    """The design parameters alone."""
    COARSE = "coarse"
    """The coarse run."""
    NETWORK = "network"
    """The network's frames."""


type Values = Mapping[str, Value]
"""Quantities and traces, by name."""
type Readings = Mapping[Source, Values]
"""The uncorrected values from each source that is available. `Source.DESIGN` has none."""


class Sample(NamedTuple):
    """A finished run, measured.

    Attributes:
        fingerprint: Identifies the run's frames.
        times: The time of each frame.
    """

    name: str
    fingerprint: str
    design: dict[str, float]
    times: np.ndarray
    truth: Values
    readings: Readings


def measure_values(quantities: Mapping[str, Quantity], run: Trajectory) -> dict[str, Value]:
    """Return each of `quantities` on `run`, and the trace of each gauge history among them."""
    values = compute_quantities(quantities, run)
    times = _get_trace_times(run.times)
    for name, quantity in quantities.items():
        if quantity.read_gauge:
            reading = quantity.read_gauge(run)
            values[name + TRACE_SUFFIX] = np.interp(times, reading.times, reading.values)
    return values


def list_trace_names(quantities: Mapping[str, Quantity]) -> list[str]:
    """Return the name of the trace of each gauge history among `quantities`."""
    return [name + TRACE_SUFFIX for name, quantity in quantities.items() if quantity.read_gauge]


def attach_traces(
    run: Trajectory, quantities: Mapping[str, Quantity], values: Values
) -> Trajectory:
    """Return the predicted `run`, with the traces and peaks in `values` as its gauge histories."""
    histories = run.gauge_histories or GaugeHistories(run.times, {})
    times = _get_trace_times(run.times)
    columns = {k: np.interp(times, histories.times, v) for k, v in histories.columns.items()}
    for name, quantity in quantities.items():
        if np.isfinite(trace := values.get(name + TRACE_SUFFIX, np.nan)).any():
            columns[name] = _impose_peak(np.array(trace), values.get(quantity.peak_name, np.nan))
    return replace(run, gauge_histories=GaugeHistories(times, columns)) if columns else run


def _get_trace_times(frame_times: np.ndarray) -> np.ndarray:
    sample_count = _TRACE_SAMPLES_PER_FRAME * (len(frame_times) - 1) + 1
    return np.linspace(frame_times[0], frame_times[-1], sample_count)


def _impose_peak(trace: np.ndarray, peak: Value) -> np.ndarray:
    """Give `trace` the maximum `peak`. Regression blurs a spike, so the peak is estimated apart."""
    if peak > 0 and trace.max() > -trace.min():
        trace[trace.argmax()] = peak
        return np.minimum(trace, peak)
    return trace
