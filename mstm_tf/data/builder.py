"""Building a data set from simulation files, atomically."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from tqdm import tqdm

from mstm_tf.core.errors import InputError, OutputConflictError, StorageError
from mstm_tf.core.files import PARTIAL_PREFIX, is_remote
from mstm_tf.core.locking import lock_directory
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.statistics import combine_statistics
from mstm_tf.data.assembly.opening import list_dependencies
from mstm_tf.data.discovery import DATA_FILE_NAME, count_notes, find_files, find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    RunEntry,
    SourceFile,
    get_default_window,
    read_manifest,
)
from mstm_tf.data.output_checks import validate_output
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.file_names import is_frame_name
from mstm_tf.data.splits import Split, assign_splits, find_directory_splits
from mstm_tf.data.storage import (
    get_file_size,
    is_read_only,
    remove_file,
    resolve_location,
    translate_storage_errors,
    write_bytes,
)
from mstm_tf.data.tables.gauges import find_gauge_tables, list_table_paths

# These modules load TensorFlow, which takes seconds; invalid input is rejected before that.
if TYPE_CHECKING:
    from mstm_tf.data.dataset import Dataset
    from mstm_tf.data.shards import ShardWriter

MIN_RUNS = 3


@dataclass(frozen=True)
class _BuildRequest:
    """The arguments of `build_dataset` that writing needs, with the state of its input files."""

    sources: Sequence[Path]
    source_files: list[SourceFile]
    designs: Path | None
    location: str
    read_options: ReadOptions
    skip_bad: bool
    min_runs: int


def build_dataset(
    sources: Sequence[Path],
    out: str | Path,
    read_options: ReadOptions,
    designs: Path | None = None,
    *,
    skip_bad: bool = False,
    min_runs: int = MIN_RUNS,
    target_units: Mapping[str, str] | None = None,
    parameter_names: Collection[str] = (),
) -> Dataset:
    """Build the data set of `sources` at `out`, or reuse the one there if it is current.

    Runs keep the splits that they had in an earlier data set at `out`.

    Args:
        sources: Simulation files, or directories that contain them.
        out: The data set's directory or URL.
        read_options: How to read and preprocess each run.
        designs: A table of design parameters by run name.
        skip_bad: Whether to exclude invalid runs instead of failing.
        min_runs: The minimum number of valid runs.
        target_units: A model's units to convert to; see `find_runs`.
        parameter_names: That model's design parameters; see `find_runs`.

    Raises:
        InputError: A run is invalid, or there are too few. `out` is unchanged.
        OutputConflictError: `out` holds other data, or another process is writing to it.
        StorageError: `out` cannot be written.
    """
    location = resolve_location(out)
    if is_read_only(location):
        raise InputError(f"{out}: HTTP is read-only; pass a directory or an s3:// URL as --out")
    files = find_files(sources)
    source_files = _stat_source_files(files, designs)
    with nullcontext() if is_remote(location) else lock_directory(Path(location), "ingest"):
        previous = read_manifest(location)
        validate_output(location, previous, sources, files)
        _remove_abandoned_files(location, previous)
        # A manifest does not record a model's units or parameter names.
        is_reusable = target_units is None and not parameter_names
        if (
            previous
            and is_reusable
            and (skip_bad or not previous.skipped)
            and _is_current(location, previous, source_files, read_options)
        ):
            manifest = previous
        else:
            errors = ErrorCollector()
            runs = find_runs(
                files,
                read_options,
                designs,
                errors,
                target_units=target_units,
                parameter_names=parameter_names,
            )
            if not runs:
                errors.raise_errors()
            request = _BuildRequest(
                sources, source_files, designs, location, read_options, skip_bad, min_runs
            )
            manifest = _write_dataset(request, runs, errors, previous)

    from mstm_tf.data.dataset import Dataset

    return Dataset(location, manifest)


def is_dataset_current(
    dataset: Dataset, sources: Sequence[Path], read_options: ReadOptions, designs: Path | None
) -> bool:
    """Return whether `dataset` is complete, and was built from these inputs as they now are."""
    source_files = _stat_source_files(find_files(sources), designs)
    return _is_current(dataset.location, dataset.manifest, source_files, read_options)


def _is_current(
    location: str, manifest: Manifest, source_files: list[SourceFile], read_options: ReadOptions
) -> bool:
    stored_options = manifest.read_options
    if read_options.is_material_discrete is None:
        stored_options = msgspec.structs.replace(stored_options, is_material_discrete=None)
    if read_options.mesh_grid is None:
        stored_options = msgspec.structs.replace(stored_options, mesh_grid=None)
    return (manifest.sources, stored_options) == (source_files, read_options) and all(
        get_file_size(f"{location}/{name}") >= size for name, size in manifest.file_sizes.items()
    )


def _stat_source_files(files: Sequence[Path], designs: Path | None) -> list[SourceFile]:
    if designs and not designs.is_file():
        raise InputError(f"{designs}: no such file")
    # With a directory for each frame, the run is one level further up.
    run_directories = {path.parent.parent for path in files if is_frame_name(path.parent.name)}
    tables = list_table_paths(find_gauge_tables([*files, *run_directories]))
    paths = [*files, *list_dependencies(files), *tables, *([designs] if designs else [])]
    return list(dict.fromkeys(map(SourceFile.from_path, paths)))


def _write_dataset(
    request: _BuildRequest,
    runs: Sequence[LazyTrajectory],
    errors: ErrorCollector,
    previous: Manifest | None,
) -> Manifest:
    """Write the shards and then the manifest, and remove the files that it does not refer to."""
    from mstm_tf.data.shards import ShardWriter

    location = request.location
    writer = ShardWriter(location, runs[0].fields)
    try:
        with translate_storage_errors(location):
            entries = _write_runs(runs, writer, errors)
        if not request.skip_bad or not entries:
            errors.raise_errors()
        if len(entries) < request.min_runs:
            raise InputError(
                f"{', '.join(map(str, request.sources))}: too few runs ({len(entries)}); "
                f"training, validation and testing need at least {request.min_runs}"
            )
        entries = _assign_splits(entries, runs, previous)
        manifest = _create_manifest(request, runs, entries, previous, writer.record_bytes, errors)
        # Object stores have no locks.
        if is_remote(location) and read_manifest(location) != previous:
            raise OutputConflictError(f"{location}: another ingest has just written here")
        write_bytes(f"{location}/{MANIFEST}", msgspec.json.encode(manifest))
        return manifest
    finally:
        with suppress(StorageError), translate_storage_errors(location):
            writer.close()
        # A signal can arrive just after the manifest is written, so the stored one decides.
        with suppress(StorageError):
            stored = read_manifest(location)
            names = {*writer.file_names, *(previous.file_sizes if previous else ())}
            _remove_unreferenced_files(location, names, stored)


def _write_runs(
    runs: Sequence[LazyTrajectory], writer: ShardWriter, errors: ErrorCollector
) -> list[RunEntry]:
    min_frame_count = get_default_window([len(run.times) for run in runs]) + 1
    entries = []
    for run in tqdm(runs, "ingest", unit="run", disable=None):
        with errors.collect_errors():
            if len(run.times) < min_frame_count:
                raise InputError(
                    f"{run.source}: too few frames ({len(run.times)}); "
                    f"at least {min_frame_count} are needed"
                )
            entries.append(writer.write_run(run))
    writer.close()
    return entries


def _get_all_splits(manifest: Manifest | None) -> dict[str, Split]:
    """Return the split of each run that is in `manifest`, or has been."""
    return manifest.former_splits | {r.name: r.split for r in manifest.runs} if manifest else {}


def _assign_splits(
    entries: Sequence[RunEntry], runs: Sequence[LazyTrajectory], previous: Manifest | None
) -> list[RunEntry]:
    directory_splits = find_directory_splits({run.name: run.source for run in runs})
    names = [entry.name for entry in entries]
    splits = assign_splits(names, directory_splits, _get_all_splits(previous))
    return [msgspec.structs.replace(entry, split=splits[entry.name]) for entry in entries]


def _create_manifest(
    request: _BuildRequest,
    runs: Sequence[LazyTrajectory],
    entries: list[RunEntry],
    previous: Manifest | None,
    record_bytes: int,
    errors: ErrorCollector,
) -> Manifest:
    training_entries = [entry for entry in entries if entry.split == "train"] or entries
    statistics = combine_statistics([entry.statistics for entry in training_entries])
    first = runs[0]
    description = first.description
    if any(run.description.recipe != description.recipe for run in runs):
        description = msgspec.structs.replace(description, recipe=None)
    names = {entry.name for entry in entries}
    return Manifest(
        format_version=FORMAT_VERSION,
        fields=list(first.fields),
        grid_shape=first.grid_shape,
        minimum=statistics.minimum,
        maximum=statistics.maximum,
        record_bytes=record_bytes,
        description=description,
        read_options=msgspec.structs.replace(
            request.read_options,
            is_material_discrete=first.is_material_discrete,
            mesh_grid=first.mesh_grid,
        ),
        runs=entries,
        skipped=[str(error) for error in errors],
        sources=request.source_files,
        former_splits={
            name: split for name, split in _get_all_splits(previous).items() if name not in names
        },
        notes=count_notes([run for run in runs if run.name in names]),
        design_table=str(request.designs.resolve()) if request.designs else None,
    )


def _remove_abandoned_files(location: str, manifest: Manifest | None) -> None:
    """Remove what a killed process left. Without a lock, as at a URL, they may still be in use."""
    if not is_remote(location):
        _remove_unreferenced_files(location, {p.name for p in Path(location).iterdir()}, manifest)
        for directory in Path(location).glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(directory, ignore_errors=True)


def _remove_unreferenced_files(location: str, names: set[str], manifest: Manifest | None) -> None:
    for name in names.difference(manifest.file_sizes if manifest else ()):
        if DATA_FILE_NAME.fullmatch(name):
            remove_file(f"{location}/{name}")
