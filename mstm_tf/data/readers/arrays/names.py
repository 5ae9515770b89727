"""The conventional names of coordinates, times and physical quantities."""

import re

_TIME_NAME = re.compile(
    r"((sim|simulation|physical|current|out|dump)_?)?times?(_?values?)?|t([-_]?coord\w*)?"
)
_COORDINATE_NAME = re.compile(
    r"(?:(?:coords?|grid|nodes?)_)?([xyzr])[-_]?(?:c|cc|f|coord[a-z]*|cent[a-z]*|grid|edges?|nodes?|faces?)?"
)
_VECTOR_NAME = re.compile(r"vel|(velocit|momentum|displacement|acceleration)\w*")
_SCALAR_NAME = re.compile(r"rho|p|\w*(density|pressure|energy|temperature)")


def split_key(key: str) -> list[str]:
    """Return the groups and the name of an array. `velocity/x` is the array `velocity_x`."""
    *groups, name = key.split("/")
    if groups and name.lower() in ("x", "y", "z") and _VECTOR_NAME.fullmatch(groups[-1].lower()):
        name = f"{groups.pop()}_{name.lower()}"
    return [*groups, name]


def get_base_name(key: str) -> str:
    """Return the name of an array without its groups."""
    return split_key(key)[-1]


def is_quantity_name(name: str) -> bool:
    """Return whether `name` is one such as `rho`, `pressure` or `velocity`, in any letter case."""
    return any(pattern.fullmatch(name.lower()) for pattern in (_SCALAR_NAME, _VECTOR_NAME))


def is_time_name(name: str) -> bool:
    """Return whether `name` is one such as `t`, `time` or `sim_time`, in any letter case."""
    return bool(_TIME_NAME.fullmatch(name.lower()))


def get_coordinate_letter(name: str) -> str | None:
    """Return the x, y, z or r of a name such as `x`, `Rcoord` or `y_edges`; None for others."""
    match = _COORDINATE_NAME.fullmatch(name.lower())
    return match[1] if match else None
