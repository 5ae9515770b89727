"""The errors of a model's quantities on finished runs, beside those of the baselines."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mstm_tf.analysis.conformal import (
    ValuePair,
    compute_max_error,
    compute_nonconformity_score,
    fit_interval,
)
from mstm_tf.analysis.emulator import Emulator
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.quantities import Quantity, Value
from mstm_tf.analysis.readings import Sample, Source
from mstm_tf.models.card import Interval

MODEL = "model"
_CORRECTED_BASELINES = {Source.DESIGN: "gaussian_process", Source.COARSE: "coarse_gaussian_process"}
_UNCORRECTED_BASELINES = {Source.COARSE: "coarse_solver", Source.NETWORK: "network_frames"}


@dataclass(frozen=True)
class QuantityErrors:
    """The predictions of `quantities` for `samples`. The emulator leaves each one out.

    Attributes:
        baseline_emulator: Supplies the Gaussian-process baseline, if `estimator` has no emulator.
    """

    quantities: Mapping[str, Quantity]
    samples: Sequence[Sample]
    estimator: Estimator = field(default_factory=Estimator)
    baseline_emulator: Emulator | None = None

    def with_estimator(self, estimator: Estimator) -> QuantityErrors:
        """Return the errors of `estimator`, on the samples whose duration its emulator supports.

        If there are none, the quantities are read from the network's frames, as a model's are.
        """
        emulator = estimator.emulator
        samples = [s for s in self.samples if not emulator or emulator.supports_times(s.times)]
        if not samples:
            return replace(self, estimator=Estimator())
        return replace(self, samples=samples, estimator=estimator)

    @cached_property
    def pairs(self) -> dict[str, dict[str, list[ValuePair]]]:
        """The true and predicted value for each sample: by quantity, then `MODEL` or a baseline."""
        pairs: dict[str, dict[str, list[ValuePair]]] = {name: {} for name in self.quantities}
        for name, pairs_by_predictor in pairs.items():
            for sample in self.samples:
                for predictor, value in self._predict_sample(name, sample):
                    pairs_by_predictor.setdefault(predictor, []).append((sample.truth[name], value))
        return pairs

    @cached_property
    def interval_scales(self) -> list[float]:
        """The factor of the intervals' widths for each sample."""
        compute_scale = self.estimator.compute_interval_scale
        return [compute_scale(sample.design, sample.fingerprint) for sample in self.samples]

    def fit_intervals(self) -> dict[str, Interval]:
        """Return the interval of each quantity for which the samples support one."""
        return {
            name: interval
            for name, pairs in self.pairs.items()
            if (interval := fit_interval(pairs.get(MODEL, []), self.interval_scales))
        }

    def summarize_errors(self) -> dict[str, Any]:
        """Return this part of `metrics.json`. Coverage excludes the runs of the calibration."""
        summaries = {}
        all_hits = []
        for name, quantity in self.quantities.items():
            errors = {key: _compute_median_error(pairs) for key, pairs in self.pairs[name].items()}
            summaries[name] = {
                "units": quantity.units,
                "source": self.estimator.select_source(name).value,
                "median_relative_error": errors.pop(MODEL, None),
                "baselines": errors,
            }
            if not (interval := self.estimator.get_interval(name)):
                continue
            summaries[name] |= {"kind": interval.kind, "width": interval.width}
            # A quantity of the initial state alone is exact, and would inflate the coverage.
            if interval.width and (hits := self._list_hits(name, interval)):
                summaries[name]["coverage"] = float(np.mean(hits))
                all_hits += hits
        return {"quantities": summaries, "coverage": float(np.mean(all_hits)) if all_hits else None}

    def _predict_sample(self, name: str, sample: Sample) -> Iterator[tuple[str, Value]]:
        design = sample.design
        readings = sample.readings
        yield MODEL, self.estimator.predict_value(name, design, readings, sample.fingerprint)
        emulator = self.estimator.emulator or self.baseline_emulator
        if emulator and emulator.supports_times(sample.times):
            for source, baseline in _CORRECTED_BASELINES.items():
                if regression := emulator.select_regression(name, readings.keys() & {source}):
                    value = emulator.predict_value(regression, design, readings, sample.fingerprint)
                    yield baseline, value
        for source, baseline in _UNCORRECTED_BASELINES.items():
            if source in readings and (self.estimator.emulator or source != Source.NETWORK):
                yield baseline, readings[source][name]

    def _list_hits(self, name: str, interval: Interval) -> list[bool]:
        """Return whether `interval` holds the truth, for each sample that did not calibrate it."""
        calibration = self.estimator.calibration
        excluded = set(calibration.run_fingerprints if calibration else ())
        rows = zip(self.samples, self.pairs[name].get(MODEL, []), self.interval_scales)
        return [
            compute_nonconformity_score(interval.kind, *pair) <= scale * interval.width
            for sample, pair, scale in rows
            if sample.fingerprint not in excluded and np.isfinite(pair[1]).all()
        ]


def _compute_median_error(pairs: Sequence[ValuePair]) -> float | None:
    """Return the median of the largest error over the true peak, where that is defined."""
    errors = [
        error / peak
        for truth, prediction in pairs
        if math.isfinite(error := compute_max_error(truth, prediction))
        and (peak := float(np.abs(truth).max()))
    ]
    return float(np.median(errors)) if errors else None
