"""A smooth function through a model's predictions of one quantity, and its total error."""

import itertools
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from mstm_tf.analysis.conformal import COVERAGE_PERCENT
from mstm_tf.analysis.gaussian_process import GaussianProcess

_INTERVAL_DEVIATIONS = 2 * norm.ppf(0.5 + COVERAGE_PERCENT / 200)
_AMPLITUDE = 100
_NOISE_VARIANCE = 1e-6
_LENGTH_FACTORS = (0.5, 1, 2, 4)


class ResponseSurface(NamedTuple):
    """A Gaussian process that is cheap enough for Sobol samples.

    Attributes:
        is_logarithmic: Whether `process` models the quantity's logarithm.
        error: The RMS error of the model and of the process together; NaN without intervals.
    """

    process: GaussianProcess
    is_logarithmic: bool
    error: float

    def predict_values(self, points: np.ndarray) -> np.ndarray:
        """Return the quantity at `points` (row, parameter)."""
        values = self.process.predict_values(points)
        return np.exp(values) if self.is_logarithmic else values


def fit_response_surface(
    points: np.ndarray, values: np.ndarray, interval_widths: np.ndarray
) -> ResponseSurface:
    """Fit `values` or their logarithms, whichever gives the lower leave-one-out error.

    Args:
        points: In the unit cube, shape (design, parameter).
        values: The model's predictions, shape (design,).
        interval_widths: Those of its 90% intervals; NaN where it has none.
    """

    def create_surface(is_logarithmic: bool, kernel: np.ndarray | None) -> ResponseSurface:
        process = GaussianProcess(points, np.log(values) if is_logarithmic else values, kernel)
        predictions = process.predict_leave_one_out()
        errors = values - (np.exp(predictions) if is_logarithmic else predictions)
        return ResponseSurface(process, is_logarithmic, np.sqrt(np.mean(errors**2)))

    scales = (False, True) if values.min() > 0 else (False,)
    best = min((create_surface(scale, None) for scale in scales), key=attrgetter("error"))
    kernels = _list_interpolating_kernels(best.process.hyperparameters)
    alternatives = (create_surface(best.is_logarithmic, kernel) for kernel in kernels)
    best = min(itertools.chain([best], alternatives), key=attrgetter("error"))
    return best._replace(error=float(np.hypot(best.error, compute_interval_error(interval_widths))))


def compute_interval_error(widths: np.ndarray) -> float:
    """Return the RMS error that 90% intervals of `widths` imply; NaN if none is finite."""
    variances = (widths[np.isfinite(widths)] / _INTERVAL_DEVIATIONS) ** 2
    return float(np.sqrt(variances.mean())) if len(variances) else np.nan


def _list_interpolating_kernels(hyperparameters: np.ndarray) -> list[np.ndarray]:
    """Return hyperparameters with hardly any noise, and the fitted or equal length scales.

    The fitted ones suit tens of runs. They can take a rapid variation for noise, although hundreds
    of designs resolve it.
    """
    log_lengths = hyperparameters[1:-1]
    return [
        np.array([np.log(_AMPLITUDE), *(lengths + np.log(factor)), np.log(_NOISE_VARIANCE)])
        for lengths in (log_lengths, np.zeros_like(log_lengths))
        for factor in _LENGTH_FACTORS
    ]
