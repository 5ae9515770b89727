"""Design parameters from a table: for existing runs by name, or a design for each row."""

import ntpath
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import SPACING_UNIT_KEYS
from mstm_tf.data.readers import SUFFIXES
from mstm_tf.data.tables.cells import format_cell
from mstm_tf.data.tables.headers import (
    is_data_column,
    is_name_column,
    is_row_number_column,
    normalize_header,
)
from mstm_tf.data.tables.parsing import Column, Table, read_tables
from mstm_tf.data.tables.rows import Row

_RESERVED_NAME = re.compile(
    r"rank|feasible|reason|(transmitted_pressure|impulse|arrival_time|peak_temperature|areal_mass"
    r"|kinetic_energy_dissipated|peak_velocity)(_low|_high|_solver)?"
)
"""The columns that result tables have beside the parameters."""
_FILE_NAME = re.compile(r"\w[\w .,+=()-]{0,99}")


class DesignTable(NamedTuple):
    """The design of each run by name, and the unit of each parameter for which one is stated."""

    designs: dict[str, dict[str, float]]
    units: dict[str, str]


def read_design_table(
    path: Path,
    run_names: Iterable[str],
    parameter_names: Collection[str] = (),
    expected_units: Mapping[str, str] | None = None,
) -> DesignTable:
    """Read the design of each run that the table lists.

    Args:
        path: A delimited text file or a workbook, with a column of run names.
        run_names: The runs to look up. Rows of other runs are ignored.
        parameter_names: Names that matching headers take, such as a model's. Any other column of
            numbers is named in `lower_snake_case`.
        expected_units: The units to convert to, by parameter name, where the table states a unit.

    Raises:
        InputError: The table is malformed or ambiguous.
    """
    run_keys = {name: _normalize_run_name(name) for name in run_names}
    keys = set(run_keys.values())
    for table in read_tables(path):
        if name_column := _find_name_column(table, keys):
            break
    else:
        raise InputError(
            f"{path}: no column holds the runs' names, such as {next(iter(run_keys), '')}"
        )
    table = replace(table, rows=[r for r in table.rows if _get_run_key(r, name_column) in keys])
    columns = _select_parameter_columns(table, name_column, parameter_names)
    row_designs, units = _parse_designs(table, columns, expected_units or {})
    designs: dict[str, dict[str, float]] = {}
    for row, design in zip(table.rows, row_designs):
        if designs.setdefault(_get_run_key(row, name_column), design) != design:
            name = format_cell(row.cells[name_column.position])
            raise InputError(f"{path}: row {row.number} gives {name} a second, different design")
    return DesignTable(
        {run: designs[key] for run, key in run_keys.items() if key in designs}, units
    )


def read_design_rows(
    path: Path, parameter_names: Collection[str], expected_units: Mapping[str, str] | None = None
) -> dict[str, dict[str, float]]:
    """Read a design from each row of a table.

    Args:
        path: A delimited text file or a workbook.
        parameter_names: The valid parameters. Headers match them in any letter case. A parameter
            that has no column is absent from the designs.
        expected_units: The units to convert to, by parameter name, where the table states a unit.

    Returns:
        The designs in row order, keyed by the `name` column, or by `STEM_0000`, ... without one.

    Raises:
        InputError: The table is malformed, has an unknown column of numbers, or has a name that
            is repeated or is not a portable file name.
    """
    table = read_tables(path)[0]
    name_column = next((c for c in table.columns if normalize_header(c.label) == "name"), None)
    columns = _select_parameter_columns(table, name_column, parameter_names)
    for name, column in columns.items():
        if name not in parameter_names:
            raise InputError(
                f"{path}: the column {column.header} is not a design parameter; "
                f"the parameters are {', '.join(parameter_names) or 'none'}"
            )
    designs, _ = _parse_designs(table, columns, expected_units or {})
    if name_column:
        return dict(zip(_read_file_names(table, name_column), designs))
    return {f"{path.stem.lstrip('.')}_{index:04d}": design for index, design in enumerate(designs)}


