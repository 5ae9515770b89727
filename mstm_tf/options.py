"""Option types that several commands share, and their validation."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec
from cyclopts import Parameter, Token

from mstm_tf.core.description_file import DescriptionFile, Layout
from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions

MAX_SEED = 2**32 - 1


def _parse_assignments(_: Any, tokens: Sequence[Token]) -> dict[str, float]:
    values = {}
    for token in tokens:
        name, _, number = token.value.partition("=")
        try:
            values[name.strip()] = float(number)
        except ValueError:
            raise ValueError(f"expected NAME=NUMBER, got {token.value!r}") from None
    return values


def _parse_names(_: Any, tokens: Sequence[Token]) -> list[str]:
    return [name.strip() for token in tokens for name in token.value.split(",") if name.strip()]


Assignments = Annotated[
    dict[str, float] | None,
    Parameter(
        converter=_parse_assignments,
        consume_multiple=True,
        accepts_keys=False,
        n_tokens=-1,
        metavar="K=V",
    ),
]
Names = Annotated[list[str] | None, Parameter(converter=_parse_names, metavar="A,B")]
Units = Annotated[list[str] | None, Parameter(consume_multiple=True, metavar="UNIT")]


class ReadArguments(TypedDict, total=False):
    """The options of every command that reads simulation files.

    Attributes:
        names: Names for channels that the files leave unnamed.
        axes: The axis order of plain arrays, such as NTCXY (run, time, field, x, y) or TXYZ.
        describe: A TOML file that gives geometry, boundaries, units, roles and a 3D plane.
        size: Coarsen a grid, or resample a mesh, to these cell counts; N 1 gives 1D runs.
        every: Keep every Nth frame. By default, all.
        fill: The value for cells stored as NaN, and for masked cells.
    """

    names: Names
    axes: str | None
    describe: Path | None
    size: tuple[int, int] | None
    every: int | None
    fill: float | None


def convert_to_list[T: (str, Path)](value: T | Sequence[T] | None) -> list[T]:
    """Return a repeatable option as a list, since a Python caller may pass one value alone."""
    return [value] if isinstance(value, str | Path) else list(value or ())  # type: ignore[list-item]


def validate_positive(**options: float | None) -> None:
    """Raise `InputError` for any of `options` that is set and is not a finite positive number."""
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{_format_flag(name)} must be above 0, got {value}")


def validate_between(low: int, high: int, **options: int | None) -> None:
    """Raise `InputError` for any of `options` that is set and is outside [`low`, `high`]."""
    for name, value in options.items():
        if value is not None and not low <= value <= high:
            raise InputError(f"{_format_flag(name)} must be {low:,} to {high:,}, got {value:,}")


def validate_directories(*directories: str | Path | None) -> None:
    """Raise `InputError` for any of `directories` that is set and does not exist."""
    for directory in directories:
        if directory and not Path(directory).is_dir():
            raise InputError(f"{directory}: no such directory")


def build_read_options(
    names: Sequence[str] | None = None,
    axes: str | None = None,
    describe: str | Path | None = None,
    size: tuple[int, int] | None = None,
    every: int | None = None,
    fill: float | None = None,
) -> ReadOptions:
    """Validate and collect the options of `ReadArguments`.

    Raises:
        InputError: An option or the `describe` file is invalid.
    """
    shape = (size[0], size[1]) if size else None
    options: dict[str, Any] = {
        "names": list(names or ()) or None,
        "axes": axes,
        "size": shape,
        "every": every,
        "fill": fill,
    }
    given = {name: value for name, value in options.items() if value is not None}
    _validate_layout(msgspec.structs.replace(Layout(), **given), "--")
    file = DescriptionFile.read(describe) if describe else DescriptionFile()
    return msgspec.structs.replace(extract_read_options(file, describe), **given)


def extract_read_options(file: DescriptionFile, path: str | Path | None) -> ReadOptions:
    """Return the read options in `file`, or raise an `InputError` that names `path`."""
    _validate_layout(file.layout, f"{path}: [layout] ")
    layout = msgspec.structs.asdict(file.layout)
    return ReadOptions(description=file.description, settings=file.reading, **layout)


def _validate_layout(layout: Layout, prefix: str) -> None:
    """Raise `InputError` with a message that starts with `prefix` and the invalid key."""
    size = layout.size
    if layout.every < 1:
        raise InputError(f"{prefix}every must be above 0, got {layout.every}")
    if size and (size[0] < 2 or size[1] < 1):
        raise InputError(f"{prefix}size must be at least 2 along x and 1 along y, got {size}")
    if layout.fill is not None and not math.isfinite(layout.fill):
        raise InputError(f"{prefix}fill must be finite, got {layout.fill}")
    for name in layout.names:
        if "/" in name:
            raise InputError(f"{prefix}names: a field name cannot contain a slash, got {name}")


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")
