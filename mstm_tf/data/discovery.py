"""Finding the runs under the paths that a user names, preprocessed and mutually consistent."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from natsort import natsorted

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.core.files import CARD_FILE, MAX_TEXT_BYTES
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.annotation import apply_description, apply_design
from mstm_tf.data.assembly.opening import open_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.preprocessing import is_material_discrete, preprocess_trajectory
from mstm_tf.data.readers import is_simulation_file
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.readers.regridding import plan_resampling, resample_mesh
from mstm_tf.data.readers.selection import keep_selected_fields
from mstm_tf.data.tables.designs import read_design_table
from mstm_tf.data.tables.gauges import attach_gauge_table, find_gauge_tables

DATA_FILE_NAME = re.compile(r"frames-[0-9a-f]{8}-\d{5}\.tfrecord|gauges-[0-9a-f]{8}-\d{5,}\.npz")
"""Matches the files in which a data set stores its runs."""
_MODEL_ENTRIES = {
    "weights.npz", "checkpoint.npz", "emulator.npz",
    "simulations", "coarse_simulations", "folds", "distillation",
}  # fmt: skip
"""What `fit` writes in a run directory that could pass for the user's simulations."""


def find_files(sources: Sequence[Path]) -> list[Path]:
    """List the simulation files in or under `sources`, in natural order.

    Hidden files, and this package's own files in a run directory or a data set, are excluded.

    Raises:
        InputError: A source does not exist, or holds no simulation files.
    """
    files = []
    for source in sources:
        if not source.exists():
            raise InputError(f"{source}: no such file or directory")
        source_files = [source] if source.is_file() else list(_walk_directory(source))
        if not source_files:
            raise InputError(f"{source}: holds no simulation files of a known format")
        files += source_files
    return natsorted({path.absolute(): path for path in files}.values(), key=str)


def find_runs(
    files: Sequence[Path],
    read_options: ReadOptions,
    designs: Path | None,
    errors: ErrorCollector,
    *,
    target_units: Mapping[str, str] | None = None,
    parameter_names: Collection[str] = (),
    rollout_files: Collection[Path] = (),
) -> list[LazyTrajectory]:
    """Open and preprocess the runs in `files`.

    Args:
        files: The result of `find_files`.
        read_options: How to read and preprocess each run.
        designs: A table of design parameters by run name.
        errors: Receives an error for each invalid run.
        target_units: The units of the model that `read_options` were stored with. Runs are
            converted to them, and their own geometry has priority over `read_options`.
        parameter_names: That model's design parameters, which the table's headers may match.
        rollout_files: Files that are included even if they are rollouts among simulations.

    Returns:
        The valid runs. They have the same fields, grid shape, parameter names and description.

    Raises:
        MissingOptionError: No file can be read without an option.
        InputError: The table is invalid, or two runs have the same name.
    """
    stored_runs = open_runs(files, read_options, errors)
    # A rollout among the simulations must not become training data or ground truth.
    stored_runs = [
        run for run in stored_runs if not run.predicted or run.source in rollout_files
    ] or stored_runs
    stored_runs = _disambiguate_names(stored_runs)
    if not stored_runs and not errors:
        raise InputError(f"{', '.join(map(str, files))}: holds no runs")
    if not stored_runs and all(isinstance(error, MissingOptionError) for error in errors):
        raise errors[0]
    table = None
    if designs and stored_runs:
        known_names = dict.fromkeys([*parameter_names, *stored_runs[0].design])
        table = read_design_table(designs, [run.name for run in stored_runs], known_names)
    gauge_tables = find_gauge_tables([run.source for run in stored_runs])
    read_options = plan_resampling(stored_runs, read_options)
    runs = []
    for run in stored_runs:
        with errors.collect_errors():
            if table and run.name not in table.designs:
                raise InputError(f"{run.source}: {designs} has no row for {run.name}")
            run = keep_selected_fields(resample_mesh(run, read_options), read_options.settings)
            run = run.drop_stale_histories(read_options.description)
            run = attach_gauge_table(
                run, gauge_tables, read_options.description, target_units or {}
            )
            run = apply_description(run, read_options.description, target_units)
            if table:
                run = apply_design(run, table.designs[run.name], table.units, target_units or {})
            runs.append(run)
    return _preprocess_runs(runs, read_options, errors)