def _normalize_run_name(name: str) -> str:
    """Remove what a spreadsheet or a user may change: case, leading zeros and the extension."""
    key = unicodedata.normalize("NFKC", name).strip().casefold().replace("\\", "/").rstrip("/")
    key = key.removesuffix(next((suffix for suffix in SUFFIXES if key.endswith(suffix)), ""))
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def _get_run_key(row: Row, name_column: Column) -> str:
    return _normalize_run_name(format_cell(row.cells[name_column.position]))


def _find_name_column(table: Table, keys: set[str]) -> Column | None:
    """Return the column that holds the run `keys`, preferring one whose header says so.

    Raises:
        InputError: Two columns hold them, in different orders.
    """
    row_indices = {
        column: {
            key: index
            for index, row in enumerate(table.rows)
            if (key := _get_run_key(row, column)) in keys
        }
        for column in table.columns
    }
    named_columns = [column for column in table.columns if is_name_column(column)]
    candidates = [column for column in named_columns if row_indices[column]] or [
        column
        for column, indices in row_indices.items()
        # Row numbers can equal the names of numbered runs by coincidence.
        if not (named_columns and is_row_number_column(column))
        or not all(map(str.isdecimal, indices))
    ]
    best = max(candidates, key=lambda column: len(row_indices[column]), default=None)
    if best is None or not row_indices[best]:
        return None
    for other in candidates:
        is_comparable = 2 * len(row_indices[other]) > len(row_indices[best])
        if is_comparable and not row_indices[other].items() <= row_indices[best].items():
            first, second = (c.header or f"column {c.position + 1}" for c in (best, other))
            raise InputError(
                f"{table.path}: both {first} and {second} could hold the runs' names; "
                "give only the right one the header `name`"
            )
    return best


def _select_parameter_columns(
    table: Table, name_column: Column | None, parameter_names: Collection[str]
) -> dict[str, Column]:
    """Return the column of each parameter by name, omitting indices, dates and notes."""
    table.validate_row_lengths()
    columns: dict[str, Column] = {}
    for column in table.columns:
        if column == name_column:
            continue
        if match := _match_parameter(column, parameter_names):
            name, column = match
        elif is_data_column(table, column):
            name = normalize_header(column.label)
            name = f"design_{name}" if _RESERVED_NAME.fullmatch(name) else name
        else:
            continue
        if name in columns:
            raise InputError(f"{table.path}: has two columns named {name}")
        if name in SPACING_UNIT_KEYS:
            raise InputError(f"{table.path}: {name} is read from the runs; rename the column")
        columns[name] = column
    if not columns:
        raise InputError(f"{table.path}: has no column of numbers")
    return columns


def _match_parameter(column: Column, parameter_names: Collection[str]) -> tuple[str, Column] | None:
    """Return the name in `parameter_names` that `column` has, with the column to parse."""
    if column.label in parameter_names:
        return column.label, column
    # A stored model's parameter may include the unit, as in `speed_(km/s)`.
    full_name = "_".join(unicodedata.normalize("NFKC", column.header).casefold().split())
    if full_name in parameter_names and column.header != column.label:
        return full_name, column._replace(unit=None)
    label = normalize_header(column.label)
    names = [name for name in parameter_names if normalize_header(name) == label]
    return (names[0], column) if names else None


def _parse_designs(
    table: Table, columns: Mapping[str, Column], expected_units: Mapping[str, str]
) -> tuple[list[dict[str, float]], dict[str, str]]:
    """Return the design of each row, and the units that are stated."""
    values, units = zip(
        *(table.parse_column(column, expected_units.get(name)) for name, column in columns.items())
    )
    designs = [dict(zip(columns, row_values)) for row_values in zip(*values)]
    return designs, {name: unit for name, unit in zip(columns, units) if unit}


def _read_file_names(table: Table, name_column: Column) -> Sequence[str]:
    names = []
    row_numbers: dict[str, int] = {}
    for row in table.rows:
        name = format_cell(row.cells[name_column.position])
        if not _FILE_NAME.fullmatch(name) or ntpath.isreserved(name):
            raise InputError(
                f"{table.path}: row {row.number}: {name!r} is not a portable file name; "
                "use up to 100 letters, digits, _, - and ."
            )
        first_number = row_numbers.setdefault(_normalize_run_name(name), row.number)
        if first_number != row.number:
            raise InputError(
                f"{table.path}: rows {first_number} and {row.number} have the same name, {name}"
            )
        names.append(name)
    return names
