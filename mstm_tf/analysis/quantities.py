"""Design quantities. The same definitions apply to predicted and simulated trajectories."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mstm_tf.analysis.gauges import (
    Reading,
    compute_zone_volumes,
    get_role_field,
    is_on_free_surface,
    read_gauge,
    read_max_temperature,
)
from mstm_tf.core.description import Description, Role, Zone
from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import Trajectory

Value = float | np.ndarray
"""A scalar, or a history (time,). NaN if undefined, as for a wave that never arrives, or for a
peak that the frames do not resolve."""

_ARRIVAL_FRACTION = 0.1
"""A wave has arrived once the gauge has made this fraction of its whole rise."""
_NOISE_FRACTION = 0.01
"""A rise below this fraction of the run's highest pressure is not a wave."""
_SIMPLIFIED_UNITS = {"(g/cm³)·cm": "g/cm²", "(g/cm³)·(cm/µs)²·cm": "Mbar·cm"}
_MASS_AVERAGED_ROLES: tuple[Role, ...] = ("pressure", "temperature", "density")


@dataclass(frozen=True)
class Quantity:
    """A measurement of a whole run, in physical units.

    Attributes:
        is_history: Whether `measure` returns a value for each frame.
        is_censored: Returns whether a longer run might have given a higher value.
        is_initial: Whether the first frame determines it.
        read_gauge: For a gauge's history, returns it at the finest times that the run has.
        peak_name: For a gauge's history, the quantity that is its peak.
    """

    measure: Callable[[Trajectory], Value]
    units: str = ""
    is_history: bool = False
    is_censored: Callable[[Trajectory], bool] | None = None
    is_initial: bool = False
    read_gauge: Callable[[Trajectory], Reading] | None = None
    peak_name: str = ""


CustomQuantities = Mapping[str, Quantity | Callable[[Trajectory], float]]


def define_quantities(
    description: Description,
    fields: Sequence[str],
    custom: CustomQuantities | None = None,
    recorded_gauges: Sequence[str] = (),
) -> dict[str, Quantity]:
    """Return, by name, each quantity that `description` and `fields` define, then `custom`.

    Those of the gauge `rear_wall`, or else the first gauge, and of the whole domain have no prefix.
    Other gauges and regions prefix their name, as in `disc_peak_temperature`.

    Args:
        recorded_gauges: Gauges with a recorded pressure, which need neither a zone nor the field.

    Raises:
        InputError: A custom quantity has the name of a built-in one.
    """
    quantities: dict[str, Quantity] = {}
    has_pressure = description.get_field_index("pressure", fields) is not None
    gauge_names = dict.fromkeys([*(description.gauges if has_pressure else ()), *recorded_gauges])
    for index, name in enumerate(sorted(gauge_names, key=lambda name: name != "rear_wall")):
        quantities |= _define_gauge_quantities(description, name, f"{name}_" if index else "")
    for name in ["", *description.regions]:
        quantities |= _define_region_quantities(description, fields, name)
    for name, definition in (custom or {}).items():
        if name in quantities:
            raise InputError(f"quantities: {name} is a built-in quantity; use another name")
        quantities[name] = definition if isinstance(definition, Quantity) else Quantity(definition)
    return quantities


def compute_quantities(quantities: Mapping[str, Quantity], run: Trajectory) -> dict[str, Value]:
    """Return the value of each of `quantities` on `run`, which starts at the initial state."""
    values = {name: quantity.measure(run) for name, quantity in quantities.items()}
    return {
        name: np.asarray(value, float) if quantities[name].is_history else float(value)
        for name, value in values.items()
    }


def list_scalar_names(quantities: Mapping[str, Quantity]) -> list[str]:
    """Return the names of the `quantities` that are not histories."""
    return [name for name, quantity in quantities.items() if not quantity.is_history]


