"""`python -m mstm_tf.sensitivity`: find which parameters each quantity depends on."""

from pathlib import Path
from typing import Any

from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.options import MAX_SEED, Assignments, Units, validate_between, validate_directories

MIN_BUDGET = 32
MAX_BUDGET = 1024


def sensitivity(
    model: Path,
    /,
    *,
    out: Path,
    fix: Assignments = None,
    budget: int = 256,
    seed: int = 0,
    units: Units = None,
) -> Any:
    """Compute Sobol indices and main effects over a model's trained ranges, for each quantity.

    Args:
        model: A run directory or an export.
        out: The directory for indices.csv and report.html.
        fix: Parameters to hold constant.
        budget: How many designs the model predicts.
        seed: The random seed of the designs and of the intervals.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.

    Returns:
        The pandas DataFrame of indices.csv.

    Raises:
        MstmError: An option or the model is invalid, or `out` holds other results.
    """
    validate_directories(model)
    validate_between(MIN_BUDGET, MAX_BUDGET, budget=budget)
    validate_between(0, MAX_SEED, seed=seed)

    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.sensitivity_report import OUTPUT_FILES, write_sensitivity_report
    from mstm_tf.reporting.sensitivity_summary import format_sensitivity_summary

    display_units = DisplayUnits(units)
    output = OutputDirectory(Path(out), identify_owner("sensitivity", model))
    output.validate_files(OUTPUT_FILES)

    from mstm_tf.prediction.model import load_model
    from mstm_tf.workflows.sensitivity import analyze_sensitivity

    result = analyze_sensitivity(load_model(model), fix or {}, budget, seed)
    with output.stage_files() as staging:
        table = write_sensitivity_report(result, str(model), staging, display_units)
    print(format_sensitivity_summary(result))
    print("Wrote", *(output.path / name for name in OUTPUT_FILES), sep="\n  ")
    return table


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(sensitivity)
