"""The physical meaning of a set of simulations. No unstated property is assumed."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import msgspec
import numpy as np

from mstm_tf.core.errors import InputError

Geometry = Literal["planar", "axisymmetric"]
Side = Literal["x_low", "x_high", "y_low", "y_high"]
Boundary = Literal["wall", "open", "periodic"]
Role = Literal[
    "density", "pressure", "energy", "material", "temperature", "velocity_x", "velocity_y"
]

SIDES: tuple[Side, ...] = get_args(Side)
ROLES: tuple[Role, ...] = get_args(Role)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base class of the schemas of user-written files. An unknown key is an error."""


class Zone(Settings, frozen=True):
    """A gauge or region: the cells along a side, inside a box, or both; or a material point.

    Attributes:
        side: Restricts the zone to the row of cells along this side.
        x: The (low, high) bounds along x, in the data's length unit.
        y: The (low, high) bounds along y.
        follows: Makes a gauge move with the material that starts at this x, or (x, y).
    """

    side: Side | None = None
    x: tuple[float, float] | None = None
    y: tuple[float, float] | None = None
    follows: float | tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.follows is not None and (self.side or self.x or self.y):
            raise ValueError("`follows` cannot be combined with `side`, `x` or `y`")

    def validate_bounds(self, label: str, origin: Sequence[float], extent: Sequence[float]) -> None:
        """Check that the zone selects a part of the domain. A box may overhang the domain's sides.

        Args:
            label: Starts the error message, such as `target.toml: gauge back`.
            origin: The coordinates of the domain's low corner.
            extent: The domain's size along x and y.

        Raises:
            InputError: A pair of bounds is swapped, lies outside the domain, or excludes `side`;
                or the point that the gauge follows is outside the domain.
        """
        if self.follows is not None:
            point = self.follows if isinstance(self.follows, tuple) else (self.follows,)
            box = Zone(None, *((coordinate, coordinate) for coordinate in point))
            box.validate_bounds(f"{label}: follows", origin, extent)
        for axis, bounds, start, size in zip("xy", (self.x, self.y), origin, extent):
            if bounds is None:
                continue
            low, high = bounds
            prefix = f"{label}: {axis} = [{low:g}, {high:g}]"
            if not low <= high:
                raise InputError(f"{prefix} must be [low, high], with low <= high")
            end = start + size
            # Coordinates are often stored in single precision.
            tolerance = 1e-6 * max(abs(start), abs(end))
            if high < start - tolerance or low > end + tolerance:
                raise InputError(f"{prefix} is outside the domain, {axis} = [{start:g}, {end:g}]")
            side_position = {f"{axis}_low": start, f"{axis}_high": end}.get(self.side or "")
            if side_position is not None and not (
                low - tolerance <= side_position <= high + tolerance
            ):
                raise InputError(
                    f"{prefix} excludes side {self.side}, at {axis} = {side_position:g}; "
                    f"remove `side` or `{axis}`"
                )

    def compute_mask(self, cell_centers: Sequence[np.ndarray]) -> np.ndarray:
        """Select the cells of the zone. A box narrower than a cell selects the nearest cell.

        Args:
            cell_centers: The coordinates along x and along y.

        Returns:
            Booleans, shape (x, y).

        Raises:
            ValueError: The gauge follows the material, so it has no fixed cells.
        """
        if self.follows is not None:
            raise ValueError("a gauge that follows the material has no fixed cells")
        axis_masks = []
        for axis, bounds, centers in zip("xy", (self.x, self.y), cell_centers):
            if self.side in (f"{axis}_low", f"{axis}_high"):
                bounds = (centers[0 if self.side == f"{axis}_low" else -1],) * 2
            low, high = bounds or (centers[0], centers[-1])
            is_inside = (low <= centers) & (centers <= high)
            is_inside[np.abs(centers - (low + high) / 2).argmin()] = True
            axis_masks.append(is_inside)
        return np.outer(*axis_masks)


def validate_regions(regions: Mapping[str, Zone]) -> None:
    """Raise `ValueError` if one of `regions` has the key `follows`, which is for gauges only."""
    for name, zone in regions.items():
        if zone.follows is not None:
            raise ValueError(f"region {name} has `follows`, which only a gauge can have")


