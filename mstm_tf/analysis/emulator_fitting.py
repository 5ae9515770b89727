"""Fitting the emulator, and ranking each quantity's sources by cross-validation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from mstm_tf.analysis.conformal import MIN_CALIBRATION_RUNS, fit_interval
from mstm_tf.analysis.emulator import FORMAT_VERSION, Emulator, EmulatorIndex, Regression
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.folds import MAX_RUNS
from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.analysis.quantities import Value
from mstm_tf.analysis.quantity_errors import QuantityErrors
from mstm_tf.analysis.readings import TRACE_SUFFIX, Sample, Source, Values
from mstm_tf.models.card import Calibration

MAX_EMULATOR_RUNS = 300
"""Bounds the coarse runs to simulate, and the size of the emulator's file."""
_MIN_LOGARITHMIC_RATIO = 1e-3
"""Below this fraction of the largest value, as before a wave arrives, a logarithm is noise."""
_FOLDED_RUN_COUNTS = range(MIN_CALIBRATION_RUNS, MAX_RUNS + 1)
"""With fewer runs there is no interval. With more, one run hardly affects the hyperparameters."""
_MIN_RANKING_ROWS = 20
_COST_PENALTY = 1e-5
"""The relative error that a source must save to be preferred to the next cheaper one."""


def fit_emulator(
    samples: Sequence[Sample],
    parameter_names: list[str],
    network_values: Mapping[str, Values] | None = None,
    min_run_count: int = MIN_CALIBRATION_RUNS,
) -> Emulator:
    """Fit a regression for each quantity from each source that `samples` have.

    Args:
        samples: Distinct runs. A network's readings are from weights that did not train on the run.
        parameter_names: The parameters to use, where they vary among the designs.
        network_values: The final network's readings, by fingerprint, if `samples` have those of
            other weights. Its correction is then fitted to these, and validated with those.
        min_run_count: The runs that a regression needs; by default, enough for an interval.
    """
    parameter_names = [n for n in parameter_names if len({s.design.get(n) for s in samples}) > 1]
    frame_counts = [len(sample.times) for sample in samples]
    index = EmulatorIndex(
        format_version=FORMAT_VERSION,
        parameter_names=parameter_names,
        designs=[[float(sample.design[name]) for name in parameter_names] for sample in samples],
        fingerprints=[sample.fingerprint for sample in samples],
        start_time=float(np.median([sample.times[0] for sample in samples])),
        frame_counts=(min(frame_counts), max(frame_counts)),
        regressions={},
    )
    targets: dict[str, np.ndarray] = {}
    emulator = Emulator(index, targets)
    for name in samples[0].truth:
        regressions = []
        for source in Source:
            pairs = _collect_pairs(samples, name, source, network_values)
            if len(pairs) < min_run_count:
                continue
            is_logarithmic, values = _compute_targets(list(pairs.values()))
            process = GaussianProcess(emulator.designs.points[list(pairs)], values)
            hyperparameters = process.hyperparameters.tolist()
            needs_folds = len(pairs) in _FOLDED_RUN_COUNTS and not name.endswith(TRACE_SUFFIX)
            folds = process.fit_fold_hyperparameters() if needs_folds else []
            regressions.append(
                Regression(name, source, is_logarithmic, list(pairs), hyperparameters, folds)
            )
            targets[regressions[-1].key] = values
        if regressions:
            index.regressions[name] = _rank_regressions(emulator, regressions, samples)
    return emulator


def fit_design_emulator(samples: Sequence[Sample], parameter_names: list[str]) -> Emulator:
    """Fit each quantity to the design alone, on any number of runs, as a baseline."""
    design_samples = [
        sample._replace(
            truth={k: v for k, v in sample.truth.items() if not k.endswith(TRACE_SUFFIX)},
            readings={Source.DESIGN: {}},
        )
        for sample in samples
    ]
    return fit_emulator(design_samples, parameter_names, min_run_count=2)


