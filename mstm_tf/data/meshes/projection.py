"""Choosing the plane of 3D data, or the axis to average along."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstm_tf.core.errors import InputError, MissingOptionError
from mstm_tf.core.read_options import ReadSettings

AXIS_NAMES = "xyz"
_PLANE_OFFSET = 1e-6
"""Moves a plane off a face between cells; as a fraction of the domain's depth."""


def is_component_name(name: str) -> bool:
    """Return whether `name` ends in `_x`, `_y` or `_z`."""
    return name.endswith(tuple(f"_{axis}" for axis in AXIS_NAMES))


class Projection(NamedTuple):
    """The reduction of a file's three axes to those of a run.

    Attributes:
        axes: The one or two axes that become x and y.
        normal: The axis that is reduced; None if the file has one cell along the other axes.
        interval: The domain's (low, high) bounds along `normal`.
        position: The plane's coordinate along `normal`; None for an average.
    """

    axes: tuple[int, ...]
    normal: int | None = None
    interval: tuple[float, float] = (0.0, 1.0)
    position: float | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a summary says about it."""
        if self.normal is None:
            return ()
        normal = AXIS_NAMES[self.normal]
        action = f"averaged along {normal}" if self.position is None else f"cut normal to {normal}"
        first, second = (AXIS_NAMES[axis] for axis in self.axes)
        return (f"3D data {action}; the file's {first} and {second} are x and y",)

    def compute_weights(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Return the weight of each cell that lies between `lows` and `highs` along `normal`."""
        if self.position is None:
            return (highs - lows) / (self.interval[1] - self.interval[0])
        return ((lows <= self.position) & (self.position < highs)).astype(float)

    def rename_axis(self, axis: int) -> str:
        """Return the name that the file's `axis` has in the run."""
        other_axes = [index for index in range(len(AXIS_NAMES)) if index not in self.axes]
        return AXIS_NAMES[[*self.axes, *other_axes].index(axis)]

    def rename_component(self, name: str) -> str:
        """Return the name that a field of 3D data, such as `velocity_z`, has in the run."""
        if self.normal is None or not is_component_name(name):
            return name
        return name[:-1] + self.rename_axis(AXIS_NAMES.index(name[-1]))

    def rename_fields(self, names: Sequence[str]) -> tuple[str, ...]:
        """Apply `rename_component` to each of `names`."""
        return tuple(map(self.rename_component, names))

    def name_components(self, name: str, component_count: int) -> dict[str, int]:
        """Map field names to the components of an array. A 3D vector keeps those in the plane."""
        match component_count:
            case 1:
                return {self.rename_component(name): 0}
            case 2:
                return {f"{name}_x": 0, f"{name}_y": 1}
            case 3:
                return dict(zip((f"{name}_x", f"{name}_y"), self.axes))
        return {f"{name}_{index}": index for index in range(component_count)}


def choose_projection(
    source: object,
    extended_axes: Sequence[int],
    bounds: Sequence[Sequence[float]] | np.ndarray,
    settings: ReadSettings,
) -> Projection:
    """Return the projection that `settings` select, if the data are 3D.

    Args:
        source: Starts each error message.
        extended_axes: The axes along which there are several cells.
        bounds: The domain's (low, high) interval along each axis.

    Raises:
        MissingOptionError: The data are 3D, and `settings` have no plane or average.
        InputError: The data have one cell, or the plane is outside the domain.
    """
    if not extended_axes:
        raise InputError(f"{source}: holds no spatial data")
    if len(extended_axes) < len(AXIS_NAMES):
        return Projection(tuple(extended_axes))
    name = settings.average or next(iter(settings.plane), None)
    if not name:
        raise MissingOptionError(
            f"{source}: holds 3D data; add --describe with `reading.plane.z = "
            f'{np.mean(bounds[2]):g}` for a plane, or `reading.average = "z"`, for any axis'
        )
    normal = AXIS_NAMES.index(name)
    low, high = map(float, bounds[normal])
    position = settings.plane.get(name)
    if position is not None:
        offset = _PLANE_OFFSET * (high - low)
        if not low - offset <= position <= high + offset:
            raise InputError(
                f"{source}: reading.plane.{name} = {position:g} is outside the domain, "
                f"{name} = [{low:g}, {high:g}]"
            )
        position = min(position + offset, high - offset)
    axes = tuple(axis for axis in range(len(AXIS_NAMES)) if axis != normal)
    return Projection(axes, normal, (low, high), position)
