"""Reading tables of numbers as spreadsheets save them: delimited text or `.xlsx`."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.files import read_text
from mstm_tf.core.units import compute_conversion_factor, is_known_unit, scale_value
from mstm_tf.data.tables.cells import Cell, Number, collect_decimal_marks, format_cell, parse_number
from mstm_tf.data.tables.rows import (
    WORKBOOK_SUFFIXES,
    Row,
    list_filled_cells,
    read_sheets,
    split_text,
)

_DELIMITERS = "\t;|,"
"""In order of priority. The comma is last, since it may also be the decimal mark."""
_HEADER_SEARCH_ROWS = 100
_BRACKETED_SUFFIX = re.compile(r"(.*?)[\s/]*(?:\((.+)\)|\[(.+)\])")


class Column(NamedTuple):
    """A table column.

    Attributes:
        position: The index of its cell in each row.
        header: The header's text.
        label: The header without its unit.
        unit: The unit in the header or in the row of units, or None.
    """

    position: int
    header: str
    label: str
    unit: str | None


@dataclass(frozen=True)
class Table:
    """The header and the data rows of a table, without titles, blank rows and comments."""

    path: Path
    columns: list[Column]
    rows: list[Row]
    delimiter: str | None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return collect_decimal_marks(parse_number(cell) for row in self.rows for cell in row.cells)

    def validate_row_lengths(self) -> None:
        """Raise `InputError` for a row with a cell beyond the last header, in a text file."""
        if self.delimiter is None:
            return
        column_count = max(column.position for column in self.columns if column.header) + 1
        for row in self.rows:
            if any(cell != "" for cell in row.cells[column_count:]):
                raise InputError(f"{self.path}: row {row.number} has more cells than the header")

    def parse_column(
        self, column: Column, expected_unit: str | None = None
    ) -> tuple[list[float], str | None]:
        """Parse every cell of `column` as a number.

        Args:
            column: One of `columns`.
            expected_unit: The unit to convert to, if the table states one. By default, the
                column's own unit is kept, except that percentages become fractions.

        Returns:
            A value for each row, and their unit; None if the table states none.

        Raises:
            InputError: A cell is not a finite number, or is ambiguous.
            IncompatibleDataError: A unit cannot be converted.
        """
        numbers = []
        for row in self.rows:
            cell = row.cells[column.position]
            if (number := parse_number(cell)) is None:
                raise InputError(f"{self._format_position(row, column)}: {cell!r} is not a number")
            numbers.append(number)
        cell_units = list(dict.fromkeys(number.unit for number in numbers if number.unit))
        if cell_units == ["%"] and not column.unit:
            # In a spreadsheet, 50% and 0.5 are the same value.
            default_unit: str | None = "1"
        else:
            default_unit = column.unit or (cell_units[0] if len(cell_units) == 1 else None)
        stated_unit = default_unit or next(iter(cell_units), None)
        unit = stated_unit and (expected_unit or ("1" if stated_unit == "%" else stated_unit))

        column_marks = collect_decimal_marks(numbers)
        values = []
        for row, number in zip(self.rows, numbers):
            try:
                value = self._compute_value(number, column_marks)
                values.append(_convert_value(value, number.unit or default_unit, unit))
            except InputError as error:
                raise type(error)(f"{self._format_position(row, column)}: {error}") from error
        return values, unit

    def _format_position(self, row: Row, column: Column) -> str:
        return f"{self.path}: row {row.number}, {column.header}"

    def _compute_value(self, number: Number, column_marks: set[str]) -> float:
        if not number.is_ambiguous:
            return number.compute_value(None)
        # Locales that separate cells with commas have a decimal point.
        delimiter_marks = {"."} if self.delimiter == "," and "." in number.mantissa else set()
        marks = column_marks or self._decimal_marks | delimiter_marks
        if len(marks) != 1:
            as_decimal = number.mantissa + "0"
            as_integer = re.sub("[.,]", "", number.mantissa)
            raise InputError(f"{number.mantissa} is ambiguous; write {as_decimal} or {as_integer}")
        return number.compute_value(*marks)


def _convert_value(value: float, from_unit: str | None, to_unit: str | None) -> float:
    if to_unit and not from_unit:
        raise IncompatibleDataError(f"{value:g} has no unit, and the column has several")
    if from_unit and to_unit:
        value = scale_value(value, compute_conversion_factor(from_unit, to_unit))
    if not math.isfinite(value):
        raise InputError("the number is too large")
    return value


def read_tables(path: Path) -> list[Table]:
    """Read the table in a text file, or that in each sheet of a workbook.

    Raises:
        InputError: The file is unreadable, too large, or has no header above a row of numbers.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        tables = [_find_table(path, rows, None) for rows in read_sheets(path)]
    else:
        text = read_text(path)
        previews = [
            _find_table(path, split_text(path, text, delimiter, _HEADER_SEARCH_ROWS), delimiter)
            for delimiter in _DELIMITERS
        ]
        # The right delimiter gives the most numbers under a header.
        best = max(filter(None, previews), key=_count_numbers, default=None)
        delimiter = (best.delimiter if best else None) or ","
        tables = [_find_table(path, split_text(path, text, delimiter), delimiter)]
    if not any(tables):
        raise InputError(f"{path}: needs a header row of column names, above rows of numbers")
    return [table for table in tables if table]


