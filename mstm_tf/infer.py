"""`python -m mstm_tf.infer`: find the parameters that reproduce a measured gauge record."""

import math
from pathlib import Path
from typing import Any

from mstm_tf.core.errors import InputError
from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.options import MAX_SEED, Assignments, Units, validate_between, validate_positive

MAX_RUNS = 2000


def infer(
    source: str | Path,
    /,
    *,
    record: Path,
    history: str,
    out: Path,
    fix: Assignments = None,
    column: str | None = None,
    record_units: tuple[str, str] | None = None,
    window: tuple[float, float] | None = None,
    time_offset: float | None = None,
    gain_error: float = 0.0,
    tolerance: float = 0.04,
    runs: int | None = None,
    cells: int | None = None,
    cache: Path | None = None,
    seed: int = 0,
    units: Units = None,
) -> Any:
    """Compute the posterior of the design parameters, given a measured gauge record.

    Args:
        source: A trained model, a built-in problem's name, or a problem file.
        record: A text file or workbook with a column of times and a column of values.
        history: The simulated history that it measures, such as back_velocity_x.
        out: The directory for posterior.csv, samples.csv and report.html.
        fix: Parameters that are known, in the model's or problem's units.
        column: The name or number of the values' column, if the record has several.
        record_units: The record's units of time and value, such as ns m/s. By default, those in
            its header, or else the model's.
        window: Use only the samples between these two times, in the record's unit.
        time_offset: The record's time at the simulation's start, in its unit. By default, inferred.
        gain_error: The standard deviation of the gauge's calibration, such as 0.02 for 2%.
        tolerance: The largest RMS misfit that counts as a fit, as a fraction of the amplitude.
        runs: The most solver runs. By default 24 × (free parameters + 1), or a quarter of that for
            a model that has its training runs.
        cells: The solver's cell count along x, for a problem. By default the problem's.
        cache: The directory for the solver's runs, which records can share. By default OUT/solver.
        seed: The random seed of the designs and the sampler.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.

    Returns:
        The pandas DataFrame of posterior.csv, indexed by parameter.

    Raises:
        MstmError: An input is invalid, or `out` holds other results.
    """
    validate_positive(tolerance=tolerance, cells=cells, gain_error=gain_error or None)
    validate_between(0, MAX_RUNS, runs=runs)
    validate_between(0, MAX_SEED, seed=seed)
    if gain_error >= 1:
        raise InputError(f"--gain-error is a fraction below 1, got {gain_error:g}")
    if window and not window[0] < window[1]:
        raise InputError(f"--window must be START STOP in increasing order, got {window}")
    if time_offset is not None and not math.isfinite(time_offset):
        raise InputError(f"--time-offset must be finite, got {time_offset}")

    from mstm_tf.inference.likelihood import Instrument
    from mstm_tf.inference.refinement import InferenceSettings
    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.inference_report import OUTPUT_FILES, write_inference_report
    from mstm_tf.reporting.inference_summary import format_inference_summary
    from mstm_tf.workflows.gauge_runs import open_source
    from mstm_tf.workflows.inference import load_record, run_inference

    display_units = DisplayUnits(units)
    gauge_source = open_source(str(source), history, fix or {}, cells)
    output = OutputDirectory(Path(out), identify_owner("infer", source, record))
    output.validate_files(OUTPUT_FILES)
    measured = load_record(gauge_source, Path(record), column, record_units, window)
    if time_offset is not None:
        time_offset *= measured.time_factor
    settings = InferenceSettings(Instrument(time_offset, gain_error), tolerance, seed)
    solver_directory = Path(cache or output.path / "solver")
    inference = run_inference(gauge_source, measured, settings, runs, solver_directory)
    with output.stage_files() as staging:
        table = write_inference_report(inference, staging, display_units)
    print(format_inference_summary(inference, display_units))
    print("Wrote", *(output.path / name for name in OUTPUT_FILES), sep="\n  ")
    return table


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(infer)
