"""`python -m mstm_tf.measure`: tabulate and plot the quantities and gauges of simulations."""

from pathlib import Path
from typing import Any, Unpack

from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_count
from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.options import ReadArguments, Units


def measure(
    *sources: Path,
    out: Path,
    designs: Path | None = None,
    skip_bad: bool = False,
    units: Units = None,
    **read_arguments: Unpack[ReadArguments],
) -> Any:
    """Measure the design quantities and gauge histories of runs. It needs no model.

    Args:
        sources: Simulation or rollout files, or directories that hold them.
        out: The directory for quantities.csv, gauges/RUN.csv and report.html.
        designs: A CSV or .xlsx table of design parameters, with a column of run names.
        skip_bad: Exclude invalid runs instead of failing.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.
        read_arguments: The options that `ReadArguments` lists.

    Returns:
        The pandas DataFrame of quantities.csv, indexed by run name.

    Raises:
        MstmError: A run is invalid, or `out` holds other results or the runs themselves.
    """
    if not sources:
        raise InputError("give at least one simulation file or directory")
    output = OutputDirectory(Path(out), identify_owner("measure", *sources))

    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.reporting.measurement_report import QUANTITIES_FILE, write_measurement_report
    from mstm_tf.workflows.measurement import read_runs, validate_measurement_output

    display_units = DisplayUnits(units)
    runs = read_runs(*sources, designs=designs, skip_bad=skip_bad, **read_arguments)
    validate_measurement_output(output, runs)
    with output.stage_files() as staging:
        table = write_measurement_report(runs, staging, display_units)
    for line in runs.format_remarks():
        print(line)
    print(f"Measured {format_count(len(table), 'run')}.")
    if undefined := ", ".join(table.columns[table.isna().any()]):
        print(
            f"Empty where no wave arrives, or the frames are too sparse to resolve it: {undefined}."
        )
    print(
        f"Table    {output.path / QUANTITIES_FILE}",
        f"Report   {output.path / REPORT_FILE}",
        sep="\n",
    )
    return table


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(measure)