def _has_numbers(row: Row) -> bool:
    return any(map(parse_number, row.cells))


def _find_table(path: Path, rows: Sequence[Row], delimiter: str | None) -> Table | None:
    """Choose the header whose first data row has the most numbers under named columns."""
    candidates = []
    for index, header, unit_row in _find_header_rows(rows):
        columns = _create_columns(header, unit_row)
        body = [row for row in rows[index:] if row.cells != header.cells and not _is_comment(row)]
        table = Table(path, columns, body, delimiter)
        if number_count := _count_numbers(table, row_count=1):
            candidates.append(((number_count, len(list_filled_cells(header))), table))
    return max(candidates, key=lambda pair: pair[0])[1] if candidates else None


def _find_header_rows(rows: Sequence[Row]) -> Iterator[tuple[int, Row, Row | None]]:
    """Yield the first data row's index, the header and the unit row of each block of numbers."""
    header = None
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        if header and index + 1 < len(rows) and _is_unit_row(row, header, rows[index + 1]):
            yield index + 1, header, row
            header = None
        elif _has_numbers(row):
            if header:
                yield index, header, None
            header = None
        # A row with one cell is a title, unless the table has only one column.
        elif not header or len(list_filled_cells(row)) >= min(2, len(list_filled_cells(header))):
            header = row


def _is_unit_row(row: Row, header: Row, next_row: Row) -> bool:
    """Return whether `row` has units, and no numbers, between `header` and a row of numbers."""
    cells = [
        (cell, name, value)
        for cell, name, value in zip(row.cells, header.cells, next_row.cells)
        if _strip_brackets(cell).casefold() not in ("", "-", "1", "unit", "units")
    ]
    if not cells:
        return "-" in map(_strip_brackets, row.cells)
    if any(parse_number(cell) for cell, _, _ in cells):
        return False
    units = [
        format_cell(cell)
        for cell, name, value in cells
        if name != "" and parse_number(value) and is_known_unit(_strip_brackets(cell))
    ]
    # Plain words such as `h` and `shot` are units too, so they decide only if all cells are units.
    return len(units) == len(cells) or any(re.search(r"[][(/%°µμ]", unit) for unit in units)


def _strip_brackets(cell: Cell) -> str:
    text = format_cell(cell)
    return text[1:-1].strip() if text[:1] + text[-1:] in ("()", "[]") else text


def _create_columns(header: Row, unit_row: Row | None) -> list[Column]:
    columns = []
    for position, cell in enumerate(header.cells):
        # numpy.savetxt writes the header as a comment.
        text = " ".join(format_cell(cell).removeprefix("# ").split())
        label = text
        unit = _strip_brackets(unit_row.cells[position]) if unit_row else ""
        match = _BRACKETED_SUFFIX.fullmatch(text)
        if match and match[1] and is_known_unit(match[2] or match[3]):
            label = match[1]
            unit = (match[2] or match[3]).strip()
        columns.append(Column(position, text, label, None if unit in ("", "-") else unit))
    # In `layer (A)` and `layer (B)`, the brackets are part of the names.
    label_counts = Counter(column.label for column in columns)
    return [
        column._replace(label=column.header, unit=None)
        if label_counts[column.label] > 1
        else column
        for column in columns
    ]


def _is_comment(row: Row) -> bool:
    first_cell, *other_cells = list_filled_cells(row)
    text = format_cell(first_cell)
    return text.startswith("# ") or (not other_cells and " " in text and not parse_number(text))


def _count_numbers(table: Table, row_count: int | None = None) -> int:
    return sum(
        parse_number(row.cells[column.position]) is not None
        for row in table.rows[:row_count]
        for column in table.columns
        if column.header
    )
