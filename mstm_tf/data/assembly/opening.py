"""Opening simulation files as runs, in whatever way those are divided among the files."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mstm_tf.core.errors import AuxiliaryFileError, InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.assembly.grouping import assemble_runs, group_frames, join_series
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers import list_member_files, open_file
from mstm_tf.data.readers.arrays.names import is_time_name
from mstm_tf.data.readers.arrays.side_files import list_side_files
from mstm_tf.data.readers.base import LazyTrajectory, format_omissions
from mstm_tf.data.readers.file_names import get_series_name
from mstm_tf.data.readers.vtk.index_files import XDMF_SUFFIXES


def list_dependencies(files: Sequence[Path]) -> list[Path]:
    """Return the existing files that are read with `files`: members of an index, and side files."""
    dependencies = []
    for path in files:
        # An invalid index file is reported when it is opened.
        with suppress(InputError):
            dependencies += list_member_files(path)
    for directory in dict.fromkeys(path.parent for path in files):
        dependencies += list_side_files(directory)
    return [path for path in dict.fromkeys(p.resolve() for p in dependencies) if path.is_file()]


def open_runs(
    files: Sequence[Path], read_options: ReadOptions, errors: ErrorCollector
) -> list[LazyTrajectory]:
    """Return the runs in `files`, as they are stored. `errors` receives those of invalid runs."""
    # XDMF describes HDF5 files to ParaView, which is needless if those are read directly.
    direct_files = [path for path in files if path.suffix.lower() not in XDMF_SUFFIXES]
    described_files = {path.with_name(f"{path.name}.xdmf") for path in direct_files}
    files = [path for path in files if path not in described_files]
    skipped_files = []
    if read_options.axes and direct_files:
        skipped_files = [path for path in files if path.suffix.lower() in XDMF_SUFFIXES]
        files = direct_files
    dependencies = set(list_dependencies(files))
    files_by_directory = defaultdict(list)
    for path in files:
        if not dependencies or path.resolve() not in dependencies:
            files_by_directory[path.parent].append(path)
    auxiliary_files: dict[Path, InputError] = {}
    parts = [
        part
        for directory, paths in files_by_directory.items()
        for part in _open_directory(directory, paths, read_options, errors, auxiliary_files)
    ]
    runs = assemble_runs(parts, read_options, errors)
    if not runs and not errors:
        errors.extend(list(auxiliary_files.values())[:1])
    notes = format_omissions(
        "files without fields on a mesh", map(_format_pattern, auxiliary_files)
    )
    notes += format_omissions(
        "XDMF files, since --axes selects plain arrays", map(_format_pattern, skipped_files)
    )
    # A run that has a directory for each frame takes its times from the directory above those.
    sources = {run.source for run in runs}
    side_files = [
        path
        for directory in dict.fromkeys(path.parent for path in files)
        if directory not in files_by_directory
        for path in list_side_files(directory)
        if not (is_time_name(path.stem) and directory.absolute() in sources)
    ]
    kind = "files of times or coordinates that are not beside the fields"
    notes += format_omissions(kind, (path.name for path in side_files))
    return [run.with_notes(*notes) for run in runs]


def _open_directory(
    directory: Path,
    paths: Sequence[Path],
    read_options: ReadOptions,
    errors: ErrorCollector,
    auxiliary_files: dict[Path, InputError],
) -> list[LazyTrajectory]:
    """Open the files of one directory, and join those that hold single frames into runs."""
    contents = []
    file_errors = {}
    for path in paths:
        try:
            contents += open_file(path, read_options)
        except InputError as error:
            file_errors[path] = error
    runs = [run for run in contents if not run.is_single_frame]
    frames = [run for run in contents if run.is_single_frame]

    # A file without fields is invalid, and not auxiliary, if it is one of a series that has them.
    valid_series = {_identify_series(run.source) for run in contents}
    for path, file_error in list(file_errors.items()):
        if (
            isinstance(file_error, AuxiliaryFileError)
            and _identify_series(path) not in valid_series
        ):
            auxiliary_files[path] = file_errors.pop(path)

    # Where the files may be the frames of a series, each cause is reported once.
    distinct_errors: dict[object, InputError] = {}
    for path, file_error in file_errors.items():
        cause = (_identify_series(path), str(file_error).removeprefix(str(path)))
        distinct_errors.setdefault(path if runs else cause, file_error)
    errors.extend(distinct_errors.values())

    incomplete_series = set(map(_identify_series, file_errors))
    series = {}
    with errors.collect_errors():
        series = group_frames(directory, frames) if frames else {}
    for name, members in series.items():
        if incomplete_series.isdisjoint(_identify_series(frame.source) for frame in members):
            with errors.collect_errors():
                runs.append(join_series(directory, name, members, len(series) == 1, read_options))
    return runs


def _identify_series(path: Path) -> tuple[str, str]:
    return get_series_name(path.stem), get_series_name(path.suffix)


def _format_pattern(path: Path) -> str:
    return f"{get_series_name(path.stem)}*{path.suffix}"
