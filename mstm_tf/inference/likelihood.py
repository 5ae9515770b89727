"""The likelihood of a record, and its modes.

A state is a point in the unit cube: the free parameters, then the wave's arrival time on the
record's clock. The record fixes that time almost alone, whereas the clock's offset correlates
with every parameter that changes a wave speed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import least_squares
from scipy.stats import median_abs_deviation

from mstm_tf.core.errors import InputError
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.data.tables.records import MIN_SAMPLES, Record
from mstm_tf.inference.binning import BIN_COUNT, bin_samples, smooth_values
from mstm_tf.inference.covariance import (
    compute_emulator_covariance,
    compute_noise_covariance,
    estimate_discrepancy,
)
from mstm_tf.inference.emulator import HistoryEmulator, find_arrival
from mstm_tf.inference.space import ParameterBox

_ARRIVAL_RANGE = 0.5
"""The width of the arrival time's prior, as a fraction of the simulated duration."""
_MIN_RECORD_FRACTION = 0.01
_TIMING_ERRORS = np.array([0.0003, 0.001, 0.003, 0.01])
"""Fractions of the record's duration."""
_INITIAL_ERROR = 0.03
"""The residual that the search for modes assumes, as a fraction of the record's amplitude."""
_CANDIDATE_COUNT = 1024
_START_COUNT = 6
_DERIVATIVE_STEP = 5e-4
_PRIOR_VARIANCE = 1 / 12
_MIN_BASELINE_BINS = 8


@dataclass(frozen=True)
class Instrument:
    """What is known about a measurement.

    Attributes:
        time_offset: The record's time at the simulation's time 0; None if it is unknown.
        gain_error: The relative standard deviation of the gauge's calibration.
    """

    time_offset: float | None = None
    gain_error: float = 0.0


