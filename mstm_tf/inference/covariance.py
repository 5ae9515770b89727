"""The covariance of the residuals between a binned record and its emulated history."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax
from scipy.stats import gmean

from mstm_tf.inference.binning import Bins

_ERROR_TAPER = 0.1
"""The emulator's errors decorrelate over this fraction of the record."""
_CORRELATION_TIMES = np.geomspace(0.002, 0.5, 6)
"""Fractions of the record's duration."""
_DISCREPANCY_DEVIATIONS = np.geomspace(1e-4, 1, 41)
"""Fractions of the record's amplitude."""
_MIN_DEVIATION = 1e-4
_QUADRATURE_NODES = (np.arange(4) + 0.5) / 4


def compute_noise_covariance(bins: Bins, gain_error: float) -> np.ndarray:
    """Return the covariance (bin, bin) of uncorrelated noise and of the gauge's relative gain."""
    variances = bins.noise_variances + (_MIN_DEVIATION * np.ptp(bins.means)) ** 2
    return np.diag(variances) + gain_error**2 * np.outer(bins.means, bins.means)


def compute_emulator_covariance(bins: Bins, errors: np.ndarray) -> np.ndarray:
    """Return the covariance (bin, bin) of leave-one-out `errors` (run, bin).

    A few runs give a singular sample covariance, which the taper makes full-rank.
    """
    taper = np.exp(-np.abs(bins.times[:, None] - bins.times) / (_ERROR_TAPER * bins.duration))
    return errors.T @ errors / len(errors) * taper


def estimate_discrepancy(
    bins: Bins,
    residuals: np.ndarray,
    known_covariance: np.ndarray,
    timing_variances: Sequence[np.ndarray],
) -> np.ndarray:
    """Estimate the covariance of correlated noise and of the physics that the solver lacks.

    It is that of a stationary process with exponential correlation, plus a timing error in each
    bin. Their sizes and the correlation time have a log-uniform prior on a grid.

    Args:
        residuals: The record minus the best fit, shape (bin,).
        known_covariance: That of all other terms, shape (bin, bin). It includes the parameters'
            own effect, since fitting them has removed a part of the discrepancy.
        timing_variances: The variance (bin,) that each candidate timing error causes.

    Returns:
        The covariance at the posterior's center, shape (bin, bin).
    """
    variances = (_DISCREPANCY_DEVIATIONS * np.ptp(bins.means)) ** 2
    kernels = np.array([_compute_correlations(bins, time) for time in _CORRELATION_TIMES])
    log_likelihoods = np.empty((len(timing_variances), len(kernels), len(variances)))
    for rows, timing_variance in zip(log_likelihoods, timing_variances):
        base = known_covariance + np.diag(timing_variance)
        base_determinant = np.linalg.slogdet(base).logabsdet
        for row, kernel in zip(rows, kernels):
            # These vectors diagonalize `base + variance * kernel` for every variance.
            eigenvalues, vectors = eigh(kernel, base)
            spectra = 1 + np.outer(variances, np.maximum(eigenvalues, 0))
            terms = (residuals @ vectors) ** 2 / spectra + np.log(spectra)
            row[:] = -(terms.sum(1) + base_determinant) / 2
    weights = softmax(log_likelihoods)
    # Long correlation times, which one record cannot exclude, would dominate arithmetic means.
    variance = gmean(variances, weights=weights.sum((0, 1)))
    correlation_time = gmean(_CORRELATION_TIMES, weights=weights.sum((0, 2)))
    timing_variance = weights.sum((1, 2)) @ np.array(timing_variances)
    return variance * _compute_correlations(bins, correlation_time) + np.diag(timing_variance)


def _compute_correlations(bins: Bins, relative_time: float) -> np.ndarray:
    """Return the covariance of the bins' means of an exponential process of unit variance.

    Means are smoother than point values. Ignoring that overestimates the correlation time.
    """
    starts, stops = bins.intervals / (relative_time * bins.duration)
    nodes = starts + _QUADRATURE_NODES[:, None] * (stops - starts)
    return np.exp(-np.abs(nodes[:, None, :, None] - nodes[:, None])).mean((0, 1))
