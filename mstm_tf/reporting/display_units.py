"""The units in which reports and pages show values, as `--units GPa km/s mm ns` selects them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.gauges import GaugeHistories, get_unit_key
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.core.units import compute_conversion_factor, is_convertible, is_scale_unit


class Conversion(NamedTuple):
    """A unit to show, empty for a pure number, and the factor that converts stored values to it."""

    unit: str
    factor: float

    def format_label(self, name: str) -> str:
        """Return `name (unit)`, or `name` for a pure number."""
        return f"{name} ({self.unit})" if self.unit else name


class DisplayUnits:
    """Converts values for display. Each selected unit replaces all units of its dimension.

    Args:
        units: Such as `["GPa", "km/s"]` or `"GPa km/s"`. None keeps the data's units.

    Raises:
        InputError: A unit is unknown or has an offset, or two have the same dimension.
    """

    def __init__(self, units: str | Sequence[str] | None = None) -> None:
        text = units if isinstance(units, str) else " ".join(units or ())
        self.units = tuple(dict.fromkeys(text.replace(",", " ").split()))
        for unit in self.units:
            if not is_scale_unit(unit):
                raise InputError(
                    f"--units: expected units without an offset, as in GPa km/s mm ns; got {unit}"
                )
        for first, second in itertools.combinations(self.units, 2):
            if is_convertible(first, second):
                raise InputError(f"--units: {first} and {second} have the same dimension; give one")

    def get_conversion(self, unit: str) -> Conversion:
        """Return the conversion of values in `unit`. A product, `Mbar·µs`, converts by factor."""
        if unit in ("", "1"):
            return Conversion("", 1.0)
        for selected in self.units:
            if is_convertible(unit, selected):
                return Conversion(selected, compute_conversion_factor(unit, selected))
        # The factors after a slash may be in a denominator, as in J/(kg·K).
        if "·" not in unit or "/" in unit:
            return Conversion(unit, 1.0)
        names, factors = zip(*map(self.get_conversion, unit.split("·")))
        return Conversion("·".join(names), math.prod(factors))

    def get_conversions(self, units: Mapping[str, str]) -> dict[str, Conversion]:
        """Return the conversion of each of `units`, by the same key."""
        return {name: self.get_conversion(unit) for name, unit in units.items()}

    def convert_description(self, description: Description) -> Description:
        """Return a description for labels. Its zones and recipe, in the old units, are removed."""
        units = {
            name: unit or "1" for name, (unit, _) in self.get_conversions(description.units).items()
        }
        return msgspec.structs.replace(description, units=units, gauges={}, regions={}, recipe=None)

    def convert_histories(
        self, histories: GaugeHistories, description: Description
    ) -> GaugeHistories:
        """Convert `histories`, which are in the units of `description`."""
        return GaugeHistories(
            histories.times * self._get_factor(description, "time"),
            {
                name: values * self._get_factor(description, get_unit_key(name, description))
                for name, values in histories.columns.items()
            },
        )

    def convert_run(self, run: Trajectory) -> Trajectory:
        """Return a copy of `run` for the plotting functions. Measure quantities on the original."""
        if not self.units:
            return run
        description = run.description
        length_factor = self._get_factor(description, "length")
        field_factors = [self._get_factor(description, name) for name in run.fields]
        histories = run.gauge_histories
        return replace(
            run,
            frames=run.frames * np.array(field_factors, np.float32),
            times=run.times * self._get_factor(description, "time"),
            spacing=(run.spacing[0] * length_factor, run.spacing[1] * length_factor),
            origin=(run.origin[0] * length_factor, run.origin[1] * length_factor),
            design={k: v * self._get_factor(description, k) for k, v in run.design.items()},
            description=self.convert_description(description),
            gauge_histories=histories and self.convert_histories(histories, description),
        )

    def _get_factor(self, description: Description, unit_key: str) -> float:
        return self.get_conversion(description.units.get(unit_key, "")).factor


DATA_UNITS = DisplayUnits()
"""Shows every value in the data's own unit."""
