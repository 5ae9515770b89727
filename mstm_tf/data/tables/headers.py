"""Classifying table columns by their headers: run names, row numbers, annotations or data."""

import re
import unicodedata

from mstm_tf.data.tables.cells import format_cell, parse_number
from mstm_tf.data.tables.parsing import Column, Table

_NAME_HEADER = re.compile(
    r"name|(run|case|shot|sim|simulation|experiment|file|folder|directory)s?"
    r"(_?(name|id|no|nr|number))?"
)
_ROW_NUMBER_HEADER = re.compile(r"|(s_|sr_)?no|nr|num|number|row|index|idx|level_0|unnamed(_\d+)+")
_ANNOTATION_HEADER = re.compile(r"id|(\w+_)?(date|timestamp)|date_\w+|notes?|comments?|remarks?")
_MALFORMED_NUMBER = re.compile(r"[-+]?(\d*[.,]\d+([^\d.,].*)|\d+/\d+)")


def normalize_header(header: str) -> str:
    """Return a name that is valid in HDF5, on the command line and in constraints."""
    return "_".join(re.findall(r"\w+", unicodedata.normalize("NFKC", header).casefold()))


def is_name_column(column: Column) -> bool:
    """Return whether the header says that `column` identifies runs."""
    return _has_header(column, _NAME_HEADER)


def is_row_number_column(column: Column) -> bool:
    """Return whether the header is that of a row counter or a pandas index."""
    return _has_header(column, _ROW_NUMBER_HEADER)


def is_data_column(table: Table, column: Column) -> bool:
    """Return whether `column` has numbers that are not names, row numbers, dates or notes."""
    patterns = (_NAME_HEADER, _ROW_NUMBER_HEADER, _ANNOTATION_HEADER)
    if any(_has_header(column, pattern) for pattern in patterns):
        return False
    cells = [row.cells[column.position] for row in table.rows]
    # A column such as `0.5 ± 0.1` is selected, so that it is reported instead of being dropped.
    return any(map(parse_number, cells)) or all(
        _MALFORMED_NUMBER.fullmatch(format_cell(cell)) for cell in cells
    )


def _has_header(column: Column, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(normalize_header(column.label)))
