"""`python -m mstm_tf.convert`: write runs for ParaView and VisIt, or in The Well's layout."""

from pathlib import Path
from typing import Literal, Unpack

from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_count
from mstm_tf.options import ReadArguments


def convert(
    *sources: Path,
    out: Path,
    format: Literal["hdf5", "pvd", "vtkhdf"] | None = None,
    run: str | None = None,
    designs: Path | None = None,
    skip_bad: bool = False,
    **read_arguments: Unpack[ReadArguments],
) -> list[Path]:
    """Write simulated or predicted runs as .pvd, as VTKHDF or in The Well's layout.

    Args:
        sources: Simulation or rollout files, or directories that hold them.
        out: A .pvd, .vtkhdf or .hdf5 file for one run, or a directory for a file for each run.
        format: The format of the files in a directory; by default hdf5, The Well's layout.
        run: Convert only the run with this name.
        designs: A CSV or .xlsx table of design parameters, with a column of run names.
        skip_bad: Exclude invalid runs instead of failing.
        read_arguments: The options that `ReadArguments` lists.

    Returns:
        The path of each run's file.

    Raises:
        MstmError: A run is invalid, or an output would replace another file or lie among the
            sources.
    """
    if not sources:
        raise InputError("give at least one simulation file or directory")

    # Imported here to keep --help fast.
    from mstm_tf.workflows.conversion import convert_runs
    from mstm_tf.workflows.measurement import read_runs

    runs = read_runs(*sources, designs=designs, skip_bad=skip_bad, **read_arguments)
    paths = convert_runs(runs, list(map(Path, sources)), Path(out), format, run)
    for line in runs.format_remarks():
        print(line)
    print(f"Wrote {format_count(len(paths), 'run')} to {out}")
    return paths


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(convert)