def calibrate_emulator(
    emulator: Emulator, errors: QuantityErrors, weights_fingerprint: str
) -> Calibration:
    """Return the intervals of the best regressions.

    A quantity without a regression is read from the network's frames, so its interval comes from
    `errors`, which are on runs that the network was not trained on.
    """
    regressions = emulator.index.regressions
    unfitted = {name: q for name, q in errors.quantities.items() if name not in regressions}
    unfitted_errors = QuantityErrors(unfitted, errors.samples).with_estimator(Estimator(emulator))
    intervals = unfitted_errors.fit_intervals() | {
        name: best.interval for name, (best, *_) in regressions.items() if best.interval
    }
    return Calibration(weights_fingerprint, emulator.index.fingerprints, intervals, True)


def _collect_pairs(
    samples: Sequence[Sample],
    name: str,
    source: Source,
    network_values: Mapping[str, Values] | None,
) -> dict[int, tuple[Value, Value | None]]:
    """Return the true value and the source's, by row, for the runs that define both."""
    if len({np.shape(sample.truth[name]) for sample in samples}) > 1:
        return {}
    pairs: dict[int, tuple[Value, Value | None]] = {}
    if source == Source.DESIGN:
        pairs = {row: (sample.truth[name], None) for row, sample in enumerate(samples)}
        # The design alone cannot tell where a quantity is undefined.
        return pairs if all(np.isfinite(truth).all() for truth, _ in pairs.values()) else {}
    for row, sample in enumerate(samples):
        values = sample.readings.get(source, {})
        if values and source == Source.NETWORK and network_values is not None:
            values = network_values.get(sample.fingerprint, {})
        if name in values and np.isfinite(sample.truth[name] + values[name]).all():
            pairs[row] = (sample.truth[name], values[name])
    return pairs


def _compute_targets(pairs: Sequence[tuple[Value, Value | None]]) -> tuple[bool, np.ndarray]:
    """Return `Regression.is_logarithmic` and the values of its process, rounded as stored."""
    truths = np.array([truth for truth, _ in pairs])
    bases = np.array([base for _, base in pairs if base is not None])
    values = np.concatenate([truths.ravel(), bases.ravel()])
    is_logarithmic = bool(truths.ndim == 1 and values.min() > _MIN_LOGARITHMIC_RATIO * values.max())
    if is_logarithmic:
        truths = np.log(truths)
        bases = np.log(bases)
    return is_logarithmic, (truths - bases if len(bases) else truths).astype(np.float32)


def _rank_regressions(
    emulator: Emulator, regressions: Sequence[Regression], samples: Sequence[Sample]
) -> list[Regression]:
    """Return `regressions` with their intervals, from the lowest cross-validated error."""
    name = regressions[0].name
    # A source that few runs have, as the network's without folds, could win by chance.
    min_row_count = min(_MIN_RANKING_ROWS, max(len(r.rows) for r in regressions) * 3 // 4)
    ranked_rows = [set(r.rows) for r in regressions if len(r.rows) >= min_row_count]
    common_rows = set.intersection(*ranked_rows)
    sizes = np.array([_compute_rms(sample.truth[name]) for sample in samples])
    # Between relative and absolute errors, so that a value near zero does not decide.
    sizes += np.nanmean(sizes) or 1
    scales = [emulator.compute_interval_scale(s.design, s.fingerprint) for s in samples]
    ranking = []
    for regression in regressions:
        pairs = {
            row: (
                s.truth[name],
                emulator.predict_value(regression, s.design, s.readings, s.fingerprint),
            )
            for row, s in enumerate(samples)
            if regression.source in s.readings
        }
        error = math.inf
        if len(regression.rows) >= min_row_count:
            errors = [_compute_rms(np.subtract(*pairs[row])) / sizes[row] for row in common_rows]
            # An undefined prediction counts as wholly wrong.
            error = np.nan_to_num(errors, nan=1).sum() / max(len(errors), 1)
        if not name.endswith(TRACE_SUFFIX):
            interval = fit_interval(list(pairs.values()), [scales[row] for row in pairs])
            regression = replace(regression, interval=interval)
        ranking.append((error + _COST_PENALTY * list(Source).index(regression.source), regression))
    return [regression for _, regression in sorted(ranking, key=lambda entry: entry[0])]


def _compute_rms(value: Value) -> float:
    return float(np.sqrt(np.mean(np.square(value))))
