"""A model's estimate of each quantity, from the sources that are available, with its interval."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mstm_tf.analysis.conformal import compute_bounds
from mstm_tf.analysis.emulator import Emulator, Regression
from mstm_tf.analysis.quantities import Value
from mstm_tf.analysis.readings import Readings, Source, Values
from mstm_tf.models.card import Calibration, Interval
from mstm_tf.models.predictor import TrainedPredictor

_NEGLIGIBLE_WIDTH = 0.02


class Estimate(NamedTuple):
    """A predicted quantity and its 90% interval, whose ends are NaN if it has none.

    Attributes:
        value: A number, or a history of shape (time,).
        low: The interval's lower end.
        high: Its upper end.
    """

    value: Value
    low: Value = math.nan
    high: Value = math.nan


@dataclass(frozen=True)
class Estimator:
    """A model's emulator and calibration. Without an emulator, it reads the network's frames.

    Attributes:
        calibration: Has the interval of each quantity's most accurate source.
    """

    emulator: Emulator | None = None
    calibration: Calibration | None = None

    @classmethod
    def read(cls, predictor: TrainedPredictor, directory: Path) -> Estimator:
        """Read the estimator of `predictor`, whose files are in `directory`."""
        calibration = predictor.calibration
        has_emulator = calibration and calibration.has_emulator
        return cls(Emulator.read(directory) if has_emulator else None, calibration)

    def select_source(self, name: str, sources: Collection[Source] = tuple(Source)) -> Source:
        """Return the most accurate of `sources` for `name`; the network if none is fitted."""
        regression = self._select_regression(name, sources)
        return regression.source if regression else Source.NETWORK

    def supports_design_only(self, name: str) -> bool:
        """Return whether the design alone predicts `name` nearly as well as its best source does.

        Its interval must be at most twice as wide, or within 2% of the value.
        """
        interval = self.get_interval(name, [Source.DESIGN])
        best = self.get_interval(name)
        if not (self._select_regression(name, [Source.DESIGN]) and interval and best):
            return False
        is_narrow = interval.kind == "factor" and interval.width <= _NEGLIGIBLE_WIDTH
        return is_narrow or (interval.kind == best.kind and interval.width <= 2 * best.width)

    def predict_value(
        self,
        name: str,
        design: Mapping[str, float],
        readings: Readings,
        fingerprint: str | None = None,
    ) -> Value:
        """Return the quantity or trace `name`; NaN if `readings` have no source for it.

        `fingerprint` is as for `Emulator.predict_value`.
        """
        if self.emulator and (regression := self._select_regression(name, readings)):
            return self.emulator.predict_value(regression, design, readings, fingerprint)
        return readings.get(Source.NETWORK, {}).get(name, math.nan)

    def get_interval(
        self, name: str, sources: Collection[Source] = tuple(Source)
    ) -> Interval | None:
        """Return the unscaled interval of the estimate of `name` from `sources`."""
        regression = self._select_regression(name, sources)
        if regression is not self._select_regression(name, tuple(Source)):
            return regression.interval if regression else None
        return self.calibration.intervals.get(name) if self.calibration else None

    def compute_interval_scale(
        self, design: Mapping[str, float], fingerprint: str | None = None
    ) -> float:
        """Return `Emulator.compute_interval_scale`; 1 without an emulator."""
        return self.emulator.compute_interval_scale(design, fingerprint) if self.emulator else 1.0

    def estimate_values(
        self,
        names: Iterable[str],
        design: Mapping[str, float],
        readings: Readings,
        has_intervals: bool = True,
    ) -> dict[str, Estimate]:
        """Return the estimate of each of the quantities or traces `names`, from `readings`."""
        values = {name: self.predict_value(name, design, readings) for name in names}
        return self._add_intervals(values, design, readings if has_intervals else None)

    def estimate_from_designs(
        self,
        names: Iterable[str],
        designs: Sequence[Mapping[str, float]],
        has_intervals: Sequence[bool],
    ) -> list[dict[str, Estimate]]:
        """Return `estimate_values` of each design from `Source.DESIGN`, with one regression call.

        Args:
            names: Scalar quantities.
            has_intervals: For each design, whether it gets intervals.
        """
        columns = dict.fromkeys(names, [math.nan] * len(designs))
        for name in columns if designs else ():
            if self.emulator and (regression := self._select_regression(name, [Source.DESIGN])):
                columns[name] = self.emulator.predict_from_designs(regression, designs).tolist()
        return [
            self._add_intervals(
                {name: column[row] for name, column in columns.items()},
                design,
                [Source.DESIGN] if has_interval else None,
            )
            for row, (design, has_interval) in enumerate(zip(designs, has_intervals))
        ]

    def _add_intervals(
        self, values: Values, design: Mapping[str, float], sources: Collection[Source] | None
    ) -> dict[str, Estimate]:
        """Give `values` the intervals of estimates from `sources`; no intervals if that is None."""
        scale = self.compute_interval_scale(design)
        estimates = {}
        for name, value in values.items():
            interval = None if sources is None else self.get_interval(name, sources)
            bounds = compute_bounds(interval, value, scale) if interval else ()
            estimates[name] = Estimate(value, *bounds)
        return estimates

    def _select_regression(self, name: str, sources: Collection[Source]) -> Regression | None:
        return self.emulator.select_regression(name, sources) if self.emulator else None
