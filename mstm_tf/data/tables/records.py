"""Reading a measured gauge record: one value against time, in any units and column order."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.units import compute_conversion_factor, is_convertible
from mstm_tf.data.tables.cells import format_cell, parse_number
from mstm_tf.data.tables.headers import is_row_number_column, normalize_header
from mstm_tf.data.tables.parsing import Column, Table
from mstm_tf.data.tables.record_files import MISSING_VALUE, TIME_LABEL, read_record_table

MIN_SAMPLES = 10
_UNCERTAINTY_LABEL = re.compile(r"(.*_)?(err(or)?|uncertainty|unc|std|stdev|sd)(_.*)?")


class Record(NamedTuple):
    """A measured history, in the model's units.

    Attributes:
        times: Sorted, on the instrument's clock; shape (sample,). Some may be equal.
        values: Shape (sample,).
        time_factor: Converts a time in the file's unit to the model's.
        has_units: Whether both columns' units are known. Otherwise the model's were assumed.
    """

    path: Path
    times: np.ndarray
    values: np.ndarray
    time_factor: float = 1.0
    has_units: bool = True

    def select_samples(self, selection: np.ndarray) -> Record:
        """Return the record of the samples that `selection`, a mask or indices, selects.

        Raises:
            InputError: They are too few, or constant.
        """
        record = self._replace(times=self.times[selection], values=self.values[selection])
        if (count := len(np.unique(record.times))) < MIN_SAMPLES:
            raise InputError(f"{self.path}: needs samples at {MIN_SAMPLES} times, but has {count}")
        if not np.ptp(record.values):
            raise InputError(f"{self.path}: shows no wave; every value is {record.values[0]:g}")
        return record


def read_record(
    path: Path,
    history: str,
    target_units: tuple[str | None, str | None],
    column: str | None = None,
    source_units: Sequence[str] | None = None,
) -> Record:
    """Read the times and one column of values. Rows with a missing value are skipped.

    Args:
        history: The simulated history's name. A column of that name is preferred.
        target_units: The model's units of time and value; None where it has none.
        column: The name of the values' column, or its number from 1.
        source_units: The file's units of time and value, in place of those in its header.

    Raises:
        InputError: The file is malformed, or its columns are ambiguous.
        IncompatibleDataError: A unit cannot be converted.
    """
    table = read_record_table(path)
    table.validate_row_lengths()
    columns = [
        c for c in table.columns if any(parse_number(r.cells[c.position]) for r in table.rows)
    ]
    columns = [c for c in columns if not (c.label and is_row_number_column(c))]
    time_columns = _pair_time_columns(table, columns)
    value_column = _select_value_column(path, list(time_columns), column, history, target_units[1])
    time_column = time_columns[value_column]
    table = _drop_missing_rows(table, [time_column, value_column])

    time_unit, value_unit = source_units or (None, None)
    times, time_factor = _parse_column(table, time_column, time_unit, target_units[0])
    values, value_factor = _parse_column(table, value_column, value_unit, target_units[1])
    has_units = bool(time_factor and value_factor)
    record = Record(path, times, values, time_factor or 1, has_units)
    return record.select_samples(np.argsort(times, kind="stable"))


def _parse_column(
    table: Table, column: Column, source_unit: str | None, target_unit: str | None
) -> tuple[np.ndarray, float | None]:
    """Return the converted values, and the factor; None if either unit is unknown."""
    values, stated_unit = table.parse_column(column)
    unit = source_unit or stated_unit or _find_suffix_unit(column, target_unit)
    if not (unit and target_unit):
        return np.array(values), None
    try:
        factor = compute_conversion_factor(unit, target_unit)
    except IncompatibleDataError as error:
        raise IncompatibleDataError(
            f"{table.path}: {column.header}: {error}; check --history, or give --record-units"
        ) from error
    return factor * np.array(values), factor


def _find_suffix_unit(column: Column, expected_unit: str | None) -> str | None:
    """Return the unit that ends a label such as `time_ns`, `t/µs` or `velocity_km_per_s`."""
    for separator in re.finditer(r"[\s_/,]+", column.label):
        unit = re.sub(r"[_ ]per[_ ]|_", "/", column.label[separator.end() :])
        unit = re.sub(r"^([kcm]?m)ps$", r"\1/s", unit)
        if expected_unit and is_convertible(unit, expected_unit):
            return unit
    return None


def _drop_missing_rows(table: Table, columns: Sequence[Column]) -> Table:
    rows = [
        row
        for row in table.rows
        if not any(MISSING_VALUE.fullmatch(format_cell(row.cells[c.position])) for c in columns)
    ]
    return replace(table, rows=rows)


def _pair_time_columns(table: Table, columns: Sequence[Column]) -> dict[Column, Column]:
    """Return the column of times that belongs to each of the other `columns`."""
    # A file of several probes may alternate between times and values.
    named_times = [column for column in columns if TIME_LABEL.fullmatch(column.label)]
    for times, values in itertools.permutations([columns[::2], columns[1::2]]):
        if len(times) == len(values) > 1 and times == named_times:
            return dict(zip(values, times))
    time_column = _select_time_column(table, columns)
    return {column: time_column for column in columns if column != time_column}


def _select_time_column(table: Table, columns: Sequence[Column]) -> Column:
    """Return the column with a unit of time, or else a time's name, or else monotonic values."""

    def is_monotonic(column: Column) -> bool:
        steps = np.diff(_drop_missing_rows(table, [column]).parse_column(column)[0])
        # The times of a digitized curve may step back a little.
        return abs(steps.sum()) > 0.95 * np.abs(steps).sum()

    for is_time in (
        lambda column: is_convertible(column.unit or "", "s"),
        lambda column: TIME_LABEL.fullmatch(column.label),
        is_monotonic,
    ):
        if len(matches := list(filter(is_time, columns))) == 1:
            return matches[0]
    raise InputError(f"{table.path}: needs one column of times; name it `time` in a header")


def _select_value_column(
    path: Path, columns: Sequence[Column], requested: str | None, history: str, unit: str | None
) -> Column:
    def find_named(name: str) -> list[Column]:
        return [
            column
            for column in columns
            if normalize_header(name)
            in (*map(normalize_header, (column.label, column.header)), str(column.position + 1))
        ]

    if not columns:
        raise InputError(f"{path}: has times, but no column of values")
    signals = [c for c in columns if not _UNCERTAINTY_LABEL.fullmatch(normalize_header(c.label))]
    compatible = [
        column
        for column in signals
        if unit and is_convertible(column.unit or _find_suffix_unit(column, unit) or "", unit)
    ]
    matches = find_named(requested) if requested else find_named(history) or compatible or signals
    if len(matches) != 1:
        problem = f"has no single column {requested}" if requested else "has several value columns"
        headers = ", ".join(f"{c.position + 1} for {c.header}" for c in columns)
        raise InputError(f"{path}: {problem}; give --column {headers}")
    return matches[0]
