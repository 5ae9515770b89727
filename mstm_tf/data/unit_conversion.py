"""Converting a run to other units."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path

import msgspec
import numpy as np

from mstm_tf.core.description import Description, Zone
from mstm_tf.core.errors import IncompatibleDataError
from mstm_tf.core.gauges import GaugeHistories, get_unit_key
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata
from mstm_tf.core.units import compute_conversion_factor, scale_value
from mstm_tf.data.readers.base import LazyTrajectory


def convert_units(run: LazyTrajectory, target_units: Mapping[str, str]) -> LazyTrajectory:
    """Convert each quantity for which both `run` and `target_units` state a unit.

    Args:
        run: Its fields, times, grid, design, gauge histories, zones and material bounds change.
        target_units: Units by field or parameter name, `length` or `time`.

    Returns:
        The run, labeled with the target's spelling of those units. It has no solver settings if
        its frames or coordinates changed, since the solver no longer reproduces them.

    Raises:
        IncompatibleDataError: A pair of units cannot be converted.
    """
    description = run.description
    units = {name: unit for name, unit in target_units.items() if name in description.units}
    factors = {
        name: compute_factor(run, name, description.units[name], unit)
        for name, unit in units.items()
    }
    description = msgspec.structs.replace(description, units=description.units | units)
    design = {name: scale_value(value, factors.get(name, 1)) for name, value in run.design.items()}
    histories = run.gauge_histories and _scale_histories(run.gauge_histories, factors, description)
    run = replace(run, design=design, description=description, gauge_histories=histories)

    field_factors = np.array([factors.get(name, 1) for name in run.fields])
    length_factor = factors.get("length", 1)
    time_factor = factors.get("time", 1)
    if {length_factor, time_factor, *field_factors} == {1}:
        return run

    def read_frames(start: int, stop: int) -> np.ndarray:
        frames = run.read_frames(start, stop)
        # A value that overflows float32 becomes infinite, which preprocessing reports.
        with np.errstate(over="ignore"):
            return np.multiply(frames, field_factors, out=frames)

    material_factor = factors.get(description.get_field_name("material"), 1)
    description = msgspec.structs.replace(
        description,
        gauges=_scale_zones(description.gauges, length_factor),
        regions=_scale_zones(description.regions, length_factor),
        material_bounds=description.material_bounds
        and _scale_pair(description.material_bounds, material_factor),
        recipe=None,
    )
    return replace(
        run,
        times=np.asarray(run.times, np.float64) * time_factor,
        spacing=_scale_pair(run.spacing, length_factor),
        origin=_scale_pair(run.origin, length_factor),
        description=description,
        read_frames=read_frames,
    )


def convert_trajectory(run: Trajectory, target_units: Mapping[str, str]) -> Trajectory:
    """Apply `convert_units` to a run in memory."""
    if all(run.description.units.get(name, unit) == unit for name, unit in target_units.items()):
        return run
    lazy_run = LazyTrajectory(
        source=Path(run.name),
        grid_shape=run.frames.shape[1:3],
        read_frames=lambda start, stop: run.frames[start:stop].copy(),
        **{entry.name: getattr(run, entry.name) for entry in fields(TrajectoryMetadata)},
    )
    return convert_units(lazy_run, target_units).load()


def compute_factor(run: LazyTrajectory, name: str, from_unit: str, to_unit: str) -> float:
    """Call `compute_conversion_factor`, and name the run and the quantity in its error."""
    try:
        return compute_conversion_factor(from_unit, to_unit)
    except IncompatibleDataError as error:
        raise IncompatibleDataError(f"{run.source}: {name}: {error}") from error


def _scale_histories(
    histories: GaugeHistories, factors: Mapping[str, float], description: Description
) -> GaugeHistories:
    if set(factors.values()) <= {1}:
        return histories
    columns = {
        name: values * factors.get(get_unit_key(name, description), 1)
        for name, values in histories.columns.items()
    }
    return GaugeHistories(histories.times * factors.get("time", 1), columns)


def _scale_pair(pair: tuple[float, float], factor: float) -> tuple[float, float]:
    return scale_value(pair[0], factor), scale_value(pair[1], factor)


def _scale_zones(zones: Mapping[str, Zone], factor: float) -> dict[str, Zone]:
    """Scale every coordinate of each zone."""

    def scale_attribute(value: object) -> object:
        if isinstance(value, tuple):
            return _scale_pair(value, factor)
        return scale_value(value, factor) if isinstance(value, int | float) else value

    return {
        name: Zone(*map(scale_attribute, msgspec.structs.astuple(zone)))  # type: ignore[arg-type]
        for name, zone in zones.items()
    }
