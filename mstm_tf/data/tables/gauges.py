"""Users' gauge tables: `gauges/RUN.csv` beside the runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.gauges import COLUMN_NAME_HELP, GaugeHistories, get_unit_key, split_column_name
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.splits import is_split_directory
from mstm_tf.data.tables.headers import is_data_column, normalize_header
from mstm_tf.data.tables.parsing import Column, Table, read_tables
from mstm_tf.data.tables.rows import WORKBOOK_SUFFIXES

GAUGE_DIRECTORY = "gauges"
_MAX_DURATION_RATIO = 10
"""A table that lasts this many times as long as its run has its times in another unit."""

type GaugeTableIndex = dict[Path, dict[str, list[Path]]]
"""For each directory of simulation files, its gauge tables by case-folded run name."""


def find_gauge_tables(sources: Sequence[Path]) -> GaugeTableIndex:
    """Find the tables beside `sources`, or beside the run or split that holds them.

    Args:
        sources: Simulation files, or the directories of series of frames.
    """
    list_tables = cache(_list_tables)
    index = {}
    for directory in dict.fromkeys(map(_get_directory, sources)):
        outer_tables = {
            name: paths
            for name, paths in list_tables(directory.parent).items()
            if _has_outer_table(directory, name)
        }
        index[directory] = outer_tables | list_tables(directory)
    return index


def list_table_directories(run: LazyTrajectory) -> list[Path]:
    """Return the directories whose `gauges/RUN.csv` would be read as the histories of `run`."""
    directory = _get_directory(run.source)
    has_outer_table = _has_outer_table(directory, Path(run.name).name)
    return [directory, directory.parent] if has_outer_table else [directory]


def _get_directory(source: Path) -> Path:
    return (source if source.is_dir() else source.parent).absolute()


def _has_outer_table(directory: Path, run_name: str) -> bool:
    """Return whether the table of a run in `directory` may also lie beside that directory."""
    return is_split_directory(directory) or directory.name.casefold() == run_name.casefold()


def list_table_paths(index: GaugeTableIndex) -> list[Path]:
    """Return every table in `index` once, in sorted order."""
    return sorted(
        {path for tables in index.values() for paths in tables.values() for path in paths}
    )


def attach_gauge_table(
    run: LazyTrajectory, index: GaugeTableIndex, overrides: Description, units: Mapping[str, str]
) -> LazyTrajectory:
    """Return `run` with the histories in its gauge table, if it has one.

    Args:
        run: A run as it is stored. The table's numbers are in its units, unless they state others.
        index: The result of `find_gauge_tables`.
        overrides: The `--describe` file, which may name gauges, regions, roles and units.
        units: The units of the quantities for which neither `run` nor `overrides` has one.

    Raises:
        InputError: The table is malformed, or its times do not cover the run.
    """
    tables = index.get(_get_directory(run.source), {})
    paths = tables.get(Path(run.name).name.casefold())
    if not paths:
        return run
    if len(paths) > 1:
        raise InputError(
            f"{paths[0]}: {paths[1].name} is a gauge table of the same run; remove one"
        )
    description = run.description.apply_overrides(overrides)
    run_units = {**units, **overrides.units, **run.description.units}
    histories = _read_histories(read_tables(paths[0])[0], description, run_units)
    _validate_coverage(paths[0], histories.times, run)
    return replace(run, gauge_histories=histories)


def _list_tables(directory: Path) -> dict[str, list[Path]]:
    tables: dict[str, list[Path]] = {}
    # Excel's lock files start with ~$.
    for path in sorted((directory / GAUGE_DIRECTORY).glob("[!.~]*")):
        if path.suffix.lower() in (".csv", *WORKBOOK_SUFFIXES):
            tables.setdefault(path.stem.casefold(), []).append(path)
    return tables


def _read_histories(
    table: Table, description: Description, units: Mapping[str, str]
) -> GaugeHistories:
    table.validate_row_lengths()
    columns: dict[str, np.ndarray] = {}
    for column in table.columns:
        if name := _get_column_name(table, column, description):
            if name in columns:
                raise InputError(f"{table.path}: has two columns named {name}")
            values, _ = table.parse_column(column, units.get(get_unit_key(name, description)))
            columns[name] = np.array(values)
    if "time" not in columns or len(columns) < 2:
        raise InputError(f"{table.path}: needs the column time, and one of {COLUMN_NAME_HELP}")
    times = columns.pop("time")
    if (invalid_indices := np.flatnonzero(np.diff(times) <= 0) + 1).size:
        index = invalid_indices[0]
        raise InputError(
            f"{table.path}: row {table.rows[index].number}: time must increase, "
            f"but goes from {times[index - 1]:g} to {times[index]:g}"
        )
    return GaugeHistories(times, columns)


def _get_column_name(table: Table, column: Column, description: Description) -> str | None:
    """Return the name with the description's spelling of its zone; None for a column to ignore."""
    name = normalize_header(column.label)
    if name in ("t", "time"):
        return "time"
    if parts := split_column_name(name):
        zone, quantity = parts
        zones = description.regions if quantity == "max_temperature" else description.gauges
        matches = [known for known in zones if normalize_header(known) == zone]
        return f"{matches[0]}_{quantity}" if matches else name
    if is_data_column(table, column):
        raise InputError(
            f"{table.path}: the column {column.header} is not time, {COLUMN_NAME_HELP}; "
            "rename or remove it"
        )
    return None


def _validate_coverage(path: Path, times: np.ndarray, run: LazyTrajectory) -> None:
    start = np.min(run.times)
    end = np.max(run.times)
    duration = end - start
    # Codes write their first sample after a step, and round their times.
    tolerance = duration / max(len(run.times) - 1, 1) / 2
    spans = f"its times are {times[0]:g} to {times[-1]:g}, and the run's are {start:g} to {end:g}"
    if times[0] > start + tolerance or times[-1] < end - tolerance:
        raise InputError(f"{path}: does not cover the run; {spans}")
    if times[-1] - times[0] > _MAX_DURATION_RATIO * duration > 0:
        raise InputError(f"{path}: {spans}; state the unit in the header, as in `time (ns)`")