def _define_gauge_quantities(
    description: Description, name: str, prefix: str
) -> dict[str, Quantity]:
    def define_scalar(measure: Callable[..., float], role: Role, units: str) -> Quantity:
        is_censored = partial(_is_right_censored, name=name, role=role)
        return Quantity(partial(measure, name=name, role=role), units, is_censored=is_censored)

    def define_history(role: Role, peak_name: str) -> Quantity:
        return Quantity(
            partial(_measure_history, name=name, role=role),
            _format_units(description, "{}", role),
            is_history=True,
            read_gauge=partial(read_gauge, name=name, role=role),
            peak_name=prefix + peak_name,
        )

    zone = description.gauges.get(name)
    follows_material = zone is not None and zone.follows is not None
    # A free surface has no pressure, so its velocity marks the wave's arrival.
    arrival_role: Role = "velocity_x" if follows_material else "pressure"
    pressure_units = _format_units(description, "{}", "pressure")
    impulse_units = _format_units(description, "{}·{}", "pressure", "time")
    time_units = _format_units(description, "{}", "time")
    quantities = {
        f"{prefix}transmitted_pressure": define_scalar(_measure_peak, "pressure", pressure_units),
        f"{prefix}impulse": define_scalar(_measure_integral, "pressure", impulse_units),
        f"{prefix}arrival_time": define_scalar(_measure_arrival_time, arrival_role, time_units),
        f"{name}_pressure": define_history("pressure", "transmitted_pressure"),
    }
    if follows_material:
        velocity_units = _format_units(description, "{}", "velocity_x")
        quantities[f"{prefix}peak_velocity"] = define_scalar(
            _measure_peak, "velocity_x", velocity_units
        )
        quantities[f"{name}_velocity_x"] = define_history("velocity_x", "peak_velocity")
    return quantities


def _define_region_quantities(
    description: Description, fields: Sequence[str], name: str
) -> dict[str, Quantity]:
    def has_roles(*roles: Role) -> bool:
        return all(description.get_field_index(role, fields) is not None for role in roles)

    zone = description.regions.get(name, Zone())
    has_mass = description.geometry and has_roles("density")
    has_areal_mass = has_mass and description.impact_axis
    quantities = {}
    if has_areal_mass and has_roles("velocity_x", "velocity_y"):
        quantities["kinetic_energy_dissipated"] = Quantity(
            partial(_measure_kinetic_energy_loss, zone=zone),
            _format_units(description, "{}·{}²·{}", "density", "velocity_x", "length"),
        )
    if has_roles("temperature"):
        quantities["peak_temperature"] = Quantity(
            partial(_measure_peak_temperature, region_name=name),
            _format_units(description, "{}", "temperature"),
        )
    if has_areal_mass:
        quantities["areal_mass"] = Quantity(
            partial(_measure_areal_mass, zone=zone),
            _format_units(description, "{}·{}", "density", "length"),
            is_initial=True,
        )
    for role in filter(has_roles, _MASS_AVERAGED_ROLES if has_mass else ()):
        quantities[f"mass_averaged_{role}"] = Quantity(
            partial(_measure_mass_average, zone=zone, role=role),
            _format_units(description, "{}", role),
            is_history=True,
        )
    prefix = name and f"{name}_"
    return {prefix + key: quantity for key, quantity in quantities.items()}


def _format_units(description: Description, template: str, *factors: str) -> str:
    """Fill `template` with the units of `factors`: roles, `length` or `time`. Empty if unknown."""
    field_names = {str(role): name for role, name in description.roles.items()}
    units = [description.units.get(field_names.get(factor, factor), "1") for factor in factors]
    text = template.format(*(f"({u})" if "/" in u and len(units) > 1 else u for u in units))
    return "" if "1" in units else _SIMPLIFIED_UNITS.get(text, text)


def _read_signal(run: Trajectory, name: str, role: Role) -> Reading:
    """Return a gauge's pressure, or its speed along x."""
    reading = read_gauge(run, name, role)
    if role != "pressure":
        return reading._replace(values=np.abs(reading.values))
    # A free surface has no pressure. The gauge records only the grid's smearing of a shock.
    return (
        reading._replace(values=np.zeros_like(reading.values))
        if is_on_free_surface(run, name)
        else reading
    )


