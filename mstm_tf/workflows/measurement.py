"""Reading simulation files for `read_runs` and `measure`, without a model or TensorFlow."""

from collections.abc import Sequence
from pathlib import Path
from typing import overload

from mstm_tf.core.errors import OutputConflictError
from mstm_tf.core.formatting import format_count, format_notes
from mstm_tf.core.outputs import OutputDirectory
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.discovery import count_notes, find_files, find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.tables.gauges import list_table_directories
from mstm_tf.options import build_read_options


class RunSequence(Sequence[Trajectory]):
    """Runs whose frames are read on each access, so that they need not fit in memory together.

    Attributes:
        skipped: A message for each invalid run that `skip_bad` excluded.
    """

    def __init__(self, runs: Sequence[LazyTrajectory], skipped: Sequence[str] = ()) -> None:
        self._runs = runs
        self.skipped = skipped

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: int) -> Trajectory: ...
    @overload
    def __getitem__(self, index: slice) -> RunSequence: ...
    def __getitem__(self, index: int | slice) -> Trajectory | RunSequence:
        return (
            RunSequence(self._runs[index]) if isinstance(index, slice) else self._runs[index].load()
        )

    def __repr__(self) -> str:
        return f"<RunSequence of {format_count(len(self), 'run')}>"

    @property
    def names(self) -> list[str]:
        """The name of each run."""
        return [run.name for run in self._runs]

    @property
    def table_directories(self) -> set[Path]:
        """The directories whose `gauges/RUN.csv` would be read as the runs' histories."""
        return {path.resolve() for run in self._runs for path in list_table_directories(run)}

    @property
    def notes(self) -> dict[str, int]:
        """What was left out of the files or resampled, with the number of runs concerned."""
        return count_notes(self._runs)

    def format_remarks(self) -> list[str]:
        """Return a summary line for each note and each skipped run."""
        skipped_lines = [f"Skipped  {message}" for message in self.skipped]
        return format_notes(self.notes, len(self)) + skipped_lines

    @property
    def seed_frame_counts(self) -> list[int | None]:
        """For each run that `rollout` wrote, the number of frames that are not predictions."""
        return [run.seed_frame_count for run in self._runs]


def read_runs(
    *sources: str | Path,
    designs: str | Path | None = None,
    names: Sequence[str] | str | None = None,
    axes: str | None = None,
    describe: str | Path | None = None,
    size: tuple[int, int] | None = None,
    every: int | None = None,
    fill: float | None = None,
    skip_bad: bool = False,
) -> RunSequence:
    """Find the runs in simulation files. The options are those of `ingest`.

    Args:
        sources: Simulation files, or directories that hold them. One run is enough.

    Returns:
        A sequence of `Trajectory`, in natural order of file name.

    Raises:
        InputError: An option is invalid, or a run is and `skip_bad` is not set. Without
            `skip_bad`, errors in a run's values are raised when it is accessed.
    """
    names = names.split(",") if isinstance(names, str) else names
    options = build_read_options(names, axes, describe, size, every, fill)
    errors = ErrorCollector()
    paths = list(map(Path, sources))
    runs = find_runs(
        find_files(paths), options, Path(designs) if designs else None, errors, rollout_files=paths
    )
    if skip_bad:
        runs = [run for run in runs if _is_readable(run, errors)]
    if not (skip_bad and runs):
        errors.raise_errors()
    return RunSequence(runs, list(map(str, errors)))


def _is_readable(run: LazyTrajectory, errors: ErrorCollector) -> bool:
    with errors.collect_errors():
        run.load()
        return True
    return False


def validate_measurement_output(output: OutputDirectory, runs: RunSequence) -> None:
    """Check that `measure` can write its files for `runs` into `output`.

    Raises:
        OutputConflictError: It holds other results, or it is a directory of the runs.
    """
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.reporting.measurement_report import QUANTITIES_FILE, get_gauge_path

    # Tables there would be read back as recorded histories, even if they came from the frames.
    if output.path.resolve() in runs.table_directories:
        raise OutputConflictError(
            f"{output.path}: holds the runs; give --out a directory of its own"
        )
    output.validate_files([REPORT_FILE, QUANTITIES_FILE, *map(get_gauge_path, runs.names)])
