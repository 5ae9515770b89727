"""One simulated or predicted run: its frames and its metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.gauges import GAUGE_COLUMN_SUFFIXES, GaugeHistories

if TYPE_CHECKING:
    import xarray


class GridSpacing(NamedTuple):
    """The cell size, and the mean time between frames (None for a single frame)."""

    dx: float
    dy: float
    dt: float | None = None


SPACING_UNIT_KEYS = {"dx": "length", "dy": "length", "dt": "time"}
"""The key in `Description.units` of each member of `GridSpacing`."""

COVERAGE_FIELD = "coverage"
"""The field that holds each cell's fraction inside the mesh. A cell where it is 0 is masked."""


def flatten_parameters(design: Mapping[str, float], spacing: GridSpacing) -> dict[str, float]:
    """Merge `design` and `spacing` into one mapping, as files store it and networks take it."""
    return {**design, **{k: value for k, value in spacing._asdict().items() if value is not None}}


def split_parameters(parameters: Mapping[str, float]) -> tuple[dict[str, float], GridSpacing]:
    """Invert `flatten_parameters`."""
    design = dict(parameters)
    return design, GridSpacing(design.pop("dx"), design.pop("dy"), design.pop("dt", None))


def select_fields(
    frames: np.ndarray, field_names: Sequence[str], requested_fields: Sequence[str]
) -> np.ndarray:
    """Return the `requested_fields` of `frames` (..., field), whose channels are `field_names`."""
    if list(requested_fields) == list(field_names):
        return frames
    return frames[..., [field_names.index(name) for name in requested_fields]]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrajectoryMetadata:
    """Everything about a run except its frames, in physical units.

    Attributes:
        name: The run's file or directory name, without extension.
        fields: The name of each channel.
        times: The time of each frame, shape (time,).
        spacing: The cell size along x and y.
        origin: The coordinates of the grid's low corner.
        design: The design parameters, by name.
        description: Geometry, boundaries, units and roles.
        gauge_histories: The gauges' readings between the frames, if they were recorded.
    """

    name: str
    fields: tuple[str, ...]
    times: np.ndarray
    spacing: tuple[float, float] = (1.0, 1.0)
    origin: tuple[float, float] = (0.0, 0.0)
    design: dict[str, float] = field(default_factory=dict)
    description: Description = field(default_factory=Description)
    gauge_histories: GaugeHistories | None = field(default=None, repr=False)

    @property
    def grid_spacing(self) -> GridSpacing:
        """The cell size and the mean time between frames."""
        step_count = len(self.times) - 1
        dt = float(self.times[-1] - self.times[0]) / step_count if step_count > 0 else None
        return GridSpacing(*self.spacing, dt)

    @property
    def parameters(self) -> dict[str, float]:
        """The design parameters, with `dx`, `dy` and `dt`."""
        return flatten_parameters(self.design, self.grid_spacing)

    @property
    def recorded_gauges(self) -> list[str]:
        """The sorted names of the gauges whose pressure is in `gauge_histories`."""
        columns = self.gauge_histories.columns if self.gauge_histories else ()
        return sorted(n.removesuffix("_pressure") for n in columns if n.endswith("_pressure"))

    def drop_stale_histories(self, description: Description) -> Self:
        """Return a copy without the recordings of zones that `description` redefines."""
        if not self.gauge_histories:
            return self
        stale_columns = {
            f"{name}_{suffix}"
            for zones, new_zones, suffixes in (
                (self.description.gauges, description.gauges, GAUGE_COLUMN_SUFFIXES),
                (self.description.regions, description.regions, ["max_temperature"]),
            )
            for name, zone in zones.items()
            if new_zones.get(name, zone) != zone
            for suffix in suffixes
        }
        columns = {k: v for k, v in self.gauge_histories.columns.items() if k not in stale_columns}
        histories = replace(self.gauge_histories, columns=columns) if columns else None
        return replace(self, gauge_histories=histories)

    def with_frames(self, frames: np.ndarray, **overrides: Any) -> Trajectory:
        """Return a trajectory of `frames` (time, x, y, field), with `overrides` of the metadata."""
        metadata = {entry.name: getattr(self, entry.name) for entry in fields(TrajectoryMetadata)}
        return Trajectory(frames=frames, **metadata | overrides)


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory(TrajectoryMetadata):
    """A run in memory.

    Attributes:
        frames: float32 in physical units, shape (time, x, y, field).
    """

    frames: np.ndarray = field(repr=False)

    def __getitem__(self, name: str) -> np.ndarray:
        """Return one field, shape (time, x, y).

        Raises:
            KeyError: The run has no field `name`.
        """
        if name not in self.fields:
            raise KeyError(f"no field {name!r}; the fields are {', '.join(self.fields)}")
        return self.frames[..., self.fields.index(name)]

    @property
    def is_1d(self) -> bool:
        """Whether the grid has one cell along y."""
        return self.frames.shape[2] == 1

    @property
    def cell_centers(self) -> list[np.ndarray]:
        """The coordinates of the cell centers along x and along y."""
        return [
            corner + (np.arange(count) + 0.5) * size
            for corner, count, size in zip(self.origin, self.frames.shape[1:3], self.spacing)
        ]

    def to_xarray(self) -> xarray.Dataset:
        """Convert the run to a dataset that shares its memory.

        Returns:
            A variable for each field, with the dimensions `time`, `x` and `y`, and a scalar
            coordinate for each design parameter. Known units are in each `units` attribute.
        """
        import xarray

        def get_attributes(unit_key: str) -> dict[str, str]:
            unit = self.description.units.get(unit_key)
            return {"units": unit} if unit else {}

        x, y = self.cell_centers
        variables = {
            name: (("time", "x", "y"), self[name], get_attributes(name)) for name in self.fields
        }
        coordinates: dict[str, Any] = {
            "time": ("time", self.times, get_attributes("time")),
            "x": ("x", x, get_attributes("length")),
            "y": ("y", y, get_attributes("length")),
        }
        for name, value in self.design.items():
            # A parameter may be named after a field or an axis, such as `density`.
            key = f"design_{name}" if name in variables or name in coordinates else name
            coordinates[key] = ((), value, get_attributes(name))
        return xarray.Dataset(variables, coordinates, {"name": self.name})
