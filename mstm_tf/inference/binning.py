"""Reducing a record of any length to at most `BIN_COUNT` means."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import median_abs_deviation

BIN_COUNT = 128
_MEDIAN_WINDOW = 7
_MIN_DENSE_SAMPLES = 4 * BIN_COUNT
"""In a sparser record, a real peak may be one sample wide."""
_SPIKE_DEVIATIONS = 6
_MIN_SPIKE_FRACTION = 0.05


class Bins(NamedTuple):
    """The bins of a record that hold samples.

    Attributes:
        intervals: The times that each bin's samples represent, shape (2, bin).
        means: The mean value of each bin, shape (bin,).
        noise_variances: The variance that uncorrelated noise gives each mean, shape (bin,).
    """

    intervals: np.ndarray
    means: np.ndarray
    noise_variances: np.ndarray

    @property
    def times(self) -> np.ndarray:
        """The mean time of each bin."""
        return self.intervals.mean(0)

    @property
    def duration(self) -> float:
        """The time from the first bin's start to the last one's end."""
        return float(np.ptp(self.intervals))


def _estimate_noise(values: np.ndarray) -> float:
    """Return the standard deviation of uncorrelated noise, from the second differences."""
    return float(median_abs_deviation(np.diff(values, 2), scale="normal") / np.sqrt(6))


def smooth_values(values: np.ndarray) -> np.ndarray:
    """Return the running median of a dense record, and a sparse record as it is."""
    is_dense = len(values) >= _MIN_DENSE_SAMPLES
    return median_filter(values, _MEDIAN_WINDOW, mode="mirror") if is_dense else values


def find_spikes(values: np.ndarray) -> np.ndarray:
    """Return whether each sample is far from the running median, as in a velocimeter's dropout."""
    medians = smooth_values(values)
    limit = max(_SPIKE_DEVIATIONS * _estimate_noise(values), _MIN_SPIKE_FRACTION * np.ptp(medians))
    return np.abs(values - medians) > limit


def bin_samples(times: np.ndarray, values: np.ndarray) -> Bins:
    """Average the samples in `BIN_COUNT` bins of equal duration. `times` are sorted."""
    positions = np.minimum((times - times[0]) / np.ptp(times) * BIN_COUNT, BIN_COUNT - 1)
    _, indices, counts = np.unique(positions.astype(int), return_inverse=True, return_counts=True)
    centers = np.bincount(indices, times) / counts
    # A uniform distribution of this half-width has the variance of the bin's times.
    half_widths = np.sqrt(3 * np.bincount(indices, (times - centers[indices]) ** 2) / counts)
    return Bins(
        intervals=np.array([centers - half_widths, centers + half_widths]),
        means=np.bincount(indices, values) / counts,
        noise_variances=_estimate_noise(values) ** 2 / counts,
    )
