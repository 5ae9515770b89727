"""`python -m mstm_tf.ingest`: convert simulation files to a data set."""

import shlex
from pathlib import Path
from typing import Unpack

from mstm_tf.core.errors import InputError
from mstm_tf.options import ReadArguments, build_read_options


def ingest(
    *sources: Path,
    out: str,
    designs: Path | None = None,
    skip_bad: bool = False,
    **read_arguments: Unpack[ReadArguments],
) -> str:
    """Validate simulation files, split them by run, and store them as sharded TFRecords.

    Args:
        sources: Simulation files, or directories that contain them.
        out: The data set's directory, or its URL with the io extra.
        designs: A CSV or .xlsx table of design parameters, with a column of run names.
        skip_bad: Exclude invalid runs instead of failing.
        read_arguments: The options that `ReadArguments` lists.

    Returns:
        The data set's absolute path or URL.

    Raises:
        InputError: An option or a run is invalid. Nothing is written.
        OutputConflictError: `out` holds other data, or another `ingest` is writing to it.
        StorageError: `out` cannot be written.
    """
    if not sources:
        raise InputError("SOURCES: name at least one simulation file or directory")
    read_options = build_read_options(**read_arguments)

    # Imported here to keep --help fast.
    from mstm_tf.data.builder import build_dataset

    designs_path = Path(designs) if designs else None
    dataset = build_dataset(
        list(map(Path, sources)), out, read_options, designs_path, skip_bad=skip_bad
    )

    # This loads TensorFlow, so it follows the validation in `build_dataset`.
    from mstm_tf.reporting.console import print_dataset_overview

    print_dataset_overview(dataset)
    print(f"Next     python -m mstm_tf.fit {shlex.quote(str(out))}")
    return dataset.location


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(ingest)