def count_notes(runs: Sequence[LazyTrajectory]) -> dict[str, int]:
    """Return the number of `runs` that have each note."""
    return dict(Counter(note for run in runs for note in run.notes))


def _preprocess_runs(
    runs: Sequence[LazyTrajectory], read_options: ReadOptions, errors: ErrorCollector
) -> list[LazyTrajectory]:
    is_discrete = is_material_discrete(runs, read_options)
    read_options = msgspec.structs.replace(read_options, is_material_discrete=is_discrete)
    valid_runs = []
    for run in runs:
        with errors.collect_errors():
            valid_runs.append(preprocess_trajectory(run, read_options))
    return _filter_consistent_runs(valid_runs, errors) if valid_runs else []


def _walk_directory(root: Path) -> Iterator[Path]:
    for directory, subdirectories, names in os.walk(root, followlinks=True):
        if _is_model_directory(Path(directory)):
            subdirectories[:] = set(subdirectories) - _MODEL_ENTRIES
            names = list(set(names) - _MODEL_ENTRIES)
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        names = [n for n in names if not (n.startswith(".") or DATA_FILE_NAME.fullmatch(n))]
        paths = (Path(directory, name) for name in names)
        yield from (path for path in paths if is_simulation_file(path))


def _is_model_directory(directory: Path) -> bool:
    """Return whether `directory` has a `model.json` that this package wrote."""
    path = directory / CARD_FILE
    with suppress(OSError, msgspec.DecodeError, RecursionError):
        if path.stat().st_size <= MAX_TEXT_BYTES:
            card = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
            return card.keys() >= {"format_version", "architecture", "provenance"}
    return False


def _disambiguate_names(runs: list[LazyTrajectory]) -> list[LazyTrajectory]:
    """Rename runs that share a name after their directories."""
    name_counts = Counter(run.name for run in runs)
    directory_counts = Counter(run.source.parent for run in runs)
    runs_by_name: dict[str, LazyTrajectory] = {}
    for run in runs:
        if name_counts[run.name] > 1:
            directory = run.source.absolute().parent.name
            is_only_run = directory_counts[run.source.parent] == 1
            run = replace(run, name=directory if is_only_run else f"{directory}/{run.name}")
        duplicate = runs_by_name.setdefault(run.name, run)
        if duplicate is not run:
            raise InputError(
                f"{run.source}: has the same run name as {duplicate.source}; rename one"
            )
    return list(runs_by_name.values())


def _list_properties(run: LazyTrajectory) -> dict[str, frozenset[str]]:
    """Return the properties that all runs of a data set share, worded for error messages."""
    description = msgspec.structs.replace(run.description, recipe=None, units={})
    return {
        "fields": frozenset(run.fields),
        "cell counts": frozenset(["{} × {}".format(*run.grid_shape)]),
        "design parameters": frozenset(run.design),
        "units": frozenset(f"{name} in {unit}" for name, unit in run.description.units.items()),
        "descriptions": frozenset(
            f"{key} {value}" for key, value in msgspec.to_builtins(description).items()
        ),
    }


def _filter_consistent_runs(
    runs: list[LazyTrajectory], errors: ErrorCollector
) -> list[LazyTrajectory]:
    """Keep the runs that have the most common properties, and report each of the others."""
    properties = [_list_properties(run) for run in runs]
    signatures = [tuple(run_properties.values()) for run_properties in properties]
    counts = Counter(signatures)
    most_common = max(counts, key=lambda signature: (counts[signature], sum(map(len, signature))))
    reference = runs[signatures.index(most_common)]
    consistent_runs = []
    for run, run_properties in zip(runs, properties):
        with errors.collect_errors():
            for (label, actual), expected in zip(run_properties.items(), most_common):
                if actual != expected:
                    raise InputError(
                        f"{run.source}: {label} differ from those of {reference.name}: "
                        f"it {_format_difference(actual, expected)}"
                    )
            consistent_runs.append(run)
    return consistent_runs


def _format_difference(actual: frozenset[str], expected: frozenset[str]) -> str:
    extra = ", ".join(sorted(actual - expected))
    missing = ", ".join(sorted(expected - actual))
    if extra and missing:
        return f"has {extra}, not {missing}"
    return f"also has {extra}" if extra else f"is missing {missing}"
