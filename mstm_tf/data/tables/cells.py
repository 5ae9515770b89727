"""Parsing the numbers in table cells, in any locale and with optional units."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from mstm_tf.core.units import is_known_unit

type Cell = str | float
"""Text, or the value of a numeric cell in a workbook."""

_NUMBER = re.compile(
    r"""(?P<sign>[-+]?)\ ?
    (?P<digits>
        [1-9]\d{0,2} (?P<separator>[.,'’\ ]) \d{3} (?:(?P=separator)\d{3})*
            (?:(?!(?P=separator))[.,]\d*)?
        | \d+[.,]?\d* | [.,]\d+
    )
    (?:(?:[eEdD]|\ ?[x×*]\ ?10\^) (?P<exponent>[-+]?\d{1,4}))?
    \ ?(?P<unit>(?:[^\W\d]|[%°]).*)?""",
    re.VERBOSE,
)
_AMBIGUOUS_DIGITS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TYPOGRAPHIC_CHARACTERS = str.maketrans(
    "−–\u00a0\u202f\u2009０１２３４５６７８９．，＋－", "--   0123456789.,+-"
)


class Number(NamedTuple):
    """A numeric cell whose decimal mark may be undetermined.

    Attributes:
        mantissa: The sign and the digits, with their points and commas.
        exponent: The power of ten.
        unit: The text after the number, or None.
        decimal_mark: The mark that this cell implies for its table, or None.
        is_ambiguous: Whether the mark may be a decimal mark or a thousands separator, as in 1,250.
    """

    mantissa: str
    exponent: int = 0
    unit: str | None = None
    decimal_mark: str | None = None
    is_ambiguous: bool = False

    def compute_value(self, decimal_mark: str | None) -> float:
        """Return the value. `decimal_mark` is used only if the cell is ambiguous."""
        mark = (decimal_mark if self.is_ambiguous else self.decimal_mark) or "."
        mantissa = self.mantissa.replace("." if mark == "," else ",", "").replace(",", ".")
        return float(f"{mantissa}e{self.exponent}")


def parse_number(cell: Cell) -> Number | None:
    """Parse a cell such as `-1,5`, `1.0D-01`, `1 250` or `0.5 cm`. Return None for other text."""
    if isinstance(cell, float):
        mantissa, _, exponent = repr(cell).partition("e")
        return Number(mantissa, int(exponent or 0)) if math.isfinite(cell) else None
    match = _NUMBER.fullmatch(cell.translate(_TYPOGRAPHIC_CHARACTERS))
    if not match or (match["unit"] and match["unit"] != "%" and not is_known_unit(match["unit"])):
        return None
    digits = match["digits"]
    is_ambiguous = not match["exponent"] and bool(_AMBIGUOUS_DIGITS.fullmatch(digits))
    return Number(
        mantissa=match["sign"] + re.sub("['’ ]", "", digits),
        exponent=int(match["exponent"] or 0),
        unit=match["unit"],
        decimal_mark=None if is_ambiguous else _infer_decimal_mark(digits),
        is_ambiguous=is_ambiguous,
    )


def collect_decimal_marks(numbers: Iterable[Number | None]) -> set[str]:
    """Return the decimal marks that the unambiguous `numbers` imply."""
    return {number.decimal_mark for number in numbers if number and number.decimal_mark}


def format_cell(cell: Cell) -> str:
    """Return `cell` as a spreadsheet displays it: 7.0 as `7`."""
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def _infer_decimal_mark(digits: str) -> str | None:
    last_index = max(digits.rfind("."), digits.rfind(","))
    if last_index < 0:
        return None
    mark = digits[last_index]
    # A repeated mark is a thousands separator.
    return mark if digits.count(mark) == 1 else {".": ",", ",": "."}[mark]