def _measure_history(run: Trajectory, name: str, role: Role) -> np.ndarray:
    reading = read_gauge(run, name, role)
    return np.interp(run.times, reading.times, reading.values)


def _measure_peak(run: Trajectory, name: str, role: Role) -> float:
    return _read_signal(run, name, role).find_peak()


def _measure_integral(run: Trajectory, name: str, role: Role) -> float:
    return _read_signal(run, name, role).compute_integral()


def _measure_arrival_time(run: Trajectory, name: str, role: Role) -> float:
    times, values, _ = read_gauge(run, name, role)
    if role == "pressure":
        rise = values - values[0]
        highest_rise = _compute_section_pressures(run, name, slice(None)).max(initial=0) - values[0]
    else:
        rise = np.abs(values - values[0])
        has_field = run.description.get_field_index(role, run.fields) is not None
        highest_rise = np.abs(get_role_field(run, role)[0]).max() if has_field else 0
    if not rise.max() > _NOISE_FRACTION * max(highest_rise, 0):
        return np.nan
    threshold = _ARRIVAL_FRACTION * rise.max()
    index = int(np.argmax(rise >= threshold))
    return float(np.interp(threshold, rise[index - 1 : index + 1], times[index - 1 : index + 1]))


def _is_right_censored(run: Trajectory, name: str, role: Role) -> bool:
    """Return whether, at the last frame, the gauge or a section parallel to it is at the peak.

    The sections detect a main wave that has yet to follow its precursor.
    """
    values = _read_signal(run, name, role).values
    last_sections = _compute_section_pressures(run, name, slice(-1, None))
    is_unloaded_surface = role == "pressure" and is_on_free_surface(run, name)
    return not is_unloaded_surface and bool(last_sections.max(initial=values[-1]) >= values.max())


def _compute_section_pressures(run: Trajectory, name: str, frames: slice) -> np.ndarray:
    """Return the mean pressure (time, section) on each plane parallel to a gauge, and as wide.

    The result is empty unless the gauge has a fixed position, and the frames have a pressure.
    """
    zone = run.description.gauges.get(name)
    has_pressure = run.description.get_field_index("pressure", run.fields) is not None
    if zone is None or zone.follows is not None or not has_pressure:
        return np.empty(0)
    axis = "xy".index(zone.side[0] if zone.side else run.description.impact_axis or "x")
    weights = compute_zone_volumes(run, zone).sum(axis)
    pressure = get_role_field(run, "pressure")[frames]
    return np.einsum("txy,x->ty" if axis else "txy,y->tx", pressure, weights / weights.sum())


def _integrate_per_area(run: Trajectory, zone: Zone, values: np.ndarray) -> float:
    """Integrate `values` (x, y) over `zone`, and divide by its area normal to the impact axis."""
    axis = int(run.description.impact_axis == "y")
    volumes = compute_zone_volumes(run, zone)
    depth = volumes.any(1 - axis).sum() * run.spacing[axis]
    return float(np.average(values.astype(float), weights=volumes.astype(float)) * depth)


def _measure_areal_mass(run: Trajectory, zone: Zone) -> float:
    return _integrate_per_area(run, zone, get_role_field(run, "density")[0])


def _measure_kinetic_energy_loss(run: Trajectory, zone: Zone) -> float:
    roles: tuple[Role, ...] = ("density", "velocity_x", "velocity_y")
    density, velocity_x, velocity_y = (get_role_field(run, role)[[0, -1]] for role in roles)
    first, last = density * (velocity_x**2 + velocity_y**2) / 2
    return _integrate_per_area(run, zone, first - last)


def _measure_peak_temperature(run: Trajectory, region_name: str) -> float:
    return read_max_temperature(run, region_name).find_peak()


def _measure_mass_average(run: Trajectory, zone: Zone, role: Role) -> np.ndarray:
    masses = get_role_field(run, "density") * compute_zone_volumes(run, zone)
    totals = masses.sum((1, 2))
    # An empty region has zero pressure and temperature, as void does.
    return np.einsum("txy,txy->t", masses, get_role_field(run, role)) / np.where(
        totals > 0, totals, 1
    )
