"""The axis order of plain arrays: from `--axes`, or from the names of NetCDF dimensions."""

import re
from pathlib import Path

from mstm_tf.core.errors import AuxiliaryFileError, InputError, MissingOptionError
from mstm_tf.data.readers.arrays.containers import ArrayContainer
from mstm_tf.data.readers.arrays.names import get_coordinate_letter, is_time_name

_AXIS_ALIASES = {"run": "n", "b": "n", "time": "t", "field": "c", "channel": "c", "f": "c"}
_AXES_HELP = "with a letter for each axis in order: N (run), T (time), C (field), and X, XY or XYZ"


def choose_axes(path: Path, container: ArrayContainer, option: str | None) -> str:
    """Return the letters that `gather_frames` takes, for the `--axes` in `option`.

    Raises:
        MissingOptionError: Neither `option` nor the file gives the order, or they disagree.
        AuxiliaryFileError: The file has only scalars.
    """
    largest_key = _find_largest_key(container)
    if largest_key is None:
        raise AuxiliaryFileError(f"{path}: holds no fields")
    dimensions = container.get_dimensions(largest_key)
    stated = ["t" if is_time_name(name) else get_coordinate_letter(name) for name in dimensions]
    stated_axes = "".join(letter or "?" for letter in stated)
    is_complete = _is_valid(stated_axes)
    if not option:
        if is_complete:
            return stated_axes
        raise create_axes_error(path, container, "no known layout")
    axes = parse_axes(option)
    if is_complete and sorted(axes) == sorted(stated_axes) and axes != stated_axes:
        cause = f"--axes {option} contradicts the dimensions ({', '.join(dimensions)})"
        raise create_axes_error(path, container, cause)
    return axes


def create_axes_error(path: Path, container: ArrayContainer, cause: str) -> MissingOptionError:
    """Return the error that asks for the `--axes` of the array of the highest rank."""
    shape = container.shapes[_find_largest_key(container) or ""]
    return MissingOptionError(
        f"{path}: {cause}; for its array of shape {shape} add --axes, {_AXES_HELP}"
    )


def parse_axes(axes: str) -> str:
    """Convert `NTCXY` or `run,time,field,x,y` to the letters that `gather_frames` takes.

    Raises:
        InputError: An axis is unknown, repeated or missing.
    """
    tokens = re.findall(r"run|time|field|channel|\w", axes.lower())
    letters = "".join(_AXIS_ALIASES.get(token, token) for token in tokens)
    if not _is_valid(letters):
        raise InputError(f"--axes {axes}: give the order {_AXES_HELP}")
    return letters


def _is_valid(letters: str) -> bool:
    required = {"x", *"t" * ("n" in letters), *"y" * ("z" in letters)}
    return required <= set(letters) <= set("ntcxyz") and len(set(letters)) == len(letters)


def _find_largest_key(container: ArrayContainer) -> str | None:
    keys = [key for key, shape in container.shapes.items() if shape]
    return max(keys, key=lambda key: len(container.shapes[key]), default=None)
