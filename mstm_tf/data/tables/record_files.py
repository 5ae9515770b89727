"""Finding the numbers and the header in an instrument's text file.

Unlike a spreadsheet's table, it may be separated by spaces, its header may be a comment with
another separator than the numbers have, and it may have no header.
"""

import csv
import re
from pathlib import Path

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import read_text
from mstm_tf.core.units import is_known_unit
from mstm_tf.data.tables.cells import parse_number
from mstm_tf.data.tables.parsing import Column, Table, read_tables
from mstm_tf.data.tables.rows import WORKBOOK_SUFFIXES, Row, list_filled_cells, split_text

TIME_LABEL = re.compile(r"t|(.*[\W_])?times?([\W_].*)?|t[\W_].*", re.IGNORECASE)
MISSING_VALUE = re.compile(
    r"|-+|[-+]?(nan(\(ind\))?|inf(inity)?|1\.#\w+)|#?n/?a|#(div/0|num|value)!", re.IGNORECASE
)
"""Includes the spellings of Microsoft's C library, such as `1.#QNAN`, and Excel's errors."""
_SEPARATORS = ("\t", ";", "|", " ", ",")
"""In order of priority. The comma is last, since it may also be the decimal mark."""
_COMMENT_PREFIX = re.compile(r"^\s*(?:[#%!*]+|//)\s*")
_COMMENT = re.compile(_COMMENT_PREFIX.pattern + r"|\s(?:#|//)\s|\s(?:[#%!]|//) ?(?=[A-Za-z]{2})")
_BLOCK_LINE_COUNT = 5
"""The data include the first run of this many rows of numbers. A preamble may have fewer."""
_MAX_PREAMBLE_LINES = 1000
_MAX_LINE_LENGTH = 10_000
"""The search for the data and the header ignores the rest of a line."""
_HEADER_SEARCH_LINES = 20
_BRACKETED_NAME = re.compile(r"[^][()]*[([].*?[])]|(?=[^][()]*+$).*\w.*")
_NUMBERED_NAME = re.compile(r"\W*col(?:umn)? *(\d{1,4}) *[:=] *(.*\S) *", re.IGNORECASE)
_BRACKETED_UNIT = re.compile(r"(.*?)[\s/]*[([]([^][()]*)[])]")