class Likelihood:
    """A Gaussian likelihood, whose covariance is estimated from the residuals of the best fit.

    Attributes:
        bins: The part of the record that the simulations cover.
        modes: Local maxima, best first, shape (mode, state).

    Raises:
        InputError: The record and the simulations hardly overlap in time.
    """

    def __init__(
        self, record: Record, instrument: Instrument, emulator: HistoryEmulator, box: ParameterBox
    ) -> None:
        self.emulator = emulator
        self.box = box
        self._record = record
        self._instrument = instrument
        self._record_arrival = find_arrival(record.times, smooth_values(record.values))
        all_runs = np.arange(len(emulator.points))
        self._arrival_range = _ARRIVAL_RANGE * np.ptp(emulator.compute_span(all_runs))
        self._select_runs(all_runs, self._record_arrival)
        initial_variance = (_INITIAL_ERROR * np.ptp(self.bins.means)) ** 2
        self._set_covariance(initial_variance * np.eye(len(self.bins.means)))
        self._find_modes(self._select_starts())

        point = box.complete_points(self.modes[:1, :-1])
        distances = np.linalg.norm(emulator.points - point, axis=1)
        nearest_runs = distances.argsort()[: box.local_run_count]
        self._select_runs(nearest_runs, self._decode_arrivals(self.modes)[0])
        for _ in range(2):
            self._set_covariance(self._estimate_discrepancy())
            self._find_modes(self.modes)

    def compute_log_densities(self, states: np.ndarray) -> np.ndarray:
        """Return the unnormalized log posterior of `states` (row, state)."""
        log_densities = -(self._whiten_residuals(states) ** 2).sum(1) / 2
        return np.where(((states >= 0) & (states <= 1)).all(1), log_densities, -np.inf)

    def predict_means(self, states: np.ndarray, intervals: np.ndarray | None = None) -> np.ndarray:
        """Predict the record's means for `states` (row, state); shape (row, interval).

        Args:
            intervals: Times on the record's clock, shape (2, interval). By default, the bins.
        """
        intervals = self.bins.intervals if intervals is None else intervals
        delays = intervals - self._decode_arrivals(states)[:, None, None]
        return self.emulator.predict_means(self.box.complete_points(states[:, :-1]), delays)

    def compute_time_offsets(self, states: np.ndarray) -> np.ndarray:
        """Return the record's time at the simulation's time 0, for `states` (row, state)."""
        points = self.box.complete_points(states[:, :-1])
        return self._decode_arrivals(states) - self.emulator.predict_arrivals(points)

    def approximate_covariance(self, mode: np.ndarray) -> np.ndarray:
        """Return the covariance (state, state) of the Laplace approximation at `mode`."""
        jacobian = self._differentiate_residuals(mode)
        return np.linalg.inv(jacobian.T @ jacobian + np.eye(len(mode)) / _PRIOR_VARIANCE)

    def compute_emulator_fraction(self) -> float:
        """Return the largest fraction of a parameter's variance that is the emulator's error."""
        covariance = self.approximate_covariance(self.modes[0])
        jacobian = self._differentiate_residuals(self.modes[0])[: len(self._whitening)]
        gains = covariance @ jacobian.T @ self._whitening
        fractions = np.diag(gains @ self.emulator_covariance @ gains.T) / np.diag(covariance)
        return float(fractions[:-1].max())

    def compute_misfit(self) -> float:
        """Return the best fit's RMS residual, as a fraction of the record's amplitude.

        It excludes noise, the emulator's error, a timing error of one bin, and the time before
        the wave, during which any design fits.
        """
        bins = self.bins
        bin_width = bins.duration / BIN_COUNT
        curves = self._predict_lagged([-bin_width, 0, bin_width])
        residuals = bins.means - np.clip(bins.means, curves.min(0), curves.max(0))
        is_baseline = bins.times < min(self._record_arrival, *self._decode_arrivals(self.modes[:1]))
        variances = np.diag(self._noise_covariance + self.emulator_covariance)
        # The baseline also shows the correlated noise.
        if is_baseline.sum() >= _MIN_BASELINE_BINS:
            noise = median_abs_deviation(residuals[is_baseline], scale="normal")
            variances = np.maximum(variances, noise**2)
        is_signal = ~is_baseline | is_baseline.all()
        weights = np.gradient(bins.times) * is_signal
        excess = np.average(residuals**2 - variances, weights=weights)
        return float(np.sqrt(max(excess, 0)) / np.ptp(bins.means))

    def _predict_lagged(self, lags: list[float]) -> np.ndarray:
        """Predict the best fit, delayed by each of `lags`; shape (lag, bin)."""
        intervals = self.bins.intervals
        return np.concatenate([self.predict_means(self.modes[:1], intervals - lag) for lag in lags])

    def _decode_arrivals(self, states: np.ndarray) -> np.ndarray:
        return self._record_arrival + (states[:, -1] - 0.5) * self._arrival_range

    def _select_runs(self, run_indices: np.ndarray, arrival: float) -> None:
        """Bin the part of the record that these runs cover, and take the emulator's error there."""
        start, stop = arrival + self.emulator.compute_span(run_indices)
        path, times, values, *_ = self._record
        is_covered = (start <= times) & (times <= stop)
        if (
            len(np.unique(times[is_covered])) < MIN_SAMPLES
            or np.ptp(times[is_covered]) < _MIN_RECORD_FRACTION * (stop - start)
            or not np.ptp(values[is_covered])
        ):
            raise InputError(
                f"{path}: lasts {np.ptp(times):.4g}, and a simulation {stop - start:.4g}, so too "
                "little of the wave overlaps; check the time's unit, or give --record-units"
            )
        self.bins = bin_samples(times[is_covered], values[is_covered])
        errors = self.emulator.compute_errors(run_indices, self.bins.intervals - arrival)
        self.emulator_covariance = compute_emulator_covariance(self.bins, errors)
        self._noise_covariance = compute_noise_covariance(self.bins, self._instrument.gain_error)
        self._offset_deviation = np.sqrt(
            np.mean(self.emulator.arrival_errors[run_indices] ** 2)
            + (_TIMING_ERRORS[0] * self.bins.duration) ** 2
        )

    def _set_covariance(self, discrepancy: np.ndarray) -> None:
        self.covariance = self._noise_covariance + self.emulator_covariance + discrepancy
        factor = np.linalg.cholesky(self.covariance)
        self._whitening = solve_triangular(factor, np.eye(len(factor)), lower=True)

    def _estimate_discrepancy(self) -> np.ndarray:
        best = self.modes[:1]
        prediction = self.predict_means(best)[0]
        timing_variances = [
            np.mean((self._predict_lagged([-error, error]) - prediction) ** 2, 0)
            for error in _TIMING_ERRORS * self.bins.duration
        ]
        jacobian = _compute_jacobian(self.predict_means, best[0])
        known = self._noise_covariance + self.emulator_covariance
        known = known + _PRIOR_VARIANCE * jacobian @ jacobian.T
        return estimate_discrepancy(
            self.bins, self.bins.means - prediction, known, timing_variances
        )

    def _whiten_residuals(self, states: np.ndarray) -> np.ndarray:
        """Return residuals of unit variance for the bins, and for the offset if it is known."""
        residuals = (self.bins.means - self.predict_means(states)) @ self._whitening.T
        if self._instrument.time_offset is None:
            return residuals
        offset_errors = self.compute_time_offsets(states) - self._instrument.time_offset
        return np.column_stack([residuals, offset_errors / self._offset_deviation])

    def _differentiate_residuals(self, state: np.ndarray) -> np.ndarray:
        return _compute_jacobian(self._whiten_residuals, state)

    def _select_starts(self) -> np.ndarray:
        states = sample_unit_cube(len(self.box.free_names) + 1, _CANDIDATE_COUNT, seed=0)
        # The record's own arrival time is usually right, so most candidates stay near it.
        states[:, -1] = 0.5 + (2 * states[:, -1] - 1) ** 7 / 2
        return states[np.argsort(-self.compute_log_densities(states))[:_START_COUNT]]

    def _find_modes(self, starts: np.ndarray) -> None:
        results = [
            least_squares(
                lambda state: self._whiten_residuals(state[None])[0],
                start,
                self._differentiate_residuals,
                bounds=(0, 1),
                ftol=1e-3,
                x_scale="jac",
                max_nfev=20,
            )
            for start in starts
        ]
        self.modes = np.array([result.x for result in sorted(results, key=lambda r: r.cost)])


def _compute_jacobian(
    function: Callable[[np.ndarray], np.ndarray], state: np.ndarray
) -> np.ndarray:
    """Differentiate a vectorized `function` in one call; shape (output, state)."""
    steps = _DERIVATIVE_STEP * np.eye(len(state))
    above, below = np.split(function(np.concatenate([state + steps, state - steps])), 2)
    return (above - below).T / (2 * _DERIVATIVE_STEP)
