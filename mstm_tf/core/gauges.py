"""Gauge readings over time, sampled more finely than a run's frames, and their column names."""

import re
from dataclasses import dataclass

import numpy as np

from mstm_tf.core.description import Description, Role

GAUGE_COLUMN_SUFFIXES = ("pressure", "velocity_x", "velocity_y", "stress_x", "position_x")
"""What the solver records for a gauge, each in the column `GAUGE_SUFFIX`."""
_COLUMN_NAME = re.compile(
    r"(?P<zone>.+)_(?P<quantity>pressure|(velocity|stress|position)_[xy]|max_temperature)"
    r"|max_temperature"
)
COLUMN_NAME_HELP = (
    "GAUGE_pressure, GAUGE_velocity_x, GAUGE_velocity_y, GAUGE_stress_x, GAUGE_position_x, "
    "max_temperature or REGION_max_temperature"
)
_ROLES: dict[str, Role] = {
    "pressure": "pressure",
    "stress_x": "pressure",
    "stress_y": "pressure",
    "velocity_x": "velocity_x",
    "velocity_y": "velocity_y",
    "max_temperature": "temperature",
}


@dataclass(frozen=True, eq=False)
class GaugeHistories:
    """The readings of a run's gauges, in the run's units.

    Attributes:
        times: The increasing sample times, shape (sample,).
        columns: The readings by name, such as `rear_wall_pressure`, each of shape (sample,).
    """

    times: np.ndarray
    columns: dict[str, np.ndarray]


def split_column_name(name: str) -> tuple[str, str] | None:
    """Return the zone (empty for the whole domain) and the quantity; None for another name."""
    match = _COLUMN_NAME.fullmatch(name)
    return (match["zone"] or "", match["quantity"] or name) if match else None


def get_unit_key(column_name: str, description: Description) -> str:
    """Return the key in `description.units` of a column's unit: a field's name, or `length`."""
    _, quantity = split_column_name(column_name) or ("", "")
    if quantity in _ROLES:
        return description.get_field_name(_ROLES[quantity])
    return "length" if quantity else column_name