def read_record_table(path: Path) -> Table:
    """Read a text file, or the first table of a workbook. Without a header, labels are empty.

    Raises:
        InputError: The file is unreadable, or has no two columns of numbers.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        table = read_tables(path)[0]
        columns = [c if c.unit else _create_column(c.position, c.header) for c in table.columns]
        return Table(path, columns, table.rows, None)
    lines = read_text(path).removeprefix("\ufeff").splitlines()
    data_lines = [_COMMENT.split(line)[0].strip(" ") for line in lines]
    start, separator = _find_data(path, data_lines)
    body = [" ".join(line.split()) if separator == " " else line for line in data_lines[start:]]
    rows = split_text(path, "\n".join(body), separator)
    rows = [Row(row.number + start, row.cells) for row in rows]
    while len(rows) > _BLOCK_LINE_COUNT and _is_footer(rows[-1]):
        rows.pop()
    is_filled = [any(cells) for cells in zip(*(row.cells for row in rows[:_BLOCK_LINE_COUNT]))]
    return Table(path, _parse_header(lines[:start], separator, is_filled), rows, separator)


def _split_line(line: str, separator: str) -> list[str]:
    line = line[:_MAX_LINE_LENGTH]
    if separator == " ":
        line = " ".join(line.split())
    (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _is_value(cell: str) -> bool:
    return bool(parse_number(cell) or MISSING_VALUE.fullmatch(cell))


def _is_data_line(line: str, separator: str) -> bool:
    cells = [cell for cell in _split_line(line, separator) if cell]
    # `1, 2` is separated by its comma.
    if separator.isspace() and any(cell.endswith(",") for cell in cells):
        return False
    return sum(map(_is_value, cells)) >= 2 and any(map(parse_number, cells))


def _is_footer(row: Row) -> bool:
    """Return whether `row` is a line such as `END` or `End of shot 12`."""
    cells = list_filled_cells(row)
    return not parse_number(cells[0]) and sum(bool(parse_number(cell)) for cell in cells) < 2


def _find_data(path: Path, lines: list[str]) -> tuple[int, str]:
    """Return the index of the first row of numbers, and their separator."""
    indices = [index for index, line in enumerate(lines[:_MAX_PREAMBLE_LINES]) if line.strip()]
    for position in range(len(indices) - _BLOCK_LINE_COUNT + 1):
        block = [lines[index] for index in indices[position : position + _BLOCK_LINE_COUNT]]
        for separator in _SEPARATORS:
            if all(_is_data_line(line, separator) for line in block):
                return _find_first_row(lines, indices[position], separator), separator
    raise InputError(f"{path}: needs rows of numbers, with a time and a value in each")


def _find_first_row(lines: list[str], block_start: int, separator: str) -> int:
    """Extend the block at `block_start` over the rows above it, some of which lack a value."""
    for index in range(block_start, 0, -1):
        cells = _split_line(lines[index - 1], separator)
        if not (any(map(parse_number, cells)) and all(map(_is_value, cells))):
            return index
    return 0


def _parse_header(preamble: list[str], separator: str, is_filled: list[bool]) -> list[Column]:
    """Return the columns that the last lines of `preamble` name, with or without a row of units.

    Args:
        is_filled: Whether each column has a cell in the first rows of numbers.
    """
    lines = [line[:_MAX_LINE_LENGTH] for line in preamble if re.search(r"\w", line)]
    rows = [_split_header(line, separator, is_filled) for line in lines[-_HEADER_SEARCH_LINES:]]
    # Some headers have a line for each column, such as `# Column 1: time (ns)`.
    numbered = {int(m[1]) - 1: m[2] for m in map(_NUMBERED_NAME.fullmatch, lines) if m}
    if numbered.keys() == set(range(len(is_filled))):
        rows.append(numbered)
    for previous, names in reversed(list(zip([{}, *rows], rows))):
        units = {position: name.strip("()[]") for position, name in names.items() if name}
        # `t` and `u` are also units, but not of a record.
        if units and all(is_known_unit(u) and not TIME_LABEL.fullmatch(u) for u in units.values()):
            names = previous | {p: f"{previous.get(p, '')} ({u})".strip() for p, u in units.items()}
        columns = [_create_column(position, name) for position, name in sorted(names.items())]
        if any(
            TIME_LABEL.fullmatch(column.label) or is_known_unit(column.unit or "")
            for column in columns
        ):
            return columns
    return [_create_column(position, "") for position in range(len(is_filled))]


def _split_header(line: str, separator: str, is_filled: list[bool]) -> dict[int, str]:
    """Return the name in `line` of each column, by position; none if no separator gives them."""
    positions = [position for position, filled in enumerate(is_filled) if filled]
    line, is_comment = _COMMENT_PREFIX.subn("", line)
    names = _split_line(line, separator)
    # Spaces and repeated tabs align the names, and do not mark empty cells.
    is_aligned = separator == " " or "\t\t" in line
    is_sentence = is_comment and any(names[len(is_filled) :])
    if not (is_aligned or is_sentence) and len(names) > positions[-1]:
        return dict(enumerate(names[: len(is_filled)]))
    line = line.replace('"', "").strip(" \t,;")
    for parts in (
        *(re.split(pattern, line) for pattern in ("\t+", ";", r"\|", ",", r"\s{2,}")),
        _BRACKETED_NAME.findall(line),
        re.split(r"\s+(?![\s([])", line),
    ):
        if len(parts) == len(positions):
            return {position: part.strip() for position, part in zip(positions, parts)}
    return {}


def _create_column(position: int, header: str) -> Column:
    match = _BRACKETED_UNIT.fullmatch(header)
    label, unit = (match[1], match[2].strip()) if match else (header, None)
    return Column(position, header or f"column {position + 1}", label, unit)
