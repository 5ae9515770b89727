"""Splitting delimited text and workbooks into rows of cells."""

import io
import unicodedata
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import MAX_TEXT_BYTES
from mstm_tf.core.formatting import format_cause
from mstm_tf.data.errors import translate_read_errors
from mstm_tf.data.tables.cells import Cell

MAX_TABLE_CELLS = 10_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


class Row(NamedTuple):
    """A table row: its number in a spreadsheet, from 1, and a cell for each column."""

    number: int
    cells: list[Cell]


def split_text(path: Path, text: str, delimiter: str, row_limit: int | None = None) -> list[Row]:
    """Split the `text` of the file `path` into rows, omitting blank ones.

    With `row_limit`, only that many are split, and invalid quoting gives no rows instead of an
    `InputError`, since `delimiter` is only being tried.
    """
    # Imported here because most commands read no table.
    import pandas as pd

    lines = text.splitlines()
    column_count = max(line.count(delimiter) for line in lines) + 1
    if column_count * len(lines) > MAX_TABLE_CELLS:
        raise InputError(f"{path}: exceeds the limit of {MAX_TABLE_CELLS:,} cells")
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            names=range(column_count),
            nrows=row_limit,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if row_limit:
            return []
        raise InputError(f"{path}: not a table ({format_cause(error)})") from error
    return _list_rows(frame)


def read_sheets(path: Path) -> list[list[Row]]:
    """Return the non-blank rows of each sheet of a workbook, or raise `InputError`."""
    import pandas as pd

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with translate_read_errors(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise InputError(f"{path}: exceeds the limit of {MAX_TEXT_BYTES:,} bytes, unpacked")
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    return list(map(_list_rows, sheets.values()))


def _list_rows(frame: Any) -> list[Row]:
    """Return the rows of a DataFrame that are not blank."""
    rows = (
        Row(number, list(map(_clean_cell, cells)))
        for number, cells in enumerate(frame.to_numpy().tolist(), 1)
    )
    return [row for row in rows if list_filled_cells(row)]


def _clean_cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def list_filled_cells(row: Row) -> list[Cell]:
    """Return the cells of `row` that are not empty."""
    return [cell for cell in row.cells if cell != ""]
