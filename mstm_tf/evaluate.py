"""`python -m mstm_tf.evaluate`: score a model beside the baselines, and write a report."""

from pathlib import Path
from typing import Any

from mstm_tf.options import Units, validate_directories


def evaluate(
    model: Path,
    data: str | None = None,
    /,
    *,
    out: Path,
    coarse: str | None = None,
    designs: Path | None = None,
    predictions: list[Path] | None = None,
    axes: str | None = None,
    units: Units = None,
) -> dict[str, Any]:
    """Score whole rollouts on runs that the model has never seen.

    Args:
        model: A run directory or an export.
        data: A data set, or simulation files, which are read as the training files were. By
            default the model's own test runs, or its cross-validation.
        out: The directory for report.html and metrics.json.
        coarse: For a corrector of another code's runs, the coarse runs of DATA.
        designs: A table of design parameters, for simulation files that hold none.
        predictions: A directory of another tool's predictions, to score beside the model's: a file
            for each run, under its name. May be given several times.
        axes: The order of the predictions' axes, if they are plain arrays, such as TXYC.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.

    Returns:
        The contents of metrics.json.

    Raises:
        MstmError: The data do not match the model, or `out` holds another report.
    """
    validate_directories(model)

    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.evaluation_report import format_evaluation_summary
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.workflows.evaluation import run_evaluation

    evaluation = run_evaluation(
        Path(model),
        data,
        Path(out),
        Path(designs) if designs else None,
        list(map(Path, predictions or ())),
        axes,
        str(coarse) if coarse else None,
        DisplayUnits(units),
    )
    print(*format_evaluation_summary(evaluation), f"Report   {Path(out, REPORT_FILE)}", sep="\n")
    return evaluation.results


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(evaluate)
