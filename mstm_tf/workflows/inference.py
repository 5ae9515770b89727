"""The workflow of `infer`: read a record, gather runs, and compute the posterior."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.gauges import get_unit_key
from mstm_tf.data.tables.records import Record, read_record
from mstm_tf.inference.binning import find_spikes
from mstm_tf.inference.posterior import Inference
from mstm_tf.inference.refinement import (
    GaugeRun,
    InferenceSettings,
    infer_parameters,
    sample_designs,
)
from mstm_tf.workflows.gauge_runs import GaugeSource

_REFINEMENT_ROUNDS = 2
_SURVEY_FRACTION = 0.75
"""The part of a problem's runs that covers its whole ranges."""


def load_record(
    source: GaugeSource,
    path: Path,
    column: str | None,
    record_units: Sequence[str] | None,
    window: tuple[float, float] | None,
) -> Record:
    """Read the record in the units of `source`, without spikes. The options are `infer`'s."""
    units = source.description.units
    value_unit = units.get(get_unit_key(source.history, source.description))
    time_unit, value_unit = (None if u == "1" else u for u in (units.get("time"), value_unit))
    record = read_record(path, source.history, (time_unit, value_unit), column, record_units)
    start, stop = np.multiply(window or (-np.inf, np.inf), record.time_factor)
    is_inside = (start <= record.times) & (record.times <= stop)
    return record.select_samples(is_inside & ~find_spikes(record.values))


def run_inference(
    source: GaugeSource,
    record: Record,
    settings: InferenceSettings,
    run_count: int | None,
    solver_directory: Path,
) -> Inference:
    """Infer the free parameters of `source` from `record`.

    Args:
        run_count: The most solver runs; None for the default.

    Raises:
        InputError: The runs are too few or show no wave, or the record does not overlap them.
        SimulationError: Too many solver runs failed.
    """
    prior = source.prior
    runs = list(source.stored_runs)
    new_runs: list[GaugeRun] = []

    def simulate_designs(designs: list[dict[str, float]]) -> list[GaugeRun]:
        results = source.simulate_designs(designs, solver_directory)
        new_runs.extend(results)
        return results

    if run_count and not source.experiment:
        raise InputError(f"--runs: {source.name} was not trained on the built-in solver's runs")
    if run_count is None:
        run_count = _REFINEMENT_ROUNDS * prior.local_run_count if source.experiment else 0
        run_count = run_count if runs else round(run_count / (1 - _SURVEY_FRACTION))
    min_count = prior.min_run_count
    if not runs:
        if (survey_count := round(_SURVEY_FRACTION * run_count)) < min_count:
            minimum = math.ceil(min_count / _SURVEY_FRACTION)
            raise InputError(
                f"--runs must be at least {minimum} for {source.name}, got {run_count}"
            )
        # These designs do not depend on the record, so that a cache serves every record.
        runs = simulate_designs(sample_designs(prior, survey_count, settings.seed))
        run_count -= survey_count
        if len(runs) < min_count:
            raise SimulationError(f"{source.failures[0]}; {len(source.failures)} runs failed")
    if len(runs) < min_count:
        raise InputError(f"{source.name}: has {len(runs)} runs; inference needs {min_count}")
    if not any(np.ptp(run.history.values) for run in runs):
        raise InputError(f"--history: {source.history} is constant in every run of {source.name}")
    return Inference(
        source_name=source.name,
        history=source.history,
        description=source.description,
        record=record,
        posterior=infer_parameters(record, prior, runs, simulate_designs, run_count, settings),
        stored_run_count=len(source.stored_runs),
        solver_run_count=len(new_runs),
        failures=source.failures,
    )
