"""Deciding whether a new data set may replace what its output location holds."""

from collections.abc import Sequence
from pathlib import Path

from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.data.assembly.opening import list_dependencies
from mstm_tf.data.discovery import find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.manifest import CONTACT_SHEET, MANIFEST, Manifest, update_checksums
from mstm_tf.data.preprocessing import read_chunks
from mstm_tf.data.storage import read_bytes
from mstm_tf.data.tables.gauges import GAUGE_DIRECTORY


def validate_output(
    location: str, previous: Manifest | None, sources: Sequence[Path], files: Sequence[Path]
) -> None:
    """Check that writing a data set to `location` would lose nothing.

    Args:
        location: The output directory or URL.
        previous: The manifest of the data set there, if there is one.
        sources: The files and directories that the user named.
        files: The simulation files in `sources`.

    Raises:
        OutputConflictError: `location` holds a data set of other sources, or a file of another
            program that would be overwritten.
    """
    if previous is None:
        for name in (MANIFEST, CONTACT_SHEET):
            if read_bytes(f"{location}/{name}") is not None:
                raise OutputConflictError(
                    f"{location}: holds a {name} that is not part of a data set; use another --out"
                )
    elif not _has_same_paths(previous, sources, files) and not _has_same_frames(previous, files):
        raise OutputConflictError(
            f"{location}: holds a data set of other sources, such as "
            f"{_list_omitted_files(previous, files)[0]}; use another --out, or delete it"
        )


def _list_simulation_files(manifest: Manifest) -> list[Path]:
    paths = [
        Path(source.path) for source in manifest.sources if source.path != manifest.design_table
    ]
    return [path for path in paths if path.parent.name != GAUGE_DIRECTORY] or paths[:1]


def _list_omitted_files(previous: Manifest, files: Sequence[Path]) -> list[Path]:
    real_paths = {*(path.resolve() for path in files), *list_dependencies(files)}
    return [path for path in _list_simulation_files(previous) if path not in real_paths]


def _has_same_paths(previous: Manifest, sources: Sequence[Path], files: Sequence[Path]) -> bool:
    """Return whether each previous file is included or was deleted, and not all were deleted."""
    omitted_files = _list_omitted_files(previous, files)
    directories = {path.resolve() for path in sources} | {path.resolve().parent for path in files}
    return len(omitted_files) < len(_list_simulation_files(previous)) and all(
        not path.exists() and not directories.isdisjoint(path.parents) for path in omitted_files
    )


def _has_same_frames(previous: Manifest, files: Sequence[Path]) -> bool:
    """Return whether `files` hold every previous run, as after the sources were moved or copied."""
    try:
        runs = {
            run.name: run for run in find_runs(files, previous.read_options, None, ErrorCollector())
        }
        if not all(entry.name in runs for entry in previous.runs):
            return False
        for entry in previous.runs:
            run = runs[entry.name]
            checksums = dict.fromkeys(run.fields, 0)
            for frames in read_chunks(run):
                update_checksums(checksums, frames.transpose(3, 0, 1, 2))
            if checksums != entry.checksums:
                return False
    except InputError:
        return False
    return True
