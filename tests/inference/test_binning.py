import numpy as np
from pytest import approx

from mstm_tf.inference.binning import BIN_COUNT, bin_samples, find_spikes
from tests.inference.waves import create_record


def test_bin_samples_gives_variance_of_each_mean():
    record = create_record(10_000, noise=0.05)
    bins = bin_samples(record.times, record.values)
    assert bins.noise_variances == approx(0.05**2 * BIN_COUNT / 10_000, rel=0.1)


def test_bin_samples_keeps_sparse_samples_and_merges_equal_times():
    bins = bin_samples(np.array([0, 1, 1, 5.0]), np.array([1, 2, 4, 7.0]))
    assert bins.intervals.tolist() == [[0, 1, 5]] * 2
    assert bins.means.tolist() == [1, 3, 7]


def test_find_spikes_marks_dropouts_but_not_front():
    values = create_record().values.copy()
    values[[100, 1200, 1201]] = 40, 0, 0
    assert np.flatnonzero(find_spikes(values)).tolist() == [100, 1200, 1201]
