"""Conversion between the unit labels of files, tables and models."""

import re
import unicodedata
from functools import cache
from typing import Any

from mstm_tf.core.errors import IncompatibleDataError

_MAX_UNIT_LENGTH = 50
_CHAINED_POWER = re.compile(r"\d[\s)]*\^")


def compute_conversion_factor(from_unit: str, to_unit: str) -> float:
    """Return the factor that converts a value in `from_unit` to `to_unit`.

    Equal strings give 1.0, whether or not they are known units.

    Raises:
        IncompatibleDataError: A unit is unknown, the two have different dimensions, or they differ
            by an offset, as °C and K do. Angles and pure numbers have different dimensions.
    """
    if from_unit == to_unit:
        return 1.0
    source = _parse_unit(from_unit)
    target = _parse_unit(to_unit)
    prefix = f"cannot convert {from_unit} to {to_unit}"
    if source is None or target is None:
        unknown_unit = from_unit if source is None else to_unit
        raise IncompatibleDataError(f"{prefix}: {unknown_unit} is not a known unit")
    if source == target:
        return 1.0
    source_zero, target_zero = (
        _get_registry().Quantity(0.0, unit).to_root_units() for unit in (source, target)
    )
    # Root units keep the radian, which pint's own dimension check ignores.
    if source_zero.units != target_zero.units:
        raise IncompatibleDataError(f"{prefix}: their dimensions differ")
    if source_zero.magnitude or target_zero.magnitude:
        raise IncompatibleDataError(f"{prefix}: their zero points differ")
    # Rounding makes powers of ten exact.
    return float(f"{_get_registry().convert(1.0, source, target):.15g}")


def scale_value(value: float, factor: float) -> float:
    """Return `value * factor`, rounded so that 35% is exactly 0.35. A factor of 1 is exact."""
    return value if factor == 1 else float(f"{value * factor:.15g}")


def is_known_unit(text: str) -> bool:
    """Return whether `text` is a unit that `compute_conversion_factor` can convert."""
    return _parse_unit(text) is not None


def is_convertible(from_unit: str, to_unit: str) -> bool:
    """Return whether `compute_conversion_factor` accepts the two units."""
    try:
        compute_conversion_factor(from_unit, to_unit)
    except IncompatibleDataError:
        return False
    return True


def is_scale_unit(text: str) -> bool:
    """Return whether `text` is a known unit without an offset: K is one, and °C is not."""
    unit = _parse_unit(text)
    return unit is not None and not _get_registry().Quantity(0.0, unit).to_root_units().magnitude


@cache
def _get_registry() -> Any:
    # Imported here because it takes half a second, and most commands convert nothing.
    import pint

    return pint.UnitRegistry()


@cache
def _parse_unit(text: str) -> Any:
    # The ordinal indicator is often typed for the degree sign. NFKC turns cm³ into cm3.
    expression = unicodedata.normalize("NFKC", text.replace("º", "°")).strip()
    expression = expression.replace("−", "-").replace("**", "^")
    expression = re.sub(r"(?<=[^\W\d])(-?\d)(?!\w)", r"^\1", expression)
    # pint evaluates powers of numbers, which can take unbounded time.
    if not 0 < len(expression) <= _MAX_UNIT_LENGTH or _CHAINED_POWER.search(expression):
        return None
    try:
        return _get_registry().parse_units("1" if expression == "-" else expression)
    # pint's tokenizer raises many classes of exception for text that is not a unit.
    except Exception:
        return None