class SolverConfig(Settings, frozen=True):
    """The settings with which the built-in solver produced a run.

    Attributes:
        problem: The TOML text of the problem file.
        cells: The solver's cell count along x.
        strength: Whether solids resist shear.
    """

    problem: str
    cells: int
    strength: bool


class Description(Settings, frozen=True):
    """The physical keys of a `--describe` file.

    Attributes:
        geometry: Gives the cell volumes. Axisymmetric data start at the axis, with either the edge
            of a cell or a row of nodes.
        impact_axis: The direction of the shock, for areal mass and front errors. It is also the
            axis of symmetry.
        boundaries: The condition on each side. Mass conservation needs all four.
        units: The unit of `length`, `time`, each field and each design parameter.
        roles: The field that has each role. A field that is named after a role has it by default.
        labels: The fields that hold IDs, which resampling never averages.
        material_bounds: The (low, high) values of the material field that IoU and the material
            averages cover.
        gauges: The zones in which pressure and velocity are measured, by name.
        regions: The zones in which energy, temperature and mass are measured, by name.
        recipe: The built-in solver's settings, which it stores in its own runs.
        has_axis_nodes: Whether the first values of axisymmetric data lie on the axis, instead of
            half a cell from it. Preprocessing derives it from the coordinates.
    """

    geometry: Geometry | None = None
    impact_axis: Literal["x", "y"] | None = None
    boundaries: dict[Side, Boundary] = {}
    units: dict[str, str] = {}
    roles: dict[Role, str] = {}
    labels: list[str] = []
    material_bounds: tuple[float, float] | None = None
    gauges: dict[str, Zone] = {}
    regions: dict[str, Zone] = {}
    recipe: SolverConfig | None = None
    has_axis_nodes: bool = False

    def __post_init__(self) -> None:
        validate_regions(self.regions)
        if self.material_bounds and self.material_bounds[0] >= self.material_bounds[1]:
            raise ValueError(f"material_bounds must be [low, high], got {self.material_bounds}")
        if self.geometry == "axisymmetric" and not self.impact_axis:
            raise ValueError("axisymmetric data need impact_axis, which is their axis of symmetry")

    def apply_overrides(self, overrides: Description) -> Description:
        """Return a copy in which every key that `overrides` sets replaces this one's."""
        merged = msgspec.to_builtins(self)
        for key, value in msgspec.to_builtins(overrides).items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        return msgspec.convert(merged, Description)

    def get_field_name(self, role: Role) -> str:
        """Return the name of the field that has `role`: by default, the role's own name."""
        return self.roles.get(role, role)

    def get_field_index(self, role: Role, fields: Sequence[str]) -> int | None:
        """Return the index in `fields` of the field that has `role`, or None if it is absent."""
        name = self.get_field_name(role)
        return fields.index(name) if name in fields else None

    def format_label(self, name: str, unit_key: str | None = None) -> str:
        """Return `name (unit)`, or `name` if `unit_key` (by default `name`) has no unit."""
        unit = self.units.get(unit_key or name, "1")
        return name if unit == "1" else f"{name} ({unit})"

    @property
    def has_all_boundaries(self) -> bool:
        """Whether the boundary condition of every side is stated."""
        return len(self.boundaries) == len(SIDES)

    def compute_volume_fractions(self, grid_shape: Sequence[int]) -> np.ndarray | None:
        """Compute each cell's fraction of the domain's volume.

        Args:
            grid_shape: The cell counts along x and y.

        Returns:
            Shape (x, y), summing to 1; None if the geometry is not stated.
        """
        if self.geometry is None:
            return None
        volumes = np.ones(tuple(grid_shape))
        if self.geometry == "axisymmetric":
            axis = self.radial_axis
            rings = np.diff(self.compute_radial_edges(grid_shape[axis]) ** 2) / 2
            volumes = rings[np.indices(grid_shape)[axis]]
        return volumes / volumes.sum()

    @property
    def radial_axis(self) -> int:
        """The index of the axis that is the radius, if the geometry is axisymmetric."""
        return int(self.impact_axis == "x")

    def compute_radial_edges(self, cell_count: int) -> np.ndarray:
        """Return the radius of each cell edge, in cells; shape (cell_count + 1,)."""
        return np.maximum(np.arange(cell_count + 1) - 0.5 * self.has_axis_nodes, 0)
